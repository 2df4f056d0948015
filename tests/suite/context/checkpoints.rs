//! Checkpoints, `/diff`, `/review`, worktrees and moved projects.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use dsh_tests::{Dsh, Model, Remote, Reply, Session, assert_has, until};
use serde_json::{Value, json};

use super::rewind::{after, obedient, texts};
use super::{last, shown};

#[track_caller]
fn shell(folder: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let output = command.output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn commit_all(dsh: &Dsh) {
    let identity = "git config user.name Ada; git config user.email ada@example.invalid";
    shell(&dsh.work, &format!("git init -q; {identity}; git add -A; git commit -qm first"));
}

/// Each path with its kind, mode, link target and content.
fn tree(dsh: &Dsh) -> String {
    shell(&dsh.work, "find . -printf '%p %y %m %l\\n' | sort; find . -type f -exec cksum {} + | sort")
}

fn changes(remote: &Remote, session: &Session, method: &str, payload: Value) -> Result<Value, String> {
    let context = json!({ "session": session.id, "cwd": session.cwd });
    remote.end(
        remote.request(
            json!({ "service": "changes", "method": method, "payload": payload, "context": context }),
        ),
    )
}

#[test]
fn all_that_a_command_and_a_subagent_did_goes_back_without_a_repository() {
    let dsh = obedient();
    for name in ["edited", "gone", "script", "folder/deep/file", "becomes-folder", "by-subagent", "frozen"] {
        dsh.file(name, "one\r\n");
    }
    shell(&dsh.work, "chmod 700 gone; chmod 444 frozen; ln -s edited link; mkdir empty");
    let before = tree(&dsh);
    let remote = Remote::start(&dsh, &[]);
    let turns = [
        "run sed -i s/one/two/ edited frozen; rm gone; chmod +x script; ln -sf script link; rmdir empty",
        "run rm -r folder becomes-folder; ln -s .. folder; mkdir -p becomes-folder/new; touch becomes-folder/new/x",
        "delegate run echo two > by-subagent",
        "write script three",
    ];
    let session = after(&remote, &turns);
    assert_eq!(texts(&dsh, ["edited", "by-subagent", "script"]), ["two\r\n", "two\n", "three"]);
    let changed = tree(&dsh);
    session.run("nothing");
    assert_has(&shown(&session, "/rewind 1 files"), &["edited (restored)", "beyond the workspace's files"]);
    assert_eq!(tree(&dsh), before);
    shown(&session, "/rewind 5 files");
    assert_eq!(tree(&dsh), changed, "a rewind can be undone");
}

#[test]
fn a_clean_repository_is_neither_copied_nor_changed_and_none_of_its_programs_runs() {
    for version in [2, 4] {
        let dsh = obedient();
        for number in 0..300 {
            let file = dsh.file(format!("src/file{number}"), format!("one {number}\n"));
            fs::File::open(file).unwrap().set_modified(SystemTime::now() - Duration::from_secs(9)).unwrap();
        }
        dsh.file(".gitattributes", "*.up filter=up\n*.crlf eol=crlf\n");
        dsh.file(".gitignore", "*.log\n");
        dsh.file("a.up", "one\n");
        dsh.file("a.crlf", "one\r\n");
        dsh.file("forced.log", "one\n");
        shell(&dsh.work, "git init -q; git config filter.up.clean 'tr a-z A-Z'; git add -f forced.log");
        commit_all(&dsh);
        let ran = dsh.home.join("ran");
        let trap = format!("'touch {}; cat'", ran.display());
        shell(&dsh.work, &format!("git update-index --index-version {version}"));
        shell(
            &dsh.work,
            &format!(
                "for key in core.fsmonitor filter.up.clean filter.up.smudge; do git config $key {trap}; done"
            ),
        );
        shell(&dsh.work, "mkdir nested; cd nested; git init -q; echo one > inner.log");
        let before = tree(&dsh);

        let remote = Remote::start(&dsh, &[]);
        let session = after(
            &remote,
            &["run sed -i s/one/two/ src/file7 a.* forced.log nested/inner.log; rm src/file8"],
        );
        let copies: usize =
            shell(&dsh.home, "find checkpoints/*/objects -type f | wc -l").trim().parse().unwrap();
        assert!(copies < 20, "{copies} copies");
        assert_has(&shown(&session, "/rewind 1"), &["6 files"]);
        assert_eq!(tree(&dsh), before);
        assert!(!ran.exists());
    }
}

#[test]
fn ignored_and_hidden_files_are_left_alone_whatever_becomes_of_the_rules() {
    let dsh = obedient();
    dsh.file(".gitignore", "\u{feff}build/\r\n");
    dsh.file("build/out", "ignored-walrus");
    dsh.file("secret", "hidden-walrus");
    dsh.file("plain", "one");
    symlink(
        dsh.file(dsh.home.join("outside/file"), "outside-walrus").parent().unwrap(),
        dsh.work.join("out"),
    )
    .unwrap();
    let remote = Remote::start(&dsh, &["--set", "sandbox.hidden=['secret']"]);
    let session = after(&remote, &["run echo plain > .gitignore; echo two > plain; echo new > build/new"]);
    assert_eq!(shell(&dsh.home, "grep -rl walrus checkpoints rewind | xargs -r cat"), "ignored-walrus");
    assert_has(&shown(&session, "/rewind 1"), &["2 files"]);
    assert_eq!(texts(&dsh, ["build/out", "build/new", "plain"]), ["ignored-walrus", "new\n", "one"]);
}

#[test]
fn the_users_later_changes_are_protected_unless_forced() {
    let dsh = obedient();
    dsh.file("a", "one");
    let remote = Remote::start(&dsh, &[]);
    let session = after(&remote, &["run echo two > a; echo new > b"]);
    dsh.file("a", "mine");
    dsh.file("untouched", "mine");
    session.run("run echo more >> b");
    assert_has(&session.slash("/rewind 1").unwrap_err(), &["a: changed since", "/rewind 1 both force"]);
    assert_eq!(texts(&dsh, ["a", "b"]), ["mine", "new\nmore\n"]);
    shown(&session, "/rewind 1 force");
    assert_eq!(texts(&dsh, ["a", "b", "untouched"]), ["one", "-", "mine"]);
}

#[test]
fn what_the_user_did_while_a_command_ran_is_previewed_and_can_be_got_back() {
    let dsh = obedient();
    dsh.file("notes", "old");
    dsh.file("scrap", "old");
    let remote = Remote::start(&dsh, &[]);
    let session = after(&remote, &[]);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            until("the command", || dsh.work.join("began").exists());
            dsh.file("notes", "mine");
            fs::remove_file(dsh.work.join("scrap")).unwrap();
            fs::remove_file(dsh.work.join("began")).unwrap();
        });
        session.run("run touch made began; while test -e began; do sleep 0.02; done");
    });
    let files = || texts(&dsh, ["made", "notes", "scrap"]);
    assert_has(&session.slash("/rewind undo").unwrap_err(), &["no rewind has changed a file"]);
    let preview = shown(&session, "/rewind 1 preview");
    assert_has(
        &preview,
        &["3 files would change", "made (remove)", "notes (overwrite)", "scrap (bring back)"],
    );
    assert_eq!(files(), ["", "mine", "-"]);

    // An earlier revert can be undone after a later rewind, each for its own files.
    changes(&remote, &session, "revert", json!({ "path": "notes" })).unwrap();
    assert_has(&shown(&session, "/rewind 1"), &["/rewind undo 2"]);
    assert_eq!(files(), ["-", "old", "old"]);
    assert_has(&shown(&session, "/rewind undo 1"), &["Got back 1 file."]);
    assert_eq!(files(), ["-", "mine", "old"]);

    dsh.file("scrap", "later");
    assert_has(&session.slash("/rewind undo 2").unwrap_err(), &["scrap", "/rewind undo 2 force"]);
    shown(&session, "/rewind undo 2 force");
    assert_eq!(files(), ["", "mine", "-"]);
    shown(&session, "/rewind undo");
    assert_eq!(files(), ["-", "mine", "later"]);
    assert_has(&session.slash("/rewind undo 9").unwrap_err(), &["1 to 5"]);
}

