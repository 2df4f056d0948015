//! Subagents that run on after their call.

use std::sync::{Arc, Barrier};

use dsh_tests::{Dsh, Remote, Reply, Session, assert_has, until};
use serde_json::{Value, json};

use super::{entries, event, log_of, requests_of, scripted, silence, task, until_open, user};

fn behind(prompt: &str) -> (&'static str, Value) {
    let (tool, mut arguments) = task(prompt);
    arguments["run_in_background"] = true.into();
    (tool, arguments)
}

fn control(arguments: Value) -> (&'static str, Value) {
    ("subagent_control", arguments)
}

/// All that the parent has been told in the user's role.
fn heard(dsh: &Dsh) -> String {
    requests_of(dsh, "go").pop().unwrap().texts("user").join("\n")
}

#[test]
fn an_answer_wakes_an_idle_parent() {
    let gate = Arc::new(Barrier::new(2));
    let held = Arc::clone(&gate);
    let dsh = scripted(move |first, step| match (first, step) {
        ("go", 0) => Reply::calls([behind("count")]),
        ("go", 2) => Reply::calls([control(json!({ "action": "wait", "id": 1 }))]),
        ("go", _) => Reply::text("done"),
        _ => {
            held.wait();
            Reply::text(&format!("nine seals {} end", "水".repeat(20_000)))
        }
    });
    dsh.configure(&user(&[]));
    let remote = Remote::start(&dsh, &[]);
    let [session, other] = [(); 2].map(|()| Session::create(&remote, json!({})));
    assert_eq!(session.run("go")["answer"], "done");
    assert_has(&requests_of(&dsh, "go")[1].results()[0], &["Started subagent 1"]);
    gate.wait();
    until("the next turn", || requests_of(&dsh, "go").len() == 4);
    assert_has(&heard(&dsh), &["Subagent 1 (do count) has ended", "nine seals", "wait for 1"]);
    assert_has(&dsh.results()[1], &["水 end"]);
    session.call("when_idle");
    assert!(log_of(&dsh, "go").iter().any(|event| event["data"]["source"] == "subagents"));

    let id = session.id.clone();
    let has_tool = |id| entries(&remote, "tool", id).iter().any(|tool| tool["name"] == "subagent_control");
    assert!(has_tool(&id) && !has_tool(&other.id));
    session.call("close");
    until("the tool to go", || !has_tool(&id));
}

#[test]
fn with_nobody_there_the_run_waits_for_every_answer() {
    let gate = Barrier::new(2);
    let dsh = Dsh::with(dsh_tests::Model::new(move |request| {
        let (said, step) = (request.texts("user"), request.texts("assistant").len());
        match (said[0].as_str(), step) {
            ("go", 0) => Reply::calls([behind("slow"), behind("fail")]),
            ("slow", 0) => Reply::calls([behind("deeper")]),
            ("go", 1) | ("deeper", _) => {
                gate.wait();
                Reply::text("nine seals")
            }
            ("fail", _) => Reply::refusal(400, "no such luck"),
            _ => Reply::text(&said.join(" ")),
        }
    }));
    let out = dsh.run(&["--set", "subagents.max_depth=2"]).ok().out;
    assert_has(&out, &["(do slow) has ended", "(do deeper) has ended", "nine seals", "no such luck"]);
    assert_eq!(out.matches("has ended").count(), 3, "{out}");
}

#[test]
fn a_run_that_fails_keeps_the_answers_in_its_log() {
    let gate = Barrier::new(2);
    let dsh = scripted(move |first, step| {
        if (first, step) == ("go", 0) {
            return Reply::calls([behind("count")]);
        }
        gate.wait();
        if first == "go" { Reply::refusal(400, "no such luck") } else { Reply::text("nine seals") }
    });
    dsh.run(&[]).exits(1);
    assert_has(&json!(log_of(&dsh, "go")).to_string(), &["nine seals"]);
    assert_eq!(requests_of(&dsh, "go").len(), 2);
}

