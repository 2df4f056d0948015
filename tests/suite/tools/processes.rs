//! When commands and their children end.

use std::fs;

use dsh_tests::{Dsh, Remote, Reply, assert_has, until};
use rustix::process::Signal;
use serde_json::json;

use super::{calling, facts, results};

dsh_tests::on_both_back_ends!(
    a_background_child_outlives_its_call_but_not_dsh,
    the_end_of_dsh_finds_children_behind_wrappers_and_in_other_groups,
    stopping_does_not_wait_out_the_grace_period,
    a_command_has_its_own_session_and_no_terminal,
    a_time_out_sends_term_and_keeps_the_output,
    a_command_that_ignores_term_is_killed,
    an_interrupt_during_a_command_leaves_no_child,
    a_cancelled_command_is_ended_while_dsh_goes_on,
    unloading_the_tool_or_the_sandbox_leaves_no_survivor,
    children_end_with_their_call_unless_it_has_a_lease,
    killing_dsh_kills_its_commands,
    exit_codes_are_told_from_signals,
);

/// How many lines the commands have put in the file `pids`. The ids may be those of another namespace.
fn begun(dsh: &Dsh) -> usize {
    fs::read_to_string(dsh.work.join("pids")).unwrap_or_default().lines().count()
}

/// The names of the processes that have the environment of this dsh's commands. A zombie has none.
fn running(dsh: &Dsh) -> Vec<String> {
    let marks = [format!("DSH_HOME={}\0", dsh.home.display()), "GIT_PAGER=cat\0".to_owned()];
    let all = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path());
    let ours = all.filter(|process| {
        fs::read_to_string(process.join("environ"))
            .is_ok_and(|all| marks.iter().all(|mark| all.contains(mark)))
    });
    ours.filter_map(|process| fs::read_to_string(process.join("comm")).ok()).collect()
}

#[track_caller]
fn until_sleeping(dsh: &Dsh, count: usize) {
    until("the commands", || running(dsh).iter().filter(|name| *name == "sleep\n").count() == count);
}

#[track_caller]
fn assert_all_ended(dsh: &Dsh, count: usize) {
    assert_eq!((begun(dsh), running(dsh)), (count, Vec::new()));
}

fn timed(command: &str) -> Reply {
    Reply::call("bash", json!({ "command": command, "timeoutMs": 1500 }))
}

fn a_background_child_outlives_its_call_but_not_dsh(backend: &str) {
    // The child writes more than a pipe holds, and only after its call has returned.
    let child = "(read < go; head -c 300000 /dev/zero && echo alive > answer; exec sleep 600)";
    let dsh = calling([
        Reply::bash(&format!("mkfifo go answer; {child} & echo $! > pids; echo up")),
        Reply::bash("echo > go; cat answer"),
    ]);
    assert_eq!(results(&dsh, &[backend]), ["up\n", "alive\n"]);
    assert_all_ended(&dsh, 1);
}

fn the_end_of_dsh_finds_children_behind_wrappers_and_in_other_groups(backend: &str) {
    let dsh = calling(
        [
            "sh -c 'sleep 600 > /dev/null 2>&1 & echo $! >> pids'",
            "trap '' TERM HUP; sleep 600 & echo $! >> pids",
            "set -m; sleep 600 & echo $! >> pids",
            "setsid sleep 600 & echo $! >> pids",
        ]
        .map(Reply::bash),
    );
    results::<4>(&dsh, &[backend, "sandbox.kill_grace_ms=50"]);
    assert_all_ended(&dsh, 4);
}

fn stopping_does_not_wait_out_the_grace_period(backend: &str) {
    let dsh = calling(["true", "sleep 600 & echo $! > pids; kill -STOP $!"].map(Reply::bash));
    let outcome = dsh.run(&["--set", backend, "--set", "sandbox.kill_grace_ms=600000"]).ok();
    assert!(!outcome.err.contains("sandbox"), "{}", outcome.err);
    assert_all_ended(&dsh, 1);
}

fn a_command_has_its_own_session_and_no_terminal(backend: &str) {
    let dsh = calling([Reply::bash("read -a s < /proc/$$/stat; echo $((s[5] == $$)) ${s[6]}")]);
    assert_eq!(results(&dsh, &[backend]), ["1 0\n"]);
}

fn a_time_out_sends_term_and_keeps_the_output(backend: &str) {
    let dsh =
        calling([timed("trap 'echo cleaned; exit 7' TERM; echo begun; sleep 600 & echo $! > pids; wait")]);
    let [result] = results(&dsh, &[backend, "sandbox.kill_grace_ms=600000"]);
    assert_has(&result, &["begun\ncleaned\n[timed out after 1500 ms; exit code 7."]);
    assert_eq!(facts(&dsh), [json!({ "exit_code": 7, "signal": null, "timed_out": true })]);
    assert_all_ended(&dsh, 1);
}

