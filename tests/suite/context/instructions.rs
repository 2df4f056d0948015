//! `AGENTS.md` and `CLAUDE.md`.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use dsh_tests::{Dsh, KEY, Remote, Reply, Session, assert_has};
use serde_json::json;

use super::{answering, last};

fn system(dsh: &Dsh) -> String {
    last(dsh).texts("system").concat()
}

#[test]
fn files_come_from_the_users_folder_and_then_from_the_git_root_down_and_twins_once() {
    let dsh = answering();
    dsh.file(dsh.home.join("AGENTS.md"), "RULE own");
    for (name, text) in [
        ("AGENTS.md", "RULE above the root"),
        ("repo/.git", "gitdir: elsewhere"),
        ("repo/AGENTS.md", "RULE root\nends"),
        ("repo/CLAUDE.md", "RULE root\r\nends\r\n"),
        ("repo/a/CLAUDE.md", "RULE a"),
        ("repo/a/CLAUDE.local.md", "RULE local"),
        ("repo/docs/style.md", "RULE linked"),
        ("repo/a/b/below/AGENTS.md", "RULE below"),
        ("repo/beside/AGENTS.md", "RULE beside"),
    ] {
        dsh.file(name, text);
    }
    symlink("../../docs/style.md", dsh.work.join("repo/a/b/AGENTS.md")).unwrap();
    symlink("AGENTS.md", dsh.work.join("repo/a/b/CLAUDE.md")).unwrap();
    assert!(!dsh.run(&["--cwd", "repo/a/b"]).ok().err.contains("left out"));
    let system = system(&dsh);
    let rules: Vec<_> = system.lines().filter_map(|line| line.strip_prefix("RULE ")).collect();
    assert_eq!(rules, ["own", "root", "a", "local", "linked"]);

    dsh.run(&["--cwd", "repo/a/b", "--mode", "minimal"]).ok();
    assert!(!last(&dsh).text.contains("RULE"));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let (dsh, text) = (answering(), "\u{feff}Use 水.\r\nNo tabs.\r\n");
    let utf16 = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
    for bytes in
        [text.into(), text.replace("\r\n", "\r").into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
    {
        dsh.file("AGENTS.md", bytes);
        dsh.run(&[]).ok();
        assert_has(&system(&dsh), &[">\nUse 水.\nNo tabs.\n<"]);
    }
    dsh.file("AGENTS.md", &utf16(u16::to_le_bytes)[2..]);
    assert_has(&dsh.run(&[]).ok().err, &["AGENTS.md is left out", "without a byte order mark"]);
}

#[test]
fn a_change_is_picked_up_at_the_next_turn_and_not_between_steps() {
    let dsh = Dsh::new([Reply::bash("echo second > AGENTS.md"), Reply::text("done"), Reply::text("done")]);
    dsh.file("AGENTS.md", "first");
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    session.run("one");
    session.run("two");
    let changed = dsh.requests().into_iter().map(|request| request.texts("system")[0].contains("\nsecond\n"));
    assert_eq!(changed.collect::<Vec<_>>(), [false, false, true]);
}

#[test]
fn past_the_limit_the_largest_is_cut_with_one_warning() {
    let dsh = answering();
    dsh.file("AGENTS.md", "水".repeat(1_000_000));
    dsh.file("CLAUDE.md", "Short.");
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    session.run("one");
    session.run("two");
    assert_has(&system(&dsh), &["水…\n[The rest is left out", "\nShort.\n"]);
    assert_eq!(system(&dsh).matches('水').count(), 65_530 / 3);
    assert_eq!(remote.finish().err.matches("instructions.max_bytes").count(), 1);
}

#[test]
fn odd_files_harm_nothing_and_private_ones_and_keys_stay_out() {
    let dsh = answering();
    fs::create_dir(dsh.work.join("AGENTS.md")).unwrap();
    assert!(Command::new("mkfifo").arg(dsh.work.join("CLAUDE.md")).status().unwrap().success());
    symlink(dsh.file("../diary.md", "PRIVATE"), dsh.work.join("AGENTS.local.md")).unwrap();
    symlink(dsh.file("credentials", "PRIVATE"), dsh.work.join("CLAUDE.local.md")).unwrap();
    // The user's own files may lead anywhere.
    symlink(dsh.file("../dotfiles/agents", format!("My key is {KEY}.")), dsh.home.join("AGENTS.md")).unwrap();
    symlink("/dev/null", dsh.home.join("CLAUDE.md")).unwrap();
    let err = dsh.run(&[]).ok().err;
    assert_has(&err, &["leads out of", "not a document"]);
    assert_eq!(err.matches("not a regular file").count(), 3);
    assert_has(&system(&dsh), &["My key is [hidden by dsh]."]);
    let log = fs::read_to_string(&dsh.logs()[0]).unwrap();
    assert!(!log.contains("PRIVATE") && !log.contains(KEY));
}
