//! The `write` tool.

use std::fs;
use std::os::unix::fs::symlink;

use dsh_tests::{Reply, assert_has};
use serde_json::json;

use super::{calling, results};

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({ "file_path": path, "content": content }))
}

#[test]
fn files_are_created_with_their_folders_and_overwritten_whole() {
    let dsh = calling([write("a/b/new", "水\r\n"), write("old", "short"), write("link", "through")]);
    dsh.file("old", "a much longer text");
    symlink("target", dsh.work.join("link")).unwrap();
    let expected = ["Created a/b/new (5 bytes).", "Overwrote old (5 bytes).", "Created link (7 bytes)."];
    assert_eq!(results(&dsh, &[]), expected);
    let contents = ["a/b/new", "old", "target"].map(|name| fs::read_to_string(dsh.work.join(name)).unwrap());
    assert_eq!(contents, ["水\r\n", "short", "through"]);
}

#[test]
fn only_regular_files_are_written() {
    let dsh = calling([Reply::bash("mkfifo fifo"), write("fifo", "x"), write(".", "x"), write("", "x")]);
    let [_, fifo, folder, empty] = results(&dsh, &[]);
    assert_has(&fifo, &["not a regular file"]);
    assert_has(&folder, &["it is a folder"]);
    assert_has(&empty, &["the path is empty"]);
}
