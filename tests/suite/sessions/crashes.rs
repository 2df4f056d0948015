//! Kills, second writers and full disks.

use std::collections::HashSet;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{env, fs, thread};

use dsh_tests::{Dsh, Model, Remote, Reply, Session, assert_has, binary, until};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Store, converse, exported, ids, lines, log_of, on_each_store, sample, session};

on_each_store!(random_kills_lose_nothing_and_repeat_nothing, a_second_writer_is_told_who_the_first_is);

/// A scripted model that never ends the task `work`. Each command adds a line of its own to `ran`.
fn tireless() -> Model {
    let count = AtomicUsize::new(0);
    Model::new(move |request| {
        let call = |_| {
            let mark = count.fetch_add(1, Ordering::SeqCst);
            ("bash", json!({ "command": format!("echo {mark} >> ran; seq {}", mark % 7 * 600) }))
        };
        match request.texts("user").last().is_some_and(|task| task == "work") {
            true => Reply::calls([0, 1].map(call)),
            false => Reply::text("done"),
        }
    })
}

#[track_caller]
fn assert_stored(shown: &[Value], stored: &[Value]) {
    for event in shown {
        assert_eq!(stored.get(event["seq"].as_u64().unwrap() as usize), Some(event), "a shown event is lost");
    }
}

/// `DSH_KILLS` says how many kills there are, and `DSH_SEED` where they fall.
fn random_kills_lose_nothing_and_repeat_nothing(store: Store) {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let mut random = fastrand::Rng::with_seed(number("DSH_SEED", 1));
    let (dsh, mut calls) = (store.with(tireless()), String::new());
    for _ in 0..number("DSH_KILLS", 6).div_ceil(2) {
        let (earlier, mut shown, mut id) = (ids(&dsh).len(), Vec::new(), None::<String>);
        let run = |id: &Option<String>, task| {
            let resume = id.iter().flat_map(|id| ["--resume", id]);
            let mut running = dsh.start(
                &["run", "--json", "--adapter", "deepseek", task]
                    .into_iter()
                    .chain(resume)
                    .collect::<Vec<_>>(),
            );
            running.close_stdin();
            running
        };
        // The second kill may fall into the repair of the first.
        for _ in 0..2 {
            let (running, events) = (run(&id, "work"), random.usize(..24).saturating_sub(4));
            until("events", || running.out().lines().count() >= events || !running.err().is_empty());
            thread::sleep(Duration::from_micros(random.u64(..if events == 0 { 150_000 } else { 5_000 })));
            running.signal(Signal::KILL);
            shown.extend(lines(&running.wait().exits(-9).out));
            id = Some(ids(&dsh)).filter(|now| now.len() > earlier).map(|mut now| now.remove(0));
        }
        shown.extend(lines(&run(&id, "stop").wait().ok().out));
        let stored = exported(&dsh, &ids(&dsh)[0]);
        assert_stored(&shown, &stored);
        let of = |kind: &'static str| stored.iter().filter(move |event| event["type"] == kind);
        assert_eq!(of("turn.start").count(), of("turn.end").count());
        for reply in of("model.reply") {
            let blocks = reply["data"]["content"].as_array().unwrap().iter();
            let made: Vec<_> = blocks.filter(|it| it["type"] == "tool_call").map(|it| &it["id"]).collect();
            let results = of("tool.result").filter(|result| result["parent"] == reply["seq"]);
            assert_eq!(results.map(|result| &result["data"]["id"]).collect::<Vec<_>>(), made);
        }
        calls.extend(of("tool.call").map(Value::to_string));
    }
    let (ran, mut seen) = (fs::read_to_string(dsh.work.join("ran")).expect("a command ran"), HashSet::new());
    for mark in ran.lines() {
        assert!(seen.insert(mark), "command {mark} ran twice");
        assert!(calls.contains(&format!("echo {mark} >>")), "command {mark} ran, and is in no log");
    }
}

