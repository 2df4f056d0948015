//! What `bash` runs a command with, and what it tells the model.

use std::fs;

use dsh_tests::{KEY, Reply, assert_has};
use serde_json::json;

use super::{calling, facts, results};

#[test]
fn both_streams_arrive_in_order_and_the_ending_follows() {
    let dsh = calling(
        [
            "echo one; echo two >&2; echo three",
            "printf partial; exit 3",
            "echo last; kill -SEGV $$",
            "yes | head -1",
        ]
        .map(Reply::bash),
    );
    let expected =
        ["one\ntwo\nthree\n", "partial\n[exit code 3]", "last\n[killed by signal 11 (SEGV)]", "y\n"];
    assert_eq!(results(&dsh, &[]), expected);
    assert_eq!(facts(&dsh)[1], json!({ "exit_code": 3, "signal": null, "timed_out": false }));
    assert_eq!(facts(&dsh)[2], json!({ "exit_code": null, "signal": 11, "timed_out": false }));
}

#[test]
fn workdir_starts_at_the_workspace_or_at_home() {
    let pwd = |workdir| Reply::call("bash", json!({ "command": "pwd", "workdir": workdir }));
    let dsh = calling([Reply::bash("pwd; cd /"), pwd("sub"), pwd("~"), pwd("absent")]);
    dsh.file("sub/file", "");
    let [default, sub, home, absent] = results(&dsh, &[]);
    let expected = [&dsh.work, &dsh.work.join("sub"), &dsh.home].map(|path| format!("{}\n", path.display()));
    assert_eq!([default, sub, home], expected);
    assert_has(&absent, &["absent: there is no such folder"]);
}

#[test]
fn nothing_waits_for_a_person() {
    let mut dsh = calling(
        [
            "cat; echo after",
            "git init -q . && git -c user.name=a -c user.email=a@example.com commit --allow-empty",
            "printf 'protocol=https\\nhost=example.invalid\\n' | git credential fill",
        ]
        .map(Reply::bash),
    );
    for name in ["EDITOR", "VISUAL", "GIT_EDITOR", "GIT_ASKPASS", "SSH_ASKPASS"] {
        dsh.set(name, "touch asked; false");
    }
    let [cat, commit, credential] = results(&dsh, &[]);
    assert_eq!(cat, "after\n");
    assert_has(&commit, &["empty commit message", "[exit code 1]"]);
    assert_has(&credential, &["terminal prompts disabled"]);
    assert!(!dsh.work.join("asked").exists() && !credential.contains("touch asked"), "{credential}");
}

#[test]
fn keys_are_absent_from_commands() {
    // Into a file, because keys in a result would be masked anyway.
    let mut dsh = calling([Reply::bash("env > seen")]);
    for (name, value) in [("OTHER_API_KEY", "other"), ("COPY", KEY), ("GH_TOKEN", "kept"), ("PLAIN", "plain")]
    {
        dsh.set(name, value);
    }
    dsh.file(dsh.home.join(".env"), "FROM_FILE=file\n");
    results::<1>(&dsh, &[r#"sandbox.keep_variables=["GH_TOKEN"]"#]);
    let seen = fs::read_to_string(dsh.work.join("seen")).unwrap();
    assert_has(&seen, &["PATH=", "PLAIN=plain", "GH_TOKEN=kept"]);
    for hidden in [KEY, "API_KEY", "COPY", "FROM_FILE"] {
        assert!(!seen.contains(hidden), "{hidden} is in:\n{seen}");
    }
}

#[test]
fn endless_output_ends_the_command() {
    let dsh = calling([Reply::bash("yes")]);
    let [result] = results(&dsh, &["tool-bash.max_output_bytes=300000"]);
    assert!(result.starts_with("y\ny\n") && result.len() < 52_000, "{} bytes", result.len());
    assert!(
        result.ends_with("[ended after more than 300000 bytes of output; filter it, or send it to a file]")
    );
}

#[test]
fn no_character_is_split_and_binary_output_is_text() {
    let dsh = calling(
        ["printf a; yes 水水水水水 | head -n 40000 | tr -d '\\n'", "printf 'a\\377b'"].map(Reply::bash),
    );
    let [wide, binary] = results(&dsh, &[]);
    assert!(wide.starts_with("a水") && wide.contains("水水") && wide.len() < 52_000);
    assert!(!wide.contains('\u{fffd}'));
    assert_eq!(binary, "a\u{fffd}b");
}

#[test]
fn commands_that_cannot_start_say_why() {
    let dsh = calling([Reply::bash("echo \0"), Reply::bash(&format!(": {}", "x".repeat(2_200_000)))]);
    let [nul, long] = results(&dsh, &[]);
    assert_has(&nul, &["cannot hold a NUL"]);
    assert_has(&long, &["put it in a file"]);

    let mut dsh = calling([Reply::bash("true")]);
    dsh.set("PATH", dsh.home.display().to_string());
    assert_has(&results::<1>(&dsh, &[])[0], &["`bash` is not installed"]);
}
