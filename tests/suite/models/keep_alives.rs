//! Streams that go on with keep-alives, and never end.

use dsh_tests::{Dsh, Reply, assert_has, chunk};
use serde_json::{Value, json};

fn events(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// Each adapter, the row with its settings, a whole reply without an end marker, and a keep-alive.
fn dialects() -> Vec<(&'static str, &'static str, String, String)> {
    let chat = chunk(json!({ "content": "done" }), Some("stop"));
    let messages = events(&[
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "done" } }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } }),
    ]);
    let responses = events(&[
        json!({ "type": "response.output_text.delta", "delta": "done" }),
        json!({ "type": "response.completed", "response": {} }),
    ]);
    let native = format!("{}\n", json!({ "message": { "content": "done" }, "done": true }));
    vec![
        ("deepseek", "deepseek", chat.clone(), ": keep-alive\n\n".to_owned()),
        ("openai", "openai", chat, chunk(json!({ "content": "" }), None)),
        ("anthropic", "anthropic", messages, events(&[json!({ "type": "ping" })])),
        ("openai-responses", "openai", responses, events(&[json!({ "type": "keepalive" })])),
        ("ollama", "ollama", native, "\n".to_owned()),
    ]
}

#[test]
fn a_finished_reply_ends_the_turn() {
    for (adapter, _, reply, keep_alive) in dialects() {
        let dsh = Dsh::new([Reply::raw([reply]).then_repeat(keep_alive)]);
        assert_eq!(dsh.run(&["--adapter", adapter, "--model", "m"]).ok().out, "done\n", "{adapter}");
    }
}

#[test]
fn keep_alives_alone_fail_the_attempt() {
    std::thread::scope(|scope| {
        for (adapter, row, _, keep_alive) in dialects() {
            scope.spawn(move || {
                let dsh = Dsh::new([Reply::raw([keep_alive.clone()]).then_repeat(keep_alive)]);
                dsh.configure(&format!(
                    "plugins.{row}.config.silence_seconds = 2\nplugins.retry.config.retries = 0"
                ));
                let outcome = dsh.run(&["--adapter", adapter, "--model", "m"]).exits(1);
                assert_has(&outcome.err, &["only keep-alives for 6 s"]);
            });
        }
    });
}
