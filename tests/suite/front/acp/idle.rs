//! Idle sessions are closed, and the editor does not notice.

use dsh_tests::Model;

use super::*;

const AT_ONCE: [&str; 2] = ["--set", "acp.idle_seconds=0"];

#[track_caller]
fn until_closed(dsh: &Dsh, editor: &Editor) {
    let lock = dsh.home.join(format!("sessions/{}.lock", editor.session.as_str().unwrap()));
    until("the session to close", || !lock.exists());
}

#[test]
fn a_session_comes_back_with_its_choices_and_what_another_process_added() {
    let dsh = Dsh::new([
        Reply::text("One."),
        Reply::text("Two."),
        Reply::bash("touch ../outside"),
        Reply::text("Three."),
    ]);
    let mut editor = Editor::open(&dsh, &AT_ONCE);
    until_closed(&dsh, &editor);
    editor.call("session/set_config_option", json!({ "configId": "permissions", "value": "full-access" }));
    assert_eq!(said(&editor.prompt("first")), "One.");
    until_closed(&dsh, &editor);
    dsh.invoke(&["run", "--resume", editor.session.as_str().unwrap(), "elsewhere"]).ok();

    let updates = editor.prompt("third");
    assert_eq!(joined(&updates, "user_message_chunk"), "elsewhere");
    assert_has(&said(&updates), &["Two.", "Three."]);
    assert!(dsh.work.join("../outside").exists());
    assert!(of(&editor.updates(&editor.heard()), "available_commands_update").len() <= 1);

    editor.new_session(&dsh.work, json!([]));
    until_closed(&dsh, &editor);
    assert_eq!(editor.finish().err, "");
    assert_eq!(dsh.logs().len(), 1, "the unused session is gone");
}

#[test]
#[cfg(target_os = "linux")]
fn an_mcp_server_stops_with_the_idle_session_unless_it_has_been_called() {
    let dsh = Dsh::with(Model::new(|request| match request.messages().last().unwrap()["role"].as_str() {
        Some("user") => Reply::call("mcp__local__where", json!({})),
        _ => Reply::text("done"),
    }));
    let log = dsh.work.with_file_name("mcp-log");
    let servers = || -> Vec<_> {
        let all = std::fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path());
        let start = format!("{}\0{}", env!("CARGO_BIN_EXE_mock-mcp"), log.display());
        all.filter(|it| {
            std::fs::read_to_string(it.join("cmdline")).is_ok_and(|line| line.starts_with(&start))
        })
        .collect()
    };
    let mut editor = Editor::start(&dsh, &["--set", "acp.max_idle_sessions=1"], json!({}));
    let server =
        json!({ "name": "local", "command": env!("CARGO_BIN_EXE_mock-mcp"), "args": [log], "env": [] });
    editor.new_session(&dsh.work, json!([server]));
    let displace = |editor: &mut Editor| {
        editor.call("session/new", json!({ "cwd": dsh.work, "mcpServers": [] }));
        until_closed(&dsh, editor);
    };
    until("the server", || !servers().is_empty());
    displace(&mut editor);
    until("the server's end", || servers().is_empty());

    assert_eq!(each(&calls(&editor.prompt("first")), "status"), ["completed"]);
    let started = servers();
    displace(&mut editor);
    assert_eq!(each(&calls(&editor.prompt("second")), "status"), ["completed"]);
    assert_eq!(servers(), started);
}
