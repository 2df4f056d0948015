//! `/rewind`.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use dsh_tests::{Dsh, Model, Remote, Reply, Session, assert_has, until};
use serde_json::json;

use super::{is_side, last, shown};

/// The scripted model obeys `read FILE`, `write FILE TEXT`, `run COMMAND` and `delegate ORDER`,
/// and answers anything else.
pub fn obedient() -> Dsh {
    Dsh::with(Model::new(|request| {
        let message = request.messages().last().unwrap();
        let order = message["content"].as_str().filter(|_| message["role"] == "user" && !is_side(request));
        match order.and_then(|order| order.split_once(' ')) {
            Some(("run", command)) => Reply::bash(command),
            Some(("read", path)) => Reply::call("read", json!({ "file_path": path })),
            Some(("delegate", order)) => {
                Reply::call("subagent", json!({ "description": "helper", "prompt": order }))
            }
            Some(("write", rest)) => {
                let (path, content) = rest.split_once(' ').unwrap();
                Reply::call("write", json!({ "file_path": path, "content": content }))
            }
            _ => Reply::text("done"),
        }
    }))
}

pub fn after<'a>(remote: &'a Remote, messages: &[&str]) -> Session<'a> {
    let session = Session::create(remote, json!({}));
    messages.iter().for_each(|message| assert_eq!(session.run(message)["outcome"], "done"));
    session
}

/// `-` stands for a file that is not there.
pub fn texts<const N: usize>(dsh: &Dsh, names: [&str; N]) -> [String; N] {
    names.map(|name| fs::read_to_string(dsh.work.join(name)).unwrap_or_else(|_| "-".to_owned()))
}

/// The user messages that the model gets at the next turn, before that turn's own.
fn remembered(dsh: &Dsh, session: &Session) -> Vec<String> {
    session.run("?");
    last(dsh).texts("user").split_last().unwrap().1.to_vec()
}

