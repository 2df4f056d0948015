//! `dsh sdk`, and the `sdk-minimal` profile.

mod branches;
mod client;
mod needs_python;
mod points;

use dsh_tests::{Dsh, Model, Reply, assert_has, chunk, until};
use serde_json::{Value, json};

use self::client::Client;
use super::cost::{VERDICT, with_own_answer};

fn endless() -> Reply {
    Reply::raw([chunk(json!({ "content": "so far" }), None)]).then_hang()
}

fn has_delta(message: &Value) -> bool {
    message["params"]["deltas"][0]["text"] == "so far"
}

#[test]
fn bad_input_gets_an_error_and_loses_nothing() {
    let dsh = Dsh::new([]);
    let mut client = Client::uninitialized(&dsh, &[]);
    assert_eq!(client.refused("session.list", json!({})), "-32000 not_initialized");
    assert_eq!(client.refused("initialize", json!({ "protocol": 0 })), "-32602 invalid");
    assert_eq!(client.call("initialize", json!({ "protocol": 7, "later": true }))["protocol"], 1);
    for (line, error) in [("{oops", "-32700 parse_error"), ("[1]", "-32600 invalid_request")] {
        client.write(line);
        assert_eq!(client.error(Value::Null), error);
    }
    client.write("\n\u{feff}{\"id\":\"a\",\"method\":\"session.list\"}\r");
    assert_eq!(client.error("a"), "-32600 invalid_request");
    assert_eq!(client.refused("nope", json!({})), "-32601 unknown_method");
    assert_eq!(client.refused("session.resume", json!({ "session": "gone" })), "-32000 not_found");
    assert_eq!(client.refused("session.cancel", json!({ "session": "gone" })), "-32000 not_open");
    for params in [json!({ "cdw": "." }), json!({ "tools": [{ "name": "a b" }] }), json!([])] {
        assert_eq!(client.refused("session.create", params), "-32602 invalid");
    }
    assert_eq!(client.refused("session.create", json!({ "settings": { "mode": "x" } })), "-32000 failed");
    assert_eq!(client.call("session.list", json!({})), json!({ "sessions": [] }));

    let session = client.create(json!({}));
    for params in [json!({ "session": session }), json!({ "session": session, "images": ["aGk="] })] {
        assert_eq!(client.refused("session.run", params), "-32602 invalid");
    }
    let subscribe = || json!({ "session": session, "from": 1000 });
    let first = client.send("session.subscribe", subscribe());
    client.write(json!({ "jsonrpc": "2.0", "id": first, "method": "session.list" }));
    assert_eq!(client.error(Value::Null), "-32600 invalid_request");
    for _ in 1..1024 {
        client.send("session.subscribe", subscribe());
    }
    assert_eq!(client.refused("session.list", json!({})), "-32000 busy");
    client.call("request.cancel", json!({ "id": first }));
    assert_eq!(client.error(first), "-32000 cancelled");
}

