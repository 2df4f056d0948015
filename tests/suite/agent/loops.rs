//! The two loops, the prompt, and what a turn leaves in the log.

use dsh_tests::{Dsh, Model, Reply, assert_has, fixture_row};
use serde_json::{Value, json};

use super::{done, say, toys, types};

#[test]
fn the_agent_reads_edits_and_runs_until_it_is_done() {
    let edit = json!({ "file_path": "calc.sh", "old_string": "2 - 3", "new_string": "2 + 3" });
    let read = Reply::call("read", json!({ "file_path": "calc.sh" }));
    let dsh = Dsh::new([read, Reply::call("edit", edit), Reply::bash("sh calc.sh"), Reply::text("fixed")]);
    dsh.file("calc.sh", "echo $((2 - 3))\n");
    let outcome = dsh.invoke(&["run", "fix the failing test"]).ok();
    assert_eq!(outcome.out, "fixed\n");
    assert_has(&outcome.err, &["● read calc.sh\n", "● bash sh calc.sh\n  │ 5\n"]);
    assert_eq!(dsh.results()[2].trim(), "5");
    let tools = dsh.requests()[0].tools().join(" ");
    assert_has(
        &tools,
        &["bash job_list job_output job_write job_kill read write edit grep glob ask_user_question"],
    );
}

#[test]
fn the_log_records_each_step_with_its_parent_timing_and_tokens() {
    let dsh = Dsh::new([Reply::call("nest", json!({ "text": "say" })), done()]);
    dsh.configure(&toys());
    dsh.run(&[]).ok();
    let events = dsh.events();
    let shape: Vec<_> =
        types(&events).into_iter().zip(events.iter().map(|event| event["parent"].as_u64())).collect();
    let expected = [
        ("session.start", None),
        ("session.provenance", None),
        ("turn.start", None),
        ("user.message", None),
        ("context.setup", None),
        ("model.request", None),
        ("model.reply", Some(5)),
        ("rewind.checkpoint", None),
        ("tool.call", Some(6)),
        ("tool.call", Some(8)),
        ("tool.result", Some(8)),
        ("tool.result", Some(6)),
        ("model.request", None),
        ("model.reply", Some(12)),
        ("rewind.compared", None),
        ("turn.end", None),
    ];
    assert_eq!(shape, expected);
    assert!(events.iter().zip(0..).all(|(event, seq)| event["seq"] == seq && event["time"].is_u64()));
    assert!(events[2..].iter().all(|event| event["turn"] == 1));
    assert_eq!((&events[0]["data"]["format"], &events[0]["data"]["cwd"]), (&json!(1), &json!(dsh.work)));
    let reply = &events[13]["data"];
    assert_eq!((&reply["usage"]["input"], &reply["usage"]["output"]), (&json!(100), &json!(10)));
    assert!(
        [&reply["first_token_ms"], &reply["duration_ms"], &events[11]["data"]["duration_ms"]]
            .into_iter()
            .all(Value::is_u64)
    );
    assert_eq!(dsh.results(), ["got deep"], "the nested result is not the model's to see");
}

#[test]
fn one_profile_line_swaps_in_the_loop_that_checks_its_work_and_acts_on_it() {
    let dsh = Dsh::new([Reply::text("draft"), Reply::bash("echo mended > file"), Reply::text("final")]);
    dsh.configure("plugins.loop.use = 'loop-reflect'");
    assert_eq!(dsh.run(&[]).ok().out, "final\n");
    assert_eq!(std::fs::read_to_string(dsh.work.join("file")).unwrap(), "mended\n");
    let requests = dsh.requests();
    assert_eq!(requests.len(), 3, "it checks once");
    assert_eq!(requests[1].texts("assistant"), ["draft"]);
    assert_has(&requests[1].texts("user")[1], &["check your work"]);
    assert_eq!(requests[1].tools(), requests[0].tools());
    assert_eq!(dsh.events_of("user.message")[1]["data"]["source"], "loop-reflect");
}

#[test]
fn the_step_limit_ends_the_turn_of_either_loop() {
    for plugin in ["loop.use=loop-default", "loop.use=loop-reflect"] {
        let dsh = Dsh::with(Model::new(|_| say("again")));
        dsh.configure(&toys());
        let outcome = dsh.run(&["--set", plugin, "--set", "loop.max_steps=3"]).exits(1);
        assert_has(&outcome.err, &["limit of 3 steps"]);
        assert_eq!(
            (outcome.out.as_str(), dsh.requests().len(), dsh.events_of("tool.result").len()),
            ("", 3, 3)
        );
        assert_eq!(dsh.events_of("turn.end")[0]["data"]["outcome"], "limit");
    }
}

#[test]
fn the_prompt_is_the_persona_and_then_the_sections_in_order() {
    let dsh = Dsh::new([Reply::bash("true"), done()]);
    let section =
        |id: &str, config: &str| fixture_row(id, "agent", "section", &format!("config = {{ {config} }}"));
    let sections = section("one", "text = 'One.'")
        + &section("two", "")
        + &section("three", "text = 'Three.', priority = 1");
    dsh.configure(&(sections + "[plugins.prompt.config]\npersona = 'Be brief.'"));
    dsh.run(&["--set", "sandbox.use=sandbox-none", "--set", "skills.enabled=false"]).ok();
    let work = dsh.work.display();
    let [system] = dsh.requests()[1].texts("system").try_into().unwrap();
    let (start, rest) = system.split_once("\nDate at the session's start: ").unwrap();
    assert_eq!(start, format!("Be brief.\n\nWorking folder: {work}\nPlatform: {}", std::env::consts::OS));
    assert_eq!(rest["2031-12-24".len()..], format!("\n\nThree.\n\nOne.\n\nrendered in {work}"));
    assert_eq!(dsh.events_of("context.setup").len(), 1, "it is logged only when it changes");
}

#[test]
fn a_check_that_fails_leaves_the_draft_as_the_answer() {
    let dsh = Dsh::new([Reply::text("draft"), Reply::refusal(401, "revoked")]);
    let outcome = dsh.run(&["--set", "loop.use=loop-reflect"]).exits(1);
    assert_eq!(outcome.out, "draft\n");
    assert_has(&outcome.err, &["the answer is unchecked", "revoked"]);
}
