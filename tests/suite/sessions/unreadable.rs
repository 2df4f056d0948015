//! Logs whose start cannot be read.

use std::fs;

use dsh_tests::assert_has;

use super::{Database, Store, column, converse, ids, json, on_each_store, session};

on_each_store!(a_log_with_a_damaged_start_is_listed_and_stops_continue);

fn a_log_with_a_damaged_start_is_listed_and_stops_continue(store: Store) {
    let dsh = store.echoing();
    let older = converse(&dsh, &["older"]);
    let newer = converse(&dsh, &["newer"]);
    let first = format!("seq = 0 AND json LIKE '%{newer}%'");
    match store {
        Store::Jsonl => {
            let log = fs::read(&dsh.logs()[1]).unwrap();
            fs::write(&dsh.logs()[1], [&[0xff; 50], &log[50..]].concat()).unwrap();
        }
        Store::Sqlite => {
            let damage = format!("UPDATE events SET json = '{{' WHERE {first}");
            super::schemas::sqlite(&dsh).execute_batch(&damage).unwrap();
        }
        Store::Postgres => drop(Database::of(&dsh).sql(&format!("DELETE FROM dsh_events WHERE {first}"))),
    }
    assert_has(&session(&dsh, &["list", "--here"]).ok().out, &[&newer, "cannot be read"]);
    assert_eq!(column(&json(&dsh, &["search", "older", "--per-session", "1"]), "session"), [&*older]);
    assert_has(&dsh.run(&["--continue"]).exits(2).err, &[&newer, "cannot be read"]);
    session(&dsh, &["delete", &newer]).ok();
    dsh.run(&["--continue"]).ok();
    assert_eq!(ids(&dsh), [older]);
}

#[test]
fn an_emptied_log_is_listed() {
    let dsh = Store::Jsonl.echoing();
    let id = converse(&dsh, &["one"]);
    fs::write(&dsh.logs()[0], "").unwrap();
    assert_has(&dsh.run(&["--resume", &id]).exits(2).err, &["it is empty"]);
    assert_eq!(column(&json(&dsh, &["list"]), "problem"), ["its file is empty"]);
    session(&dsh, &["delete", &id]).ok();
    assert!(dsh.logs().is_empty());
}

#[test]
fn a_link_that_leads_nowhere_is_listed_and_can_be_deleted() {
    let dsh = Store::Jsonl.echoing();
    let id = converse(&dsh, &["one"]);
    std::os::unix::fs::symlink("absent", dsh.home.join("sessions/linked.jsonl")).unwrap();
    assert_has(&session(&dsh, &["list"]).ok().out, &["linked", "cannot be read"]);
    session(&dsh, &["delete", "linked"]).ok();
    assert_eq!(ids(&dsh), [id]);
}

#[test]
#[cfg(target_os = "linux")]
fn short_of_descriptors_a_list_is_whole_or_an_error() {
    use dsh_tests::Remote;
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    use serde_json::json;

    for config in ["", "plugins.sessions.use = 'session-sqlite'"] {
        let dsh = Store::Jsonl.echoing();
        converse(&dsh, &["one"]);
        dsh.configure(config);
        let remote = Remote::start(&dsh, &[]);
        let mut failures = 0;
        for limit in 3..remote.count("fd") as u64 + 24 {
            let limit = Rlimit { current: Some(limit), maximum: Some(1024) };
            prlimit(Pid::from_raw(remote.pid() as i32), Resource::Nofile, limit).unwrap();
            match remote.call("archive", "list", json!({})) {
                Ok(listed) => assert_eq!(column(&listed, "title"), ["one"]),
                Err(_) => failures += 1,
            }
        }
        assert!(failures > 0 && remote.call("archive", "list", json!({})).is_ok());
    }
}