fn copies(dsh: &Dsh) -> Vec<PathBuf> {
    fs::read_dir(dsh.home.join("rewind")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn both_go_back_and_what_cannot_is_named() {
    let dsh = obedient();
    let bytes = b"\xff\xfe\0 not text\r\n";
    dsh.file("old", bytes);
    dsh.file("large", "x".repeat(101));
    let remote = Remote::start(&dsh, &["--set", "rewind.max_file_bytes=100"]);
    assert_has(&shown(&after(&remote, &[]), "/rewind"), &["no turn"]);
    let turns =
        ["write kept 1", "write old 2", "write sub/new 3", "run touch ran", "write large 5", "write old 6"];
    let session = after(&remote, &turns);
    assert_has(
        &shown(&session, "/rewind"),
        &["   2  write old 2  [1 file]\n", "   4  run touch ran  [1 file]\n"],
    );
    for (line, error) in [("/rewind 7", "1 to 6"), ("/rewind x", "no turn `x`"), ("/rewind 2 all", "usage")] {
        assert_has(&session.slash(line).unwrap_err(), &[error]);
    }

    let effect = session.slash("/rewind 2").unwrap();
    let expected = "Took the conversation and 3 files back to before turn 2.\n  old (restored)\n  ran (removed)\n  sub/new (removed)\n\
        Not undone:\n  large: it was too large to keep\n  the command `touch ran`, beyond the workspace's files\n\
        To get the files back as they were just now: /rewind undo 1";
    assert_eq!([&effect["text"], &effect["draft"]], [expected, "write old 2"]);
    assert_eq!(fs::read(dsh.work.join("old")).unwrap(), bytes);
    assert_eq!(texts(&dsh, ["kept", "sub/new", "large", "ran"]), ["1", "-", "5", "-"]);
    let told = remembered(&dsh, &session);
    assert_eq!((told.len(), told[0].as_str()), (2, "write kept 1"));
    assert_has(&told[1], &["Not undone:\n  large: it was too large to keep\n  the command `touch ran`"]);
    assert_eq!(shown(&session, "/rewind").matches("[rewound]").count(), 5);
    let private = |path: &PathBuf| path.metadata().unwrap().permissions().mode() & 0o077 == 0;
    assert!(private(&dsh.home.join("rewind")) && copies(&dsh).iter().all(private));
}

#[test]
fn either_goes_back_alone_and_the_model_is_told_of_files() {
    let dsh = obedient();
    let remote = Remote::start(&dsh, &[]);
    let session = after(&remote, &["write a 1", "write a 2"]);
    shown(&session, "/rewind 2 files");
    let told = remembered(&dsh, &session);
    assert_eq!((told.len(), &texts(&dsh, ["a"])[0][..]), (3, "1"));
    assert_has(&told[2], &["undone", "write a 2", "a (restored)"]);

    assert_has(&shown(&session, "/rewind 1 conversation"), &["Left as they are:\n  a"]);
    let told = remembered(&dsh, &session);
    assert_eq!((told.len(), &texts(&dsh, ["a"])[0][..]), (1, "1"));
    assert_has(&told[0], &["keep their later changes:\n  a"]);
}

#[test]
fn the_model_is_told_of_commands_and_subagents_whatever_goes_back_without_checkpoints() {
    for scope in ["both", "conversation", "files"] {
        let dsh = obedient();
        let remote = Remote::start(&dsh, &["--set", "rewind.checkpoints=false"]);
        let turns =
            ["delegate write early 1", "run touch ran", "delegate write sub 1", "delegate run touch x"];
        let session = after(&remote, &turns);
        let effects = [
            "the command `touch ran`",
            "sub: changed by the subagent \"helper\"",
            "the command `touch x`, by the subagent \"helper\"",
        ];
        assert_has(&shown(&session, &format!("/rewind 2 {scope}")), &effects);
        let told = remembered(&dsh, &session).pop().unwrap();
        assert_has(&told, &effects);
        assert!(!told.contains("early"), "{told}");
    }
}

#[test]
fn a_change_by_the_user_stops_everything_unless_it_is_skipped() {
    let dsh = obedient();
    symlink("between", dsh.work.join("link")).unwrap();
    let remote = Remote::start(&dsh, &[]);
    let session = after(&remote, &["write plain 1", "write later 1", "write gone 1", "write link 1"]);
    dsh.file("between", "mine");
    session.run("read between");
    session.run("write sub/../between 2");
    dsh.file("later", "mine");
    fs::remove_file(dsh.work.join("gone")).unwrap();

    let (events, names) = (dsh.events().len(), ["plain", "later", "between", "gone"]);
    let error = session.slash("/rewind 1").unwrap_err();
    assert_has(&error, &["later: changed since", "between: changed between two", "/rewind 1 both skip"]);
    assert_eq!(texts(&dsh, names), ["1", "mine", "2", "-"]);
    assert_eq!(dsh.events().len(), events);

    assert_has(&shown(&session, "/rewind 1 both skip"), &["plain (removed)", "Left as they are:\n  between"]);
    assert_eq!(texts(&dsh, names), ["-", "mine", "2", "-"]);
    assert_has(&remembered(&dsh, &session)[0], &["between: changed between two", "later: changed since"]);
    shown(&session, "/rewind 6");
    assert_eq!(texts(&dsh, names), ["1", "mine", "mine", "-"]);
}

#[test]
fn it_works_across_compactions_clears_and_rewinds_and_in_a_copy_of_the_session() {
    let dsh = obedient();
    let remote = Remote::start(&dsh, &[]);
    let session = after(&remote, &["write a 1", "write a 2", "write a 3"]);
    assert_has(&shown(&session, "/compact"), &["Replaced"]);
    session.run("write a 4");
    session.call("clear");
    session.run("write a 5");
    let check = |session: &Session, turn: u64, text: &str| {
        shown(session, &format!("/rewind {turn}"));
        assert_eq!(texts(&dsh, ["a"]), [text]);
        remembered(&dsh, session)
    };
    assert_eq!(check(&session, 3, "2"), ["write a 1", "write a 2"]);
    assert_has(&check(&session, 4, "3").concat(), &["replaced by this summary", "write a 3"]);
    assert_eq!(check(&session, 1, "-").len(), 0);

    let id = session.id.as_str().unwrap().to_owned();
    remote.finish().ok();
    dsh.file(
        dsh.home.join("sessions/copy.jsonl"),
        fs::read_to_string(&dsh.logs()[0]).unwrap().replace(&id, "copy"),
    );
    let remote = Remote::start(&dsh, &[]);
    let copy = Session::resume(&remote, &json!("copy"));
    assert_eq!(remembered(&dsh, &copy), ["?"]);
    assert_eq!(check(&copy, 5, "4").len(), 0);
    assert_eq!(check(&copy, 2, "1"), ["write a 1"]);
}

#[test]
fn old_copies_go_and_a_missing_or_damaged_one_is_never_written_back() {
    let dsh = obedient();
    let aged = |name: &str, bytes: usize, days: u64| {
        let path = dsh.file(dsh.home.join("rewind").join(name), vec![0; bytes]);
        let time = SystemTime::now() - Duration::from_secs(days * 86_400);
        File::open(&path).unwrap().set_modified(time).unwrap();
        path
    };
    let (young, surplus, old) = (aged("young", 600, 1), aged("surplus", 600, 2), aged("old", 0, 31));
    dsh.file("a", "first");
    dsh.file("b", "second");
    let remote = Remote::start(&dsh, &["--set", "rewind.max_total_bytes=1000"]);
    let session = after(&remote, &["write a 1", "write b 2"]);
    assert_eq!([&young, &surplus, &old].map(|path| path.exists()), [true, false, false]);

    let copy_of =
        |text: &str| copies(&dsh).into_iter().find(|copy| fs::read(copy).unwrap() == text.as_bytes());
    fs::remove_file(copy_of("first").unwrap()).unwrap();
    fs::write(copy_of("second").unwrap(), "sec").unwrap();
    assert_has(&shown(&session, "/rewind 1"), &["a: its copy is no longer kept", "b: its copy is damaged"]);
    assert_eq!(texts(&dsh, ["a", "b"]), ["1", "2"]);
    assert_has(&remembered(&dsh, &session)[0], &["a: its copy is no longer kept", "b: its copy is damaged"]);

    let old = aged("old", 0, 31);
    dsh.invoke(&["run", "write a 3"]).ok();
    assert!(young.exists() && !old.exists(), "age alone is enough");
}

#[test]
fn a_running_turn_is_not_rewound() {
    let dsh = Dsh::new([Reply::raw([""]).then_hang()]);
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    session.send("run", "go");
    until("the request", || !dsh.requests().is_empty());
    assert_has(&session.slash("/rewind 1").unwrap_err(), &["a turn is running"]);
    let event = json!({ "session": session.id, "type": "context.rewind", "data": { "before": 1 } });
    assert_has(&remote.call("log", "append", event).unwrap_err(), &["while a turn is running"]);
}

#[test]
fn a_log_whose_calls_have_no_kind_is_rewound_alike() {
    let dsh = obedient();
    let first = Remote::start(&dsh, &["--set", "rewind.checkpoints=false"]);
    let id = after(&first, &["write a 1", "write a 2", "run true"]).id;
    first.finish().ok();
    let log = fs::read_to_string(&dsh.logs()[0]).unwrap();
    assert_has(&log, &[r#","kind":"edit""#]);
    let old_log = log.replace(r#","kind":"edit""#, "").replace(r#","kind":"command""#, "");
    fs::write(&dsh.logs()[0], old_log).unwrap();

    let second = Remote::start(&dsh, &[]);
    assert_eq!(
        shown(&Session::resume(&second, &id), "/rewind 2"),
        "Took the conversation and 1 file back to before turn 2.\n  a (restored)\nNot undone:\n  \
         what commands did to files, since turn 3 has no checkpoint: none was made\n  the command `true`\n\
         To get the files back as they were just now: /rewind undo 1"
    );
}
