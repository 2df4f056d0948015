//! Who is asked, what they see, and what their answer does.

use dsh_tests::{Dsh, Remote, Reply, Session, assert_has, fixture_row, until};
use serde_json::{Value, json};

use super::{calling, content, decisions, past, prepare, results, user, write};

fn write_past(path: &str) -> Reply {
    Reply::call("write", json!({ "file_path": path, "content": "new\n", "escalate": "it must" }))
}

fn choices(question: &Value) -> Vec<&str> {
    question["choices"].as_array().unwrap().iter().map(|choice| choice["value"].as_str().unwrap()).collect()
}

#[test]
fn the_user_sees_the_real_command_or_diff_and_a_note_reaches_the_model() {
    let calls =
        [past("touch ../a"), past("touch ../b"), write_past("link"), write_past("in"), write_past("~/notes")];
    let dsh = calling(calls);
    let outside = dsh.file("../file", "old\n").canonicalize().unwrap();
    std::os::unix::fs::symlink(&outside, dsh.work.join("link")).unwrap();
    dsh.configure(&user(&[":use the workspace", "", "once", "always"]));
    let [noted, dismissed, ..] = results::<5>(&dsh, &[]);
    assert_has(&noted, &["the user said no: use the workspace"]);
    assert_has(&dismissed, &["the user said no"]);
    let found = ["../a", "../b", "../file", "in", "../home/notes"].map(|path| content(&dsh, path));
    assert_eq!(found, [None, None, Some("new\n".into()), Some("new\n".into()), None]);

    let [command, _, diff, own] = &dsh.asked()[..] else { panic!("{:?}", dsh.asked()) };
    assert_eq!(command["details"][0], json!({ "kind": "command", "text": "touch ../a" }));
    assert_has(
        &command.to_string(),
        &["The model's reason: it must", "always for commands that fit `touch *`", "\"approval\":true"],
    );
    assert_eq!(
        [&diff["details"][0]["text"], &diff["details"][1]["text"]],
        [outside.to_str().unwrap(), "@@ -1 +1 @@\n-old\n+new\n"]
    );
    assert_eq!([choices(diff), choices(own)], [vec!["once", "always", "no"], vec!["once", "no"]]);
    assert_eq!(decisions(&dsh), ["user false", "user false", "user true", "user false"]);
}

#[test]
fn the_answer_is_no_with_nobody_to_ask_with_never_and_without_the_row() {
    for (setting, answers, why) in [
        ("approval.policy=ask", None, "nobody is there to ask"),
        ("approval.policy=never", Some(user(&["once"])), "the user has turned off"),
        ("approval.enabled=false", Some(user(&["once"])), "none could be had"),
    ] {
        let dsh = calling([past("touch ../out"), write_past("../out"), write("in")]);
        dsh.configure(&answers.unwrap_or_default());
        results::<3>(&dsh, &[setting])[..2].iter().for_each(|result| assert_has(result, &[why]));
        assert!(content(&dsh, "../out").is_none() && content(&dsh, "in").is_some() && dsh.asked().is_empty());
    }
}

#[test]
fn nothing_changes_while_the_row_is_down() {
    let dsh = Dsh::new([]);
    let flags = ["approval.isolation=process", "host.max_restarts=0", "host.successor_wait_ms=10"];
    let remote = Remote::start(&dsh, &flags.map(|flag| ["--set", flag]).concat());
    let context = json!({ "session": Session::create(&remote, json!({})).id, "turn": 1 });
    // The isolated row is dsh's only child.
    prepare(&dsh, &format!("kill -9 $(cat /proc/{}/task/*/children)", remote.pid()));
    until("the row to fail", || remote.row("approval")["state"] == "failed");
    for path in ["in", "../out"] {
        let payload = json!({ "path": path, "data": "", "escalate": "it must" });
        let call = json!({ "service": "files", "method": "write", "payload": payload, "context": context });
        assert_has(&remote.end(remote.request(call)).unwrap_err(), &["denied: ", "none could be had"]);
    }
}

