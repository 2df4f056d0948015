//! Side requests, which stay out of the conversation, and what else compaction needs.

use dsh_tests::{Dsh, Remote, Reply, assert_has};
use serde_json::{Value, json};

use super::{QUICK, data_of, idle_call};

fn turn(remote: &Remote, session: &Value, text: &str) -> Value {
    let message = json!({ "content": [{ "type": "text", "text": text }] });
    remote.call("agents", "run", json!({ "session": session, "message": message })).unwrap()["answer"].take()
}

fn generate(remote: &Remote, session: &Value, view: &Value) -> Result<Value, String> {
    let (payload, context) = (json!({ "view": view }), json!({ "session": session }));
    remote.end(
        remote.request(
            json!({ "service": "llm", "method": "generate", "payload": payload, "context": context }),
        ),
    )
}

fn ask_aside(remote: &Remote, session: &Value, history: usize) -> Result<Value, String> {
    let data = json!({ "system": "Be brief.", "history": history, "content": [{ "type": "text", "text": "Sum up." }] });
    let view =
        remote.call("log", "append", json!({ "session": session, "type": "side.view", "data": data }))?;
    generate(remote, session, &view["seq"])
}

#[test]
fn a_side_request_has_its_own_view_and_no_tools_and_leaves_the_conversation_alone() {
    let text = Reply::text;
    let busy = Reply::refusal(503, "busy");
    let dsh = Dsh::new([idle_call(), text("one"), busy, text("summary"), idle_call(), text("two")]);
    let remote = Remote::start(&dsh, &QUICK);
    let session = remote.call("agents", "create", json!({})).unwrap()["session"].take();
    turn(&remote, &session, "first");
    assert_eq!(ask_aside(&remote, &session, 2).unwrap()["reply"]["content"][0]["text"], "summary");
    ask_aside(&remote, &session, 0).unwrap();
    assert_has(&generate(&remote, &session, &json!(1)).unwrap_err(), &["must be a `side.view`"]);
    assert_eq!(turn(&remote, &session, "second"), "two");

    let requests = dsh.requests();
    let roles =
        |at: usize| requests[at].messages().iter().map(|message| message["role"].clone()).collect::<Vec<_>>();
    assert_eq!(roles(3), ["system", "user", "assistant", "tool", "user"], "a call keeps its result");
    assert_eq!([requests[4].texts("system"), requests[4].texts("user")], [["Be brief."], ["Sum up."]]);
    assert!(requests[2..5].iter().all(|request| request.body.get("tools").is_none()));
    assert_eq!(roles(5), ["system", "user", "assistant", "tool", "assistant", "user"]);
    assert_eq!(requests[5].messages()[..4], requests[1].messages()[..]);
    assert_eq!(requests[5].tools(), requests[1].tools());
    let kinds = ["side.request", "side.failure", "side.reply", "model.reply", "tool.result"];
    assert_eq!(kinds.map(|kind| data_of(&dsh, kind).len()), [3, 1, 2, 3, 1]);

    // A replay keeps the two kinds of reply apart, in whatever order they are asked for.
    let mut again = Dsh::new([]);
    again.set("DSH_REPLAY_LOG", dsh.logs()[0].to_str().unwrap());
    let remote = Remote::start(&again, &["--adapter", "replay"]);
    let session = remote.call("agents", "create", json!({})).unwrap()["session"].take();
    assert_eq!(ask_aside(&remote, &session, 0).unwrap()["reply"]["content"][0]["text"], "summary");
    assert_eq!([turn(&remote, &session, "first"), turn(&remote, &session, "second")], ["one", "two"]);
}

#[test]
fn a_request_that_is_too_long_has_a_fault_of_its_own() {
    let dsh = Dsh::new([Reply::refusal(400, "This model's maximum context length is 8 tokens")]);
    let remote = Remote::start(&dsh, &[]);
    let session = remote.call("agents", "create", json!({})).unwrap()["session"].take();
    assert_has(&ask_aside(&remote, &session, 0).unwrap_err(), &["overflow: "]);
    assert_has(&ask_aside(&remote, &session, 0).unwrap_err(), &["model_failed: "]);
}

#[test]
fn a_route_tells_its_window() {
    let dsh = Dsh::new([]);
    dsh.configure("plugins.llm.config.routes.small = { adapter = 'deepseek', context_window = 4096 }");
    let remote = Remote::start(&dsh, &[]);
    let window = |route: &str| {
        let overrides = json!({ "route": route, "model": "m" });
        remote.call("llm", "resolve", json!({ "overrides": overrides })).unwrap()["context_window"].as_u64()
    };
    assert_eq!(["deepseek", "small", "openai"].map(window), [Some(1_000_000), Some(4096), None]);
    let config = json!({ "base_url": dsh.model.url, "context_window": 8192 });
    remote.change("mount", json!({ "id": "openai", "use": "llm-openai", "config": config })).unwrap();
    assert_eq!(window("openai"), Some(8192));
}
