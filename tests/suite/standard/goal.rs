//! Goals.

use dsh_tests::{Dsh, Outcome, Remote, Reply, Session, assert_has, until};
use serde_json::{Value, json};

use super::plan::{last, obeying, offers, shown, user};

fn end(status: &str, reason: &str) -> Reply {
    Reply::call("end_goal", json!({ "status": status, "reason": reason }))
}

fn goal(dsh: &Dsh) -> Value {
    dsh.events_of("goal.choice").pop().unwrap()["data"].take()
}

fn piped(dsh: &Dsh, flags: &[&str], lines: &str) -> Outcome {
    let mut running = dsh.start(flags);
    running.write(lines);
    running.finish()
}

#[test]
fn turns_follow_each_other_until_it_is_complete() {
    let texts = ["one", "two"].map(Reply::text);
    let ending =
        [end("complete", " "), end("complete", "all pass"), Reply::text("over"), Reply::text("hello")];
    let dsh = Dsh::new(texts.into_iter().chain(ending));
    let outcome = dsh.invoke(&["run", "--approval", "always", "--goal", "make it pass"]).ok();
    assert_eq!(outcome.out, "over\n");
    assert_has(&outcome.err, &["Round 3 of 20", "give a reason", "The goal is complete: all pass"]);
    let requests = dsh.requests();
    assert_has(&requests[0].texts("system")[0], &["<goal>\nmake it pass\n</goal>"]);
    assert_eq!(requests[0].texts("system"), requests[3].texts("system"));
    assert!(offers(&requests[0], "end_goal") && !offers(&requests[4], "end_goal"));
    let notice = "The goal is complete: all pass";
    let stored = json!({ "objective": "make it pass", "status": "complete", "rounds": 3, "max_rounds": 20, "notice": notice });
    assert_eq!(goal(&dsh), stored);

    let outcome = piped(&dsh, &["--continue"], "/goal\n/goal resume\nhi\n").exits(1);
    assert_eq!(outcome.out, "The goal is complete; rounds used: 3 of 20.\nmake it pass\nhello\n");
    assert_has(&outcome.err, &["set another"]);
}

#[test]
fn blocked_and_out_of_rounds_fail_the_run_keep_its_answer_and_can_be_resumed() {
    let texts = ["I need the key", "aside", "two", "three", "four"].map(Reply::text);
    let ending = [end("complete", "seen"), Reply::text("over")];
    let dsh = Dsh::new([end("blocked", "no key")].into_iter().chain(texts).chain(ending));
    dsh.configure("[plugins.goal.config]\nmax_rounds = 3");
    let outcome = dsh.run(&["--goal"]).exits(1);
    assert_eq!(outcome.out, "I need the key\n");
    assert_has(&outcome.err, &["The goal is blocked: no key", "/goal resume"]);
    assert_eq!(dsh.run(&["--continue"]).ok().out, "aside\n");

    let outcome = piped(&dsh, &["--continue"], "/goal resume\n").exits(1);
    assert_eq!(outcome.out, "three\n");
    assert_has(&outcome.err, &["Rounds left: 2", "out of rounds, after 3"]);
    assert_eq!(goal(&dsh)["status"], "out_of_rounds");
    assert_eq!(piped(&dsh, &["--continue"], "/goal resume\n").ok().out, "over\n");
    assert_eq!(goal(&dsh)["rounds"], 2);
}

#[test]
fn a_failure_or_a_cancel_stops_the_chain_and_a_resume_goes_on_with_the_rest() {
    let script = [Reply::text(&"one ".repeat(500)), Reply::refusal(400, "no"), Reply::raw([""]).then_hang()];
    let dsh = Dsh::new(script.into_iter().chain(["the gist", "four", "five"].map(Reply::text)));
    dsh.run(&["--goal", "--set", "goal.max_rounds=5"]).exits(1);
    assert_eq!(dsh.requests().len(), 2);

    let remote = Remote::start(&dsh, &[]);
    let session = Session::resume(&remote, &dsh.events()[0]["data"]["id"]);
    let turn = session.send("run", "again");
    until("the request", || dsh.requests().len() == 3);
    session.call("cancel");
    assert_eq!(remote.end(turn).unwrap()["outcome"], "cancelled");
    assert_eq!(shown(&session, "/goal"), "The goal is active; rounds used: 3 of 5.\ngo");
    shown(&session, "/compact");
    assert_eq!(dsh.events_of("context.summary").len(), 1);
    let result = session.run("on");
    assert_eq!([&result["outcome"], &result["answer"]], ["limit", "five"]);
    assert_has(&last(&dsh).texts("system")[0], &["<goal>\ngo\n</goal>"]);
}

#[test]
fn it_belongs_to_one_conversation() {
    let dsh = obeying();
    let remote = Remote::start(&dsh, &["--set", "goal.max_rounds=2"]);
    let session = Session::create(&remote, json!({}));
    let turns = |session: &Session| {
        let before = dsh.requests().len();
        session.run("go");
        dsh.requests().len() - before
    };
    assert_has(&session.slash("/goal resume").unwrap_err(), &["there is no goal"]);
    assert_has(&session.slash(&format!("/goal {}", "x".repeat(8001))).unwrap_err(), &["8000 bytes"]);
    assert_eq!(turns(&session), 1);
    for dropping in ["/goal clear", "/clear", "/rewind 1"] {
        assert_eq!(session.slash("/goal clear the cache").unwrap()["prompt"], "clear the cache");
        shown(&session, dropping);
        assert_eq!(turns(&session), 1, "{dropping}");
        assert!(!offers(&last(&dsh), "end_goal"));
        assert_has(&shown(&session, "/goal"), &["There is no goal"]);
    }
    shown(&session, "/goal reach it");
    assert_eq!(turns(&Session::create(&remote, json!({ "parent": { "session": session.id } }))), 1);
    assert!(!last(&dsh).text.contains("reach it"));
    assert_eq!(turns(&Session::resume(&remote, &session.slash("/fork").unwrap()["session"])), 2);
    shown(&session, "/mode minimal");
    assert_has(session.run("go")["reason"].as_str().unwrap(), &["without the tool end_goal"]);
}

#[test]
fn it_waits_in_plan_mode_and_goes_on_once_the_plan_is_accepted() {
    let propose = Reply::call("exit_plan_mode", json!({ "plan": "do it" }));
    let script =
        [Reply::text("which?"), propose, Reply::text("begun"), end("complete", "seen"), Reply::text("over")];
    let dsh = Dsh::new(script);
    dsh.configure(&user(&["once"]));
    assert_eq!(piped(&dsh, &[], "/plan\n/goal reach it\n").ok().out.lines().last(), Some("which?"));
    assert_eq!(goal(&dsh)["rounds"], 0);
    assert_eq!(dsh.run(&["--continue"]).ok().out, "over\n");
    assert_eq!(goal(&dsh)["rounds"], 1);
}
