//! When commands and their children end.

use std::fs;
use std::process::Command;

use dsh_tests::{Dsh, Remote, Reply, assert_has, until};
use rustix::process::Signal;
use serde_json::json;

use super::{calling, facts, results};

/// The process ids that the commands have put in the file `pids`, one a line.
fn pids(dsh: &Dsh) -> Vec<String> {
    fs::read_to_string(dsh.work.join("pids")).unwrap_or_default().lines().map(str::to_owned).collect()
}

/// A zombie does not count: in a container, there may be nobody to reap an orphan.
fn is_running(pid: &str) -> bool {
    if cfg!(target_os = "linux") {
        return fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    }
    Command::new("ps").args(["-p", pid]).output().unwrap().status.success()
}

#[track_caller]
fn assert_all_ended(dsh: &Dsh, count: usize) {
    assert_eq!(pids(dsh).iter().map(|pid| is_running(pid)).collect::<Vec<_>>(), vec![false; count]);
}

fn timed(command: &str) -> Reply {
    Reply::call("bash", json!({ "command": command, "timeoutMs": 1500 }))
}

#[test]
fn a_background_child_outlives_its_call_but_not_dsh() {
    // The child writes more than a pipe holds, and only after its call has returned.
    let child = "(read < go; head -c 300000 /dev/zero && echo alive > answer; exec sleep 600)";
    let dsh = calling([
        Reply::bash(&format!("mkfifo go answer; {child} & echo $! > pids; echo up")),
        Reply::bash("echo > go; cat answer"),
    ]);
    assert_eq!(results(&dsh, &[]), ["up\n", "alive\n"]);
    assert_all_ended(&dsh, 1);
}

#[test]
#[cfg(target_os = "linux")]
fn the_end_of_dsh_finds_children_behind_wrappers_and_in_other_groups() {
    let dsh = calling(
        [
            "sh -c 'sleep 600 > /dev/null 2>&1 & echo $! >> pids'",
            "trap '' TERM HUP; sleep 600 & echo $! >> pids",
            "set -m; sleep 600 & echo $! >> pids",
        ]
        .map(Reply::bash),
    );
    results::<3>(&dsh, &["sandbox.kill_grace_ms=50"]);
    assert_all_ended(&dsh, 3);
}