#[test]
fn each_run_has_its_own_events_before_its_response_and_sessions_run_at_once() {
    let dsh = Dsh::with(Model::new(|request| match request.texts("user").last().unwrap().as_str() {
        "hang" => endless(),
        text => Reply::text(&format!("re: {text}")),
    }));
    let mut client = Client::start(&dsh, &[]);
    let chosen = client.call("session.create", json!({ "settings": { "loop": "loop-reflect" } }));
    assert_eq!(chosen["settings"]["loop"], "loop-reflect");
    let [busy, session] = [(); 2].map(|()| client.create(json!({ "settings": { "title": "Mine" } })));
    let (hanging, queued) = (client.run(&busy, "hang"), client.run(&busy, "never"));
    client.take(has_delta);
    let change = json!({ "session": busy, "name": "mode", "args": "minimal" });
    assert_eq!(client.refused("command.run", change), "-32000 busy");

    client.send("session.inject", json!({ "session": session, "text": "a fact" }));
    for (turn, id) in [(1, client.run(&session, "1")), (2, client.run(&session, "2"))] {
        assert_eq!(
            client.result(id),
            json!({ "outcome": "done", "answer": format!("re: {turn}"), "reason": null })
        );
        let events = client.events(id);
        assert_eq!(events.last().unwrap()["type"], "turn.end");
        assert!(events.iter().all(|event| event["turn"].is_null() || event["turn"] == turn), "{events:?}");
    }
    client.send("session.steer", json!({ "session": session, "text": "3" }));
    client.call("session.when_idle", json!({ "session": session }));
    assert_eq!(dsh.requests().last().unwrap().texts("user"), ["a fact", "1", "2", "3"]);

    client.send("session.cancel", json!({ "session": busy }));
    let next = client.run(&busy, "again");
    assert_eq!([hanging, queued].map(|id| client.result(id)["outcome"].clone()), ["cancelled"; 2]);
    assert_eq!(client.result(next)["answer"], "re: again");

    let following = client.send("session.subscribe", json!({ "session": session, "from": 2 }));
    client.call("command.run", json!({ "session": session, "name": "mode", "args": "minimal" }));
    client.call("session.clear", json!({ "session": session }));
    client.call("session.close", json!({ "session": session }));
    client.result(following);
    let resumed = client.call("session.resume", json!({ "session": session }));
    assert_eq!(resumed["settings"]["mode"], "minimal");
    let seqs: Vec<_> = client.events(following).iter().map(|event| event["seq"].as_u64().unwrap()).collect();
    assert_eq!(seqs, Vec::from_iter(2..resumed["events"].as_u64().unwrap()));
    assert_eq!(client.call("session.list", json!({}))["sessions"][0]["title"], "Mine");

    let last = client.run(&session, "hang");
    client.take(|message| has_delta(message) && message["params"]["request"] == last);
    assert_eq!(dsh.requests().last().unwrap().texts("user"), ["hang"]);
    client.finish();
    assert_eq!(client.result(last)["outcome"], "cancelled");
    assert_eq!(client.events(last).last().unwrap()["type"], "turn.end");
}

#[test]
fn a_clients_tool_needs_approval_is_withdrawn_at_a_cancel_and_goes_with_its_session() {
    let dsh = Dsh::with(Model::new(|request| match request.messages().last().unwrap() {
        last if last["role"] == "tool" => Reply::text(last["content"].as_str().unwrap()),
        _ => Reply::call("ship", json!({ "count": "2" })),
    }));
    let mut client = Client::start(&dsh, &["--approval", "always"]);
    let parameters = json!({ "type": "object", "properties": { "count": { "type": "integer" } } });
    let tools = json!([{ "name": "ship", "parameters": parameters }]);
    let (session, other) = (client.create(json!({ "tools": tools })), client.create(json!({})));
    let answer = |client: &mut Client, session: &Value| {
        let id = client.run(session, "go");
        client.result(id)["answer"].to_string()
    };
    assert_has(&answer(&mut client, &session), &["nobody is there to ask"]);
    assert_has(&answer(&mut client, &other), &["There is no tool"]);

    client.call("session.configure", json!({ "session": session, "answers": ["approvals"] }));
    for stop_at in ["user.ask", "tool.call", "the end"] {
        let (id, mut open) = (client.run(&session, "go"), client.asked("user.ask"));
        if stop_at != "user.ask" {
            client.reply(&open, json!({ "chosen": ["once"] }));
            open = client.asked("tool.call");
            assert_eq!(open["params"]["arguments"], json!({ "count": 2 }));
        }
        if stop_at != "the end" {
            client.call("request.cancel", json!({ "id": id }));
            assert_eq!(client.asked("request.cancel")["params"]["id"], open["id"]);
        }
        client.reply(&open, json!({ "text": "shipped" }));
        let result = client.result(id);
        assert_eq!(result["answer"] == "shipped", stop_at == "the end", "{result}");
        assert_eq!(result["outcome"] == "cancelled", stop_at != "the end", "{result}");
    }
    client.call("session.close", json!({ "session": session }));
    client.call("session.resume", json!({ "session": session }));
    assert_has(&answer(&mut client, &session), &["There is no tool"]);
}

#[test]
fn a_session_its_tools_and_its_subscription_outlast_a_restart_of_agents() {
    let dsh = Dsh::new([Reply::text("done")]);
    let mut client = Client::start(&dsh, &[]);
    let session = client.create(json!({ "tools": [{ "name": "mine" }] }));
    let following = client.send("session.subscribe", json!({ "session": session }));
    client.call("command.run", json!({ "session": session, "name": "plugins", "args": "restart agents" }));
    assert_eq!(client.call("session.run", json!({ "session": session, "text": "go" }))["answer"], "done");
    assert!(dsh.requests()[0].tools().contains(&"mine".to_owned()));
    client.call("session.close", json!({ "session": session }));
    client.result(following);
    assert_eq!(client.events(following), dsh.events());
}

