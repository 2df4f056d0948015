//! Sessions and lines that are too large.

use std::fs::File;

use dsh_tests::{Model, Reply, assert_has};

use super::{Store, converse, exported, ids, import, log_of, session};

#[test]
fn a_conversation_past_its_limit_ends_whole_and_goes_on_once_it_is_compacted() {
    let dsh = Store::Jsonl.with(Model::new(|request| match &request.texts("user")[..] {
        [only] if only == "go" => Reply::bash("seq 8000"),
        _ => Reply::text("done"),
    }));
    let small = "--set=agents.max_session_bytes=100000";
    let words = ["past the limit of 100000 bytes", "/compact", "max_session_bytes"];
    assert_has(&dsh.run(&[small]).exits(1).err, &words);
    let id = ids(&dsh).remove(0);
    assert_eq!(exported(&dsh, &id).last().unwrap()["data"]["outcome"], "failed");
    assert_eq!(dsh.events_of("tool.result").len(), dsh.requests().len());
    assert_has(&dsh.run(&[small, "--resume", &id]).exits(1).err, &words);

    let mut chat = dsh.start(&[small, "--resume", &id]);
    chat.write("/compact\ngo on\n");
    assert!(chat.finish().ok().out.ends_with("done\n"));
}

#[test]
fn a_session_larger_than_a_frame_is_imported_forked_resumed_and_compacted() {
    const IMAGES: usize = 55;
    let dsh = Store::Jsonl.echoing();
    let image = format!(r#"{{"type":"image","media_type":"image/png","data":"{}"}}"#, "A".repeat(5_000_000));
    let mut log = log_of(&dsh, "old").split_inclusive('\n').next().unwrap().to_owned();
    for seq in 1..=IMAGES {
        let content = format!(r#"[{{"type":"text","text":"picture {seq}"}},{image}]"#);
        log += &format!(r#"{{"seq":{seq},"time":1,"type":"user.message","data":{{"content":{content}}}}}"#);
        log.push('\n');
    }
    assert!(log.len() > 256 << 20);
    import(&dsh, log, &[]).ok();
    let fork = session(&dsh, &["fork", "old"]).ok().out;

    let mut chat = dsh.start(&["--model", "deepseek-v4-pro", "--resume", fork.trim()]);
    chat.write("go on\n/rewind\n/compact\n");
    assert_has(&chat.finish().ok().out, &["Noted: go on", "1  go on", "with a summary"]);
    let seen = dsh.requests()[0].texts("user").concat();
    assert!((1..=IMAGES).all(|seq| seen.contains(&format!("picture {seq}"))));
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
