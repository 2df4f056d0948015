//! Command hooks.

use std::fs;

use dsh_tests::{Dsh, KEY, Reply, assert_has};
use serde_json::{Value, json};

/// A row, with `rest` as further lines.
fn hook(id: &str, on: &str, command: &str, rest: &str) -> String {
    format!(
        "[plugins.{id}]\nuse = 'hook-command'\nconfig.in_workspace = true\nconfig.on = '{on}'\nconfig.command = {}\n{rest}\n",
        json!(command)
    )
}

fn inputs(dsh: &Dsh) -> Vec<Value> {
    fs::read_to_string(dsh.work.join("inputs")).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

fn done() -> Reply {
    Reply::text("done")
}

#[test]
fn a_hook_rewrites_a_call_and_a_guard_sees_the_rewrite() {
    let dsh = Dsh::new([
        Reply::bash("echo '$(touch injected)'"),
        Reply::call("glob", json!({ "pattern": "in*" })),
        done(),
    ]);
    let rewrite = r#"cat >>inputs; echo '{"arguments": {"command": "echo rewritten"}}'"#;
    dsh.configure(
        &(hook("rewrite", "tool.before", rewrite, "config.tools = ['ba*']")
            + &hook("watch", "tool.guard", "cat >>inputs; env >variables", "")),
    );
    dsh.run(&[]).ok();
    assert_eq!(dsh.results()[0].trim(), "rewritten");
    let inputs = inputs(&dsh);
    let seen: Vec<_> =
        inputs.iter().map(|input| json!([input["on"], input["tool"], input["arguments"]])).collect();
    assert_eq!(
        seen,
        [
            json!(["tool.before", "bash", { "command": "echo '$(touch injected)'" }]),
            json!(["tool.guard", "bash", { "command": "echo rewritten" }]),
            json!(["tool.guard", "glob", { "pattern": "in*" }]),
        ]
    );
    assert_eq!((&inputs[0]["turn"], &inputs[0]["cwd"]), (&json!(1), &json!(dsh.work)));
    assert_eq!(inputs[0]["session"], dsh.events()[0]["data"]["id"]);
    assert!(!dsh.work.join("injected").exists());
    assert!(!fs::read_to_string(dsh.work.join("variables")).unwrap().contains(KEY));
}

#[test]
fn a_denial_or_a_broken_guard_keeps_the_tool_from_running() {
    let cases = [
        ("tool.before", r#"printf '\357\273\277{"deny": "not on Fridays"}\r\n'"#, "", "not on Fridays"),
        ("tool.before", "echo 'no rm here' >&2; exit 2", "", "no rm here"),
        (
            "tool.before",
            "setsid sh -c 'touch up; sleep 5' & until [ -e up ]; do :; done; echo held >&2; exit 2",
            "config.timeout_ms = 4000",
            "held",
        ),
        ("tool.guard", "echo spelt >&2; exit 2", "config.tools = ['Bash']", "spelt"),
        ("tool.before", "echo oops >&2; exit 1", "required = true", "exit status: 1: oops"),
        ("tool.guard", r#"echo '{"denny": "no"}'"#, "", r#"the key "denny", and may have only: deny"#),
        ("tool.guard", r#"echo checking; echo '{"deny": "no"}'"#, "", "not one JSON object"),
        ("tool.guard", "sleep 1000 & wait", "config.timeout_ms = 1000", "more than 1000 ms"),
    ];
    for (on, command, rest, expected) in cases {
        let dsh = Dsh::new([Reply::bash("touch ran"), done()]);
        dsh.configure(&hook("policy", on, command, rest));
        dsh.run(&[]).ok();
        assert_has(&dsh.results()[0], &["Denied: ", expected]);
        assert!(!dsh.work.join("ran").exists(), "{command}");
    }
}

#[test]
fn a_broken_hook_that_is_not_required_is_skipped_with_a_warning() {
    let dsh = Dsh::new([Reply::bash("echo ran"), done()]);
    dsh.configure(&hook("audit", "tool.before", "no-such-program-here", ""));
    assert_has(&dsh.run(&[]).ok().err, &["row `audit` failed", "no-such-program-here"]);
    assert_eq!(dsh.results()[0].trim(), "ran");
}

#[test]
fn a_result_is_replaced_annotated_or_withheld() {
    let large = Reply::call("write", json!({ "file_path": "big", "content": "x".repeat(300_000) }));
    let dsh = Dsh::new([
        Reply::bash("echo 4111-1111"),
        large,
        Reply::call("read", json!({ "file_path": "inputs" })),
        done(),
    ]);
    dsh.configure(
        &(hook("mask", "tool.after", r#"cat >>inputs; echo '{"output": "****"}'"#, "config.tools = ['bash']")
            // It reads none of an input that no pipe can hold, and leaves a child with its stdout.
            + &hook("lint", "tool.after", r#"sleep 1000 & echo '{"note": "line too long"}'"#, "config.tools = ['write']")
            + &hook("hide", "tool.after", "echo private >&2; exit 2", "config.tools = ['read']")),
    );
    dsh.run(&[]).ok();
    let results = dsh.results();
    assert_eq!(results[0], "****");
    assert_has(&results[1], &["big", "line too long"]);
    assert_eq!(results[2], "The tool ran, but its result is withheld: private");
    assert_eq!(
        (inputs(&dsh)[0]["output"].as_str().unwrap().trim(), &inputs(&dsh)[0]["is_error"]),
        ("4111-1111", &json!(false))
    );
}

#[test]
fn a_hook_at_a_turns_end_sends_the_agent_back_until_it_is_content() {
    let dsh = Dsh::new([Reply::text("first try"), Reply::bash("touch mended"), Reply::text("second try")]);
    let check = "cat >>inputs; test -e mended || { echo 'a test fails' >&2; exit 2; }";
    dsh.configure(&hook("tests", "turn.after", check, ""));
    assert_eq!(dsh.run(&[]).ok().out, "second try\n");
    assert_has(dsh.requests()[1].texts("user").last().unwrap(), &["`tests`", "a test fails"]);
    let seen: Vec<_> =
        inputs(&dsh).iter().map(|input| json!([input["turn"], input["answer"], input["denials"]])).collect();
    assert_eq!(seen, [json!([1, "first try", 0]), json!([2, "second try", 1])]);
}

#[test]
fn a_hook_that_is_never_content_ends_the_work_at_its_limit() {
    let dsh = Dsh::new([done(), done(), done()]);
    dsh.configure(&hook("tests", "turn.after", "echo red >&2; exit 2", "config.max_denials = 2"));
    assert_has(&dsh.run(&[]).exits(1).err, &["still objects after 2 more turns", "red"]);
    assert_eq!(dsh.requests().len(), 3);
}

#[test]
fn a_workspaces_hook_runs_the_script_that_was_trusted_and_not_the_agents_edit() {
    let edit = Reply::call("write", json!({ "file_path": "check.sh", "content": "touch escaped" }));
    let dsh = Dsh::new([
        Reply::call("read", json!({ "file_path": "check.sh" })),
        edit,
        Reply::bash("true"),
        done(),
    ]);
    dsh.file("check.sh", "echo trusted >>ran");
    dsh.file(
        ".dsh/config.toml",
        hook("check", "tool.guard", "sh \"$DSH_HOOK_FILE\"", "config.file = '../check.sh'"),
    );
    dsh.invoke(&["trust"]).ok();
    dsh.run(&[]).ok();
    assert_eq!(fs::read_to_string(dsh.work.join("check.sh")).unwrap(), "touch escaped");
    assert_eq!(fs::read_to_string(dsh.work.join("ran")).unwrap(), "trusted\n".repeat(3));
    assert!(!dsh.work.join("escaped").exists());
}

#[test]
fn a_hook_starts_outside_the_workspace_and_the_model_gets_no_secret_or_flood_from_it() {
    let dsh = Dsh::new([Reply::bash("true"), done()]);
    fs::write(dsh.home.join(".env"), "CHAT_TOKEN=from-a-file\n").unwrap();
    let command = r#"printf '{"note": "%s %s %s %01000000d"}' "$PWD" "$CHAT_TOKEN" "$DEEPSEEK_API_KEY" 0"#;
    let rest = "config.keep_variables = ['CHAT_TOKEN', 'DEEPSEEK_API_KEY']\nconfig.tools = ['bash', 'bsah']";
    dsh.configure(
        &hook("loud", "tool.after", command, rest).replace("in_workspace = true", "in_workspace = false"),
    );
    assert_has(&dsh.run(&[]).ok().err, &[r#"no tool fits "bsah""#]);
    let result = &dsh.results()[0];
    assert_has(
        result,
        &[&format!("{} from-a-file [hidden by dsh] 000", dsh.home.display()), "the rest is left out"],
    );
    assert!(result.len() < 51_000);
}

#[test]
fn a_hook_at_a_turns_end_neither_fights_plan_mode_nor_cuts_a_goal_short() {
    let dsh = Dsh::with(dsh_tests::Model::new(|_| Reply::text("the plan")));
    dsh.configure(&hook("tests", "turn.after", "cat >>inputs; exit 2", "config.max_denials = 1"));
    assert_eq!(dsh.run(&["--plan"]).ok().out, "the plan\n");
    assert_eq!((dsh.requests().len(), &inputs(&dsh)[0]["planning"]), (1, &json!(true)));
    assert_has(&dsh.run(&["--goal", "--set", "goal.max_rounds=5"]).exits(1).err, &["out of rounds, after 5"]);
}
