//! The `edit` tool. The replacement itself has unit tests in its crate.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use dsh_tests::{Reply, assert_has, until};
use serde_json::json;

use super::{calling, facts, results};

fn edit(path: &str, old: &str, new: &str) -> Reply {
    Reply::call("edit", json!({ "file_path": path, "old_string": old, "new_string": new }))
}

#[test]
fn every_other_byte_stays_and_so_does_the_file() {
    let dsh = calling([edit("soft", "a\nb", "a\nnew\nB")]);
    let file = dsh.file("file", b"\xef\xbb\xbfa\r\nb\r\nc\n\xe9\xff");
    fs::set_permissions(&file, Permissions::from_mode(0o751)).unwrap();
    fs::hard_link(&file, dsh.work.join("hard")).unwrap();
    symlink("file", dsh.work.join("soft")).unwrap();
    let identity = || fs::metadata(&file).map(|metadata| (metadata.ino(), metadata.mode())).unwrap();
    let before = identity();

    assert_eq!(results(&dsh, &[]), ["Edited soft: 1 replacement, at line 1."]);
    assert_eq!(fs::read(dsh.work.join("hard")).unwrap(), b"\xef\xbb\xbfa\r\nnew\r\nB\r\nc\n\xe9\xff");
    assert_eq!(identity(), before);
    assert!(dsh.work.join("soft").is_symlink());
}

#[test]
fn a_refused_edit_changes_nothing() {
    let dsh = calling([
        edit("file", "x", "z"),
        edit("file", "q", "z"),
        edit("absent", "x", "z"),
        edit("big", "x", "z"),
    ]);
    let file = dsh.file("file", "x\ny\nx\n");
    dsh.file("big", format!("x{:200}", ""));
    let [ambiguous, missing, absent, big] = results(&dsh, &["tool-fs.max_edit_bytes=100"]);
    assert_has(
        &ambiguous,
        &["file was not changed: old_string occurs 2 times, at lines 1, 3", "replace_all"],
    );
    assert_has(&missing, &["old_string was not found"]);
    assert_has(&absent, &["absent: it does not exist"]);
    assert_has(&big, &["more than 100 bytes"]);
    assert_eq!(fs::read_to_string(file).unwrap(), "x\ny\nx\n");
}

#[test]
fn replace_all_counts_what_it_replaced() {
    let arguments =
        json!({ "file_path": "file", "old_string": "x", "new_string": "1\n2", "replace_all": true });
    let dsh = calling([Reply::call("edit", arguments)]);
    // More than one chunk of the `files` service.
    let gap = "-".repeat(100_000);
    let file = dsh.file("file", format!("x\r\n{gap}\nx\n"));
    assert_eq!(results(&dsh, &[]), ["Edited file: 2 replacements, at lines 1, 3."]);
    assert_eq!(facts(&dsh)[0]["replacements"], 2);
    assert_eq!(fs::read_to_string(file).unwrap(), format!("1\r\n2\r\n{gap}\n1\n2\n"));
}

#[test]
#[cfg(target_os = "linux")]
fn two_edits_of_one_version_both_land() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().canonicalize().unwrap().join("shared");
    fs::write(&path, "one\ntwo\n").unwrap();
    // The lock holds both writes back until both have read the same content.
    let lock = File::open(&path).unwrap();
    lock.lock().unwrap();
    let editors =
        [("one", "ONE"), ("two", "TWO")].map(|(old, new)| calling([edit(path.to_str().unwrap(), old, new)]));
    let writable = format!("sandbox.writable=[{:?}]", folder.path());
    let mut running = editors.each_ref().map(|dsh| dsh.start(&["run", "--set", &writable, "go"]));
    running.iter_mut().for_each(|running| running.close_stdin());
    until("both to wait for the lock", || {
        running.iter().all(|running| super::has_open_to_write(running.pid(), &path))
    });
    lock.unlock().unwrap();
    for running in running {
        running.wait().ok();
    }
    assert_eq!(fs::read_to_string(&path).unwrap(), "ONE\nTWO\n");
}

#[test]
fn a_result_has_the_diff_for_front_ends() {
    let write =
        |name: &str, content: &str| Reply::call("write", json!({ "file_path": name, "content": content }));
    let edit = Reply::call("edit", json!({ "file_path": "a", "old_string": "two", "new_string": "2" }));
    let dsh = calling([write("a", "one\ntwo\n"), edit, write("a", "one\n"), write("binary", "text")]);
    dsh.file("binary", "\0");
    results::<4>(&dsh, &[]);
    let diffs: Vec<_> = facts(&dsh).iter().map(|facts| facts["diff"].clone()).collect();
    let expected =
        ["@@ -0,0 +1,2 @@\n+one\n+two\n", "@@ -1,2 +1,2 @@\n one\n-two\n+2\n", "@@ -1,2 +1 @@\n one\n-2\n"];
    assert!(diffs[..3] == expected && diffs[3].is_null(), "{diffs:?}");
}

#[test]
fn the_counts_of_lines_include_those_that_the_diff_leaves_out() {
    let content = "a line that is long enough for the diff to be cut\n".repeat(1000);
    let write = Reply::call("write", json!({ "file_path": "a", "content": content }));
    let edit = json!({ "file_path": "a", "old_string": " to be", "new_string": "\n", "replace_all": true });
    let dsh = calling([write, Reply::call("edit", edit)]);
    results::<2>(&dsh, &[]);
    let facts = facts(&dsh);
    assert!(facts[0]["diff"].as_str().unwrap().ends_with("left out\n"));
    assert_eq!([&facts[0]["added"], &facts[0]["removed"]], [1000, 0]);
    assert_eq!([&facts[1]["added"], &facts[1]["removed"]], [2000, 1000]);
}

#[test]
fn a_long_line_is_broken_up_at_a_million_places() {
    let arguments = json!({ "file_path": "a", "old_string": ",", "new_string": ",\n", "replace_all": true });
    let dsh = calling([Reply::call("edit", arguments)]);
    let file = dsh.file("a", "12345,".repeat(1_000_000) + "\r\n");
    assert_eq!(results(&dsh, &[]), ["Edited a: 1000000 replacements, at line 1."]);
    assert!(fs::read_to_string(file).unwrap() == "12345,\r\n".repeat(1_000_000) + "\r\n");
}
