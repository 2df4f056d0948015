//! The to-do list and plan mode.

use std::fs;

use dsh_tests::{Dsh, Model, Remote, Reply, Request, Session, assert_has, fixture_row, until};
use serde_json::{Value, json};

use crate::tools::calling;

const ON: &str = "plan mode is on";

/// A dsh whose scripted model takes a user's JSON `[NAME, ARGUMENTS]` for the call to make.
pub(super) fn obeying() -> Dsh {
    Dsh::with(Model::new(|request| {
        let last = request.messages().last().unwrap();
        match serde_json::from_str::<(String, Value)>(last["content"].as_str().unwrap()) {
            Ok((name, arguments)) if last["role"] == "user" => Reply::call(&name, arguments),
            _ => Reply::text("done"),
        }
    }))
}

/// Has a session of [`obeying`] make a call, and gives the result.
#[track_caller]
fn call(dsh: &Dsh, session: &Session, name: &str, arguments: Value) -> String {
    assert_eq!(session.run(&json!([name, arguments]).to_string())["outcome"], "done");
    dsh.results().pop().unwrap()
}

#[track_caller]
fn write(dsh: &Dsh, session: &Session, path: &str) -> String {
    call(dsh, session, "write", json!({ "file_path": path, "content": "new" }))
}

#[track_caller]
pub(super) fn shown(session: &Session, line: &str) -> String {
    session.slash(line).unwrap()["text"].as_str().unwrap().to_owned()
}

pub(super) fn last(dsh: &Dsh) -> Request {
    dsh.requests().pop().unwrap()
}

pub(super) fn offers(request: &Request, tool: &str) -> bool {
    request.tools().iter().any(|name| name == tool)
}

pub(super) fn user(answers: &[&str]) -> String {
    fixture_row("user", "agent", "user", &format!("config.answers = {answers:?}"))
}

#[track_caller]
fn assert_untouched(dsh: &Dsh) {
    assert_eq!(fs::read_dir(&dsh.work).unwrap().map(|it| it.unwrap().file_name()).next(), None);
}

#[test]
fn the_list_is_checked_shown_and_follows_the_conversation() {
    let dsh = obeying();
    let remote = Remote::start(&dsh, &["--approval", "always"]);
    let session = Session::create(&remote, json!({}));
    let save = |todos: Value| call(&dsh, &session, "todo_write", json!({ "todos": todos }));
    let item = |content: &str, status: &str| json!({ "content": content, "status": status });
    let reminders = || dsh.events().iter().filter(|event| event["data"]["source"] == "tool-todo").count();
    assert_eq!(shown(&session, "/todos"), "There is no to-do list.");
    let first =
        json!([item("read", "completed"), item(" mend\n 水 ", "in_progress"), item("test", "pending")]);
    let checklist = "[x] read\n[>] mend 水\n[ ] test";
    assert_eq!(save(first), "Saved: 1 of 3 done.");
    assert_has(&save(json!([item("x", "finished")])), &["Not run", "in_progress"]);
    assert_has(&save(json!([item("x", "pending"), item(" ", "pending")])), &["item 2 must have 1 to 500"]);
    assert_has(&save(vec![item("x", "pending"); 101].into()), &["may have 100 items"]);
    assert_eq!((shown(&session, "/todos").as_str(), reminders()), (checklist, 0));

    shown(&session, "/compact");
    session.run("five");
    session.run("six");
    assert_eq!(reminders(), 1);
    assert_has(&last(&dsh).texts("user").concat(), &[checklist]);
    save(json!([item("all", "completed")]));
    shown(&session, "/compact");
    session.run("eight");
    assert_eq!((dsh.events_of("context.summary").len(), reminders()), (2, 1));

    shown(&session, "/clear");
    assert_eq!(shown(&session, "/todos"), "There is no to-do list.");
    assert_eq!(shown(&session, "/rewind 7"), "Took the conversation back to before turn 7.");
    assert_eq!(shown(&session, "/todos"), checklist);
}

