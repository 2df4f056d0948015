//! What only `session-sqlite` meets: another process's write, and a disk with no room for a delete.

use std::process::Command;

use dsh_tests::{assert_has, binary, until};

use super::{Store, converse, log_of};

#[test]
fn a_wait_for_another_process_is_announced() {
    let dsh = Store::Sqlite.echoing();
    converse(&dsh, &["one"]);
    let other = super::schemas::sqlite(&dsh);
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut running = dsh.start(&["run", "two"]);
    running.close_stdin();
    until("the notice", || running.err().contains("another process may be writing it"));
    other.execute_batch("COMMIT").unwrap();
    assert_has(&running.finish().ok().out, &["Noted: two"]);
}

#[test]
#[ignore = "needs bubblewrap; scripts/test-all runs it"]
fn needs_bubblewrap_sessions_are_deleted_on_a_full_disk() {
    let dsh = Store::Sqlite.echoing();
    let mut log = log_of(&dsh, "old");
    for seq in 23..80 {
        let content = format!(r#"[{{"type":"text","text":"{}"}}]"#, "walrus ".repeat(5000));
        log += &format!(r#"{{"seq":{seq},"time":1,"type":"user.message","data":{{"content":{content}}}}}"#);
        log.push('\n');
    }
    dsh.file("old.jsonl", log);
    let script = r#"
        ids="$("$0" session import --new-id old.jsonl) $("$0" session import --new-id old.jsonl)"
        for id in $ids; do
            cat /dev/zero >> "$HOME/sessions/filler" || true
            "$0" session delete "$id"
        done
        "$0" session list
        ! grep -q walrus "$HOME/sessions/sessions.db"
    "#;
    let mut command = Command::new("bwrap");
    command.args(["--dev-bind", "/", "/", "--size", "25000000", "--tmpfs"]).arg(dsh.home.join("sessions"));
    command.args(["sh", "-ec", script]).arg(binary());
    let done = command.current_dir(&dsh.work).env_clear().envs(&dsh.env).output().unwrap();
    let err = String::from_utf8_lossy(&done.stderr);
    assert!(done.status.success(), "{err}");
    assert_has(&err, &["No space left", "There are no sessions."]);
}
