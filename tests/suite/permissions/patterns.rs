//! `approval.allow`, `ask` and `deny`, and the patterns that "always" saves.

use dsh_tests::{Dsh, Reply, assert_has, fixture_row};
use serde_json::json;

use super::{calling, content, decisions, past, results, user, write};

fn lists(dsh: &Dsh, settings: &str, more: &str) {
    dsh.configure(&format!("[plugins.approval.config]\n{settings}\n{more}"));
}

fn exists(dsh: &Dsh, path: &str) -> bool {
    dsh.work.join(path).exists()
}

#[test]
fn allow_passes_its_commands_and_no_rider() {
    let riders = ["touch a; mkdir bad", "touch $(mkdir bad)", "touch a > bad"].map(Reply::bash);
    let dsh =
        calling([Reply::bash("touch in"), past("touch ../out && touch ../too")].into_iter().chain(riders));
    lists(&dsh, "policy = 'always'\nallow = ['touch *']", "");
    dsh.run(&[]).ok();
    assert_eq!(["in", "../out", "../too", "bad"].map(|path| exists(&dsh, path)), [true, true, true, false]);
    assert_eq!(decisions(&dsh), ["rule true", "rule true", "nobody false", "nobody false", "nobody false"]);
}

#[test]
fn allow_takes_nothing_past_never_or_a_read_only_sandbox() {
    for setting in ["approval.policy=never", "sandbox.level=read-only"] {
        let dsh = calling([past("touch ../out")]);
        lists(&dsh, "allow = ['touch *']", "");
        results::<1>(&dsh, &[setting]);
        assert!(!exists(&dsh, "../out"), "{setting}");
    }
}

#[test]
fn deny_beats_ask_and_ask_beats_allow_rules_and_the_reviewer() {
    let dsh = calling(["mkdir -p denied", "mkdir asked", "$TOOL unclear", "touch free"].map(Reply::bash));
    let settings = "policy = 'auto'\nallow = ['mkdir *']\nask = ['mkdir *']\ndeny = ['mkdir -p *']";
    lists(&dsh, settings, &user(&["once", "no"]));
    let [denied, ..] = results::<4>(&dsh, &[]);
    assert_has(&denied, &["the user forbids this", "\"mkdir -p *\" of approval.deny"]);
    assert_eq!(["denied", "asked", "free"].map(|path| exists(&dsh, path)), [false, true, true]);
    assert_eq!(decisions(&dsh), ["rule false", "user true", "user false"]);
    let [asked, unclear] = &dsh.asked()[..] else { panic!("{:?}", dsh.asked()) };
    assert_eq!(asked["choices"].as_array().unwrap().len(), 2);
    assert_has(&asked.to_string(), &["of approval.ask"]);
    assert_has(&unclear.to_string(), &["cannot be told from its text"]);
}

#[test]
fn deny_holds_for_every_way_to_run_a_command() {
    let command = "env /bin/mkdir denied";
    let program = format!("await tools.bash({})", json!({ "command": command }));
    let ways = [
        (Reply::bash(command), &["sandbox.level=full-access", "approval.policy=never"][..]),
        (Reply::bash(command), &["sandbox.use=sandbox-none"]),
        (Reply::bash(command), &["modes.mode=minimal"]),
        (Reply::bash(command), &["modes.mode=minimal", "sandbox.backend=none"]),
        (past(command), &[]),
        (Reply::call("bash", json!({ "command": command, "run_in_background": true })), &[]),
        (Reply::call("run_code", json!({ "code": program })), &["modes.mode=code"]),
    ];
    for (call, settings) in ways {
        let dsh = calling([call]);
        lists(&dsh, "deny = ['mkdir *']", &user(&["once"]));
        let [result] = results(&dsh, settings);
        assert_has(&result, &["of approval.deny"]);
        assert!(!exists(&dsh, "denied") && dsh.asked().is_empty(), "{settings:?}");
    }

    let delegate = Reply::call("subagent", json!({ "description": "make", "prompt": "make it" }));
    let dsh = calling([delegate, Reply::bash(command), Reply::text("refused")]);
    lists(&dsh, "deny = ['mkdir *']", "");
    dsh.run(&[]).ok();
    assert_has(&dsh.requests()[2].results()[0], &["of approval.deny"]);
}