#[cfg(target_os = "linux")]
dsh_tests::on_both_back_ends!(nothing_changes_even_with_full_access_and_a_willing_user);

#[cfg(target_os = "linux")]
fn nothing_changes_even_with_full_access_and_a_willing_user(back_end: &str) {
    let dsh = calling([
        Reply::call("write", json!({ "file_path": "a", "content": "", "escalate": "it must" })),
        Reply::bash("cat ../seen; touch b"),
        Reply::call("bash", json!({ "command": "touch c", "escalate": "it must" })),
        Reply::call("bash", json!({ "command": "touch d", "run_in_background": true })),
        Reply::call("job_output", json!({ "job_id": 1, "wait_ms": 60_000 })),
        Reply::call("crowd_write", json!({})),
        Reply::call("crowd_read", json!({})),
    ]);
    dsh.file("../seen", "legible\n");
    dsh.configure(&(user(&["once"; 9]) + &fixture_row("toys", "agent", "toys", "")));
    let flags = ["--plan", "--sandbox", "full-access", "--set", back_end];
    dsh.run(&flags).ok();
    let [written, touched, escalated, _, job, denied, read] = dsh.results().try_into().unwrap();
    for refusal in [&written, &touched, &escalated, &job, &denied] {
        assert!(refusal.contains(ON) && !refusal.contains("repeat the call"), "{refusal}");
    }
    assert!(touched.starts_with("legible") && !read.contains("Denied"), "{touched} {read}");
    assert!(dsh.asked().is_empty());
    assert_untouched(&dsh);

    let dsh = calling([Reply::bash("kept=yes; touch e"), Reply::bash("echo $kept")]);
    dsh.run(&[&flags[..], &["--mode", "minimal"]].concat()).ok();
    assert_has(&dsh.results()[0], &[ON]);
    assert_eq!(dsh.results()[1].trim(), "yes");
    assert_untouched(&dsh);
}

#[test]
fn a_command_that_cannot_be_confined_is_refused() {
    for (row, why) in
        [("use = 'sandbox-none'", "`sandbox-none`"), ("config.backend = 'none'", "no sandbox back")]
    {
        let dsh = calling([
            Reply::bash("touch a"),
            Reply::call("write", json!({ "file_path": "b", "content": "" })),
        ]);
        dsh.configure(&format!("[plugins.sandbox]\n{row}\n{}", user(&["once"])));
        dsh.run(&["--plan"]).ok();
        assert_has(&dsh.results()[0], &[ON, why]);
        assert_has(&dsh.results()[1], &[ON]);
        assert!(dsh.asked().is_empty());
        assert_untouched(&dsh);
    }
}

#[test]
fn only_the_users_yes_ends_it() {
    let dsh = obeying();
    dsh.configure(&user(&["no:use a trait", "", "no", "once"]));
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    let propose = |plan: &str| call(&dsh, &session, "exit_plan_mode", json!({ "plan": plan }));
    assert_has(&propose("early"), &["There is no tool"]);
    assert_eq!(session.slash("/plan tidy up").unwrap()["prompt"], "tidy up");
    assert_has(&propose(" "), &["a plan must have"]);
    assert_has(&last(&dsh).texts("system")[0], &["Plan mode is on"]);
    assert_has(&shown(&session, "/permissions"), &["Sandbox read-only", ON]);
    let plan = "# Plan\n".to_owned() + &["- a step"; 500].join("\n");
    for expected in ["The user says: use a trait", "Not accepted", "Not accepted"] {
        assert_has(&propose(&plan), &[expected]);
        assert_has(&write(&dsh, &session, "a"), &[ON]);
    }
    assert_eq!(dsh.asked()[0]["details"][0]["text"], plan);
    assert_untouched(&dsh);
    assert_has(&propose(&plan), &["Accepted"]);
    assert!(!offers(&last(&dsh), "exit_plan_mode") && !last(&dsh).texts("system")[0].contains("Plan mode"));
    write(&dsh, &session, "a");
    assert!(dsh.work.join("a").exists());
}