#[test]
fn the_model_lists_waits_and_stops() {
    let gate = Barrier::new(2);
    let dsh = scripted(move |first, step| match (first, step) {
        ("go", 0) => Reply::calls([behind("stuck")]),
        ("go", 1) => {
            gate.wait();
            Reply::calls([
                behind("count"),
                control(json!({ "action": "wait", "id": 1, "timeout_ms": 1 })),
                control(json!({ "action": "list" })),
                control(json!({ "action": "stop", "id": 7 })),
                control(json!({ "action": "stop", "id": 1 })),
                control(json!({ "action": "wait", "id": 2 })),
                control(json!({ "action": "wait" })),
            ])
        }
        ("stuck", _) => {
            gate.wait();
            silence()
        }
        _ => Reply::text("nine seals"),
    });
    dsh.run(&["--set", "subagents.max_running=1"]).ok();
    let [_, _, early, list, absent, stopped, waited, none] = dsh.results().try_into().unwrap();
    assert_eq!([early, stopped], ["1 [running] do stuck", "1 [stopped] do stuck"]);
    assert_eq!(list, "1 [running] do stuck\n2 [waiting] do count");
    assert_has(&absent, &["no subagent 7"]);
    assert_has(&waited, &["Subagent 2", "nine seals"]);
    assert_has(&none, &["None is running"]);
    let child = log_of(&dsh, "stuck");
    assert_eq!(event(&child, "turn.end")["data"]["outcome"], "cancelled");
    let fact = json!([{ "id": 1, "state": "stopped", "session": child[0]["data"]["id"] }]);
    assert!(log_of(&dsh, "go").iter().any(|event| event["data"]["data"]["subagents"] == fact));
}

/// A dsh with a user, whose first turn leaves two subagents that never answer.
fn leaving_two() -> Dsh {
    let dsh = scripted(|first, step| match (first, step) {
        ("go", 0) => Reply::calls([behind("one"), behind("two")]),
        ("one" | "two", _) => silence(),
        _ => Reply::text("done"),
    });
    dsh.configure(&user(&[]));
    dsh
}

fn begin<'a>(dsh: &Dsh, remote: &'a Remote) -> Session<'a> {
    let session = Session::create(remote, json!({}));
    session.run("go");
    until("both subagents", || dsh.requests().len() == 4);
    session
}

#[test]
fn the_user_lists_and_stops_and_the_model_learns_of_it() {
    let dsh = leaving_two();
    let remote = Remote::start(&dsh, &[]);
    let session = begin(&dsh, &remote);
    let text = |line| session.slash(line).unwrap()["text"].as_str().unwrap().to_owned();
    let child = log_of(&dsh, "one")[0]["data"]["id"].as_str().unwrap().to_owned();
    assert_has(&text("/subagents"), &[&format!("[running] do one (session {child})"), "[running] do two"]);
    assert_has(&text("/subagents stop 1"), &["1 [stopped]", "2 [running]"]);
    until_open(&remote, 2);
    assert_has(&session.slash("/subagents stop it").unwrap_err(), &["[stop ID|all]"]);
    assert_has(&text("/subagents stop all"), &["2 [stopped]"]);
    until_open(&remote, 1);
    session.run("again");
    assert_eq!((dsh.requests().len(), heard(&dsh).matches("it was stopped").count()), (5, 2));
}

#[test]
fn they_end_with_a_cancel_a_clear_or_a_close_and_wake_nobody() {
    for (method, told) in [("cancel", 2), ("clear", 0), ("close", 2)] {
        let dsh = leaving_two();
        let remote = Remote::start(&dsh, &[]);
        let session = begin(&dsh, &remote);
        session.call(method);
        until_open(&remote, usize::from(method != "close"));
        assert_eq!(event(&log_of(&dsh, "two"), "turn.end")["data"]["outcome"], "cancelled");
        Session::resume(&remote, &session.id).run("again");
        let [.., last] = <[_; 5]>::try_from(dsh.requests()).unwrap();
        assert_eq!(last.text.matches("cancelled with its parent").count(), told, "{method}");
    }
}

