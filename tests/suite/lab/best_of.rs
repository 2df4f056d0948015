//! `loop-best-of`.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

use dsh_tests::{Dsh, KEY, Model, Remote, Reply, Request, Session, assert_has, until};
use serde_json::{Value, json};

use super::branches::{is_removed, logged};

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
    sessions(dsh).1.iter().all(|folder| is_removed(Path::new(folder.as_str().unwrap())))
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

    // A request costs a dollar.
    let dsh = Dsh::with(Model::new(|request| Reply::bash(&format!("echo {}", request.messages().len()))));
    dsh.configure("plugins.llm.config.price = { input = 10000, output = 0 }");
    assert_has(
        &dsh.run(&[&BEST_OF[..], &["--set", "limits.max_cost=5"]].concat()).exits(1).err,
        &["max_cost"],
    );
    assert!((5..=7).contains(&dsh.requests().len()), "{}", dsh.requests().len());

    let dsh = Dsh::with(Model::new(|_| Reply::bash("sleep 600")));
    let outcome = dsh.run(&[&BEST_OF[..], &["--set", "limits.max_seconds=1"]].concat());
    assert_has(&outcome.exits(1).err, &["max_seconds"]);
    assert!(no_copy_is_left(&dsh));
}

#[test]
fn work_that_is_cut_short_is_kept_as_in_an_ordinary_turn() {
    let dsh = Dsh::new([Reply::bash("echo half > out"), Reply::refusal(400, "bad luck")]);
    assert_has(&dsh.run(&[&BEST_OF[..], &["--set", "loop.attempts=1"]].concat()).exits(1).err, &["bad luck"]);
    assert_eq!(fs::read_to_string(dsh.work.join("out")).unwrap(), "half\n");
}

#[test]
fn an_attempt_has_the_tools_of_an_ordinary_turn() {
    let ordinary = Dsh::new([Reply::text("done")]);
    ordinary.run(&[]).ok();
    let tools = ordinary.requests()[0].tools();
    let subagent = tools.iter().find(|name| name.starts_with("subagent")).unwrap();
    let dsh = Dsh::new([
        Reply::call(subagent, json!({ "description": "help", "prompt": "write" })),
        Reply::bash("echo helped > out"),
        Reply::text("written"),
        Reply::text("done"),
    ]);
    dsh.run(&[&BEST_OF[..], &["--set", "loop.attempts=1"]].concat()).ok();
    assert_eq!(dsh.requests()[0].tools(), tools);
    assert!(!dsh.requests()[1].tools().contains(subagent));
    assert_eq!(fs::read_to_string(dsh.work.join("out")).unwrap(), "helped\n");
}

#[test]
fn a_key_in_a_changed_file_reaches_neither_the_judge_nor_the_log() {
    let dsh = Dsh::with(Model::new(|request| match request.tools().is_empty() {
        false if is_first_step(request) => Reply::bash("echo more >> settings"),
        _ => Reply::text("1"),
    }));
    dsh.file("settings", format!("key = {KEY}\n"));
    dsh.run(&BEST_OF).ok();
    let judged = dsh.requests().pop().unwrap().text;
    assert!(judged.contains("+more") && !judged.contains(KEY), "{judged}");
    assert!(dsh.logs().iter().all(|log| !fs::read_to_string(log).unwrap().contains(KEY)));
}

#[test]
fn a_conflict_loses_neither_side_and_turns_can_be_rewound_and_resumed() {
    let edited = Arc::new(Barrier::new(2));
    let gate = Arc::clone(&edited);
    let dsh = Dsh::with(Model::new(move |request| match request.texts("user").last().unwrap().as_str() {
        _ if !is_first_step(request) => Reply::text("done"),
        "second" => {
            gate.wait();
            Reply::bash("echo branch | tee both calm folder/new; rm -r kept")
        }
        text => Reply::bash(&format!("echo {text} > calm")),
    }));
    for name in ["both", "folder/old", "kept/file"] {
        dsh.file(name, "old\n");
    }
    let read = |name: &str| fs::read_to_string(dsh.work.join(name)).unwrap();
    let flags = [&BEST_OF[..], &["--set", "loop.attempts=1"]].concat();
    let remote = Remote::start(&dsh, &flags);
    let session = Session::create(&remote, json!({}));
    session.run("first");
    let turn = session.send("run", "second");
    until("the second attempt", || dsh.requests().len() == 3);
    dsh.file("both", "user\n");
    dsh.file("kept/file", "user\n");
    fs::remove_dir_all(dsh.work.join("folder")).unwrap();
    edited.wait();
    let answer = remote.end(turn).unwrap()["answer"].as_str().unwrap().to_owned();
    let aside =
        format!(".dsh-conflicts-{}", logged(&dsh, &session.id, "branch.end")[1]["session"].as_str().unwrap());
    assert_has(&answer, &["both, folder/new, kept/file", &aside, "done"]);
    assert_eq!(["both", "kept/file", "calm"].map(read), ["user\n", "user\n", "branch\n"]);
    assert_eq!(["both", "folder/new"].map(|name| read(&format!("{aside}/{name}"))), ["branch\n"; 2]);

    session.slash("/rewind 2").unwrap();
    assert_eq!(["both", "calm"].map(read), ["user\n", "first\n"]);
    assert!(!dsh.work.join(aside).exists());
    let id = session.id.clone();
    remote.finish().ok();
    let remote = Remote::start(&dsh, &flags);
    assert_eq!(Session::resume(&remote, &id).run("third")["answer"], "done");
    let last = dsh.requests().pop().unwrap();
    assert_eq!(last.results(), ["(no output)"; 2]);
    assert_eq!(read("calm"), "third\n");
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
