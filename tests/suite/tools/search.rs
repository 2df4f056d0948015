//! The `grep` and `glob` tools.

use dsh_tests::{Dsh, Reply, assert_has};
use serde_json::{Value, json};

use super::{calling, results};

fn grep(arguments: Value) -> Reply {
    Reply::call("grep", arguments)
}

fn glob(pattern: &str) -> Reply {
    Reply::call("glob", json!({ "pattern": pattern }))
}

fn project(dsh: &Dsh) {
    for name in
        [".github/ci.yml", "b.rs", "src/a.rs", "src/deep/c.rs", "src/d.txt", "target/out.rs", "src/x.log"]
    {
        dsh.file(name, "needle\n");
    }
    dsh.file(".gitignore", "target/\n*.log\n");
}

#[test]
fn ignored_files_are_left_out_with_or_without_a_repository() {
    for repository in [false, true] {
        let dsh = calling([grep(json!({ "pattern": "needle" })), glob("*")]);
        project(&dsh);
        if repository {
            dsh.file(".git/HEAD", "needle\n");
            // As in a home folder that is itself a repository of dotfiles.
            dsh.file("../.gitignore", "*\n");
        }
        let found = [".github/ci.yml", "b.rs", "src/a.rs", "src/d.txt", "src/deep/c.rs"];
        let [lines, paths] = results(&dsh, &[]);
        assert_eq!(lines, found.map(|path| format!("{path}:1:needle")).join("\n"));
        assert_eq!(paths, found.join("\n").replace("b.rs", ".gitignore\nb.rs"));
    }
}

#[test]
fn globs_match_names_or_paths() {
    let within = Reply::call("glob", json!({ "pattern": "*", "path": "src" }));
    let patterns = ["*.rs", "src/*.{rs,txt}", "./src/**/*.rs", "target/*", "~/*.md", "absent/*", "[a"];
    let dsh = super::with_own_home(calling(patterns.map(glob).into_iter().chain([within])));
    project(&dsh);
    let notes = dsh.file(dsh.work.with_file_name("user").join("notes.md"), "");
    let [names, shallow, deep, named_though_ignored, home, absent, invalid, within] = results(&dsh, &[]);
    assert_eq!(names, "b.rs\nsrc/a.rs\nsrc/deep/c.rs");
    assert_eq!(shallow, "src/a.rs\nsrc/d.txt");
    assert_eq!(deep, "src/a.rs\nsrc/deep/c.rs");
    assert_eq!(named_though_ignored, "target/out.rs");
    assert_eq!(home, notes.display().to_string());
    assert_has(&absent, &["No files match"]);
    assert_has(&invalid, &["`[a` is not a valid glob"]);
    assert_eq!(within, "src/a.rs\nsrc/d.txt\nsrc/deep/c.rs");
}

#[test]
fn grep_takes_a_path_a_filter_case_and_context() {
    let dsh = calling([
        grep(json!({ "pattern": "needle", "include": "*.rs", "path": "src" })),
        grep(json!({ "pattern": "needle", "include": "!*.rs" })),
        grep(json!({ "pattern": "^hit$", "path": "crlf", "ignore_case": true, "context": 1 })),
        grep(json!({ "pattern": "^hit$", "path": "crlf" })),
        grep(json!({ "pattern": "call(" })),
    ]);
    project(&dsh);
    dsh.file("crlf", "\u{feff}Hit\r\n2\r\n3\r\n4\r\nHIT\r\n");
    let [included, excluded, context, none, invalid] = results(&dsh, &[]);
    assert_eq!(included, "src/a.rs:1:needle\nsrc/deep/c.rs:1:needle");
    assert_eq!(excluded, ".github/ci.yml:1:needle\nsrc/d.txt:1:needle");
    assert_eq!(context, "crlf:1:Hit\ncrlf-2-2\n--\ncrlf-4-4\ncrlf:5:HIT");
    assert_has(&none, &["No matches"]);
    assert_has(&invalid, &["the pattern is not valid", "unclosed group"]);
}

#[test]
fn the_first_results_in_order_are_kept() {
    let dsh = calling([grep(json!({ "pattern": "hit", "context": 1 })), glob("f*")]);
    for number in 0..300 {
        dsh.file(format!("d{}/f{number:03}", number % 7), "hit\nafter\n\nbefore\nhit\n");
    }
    let [lines, paths] = results(&dsh, &["tool-search.max_matches=3", "tool-search.max_paths=2"]);
    let expected = "d0/f000:1:hit\nd0/f000-2-after\n--\nd0/f000-4-before\nd0/f000:5:hit\n--\n\
        d0/f007:1:hit\nd0/f007-2-after\n[These are the first 3 matches.";
    assert!(lines.starts_with(expected), "{lines}");
    assert!(paths.starts_with("d0/f000\nd0/f007\n[These are the first 2 of 300 files."), "{paths}");
}

#[test]
fn odd_files_neither_hang_nor_flood_a_search() {
    let within = |path| grep(json!({ "pattern": "needle", "path": path }));
    let dsh = calling([
        Reply::bash("mkfifo fifo; ln -s . loop"),
        within("."),
        within("binary"),
        within("fifo"),
        within("absent"),
    ]);
    dsh.file("binary", "needle\n\0");
    dsh.file("minified", format!("{0}needle{0}\n", "水".repeat(50_000)));
    let [_, all, binary, fifo, absent] = results(&dsh, &["tool-search.max_line_chars=12"]);
    assert_eq!(all, "minified:1:…水水水needle水水水…");
    assert_has(&binary, &["it is a binary file"]);
    assert_has(&fifo, &["not a regular file"]);
    assert_has(&absent, &["absent: it does not exist"]);
}

#[test]
fn a_file_that_cannot_be_searched_is_reported() {
    let dsh = calling([grep(json!({ "pattern": "needle" }))]);
    dsh.file("one-line", "x".repeat(40 << 20));
    assert_has(&results::<1>(&dsh, &[])[0], &["No matches", "[1 could not be searched, such as", "one-line"]);
}
