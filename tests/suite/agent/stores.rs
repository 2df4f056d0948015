//! The files of `session-jsonl`, swapping stores, and resuming.

use std::fs;

use dsh_tests::{Dsh, Model, Remote, Reply, assert_has, repository, until};
use rustix::process::Signal;
use serde_json::json;

use super::{Session, done, toys};

fn answering() -> Dsh {
    Dsh::with(Model::new(|_| done()))
}

/// Stores the sample of format 1 after `change`, and gives its id.
fn sample(dsh: &Dsh, change: impl Fn(String) -> String) -> &'static str {
    let log = fs::read_to_string(repository().join("tests/data/sessions/format-1.jsonl")).unwrap();
    dsh.file(dsh.home.join("sessions/sample.jsonl"), change(log));
    "sample"
}

#[test]
fn one_profile_line_swaps_the_store() {
    let dsh = answering();
    dsh.configure("plugins.sessions.use = 'session-memory'");
    dsh.run(&[]).ok();
    assert!(!dsh.home.join("sessions").exists());
    dsh.configure("");
    dsh.run(&[]).ok();
    assert_eq!(dsh.logs().len(), 1);
}

#[test]
fn a_session_of_format_1_opens_whole() {
    let dsh = answering();
    let id = sample(&dsh, |log| log);
    let before = fs::read_to_string(&dsh.logs()[0]).unwrap();
    dsh.run(&["--resume", id]).ok();
    assert!(fs::read_to_string(&dsh.logs()[0]).unwrap().starts_with(&before));
    let request = &dsh.requests()[0];
    assert_eq!(request.texts("user"), ["count the files", "check again", "go"]);
    assert_eq!(request.texts("assistant"), ["Let me look.", "There are 2."]);
    assert_eq!(request.messages()[2]["reasoning_content"], "I should list them.");
    assert_eq!(request.results(), ["a\nb\n"]);
    assert_eq!(dsh.events().last().unwrap()["turn"], 4);
}

#[test]
fn a_cut_last_line_is_mended_and_other_damage_is_named_and_left_alone() {
    for ending in ["{\"seq\":23,\"ti", ""] {
        let dsh = answering();
        let id = sample(&dsh, |log| if ending.is_empty() { log.trim_end().to_owned() } else { log + ending });
        dsh.run(&["--resume", id]).ok();
        assert_eq!(dsh.events_of("turn.end").len(), 4);
    }
    for (old, new, message) in [
        ("{\"seq\":2,", "{\"seq\":2,,", "sample.jsonl:3: the log is damaged here"),
        ("{\"seq\":2,", "{\"seq\":7,", "event 7 stands where event 2 should"),
        ("\"format\":1", "\"format\":2", "it has format 2, from a later dsh"),
        (
            "\"type\":\"context.clear\"",
            "\"type\":\"context.later\",\"must_understand\":true",
            "\"context.later\" must be understood, and needs a later dsh",
        ),
        ("\"stop\":\"end\"", "\"stop\":5", "`model.reply` is malformed"),
    ] {
        let dsh = answering();
        let id = sample(&dsh, |log| log.replace(old, new));
        let before = fs::read(&dsh.logs()[0]).unwrap();
        assert_has(&dsh.run(&["--resume", id]).exits(2).err, &[message]);
        assert_eq!(fs::read(&dsh.logs()[0]).unwrap(), before);
    }
}

#[test]
fn after_a_kill_each_call_has_one_result_and_a_second_writer_is_kept_out_until_then() {
    let dsh = Dsh::new([Reply::calls([("hang", json!({})), ("say", json!({ "text": "x" }))]), done()]);
    dsh.configure(&toys());
    let mut running = dsh.start(&["run", "first"]);
    running.close_stdin();
    until("the call", || running.err().contains("● hang"));
    assert_has(&dsh.run(&["--continue"]).exits(2).err, &[&format!("in use by process {}", running.pid())]);
    running.signal(Signal::KILL);
    running.finish().exits(-9);

    dsh.run(&["--continue"]).ok();
    let results = dsh.results();
    assert_has(&results[0], &["Outcome unknown"]);
    assert_eq!(results[1], "Not run: the process ended.");
    assert_eq!((dsh.events_of("tool.call").len(), dsh.requests()[1].texts("user").len()), (1, 2));
}

#[test]
fn continue_takes_this_workspaces_latest_session() {
    let dsh = answering();
    assert_has(&dsh.run(&["--continue"]).exits(2).err, &["no session to continue"]);
    assert_has(&dsh.run(&["--resume", "nope"]).exits(2).err, &["there is no session \"nope\""]);
    dsh.file("other/x", "");
    for args in [
        &["run", "older"][..],
        &["run", "newer"],
        &["run", "elsewhere", "--cwd", "other"],
        &["run", "more", "--continue"],
    ] {
        dsh.invoke(args).ok();
    }
    assert_eq!(dsh.requests()[3].texts("user"), ["newer", "more"]);
}

