//! The `read` tool.

use dsh_tests::{Reply, assert_has};
use serde_json::json;

use super::{calling, results};

fn read(path: &str) -> Reply {
    Reply::call("read", json!({ "file_path": path }))
}

#[test]
fn lines_are_numbered_and_paged() {
    let page = Reply::call("read", json!({ "file_path": "many", "offset": 2499, "limit": 1 }));
    let dsh = super::with_own_home(calling([read("~/notes"), read("many"), page, read("empty")]));
    dsh.file("../user/notes", "\u{feff}a\r\n水\r\n");
    dsh.file("many", (1..=2500).map(|number| format!("n{number}\n")).collect::<String>());
    dsh.file("empty", "");
    let [notes, many, page, empty] = results(&dsh, &[]);
    assert_eq!(notes, "1\ta\n2\t水");
    assert!(many.ends_with("\n2000\tn2000\n[Lines 1 to 2000 of 2500. Continue with offset 2001.]"));
    assert_eq!(page, "2499\tn2499\n[Lines 2499 to 2499 of 2500. Continue with offset 2500.]");
    assert_eq!(empty, "[The file is empty.]");
}

#[test]
fn a_page_of_long_lines_stays_under_the_cap() {
    let dsh = calling([read("wide")]);
    dsh.file("wide", format!("{}\n", "水".repeat(30_000)).repeat(10));
    let rows: String =
        (1..=7).map(|number| format!("{number}\t{}… [28000 more characters]\n", "水".repeat(2000))).collect();
    let [result] = results(&dsh, &[]);
    let notes = result.strip_prefix(&rows).expect("seven whole rows");
    assert_has(notes, &["cut at 2000 characters", "[Lines 1 to 7 of 10. Continue with offset 8.]"]);
}

#[test]
fn what_is_not_a_text_file_is_named() {
    let paths = ["fifo", "/dev/zero", ".", "absent", "a.out"];
    let dsh = calling([Reply::bash("mkfifo fifo")].into_iter().chain(paths.map(read)));
    dsh.file("a.out", b"\x7fELF\0\0\0");
    let [_, fifo, device, folder, absent, binary] = results(&dsh, &[]);
    assert_has(&fifo, &["fifo", "not a regular file"]);
    assert_has(&device, &["/dev/zero", "not a regular file"]);
    assert_has(&folder, &["it is a folder"]);
    assert_has(&absent, &["absent: it does not exist"]);
    assert_has(&binary, &["a.out: it is a binary file"]);
}
