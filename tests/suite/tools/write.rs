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

#[test]
fn a_path_that_ends_with_a_slash_makes_no_file() {
    let dsh = calling([write("src/", "")]);
    assert_has(&results::<1>(&dsh, &[])[0], &["src/ names a folder"]);
    assert!(!dsh.work.join("src").exists());
}

#[test]
fn a_file_keeps_the_form_that_read_hides() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let dsh = calling([
        write("marked", "größe\ntwo\n"),
        write("wide", "größe\ntwo\n"),
        write("latin", "caf\u{fffd}\ntwo\n"),
        write("latin", "caf\u{fffd}!\n"),
    ]);
    let marked = dsh.file("marked", "\u{feff}größe\r\none\r\n");
    let wide = dsh.file("wide", utf16("\u{feff}größe\r\none\r\n"));
    let latin = dsh.file("latin", b"caf\xe9\none\n");
    let [kept, converted, _, refused] = results(&dsh, &[]);
    assert_has(&kept, &["keeps its byte order mark and CRLF line ends"]);
    assert_has(&converted, &["keeps its UTF-16LE encoding"]);
    assert_has(&refused, &["latin was not changed", "would be lost from line 1"]);
    assert_eq!(fs::read_to_string(marked).unwrap(), "\u{feff}größe\r\ntwo\r\n");
    assert_eq!(fs::read(wide).unwrap(), utf16("\u{feff}größe\r\ntwo\r\n"));
    assert_eq!(fs::read(latin).unwrap(), b"caf\xe9\ntwo\n");
}