#[test]
fn unloading_leaves_no_session_tool_hook_or_section() {
    let dsh = leaving_two();
    let remote = Remote::start(&dsh, &[]);
    let session = begin(&dsh, &remote);
    let child = log_of(&dsh, "one")[0]["data"]["id"].clone();
    let points = ["tool", "prompt.section", "slash", "turn.before", "turn.after", "subagent.provider"];
    let owned = |point| {
        let mut all = [&session.id, &child].into_iter().flat_map(|scope| entries(&remote, point, scope));
        all.any(|entry| entry["row"] == "subagents")
    };
    assert_eq!(points.map(owned), [true; 6]);
    remote.change("unmount", json!({ "id": "subagents" })).unwrap();
    assert_eq!(points.map(owned), [false; 6]);
    assert_eq!(entries(&remote, "session.open", &Value::Null).len(), 1);
    assert_eq!(session.run("again")["outcome"], "done");
    assert!(!dsh.requests()[4].tools().iter().any(|tool| tool.starts_with("subagent")));
}

#[test]
fn a_report_outlasts_a_goal_that_runs_out_of_rounds() {
    let dsh = scripted(|first, step| match (first, step) {
        ("go", 0) => Reply::calls([behind("count")]),
        ("go", _) => Reply::text("waiting"),
        _ => Reply::text("nine seals"),
    });
    dsh.run(&["--goal", "--set", "goal.max_rounds=1"]).exits(1);
    dsh.invoke(&["run", "--continue", "and?"]).ok();
    assert!(heard(&dsh).contains("nine seals") && !heard(&dsh).contains("no longer run"), "{}", heard(&dsh));
}

/// A parent that leaves a silent subagent in the background, with a user present.
fn with_silent_child() -> Dsh {
    let dsh = scripted(|first, step| match (first, step) {
        ("go", 0) => Reply::calls([behind("count")]),
        ("go", _) => Reply::text("waiting"),
        _ => silence(),
    });
    dsh.configure(&user(&[]));
    dsh
}

#[test]
fn a_goal_spends_no_round_waiting_and_a_later_run_says_that_no_report_will_come() {
    let dsh = with_silent_child();
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    session.run("go");
    until("the subagent's request", || !requests_of(&dsh, "count").is_empty());
    session.slash("/goal count them").unwrap();
    assert_eq!(session.run("count them")["outcome"], "done");
    assert_has(session.slash("/goal").unwrap()["text"].as_str().unwrap(), &["active; rounds used: 1 of"]);
    session.slash("/goal clear").unwrap();
    remote.finish().ok();
    for _ in 0..2 {
        dsh.invoke(&["run", "--continue", "and?"]).ok();
    }
    assert_eq!(heard(&dsh).matches("no report will come: do count").count(), 1, "{}", heard(&dsh));
}

#[test]
fn a_rewind_stops_the_subagents_of_the_turns_that_it_takes_back() {
    let dsh = with_silent_child();
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    session.run("go");
    until_open(&remote, 2);
    session.slash("/rewind 1").unwrap();
    until_open(&remote, 1);
    assert_has(session.slash("/subagents").unwrap()["text"].as_str().unwrap(), &["1 [stopped]"]);
    assert_eq!(requests_of(&dsh, "go").len(), 2);
}

#[test]
fn the_user_is_told_of_those_that_end_unfinished_with_dsh() {
    let dsh = scripted(|first, step| match (first, step) {
        ("go", 0) => Reply::calls([behind("count")]),
        ("go", _) => Reply::text("done"),
        _ => silence(),
    });
    dsh.configure(&user(&[]));
    let remote = Remote::start(&dsh, &[]);
    Session::create(&remote, json!({})).run("go");
    assert_has(&remote.finish().ok().err, &["stopped before they finished", "do count"]);
}
