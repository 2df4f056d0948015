//! Which back end is used, and what happens with none.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use dsh_tests::{Dsh, Machine, Reply, assert_has};

use super::{calling, content, decisions, results, user};

/// Puts a `bwrap` first on the PATH that fails as it does in many containers, and notes each try.
fn break_bubblewrap(dsh: &mut Dsh, folder: &str) {
    let tries = dsh.work.with_file_name("tries");
    let script =
        format!("#!/bin/sh\necho >> {tries:?}; echo 'bwrap: No permissions to create namespace'; exit 1");
    let program = dsh.file(format!("{folder}/bwrap"), script);
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    dsh.set(
        "PATH",
        format!("{}:{}", program.parent().unwrap().canonicalize().unwrap().display(), dsh.env["PATH"]),
    );
}

/// What `dsh doctor` says, however its lines are broken.
#[track_caller]
fn examine(dsh: &Dsh, code: i32) -> String {
    dsh.invoke(&["doctor"]).exits(code).out.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_failing_bubblewrap_is_probed_once_when_needed_and_landlock_takes_over() {
    let mut dsh = Dsh::new([
        Reply::text("hi"),
        Reply::bash("touch in"),
        Reply::bash("touch ../out"),
        Reply::text("done"),
    ]);
    break_bubblewrap(&mut dsh, "../bin");
    dsh.run(&[]).ok();
    assert_eq!(content(&dsh, "../tries"), None);
    assert_has(&results::<2>(&dsh, &[])[1], &["Permission denied", "The sandbox refused"]);
    assert_eq!(
        ["in", "../out", "../tries"].map(|path| content(&dsh, path)),
        [Some("".into()), None, Some("\n".into())]
    );
    let report = examine(&dsh, 0);
    assert_has(
        &report,
        &[
            "No permissions to create",
            "Landlock enforces: a ban on writes",
            "not enforced: hiding of other processes",
        ],
    );
}

#[test]
#[ignore = "needs user namespaces; scripts/test-all runs it"]
fn needs_namespaces_to_show_what_an_old_kernel_cannot_enforce() {
    Machine::OldKernel.enter();
    let dsh = Dsh::new([]);
    dsh.configure("[plugins.sandbox.config]\nbackend = 'landlock'\nnetwork = false");
    let report = examine(&dsh, 0);
    let (held, open) = report.split_once("not enforced:").unwrap();
    assert_has(held, &["a ban on the network", "a ban on connecting to Unix sockets", "reading secrets"]);
    assert_has(open, &["datagrams", "signals to other processes (needs Linux 6.12)", "changing modes"]);
}

#[test]
#[ignore = "needs bubblewrap; scripts/test-all runs it"]
fn needs_bubblewrap_to_be_tried_again_after_a_failure() {
    let mut dsh = calling(["echo one", "echo two"].map(Reply::bash));
    break_bubblewrap(&mut dsh, "../bin");
    let marker = dsh.work.with_file_name("failed");
    let script =
        format!("#!/bin/sh\n[ -e {marker:?} ] && exec /usr/bin/bwrap \"$@\"; : > {marker:?}; exit 1");
    dsh.file("../bin/bwrap", script);
    let [first, second] = results(&dsh, &["sandbox.backend=bubblewrap"]);
    assert_has(&first, &["cannot be confined"]);
    assert_eq!(second, "two\n");
}

#[test]
fn a_bwrap_that_a_tool_could_have_written_is_not_run() {
    let mut dsh = calling([Reply::bash("echo ran")]);
    break_bubblewrap(&mut dsh, "bin");
    assert_eq!((results(&dsh, &[]), content(&dsh, "../tries")), (["ran\n".to_owned()], None));
}

#[test]
fn with_no_back_end_commands_need_approval_and_the_user_is_told_why() {
    let mut dsh = calling(["touch one", "touch two"].map(Reply::bash));
    break_bubblewrap(&mut dsh, "../bin");
    dsh.configure(&(user(&["no", "once"]) + "[plugins.sandbox.config]\nbackend = 'bubblewrap'"));
    let why = "bubblewrap fails: bwrap: No permissions";
    assert_has(&dsh.run(&[]).ok().err, &["each command needs approval", why, "--sandbox full-access"]);
    assert_has(&dsh.asked()[0].to_string(), &["outside the sandbox?", "touch one", why]);
    assert_eq!(["one", "two"].map(|path| content(&dsh, path).is_some()), [false, true]);
    assert_eq!(decisions(&dsh), ["user false", "user true"]);
    assert_has(&examine(&dsh, 1), &["each command needs approval", "not tried, since it needs"]);
}

#[test]
#[ignore = "needs bubblewrap; scripts/test-all runs it"]
fn needs_bubblewrap_to_be_the_first_choice() {
    assert_has(&examine(&Dsh::new([]), 0), &["bubblewrap enforces"]);
}