#[test]
fn a_saved_rule_passes_only_its_own_command_until_it_is_dropped() {
    let others = [
        "git status; rm x",
        "git status\nrm x",
        "git status $(rm x)",
        "git status `rm x`",
        "git status > x",
        "git status && rm x",
        "GIT_DIR=x git status",
        "git -c core.fsmonitor='rm x' status",
    ];
    let elsewhere =
        Reply::call("bash", json!({ "command": "git status", "workdir": "~", "escalate": "it must" }));
    let (same, done) = (|| past("git status"), || Reply::text("done"));
    let second = [same(), elsewhere].into_iter().chain(others.map(past)).chain([done()]);
    let dsh = Dsh::new([same(), done()].into_iter().chain(second).chain([same(), done(), same(), done()]));
    dsh.file("x", "kept");
    dsh.configure(&user(&["always"]));
    dsh.run(&[]).ok();
    dsh.configure("");
    dsh.run(&["--continue"]).ok();
    dsh.run(&["--continue", "--sandbox", "read-only"]).ok();

    let remote = Remote::start(&dsh, &[]);
    let session = Session::resume(&remote, &dsh.events()[0]["data"]["id"]);
    let listed = session.slash("/permissions rules").unwrap()["text"].as_str().unwrap().to_owned();
    assert_has(&listed, &["run any \"git status *\", past workspace-write"]);
    assert_has(&session.slash("/permissions drop 0").unwrap_err(), &["there is no rule"]);
    session.slash(&format!("/permissions drop {}", &listed[..10])).unwrap();
    session.run("again");
    assert_eq!(decisions(&dsh), [&["user true", "rule true"][..], &["nobody false"; 11]].concat());
    assert_eq!(content(&dsh, "x").unwrap(), "kept");
}

#[test]
fn always_asks_once_about_each_change_and_never_about_a_read() {
    let (say, read) = (json!({ "text": "hi" }), json!({ "file_path": "a" }));
    let dsh = calling([
        write("a"),
        Reply::call("read", read),
        Reply::bash("touch b ../c"),
        Reply::call("say", say),
    ]);
    dsh.configure(&(user(&["once", "once", "no:quiet"]) + &fixture_row("toys", "agent", "toys", "")));
    dsh.run(&["--approval", "always"]).ok();
    let titles: Vec<_> = dsh.asked().iter().map(|question| question["title"].clone()).collect();
    assert_eq!(titles, ["Write this file?", "Run this command?", "Call this tool?"]);
    assert_eq!(["a", "b", "../c"].map(|path| content(&dsh, path).is_some()), [true, true, false]);
    assert_eq!(dsh.results()[3], "Denied: the user said no: quiet");
}

#[test]
fn a_wrapped_command_is_shown_bare_only_while_the_sandbox_holds_it() {
    for (setting, bare) in [("approval.policy=always", true), ("sandbox.backend=none", false)] {
        let dsh = calling([Reply::bash("echo hi")]);
        dsh.configure(&user(&["once"]));
        assert_eq!(results(&dsh, &[setting, "modes.mode=minimal"]), ["hi\n"]);
        assert_eq!(dsh.asked()[0]["details"][0]["text"] == "echo hi", bare);
    }
}

#[test]
fn auto_takes_only_a_plain_yes_from_the_reviewer() {
    let reviews = [
        Reply::text("ALLOW\nIt was asked for."),
        Reply::text("DENY\nIt was not."),
        Reply::text("I would not ALLOW it"),
        Reply::refusal(400, "no such model"),
    ];
    let steps =
        reviews.into_iter().enumerate().flat_map(|(at, review)| [past(&format!("touch ../{at}")), review]);
    let dsh = calling(steps.chain([write_past("~/config.toml")]));
    let [_, denied, _, failed, own] = results(&dsh, &["approval.policy=auto", "approval.review_model=judge"]);
    assert_eq!(
        [0, 1, 2, 3].map(|at| content(&dsh, &format!("../{at}")).is_some()),
        [true, false, false, false]
    );
    assert_has(&[denied, failed, own].concat(), &["It was not.", "its review failed", "nobody is there"]);
    assert_eq!(decisions(&dsh)[..2], ["reviewer true", "reviewer false"]);
    let review = &dsh.requests()[1];
    assert!(review.body["model"] == "judge" && review.tools().is_empty());
    assert_has(&review.texts("user")[0], &["\"go\"", "touch ../0", "it must"]);
}

