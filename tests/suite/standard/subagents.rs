//! Subagents.

mod background;

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use dsh_tests::{Dsh, Model, Remote, Reply, Request, Session, assert_has, fixture_row, until};
use serde_json::{Value, json};

fn task(prompt: &str) -> (&'static str, Value) {
    ("subagent", json!({ "description": format!("do {prompt}"), "prompt": prompt }))
}

/// A dsh whose scripted model tells sessions apart by their first message, and counts their steps.
fn scripted(script: impl Fn(&str, usize) -> Reply + Send + Sync + 'static) -> Dsh {
    Dsh::with(Model::new(move |request| script(&request.texts("user")[0], request.texts("assistant").len())))
}

/// The requests of the session that began with `first`.
fn requests_of(dsh: &Dsh, first: &str) -> Vec<Request> {
    dsh.requests().into_iter().filter(|request| request.texts("user")[0] == first).collect()
}

fn silence() -> Reply {
    Reply::raw([": thinking\n\n"]).then_hang()
}

fn user(answers: &[&str]) -> String {
    fixture_row("user", "agent", "user", &format!("config.answers = {answers:?}"))
}

/// The events of the stored session that began with `first`.
fn log_of(dsh: &Dsh, first: &str) -> Vec<Value> {
    let read = |path| -> Vec<Value> {
        fs::read_to_string(path).unwrap().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    };
    let began = |events: &Vec<Value>| event(events, "user.message")["data"]["content"][0]["text"] == first;
    dsh.logs().into_iter().map(read).find(began).expect("such a session")
}

fn event(events: &[Value], kind: &str) -> Value {
    events.iter().find(|event| event["type"] == kind).cloned().unwrap_or_default()
}

fn entries(remote: &Remote, point: &str, scope: &Value) -> Vec<Value> {
    serde_json::from_value(remote.call("host", "list", json!({ "point": point, "scope": scope })).unwrap())
        .unwrap()
}

#[track_caller]
fn until_open(remote: &Remote, sessions: usize) {
    until("the open sessions", || entries(remote, "session.open", &Value::Null).len() == sessions);
}

#[test]
fn a_subagent_has_its_own_linked_session_and_cannot_nest() {
    let dsh = scripted(|first, step| match (first, step) {
        ("go", 0) => Reply::calls([task("count"), task("fail"), task(" ")]),
        ("count", 0) => Reply::calls([task("deeper")]),
        ("count", _) => Reply::text("nine seals"),
        ("fail", _) => Reply::refusal(400, "no such luck"),
        _ => Reply::text("done"),
    });
    assert_eq!(dsh.run(&[]).ok().out, "done\n");
    let (parent, child) = (requests_of(&dsh, "go"), requests_of(&dsh, "count"));
    let [answer, failure, empty] = parent[1].results().try_into().unwrap();
    assert_eq!(answer, "nine seals");
    assert_has(&failure, &["did not finish", "no such luck"]);
    assert_has(&empty, &["the prompt is empty"]);

    let mut tools = parent[0].tools();
    assert!(!parent[0].text.contains("\"provider\"") && !tools.contains(&"subagent_control".to_owned()));
    tools.retain(|tool| tool != "subagent");
    assert!(child[0].tools().iter().all(|tool| tools.contains(tool)) && child[0].tools().len() > 3);
    assert_eq!(child[0].texts("user"), ["count"]);
    assert!(requests_of(&dsh, "deeper").is_empty());
    assert_eq!([&parent[1], &child[0]].map(|each| each.text.contains("You are a subagent")), [false, true]);

    let (parent, child) = (log_of(&dsh, "go"), log_of(&dsh, "count"));
    let (call, id) = (event(&parent, "tool.call")["seq"].clone(), &child[0]["data"]["id"]);
    assert_eq!(child[0]["data"]["parent"], json!({ "session": parent[0]["data"]["id"], "event": call }));
    let start = parent.iter().find(|event| event["type"] == "subagent.start" && event["parent"] == call);
    assert_eq!(start.unwrap()["data"], json!({ "session": id, "description": "do count" }));
    assert_eq!(event(&parent, "tool.result")["data"]["data"], json!({ "session": id, "outcome": "done" }));
}

