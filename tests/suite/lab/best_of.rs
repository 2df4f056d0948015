//! `loop-best-of`.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

use dsh_tests::{Dsh, Model, Remote, Reply, Request, Session, assert_has, until};
use serde_json::{Value, json};

use super::branches::logged;

const BEST_OF: [&str; 2] = ["--set", "loop.use=loop-best-of"];

fn is_first_step(request: &Request) -> bool {
    request.messages().last().unwrap()["role"] == "user"
}

/// In three attempts side by side, the scripted model writes 0, 1 and 2 to `out`. As a judge it is `judge`.
fn attempting(judge: fn(&str) -> Reply) -> Dsh {
    let all_begun = Barrier::new(3);
    let next = AtomicUsize::new(0);
    Dsh::with(Model::new(move |request| {
        if request.tools().is_empty() {
            return judge(request.texts("user").last().unwrap());
        } else if !is_first_step(request) {
            return Reply::text(&format!("wrote {}", request.results().last().unwrap().trim()));
        }
        all_begun.wait();
        Reply::bash(&format!("echo {} | tee out", next.fetch_add(1, Ordering::SeqCst) % 3))
    }))
}

/// The id of the only session that is nested in no other, and the folders of the others.
fn sessions(dsh: &Dsh) -> (Value, Vec<Value>) {
    let start =
        |log: &Path| logged(dsh, &json!(log.file_stem().unwrap().to_str()), "session.start").remove(0);
    let starts = dsh.logs().into_iter().map(|log| start(&log));
    let (roots, nested): (Vec<_>, Vec<_>) = starts.partition(|start| start["parent"].is_null());
    (roots[0]["id"].clone(), nested.iter().map(|start| start["cwd"].clone()).collect())
}

fn no_copy_is_left(dsh: &Dsh) -> bool {
    sessions(dsh).1.iter().all(|folder| !Path::new(folder.as_str().unwrap()).exists())
}

#[test]
fn the_attempt_that_passes_wins_and_all_are_paid_for() {
    let dsh = attempting(|_| Reply::refusal(400, "no judge is needed"));
    let outcome = dsh.run(&[&BEST_OF[..], &["--set", "loop.command='grep -q 1 out'"]].concat()).ok();
    assert_eq!(outcome.out.trim(), "wrote 1");
    assert_eq!(fs::read_to_string(dsh.work.join("out")).unwrap(), "1\n");
    let (root, copies) = sessions(&dsh);
    assert!(copies.len() == 3 && no_copy_is_left(&dsh));
    assert_eq!(logged(&dsh, &root, "branch.end")[2]["reason"], "it was not adopted");
    let adopted: Vec<_> =
        logged(&dsh, &root, "branch.end").iter().map(|end| end["adopted"].clone()).collect();
    assert_eq!(adopted, [true, false, false]);
    assert_eq!(logged(&dsh, &root, "turn.end")[0]["usage"]["input"], 600);
}

#[test]
fn a_model_picks_if_none_passes_and_a_bad_verdict_is_named() {
    let dsh = attempting(|shown| {
        let wanted = shown.split("# Attempt ").find(|attempt| attempt.contains("\n+2\n")).unwrap();
        Reply::text(&format!("Attempt {}.", &wanted[..1]))
    });
    let outcome = dsh.run(&[&BEST_OF[..], &["--set", "loop.command='exit 1'"]].concat()).ok();
    assert_has(&outcome.out, &["No attempt passed `exit 1`.", "the judge's choice", "wrote 2"]);

    let dsh = attempting(|_| Reply::text("1 is worse than 2"));
    dsh.run(&["--loop", "loop-best-of"]).ok();
    let reason = logged(&dsh, &sessions(&dsh).0, "branch.end")[0]["reason"].clone();
    assert_eq!(reason, "Kept attempt 1, as judging failed: unreadable verdict.");
}

#[test]
fn attempts_fail_alone_and_share_one_budget() {
    let refused = || Reply::refusal(400, "bad luck");
    let dsh = Dsh::new([refused(), refused(), Reply::text("lucky")]);
    assert_eq!(dsh.run(&BEST_OF).ok().out.trim(), "lucky");
    assert_has(&dsh.run(&BEST_OF).exits(1).err, &["the script has ended"]);
    assert_has(
        &dsh.run(&[&BEST_OF[..], &["--set", "loop.loop=loop-best-of"]].concat()).err,
        &["another loop"],
    );

    // Each attempt alone would get 10 requests.
    let dsh = Dsh::with(Model::new(|request| Reply::bash(&format!("echo {}", request.messages().len()))));
    let outcome = dsh.run(&[&BEST_OF[..], &["--set", "limits.max_tokens=1100"]].concat());
    assert_has(&outcome.err, &["max_tokens"]);
    assert!((10..=12).contains(&dsh.requests().len()), "{}", dsh.requests().len());
    assert!(no_copy_is_left(&dsh));
}

#[test]
fn steering_is_answered_a_goal_ends_and_a_cancel_leaves_nothing() {
    let steered = Arc::new(Barrier::new(2));
    let gate = Arc::clone(&steered);
    let dsh = Dsh::with(Model::new(move |request| match request.texts("user").last().unwrap().as_str() {
        "first" => {
            gate.wait();
            Reply::text("one")
        }
        "hang" => Reply::raw([""]).then_hang(),
        "work" => Reply::text("not yet"),
        round if round.starts_with("Round 2") && is_first_step(request) => {
            let tool = request.tools().into_iter().find(|name| name.contains("goal")).unwrap();
            Reply::call(&tool, json!({ "status": "complete", "reason": "checked" }))
        }
        _ => Reply::text("two"),
    }));
    let remote = Remote::start(&dsh, &[&BEST_OF[..], &["--set", "loop.attempts=1"]].concat());
    let session = Session::create(&remote, json!({}));
    let turn = session.send("run", "first");
    until("the first attempt", || dsh.requests().len() == 1);
    remote.end(session.send("steer", "second")).unwrap();
    steered.wait();
    assert_eq!(remote.end(turn).unwrap()["answer"], "two");
    assert_eq!(dsh.requests()[1].texts("assistant"), ["one"]);

    session.slash("/goal finish").unwrap();
    assert_eq!(session.run("work")["outcome"], "done");
    let goal = logged(&dsh, &session.id, "goal.choice").pop().unwrap();
    assert_eq!(json!([goal["status"], goal["rounds"], dsh.requests().len()]), json!(["complete", 2, 5]));

    let turn = session.send("run", "hang");
    until("the last attempt", || dsh.requests().len() == 6);
    session.call("cancel");
    assert_eq!(remote.end(turn).unwrap()["outcome"], "cancelled");
    assert_eq!(logged(&dsh, &session.id, "branch.end").pop().unwrap()["reason"], "the turn was cancelled");
    until("the copies to go", || no_copy_is_left(&dsh));
}
