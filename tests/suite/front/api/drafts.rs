//! Drafts, their files, and the messages that come back into them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use dsh_tests::{assert_has, repository, until};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Web, column, obedient, said};

fn draft_of(web: &Web, chat: &str) -> Value {
    web.get(&format!("drafts/{chat}"))["draft"].take()
}

fn save(web: &Web, chat: &str, key: &str, revision: u64, text: &str) -> Value {
    web.ok(
        &format!("PUT drafts/{chat}"),
        json!({ "key": key, "revision": revision, "draft": { "text": text } }),
    )
}

fn upload(web: &Web, chat: &str, name: &str, bytes: &[u8]) -> Value {
    let response = web.raw(&format!("POST /api/drafts/{chat}/files?name={name}"), &[], bytes);
    assert_eq!(response.status, 201);
    serde_json::from_str(&response.text()).unwrap()
}

#[test]
fn a_draft_is_private_shared_by_processes_and_goes_with_its_session() {
    let dsh = obedient();
    let [web, other] = [(); 2].map(|()| Web::start(&dsh, &[]));
    let id = web.create();
    web.run(&id, "hello");
    assert_eq!(save(&web, &id, "a", 0, "my secret plan")["revision"], 1);
    let stale = save(&other, &id, "b", 0, "overwrites");
    assert_eq!((&stale["saved"], &stale["draft"]["text"]), (&json!(false), &json!("my secret plan")));
    assert_eq!(save(&other, &id, "c", 1, "my secret plan, longer")["saved"], true);
    let repeated = save(&web, &id, "a", 0, "my secret plan");
    assert_eq!((&repeated["saved"], &repeated["revision"]), (&json!(true), &json!(2)));

    let file = dsh.home.join(format!("drafts/{id}/draft.json"));
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o077, 0);
    web.run(&id, &format!("$ cat {}; echo tried", file.display()));
    let result = dsh.results().pop().unwrap();
    assert!(result.contains("tried") && !result.contains("secret plan"), "{result}");

    let path = format!("PUT drafts/{id}");
    web.send(&path, json!({ "key": "d", "revision": 2, "draft": { "txet": "" } })).fails(422);
    web.send(&path, json!({ "key": "", "revision": 2, "draft": {} })).fails(422);
    web.send("PUT drafts/absent", json!({ "key": "d", "revision": 0, "draft": {} })).fails(404);
    web.send("GET drafts/..%2Fsessions", Value::Null).fails(404);
    web.raw(&format!("GET /api/drafts/{id}"), &[("authorization", "")], b"").fails(401);

    web.post(&format!("sessions/{id}/close"));
    dsh.invoke(&["session", "delete", &id]).ok();
    assert!(!file.parent().unwrap().exists());
}

#[test]
fn a_key_is_delivered_once_and_never_after_it_was_given_up() {
    let dsh = obedient();
    let web = Web::start(&dsh, &[]);
    let id = web.create();
    let messages = format!("POST sessions/{id}/messages");
    let abandon =
        |key: &str| web.ok(&format!("POST drafts/{id}/abandon"), json!({ "key": key }))["received"].take();
    assert!(web.ok(&messages, json!({ "text": "once", "key": "a" }))["id"].is_u64());
    assert_eq!(web.ok(&messages, json!({ "text": "once", "key": "a" })), json!({ "duplicate": true }));
    assert_eq!((abandon("a"), abandon("b")), (json!(true), json!(false)));
    assert_has(&web.send(&messages, json!({ "text": "late", "key": "b" })).fails(409), &["taken_back"]);
    web.send(&messages, json!({ "text": "waits", "key": "c", "wait": true })).fails(422);
    web.run(&id, "last");
    assert_eq!(said(&web.export(&id)), ["once", "last"]);
    assert_eq!(draft_of(&web, &id)["text"], "");
}