#[test]
fn not_even_force_overwrites_a_file_of_which_no_copy_can_be_kept() {
    let dsh = obedient();
    dsh.file("a", "one");
    let remote = Remote::start(&dsh, &["--set", "rewind.max_file_bytes=10"]);
    let session = after(&remote, &["run echo two > a; echo new > b"]);
    dsh.file("a", "mine, and too large");
    assert_has(&shown(&session, "/rewind 1 files force"), &["a: what is there now could not be got back"]);
    assert_eq!(texts(&dsh, ["a", "b"]), ["mine, and too large", "-"]);

    // A file in the folder's place stands for a full disk.
    let other = after(&remote, &["write c new"]);
    fs::remove_dir_all(dsh.home.join("rewind")).unwrap();
    fs::write(dsh.home.join("rewind"), "").unwrap();
    assert_has(&other.slash("/rewind 1").unwrap_err(), &["no copy of c could be kept"]);
    assert_eq!(texts(&dsh, ["c"]), ["new"]);
}

#[test]
fn an_export_is_the_users_file_which_no_rewind_removes() {
    let dsh = obedient();
    let remote = Remote::start(&dsh, &[]);
    let session = after(&remote, &["write a new"]);
    shown(&session, "/export talk.md");
    assert!(!shown(&session, "/diff all").contains("talk.md"));
    shown(&session, "/rewind 1");
    assert!(dsh.work.join("talk.md").exists() && !dsh.work.join("a").exists());
}

