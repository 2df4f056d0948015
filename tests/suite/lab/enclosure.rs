//! `sandbox.enclosure`: sessions that are kept from the user's work and from each other.

use std::fs;
use std::path::{Path, PathBuf};

use dsh_tests::{Dsh, Remote, Reply, Session, assert_has, fixture_row, until};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::points::script_row;

dsh_tests::on_both_back_ends!(
    it_changes_only_its_own_folders_and_sees_no_sibling,
    nothing_goes_past_a_seal,
    its_close_ends_its_processes_and_leaves_nothing,
);

/// `/enclose JSON` gives the session an entry.
const ENCLOSER: &str = r#"
host.command("enclose", "Encloses.", (args, ctx) => {
  host.add("sandbox.enclosure", ctx.context.session, JSON.parse(args));
  return host.list("sandbox.enclosure").then(() => "done");
});"#;

/// A dsh with that script, and a folder in its cache for the copies.
struct Lab {
    remote: Remote,
    copies: TempDir,
}

struct Enclosed<'a> {
    session: Session<'a>,
    folder: PathBuf,
    temp: PathBuf,
}

impl Lab {
    fn start(dsh: &Dsh, config: &str, flags: &[&str]) -> Self {
        dsh.configure(&format!("{config}\n{}", script_row("encloser", ENCLOSER)));
        let cache = Path::new(&dsh.env["DSH_CACHE_DIR"]);
        fs::create_dir_all(cache).unwrap();
        let copies = tempfile::tempdir_in(cache.canonicalize().unwrap()).unwrap();
        Self { remote: Remote::start(dsh, flags), copies }
    }

    fn nest(&self, parent: Option<&Session>, cwd: &Path) -> Session<'_> {
        let parent = parent.map(|parent| json!({ "session": parent.id }));
        Session::create(&self.remote, json!({ "cwd": cwd, "parent": parent }))
    }

    /// A session in a new folder of the cache. `entry` has the fields beside the two folders.
    fn enclose(&self, parent: Option<&Session>, name: &str, mut entry: Value) -> Enclosed<'_> {
        let [folder, temp] = ["work", "temp"].map(|part| self.copies.path().join(name).join(part));
        [&folder, &temp].into_iter().try_for_each(fs::create_dir_all).unwrap();
        let session = self.nest(parent, &folder);
        entry["folder"] = json!(folder);
        entry["temp"] = json!(temp);
        session.slash(&format!("/enclose {entry}")).unwrap();
        Enclosed { session, folder, temp }
    }
}

fn begin(session: &Session, service: &str, method: &str, payload: Value) -> u64 {
    let context = json!({ "session": session.id, "cwd": session.cwd });
    session
        .remote
        .request(json!({ "service": service, "method": method, "payload": payload, "context": context }))
}

fn call(session: &Session, service: &str, method: &str, payload: Value) -> Result<Value, String> {
    session.remote.end(begin(session, service, method, payload))
}

/// What a command prints, and then the sandbox's note. `request` has the other fields of a run.
fn run(session: &Session, script: &str, mut request: Value) -> Result<String, String> {
    request["program"] = json!("bash");
    request["args"] = json!(["-c", script]);
    let id = begin(session, "processes", "run", request);
    let exit = session.remote.end(id)?;
    let pieces = session.remote.items(id).into_iter().chain([exit["note"].clone()]);
    Ok(pieces.filter_map(|piece| piece.as_str().map(str::to_owned)).collect())
}

#[track_caller]
fn bash(session: &Session, script: &str) -> String {
    run(session, script, json!({})).unwrap()
}

fn write(session: &Session, path: &Path, escalate: Option<&str>) -> Result<Value, String> {
    call(session, "files", "write", json!({ "path": path, "data": "bmV3", "escalate": escalate }))
}

/// Whether a file tool and a command can each make a file in the folder.
#[track_caller]
fn can_change(session: &Session, folder: &Path) -> bool {
    let [by_tool, by_command] = ["by-tool", "by-command"].map(|name| folder.join(name));
    let written = write(session, &by_tool, None);
    let said = bash(session, &format!("touch {by_command:?}"));
    let made = [by_tool, by_command].map(|file| fs::remove_file(file).is_ok());
    assert_eq!(made[0], made[1], "{folder:?}: {written:?} {said}");
    made[0]
}

