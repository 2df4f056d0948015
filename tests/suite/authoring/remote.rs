//! The lines of the `remote` command, which are frozen.

use dsh_tests::{Dsh, Running, assert_has, fixture_row, until};
use serde_json::{Value, json};

const GREETING: &str = r#"{"id":0,"done":{"protocol":1}}"#;
const LABEL: &str = r#"{"id":9,"service":"a","method":"do","payload":"label"}"#;
const LABELLED: &str = r#"{"id":9,"done":"水"}"#;
const WAIT: &str = r#"{"id":5,"service":"a","method":"do","payload":"wait"}"#;
const CANCELLED: &str = r#"{"id":5,"fault":{"code":"cancelled","message":"the call was cancelled"}}"#;

fn configured() -> Dsh {
    let dsh = Dsh::new([]);
    let remote = "[plugins.remote]\nuse = 'remote'\ncommand = 'remote'\n";
    dsh.configure(&(fixture_row("a", "probe", "a", "config.label = '水'") + remote));
    dsh
}

/// Writes `input`, and gives the `count` lines that follow it.
fn exchange(running: &mut Running, input: impl AsRef<[u8]>, count: usize) -> Vec<String> {
    until("the greeting", || running.out().ends_with('\n'));
    let before = running.out().lines().count();
    running.write([input.as_ref(), b"\n"].concat());
    until("the answer", || running.out().matches('\n').count() >= before + count);
    running.out().lines().skip(before).map(str::to_owned).collect()
}

#[test]
fn a_call_gives_its_items_and_then_one_end() {
    let dsh = configured();
    let mut running = dsh.start(&["remote"]);
    let count = r#"{"id":1,"service":"a","method":"do","payload":{"count":2},"from_a_later_client":[]}"#;
    let counted = exchange(&mut running, count, 3);
    assert_eq!(counted[..2], [r#"{"id":1,"item":0}"#, r#"{"id":1,"item":1}"#]);
    assert!(counted[2].starts_with(r#"{"id":1,"done":"#), "{counted:?}");
    assert_eq!(
        exchange(&mut running, r#"{"id":1,"service":"a","method":"do","payload":{"act":"fail"}}"#, 1),
        [r#"{"id":1,"fault":{"code":"failed","message":"told to fail"}}"#]
    );
    let cancel = r#"{"id":5,"cancel":true}"#;
    assert_eq!(exchange(&mut running, [WAIT, cancel, cancel, LABEL].join("\n"), 2), [CANCELLED, LABELLED]);
    assert_eq!(running.finish().ok().out.lines().next(), Some(GREETING));
}

#[test]
fn the_end_of_stdin_cancels_the_open_calls() {
    let dsh = configured();
    let mut running = dsh.start(&["remote"]);
    running.write(WAIT);
    assert_eq!(running.finish().ok().out, format!("{GREETING}\n{CANCELLED}\n"));
}

#[test]
fn a_bad_line_gets_a_fault_and_disturbs_no_call() {
    let dsh = configured();
    let mut running = dsh.start(&["remote"]);
    exchange(&mut running, WAIT, 0);
    let deep = format!(r#"{{"id":2,"service":"a","method":"do","context":{{"x":{}}}}}"#, "[".repeat(100_000));
    for (line, id, why) in [
        (&b"hello"[..], None, "it is not a JSON object"),
        (br#"[2,"a",0,"do"]"#, None, "it is not a JSON object"),
        (br#"{"id":2,"service":"#, None, "EOF"),
        (b"{\"id\":2,\"service\":\"\xff\"}", Some(2), "unicode"),
        (br#"{"id":"2","service":"a","method":"do"}"#, None, "expected u64"),
        (br#"{"service":"a","method":"do"}"#, None, "an `id` of 1 or more"),
        (br#"{"id":2,"method":"do"}"#, Some(2), "either a `service` or an `entry`"),
        (br#"{"id":2,"service":"a","entry":1,"method":"do"}"#, Some(2), "either a `service` or an `entry`"),
        (br#"{"id":2,"service":"a"}"#, Some(2), "a `method`"),
        (br#"{"id":2,"service":"a","method":"do","context":3}"#, Some(2), "expected a map"),
        (deep.as_bytes(), None, "recursion limit"),
        (br#"{"id":5,"service":"a"}"#, None, "a `method`"),
        (WAIT.as_bytes(), None, "call 5 is still open"),
    ] {
        let answer: Value = serde_json::from_str(&exchange(&mut running, line, 1)[0]).unwrap();
        assert_eq!((&answer["id"], &answer["fault"]["code"]), (&json!(id), &json!("invalid")), "{answer}");
        assert_has(answer["fault"]["message"].as_str().unwrap(), &[why]);
    }
    assert_eq!(exchange(&mut running, format!("\n \r\n\u{feff}{LABEL}\r"), 1), [LABELLED]);
    assert_eq!(running.finish().ok().out.lines().last(), Some(CANCELLED));
}

#[test]
fn it_is_not_mounted_by_default_and_takes_no_arguments() {
    assert_has(&Dsh::new([]).invoke(&["remote"]).exits(2).err, &["there is no command `remote`"]);
    let dsh = configured();
    assert_has(&dsh.invoke(&["remote", "x"]).exits(2).err, &["takes no arguments"]);
    assert_has(&dsh.invoke(&["remote", "--help"]).ok().out, &["Usage: dsh remote"]);
}
