//! Export, import, running an export again, and saving what damage has left.

use std::fs;

use dsh_tests::{Dsh, Reply, assert_has, fixture_row};
use serde_json::json;

use super::{Store, column, converse, exported, ids, import, json, lines, log_of, on_each_store, session};

on_each_store!(
    an_import_is_exact_keeps_foreign_events_and_overwrites_nothing,
    damage_is_named_and_the_rest_saved
);

fn an_import_is_exact_keeps_foreign_events_and_overwrites_nothing(store: Store) {
    let dsh = store.echoing();
    let log = log_of(&dsh, "old");
    let mut piped = dsh.start(&["session", "import"]);
    piped.write(&log);
    assert_eq!(piped.finish().ok().out, "old\n");
    assert_eq!(session(&dsh, &["export", "old"]).ok().out, log);

    dsh.run(&["--resume", "old"]).ok();
    assert_eq!(dsh.requests()[0].results(), ["a\nb\n"]);
    let resumed = session(&dsh, &["export", "old"]).ok().out;
    assert!(resumed.starts_with(&log) && resumed.contains("someone.note") && resumed.contains("Noted: go"));
    assert_has(&import(&dsh, &log, &[]).exits(2).err, &["has a session old already", "--new-id"]);
    assert_eq!(session(&dsh, &["export", "old"]).ok().out, resumed);

    let elsewhere = log.replace(dsh.work.to_str().unwrap(), "/elsewhere");
    let copy = import(&dsh, elsewhere, &["--new-id", "--here"]).ok().out;
    let events = exported(&dsh, copy.trim());
    assert_eq!((&events[0]["data"]["cwd"], &events[1..]), (&json!(dsh.work), &lines(&log)[1..]));
}

#[test]
fn an_imported_log_chooses_no_folder_and_rewinds_no_file_of_its_old_one() {
    let write = |content| Reply::call("write", json!({ "file_path": "a.txt", "content": content }));
    let dsh = Dsh::new([write("old"), Reply::text("ok"), write("new"), Reply::text("ok")]);
    // The sandbox lets a rewind write here unasked.
    let old = std::path::Path::new(&dsh.env["TMPDIR"]).to_owned();
    dsh.run(&["--cwd", old.to_str().unwrap()]).ok();
    let export = session(&dsh, &["export", &ids(&dsh)[0]]).ok().out;
    let kept = import(&dsh, &export, &["--new-id", "--keep-folder"]).ok().out;
    assert_eq!(exported(&dsh, kept.trim())[0]["data"]["cwd"], json!(old));

    let imported = import(&dsh, &export, &["--new-id"]).ok();
    assert_has(&imported.err, &["now works in", "--keep-folder"]);
    dsh.run(&["--resume", imported.out.trim()]).ok();
    assert_eq!(fs::read_to_string(dsh.work.join("a.txt")).unwrap(), "new");
    let mut chat = dsh.start(&["--resume", imported.out.trim()]);
    chat.write("/rewind 1 files\n");
    assert_has(&chat.finish().ok().out, &["a.txt (removed)", "before the session was imported"]);
    assert_eq!(fs::read_to_string(old.join("a.txt")).unwrap(), "old");
}

#[test]
fn an_export_is_imported_however_a_shell_has_saved_it() {
    let dsh = Store::Jsonl.echoing();
    let log = log_of(&dsh, "old").replace("forgotten", "忘记");
    let windows = format!("\u{feff}{}\r\n", log.replace('\n', "\r\n"));
    let utf_16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [windows.into_bytes(), utf_16, log.trim_end().into()] {
        import(&dsh, saved, &[]).ok();
        assert_eq!(session(&dsh, &["export", "old"]).ok().out, log);
        session(&dsh, &["delete", "old"]).ok();
    }
}

