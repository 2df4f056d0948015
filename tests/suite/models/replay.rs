//! The `replay` adapter.

use std::fs;

use dsh_tests::{Dsh, Reply, assert_has};
use serde_json::Value;

use super::{data_of, idle_call};

const REPLAY: [&str; 2] = ["--adapter", "replay"];

/// The log of a session with a call and an answer, from a scripted model.
fn recorded() -> String {
    let dsh = Dsh::new([idle_call(), Reply::text("as it was")]);
    dsh.run(&["--model", "scripted"]).ok();
    fs::read_to_string(&dsh.logs()[0]).unwrap()
}

fn replaying(log: &str) -> Dsh {
    let mut dsh = Dsh::new([]);
    dsh.set("DSH_REPLAY_LOG", dsh.file("old.jsonl", log).display().to_string());
    dsh
}

#[test]
fn replies_come_again_in_order_labelled_and_without_usage() {
    let dsh = replaying(&recorded());
    assert_eq!(dsh.run(&[&REPLAY[..], &["--model", "live"]].concat()).ok().out, "as it was\n");
    let replies = data_of(&dsh, "model.reply");
    assert_eq!((replies.len(), dsh.events_of("tool.result").len(), dsh.requests().len()), (2, 1, 0));
    for reply in replies {
        assert_eq!([&reply["adapter"], &reply["model"]], ["replay", "replay of scripted"]);
        assert_eq!(reply.get("usage"), None);
    }
}

#[test]
fn it_is_never_chosen_unasked() {
    let mut dsh = replaying(&recorded());
    dsh.env.remove("DEEPSEEK_API_KEY");
    dsh.env.remove("OPENAI_BASE_URL");
    assert_has(&dsh.run(&[]).exits(2).err, &["no model is set up"]);
}

#[test]
fn running_out_fails_the_turn() {
    let log = recorded();
    let lines = log.split_inclusive('\n').take_while(|line| !line.contains("as it was"));
    let dsh = replaying(&lines.collect::<String>());
    assert_has(&dsh.run(&REPLAY).exits(1).err, &["has run out", "after number 1"]);
    assert_eq!(dsh.events_of("model.failure").len(), 1);
}

#[test]
fn what_cannot_be_replayed_is_a_configuration_error() {
    let log = recorded();
    let (first, rest) = log.split_once('\n').unwrap();
    let mut first: Value = serde_json::from_str(first).unwrap();
    first["data"]["format"] = 999.into();
    for (log, why) in [
        ("", "not a session log"),
        ("# notes\n", "not a session log"),
        (&format!("{first}\n{rest}"), "its format is 999"),
    ] {
        assert_has(&replaying(log).run(&REPLAY).exits(2).err, &["old.jsonl", why]);
    }

    let mut dsh = Dsh::new([]);
    assert_has(&dsh.run(&REPLAY).exits(2).err, &["set DSH_REPLAY_LOG"]);
    dsh.set("DSH_REPLAY_LOG", "absent.jsonl");
    assert_has(&dsh.run(&REPLAY).exits(2).err, &["absent.jsonl", "No such file"]);
}
