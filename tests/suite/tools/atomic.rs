//! A write is all or nothing, and keeps all of a file but its content.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use dsh_tests::{Dsh, Model, Remote, Reply, Session, assert_has, binary, until};
use rustix::fs::{XattrFlags, getxattr, listxattr, setxattr};
use rustix::process::{Pid, Resource, Rlimit, Signal, geteuid, prlimit};
use serde_json::json;

use super::{calling, results};

fn edit(path: &str) -> Reply {
    Reply::call("edit", json!({ "file_path": path, "old_string": "old", "new_string": "newer" }))
}

/// The model edits `file` when it is told to `go`.
fn editing() -> Dsh {
    Dsh::with(Model::new(|request| match request.messages().last().unwrap()["content"].as_str() {
        Some("go") => edit("file"),
        _ => Reply::text("done"),
    }))
}

fn large(start: &str) -> String {
    start.to_owned() + &"a line of the user's file\n".repeat(200_000)
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Runs the task `go` under another program.
fn run_under(dsh: &Dsh, wrapper: &[&str]) {
    let mut command = Command::new(wrapper[0]);
    command.args(&wrapper[1..]).arg(binary()).args(["run", "go"]);
    let output =
        command.current_dir(&dsh.work).env_clear().envs(&dsh.env).stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Without its capabilities, root has an ordinary user's rights.
fn run_unprivileged(dsh: &Dsh) {
    let wrapper: &[&str] =
        if geteuid().is_root() { &["setpriv", "--bounding-set=-all", "--inh-caps=-all"] } else { &["env"] };
    run_under(dsh, wrapper);
}

/// An ACL that lets user 12345 read, in the kernel's form: a version, and then tags, rights and ids.
fn acl() -> Vec<u8> {
    let entries: [(u16, u16, u32); 5] = [(1, 6, !0), (2, 4, 12345), (4, 4, !0), (16, 4, !0), (32, 0, !0)];
    let mut bytes = 2_u32.to_le_bytes().to_vec();
    for (tag, rights, id) in entries {
        bytes.extend([&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat());
    }
    bytes
}

/// The owner, the group, the mode and the extended attributes.
fn attributes(path: &Path) -> String {
    let metadata = path.metadata().unwrap();
    let mut names = [0; 1000];
    let length = listxattr(path, &mut names[..]).unwrap();
    let mut lines = vec![format!("{} {} {:o}", metadata.uid(), metadata.gid(), metadata.mode())];
    for name in str::from_utf8(&names[..length]).unwrap().split_terminator('\0') {
        let mut value = [0; 1000];
        let length = getxattr(path, name, &mut value[..]).unwrap();
        lines.push(format!("{name} {:?}", &value[..length]));
    }
    lines.sort();
    lines.join("\n")
}

#[test]
fn a_file_keeps_its_links_owner_mode_and_attributes() {
    for is_privileged in [true, false] {
        let names = ["script", "marked", "inheriting/plain", "others", "closed/file", "linked"];
        let dsh = calling(names.map(edit).into_iter().chain([edit("soft")]));
        let paths = names.map(|name| dsh.file(name, "old"));
        let [script, marked, _, others, _, linked] = &paths;
        fs::set_permissions(script, Permissions::from_mode(0o2751)).unwrap();
        setxattr(marked, "user.origin", b"here", XattrFlags::empty()).unwrap();
        setxattr(marked, "system.posix_acl_access", &acl(), XattrFlags::empty()).unwrap();
        setxattr(dsh.work.join("inheriting"), "system.posix_acl_default", &acl(), XattrFlags::empty())
            .unwrap();
        fs::set_permissions(others, Permissions::from_mode(0o666)).unwrap();
        // Only root can give a file away.
        if geteuid().is_root() {
            chown(others, Some(12345), Some(12345)).unwrap();
        }
        fs::set_permissions(dsh.work.join("closed"), Permissions::from_mode(0o555)).unwrap();
        fs::hard_link(linked, dsh.work.join("hard")).unwrap();
        dsh.file("target", "old");
        symlink("target", dsh.work.join("soft")).unwrap();
        let attributes_before = paths.each_ref().map(|path| attributes(path));
        let names_before = names_in(&dsh.work);

        if is_privileged {
            dsh.run(&[]).ok();
        } else {
            run_unprivileged(&dsh);
        }
        fs::set_permissions(dsh.work.join("closed"), Permissions::from_mode(0o755)).unwrap();
        for name in names.iter().chain(&["hard", "target"]) {
            assert_eq!(fs::read_to_string(dsh.work.join(name)).unwrap(), "newer", "{:?}", dsh.results());
        }
        assert_eq!(paths.each_ref().map(|path| attributes(path)), attributes_before);
        assert!(dsh.work.join("soft").is_symlink());
        assert_eq!(names_in(&dsh.work), names_before);
        assert_eq!(names_in(&dsh.home.join("journal")), [""; 0]);
    }
}

#[test]
fn a_read_only_file_is_not_renamed_over() {
    let dsh = calling([edit("file")]);
    let file = dsh.file("file", "old");
    fs::set_permissions(&file, Permissions::from_mode(0o444)).unwrap();
    run_unprivileged(&dsh);
    assert_has(&dsh.results()[0], &["Permission denied"]);
    assert_eq!(fs::read_to_string(file).unwrap(), "old");
}

#[test]
fn a_mount_point_is_written_through() {
    let dsh = calling([edit("file")]);
    let source = dsh.file("source", "old");
    dsh.file("file", "");
    let script = r#"mount --bind source file && exec "$@""#;
    run_under(&dsh, &["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]);
    assert_eq!(fs::read_to_string(source).unwrap(), "newer");
    assert_eq!(names_in(&dsh.work), ["file", "source"]);
}

#[test]
fn a_death_in_the_middle_of_a_write_leaves_the_folder_as_it_was() {
    for name in ["file", "new"] {
        let dsh = Dsh::new([]);
        let file = dsh.file("file", "old");
        let remote = Remote::start(&dsh, &[]);
        // The kernel kills a process that writes past this size.
        let pid = Pid::from_raw(remote.pid() as i32);
        prlimit(pid, Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).unwrap();
        prlimit(pid, Resource::Fsize, Rlimit { current: Some(100_000), maximum: Some(100_000) }).unwrap();
        remote.begin("files", "write", json!({ "path": name, "data": "QUFB".repeat(100_000) }));
        let status = format!("/proc/{}/status", remote.pid());
        until("dsh to die", || fs::read_to_string(&status).unwrap().contains("(zombie)"));
        assert_eq!(remote.finish().code, -Signal::XFSZ.as_raw());
        assert_eq!(fs::read_to_string(file).unwrap(), "old");
        assert_eq!(names_in(&dsh.work), ["file"]);
    }
}

/// Kills dsh as soon as its edit shows in the file, and gives what the file has then.
fn kill_during_edit(dsh: &Dsh, file: &Path) -> String {
    File::open(file).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let mut running = dsh.start(&["run", "go"]);
    running.close_stdin();
    until("the edit", || (0..1000).any(|_| file.metadata().unwrap().mtime() != 0));
    running.signal(Signal::KILL);
    running.wait();
    fs::read_to_string(file).unwrap()
}

/// A dsh that was killed while it overwrote a file with a hard link, and that file.
fn torn() -> (Dsh, PathBuf) {
    for _ in 0..50 {
        let dsh = editing();
        let file = dsh.file("file", large("old"));
        fs::hard_link(&file, dsh.work.join("hard")).unwrap();
        if ![large("old"), large("newer")].contains(&kill_during_edit(&dsh, &file)) {
            return (dsh, file);
        }
    }
    panic!("no kill came in the middle of the write");
}

#[test]
fn the_next_start_undoes_a_write_in_place_that_was_cut_short() {
    let (dsh, _) = torn();
    assert_has(&dsh.invoke(&["run", "hello"]).ok().err, &["was cut short; the file is as it was before"]);
    assert!(fs::read_to_string(dsh.work.join("hard")).unwrap() == large("old"));
    assert_eq!(names_in(&dsh.work), ["file", "hard"]);
    assert_eq!(names_in(&dsh.home.join("journal")), [""; 0]);
}

#[test]
fn what_the_user_has_written_since_is_not_undone() {
    let (dsh, file) = torn();
    let changed = fs::read_to_string(&file).unwrap().replacen("line", "LINE", 1);
    fs::write(&file, &changed).unwrap();
    let told = dsh.invoke(&["run", "hello"]).ok().err;
    assert!(fs::read_to_string(&file).unwrap() == changed);
    let copy = dsh.home.join("rescued").join(&names_in(&dsh.home.join("rescued"))[0]);
    assert_has(&told, &["has changed since", copy.to_str().unwrap()]);
    assert!(fs::read_to_string(copy).unwrap() == large("newer"));
}

#[test]
fn rewind_undoes_an_edit_whose_end_was_never_logged() {
    let dsh = editing();
    let file = dsh.file("file", large("old"));
    assert!(kill_during_edit(&dsh, &file) == large("newer"));
    assert_eq!(names_in(&dsh.work), ["file"]);
    // In case the kill came late.
    let log = fs::read_to_string(&dsh.logs()[0]).unwrap();
    let lines = log.split_inclusive('\n').take_while(|line| !line.contains(r#""rewind.after""#));
    fs::write(&dsh.logs()[0], lines.collect::<String>()).unwrap();

    let remote = Remote::start(&dsh, &[]);
    Session::resume(&remote, &dsh.events()[0]["data"]["id"]).slash("/rewind 1 files").unwrap();
    assert!(fs::read_to_string(file).unwrap() == large("old"));
}

#[test]
fn a_write_in_place_that_cannot_be_journaled_changes_nothing() {
    let dsh = calling([edit("linked"), edit("plain")]);
    fs::hard_link(dsh.file("linked", "old"), dsh.work.join("hard")).unwrap();
    dsh.file("plain", "old");
    dsh.file(dsh.home.join("journal"), "not a folder");
    let [linked, plain] = results(&dsh, &[]);
    assert_has(&linked, &["nothing was changed"]);
    assert_has(&plain, &["Edited"]);
    assert_eq!(fs::read_to_string(dsh.work.join("hard")).unwrap(), "old");
}

#[test]
fn a_waiting_edit_holds_up_no_other_session_and_can_be_cancelled() {
    let dsh = Dsh::new([edit("locked"), edit("free"), Reply::text("done")]);
    let locked = dsh.file("locked", "old");
    let free = dsh.file("free", "old");
    let lock = File::open(&locked).unwrap();
    lock.lock().unwrap();
    let remote = Remote::start(&dsh, &[]);
    let is_waiting = || super::has_open_to_write(remote.pid(), &locked);
    let [waiting, other] = [(); 2].map(|()| Session::create(&remote, json!({})));
    waiting.send("run", "go");
    until("the edit to wait for the lock", is_waiting);

    other.run("go");
    assert!(fs::read_to_string(free).unwrap() == "newer" && is_waiting());
    waiting.call("cancel");
    until("the edit to give up", || !is_waiting());
    assert_eq!(fs::read_to_string(locked).unwrap(), "old");
}
