//! `write` replaces nothing that the model has not seen.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::sync::Barrier;
use std::time::{Duration, SystemTime};

use dsh_tests::{Dsh, Model, Remote, Reply, Session, assert_has};
use serde_json::{Value, json};

const OUTDATED: &str = "has changed since you last read or wrote it";
const NEVER_SEEN: &str = "you have not read it";

/// The model makes the calls that a message lists, as JSON, in one reply.
fn obedient() -> Dsh {
    Dsh::with(Model::new(|request| {
        let message = request.messages().last().unwrap();
        let calls = message["content"].as_str().filter(|_| message["role"] == "user");
        match calls.and_then(|calls| serde_json::from_str::<Vec<(String, Value)>>(calls).ok()) {
            Some(calls) => {
                Reply::calls(calls.iter().map(|(name, arguments)| (name.as_str(), arguments.clone())))
            }
            None => Reply::text("done"),
        }
    }))
}

/// Runs a turn with these calls, and gives the last result.
fn call(dsh: &Dsh, session: &Session, calls: &[Value]) -> String {
    session.run(&json!(calls).to_string());
    dsh.results().pop().unwrap()
}

fn read(path: &str) -> Value {
    json!(["read", { "file_path": path }])
}

fn read_lines(path: &str, offset: u64, limit: u64) -> Value {
    json!(["read", { "file_path": path, "offset": offset, "limit": limit }])
}

fn write(path: &str, content: &str) -> Value {
    json!(["write", { "file_path": path, "content": content }])
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!(["edit", { "file_path": path, "old_string": old, "new_string": new }])
}

fn bash(command: &str) -> Value {
    json!(["bash", { "command": command }])
}

fn content(dsh: &Dsh, name: &str) -> String {
    fs::read_to_string(dsh.work.join(name)).unwrap()
}

/// Writes as the user would. A file's clock lags, so the time is set from the log's clock.
fn save(dsh: &Dsh, name: &str, content: &str) {
    let time = SystemTime::now() + Duration::from_millis(1);
    File::open(dsh.file(name, content)).unwrap().set_modified(time).unwrap();
}

#[test]
fn a_change_is_kept_until_the_model_has_read_it_under_any_name() {
    let dsh = obedient();
    dsh.file("d/a", "one");
    symlink("d/a", dsh.work.join("link")).unwrap();
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    let call = |calls: &[Value]| call(&dsh, &session, calls);
    call(&[read("link")]);
    save(&dsh, "d/a", "two");
    assert_has(&call(&[write("d/../d/a", "model")]), &[OUTDATED]);
    // The model wrote this write before it had the result of the read.
    assert_has(&call(&[read("d/a"), write("d/a", "model")]), &[OUTDATED]);
    assert_eq!(content(&dsh, "d/a"), "two");
    assert_has(&call(&[write("link", "three")]), &["Overwrote"]);

    assert_has(&call(&[bash("echo command >> d/a"), write("d/a", "model")]), &[OUTDATED]);
    assert_has(&call(&[write("d/a", "threecommand\n")]), &["Overwrote"]);
    assert_has(&call(&[bash("touch d/a"), write("d/a", "four")]), &["Overwrote"]);
    assert_has(&call(&[bash("rm d/a"), write("d/a", "five")]), &["Created"]);
}

#[test]
fn the_models_own_edit_is_no_change_and_hides_none() {
    let dsh = obedient();
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    let call = |calls: &[Value]| call(&dsh, &session, calls);
    assert_has(&call(&[write("a", "one"), edit("a", "one", "two"), write("a", "three")]), &["Overwrote"]);
    save(&dsh, "a", "three mine");
    assert_has(&call(&[edit("a", "three", "four"), write("a", "five")]), &[OUTDATED]);
    assert_eq!(content(&dsh, "a"), "four mine");
}

#[test]
fn a_changed_file_must_be_read_whole_in_any_number_of_parts() {
    let dsh = obedient();
    dsh.file("a", "1\n2\n3\n4\n");
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    let call = |calls: &[Value]| call(&dsh, &session, calls);
    call(&[read_lines("a", 1, 1)]);
    assert_has(&call(&[write("a", "1\n2\n3\n")]), &["Overwrote"]);
    save(&dsh, "a", "1\nmine\n3\n");
    call(&[read_lines("a", 3, 5), read_lines("a", 1, 1)]);
    assert_has(&call(&[write("a", "model")]), &["only a part"]);
    call(&[read_lines("a", 2, 1)]);
    assert_has(&call(&[write("a", "model")]), &["Overwrote"]);
}

#[test]
fn a_file_that_is_too_large_to_read_to_its_end_is_known_by_its_time() {
    let dsh = obedient();
    let large = "line\n".repeat(300_000);
    dsh.file("same", &large);
    dsh.file("changed", &large);
    let remote = Remote::start(&dsh, &["--set", "tool-fs.max_edit_bytes=1000"]);
    let session = Session::create(&remote, json!({}));
    let call = |calls: &[Value]| call(&dsh, &session, calls);
    call(&[read_lines("same", 1, 1), read_lines("changed", 1, 1)]);
    save(&dsh, "changed", &large.to_uppercase());
    assert_has(&call(&[write("changed", "model")]), &[OUTDATED]);
    assert_has(&call(&[write("same", "model")]), &["Overwrote"]);
}

