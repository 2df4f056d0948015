//! Files of the checkout that tests write, and keep from going stale.

use std::fs;

use dsh_tests::repository;

pub fn updating() -> bool {
    std::env::var_os("DSH_UPDATE").is_some_and(|value| value == "1")
}

/// A file of the checkout; nothing if it is missing.
pub fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap_or_default().replace("\r\n", "\n")
}

/// Asserts that a generated file has this text, and writes it first during an update.
#[track_caller]
pub fn keep_fresh(path: &str, text: &str, update_command: &str) {
    if updating() && read(path) != text {
        fs::write(repository().join(path), text).unwrap();
    }
    assert!(read(path) == text, "{path} is stale; run `{update_command}`");
}

/// A Markdown table; nothing, if there are no rows.
pub fn table(head: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let cell = |text: &String| text.replace("\n\n", " ").replace('\n', " ").replace('|', "\\|");
    let rows =
        rows.into_iter().map(|row| format!("\n| {} |", Vec::from_iter(row.iter().map(cell)).join(" | ")));
    match rows.collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => format!("| {} |\n|{}{rows}", head.join(" | "), "---|".repeat(head.len())),
    }
}