#[test]
fn eight_run_at_once_and_the_rest_wait() {
    let (barrier, begun) = (Barrier::new(8), AtomicUsize::new(0));
    let dsh = scripted(move |first, step| match (first, step) {
        ("go", 0) => Reply::calls((0..10).map(|number| task(&number.to_string()))),
        ("go", _) => Reply::text("done"),
        _ => {
            if begun.fetch_add(1, SeqCst) < 8 {
                barrier.wait();
            }
            Reply::text(first)
        }
    });
    dsh.run(&["--set", "loop.max_parallel_tools=10"]).ok();
    assert_eq!(dsh.results(), (0..10).map(|number| number.to_string()).collect::<Vec<_>>());
    let time =
        |number: usize, kind| event(&log_of(&dsh, &number.to_string()), kind)["time"].as_u64().unwrap();
    let first_end = (0..10).map(|number| time(number, "turn.end")).min().unwrap();
    assert!((0..10).filter(|number| time(*number, "session.start") >= first_end).count() >= 2);
}

#[test]
fn a_second_level_has_room_of_its_own_and_the_service_keeps_the_limit() {
    let dsh = scripted(|first, step| match (first, step) {
        ("go", 0) => Reply::calls([task("a"), task("b")]),
        ("a" | "b", 0) => Reply::calls([task(&format!("{first}{first}"))]),
        _ => Reply::text(first),
    });
    let remote = Remote::start(&dsh, &["--set", "subagents.max_running=1", "--set", "subagents.max_depth=2"]);
    let root = Session::create(&remote, json!({}));
    assert_eq!(root.run("go")["outcome"], "done");
    assert_eq!(requests_of(&dsh, "b")[1].results(), ["bb"]);
    assert!(!requests_of(&dsh, "aa")[0].tools().contains(&"subagent".to_owned()));
    until_open(&remote, 1);

    let delegate = |session: &Session, provider: Value| {
        let payload =
            json!({ "provider": provider, "task": { "prompt": "c", "overrides": { "model": "tiny" } } });
        let context = json!({ "session": session.id });
        let call =
            json!({ "service": "subagents", "method": "delegate", "payload": payload, "context": context });
        remote.end(remote.request(call))
    };
    assert_eq!(delegate(&root, Value::Null).unwrap()["result"]["answer"], "c");
    assert_eq!(requests_of(&dsh, "c")[0].body["model"], "tiny");
    assert_has(&delegate(&root, json!("other")).unwrap_err(), &["no provider `other`", "are dsh"]);
    let nest = |parent: &Session| Session::create(&remote, json!({ "parent": { "session": parent.id } }));
    assert_has(&delegate(&nest(&nest(&root)), Value::Null).unwrap_err(), &["too_deep"]);
}

#[test]
fn a_subagent_takes_its_parents_route_and_mode_unless_it_has_a_route() {
    for (config, target, model) in [("", "/deepseek", "chosen"), ("route = 'cheap'", "/v1", "small")] {
        let mut dsh = scripted(|first, step| match (first, step) {
            ("go", 0) => Reply::calls([task("look")]),
            _ => Reply::text("done"),
        });
        dsh.set("OPENAI_API_KEY", "scripted");
        dsh.configure(&format!(
            "[plugins.subagents.config]\n{config}\n\
             [plugins.llm.config]\nroutes.cheap = {{ adapter = 'openai', model = 'small' }}\n\
             [plugins.modes.config]\nmodes.narrow.tools = ['read', 'subagent']"
        ));
        let remote = Remote::start(&dsh, &[]);
        let session = Session::create(&remote, json!({}));
        session.slash("/model deepseek chosen").and(session.slash("/mode narrow")).unwrap();
        session.run("go");
        let child = &requests_of(&dsh, "look")[0];
        assert!(child.target.starts_with(target) && child.body["model"] == model, "{child:?}");
        assert_eq!(child.tools(), ["read"]);
        assert_eq!(requests_of(&dsh, "go")[1].body["model"], "chosen");
    }
}