#[test]
fn with_nobody_there_it_stays_on_and_outlasts_a_resume_a_clear_and_a_fork() {
    let dsh = obeying();
    dsh.invoke(&["run", "--plan", &json!(["exit_plan_mode", { "plan": "do it" }]).to_string()]).ok();
    assert_has(&dsh.results()[0], &["stays on", "as your answer"]);
    let id = dsh.events()[0]["data"]["id"].clone();
    assert_eq!(dsh.events_of("plan.choice")[0]["data"], json!({ "on": true }));

    let remote = Remote::start(&dsh, &["--sandbox", "full-access"]);
    let session = Session::resume(&remote, &id);
    shown(&session, "/clear");
    let fork = Session::resume(&remote, &session.slash("/fork").unwrap()["session"]);
    for session in [&session, &fork] {
        assert_has(&write(&dsh, session, "a"), &[ON]);
    }
    shown(&session, "/plan off");
    write(&dsh, &session, "a");
    assert!(dsh.work.join("a").exists());
    assert_has(&last(&dsh).texts("user").concat(), &["The user has ended plan mode."]);
    remote.finish().ok();

    // The flag is a later word than that `/plan off`, and an earlier one than the next.
    let remote = Remote::start(&dsh, &["--plan"]);
    let session = Session::resume(&remote, &id);
    assert_has(&write(&dsh, &session, "b"), &[ON]);
    shown(&session, "/plan off");
    write(&dsh, &session, "b");
    assert!(dsh.work.join("b").exists());
}

#[test]
fn nested_sessions_are_bound_by_it_and_cannot_end_it() {
    let dsh = obeying();
    dsh.configure(&(user(&["once"; 9]) + &fixture_row("toys", "agent", "toys", "")));
    let remote = Remote::start(&dsh, &[]);
    let [parent, other] = [(); 2].map(|()| Session::create(&remote, json!({})));
    let nest = |id: &Value| Session::create(&remote, json!({ "parent": { "session": id } }));
    let grandchild = nest(&nest(&parent.id).id);
    shown(&parent, "/plan");
    assert_has(&write(&dsh, &grandchild, "a"), &[ON]);
    assert_has(&call(&dsh, &grandchild, "crowd_write", json!({})), &["Denied", ON]);
    assert_has(&call(&dsh, &grandchild, "exit_plan_mode", json!({ "plan": "x" })), &["There is no tool"]);
    assert_has(&grandchild.slash("/plan off").unwrap_err(), &["only ends there"]);
    parent.call("close");
    assert_has(&write(&dsh, &grandchild, "a"), &[ON]);
    assert_untouched(&dsh);

    write(&dsh, &other, "a");
    shown(&Session::resume(&remote, &parent.id), "/plan off");
    write(&dsh, &grandchild, "b");
    assert!(dsh.work.join("a").exists() && dsh.work.join("b").exists());
}

#[test]
fn it_holds_through_a_restart_and_unloading_leaves_nothing() {
    let dsh = obeying();
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    shown(&session, "/plan");
    assert_eq!(remote.row("plan")["required"], true);
    remote.call("host", "restart", json!({ "id": "plan" })).unwrap();
    assert_has(&write(&dsh, &session, "a"), &[ON]);
    until("the restart", || remote.row("plan")["state"] == "active");

    shown(&session, "/goal reach it");
    let rows = ["plan", "goal", "tool-todo"];
    let left = || {
        let entries = remote.inspect()["entries"].as_array().unwrap().clone();
        rows.map(|row| entries.iter().any(|entry| entry["row"] == row))
    };
    assert_eq!(left(), [true; 3]);
    rows.iter().for_each(|id| remote.change("unmount", json!({ "id": id })).unwrap());
    assert_eq!(left(), [false; 3]);
    write(&dsh, &session, "a");
    assert!(dsh.work.join("a").exists());
    for gone in ["todo_write", "exit_plan_mode", "end_goal", "reach it"] {
        assert!(!last(&dsh).text.contains(gone), "{gone}");
    }
}