#[test]
fn what_no_pattern_catches_stays_free() {
    let dsh = calling([write("file"), Reply::bash("touch $(echo made) > out")]);
    lists(&dsh, "policy = 'never'\ndeny = ['mkdir *']", "");
    dsh.run(&[]).ok();
    assert!(exists(&dsh, "file") && exists(&dsh, "made") && decisions(&dsh).is_empty());
}

#[test]
fn a_tools_name_covers_its_calls_but_takes_none_past_the_sandbox() {
    let write_past =
        Reply::call("write", json!({ "file_path": "../out", "content": "", "escalate": "it must" }));
    let read = Reply::call("read", json!({ "file_path": "in" }));
    let glob = Reply::call("glob", json!({ "pattern": "*" }));
    let say = Reply::call("say", json!({ "text": "hi" }));
    let dsh = calling([write("in"), write_past, say, read, glob, Reply::bash("echo | read line")]);
    let settings = "policy = 'always'\nallow = ['write', 'say', 'Bash']\nask = ['gl*b']\ndeny = ['read']";
    lists(&dsh, settings, &fixture_row("toys", "agent", "toys", ""));
    let [.., read, glob, _] = results::<6>(&dsh, &[]);
    assert_has(&read, &["Denied: the user forbids this"]);
    assert_has(&glob, &["nobody is there", "of approval.ask"]);
    assert_eq!([content(&dsh, "in").is_some(), exists(&dsh, "../out")], [true, false]);
    let expected = ["rule true", "nobody false", "rule true", "rule false", "nobody false", "rule true"];
    assert_eq!(decisions(&dsh), expected);
}

#[test]
fn always_saves_a_pattern_only_where_that_is_not_any_program() {
    let dsh =
        calling(["touch ../a", "touch ../b", "bash -c true", "bash -c true", "bash -c false"].map(past));
    dsh.configure(&user(&["always", "always", "no"]));
    dsh.run(&[]).ok();
    assert_eq!(decisions(&dsh), ["user true", "rule true", "user true", "rule true", "user false"]);
    assert_has(&dsh.asked()[0].to_string(), &["always for commands that fit `touch *`"]);
    assert_has(&dsh.asked()[1].to_string(), &["always for exactly this command"]);
}

#[test]
fn a_rule_of_the_first_release_still_passes_its_command() {
    use sha2::{Digest, Sha256};

    let dsh = calling(["touch ../a", "touch ../b"].map(past));
    let rule = json!({
        "workspace": dsh.work, "level": "workspace-write", "action": "run", "subject": "touch ../a",
        "folder": dsh.work, "beyond": true,
    });
    let id = format!("{:.10x}", Sha256::digest(rule.to_string()));
    dsh.file(dsh.home.join(format!("rules/{id}.json")), format!("{rule:#}"));
    dsh.run(&[]).ok();
    assert_eq!(decisions(&dsh), ["rule true", "nobody false"]);
}

#[test]
fn a_bad_pattern_stops_the_start() {
    let dsh = Dsh::new([]);
    lists(&dsh, "deny = ['curl * | sh']", "");
    assert_has(&dsh.run(&[]).exits(2).err, &["in `deny`", "\"curl * | sh\" is not a pattern"]);
}

#[test]
fn deny_understands_a_colon_before_the_star() {
    let dsh = calling([Reply::bash("touch a")]);
    results::<1>(&dsh, &["approval.deny=['touch a:*']"]);
    assert_eq!(content(&dsh, "a"), None);
}