#[test]
fn a_subagent_has_no_more_permission_than_its_parent() {
    for (preset, expected) in [
        ("default", [true, true, false]),
        ("read-only", [false; 3]),
        ("careful", [false; 3]),
        ("full-access", [true; 3]),
    ] {
        let write = |path| ("write", json!({ "file_path": path, "content": "x" }));
        let dsh = scripted(move |first, step| match (first, step) {
            ("go", 0) => Reply::calls([task("write")]),
            ("write", 0) => {
                Reply::calls([write("a"), ("bash", json!({ "command": "touch b" })), write("../c")])
            }
            _ => Reply::text("done"),
        });
        let remote = Remote::start(&dsh, &[]);
        let session = Session::create(&remote, json!({}));
        session.slash(&format!("/permissions {preset}")).unwrap();
        session.run("go");
        assert_eq!(requests_of(&dsh, "write")[1].results().len(), 3);
        assert_eq!(["a", "b", "../c"].map(|path| dsh.work.join(path).exists()), expected, "{preset}");
    }
}

/// Two subagents, each of which asks to make a file beside the workspace.
fn two_that_ask() -> Dsh {
    let together = Arc::new(Barrier::new(2));
    scripted(move |first, step| match (first, step) {
        ("go", 0) => Reply::calls([task("left"), task("right")]),
        (_, 0) => {
            together.wait();
            Reply::call("bash", json!({ "command": format!("touch ../{first}"), "escalate": "it must" }))
        }
        _ => Reply::text("done"),
    })
}

fn made(dsh: &Dsh) -> usize {
    ["left", "right"].iter().filter(|name| dsh.work.with_file_name(name).exists()).count()
}

#[test]
fn two_subagents_ask_the_roots_user_and_each_gets_its_own_answer() {
    let dsh = two_that_ask();
    dsh.configure(&user(&["once", "no"]));
    dsh.run(&[]).ok();
    let asked = dsh.asked();
    let allowed = asked[0]["details"][0]["text"].as_str().unwrap().strip_prefix("touch ").unwrap();
    assert!(dsh.work.join(allowed).exists());
    assert_eq!((asked.len(), made(&dsh)), (2, 1));
}

#[test]
fn cancelling_the_parent_settles_its_subagents_and_their_questions() {
    let dsh = two_that_ask();
    dsh.configure(&user(&[]));
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    let turn = session.send("run", "go");
    until("both questions", || dsh.asked().len() == 2);
    session.call("cancel");
    assert_eq!(remote.end(turn).unwrap()["outcome"], "cancelled");
    until_open(&remote, 1);
    until("their withdrawal", || !remote.inspect()["calls"].to_string().contains("\"ask\""));
    for child in ["left", "right"].map(|first| log_of(&dsh, first)) {
        assert_eq!(event(&child, "turn.end")["data"]["outcome"], "cancelled");
        assert_eq!(event(&child, "tool.result")["data"]["is_error"], true);
    }
    assert_eq!((made(&dsh), &session.run("again")["answer"]), (0, &json!("done")));
}

#[test]
fn the_tool_names_the_providers_while_there_is_a_choice() {
    let call = |provider| ("subagent", json!({ "description": "d", "prompt": "p", "provider": provider }));
    let dsh =
        Dsh::new([Reply::calls([call("codex"), call("other")]), Reply::text("done"), Reply::text("done")]);
    dsh.configure("[plugins.subagent-codex]\nenabled = true\nconfig.program = '~/absent'");
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    session.run("go");
    assert_has(&dsh.requests()[0].text, &["\"provider\"", "`dsh` (an agent like you), `codex` (Codex)"]);
    assert_has(&dsh.results()[0], &["install Codex, or set `subagent-codex.program`"]);
    assert_has(&dsh.results()[1], &["the providers are dsh, codex"]);
    remote.change("unmount", json!({ "id": "subagent-codex" })).unwrap();
    session.run("again");
    let tools = dsh.requests()[2].body["tools"].to_string();
    assert!(tools.contains("\"subagent\"") && !tools.contains("\"provider\"") && !tools.contains("Codex"));
}