#[test]
fn two_sessions_in_one_workspace_each_undo_only_their_own_changes() {
    let dsh = obedient();
    for name in ["a", "b", "both"] {
        dsh.file(name, "old\n");
    }
    let remote = Remote::start(&dsh, &[]);
    let first = after(&remote, &["run echo first | tee a both"]);
    let second = after(&remote, &["run echo second | tee b both"]);
    assert_has(&first.slash("/rewind 1").unwrap_err(), &["both: changed since"]);
    shown(&second, "/rewind 1");
    assert_eq!(texts(&dsh, ["a", "b", "both"]), ["first\n", "old\n", "first\n"]);
    shown(&first, "/rewind 1");
    assert_eq!(texts(&dsh, ["a", "b", "both"]), ["old\n"; 3]);
}

#[test]
fn what_somebody_changes_while_the_model_thinks_is_shown_but_not_undone() {
    let notes = Arc::new(OnceLock::new());
    let path = Arc::clone(&notes);
    let dsh = Dsh::with(Model::new(move |request| {
        if request.results().is_empty() {
            return Reply::bash("echo new > a");
        }
        // The file's time must be clear of both the command and the reply.
        std::thread::sleep(Duration::from_millis(50));
        fs::write(path.get().unwrap(), "mine\n").unwrap();
        std::thread::sleep(Duration::from_millis(50));
        Reply::text("done")
    }));
    notes.set(dsh.file("notes", "old\n")).unwrap();
    let remote = Remote::start(&dsh, &[]);
    let session = after(&remote, &["go"]);
    assert_has(&shown(&session, "/diff"), &["+new\n", "-old\n+mine\n"]);
    assert_has(&shown(&session, "/rewind 1"), &["Left as they are:\n  notes: changed while none"]);
    assert_eq!(texts(&dsh, ["a", "notes"]), ["-", "mine\n"]);
}

#[test]
fn a_turn_that_is_running_cancelled_or_killed_has_its_changes() {
    for is_killed in [false, true] {
        let dsh = Dsh::new([Reply::bash("echo new > a"), Reply::raw([""]).then_hang()]);
        let remote = Remote::start(&dsh, &[]);
        let session = Session::create(&remote, json!({}));
        let id = session.id.clone();
        session.send("run", "go");
        until("the second request", || dsh.requests().len() == 2);
        assert_has(&shown(&session, "/diff"), &["+new\n"]);
        if is_killed {
            shell(&dsh.work, &format!("kill -9 {}", remote.pid()));
        } else {
            session.call("cancel");
            until("the comparison", || !dsh.events_of("rewind.compared").is_empty());
        }
        remote.finish();
        let remote = Remote::start(&dsh, &[]);
        assert_has(&shown(&Session::resume(&remote, &id), "/rewind 1"), &["a (removed)"]);
    }
}

#[test]
fn a_rewind_that_a_kill_cuts_short_can_be_run_again() {
    let dsh = obedient();
    shell(&dsh.work, "for name in $(seq 100 200); do echo $name > $name; chmod 750 $name; done");
    let before = tree(&dsh);
    let remote = Remote::start(&dsh, &[]);
    let session = after(&remote, &["run rm *"]);
    let id = session.id.clone();
    let listed = remote.call("host", "list", json!({ "point": "slash" })).unwrap();
    let entry = &listed.as_array().unwrap().iter().find(|entry| entry["name"] == "rewind").unwrap()["id"];
    let context = json!({ "session": id, "cwd": session.cwd });
    remote
        .request(json!({ "entry": entry, "method": "run", "payload": { "args": "1" }, "context": context }));
    until("the first file", || dsh.work.join("100").exists());
    shell(&dsh.work, &format!("kill -9 {}", remote.pid()));
    remote.finish();
    let remote = Remote::start(&dsh, &[]);
    shown(&Session::resume(&remote, &id), "/rewind 1");
    assert_eq!(tree(&dsh), before);
}

