//! The connection itself.

use super::*;

#[test]
fn a_bad_line_gets_an_error_and_the_rest_goes_on() {
    let dsh = Dsh::new([Reply::text("still here")]);
    let mut editor = Editor::open(&dsh, &[]);
    let huge = [vec![b'x'; (32 << 20) + 1], b"\n".to_vec()].concat();
    let deep = "[".repeat(100_000) + "\n";
    for line in [b"{not json\n", &b"\xff\xfe\n"[..], b"[]\n", b"\r\n", &huge, deep.as_bytes()] {
        editor.process.write(line);
    }
    editor.write(json!({ "method": "session/cancel", "params": { "sessionId": 7 } }));
    editor.write(json!({ "method": "_unknown/news" }));
    editor.write(json!({ "id": "never asked", "result": {} }));
    editor.refused("no/such", json!({}), -32601);
    editor.refused("authenticate", json!({ "methodId": "none" }), -32601);
    editor.refused("session/prompt", json!({}), -32602);
    assert_has(
        &editor.refused("session/new", json!({ "cwd": ".", "mcpServers": [] }), -32602),
        &["absolute"],
    );
    editor.process.write("\u{feff}");
    assert_eq!(said(&editor.prompt("go")), "still here");
    let errors: Vec<_> = editor.heard().into_iter().filter(|it| it.get("id") == Some(&Value::Null)).collect();
    let codes: Vec<_> = errors.iter().map(|it| it["error"]["code"].as_i64().unwrap()).collect();
    assert_eq!(codes, [-32700, -32700, -32600, -32600, -32700]);
    assert_has(&errors[3].to_string(), &["32 MiB"]);
    editor.finish();
}

#[test]
fn any_version_is_answered_with_1_also_when_stdin_has_ended() {
    let dsh = Dsh::new([]);
    let mut process = dsh.start(&["acp"]);
    process.write(r#"{"jsonrpc":"2.0","id":"a","method":"initialize","params":{"protocolVersion":99}}"#);
    let response: Value = serde_json::from_str(&process.finish().ok().out).unwrap();
    assert_eq!(response["result"]["protocolVersion"], 1, "{response}");
    assert_eq!(response["result"]["agentCapabilities"]["loadSession"], true);
    assert_eq!(dsh.invoke(&["acp", "extra"]).exits(2).out, "");
}

#[test]
fn the_end_of_stdin_ends_turns_that_work_or_ask() {
    let dsh = Dsh::new([Reply::bash("touch begun; sleep 600"), escalated("touch ../never")]);
    let mut editor = Editor::open(&dsh, &[]);
    editor.begin("work");
    until("the command", || dsh.work.join("begun").exists());
    editor.new_session(&dsh.work, json!([]));
    editor.begin("ask");
    editor.question(PERMISSION);
    assert_eq!(editor.finish().out.matches(r#""stopReason":"cancelled""#).count(), 2);
    let logs: Vec<_> = dsh.logs().iter().map(|log| std::fs::read_to_string(log).unwrap()).collect();
    assert!(logs.len() == 2 && logs.iter().all(|log| log.contains(r#""outcome":"cancelled""#)), "{logs:?}");
    assert!(!dsh.work.with_file_name("never").exists());
}

#[test]
fn a_request_that_is_early_or_names_no_session_gets_the_protocols_error() {
    let dsh = Dsh::new([]);
    let mut editor = Editor { process: dsh.start(&["acp"]), last_id: 0, session: "gone".into(), asked: 0 };
    let place = json!({ "cwd": dsh.work, "mcpServers": [] });
    editor.refused("session/new", place.clone(), -32600);
    editor.call("initialize", json!({ "protocolVersion": 1 }));
    editor.refused("session/list", json!({ "cwd": "." }), -32602);
    for (method, params) in [
        ("session/prompt", prompt("go")),
        ("session/set_mode", json!({ "modeId": "plan" })),
        ("session/load", place),
    ] {
        editor.refused(method, params, -32002);
        assert_eq!(editor.response(editor.last_id)["error"]["data"], json!({ "sessionId": "gone" }));
    }
    editor.finish();
}
