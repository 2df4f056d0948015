//! Sessions and lines that are too large.

use std::fs::File;

use dsh_tests::{Model, Reply, assert_has};

use super::{Store, converse, exported, ids, session};

#[test]
fn a_session_past_its_limit_ends_whole_and_goes_on_once_that_is_raised() {
    let dsh = Store::Jsonl.with(Model::new(|request| match request.texts("user").len() {
        1 => Reply::bash("seq 8000"),
        _ => Reply::text("done"),
    }));
    let (small, words) =
        ("--set=agents.max_session_bytes=100000", ["past the limit of 100000 bytes", "max_session_bytes"]);
    assert_has(&dsh.run(&[small]).exits(1).err, &words);
    let id = ids(&dsh).remove(0);
    let events = exported(&dsh, &id);
    assert_eq!(events.last().unwrap()["data"]["outcome"], "failed");
    assert_eq!(dsh.events_of("tool.result").len(), dsh.requests().len());

    assert_has(&dsh.run(&[small, "--resume", &id]).exits(2).err, &words);
    assert_eq!(exported(&dsh, &id), events);
    assert_eq!(dsh.run(&["--resume", &id]).ok().out, "done\n");
}

#[test]
fn an_endless_line_is_damage_and_does_not_stop_a_listing() {
    let dsh = Store::Jsonl.echoing();
    let id = converse(&dsh, &["one"]);
    let log = dsh.logs().remove(0);
    File::options().write(true).open(&log).unwrap().set_len(8 << 30).unwrap();
    File::create(log.with_file_name("zeros.jsonl")).unwrap().set_len(8 << 30).unwrap();

    assert_has(&session(&dsh, &["list"]).ok().out, &["one"]);
    assert_has(&dsh.run(&["--resume", &id]).exits(2).err, &["past the limit of 256 MiB", "session fork"]);
    assert_eq!(log.metadata().unwrap().len(), 8 << 30);
}