/// Whether a file tool and a command can each read a file that holds `secret`.
#[track_caller]
fn can_read(session: &Session, file: &Path) -> bool {
    assert_eq!(fs::read_to_string(file).unwrap(), "secret");
    let read = call(session, "files", "read", json!({ "path": file }));
    let said = bash(session, &format!("cat {file:?} 2>/dev/null; true"));
    assert_eq!(read.is_ok(), said == "secret", "{file:?}: {read:?} {said}");
    read.is_ok()
}

fn user(answers: &[&str]) -> String {
    fixture_row("user", "agent", "user", &format!("config.answers = {answers:?}"))
}

fn it_changes_only_its_own_folders_and_sees_no_sibling(backend: &str) {
    let dsh = Dsh::new([]);
    let root = dsh.work.parent().unwrap();
    let [added, granted, tests] = ["added", "granted", "tests"].map(|name| root.join(name));
    [&added, &granted, &tests].iter().for_each(|folder| drop(dsh.file(folder.join("file"), "secret")));
    let private = dsh.file("private/file", "secret");
    let settings =
        format!("[plugins.sandbox.config]\nhidden = ['.env', {private:?}]\nwritable = [{added:?}]");
    let lab = Lab::start(&dsh, &settings, &["--set", backend]);
    let parent = lab.nest(None, &dsh.work);
    parent.slash(&format!("/add-dir {}", granted.display())).unwrap();
    bash(&parent, "git init -q");
    let one = lab.enclose(Some(&parent), "one", json!({ "hidden": [tests] }));
    let two = lab.enclose(Some(&parent), "two", json!({}));
    let subagent = lab.nest(Some(&one.session), &one.folder);
    let inner = lab.enclose(Some(&one.session), "inner", json!({}));

    let shared = [&dsh.work, &dsh.work.join(".git"), &added, &granted, &root.join("tmp")];
    for folder in shared {
        assert!(can_change(&parent, folder) && !can_change(&one.session, folder), "{folder:?}");
    }
    for session in [&one.session, &subagent] {
        assert!(can_change(session, &one.folder) && can_change(session, &one.temp));
        assert!(!can_change(session, &two.folder) && !can_change(session, lab.copies.path()));
    }
    assert!(can_change(&inner.session, &inner.folder) && !can_change(&inner.session, &one.folder));

    let [own, env, copied] =
        ["file", "sub/.env", "private/file"].map(|name| dsh.file(one.folder.join(name), "secret"));
    assert!(can_read(&one.session, &own) && can_read(&two.session, &tests.join("file")));
    assert!(!can_read(&two.session, &own) && !can_read(&parent, &own));
    for hidden in [&env, &copied, &private, &tests.join("file")] {
        assert!(!can_read(&subagent, hidden), "{hidden:?}");
    }
    assert!(!can_read(&inner.session, &tests.join("file")));

    // Everyday programs work, with the guard on git and the parent's caches.
    let script = "git rev-parse 2>/dev/null || echo no repository; git init -q; touch a; git add a
        git -c user.name=a -c user.email=a@b commit -qm first; git log --format=%s; pwd -P; realpath $TMPDIR";
    let expected = format!("no repository\nfirst\n{}\n{}\n", two.folder.display(), two.temp.display());
    assert_eq!(bash(&two.session, script), expected);
    assert_has(&bash(&two.session, "git config core.fsmonitor evil"), &["core.fsmonitor"]);
    assert!(!fs::read_to_string(two.folder.join(".git/config")).unwrap().contains("evil"));
    assert_has(&write(&two.session, ".git/hooks/pre-commit".as_ref(), None).unwrap_err(), &["git's hooks"]);
    let caches = "mkdir -p $PIP_CACHE_DIR && touch $PIP_CACHE_DIR/a && echo $PIP_CACHE_DIR";
    assert_eq!(bash(&two.session, caches), bash(&parent, caches));

    let literal = Path::new("/tmp").join(lab.copies.path().file_name().unwrap());
    let written = write(&two.session, &literal, None);
    let said = bash(&two.session, &format!("cat {literal:?} && echo again >{literal:?}"));
    if backend.ends_with("bubblewrap") {
        assert_eq!(said, "new", "{written:?}");
        assert_eq!(fs::read_to_string(two.temp.join(literal.file_name().unwrap())).unwrap(), "again\n");
        assert_eq!(bash(&two.session, &format!("ls {:?}", lab.copies.path())), "two\n");
        // A folder of the real one that nothing needs is not seen, and its name is free.
        let unneeded = tempfile::tempdir_in("/tmp").unwrap();
        let fresh = lab.enclose(Some(&parent), "fresh", json!({}));
        assert_eq!(
            bash(&fresh.session, &format!("test -e {:?} || echo unseen", unneeded.path())),
            "unseen\n"
        );
        write(&fresh.session, &unneeded.path().join("file"), None).unwrap();
        assert_eq!(bash(&fresh.session, &format!("cat {:?}/file", unneeded.path())), "new");
        assert!(!unneeded.path().join("file").exists());
    } else {
        assert_has(&written.unwrap_err(), &["can change only", two.temp.to_str().unwrap()]);
    }
    assert!(!literal.exists());

    parent.slash("/permissions read-only").unwrap();
    assert!(!can_change(&one.session, &one.folder) && can_read(&one.session, &own));
    parent.slash("/permissions default").unwrap();

    // Neither a session that the sandbox knows, nor one that it has yet to see, gets its parent's folders.
    let unseen = lab.enclose(Some(&parent), "unseen", json!({}));
    lab.remote.change("restart", json!({ "id": "encloser" })).unwrap();
    assert!(can_change(&one.session, &one.folder) && !can_change(&one.session, &dsh.work));
    assert_has(&run(&unseen.session, "true", json!({})).unwrap_err(), &["no longer holds it"]);
    assert_has(&write(&unseen.session, &dsh.work.join("new"), None).unwrap_err(), &["no longer holds it"]);
}