#[test]
fn stopping_does_not_wait_out_the_grace_period() {
    let dsh = calling(["true", "sleep 600 & echo $! > pids; kill -STOP $!"].map(Reply::bash));
    let outcome = dsh.run(&["--set", "sandbox.kill_grace_ms=600000"]).ok();
    assert!(!outcome.err.contains("sandbox"), "{}", outcome.err);
    assert_all_ended(&dsh, 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_leads_its_own_session_and_has_no_terminal() {
    let dsh = calling([Reply::bash("read -a stat < /proc/$$/stat; echo $((stat[5] == $$)) ${stat[6]}")]);
    assert_eq!(results(&dsh, &[]), ["1 0\n"]);
}

#[test]
fn a_time_out_sends_term_and_keeps_the_output() {
    let dsh =
        calling([timed("trap 'echo cleaned; exit 7' TERM; echo begun; sleep 600 & echo $! > pids; wait")]);
    let [result] = results(&dsh, &["sandbox.kill_grace_ms=600000"]);
    assert_has(&result, &["begun\ncleaned\n[timed out after 1500 ms; exit code 7."]);
    assert_eq!(facts(&dsh), [json!({ "exit_code": 7, "signal": null, "timed_out": true })]);
    assert_all_ended(&dsh, 1);
}

#[test]
fn a_command_that_ignores_term_is_killed() {
    let dsh = calling([Reply::bash("trap '' TERM; echo begun; sleep 600 & echo $! > pids; wait")]);
    let [result] = results(&dsh, &["sandbox.kill_grace_ms=50", "tool-bash.timeout_ms=1500"]);
    assert_has(&result, &["begun\n[timed out after 1500 ms; killed by signal 9 (KILL)."]);
    assert_eq!(facts(&dsh), [json!({ "exit_code": null, "signal": 9, "timed_out": true })]);
    assert_all_ended(&dsh, 1);
}

#[test]
fn an_interrupt_during_a_command_leaves_no_child() {
    let dsh = calling([Reply::bash("trap '' TERM; sleep 600 & printf '%s\\n' $$ $! > pids; wait")]);
    let mut running = dsh.start(&["run", "--set", "sandbox.kill_grace_ms=50", "go"]);
    running.close_stdin();
    until("the command to start", || pids(&dsh).len() == 2);
    assert!(pids(&dsh).iter().all(|pid| is_running(pid)));
    running.signal(Signal::INT);
    running.wait().exits(130);
    assert_all_ended(&dsh, 2);
}

#[test]
fn a_cancelled_command_is_ended_while_dsh_goes_on() {
    // Past the output limit, `bash` cancels its call. The FIFO is open until the command has gone.
    let dsh = calling([
        Reply::bash("mkfifo held; (cat held; echo released > state) & "),
        Reply::bash("trap '' TERM; exec 3> held; sleep 600 & yes"),
        Reply::bash("until [ -s state ]; do sleep 0.01; done; cat state"),
    ]);
    let [_, _, state] = results(&dsh, &["sandbox.kill_grace_ms=50", "tool-bash.max_output_bytes=1000"]);
    assert_eq!(state, "released\n");
}

/// Leaves a child that ignores TERM behind a wrapper shell.
const WRAPPED: &str = "sh -c 'trap \"\" TERM; sleep 600 & echo $! >> pids'";

#[track_caller]
fn until_all_ended(dsh: &Dsh) {
    until("the children to end", || !pids(dsh).iter().any(|pid| is_running(pid)));
}

#[test]
fn unloading_the_tool_or_the_sandbox_leaves_no_survivor() {
    for row in ["tool-bash", "sandbox"] {
        let dsh = calling([WRAPPED, &format!("{WRAPPED}; echo $$ >> pids; sleep 600")].map(Reply::bash));
        let remote = Remote::start(&dsh, &["--set", "sandbox.kill_grace_ms=50"]);
        let session = remote.call("agents", "create", json!({})).unwrap()["session"].take();
        remote.begin("agents", "run", json!({ "session": session }));
        until("the commands", || pids(&dsh).len() == 3);
        assert!(pids(&dsh).iter().all(|pid| is_running(pid)));
        remote.change("unmount", json!({ "id": row })).unwrap();
        until_all_ended(&dsh);
        assert_eq!(remote.row("agents")["state"], "active");
    }
}

#[test]
fn children_end_with_their_call_unless_it_has_a_lease() {
    let dsh = Dsh::new([]);
    let remote = Remote::start(&dsh, &["--set", "sandbox.kill_grace_ms=50"]);
    let run = |script: &str, lease: Option<&str>| {
        remote.begin("processes", "run", json!({ "program": "sh", "args": ["-c", script], "lease": lease }))
    };
    remote.end(run(WRAPPED, None)).unwrap();
    assert_all_ended(&dsh, 1);

    let holding = remote.begin("processes", "lease", json!({}));
    until("the lease", || !remote.items(holding).is_empty());
    let lease = remote.items(holding).remove(0);
    remote.end(run(WRAPPED, lease.as_str())).unwrap();
    let in_flight = run("echo $$ >> pids; exec sleep 600", lease.as_str());
    until("the command", || pids(&dsh).len() == 3);
    assert!(is_running(&pids(&dsh)[1]));
    remote.cancel(holding);
    assert_eq!(remote.end(in_flight).unwrap()["signal"], 15);
    until_all_ended(&dsh);
    assert_has(&remote.end(run("true", lease.as_str())).unwrap_err(), &["no_lease"]);
}

#[test]
fn killing_dsh_kills_its_commands() {
    // The spill file shows that dsh is reading the second command's output.
    let dsh =
        calling([WRAPPED, &format!("{WRAPPED}; echo $$ >> pids; seq 20000; sleep 600")].map(Reply::bash));
    let mut running = dsh.start(&["run", "go"]);
    running.close_stdin();
    until("the commands", || dsh.home.join("spill").exists());
    assert_eq!(pids(&dsh).iter().filter(|pid| is_running(pid)).count(), 3);
    running.signal(Signal::KILL);
    running.wait().exits(-9);
    until_all_ended(&dsh);
}