#[test]
fn a_subagents_approvals_and_questions_reach_its_root() {
    let dsh = Dsh::new([
        Reply::call("subagent", json!({ "description": "look", "prompt": "look" })),
        Reply::calls([
            ("bash", json!({ "command": "echo hi" })),
            ("ask_user_question", json!({ "questions": [{ "question": "Which?" }] })),
        ]),
        Reply::text("looked"),
        Reply::text("done"),
    ]);
    let mut client = Client::start(&dsh, &["--approval", "always", "--set", "subagents.without_tools=[]"]);
    let session = client.create(json!({ "answers": ["approvals", "questions"] }));
    let id = client.run(&session, "go");
    for (approval, text) in [(true, "not now"), (false, "the blue one")] {
        let ask = client.asked("user.ask");
        assert_eq!((&ask["params"]["root"], &ask["params"]["approval"]), (&session, &json!(approval)));
        assert_ne!(ask["params"]["session"], session);
        client.reply(&ask, json!({ "text": text }));
    }
    assert_eq!(client.result(id)["answer"], "done");
    assert_has(&dsh.requests()[2].results().concat(), &["said no: not now", "the blue one"]);
}

#[test]
fn a_client_that_does_not_read_holds_up_neither_the_turn_nor_the_end() {
    let steps = (0..20).map(|step| Reply::call("nothing", json!({ "filler": "x".repeat(10_000 + step) })));
    let dsh = Dsh::new(steps.chain([Reply::text("done")]));
    let mut client = Client::start(&dsh, &[]);
    let session = client.create(json!({}));
    let id = client.run(&session, "go");
    until("the turn's end", || !dsh.events_of("turn.end").is_empty());
    assert_eq!(client.result(id)["answer"], "done");
    assert_eq!(client.events(id), dsh.events()[1..]);
    for _ in 0..20 {
        client.send("session.subscribe", json!({ "session": session }));
    }
    client.finish();
}

#[test]
fn the_minimal_profile_has_two_tools_with_full_access_and_says_so() {
    let dsh = Dsh::new([Reply::bash("echo out > ../outside"), Reply::text("done"), Reply::text("done")]);
    assert_has(&dsh.run(&["--profile", "sdk-minimal"]).ok().err, &["full access", "container"]);
    assert!(dsh.work.with_file_name("outside").exists());
    assert_eq!(dsh.requests()[0].tools(), ["bash", "str_replace_editor"]);

    let mut client = Client::start(&dsh, &["--profile", "sdk-minimal"]);
    let session = client.create(json!({ "tools": [{ "name": "mine" }] }));
    client.call("session.run", json!({ "session": session, "text": "go" }));
    assert_eq!(dsh.requests()[2].tools(), ["bash", "str_replace_editor", "mine"]);
}

#[test]
fn a_loops_own_answer_is_in_the_turns_end_and_the_cost_can_be_asked_for() {
    let dsh = with_own_answer();
    let mut client = Client::start(&dsh, &[]);
    let session = client.call("session.create", json!({}))["session"].take();
    let run = client.send("session.run", json!({ "session": session, "text": "go" }));
    assert_eq!(client.result(run)["answer"], VERDICT);
    let end = client.events(run).pop().unwrap()["data"].take();
    assert_eq!((&end["answer"], &end["answer_is_new"]), (&json!(VERDICT), &json!(true)));
    assert_eq!(client.call("session.cost", json!({ "session": session }))["total"]["cost_usd"], 0.0003);
}

#[test]
fn a_resumed_session_keeps_its_model_unless_a_flag_names_another() {
    let mut dsh = Dsh::with(Model::new(|_| Reply::text("done")));
    dsh.run(&[]).ok();
    let session = dsh.events()[0]["data"]["id"].clone();
    dsh.set("DSH_MODEL", "of-the-variable");
    for (flags, model) in [(&[][..], "deepseek-flash"), (&["--model", "flagged"], "flagged")] {
        let mut client = Client::start(&dsh, flags);
        let resumed = client.call("session.resume", json!({ "session": session }));
        assert_eq!(resumed["settings"]["model"], model);
        client.finish();
    }
}
