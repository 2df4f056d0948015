//! One prompt's limits cover all the work that it sets off. Each scripted reply costs 110 tokens.

use std::sync::{Arc, Barrier};

use dsh_tests::{Dsh, Model, Remote, Reply, Session, assert_has, fixture_row, until};
use serde_json::{Value, json};

use super::idle_call;

/// Three requests reach it.
const TOKENS: &str = "plugins.limits.config.max_tokens = 330\n";

/// The scripted model tells sessions apart by their first message, and counts their steps.
fn scripted(config: &str, script: impl Fn(&str, usize) -> Reply + Send + Sync + 'static) -> Dsh {
    let dsh = Dsh::with(Model::new(move |request| {
        script(&request.texts("user")[0], request.texts("assistant").len())
    }));
    dsh.configure(config);
    dsh
}

fn subagent(prompt: &str, in_background: bool) -> (&'static str, Value) {
    ("subagent", json!({ "description": prompt, "prompt": prompt, "run_in_background": in_background }))
}

fn attended(config: &str) -> String {
    format!("{config}{}", fixture_row("user", "agent", "user", "config.answers = []"))
}

/// The data of the `turn.end` events of all sessions.
fn turn_ends(dsh: &Dsh) -> Vec<Value> {
    let logs: String = dsh.logs().iter().map(|log| std::fs::read_to_string(log).unwrap()).collect();
    let events = logs.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    events.filter(|event| event["type"] == "turn.end").map(|mut event| event["data"].take()).collect()
}

#[test]
fn subagents_of_each_kind_spend_their_parents_tokens() {
    let workflow = json!({ "code": "for (let i = 0; i < 9; i++) try { await agent('work') } catch {}" });
    let teammate = json!({ "action": "spawn", "name": "ada", "prompt": "work" });
    // Sessions that run side by side may each have a request under way.
    for (calls, mode, most) in [
        (vec![subagent("nest", false)], "standard", 3),
        (vec![subagent("work", false); 3], "standard", 5),
        (vec![subagent("work", true)], "standard", 4),
        (vec![("teammate", teammate)], "standard", 4),
        (vec![("workflow", workflow)], "standard", 3),
    ] {
        let what = format!("{calls:?}");
        let config = format!("{TOKENS}plugins.subagents.config.max_depth = 2\nplugins.team.enabled = true");
        let dsh = scripted(&config, move |first, step| match (first, step) {
            ("go", 0) => Reply::calls(calls.clone()),
            ("go", _) => Reply::text("done"),
            ("nest", 0) => Reply::calls([subagent("work", false)]),
            _ => idle_call(),
        });
        assert_has(&dsh.run(&["--mode", mode]).exits(1).err, &["330 tokens (max_tokens)"]);
        assert!((3..=most).contains(&dsh.requests().len()), "{what}: {}", dsh.requests().len());
    }
}

#[test]
fn the_rounds_of_a_goal_share_its_tokens_and_its_time() {
    let dsh = scripted(TOKENS, |_, _| Reply::text("not yet"));
    assert_has(&dsh.run(&["--set", "goal.at_start=true"]).exits(1).err, &["(max_tokens)"]);
    assert_eq!(dsh.requests().len(), 3);

    let config = "plugins.limits.config.max_seconds = 2\nplugins.goal.config.max_rounds = 1000000";
    let dsh = scripted(config, |_, _| Reply::text("not yet"));
    assert_has(&dsh.run(&["--set", "goal.at_start=true"]).exits(1).err, &["(max_seconds)"]);
}

#[test]
fn a_report_gets_no_new_tokens_and_the_next_prompt_does() {
    let gate = Arc::new(Barrier::new(2));
    let held = Arc::clone(&gate);
    let dsh = scripted(&attended(TOKENS), move |first, step| {
        if first == "work" {
            held.wait();
        }
        if (first, step) == ("go", 0) { Reply::calls([subagent("work", true)]) } else { Reply::text("done") }
    });
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    assert_eq!(session.run("go")["outcome"], "done");
    gate.wait();
    until("the report's turn", || turn_ends(&dsh).iter().any(|end| end["outcome"] == "limit"));
    assert_eq!(dsh.requests().len(), 3);
    assert_eq!(session.run("go on")["outcome"], "done");
    assert_has(&dsh.requests()[3].text, &["Subagent 1 (work) has ended"]);
}

#[test]
fn time_ends_a_subagent_that_has_outlasted_its_parents_turn_and_the_turn_for_its_report() {
    let dsh =
        scripted(&attended("plugins.limits.config.max_seconds = 5\n"), |first, step| match (first, step) {
            ("go", 0) => Reply::calls([subagent("work", true)]),
            ("go", _) => Reply::text("done"),
            _ => Reply::raw([": thinking\n\n"]).then_hang(),
        });
    let remote = Remote::start(&dsh, &[]);
    Session::create(&remote, json!({})).run("go");
    until("both ends", || turn_ends(&dsh).iter().filter(|end| end["outcome"] == "limit").count() == 2);
}

#[test]
fn a_billed_search_counts_and_is_in_the_usage() {
    let usage = json!({ "input_tokens": 400, "cache_read_input_tokens": 50, "output_tokens": 7 });
    let answer = json!({ "content": [{ "type": "web_search_tool_result", "content": [] }], "usage": usage });
    let code = "await tools.web_search({ queries: ['a'] }); await tools.web_search({ queries: ['b'] })";
    let dsh = Dsh::new([Reply::call("run_code", json!({ "code": code })), Reply::raw([answer.to_string()])]);
    dsh.configure(TOKENS);
    assert_has(&dsh.run(&["--mode", "code"]).exits(1).err, &["(max_tokens), with 567"]);
    assert_eq!(dsh.requests().len(), 2);
    assert_eq!(dsh.events_of("side.usage")[0]["data"]["usage"]["input"], 450);
    let id = dsh.events()[0]["data"]["id"].clone();
    assert_has(&dsh.invoke(&["session", "show", id.as_str().unwrap()]).ok().out, &["550"]);
}