fn a_command_that_ignores_term_is_killed(backend: &str) {
    let dsh = calling([Reply::bash("trap '' TERM; echo begun; sleep 600 & echo $! > pids; wait")]);
    let [result] = results(&dsh, &[backend, "sandbox.kill_grace_ms=50", "tool-bash.timeout_ms=1500"]);
    assert_has(&result, &["begun\n[timed out after 1500 ms; killed by signal 9 (KILL)."]);
    assert_eq!(facts(&dsh), [json!({ "exit_code": null, "signal": 9, "timed_out": true })]);
    assert_all_ended(&dsh, 1);
}

fn an_interrupt_during_a_command_leaves_no_child(backend: &str) {
    let dsh = calling([Reply::bash("trap '' TERM; sleep 600 & printf '%s\\n' $$ $! > pids; wait")]);
    let mut running = dsh.start(&["run", "--set", backend, "--set", "sandbox.kill_grace_ms=50", "go"]);
    running.close_stdin();
    until_sleeping(&dsh, 1);
    until("the command's note", || begun(&dsh) == 2);
    running.signal(Signal::INT);
    running.wait().exits(130);
    assert_all_ended(&dsh, 2);
}

fn a_cancelled_command_is_ended_while_dsh_goes_on(backend: &str) {
    // Past the output limit, `bash` cancels its call. The FIFO is open until the command has gone.
    let dsh = calling([
        Reply::bash("mkfifo held; (cat held; echo released > state) & "),
        Reply::bash("trap '' TERM; exec 3> held; sleep 600 & yes"),
        Reply::bash("until [ -s state ]; do sleep 0.01; done; cat state"),
    ]);
    let [_, _, state] =
        results(&dsh, &[backend, "sandbox.kill_grace_ms=50", "tool-bash.max_output_bytes=1000"]);
    assert_eq!(state, "released\n");
}

/// Leaves a daemon that ignores TERM behind a wrapper shell.
const WRAPPED: &str = "sh -c 'trap \"\" TERM; setsid sleep 600 & echo $! >> pids'";

#[track_caller]
fn until_all_ended(dsh: &Dsh) {
    until("the children to end", || running(dsh).is_empty());
}

fn unloading_the_tool_or_the_sandbox_leaves_no_survivor(backend: &str) {
    for row in ["tool-bash", "sandbox"] {
        let dsh = calling([WRAPPED, &format!("{WRAPPED}; echo $$ >> pids; sleep 600")].map(Reply::bash));
        let remote = Remote::start(&dsh, &["--set", backend, "--set", "sandbox.kill_grace_ms=50"]);
        let session = remote.call("agents", "create", json!({})).unwrap()["session"].take();
        remote.begin("agents", "run", json!({ "session": session }));
        until_sleeping(&dsh, 3);
        remote.change("unmount", json!({ "id": row })).unwrap();
        until_all_ended(&dsh);
        assert_eq!(remote.row("agents")["state"], "active");
    }
}

fn children_end_with_their_call_unless_it_has_a_lease(backend: &str) {
    let dsh = Dsh::new([]);
    let remote = Remote::start(&dsh, &["--set", backend, "--set", "sandbox.kill_grace_ms=50"]);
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
    until_sleeping(&dsh, 2);
    remote.cancel(holding);
    assert_eq!(remote.end(in_flight).unwrap()["signal"], 15);
    until_all_ended(&dsh);
    assert_has(&remote.end(run("true", lease.as_str())).unwrap_err(), &["no_lease"]);
}

fn killing_dsh_kills_its_commands(backend: &str) {
    let dsh = calling([WRAPPED, &format!("{WRAPPED}; echo $$ >> pids; sleep 600")].map(Reply::bash));
    let mut running = dsh.start(&["run", "--set", backend, "go"]);
    running.close_stdin();
    until_sleeping(&dsh, 3);
    running.signal(Signal::KILL);
    running.wait().exits(-9);
    until_all_ended(&dsh);
}

fn exit_codes_are_told_from_signals(backend: &str) {
    let dsh = calling(["exit 3", "exit 139", "exit 255", "kill -SEGV $$"].map(Reply::bash));
    let endings = ["[exit code 3]", "[exit code 139]", "[exit code 255]", "[killed by signal 11 (SEGV)]"];
    assert_eq!(results(&dsh, &[backend]), endings);
}