#[test]
fn the_reviewer_reads_no_message_that_the_user_has_taken_back() {
    let done = || Reply::text("done");
    let dsh = Dsh::new([done(), done(), done(), past("true"), Reply::text("DENY"), done()]);
    let remote = Remote::start(&dsh, &["--approval", "auto"]);
    let session = Session::create(&remote, json!({}));
    session.run("cleared");
    session.call("clear");
    session.run("kept");
    session.run("rewound");
    session.slash("/rewind 3").unwrap();
    session.run("go");
    let case: serde_json::Value = dsh.requests()[4].texts("user")[0].parse().unwrap();
    assert_eq!(case["user_messages"], json!(["kept", "go"]));
}

#[test]
fn a_rewind_asks_before_it_removes_a_file_outside_the_sandbox() {
    let dsh = calling([write_past("../outside")]);
    dsh.configure(&user(&["once", "once"]));
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    session.run("go");
    assert!(content(&dsh, "../outside").is_some());
    session.slash("/rewind 1").unwrap();
    assert_eq!(content(&dsh, "../outside"), None);
    assert_eq!(dsh.asked()[1]["title"], "Remove this file outside the sandbox?");
}

#[test]
fn a_session_is_attended_if_a_user_or_a_reviewer_could_approve() {
    for (policy, has_user, expected) in
        [("ask", false, false), ("ask", true, true), ("never", true, false), ("auto", false, true)]
    {
        let dsh = Dsh::new([]);
        dsh.configure(&if has_user { user(&[]) } else { String::new() });
        let remote = Remote::start(&dsh, &["--approval", policy]);
        let context = json!({ "session": Session::create(&remote, json!({})).id });
        let call = json!({ "service": "approval", "method": "attended", "payload": {}, "context": context });
        assert_eq!(remote.end(remote.request(call)).unwrap(), expected, "{policy}");
    }
}

#[test]
fn the_reviewer_reads_the_messages_that_a_rewind_has_brought_back() {
    let done = || Reply::text("done");
    let dsh = Dsh::new([done(), done(), done(), past("true"), Reply::text("DENY"), done()]);
    let remote = Remote::start(&dsh, &["--approval", "auto"]);
    let session = Session::create(&remote, json!({}));
    session.run("back");
    session.run("rewound");
    session.call("clear");
    session.run("rewound too");
    let before = &dsh.events_of("turn.start")[1]["seq"];
    let rewind = json!({ "session": session.id, "type": "context.rewind", "data": { "before": before } });
    let context = json!({ "session": session.id });
    remote
        .end(
            remote.request(
                json!({ "service": "log", "method": "append", "payload": rewind, "context": context }),
            ),
        )
        .unwrap();
    session.run("go");
    let case: Value = dsh.requests()[4].texts("user")[0].parse().unwrap();
    assert_eq!(case["user_messages"], json!(["back", "go"]));
}

#[test]
fn a_resumed_full_access_session_asks_and_one_that_chose_never_does_not() {
    for (choice, is_asked) in [("/permissions full-access", true), ("/permissions approval never", false)] {
        let dsh = Dsh::new([Reply::text("done"), past("touch ../out"), Reply::text("done")]);
        dsh.configure(&user(&["once"]));
        let remote = Remote::start(&dsh, &[]);
        let session = Session::create(&remote, json!({}));
        session.slash(choice).unwrap();
        session.run("first");
        remote.finish().ok();
        dsh.run(&["--continue"]).ok();
        assert_eq!(content(&dsh, "../out").is_some(), is_asked, "{choice}");
    }
}
