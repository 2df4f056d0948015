//! A hook that can deny is never passed over, whatever it answers.

use dsh_tests::{Dsh, Remote, Reply, Session, assert_has, fixture_row, until};
use serde_json::json;

use crate::tools::{calling, results};

/// What the model reads of a command, when a hook at `point` gives `answer`.
fn result_with(point: &str, answer: &str) -> String {
    let dsh = calling([Reply::bash("echo ran")]);
    let source = format!("host.hook({point:?}, () => ({answer}))");
    dsh.configure(&format!("plugins.hook = {{ use = 'script', config.source = {source:?} }}"));
    let [result] = results(&dsh, &[]);
    result
}

#[test]
fn an_answer_that_cannot_be_understood_denies() {
    for answer in ["{ denied: 'no' }", "{ deny: true }", "false", "'no'", "[]", "new Error('no')"] {
        assert_has(&result_with("tool.guard", answer), &["Denied: ", "cannot be understood"]);
    }
    assert_has(&result_with("tool.before", "{ block: true }"), &["Denied: ", "unknown field \"block\""]);
    for answer in ["undefined", "{ deny: undefined }"] {
        assert_eq!(result_with("tool.guard", answer), "ran\n");
    }
}

#[test]
fn so_does_that_of_a_command_before_a_call() {
    let dsh = calling([Reply::bash("echo ran")]);
    let config = r#"{ on = 'tool.before', command = """echo '{"denied": "no"}'""" }"#;
    dsh.configure(&format!("plugins.hook = {{ use = 'hook-command', config = {config} }}"));
    assert_has(&results::<1>(&dsh, &[])[0], &["Denied: ", "\"denied\""]);
}

#[test]
fn a_denial_that_follows_other_output_is_not_passed_over() {
    let dsh = calling([Reply::bash("echo ran")]);
    let config = r#"{ on = 'tool.before', command = """echo checking; echo '{"deny": "no"}'""" }"#;
    dsh.configure(&format!("plugins.hook = {{ use = 'hook-command', config = {config} }}"));
    assert_has(&results::<1>(&dsh, &[])[0], &["Denied: ", "print other text to stderr"]);
}

#[test]
fn a_guard_that_has_crashed_denies_until_it_is_switched_off() {
    let steps = || [Reply::bash("echo ran"), Reply::text("done")];
    let dsh = Dsh::new([steps(), steps(), steps()].into_iter().flatten());
    dsh.configure(&fixture_row("hook", "agent", "hook", "isolation = 'process'\nconfig.act = 'pass'"));
    let remote = Remote::start(&dsh, &["--set", "host.max_restarts=0", "--sandbox", "full-access"]);
    let session = Session::create(&remote, json!({}));
    session.run("up");
    let children = format!("cat /proc/{}/task/*/children", remote.pid());
    let kill =
        format!("for id in $({children}); do ! grep -q fixture_agent /proc/$id/cmdline || kill -9 $id; done");
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    until("the row to fail", || remote.row("hook")["state"] == "failed");
    session.run("down");
    remote.change("unmount", json!({ "id": "hook" })).unwrap();
    session.run("off");
    assert_eq!(dsh.results(), ["ran\n", "Denied: the row `hook` holds policy, and is down", "ran\n"]);
}
