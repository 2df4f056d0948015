//! The two tools of the minimal mode.

use std::fs;

use dsh_tests::{Reply, assert_has};
use serde_json::{Value, json};

use super::{calling, results};

const MINIMAL: &[&str] = &["modes.mode=minimal"];

fn editor(command: &str, path: &str, mut rest: Value) -> Reply {
    (rest["command"], rest["path"]) = (command.into(), path.into());
    Reply::call("str_replace_editor", rest)
}

#[test]
fn the_shells_state_lasts_from_call_to_call() {
    let set = r#"export A='水 "a"'$'\n'b; local_=(1 '2 3'); f() { echo "f $1"; }; alias g='f aliased'; unset LANG; shopt -s extglob
        h() { case x in @(x|y)) echo glob;; esac; }; set -o pipefail; umask 027; mkdir d; cd d; printf set"#;
    let get =
        r#"sh -c 'echo "$A"'; echo "${local_[1]} ${LANG-none} ${PWD##*/} $(umask) $#"; g; h; false | true"#;
    let dsh = calling([Reply::bash(set), Reply::bash(": nothing"), Reply::bash(get)]);
    let [set, _, get] = results(&dsh, MINIMAL);
    assert_eq!([set, get], ["set", "水 \"a\"\nb\n2 3 none d 0027 0\nf aliased\nglob\n[exit code 1]"]);
    assert_eq!(dsh.requests()[0].tools(), ["bash", "str_replace_editor"]);
}

#[test]
fn the_state_survives_whatever_a_command_does() {
    let dsh = calling([
        Reply::bash("A=1; big=$(printf '%0200000d' 7); exit 4"),
        Reply::bash("A+=2; trap 'echo bye' EXIT; exec >/dev/null; IFS=A; PATH=/absent:$PATH"),
        Reply::bash("set -eux; A+=3; false"),
        Reply::bash("if ("),
        Reply::call("bash", json!({ "command": "A=lost; kill -9 $$" })),
        Reply::call("bash", json!({ "command": "echo \"$A ${#big} ${PWD##*/}\"", "workdir": "sub" })),
    ]);
    dsh.file("sub/file", "");
    let [exited, _, _, broken, _, last] = results(&dsh, MINIMAL);
    assert_eq!([exited, last], ["[exit code 4]", "123 200000 sub\n"]);
    assert_has(&broken, &["line 2: syntax error"]);
}

#[test]
fn a_command_past_the_sandbox_is_asked_about_and_run_in_the_shells_folder_without_the_rest() {
    let beyond =
        Reply::call("bash", json!({ "command": "echo ${PWD##*/} ${A-unset}", "escalate": "why not" }));
    let dsh = calling([Reply::bash("mkdir sub; cd sub; export A=set"), beyond]);
    dsh.configure(&dsh_tests::fixture_row("user", "agent", "user", "config.answers = ['once']"));
    assert_eq!(results(&dsh, MINIMAL), ["(no output)", "sub unset\n"]);
    assert_has(&dsh.asked()[0].to_string(), &[&format!("In {}/sub", dsh.work.display())]);
}

#[test]
fn the_editor_views_creates_replaces_and_inserts() {
    let dsh = calling([
        editor("create", "d/a", json!({ "file_text": "\u{feff}one\r\ntwo" })),
        editor("insert", "d/a", json!({ "insert_line": 0, "new_str": "zero\n" })),
        editor("insert", "d/a", json!({ "insert_line": 3, "new_str": "three\nfour" })),
        editor("str_replace", "d/a", json!({ "old_str": "one\n" })),
        editor("view", "d/a", json!({ "view_range": [3, -1] })),
        editor("view", "d", json!({})),
    ]);
    let [.., page, listing] = results::<6>(&dsh, MINIMAL);
    assert_eq!(fs::read_to_string(dsh.work.join("d/a")).unwrap(), "\u{feff}zero\r\ntwo\r\nthree\r\nfour");
    assert!(page.starts_with("3\tthree\n4\tfour") && listing == "d/a", "{page} {listing}");
}

#[test]
fn the_editors_refusals_are_in_its_own_terms() {
    let cases = [
        (editor("create", "a", json!({})), "create needs file_text"),
        (editor("str_replace", "a", json!({ "old_str": "x" })), "old_str occurs 2 times, at line 1"),
        (editor("insert", "a", json!({ "insert_line": 2, "new_str": "" })), "its last line is 1"),
        (editor("view", "a", json!({ "view_range": [2, 1] })), "view_range must be"),
        (editor("view", "absent", json!({})), "cannot read"),
        (editor("view", "binary", json!({})), "it is a binary file"),
    ];
    let dsh = calling(cases.iter().map(|(call, _)| call.clone()));
    dsh.file("binary", "\0");
    let file = dsh.file("a", "xx\n");
    for (result, (_, reason)) in results::<6>(&dsh, MINIMAL).iter().zip(cases) {
        assert!(result.contains(reason) && !result.contains("replace_all"), "{result}");
    }
    assert_eq!(fs::read_to_string(file).unwrap(), "xx\n");
}
