//! The `agents` and `log` services, and swaps under a live conversation.

use dsh_tests::{DONE, Dsh, Model, Remote, Reply, assert_has, chunk, until};
use serde_json::{Value, json};

use super::{Session, done, held, outcomes, say, toys, types};

fn hanging_calls() -> Reply {
    Reply::calls([
        ("say", json!({ "text": "one" })),
        ("nest", json!({ "text": "hang" })),
        ("say", json!({ "text": "three" })),
    ])
}

#[test]
fn a_cancel_gives_every_call_one_result_and_the_session_goes_on() {
    for by_dropping in [false, true] {
        let dsh = Dsh::new([hanging_calls(), done()]);
        dsh.configure(&toys());
        let remote = Remote::start(&dsh, &[]);
        let session = Session::create(&remote, json!({}));
        let turn = session.send("run", "first");
        until("the nested call", || dsh.events_of("tool.call").len() == 3);
        if by_dropping {
            remote.cancel(turn);
            session.call("when_idle");
        } else {
            let queued = session.send("run", "never sent");
            session.call("cancel");
            assert_eq!(
                [turn, queued].map(|call| remote.end(call).unwrap()["outcome"].clone()),
                ["cancelled"; 2]
            );
        }
        assert_eq!((outcomes(&dsh), dsh.events_of("tool.result").len()), (vec![json!("cancelled")], 4));
        until("the tools to stop", || !remote.inspect()["calls"].to_string().contains("invoke"));

        assert_eq!(session.run("second")["answer"], "done");
        let results = dsh.results();
        assert_eq!((&results[0][..], &results[2][..]), ("one", "Not run: the turn was cancelled."));
        assert_has(&results[1], &["Outcome unknown"]);
        assert_eq!(dsh.requests()[1].texts("user"), ["first", "second"]);
    }
}

#[test]
fn turns_of_one_session_queue() {
    let dsh = Dsh::with(Model::new(|request| Reply::text(&request.texts("user").join("+"))));
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    let turns = ["a", "b", "c"].map(|text| session.send("run", text));
    assert_eq!(turns.map(|turn| remote.end(turn).unwrap()["answer"].clone()), ["a", "a+b", "a+b+c"]);
}

#[test]
fn steering_reaches_the_next_step_and_prolongs_or_starts_a_turn() {
    let (dsh, reply) = held();
    dsh.configure(&toys());
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    let turn = session.send("run", "task");
    for (step, (steer, next)) in [("left", say("x")), ("right", Reply::text("early"))].into_iter().enumerate()
    {
        until("a request", || dsh.requests().len() == step + 1);
        remote.end(session.send("steer", steer)).unwrap();
        reply.send(next).unwrap();
    }
    drop(reply);
    assert_eq!(remote.end(turn).unwrap()["answer"], "done");
    let roles: Vec<_> = dsh.requests()[2].messages().iter().map(|message| message["role"].clone()).collect();
    assert_eq!(roles, ["system", "user", "assistant", "tool", "user", "assistant", "user"]);

    remote.end(session.send("steer", "idle")).unwrap();
    session.call("when_idle");
    assert_eq!(dsh.requests()[3].texts("user"), ["task", "left", "right", "idle"]);
    assert_eq!(outcomes(&dsh), ["done"; 2]);
}

#[test]
fn injecting_starts_and_prolongs_no_turn_and_clearing_keeps_the_log() {
    let (dsh, reply) = held();
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    remote.end(session.send("inject", "before")).unwrap();
    let turn = session.send("run", "task");
    until("a request", || dsh.requests().len() == 1);
    remote.end(session.send("inject", "during")).unwrap();
    drop(reply);
    remote.end(turn).unwrap();
    session.run("next");
    session.call("clear");
    session.run("fresh");
    let seen: Vec<_> = dsh.requests().iter().map(|request| request.texts("user").join(" ")).collect();
    assert_eq!(seen, ["before task", "before task during next", "fresh"]);
    assert_eq!(dsh.events_of("user.message").len(), 5);
}

#[test]
fn sessions_have_their_own_folders_and_their_own_scoped_tools() {
    let both = || Reply::calls([("bash", json!({ "command": "pwd" })), ("say", json!({ "text": "shared" }))]);
    let dsh = Dsh::new([Reply::call("claim", json!({})), both(), done(), both(), done()]);
    dsh.configure(&toys());
    let other = dsh.file("other/x", "").with_file_name("");
    let remote = Remote::start(&dsh, &[]);
    let [one, two] = [json!({}), json!({ "cwd": "other" })].map(|request| Session::create(&remote, request));
    one.run("go");
    assert_eq!(dsh.results()[1..], [format!("{}\n", dsh.work.display()), "private".into()]);
    two.run("go");
    assert_eq!(dsh.results(), [format!("{}\n", other.components().as_path().display()), "shared".into()]);
}

