//! The web page in Chromium. The tests themselves are the files `tests/browser/*.test.js`.

use std::fs;
use std::process::Command;

use dsh_tests::{binary, repository};

#[test]
#[ignore = "needs Node.js, playwright-core and chromium; scripts/test-all runs it"]
fn needs_chromium_the_page_passes_its_tests() {
    let entries = fs::read_dir(repository().join("tests/browser")).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.to_string_lossy().ends_with(".test.js"));
    assert!(!files.is_empty(), "there are no browser tests");

    let mut node = Command::new("node");
    node.args(["--test", "--test-concurrency=1"]).args(files).env("DSH_BIN", binary());
    let output = node.output().expect("node cannot be started");
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{out}{err}");
}
