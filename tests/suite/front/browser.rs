//! The web page in Chromium. The tests themselves are the files `tests/browser/*.test.js`.

use std::fs;
use std::process::Command;

use dsh_services::events::Event;
use dsh_services::live;
use dsh_tests::{binary, repository};
use serde_json::{Value, json};

/// `tests/browser/outline.test.js` holds the page to the same cases.
#[test]
fn the_cases_for_the_pages_live_events_follow_the_contract() {
    let cases = fs::read_to_string(repository().join("tests/data/live-events.json")).unwrap();
    let event = |(seq, step): (usize, &Value)| {
        let (kind, data) = match step.as_str() {
            Some("say") => ("user.message", json!({})),
            Some("clear") => ("context.clear", json!({})),
            _ => ("context.rewind", json!({ "before": step["rewind"] })),
        };
        let event = json!({ "seq": seq, "time": 0, "type": kind, "data": data });
        serde_json::from_str::<Event>(&event.to_string()).unwrap()
    };
    for case in serde_json::from_str::<Vec<Value>>(&cases).unwrap() {
        let mut events = case["log"].as_array().unwrap().iter().enumerate().map(event).collect();
        live::retain(&mut events);
        assert_eq!(
            events.iter().map(|event| event.seq).collect::<Value>(),
            case["live"],
            "{}",
            case["about"]
        );
    }
}

#[test]
#[ignore = "needs Node.js, playwright-core and chromium; scripts/test-all runs it"]
fn needs_chromium_the_page_passes_its_tests() {
    let entries = fs::read_dir(repository().join("tests/browser")).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.to_string_lossy().ends_with(".test.js"));
    assert!(!files.is_empty(), "there are no browser tests");

    let mut node = Command::new("node");
    node.args(["--test", "--test-concurrency=2"]).args(files).env("DSH_BIN", binary());
    let output = node.output().expect("node cannot be started");
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{out}{err}");
}