fn nothing_goes_past_a_seal(backend: &str) {
    let dsh = Dsh::new([]);
    let lab = Lab::start(&dsh, &user(&["once"; 4]), &["--set", backend]);
    let sealed = lab.enclose(None, "sealed", json!({ "sealed": true }));
    let inner = lab.enclose(Some(&sealed.session), "inner", json!({}));
    let outside = dsh.work.join("new");
    let touch = format!("touch {outside:?}");
    for Enclosed { session, temp, .. } in [&sealed, &inner] {
        let asked = json!({ "action": "fetch", "subject": "a page", "beyond": true });
        let refusals = [
            run(session, &touch, json!({ "escalate": "it must" })).unwrap_err(),
            run(session, &touch, json!({ "grant": dsh.work })).unwrap_err(),
            write(session, &outside, Some("it must")).unwrap_err(),
            bash(session, &touch),
            call(session, "approval", "decide", asked).unwrap().to_string(),
        ];
        refusals.iter().for_each(|said| assert_has(said, &["Nothing can go past this session's sandbox"]));
        // Process pools need shared memory.
        assert_eq!(bash(session, "file=$(mktemp -p /dev/shm) && rm $file && echo made"), "made\n");
        let cache = bash(session, "mkdir -p $PIP_CACHE_DIR && echo $PIP_CACHE_DIR");
        assert!(Path::new(&cache).starts_with(temp), "{cache}");
    }
    assert!(!outside.exists() && dsh.asked().is_empty());
}