fn a_second_writer_is_told_who_the_first_is(store: Store) {
    let dsh = store.echoing();
    let mut first = dsh.start(&[]);
    first.write("one\n");
    until("the answer", || first.out().contains("Noted"));
    let (id, holder) = (ids(&dsh).remove(0), format!("in use by process {}", first.pid()));
    assert_has(&dsh.run(&["--resume", &id]).exits(2).err, &[&holder]);
    assert_has(&session(&dsh, &["delete", &id]).exits(2).err, &[&holder]);
    session(&dsh, &["fork", &id]).ok();
    first.write("two\n");
    first.finish().ok();
    dsh.run(&["--resume", &id]).ok();
    assert_eq!(dsh.requests().last().unwrap().texts("user"), ["one", "two", "go"]);
}

#[test]
fn processes_that_start_at_once_share_a_new_database() {
    let dsh = Store::Sqlite.echoing();
    for running in [(); 5].map(|()| dsh.start(&["run", "go"])).map(|mut it| (it.close_stdin(), it).1) {
        running.wait().ok();
    }
    assert_eq!(ids(&dsh).len(), 5);
}

/// Runs dsh where no file can grow past `kib`, and gives the exit code, stdout and stderr.
fn cramped(dsh: &Dsh, kib: usize, args: &[&str]) -> (Option<i32>, String, String) {
    let limit = format!("trap '' XFSZ; ulimit -f {kib}; exec \"$@\"");
    let mut bash = Command::new("bash");
    bash.args(["-c", &limit, "-"]).arg(binary()).args(args).env_clear().envs(&dsh.env);
    let output = bash.current_dir(&dsh.work).stdin(Stdio::null()).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code(), out, err)
}

#[test]
fn a_full_disk_stops_the_turn_and_damages_nothing() {
    for (store, why) in [(Store::Jsonl, "File too large"), (Store::Sqlite, "the disk may be full")] {
        let dsh = store.with(tireless());
        let id = converse(&dsh, &["before"]);
        let (code, shown, err) = cramped(&dsh, 200, &["run", "--json", "--continue", "work"]);
        assert_eq!(code, Some(1), "{err}");
        assert_has(&err, &["cannot store the session", why]);
        assert_has(&shown, &["tool.result"]);
        let stored = exported(&dsh, &id);
        assert_stored(&lines(&shown), &stored);
        let begun = stored.iter().filter(|event| event["type"] == "tool.call").count();
        assert_eq!(fs::read_to_string(dsh.work.join("ran")).unwrap().lines().count(), begun);

        dsh.file("big.jsonl", log_of(&dsh, "big").replace("There are 2.", &"x".repeat(400_000)));
        let (code, _, err) = cramped(&dsh, 300, &["session", "import", "big.jsonl"]);
        assert_has(&err, &["nothing was imported", why]);
        assert_eq!((code, ids(&dsh)), (Some(2), vec![id]));

        dsh.run(&["--continue"]).ok();
        assert_eq!(dsh.requests().last().unwrap().texts("user"), ["before", "work", "go"]);
        session(&dsh, &["import", "big.jsonl"]).ok();
    }
}

/// The scripted model refuses what a strict provider would.
#[test]
fn a_log_that_is_cut_in_any_line_goes_on() {
    let dsh = Store::Jsonl.echoing();
    let remote = Remote::start(&dsh, &[]);
    let (log, mut random) = (sample("format-1.jsonl"), fastrand::Rng::with_seed(1));
    let lines: Vec<_> = log.split_inclusive('\n').collect();
    for whole in 1..=lines.len() {
        let cut = lines
            .get(whole)
            .map_or("", |next| &next[..next.floor_char_boundary(random.usize(..next.len() - 1))]);
        let start = format!("\"id\":\"s{whole}\",\"cwd\":{}", json!(dsh.work));
        let log = lines[..whole].concat().replace("\"id\":\"sample\",\"cwd\":\"/tmp\"", &start) + cut;
        dsh.file(dsh.home.join(format!("sessions/s{whole}.jsonl")), log);
        let result = Session::resume(&remote, &json!(format!("s{whole}"))).run("go on");
        assert_eq!(result["outcome"], "done", "after {whole} lines: {result}");
    }
}