#[test]
fn undelivered_messages_come_back_whole_at_a_close_and_once_their_server_has_gone() {
    let dsh = obedient();
    let [web, other] = [(); 2].map(|()| Web::start(&dsh, &[]));
    let id = web.create();
    let messages = format!("POST sessions/{id}/messages");
    web.queue(&id, "hang");
    until("the request", || dsh.requests().len() == 1);
    let long = "long ".repeat(100);
    web.ok(&messages, json!({ "text": long, "images": ["R0lGODlhAQABAAAA"] }));
    web.queue(&id, "second");
    web.post(&format!("sessions/{id}/close"));
    until("the draft", || draft_of(&web, &id)["text"] == format!("{long}\n\nsecond"));
    assert_eq!(column(&draft_of(&web, &id)["files"], "image"), [true]);
    save(&web, &id, "clear", 1, "typed");

    web.queue(&id, "hang");
    until("the request", || dsh.requests().len() == 2);
    web.ok(&messages, json!({ "text": "steered", "how": "steer" }));
    web.queue(&id, "queued");
    let state = web.get("state");
    assert_eq!(column(&state["steering"], "text"), ["steered"]);
    assert_eq!(draft_of(&other, &id)["text"], "typed", "their server still runs");
    web.running.signal(Signal::KILL);
    until("the draft", || draft_of(&other, &id)["text"] == "steered\n\nqueued\n\ntyped");
    assert_eq!(draft_of(&other, &id)["notice"]["code"], "interrupted");
    assert_eq!(said(&other.export(&id)), ["hang", "hang"]);

    let later = Web::start(&dsh, &[]);
    let next = later.ok(&messages, json!({ "text": "again" }));
    assert!(next["id"].as_u64() > state["queued"][0]["id"].as_u64());
}