#[test]
fn a_workspace_past_a_limit_says_that_it_has_no_checkpoint() {
    for limit in ["max_workspace_files", "max_workspace_bytes"] {
        let dsh = obedient();
        dsh.file("a", "one");
        dsh.file("b", "one");
        let outcome = dsh.invoke(&["run", "--set", &format!("rewind.{limit}=1"), "run rm a"]).ok();
        assert_has(&outcome.err, &["No checkpoint", limit]);
    }
    let mut dsh = obedient();
    dsh.set("HOME", dsh.work.to_str().unwrap().to_owned());
    let remote = Remote::start(&dsh, &[]);
    let session = after(&remote, &["run touch a"]);
    assert_has(&shown(&session, "/diff"), &["are missing", "home folder"]);
    assert_has(&shown(&session, "/rewind 1"), &["turn 1 has no checkpoint", "home folder"]);
}

#[test]
fn only_a_turn_that_may_change_something_has_a_checkpoint_and_it_goes_with_its_session() {
    let dsh = obedient();
    dsh.file("a", "private-walrus");
    dsh.file("b", "private-walrus too");
    dsh.invoke(&["run", "read a"]).ok();
    assert!(!dsh.home.join("checkpoints").exists());
    dsh.invoke(&["run", "--continue", "run rm a"]).ok();
    let kept = || shell(&dsh.home, "grep -rl walrus checkpoints rewind | wc -l");
    assert_eq!(kept(), "2\n");
    dsh.invoke(&["session", "delete", dsh.events_of("session.start")[0]["data"]["id"].as_str().unwrap()])
        .ok();
    assert_eq!(kept(), "0\n");
}

#[test]
fn diffs_apply_and_have_gits_counts_and_one_file_can_be_reverted() {
    let dsh = obedient();
    dsh.file("long", (1..=40).map(|line| format!("{line}\n")).collect::<String>());
    dsh.file("gone", "-- a\nlone\rreturn\r\nno end");
    commit_all(&dsh);
    let remote = Remote::start(&dsh, &[]);
    let turns =
        ["run sed -i '2d;20s/$/x/;38a++ more' long; chmod +x long; rm gone", "write new text", "run true"];
    let session = after(&remote, &turns);

    let listed = changes(&remote, &session, "list", json!({ "turn": 1 })).unwrap();
    let row = |file: &Value| {
        format!("{}\t{}\t{}\n", file["added"], file["removed"], file["path"].as_str().unwrap())
    };
    let rows: String = listed["files"].as_array().unwrap().iter().map(row).collect();
    assert_eq!(rows, shell(&dsh.work, "git diff --numstat"));
    let latest = session.slash("/diff").unwrap();
    assert_eq!(latest["view"]["title"], "Turn 2: 1 file, +1 -0");
    let text = "new file mode 100644\n@@ -0,0 +1 @@\n+text\n\\ No newline at end of file\n";
    assert_eq!(latest["view"]["parts"], json!([{ "type": "diff", "path": "new", "text": text }]));
    assert_eq!(changes(&remote, &session, "diff", json!({ "path": "new" })).unwrap()["text"], latest["text"]);
    assert_eq!(shown(&session, "/diff 3"), "Turn 3 has changed no file.");
    assert_has(&session.slash("/diff 9").unwrap_err(), &["1 to 3"]);
    let patch = dsh.file(dsh.home.join("patch"), shown(&session, "/diff all"));

    dsh.file("new", "mine");
    assert_has(
        &changes(&remote, &session, "revert", json!({ "path": "new" })).unwrap_err(),
        &["changed since"],
    );
    changes(&remote, &session, "revert", json!({ "path": "new", "force": true })).unwrap();
    assert_eq!(texts(&dsh, ["new", "gone"]), ["-", "-"]);
    assert!(!shown(&session, "/diff all").contains("b/new"));
    assert!(dsh.work.join("long").metadata().unwrap().permissions().mode() & 0o100 != 0);

    dsh.file("new", "text");
    assert_eq!(shell(&dsh.work, &format!("git apply -R {}; git status --porcelain", patch.display())), "");
}