#[test]
fn a_subscriber_gets_past_events_and_a_reply_in_progress_and_a_stalled_one_holds_up_nothing() {
    let stream = Reply::raw([chunk(json!({ "content": "so far" }), None)]).then_hang();
    let many = Reply::raw(
        (0..200)
            .map(|_| chunk(json!({ "content": "." }), None))
            .chain([chunk(json!({}), Some("stop")), DONE.into()]),
    );
    let dsh = Dsh::new(vec![many; 40].into_iter().chain([stream]));
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    remote.request(json!({ "service": "log", "method": "subscribe", "payload": { "session": session.id }, "stall": true }));
    for _ in 0..40 {
        assert_eq!(session.run("go")["outcome"], "done");
    }
    session.send("run", "go");
    until("the last request", || dsh.requests().len() == 41);

    let feed = remote.begin("log", "subscribe", json!({ "session": session.id, "from": 1 }));
    let all = |field: &str| {
        remote
            .items(feed)
            .iter()
            .flat_map(|update| update[field].as_array().unwrap().clone())
            .collect::<Vec<_>>()
    };
    until("the delta", || all("deltas") == [json!({ "type": "text", "text": "so far" })]);
    session.call("close");
    remote.end(feed).unwrap();
    assert_eq!(all("events"), dsh.events()[1..]);
}

#[test]
fn the_exact_request_of_any_step_can_be_derived_again() {
    let dsh = Dsh::new([Reply::bash("echo hi"), done()]);
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    session.run("go");
    for (request, logged) in dsh.requests().iter().zip(dsh.events_of("model.request")) {
        let derived = remote
            .call("log", "messages", json!({ "session": session.id, "last_event": logged["seq"] }))
            .unwrap();
        assert_eq!(derived["setup"]["system"], request.texts("system")[0]);
        assert_eq!(derived["messages"].as_array().unwrap().len(), request.messages().len() - 1);
    }
}

#[test]
fn a_plugin_appends_its_own_events_but_nothing_for_a_turn_that_has_ended() {
    let dsh = Dsh::new([done(), done()]);
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    session.run("go");
    let append = |kind: &str| {
        remote.call("log", "append", json!({ "session": session.id, "turn": 1, "type": kind, "data": [1] }))
    };
    append("mine.note").unwrap();
    assert_eq!(append("tool.result"), Err("turn_over: turn 1 has ended".into()));
    assert_has(&append("turn.end").unwrap_err(), &["cannot append"]);
    let refusal = |mut request: Value| {
        request["session"] = session.id.clone();
        remote.call("log", "append", request).unwrap_err()
    };
    for (request, message) in [
        (json!({ "type": "model.reply", "data": { "content": 5 } }), "`model.reply` is malformed"),
        (json!({ "type": "user.message", "data": [] }), "must be an object"),
    ] {
        assert_has(&refusal(request), &["invalid: ", message]);
    }
    session.run("again");
    assert_eq!((dsh.events_of("mine.note").len(), dsh.requests()[1].messages().len()), (1, 4));
}

#[test]
fn swapping_the_loop_ends_its_turn_cleanly_and_the_conversation_goes_on() {
    let dsh = Dsh::new([hanging_calls(), Reply::text("draft"), done()]);
    dsh.configure(&toys());
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    let turn = session.send("run", "first");
    until("the nested call", || dsh.events_of("tool.call").len() == 3);
    remote.change("mount", json!({ "id": "loop", "use": "loop-reflect" })).unwrap();
    assert_eq!(remote.end(turn).unwrap()["reason"], "row `loop` stopped during the call");
    assert_eq!(session.run("second")["answer"], "done");
    assert_eq!((outcomes(&dsh), dsh.results().len()), (vec![json!("failed"), json!("done")], 3));
}

#[test]
fn a_store_that_is_swapped_in_gets_all_that_it_lacks_even_in_the_middle_of_a_turn() {
    let (dsh, reply) = held();
    let remote = Remote::start(&dsh, &["--set", "sessions.use=session-memory"]);
    let swap = |store: &str| remote.change("mount", json!({ "id": "sessions", "use": store })).unwrap();
    let session = Session::create(&remote, json!({}));
    let turn = session.send("run", "first");
    until("a request", || dsh.requests().len() == 1);
    assert!(dsh.logs().is_empty());
    swap("session-jsonl");
    until("the copy", || dsh.logs().len() == 1 && types(&dsh.events()).ends_with(&["model.request"]));
    swap("session-memory");
    drop(reply);
    assert_eq!(remote.end(turn).unwrap()["outcome"], "done");
    swap("session-jsonl");
    session.run("second");
    assert_eq!(outcomes(&dsh), ["done"; 2]);
    assert!(dsh.events().iter().zip(0..).all(|(event, seq)| event["seq"] == seq));
}

#[test]
fn a_turn_takes_nothing_from_its_callers_context_and_a_malformed_one_is_refused() {
    let dsh = Dsh::new([Reply::call("context", json!({})), done()]);
    dsh.configure(&toys());
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    let call =
        |service: &str, method: &str, payload: Value, context: Value| {
            remote.end(remote.request(
                json!({ "service": service, "method": method, "payload": payload, "context": context }),
            ))
        };
    let foreign = json!({ "session": "other", "parent": 99, "mine.permit": "all" });
    call("agents", "run", json!({ "session": session.id }), foreign).unwrap();
    let parent = &dsh.events_of("tool.call")[0]["seq"];
    assert_eq!(
        serde_json::from_str::<Value>(&dsh.results()[0]).unwrap(),
        json!({ "session": session.id, "cwd": dsh.work, "turn": 1, "parent": parent })
    );

    for (service, method, payload) in [
        ("files", "write", json!({ "path": "made", "data": "text" })),
        ("processes", "run", json!({ "program": "touch", "args": ["made"] })),
        ("tools", "list", json!({})),
    ] {
        let fault =
            call(service, method, payload, json!({ "cwd": "/elsewhere", "turn": "one" })).unwrap_err();
        assert_has(&fault, &["invalid: the call's context does not fit"]);
    }
    assert!(!dsh.work.join("made").exists());
}