fn its_close_ends_its_processes_and_leaves_nothing(backend: &str) {
    let dsh = Dsh::new([]);
    let lab = Lab::start(&dsh, "", &["--set", backend]);
    let lease = lab.remote.begin("processes", "lease", json!({}));
    until("the lease", || !lab.remote.items(lease).is_empty());
    let exposed = || lab.remote.call("host", "list", json!({ "point": "exposed" })).unwrap();
    let before = exposed();
    for name in ["one", "two"] {
        let Enclosed { session, folder, .. } = lab.enclose(None, name, json!({ "sealed": true }));
        let daemon = "git init -q; exec 9>lock; flock 9; setsid sleep 600 >/dev/null 2>&1 &";
        run(&session, daemon, json!({ "lease": lab.remote.items(lease)[0] })).unwrap();
        let lock = fs::File::open(folder.join("lock")).unwrap();
        assert!(lock.try_lock().is_err());
        session.call("close");
        fs::remove_dir_all(lab.copies.path().join(name)).unwrap();
        until("the daemon to end", || lock.try_lock().is_ok());
    }
    until("the sandboxes to end", || sandboxes_of(lab.remote.pid()) == 0);
    until("the spill folders to go", || fs::read_dir(dsh.home.join("spill")).unwrap().count() == 0);
    assert_eq!(exposed(), before);
    lab.remote.cancel(lease);
    lab.remote.finish().ok();
    assert_eq!(fs::read_dir(lab.copies.path()).unwrap().count(), 0);
}

/// How many of a process's children are sandboxes, or what is left of one.
fn sandboxes_of(parent: u32) -> usize {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let statuses = processes.flat_map(|process| fs::read_to_string(process.path().join("status")));
    let children = statuses.filter(|status| status.contains(&format!("\nPPid:\t{parent}\n")));
    children
        .filter(|status| status.starts_with("Name:\tbwrap") || status.starts_with("Name:\tdsh-sandbox"))
        .count()
}

#[test]
fn saved_rules_hold_in_a_copy_and_a_grant_is_its_own() {
    let dsh = Dsh::new([]);
    let elsewhere = dsh.work.with_file_name("elsewhere");
    let lab = Lab::start(&dsh, &user(&["always", "once", "no"]), &[]);
    let parent = lab.nest(None, &dsh.work);
    let [one, two] = ["one", "two"].map(|name| lab.enclose(Some(&parent), name, json!({})));
    for session in [&one.session, &parent, &two.session] {
        run(session, "git --version", json!({ "escalate": "it must" })).unwrap();
    }
    assert_eq!(dsh.asked().len(), 1);

    run(&one.session, "true", json!({ "grant": elsewhere })).unwrap();
    let reach = [&one.session, &two.session, &parent].map(|session| can_change(session, &elsewhere));
    assert_eq!(reach, [true, false, false]);

    run(&one.session, "true", json!({ "grant": dsh.work })).unwrap_err();
    let question = dsh.asked()[2].to_string();
    assert_has(&question, &["That would change your own workspace"]);
    assert!(!question.contains("always"), "{question}");
}

#[test]
fn a_copy_runs_under_this_config_with_its_own_instructions() {
    let dsh = Dsh::new([Reply::bash("cat AGENTS.md >copied"), Reply::text("done")]);
    let config = "[plugins.sandbox.config]\nnetwork = false\n";
    dsh.file(".dsh/config.toml", config);
    dsh.invoke(&["trust"]).ok();
    let lab = Lab::start(&dsh, "", &[]);
    let parent = lab.nest(None, &dsh.work);
    dsh.file(lab.copies.path().join("one/work/.dsh/config.toml"), config);
    dsh.file(lab.copies.path().join("one/work/AGENTS.md"), "Be brief.");
    let one = lab.enclose(Some(&parent), "one", json!({}));
    assert_eq!(one.session.run("go")["outcome"], "done");
    assert_eq!(fs::read_to_string(one.folder.join("copied")).unwrap(), "Be brief.");
    let system = dsh.requests()[0].texts("system").concat();
    assert_has(&system, &["Be brief.", "no network"]);
    assert!(!system.contains("Git root"), "{system}");

    // A link does not bring another project into the cache.
    let other = dsh.file("../other/file", "").with_file_name("");
    std::os::unix::fs::symlink(other, one.folder.join("link")).unwrap();
    let refused = lab.remote.call("agents", "create", json!({ "cwd": one.folder.join("link") }));
    assert_has(&refused.unwrap_err(), &["other_config"]);
}
