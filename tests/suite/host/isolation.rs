//! Rows that run in a child process.

use std::fs;

use dsh_tests::{Dsh, Remote, assert_has, fixture_row, until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Probing, forward, journal, noted, probes};

/// A grandchild behind a wrapper shell, which ignores TERM and notes its id.
const WRAPPED: &str = "(trap '' TERM; sleep 600 & echo $! > draft; mv draft grandchild; wait) & wait";

fn isolated(plugin: &str, config: &str) -> String {
    fixture_row(plugin, "probe", plugin, &format!("isolation = 'process'\nconfig = {{ {config} }}"))
}

#[track_caller]
fn pid(remote: &Remote) -> Value {
    until("the row", || remote.row("a")["state"] == "active");
    remote.ask("a", json!("pid")).unwrap()
}

/// An orphan that nobody has waited for is dead all the same.
fn is_alive(pid: &Value) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

fn start_grandchild(dsh: &Dsh, remote: &Remote) -> Value {
    remote.ask("a", json!({ "spawn": WRAPPED })).unwrap();
    until("the grandchild", || dsh.work.join("grandchild").exists());
    let pid = serde_json::from_slice(&fs::read(dsh.work.join("grandchild")).unwrap()).unwrap();
    assert!(is_alive(&pid));
    pid
}

#[test]
fn calls_streams_contexts_and_cancels_cross_the_process() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &(isolated("a", "label = '水'") + &isolated("b", "")));
    assert!(pid(&remote) != remote.pid() && !remote.maps("libdsh_fixture_probe"));
    assert_eq!(remote.ask("b", forward("a", "do", json!("label"))), Ok(json!("水")));

    let payload = forward("a", "do", json!("context"));
    let call =
        remote.request(json!({ "service": "b", "method": "do", "payload": payload, "context": { "k": 1 } }));
    assert_eq!(remote.end(call), Ok(json!({ "k": 1 })));

    let count = remote.begin("a", "do", json!({ "count": 500 }));
    remote.end(count).unwrap();
    assert_eq!(remote.items(count), (0..500).map(Value::from).collect::<Vec<_>>());

    let waiting = remote.begin("b", "do", forward("a", "do", json!("wait")));
    until("the call", || noted(&dsh, "a waiting"));
    remote.cancel(waiting);
    until("the cancel", || noted(&dsh, "a dropped"));

    remote.ask("a", json!({ "print": "chatter" })).unwrap();
    journal(&dsh);
    let outcome = remote.finish().ok();
    assert!(outcome.err == "chatter\n" && !outcome.out.contains("chatter"), "{outcome:?}");
    assert_eq!(journal(&dsh), ["b stopping", "b stopped", "a stopping", "a stopped"]);
}

#[test]
fn a_crash_or_a_hang_fails_the_calls_and_the_row_comes_back_with_its_dependents() {
    for (how, cause) in [
        ("segfault", "its process crashed (signal: 11 (SIGSEGV)"),
        ("abort", "its process crashed (signal: 6 (SIGABRT)"),
        ("hang", "its process hung for 2000 ms, and was killed"),
    ] {
        let dsh = Dsh::new([]);
        let limit = if how == "hang" { "[host]\nhang_timeout_ms = 2000\n" } else { "" };
        let remote = Remote::bare(&dsh, &[limit, &isolated("a", ""), &probes(&["b"])].concat());
        let (first, grandchild) = (pid(&remote), start_grandchild(&dsh, &remote));
        let bystander = remote.begin("a", "do", json!("wait"));
        until("the call", || noted(&dsh, "a waiting"));
        for ended in [remote.ask("a", json!({ "act": how })), remote.end(bystander)] {
            assert_has(&ended.unwrap_err(), &[&format!("gone: row `a` stopped during the call: {cause}")]);
        }
        assert!(pid(&remote) != first && !is_alive(&first));
        until("the rest", || {
            !is_alive(&grandchild) && remote.ask("b", forward("a", "do", json!("label"))).is_ok()
        });
        assert_has(&remote.finish().ok().err, &["row `a` failed: its process", "it restarts in 100 ms"]);
    }
}

#[test]
fn restarts_back_off_and_end_until_somebody_asks_again() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &("[host]\nmax_restarts = 2\n".to_owned() + &isolated("a", "")));
    for _ in 0..3 {
        pid(&remote);
        remote.ask("a", json!({ "act": "abort" })).unwrap_err();
    }
    until("the end", || remote.row("a")["state"] == "failed");
    assert_has(
        &remote.err(),
        &["restarts in 100 ms", "restarts in 200 ms", "it stays down after 2 restarts"],
    );
    assert_eq!(journal(&dsh).iter().filter(|line| *line == "a started").count(), 3);
    remote.change("restart", json!({ "id": "a" })).unwrap();
    assert_eq!(remote.row("a")["state"], "active");
}

#[test]
fn a_crash_at_the_start_or_the_stop_costs_one_line() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(
        &dsh,
        &(isolated("a", "on_start = 'segfault'") + &isolated("leaf", "on_stop = 'abort'")),
    );
    assert_eq!(remote.states(&["a", "leaf"]), ["failed", "active"]);
    let err = remote.finish().ok().err;
    assert!(err.lines().count() == 1 && err.contains("row `a` cannot start: its process crashed"), "{err}");
}

#[test]
fn no_process_survives_an_unload_even_if_the_plugin_never_stops() {
    for (stop, limit) in [("succeed", 60_000), ("hang", 20)] {
        let dsh = Dsh::new([]);
        let rows =
            format!("[host]\nstop_timeout_ms = {limit}\n{}", isolated("a", &format!("on_stop = '{stop}'")));
        let remote = Remote::bare(&dsh, &rows);
        let family = [pid(&remote), start_grandchild(&dsh, &remote)];
        remote.unmount("a");
        until("the family to end", || !family.iter().any(is_alive));
        assert_eq!(remote.err().contains("its process is killed"), stop == "hang");
    }
}

#[test]
fn children_die_with_a_host_that_is_killed() {
    for stop in ["succeed", "hang"] {
        let dsh = Dsh::new([]);
        let remote = Remote::bare(&dsh, &isolated("a", &format!("on_stop = '{stop}'")));
        let family = [pid(&remote), start_grandchild(&dsh, &remote)];
        kill_process(Pid::from_raw(remote.pid() as i32).unwrap(), Signal::KILL).unwrap();
        until("the family to end", || !family.iter().any(is_alive));
        assert!(noted(&dsh, "a stopping"));
    }
}

#[test]
fn a_command_can_be_isolated_too() {
    let dsh = Dsh::new([dsh_tests::Reply::text("done")]);
    let mut running = dsh.start(&["--set", "run.isolation=process", "run", "go"]);
    running.write("piped");
    assert_eq!(running.finish().ok().out, "done\n");
    assert_has(&dsh.requests()[0].texts("user")[0], &["go", "piped"]);
}