#[test]
fn an_unread_file_is_replaced_unless_somebody_else_wrote_it_during_the_session() {
    let dsh = obedient();
    dsh.file("earlier", "old");
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    let call = |calls: &[Value]| call(&dsh, &session, calls);
    assert_has(&call(&[write("earlier", "model")]), &["Overwrote"]);
    assert_has(&call(&[bash("echo scaffold > made"), write("made", "model")]), &["Overwrote"]);
    save(&dsh, "users", "mine");
    save(&dsh, "binary", "\0");
    assert_has(&call(&[write("users", "model")]), &[NEVER_SEEN]);
    assert_has(&call(&[write("binary", "model")]), &[NEVER_SEEN, "remove it first"]);
    assert_eq!(content(&dsh, "users"), "mine");
}

#[test]
fn what_was_seen_outlasts_a_resume_and_goes_back_with_a_rewind() {
    let dsh = obedient();
    dsh.file("a", "one");
    dsh.file("b", "one");
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    call(&dsh, &session, &[read("a"), read("b")]);
    let id = session.id.clone();
    remote.finish().ok();
    save(&dsh, "a", "mine");

    let remote = Remote::start(&dsh, &[]);
    let session = Session::resume(&remote, &id);
    let call = |calls: &[Value]| call(&dsh, &session, calls);
    assert_has(&call(&[write("a", "model")]), &[OUTDATED]);
    assert_has(&call(&[write("b", "two")]), &["Overwrote"]);
    session.slash("/rewind 3 both").unwrap();
    assert_has(&call(&[write("b", "three")]), &["Overwrote"]);
    session.slash("/rewind 4 conversation").unwrap();
    assert_has(&call(&[write("b", "four")]), &[OUTDATED]);
}

#[test]
fn a_rewind_does_not_make_the_users_changes_free_to_overwrite() {
    for scope in ["both", "conversation"] {
        let dsh = obedient();
        dsh.file("changed", "old");
        dsh.file("untouched", "old");
        let remote = Remote::start(&dsh, &[]);
        let session = Session::create(&remote, json!({}));
        let call = |calls: &[Value]| call(&dsh, &session, calls);
        call(&[write("changed", "model"), write("untouched", "model")]);
        save(&dsh, "changed", "mine");
        save(&dsh, "new", "mine");
        session.slash(&format!("/rewind 1 {scope} skip")).unwrap();

        assert_has(&call(&[write("changed", "again")]), &[NEVER_SEEN]);
        assert_has(&call(&[write("new", "again")]), &[NEVER_SEEN]);
        assert_has(&call(&[write("untouched", "again")]), &["Overwrote"]);
    }
}

#[test]
fn the_editor_and_programs_are_held_to_the_same() {
    let editor = |command: &str| json!(["str_replace_editor", { "command": command, "path": "a", "file_text": "x\n" }]);
    let program = |code: &str| json!(["run_code", { "description": "try", "code": code }]);
    let reading = program("await tools.read({ file_path: 'a' })");
    let writing = program("return (await tools.write({ file_path: 'a', content: 'x\\n' })).text");
    for (mode, read, write) in [("minimal", editor("view"), editor("create")), ("code", reading, writing)] {
        let dsh = obedient();
        dsh.file("a", "one\r\n");
        let remote = Remote::start(&dsh, &["--mode", mode]);
        let session = Session::create(&remote, json!({}));
        let call = |one: &Value| call(&dsh, &session, std::slice::from_ref(one));
        call(&read);
        save(&dsh, "a", "mine\r\n");
        assert_has(&call(&write), &[OUTDATED]);
        call(&read);
        assert_has(&call(&write), &["Overwrote"]);
        assert_eq!(content(&dsh, "a"), "x\r\n");
    }
}

#[test]
fn of_parallel_subagents_that_write_one_file_the_second_is_refused() {
    for exists in [true, false] {
        let both_have_read = Barrier::new(2);
        let dsh = Dsh::with(Model::new(move |request| {
            let task = |name| ("subagent", json!({ "description": name, "prompt": name }));
            match (request.texts("user")[0].as_str(), request.results().len()) {
                ("go", 0) => Reply::calls([task("left"), task("right")]),
                ("go", _) => Reply::text("done"),
                (_, 0) => Reply::call("read", json!({ "file_path": "a" })),
                (name, 1) => {
                    both_have_read.wait();
                    Reply::call("write", json!({ "file_path": "a", "content": name }))
                }
                _ => Reply::text(&request.results()[1]),
            }
        }));
        if exists {
            dsh.file("a", "old");
        }
        dsh.run(&[]).ok();
        let mut answers = dsh.results();
        if content(&dsh, "a") == "right" {
            answers.reverse();
        }
        assert_has(&answers[0], &[" a (", "bytes)"]);
        assert_has(&answers[1], &[if exists { OUTDATED } else { NEVER_SEEN }]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_change_while_the_write_waits_is_kept() {
    let dsh = obedient();
    let file = dsh.file("a", "one");
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    call(&dsh, &session, &[read("a")]);
    let lock = File::open(&file).unwrap();
    lock.lock().unwrap();
    let turn = session.send("run", &json!([write("a", "model")]).to_string());
    dsh_tests::until("the write to wait for the lock", || super::has_open_to_write(remote.pid(), &file));
    // As editors save.
    fs::rename(dsh.file("a.new", "mine"), &file).unwrap();
    lock.unlock().unwrap();
    remote.end(turn).unwrap();
    assert_has(&dsh.results()[1], &[OUTDATED]);
    assert_eq!(content(&dsh, "a"), "mine");
}