#[test]
fn nothing_is_asked_of_the_model_if_the_log_cannot_be_written() {
    let dsh = answering();
    dsh.file(dsh.home.join("sessions"), "a file where the folder should be");
    assert_has(&dsh.run(&[]).exits(1).err, &["cannot store the session", "cannot write"]);
    assert!(dsh.requests().is_empty());
}

#[test]
fn a_store_in_which_another_process_went_on_is_not_spliced() {
    // The other history is longer than this one, as long, or shorter.
    for own_turns in 0..3 {
        let dsh = answering();
        let remote = Remote::start(&dsh, &[]);
        let swap = |store: &str| remote.change("mount", json!({ "id": "sessions", "use": store })).unwrap();
        let session = Session::create(&remote, json!({}));
        session.run("shared");
        swap("session-memory");
        dsh.invoke(&["run", "--continue", "theirs"]).ok();
        (0..own_turns).for_each(|_| drop(session.run("ours")));
        let theirs = fs::read(&dsh.logs()[0]).unwrap();
        swap("session-jsonl");
        assert_has(session.run("refused")["reason"].as_str().unwrap(), &["two histories"]);
        assert_eq!(fs::read(&dsh.logs()[0]).unwrap(), theirs);
        swap("session-memory");
        assert_eq!(session.run("again")["outcome"], "done");
        assert!(!dsh.requests().pop().unwrap().texts("user").contains(&"refused".to_owned()));
    }
}

#[test]
fn a_message_that_was_stored_although_its_write_failed_stays_in_the_conversation() {
    let dsh = answering();
    let remote = Remote::start(&dsh, &[]);
    let store_in = |folder| {
        remote.change("mount", json!({ "id": "sessions", "config": { "path": folder } })).unwrap();
    };
    let session = Session::create(&remote, json!({}));
    session.run("first");
    store_in(dsh.file("not-a-folder", ""));
    assert_eq!(session.run("doubtful")["outcome"], "failed");

    // As if the store had taken the write, and only its answer was lost.
    let log = dsh.logs().remove(0);
    let id = log.file_stem().unwrap().to_str().unwrap();
    let latest = |kind: &str| remote.call("log", "latest", json!({ "session": id, "type": kind })).unwrap();
    let mut message = latest("user.unstored");
    message["type"] = json!("user.message");
    message["data"] = latest("user.message")["data"].take();
    assert_eq!(message["data"]["content"][0]["text"], "first");
    message["data"]["content"][0]["text"] = json!("doubtful");
    let stored = fs::read_to_string(&log).unwrap();
    fs::write(
        &log,
        format!("{stored}{}\n{}\n{message}\n", latest("session.provenance"), latest("turn.start")),
    )
    .unwrap();

    store_in(dsh.home.join("sessions"));
    assert_eq!(session.run("last")["outcome"], "done");
    assert_eq!(dsh.requests()[1].texts("user"), ["first", "doubtful", "last"]);
}

#[test]
fn overlapping_resumes_and_closes_load_a_session_once_at_a_time() {
    let dsh = answering();
    let open_turn = "{\"seq\":1,\"time\":1,\"type\":\"turn.start\",\"turn\":1,\"data\":{}}\n";
    let id = sample(&dsh, |log| format!("{}\n{open_turn}", log.lines().next().unwrap()));
    let remote = Remote::start(&dsh, &[]);
    let methods = ["resume", "resume", "resume", "close", "resume", "resume", "close", "resume"];
    for call in methods.map(|method| remote.begin("agents", method, json!({ "session": id }))) {
        remote.end(call).unwrap();
    }
    assert_eq!(Session::resume(&remote, &id.into()).run("go")["outcome"], "done");
    let feed = remote.begin("log", "subscribe", json!({ "session": id }));
    until("the events", || !remote.items(feed).is_empty());
    assert_eq!(remote.items(feed)[0]["events"], json!(dsh.events()));
    assert_eq!(super::outcomes(&dsh), ["failed", "done"]);
}

#[test]
fn run_tells_its_session_and_resuming_tells_of_another_folder_or_a_missing_one() {
    let dsh = answering();
    let other = dsh.file("other/x", "").parent().unwrap().to_owned();
    let first = dsh.run(&["--cwd", "other"]).ok().err;
    let id = first.split("--resume ").nth(1).unwrap().lines().next().unwrap();
    assert!(!dsh.run(&["--resume", id, "--cwd", "other"]).ok().err.contains("works in"));
    assert_has(&dsh.run(&["--resume", id]).ok().err, &[&format!("works in {}, not in", other.display())]);
    fs::remove_dir_all(&other).unwrap();
    assert_has(&dsh.run(&["--resume", id]).exits(2).err, &["other, which is no longer a folder"]);
    assert_eq!(dsh.requests().len(), 3);
}