#[test]
fn a_bad_import_names_its_flaw_and_stores_nothing() {
    let dsh = Store::Jsonl.echoing();
    let log = log_of(&dsh, "old");
    for (bad, why) in [
        (Vec::new(), "it is empty"),
        (b"\xe6\x28".to_vec(), "not UTF-8"),
        (log[..log.len() - 9].into(), "line 23 is not whole JSON"),
        (log.replace("{\"seq\":9,", "{\"seq\":90,").into(), "line 10: event 90 stands where event 9 should"),
        (log.replace("session.start", "x").into(), "does not begin as a session does"),
        (log.replace("\"format\":1", "\"format\":2").into(), "from a later dsh"),
        (log.replace("\"stop\":\"end\"", "\"stop\":5").into(), "line 12: event 11"),
        (log_of(&dsh, "../up").into(), "is no session id"),
        ("[".repeat(100_000).into(), "line 1"),
    ] {
        assert_has(&import(&dsh, bad, &[]).exits(2).err, &["nothing was imported from", why]);
    }
    assert_has(&session(&dsh, &["import", "absent"]).exits(2).err, &["absent", "No such file"]);
    assert!(!dsh.home.join("sessions").exists());
}

fn damage_is_named_and_the_rest_saved(store: Store) {
    let dsh = store.echoing();
    let log = log_of(&dsh, "old");
    import(&dsh, &log, &[]).ok();
    match store {
        Store::Jsonl => fs::write(&dsh.logs()[0], log.replace("{\"seq\":19,", "\0\0")).unwrap(),
        Store::Sqlite => {
            super::schemas::sqlite(&dsh).execute_batch("UPDATE events SET json = '{' WHERE seq = 19").unwrap()
        }
        Store::Postgres => drop(super::Database::of(&dsh).sql("DELETE FROM dsh_events WHERE seq = 19")),
    }
    let advice = ["damaged", "`dsh session fork old` saves", "events 0 to 18"];
    assert_has(&dsh.run(&["--resume", "old"]).exits(2).err, &advice);
    let export = session(&dsh, &["export", "old"]).exits(1);
    assert_has(&export.err, &advice);
    assert_eq!(lines(&export.out), lines(&log)[..19]);
    assert_has(&session(&dsh, &["replay", "old"]).exits(1).out, &["There are 2."]);
    assert_eq!(column(&json(&dsh, &["search", "count"]), "event"), [6]);
    import(&dsh, &log, &[]).exits(2);

    assert_eq!(session(&dsh, &["fork", "old", "--turn", "2"]).ok().err, "");
    assert_has(&session(&dsh, &["fork", "old"]).ok().err, &["only its events 0 to 18"]);
    dsh.run(&["--continue"]).ok();
    assert_eq!(dsh.requests()[0].texts("user"), ["count the files", "go"]);
    session(&dsh, &["delete", "old"]).ok();
    assert_eq!(ids(&dsh).len(), 2);
}

#[test]
fn readers_leave_a_cut_last_line_alone() {
    let dsh = Store::Jsonl.echoing();
    let log = log_of(&dsh, "old");
    let file = dsh.file(dsh.home.join("sessions/old.jsonl"), format!("{log}{{\"seq\":23,\"ti"));
    let before = fs::read(&file).unwrap();
    assert_eq!(session(&dsh, &["export", "old"]).ok().out, log);
    for args in [&["list"][..], &["show", "old"], &["search", "files"], &["fork", "old"]] {
        assert_eq!(session(&dsh, args).ok().err, "");
    }
    import(&dsh, &log, &[]).exits(2);
    assert_eq!(fs::read(&file).unwrap(), before);
}

#[test]
fn the_replay_adapter_runs_an_export_again_against_other_plugins() {
    let first = Store::Sqlite.with(dsh_tests::Model::scripted([
        Reply::call("say", json!({ "text": "hello" })),
        Reply::text("as it was"),
    ]));
    let id = converse(&first, &["greet"]);
    assert_has(&first.results()[0], &["say"]);

    let mut second = Dsh::new([]);
    second.configure(&fixture_row("toys", "agent", "toys", ""));
    let export = second.file("old.jsonl", session(&first, &["export", &id]).ok().out);
    second.set("DSH_REPLAY_LOG", export.display().to_string());
    assert_eq!(second.invoke(&["run", "--adapter", "replay", "greet"]).ok().out, "as it was\n");
    assert_eq!(second.events_of("tool.result")[0]["data"]["content"][0]["text"], "hello");
    assert!(second.requests().is_empty());
}