#[test]
fn a_reviewer_gets_the_diff_and_can_change_nothing() {
    let write = Reply::call("write", json!({ "file_path": "b", "content": "x" }));
    let script = [
        Reply::bash("echo walrus > a"),
        Reply::text("done"),
        write,
        Reply::text("a typo"),
        Reply::bash("touch c"),
        Reply::text("done"),
    ];
    let dsh = Dsh::new(script);
    let remote = Remote::start(&dsh, &[]);
    let session = after(&remote, &["go"]);
    assert_eq!(shown(&session, "/review"), "a typo");
    assert_has(&last(&dsh).texts("user").concat(), &["+walrus"]);
    assert_has(&last(&dsh).results()[0], &["a review changes nothing"]);
    session.run("mend it");
    assert_has(&last(&dsh).texts("user").concat(), &["a typo"]);
    assert_eq!(texts(&dsh, ["b", "c"]), ["-", ""]);
}

#[test]
fn a_worktree_is_removed_only_if_nothing_would_be_lost() {
    let dsh = obedient();
    assert_has(&dsh.invoke(&["run", "--worktree", "hello"]).exits(2).err, &["needs a git repository"]);
    dsh.file("a", "one");
    dsh.file(".gitignore", "*.log\n");
    commit_all(&dsh);
    let left = || shell(&dsh.work, "git worktree list | wc -l; git branch | wc -l; git status --porcelain");
    assert_has(&dsh.invoke(&["run", "--worktree", "run git status"]).ok().err, &["removed the worktree"]);
    assert_eq!(left(), "1\n1\n");
    let work = [
        ("run echo two > a", "not committed"),
        ("write new text", "not committed"),
        ("run touch a.log", "git ignores"),
        ("run echo two > a; git commit -qam second", "not merged"),
        ("run git update-index --assume-unchanged a; echo two > a", "not to look at"),
    ];
    for (task, why) in work {
        assert_has(&dsh.invoke(&["run", "--worktree", task]).ok().err, &[".dsh/worktrees/", why]);
    }
    assert_eq!(left(), "6\n6\n");
    assert_eq!(texts(&dsh, ["a", "new"]), ["one", "-"]);
}

#[test]
fn a_subagent_commits_in_a_worktree_of_its_own() {
    let delegate =
        || Reply::call("subagent", json!({ "description": "try", "prompt": "go", "worktree": true }));
    let done = || Reply::text("done");
    let commit = Reply::bash("echo two > a; git commit -qam second");
    let dsh = Dsh::new([delegate(), Reply::bash("git status"), done(), delegate(), commit, done(), done()]);
    dsh.file("a", "one");
    commit_all(&dsh);
    dsh.run(&[]).ok();
    let results = dsh.results();
    assert_eq!(results[0], "done");
    assert_has(&results[1], &["The work is in the worktree", "not merged"]);
    assert_eq!(
        shell(&dsh.work, "cat a .dsh/worktrees/*/a; git status --porcelain; git branch | wc -l"),
        "onetwo\n2\n"
    );
}

#[test]
fn a_session_and_its_rewind_follow_a_moved_project() {
    let mut dsh = obedient();
    dsh.file("a", "one");
    dsh.invoke(&["run", "run echo two > a"]).ok();
    dsh.invoke(&["run", "--continue", "write b new"]).ok();
    let id = dsh.events_of("session.start")[0]["data"]["id"].as_str().unwrap().to_owned();
    let renamed = dsh.work.with_file_name("renamed");
    fs::rename(&dsh.work, &renamed).unwrap();
    dsh.work = renamed;
    dsh.invoke(&["run", "--continue", "run touch c"]).ok();
    dsh.invoke(&["run", "--resume", &id, "hello"]).ok();
    assert_has(&last(&dsh).texts("user").concat(), &["write b new", "run touch c"]);
    assert_eq!(dsh.logs().len(), 2);

    // A copy, as on another disk, is not known to be the same project.
    shell(&dsh.work, "cp -a . ../copied; rm -r ../renamed");
    dsh.work = dsh.work.with_file_name("copied");
    let newest =
        |dsh: &Dsh| dsh.logs().iter().max().unwrap().file_stem().unwrap().to_str().unwrap().to_owned();
    let id = newest(&dsh);
    assert_has(&dsh.run(&["--resume", &id]).exits(2).err, &["--here"]);
    dsh.run(&["--resume", &id, "--here"]).ok();
    let remote = Remote::start(&dsh, &[]);
    shown(&Session::resume(&remote, &json!(newest(&dsh))), "/rewind 1");
    assert_eq!(texts(&dsh, ["a", "b", "c"]), ["one", "-", "-"]);
}