#[test]
fn a_draft_of_the_first_format_is_read_and_one_of_a_later_is_left_alone() {
    let dsh = obedient();
    let web = Web::start(&dsh, &[]);
    let id = web.create();
    web.run(&id, "delivered");
    let sample = fs::read(repository().join("tests/data/drafts/format-1.json")).unwrap();
    let file = dsh.file(dsh.home.join(format!("drafts/{id}/draft.json")), sample);
    let draft = draft_of(&web, &id);
    // The log has only one of the two with the same words.
    assert_eq!(draft["text"], "not there\n\ndelivered\n\nqueued\n\nhalf a thought");
    assert_eq!(column(&draft["files"], "name"), ["notes.txt"]);
    assert_eq!(draft["planned"], json!({ "cwd": "/work/other", "settings": { "permissions": "read-only" } }));
    let messages = format!("POST sessions/{id}/messages");
    assert_eq!(web.ok(&messages, json!({ "text": "delivered", "key": "first" }))["duplicate"], true);

    fs::write(&file, r#"{"format": 2}"#).unwrap();
    assert_has(&web.send(&format!("GET drafts/{id}"), Value::Null).fails(422), &["a later dsh"]);
    fs::write(&file, "{ torn").unwrap();
    assert_eq!(draft_of(&web, &id)["text"], "");
    assert_eq!(fs::read_to_string(file.with_extension("damaged")).unwrap(), "{ torn");
}

#[test]
fn any_file_goes_with_a_message_and_can_be_had_again() {
    let dsh = obedient();
    dsh.file("private.txt", "not mentioned by the user");
    let web = Web::start(&dsh, &[]);
    let files = [
        upload(&web, "new", "..%2Fnotes.txt", format!("see @private.txt {}", dsh_tests::KEY).as_bytes()),
        upload(&web, "new", "data.bin", b"\0\x01binary"),
    ];
    web.raw("POST /api/drafts/new/files?name=big", &[], &vec![0; 24_000_001]).fails(413);
    let id = web.create();
    let messages = format!("POST sessions/{id}/messages");
    web.ok(&messages, json!({ "files": files, "origin": "typed" }));
    web.follow(&id).turns(1);
    let sent = dsh.requests()[0].texts("user").join("\n");
    assert_has(&sent, &["see @private.txt", ".._notes.txt", "file of 8 bytes"]);
    assert!(!sent.contains("not mentioned") && !sent.contains(dsh_tests::KEY), "{sent}");
    let copy = dsh.home.join(format!("spill/{id}/attached-{}-data.bin", files[1]["id"]));
    assert_has(&sent, &[copy.to_str().unwrap()]);
    web.run(&id, &format!("$ tail -c 6 {}", copy.display()));
    assert_has(&dsh.results()[0], &["binary"]);

    let again = web.post(&format!("drafts/{id}/turns/1/files"));
    assert_eq!(column(&again, "name"), [".._notes.txt", "data.bin"]);
    let download = format!("GET drafts/{id}/files/{}", again[1]["id"]);
    assert_eq!(web.send(&download, Value::Null).text(), "\0\x01binary");
    let gone = json!({ "id": 1, "name": "gone.txt", "size": 1, "image": false });
    assert_has(&web.send(&messages, json!({ "files": [gone] })).fails(422), &["gone.txt is gone"]);
    assert_has(&web.send(&messages, json!({ "files": vec![gone; 21] })).fails(422), &["20 files"]);

    web.ok(&format!("DELETE sessions/{id}"), Value::Null);
    assert!(!copy.exists());
    web.send(&download, Value::Null).fails(404);
}

#[test]
fn drafts_stay_in_memory_if_the_sessions_do() {
    let dsh = obedient();
    dsh.configure("plugins.sessions.use = 'session-memory'");
    let web = Web::start(&dsh, &[]);
    let id = web.create();
    web.queue(&id, "hello");
    web.follow(&id).turns(1);
    let file = upload(&web, &id, "a.txt", b"words");
    let download = format!("GET drafts/{id}/files/{}", file["id"]);
    save(&web, &id, "a", 0, "unsent");
    assert_eq!(draft_of(&web, &id)["text"], "unsent");
    assert_eq!(web.send(&download, Value::Null).text(), "words");
    assert!(!dsh.home.join("drafts").exists());
    web.ok(&format!("DELETE sessions/{id}"), Value::Null);
    assert_eq!(draft_of(&web, &id)["text"], "");
}

#[test]
fn an_orderly_end_starts_no_queued_message_and_loses_none() {
    let dsh = obedient();
    let web = Web::start(&dsh, &[]);
    let id = web.create();
    web.queue(&id, "hang");
    until("the request", || dsh.requests().len() == 1);
    web.ok(&format!("POST sessions/{id}/messages"), json!({ "text": "steered", "how": "steer" }));
    web.queue(&id, "queued");
    web.running.signal(Signal::TERM);
    web.running.wait();
    let web = Web::start(&dsh, &[]);
    assert_eq!(said(&web.export(&id)), ["hang", "steered"]);
    assert_eq!(draft_of(&web, &id)["text"], "queued");
    assert_eq!(dsh.requests().len(), 1);
}

#[test]
fn a_message_that_the_store_refused_reaches_the_model_once_when_it_is_sent_again() {
    let dsh = obedient();
    let web = Web::start(&dsh, &[]);
    let id = web.create();
    let store_in = |folder: Option<&str>| {
        let path = ["plugins", "sessions", "config", "path"];
        web.ok("POST x/settings/edit", json!({ "scope": "user", "path": path, "value": folder }));
    };
    web.run(&id, "first");
    store_in(dsh.file("not-a-folder", "").to_str());
    web.queue(&id, "refused");
    until("the draft", || draft_of(&web, &id)["text"] == "refused");
    web.ok(&format!("POST sessions/{id}/messages"), json!({ "text": "steered", "how": "steer" }));
    until("the draft", || draft_of(&web, &id)["text"] == "steered\n\nrefused");

    store_in(None);
    web.run(&id, "refused");
    assert_eq!(dsh.requests()[1].texts("user"), ["first", "refused"]);
    assert_eq!(said(&web.export(&id)), ["first", "refused"]);
    web.post(&format!("sessions/{id}/close"));
    web.run(&id, "last");
    assert_eq!(dsh.requests()[2].texts("user"), ["first", "refused", "last"]);
}

#[test]
fn an_attached_file_stays_until_the_last_fork_with_its_message_is_deleted() {
    let dsh = obedient();
    let web = Web::start(&dsh, &[]);
    let id = web.create();
    let attach = |name: &str| {
        let files = [upload(&web, &id, name, b"\0binary")];
        web.ok(&format!("POST sessions/{id}/messages"), json!({ "files": files, "wait": true }));
    };
    // The name has a combining mark, which quoting would escape.
    attach("%E0%A4%95%E0%A5%81.bin");
    let fork = web.post(&format!("sessions/{id}/fork"))["id"].as_str().unwrap().to_owned();
    attach("later.bin");
    web.ok(&format!("DELETE sessions/{id}"), Value::Null);

    let folder = dsh.home.join(format!("spill/{id}"));
    let kept: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(kept.len(), 1);
    web.run(&fork, &format!("$ tail -c 6 {}", kept[0].display()));
    assert_has(&dsh.results()[0], &["binary"]);
    assert_eq!(column(&web.post(&format!("drafts/{fork}/turns/1/files")), "size"), [7]);
    web.ok(&format!("DELETE sessions/{fork}"), Value::Null);
    assert!(!folder.exists());
}
