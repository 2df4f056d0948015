//! The agent: its stores, its tools, its shell and its web app.

use std::fs;
use std::io::{Write, read_to_string};
use std::net::TcpStream;

use dsh_tests::{Reply, assert_has, until};
use serde_json::{Value, json};

use crate::{under_wine, windows_path};

#[test]
#[ignore = "scripts/try-windows runs it"]
fn both_local_stores_keep_resume_search_and_delete_a_session() {
    for store in ["session-jsonl", "session-sqlite"] {
        let dsh = under_wine([Reply::text("a walrus"), Reply::text("two")]);
        dsh.configure(&format!("plugins.sessions.use = '{store}'"));
        dsh.run(&[]).ok();
        dsh.run(&["--continue"]).ok();
        assert_eq!(dsh.requests()[1].texts("assistant"), ["a walrus"]);
        let listed =
            || serde_json::from_str::<Value>(&dsh.invoke(&["session", "list", "--json"]).ok().out).unwrap();
        let id = listed()[0]["id"].as_str().unwrap().to_owned();
        assert_eq!(listed()[0]["cwd"], windows_path(&dsh.work));
        assert_has(&dsh.invoke(&["session", "search", "walrus"]).ok().out, &[&id]);
        dsh.invoke(&["session", "delete", &id]).ok();
        assert_eq!(listed(), json!([]));
    }
}

#[test]
#[ignore = "scripts/try-windows runs it"]
fn the_file_tools_work_in_the_workspace_alone_and_a_rewind_undoes_them() {
    let dsh = under_wine([
        Reply::call("read", json!({ "file_path": "Old.txt" })),
        Reply::call(
            "edit",
            json!({ "file_path": "old.txt", "old_string": "one\ntwo", "new_string": "1\n2" }),
        ),
        Reply::call("write", json!({ "file_path": r"sub\néw.txt", "content": "walrus\n" })),
        Reply::calls([("grep", json!({ "pattern": "walrus" })), ("glob", json!({ "pattern": "**/*.txt" }))]),
        Reply::call("write", json!({ "file_path": r"..\outside.txt", "content": "x" })),
        Reply::call("read", json!({ "file_path": r"..\HOME\.ENV" })),
        Reply::text("done"),
    ]);
    dsh.file("old.txt", "one\r\ntwo\r\n");
    dsh.file(dsh.home.join(".env"), "PRIVATE=narwhal");
    dsh.run(&[]).ok();
    let [read, _, _, grep, glob, outside, hidden] = dsh.results().try_into().unwrap();
    assert_has(&read, &["two"]);
    assert_eq!(fs::read_to_string(dsh.work.join("old.txt")).unwrap(), "1\r\n2\r\n");
    assert_has(&grep, &["néw.txt"]);
    assert_has(&glob, &["néw.txt", "old.txt"]);
    assert!(!dsh.work.with_file_name("outside.txt").exists(), "{outside}");
    assert_has(&hidden, &["hides"]);
    assert!(!dsh.requests().last().unwrap().text.contains(r"\\\\?\\"));

    let mut chat = dsh.start(&["--continue"]);
    chat.write("/rewind 1\r\n");
    let outcome = chat.finish().ok();
    assert_eq!(fs::read_to_string(dsh.work.join("old.txt")).unwrap(), "one\r\ntwo\r\n", "{outcome:?}");
    assert!(!dsh.work.join("sub/néw.txt").exists());
}

#[test]
#[ignore = "scripts/try-windows runs it"]
fn without_git_bash_the_shell_is_cmd_and_the_model_is_told() {
    let commands =
        [r#"echo "two words"> "a b.txt" && type "a b.txt""#, "exit 3", "echo one\necho two", "del x"];
    let turn =
        [Reply::calls(commands.map(|command| ("bash", json!({ "command": command })))), Reply::text("done")];
    let dsh = under_wine([turn.clone(), turn.clone(), turn].concat());
    dsh.run(&[]).ok();
    assert_has(&dsh.requests()[0].text, &["It runs a cmd.exe command"]);
    assert!(!dsh.work.join("a b.txt").exists(), "no sandbox holds a command, so it needs approval");

    dsh.run(&["--sandbox", "full-access"]).ok();
    let [quoted, failed, two_lines, _] = dsh.results().try_into().unwrap();
    assert_eq!(quoted.trim(), "\"two words\"");
    assert_has(&failed, &["3"]);
    assert_has(&two_lines, &["only one line"]);

    // Patterns are read with bash's grammar, so they can deny such a command, but never clear it.
    dsh.run(&["--sandbox", "full-access", "--set", "approval.deny=['del *']"]).ok();
    assert_has(&dsh.results()[1], &["needs approval"]);
    assert_has(&dsh.results()[3], &["del *"]);
}

#[test]
#[ignore = "scripts/try-windows runs it"]
fn a_hook_gets_its_quotes_and_a_cmd_file_counts_as_a_program() {
    let mut dsh = under_wine([Reply::call("glob", json!({ "pattern": "*" })), Reply::text("done")]);
    let guard = dsh.file("../my tools/guard.cmd", "@echo not %~1 1>&2\r\n@exit 2\r\n");
    dsh.set("WINEPATH", windows_path(guard.parent().unwrap()));
    let command = format!(r#""{}" "this one""#, windows_path(&guard));
    dsh.configure(&format!(
        "[plugins.guard]\nuse = 'hook-command'\nconfig = {{ on = 'tool.guard', command = '{command}' }}"
    ));
    dsh.run(&[]).ok();
    assert_has(&dsh.results()[0], &["not this one"]);

    dsh.configure("");
    let remote = dsh_tests::Remote::start(&dsh, &["--sandbox", "full-access"]);
    let call = remote.begin("processes", "run", json!({ "program": "guard", "args": ["a & b"] }));
    assert_eq!(remote.end(call).unwrap()["code"], 2);
}

#[test]
#[ignore = "scripts/try-windows runs it"]
fn the_web_app_serves_its_page_and_a_turn() {
    let dsh = under_wine([Reply::text("a walrus")]);
    let running = dsh.start(&["web", "--no-open", "--port", "0"]);
    until("the address", || running.out().ends_with('\n'));
    let link = running.out();
    let (address, token) = link.trim().strip_prefix("http://").unwrap().split_once("/#token=").unwrap();
    let send = |line: &str, body: &str| {
        let mut stream = TcpStream::connect(address).unwrap();
        let head =
            format!("host: {address}\r\nauthorization: Bearer {token}\r\ncontent-type: application/json");
        write!(stream, "{line} HTTP/1.0\r\n{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        read_to_string(stream).unwrap().split_once("\r\n\r\n").unwrap().1.to_owned()
    };
    assert_has(&send("GET /", ""), &["<title>"]);
    assert_has(&send("GET /app.js", ""), &["import"]);
    let session: Value = serde_json::from_str(&send("POST /api/sessions", "{}")).unwrap();
    let sent =
        send(&format!("POST /api/sessions/{}/messages", session["id"].as_str().unwrap()), r#"{"text":"go"}"#);
    until(&format!("the turn after {sent}"), || !dsh.events_of("turn.end").is_empty());
    assert_eq!(dsh.events_of("turn.end")[0]["data"]["answer"], "a walrus");
}
