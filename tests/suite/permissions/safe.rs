//! Restrictions outlast a later layer and `--safe`.

use dsh_tests::{Dsh, Remote, Reply, assert_has, fixture_row, until};
use serde_json::{Value, json};

use super::{calling, content};

const READ_ONLY: &str = "[plugins.sandbox.config]\nlevel = 'read-only'\n";

/// The values of some `ROW.KEY`s with `--safe`, and the warnings.
#[track_caller]
fn when_safe(dsh: &Dsh, flags: &[&str], keys: &[&str]) -> (Value, String) {
    let outcome = dsh.invoke(&[&["--safe", "--dump-config", "--json"], flags].concat()).ok();
    let dump: Value = outcome.out.parse().unwrap();
    let value = |key: &&str| {
        let (row, key) = key.split_once('.').unwrap();
        dump["plugins"][row]["config"][key]["value"].clone()
    };
    (keys.iter().map(value).collect(), outcome.err)
}

#[test]
fn a_layer_that_leaves_a_restriction_out_is_an_error_that_names_both_files() {
    let server = "servers.a.command = 'x'";
    for (row, earlier, later, lost) in [
        ("sandbox", "level = 'read-only'", "kill_grace_ms = 1", Some("`level`")),
        ("sandbox", "network = false", "", Some("`network`")),
        ("approval", "policy = 'always'", "allow = []", Some("`policy`")),
        ("approval", "deny = ['rm *']", "policy = 'never'", Some("`deny`")),
        ("mcp", "servers.a = { command = 'x', allow_tools = [] }", server, Some("`servers.a.allow_tools`")),
        ("mcp", "servers.b = { command = 'x', allow_tools = [] }", server, None),
        ("sandbox", "level = 'read-only'", "level = 'full-access'", None),
        ("sandbox", "level = 'full-access'\nwritable = ['/a']\nnetwork = true", "", None),
        ("approval", "policy = 'auto'\nallow = ['ls']\ndeny = []", "", None),
    ] {
        let dsh = Dsh::new([]);
        dsh.configure(&format!("[plugins.{row}.config]\n{earlier}"));
        dsh.file("later.toml", format!("[plugins.{row}.config]\n{later}"));
        let outcome = dsh.invoke(&["--patch", "later.toml", "--dump-config"]);
        match lost {
            Some(key) => assert_has(&outcome.exits(2).err, &["later.toml:1", key, "config.toml:2"]),
            None => drop(outcome.ok()),
        }
    }
}

#[test]
fn only_the_last_word_on_a_key_must_be_repeated() {
    let dsh = Dsh::new([]);
    dsh.configure(READ_ONLY);
    dsh.file("wide.toml", "plugins.sandbox.config.level = 'full-access'");
    dsh.file("other.toml", "plugins.sandbox.config.kill_grace_ms = 1");
    dsh.invoke(&["--patch", "wide.toml", "--patch", "other.toml", "--dump-config"]).ok();
    dsh.invoke(&["--patch", "other.toml", "--patch", "wide.toml", "--dump-config"]).ok();
    dsh.invoke(&["--patch", "other.toml", "--patch", "other.toml", "--dump-config"]).exits(2);
}

#[test]
fn a_live_change_that_leaves_a_restriction_out_is_not_applied() {
    let dsh = Dsh::new([]);
    dsh.file(dsh.home.join("strict.toml"), READ_ONLY);
    dsh.configure("include = ['strict.toml']");
    let remote = Remote::start(&dsh, &[]);
    dsh.configure("include = ['strict.toml']\nplugins.sandbox.config.kill_grace_ms = 1");
    until("the warning", || remote.err().contains("leaves out `level`"));
    let refusal = remote.change("mount", json!({ "id": "sandbox", "config": {} })).unwrap_err();
    assert_has(&refusal, &["leaves out `level`"]);
    assert_eq!(remote.call("sandbox", "current", json!({})).unwrap()["level"], "read-only");
}

#[test]
fn safe_keeps_what_any_layer_forbids_and_nothing_that_it_allows() {
    let dsh = Dsh::new([]);
    dsh.file(dsh.home.join("profiles/default.toml"), format!("include = ['default']\n{READ_ONLY}"));
    dsh.configure("[plugins.approval.config]\npolicy = 'auto'\nallow = ['ls']\ndeny = ['a *']");
    dsh.file(".dsh/config.toml", "plugins.approval.config.deny = ['b *']\nplugins.tool-web.enabled = false");
    dsh.invoke(&["trust"]).ok();
    let keys = ["sandbox.level", "approval.policy", "approval.allow", "approval.deny"];
    assert_eq!(when_safe(&dsh, &[], &keys).0, json!(["read-only", null, [], ["a *", "b *"]]));
    assert_eq!(when_safe(&dsh, &["--sandbox", "full-access"], &keys[..1]).0, json!(["full-access"]));
    assert_has(&dsh.invoke(&["--safe", "--dump-config"]).out, &["\"tool-web\" #", "enabled = false # /"]);
}

#[test]
fn safe_keeps_a_guard_that_needs_no_library_of_the_users() {
    let script = "use = 'script'\nrequired = true\nconfig.source = 'host.hook(\"tool.guard\", () => ({ deny: \"no\" }))'";
    for guard in
        [script, "use = 'hook-command'\nconfig = { on = 'tool.guard', command = 'echo no >&2; exit 2' }"]
    {
        let dsh = calling([Reply::bash("touch made")]);
        dsh.configure(&format!("[plugins.guard]\n{guard}"));
        dsh.run(&["--safe"]).ok();
        assert_eq!((&*dsh.results()[0], content(&dsh, "made")), ("Denied: no", None));
    }
}

#[test]
fn safe_takes_the_strictest_values_where_it_cannot_tell() {
    let keys = ["sandbox.level", "sandbox.network", "approval.policy"];
    let lost_guard = fixture_row("guard", "agent", "hook", "required = true");
    for (config, expected) in [
        ("[plugins.loop.config\nmax_steps = 1", json!([null, true, null])),
        ("[plugins.sandbox.config]\nnetwork = no", json!([null, false, null])),
        ("[plugins.sandbx.config]\nlevel = 'read-only'", json!(["read-only", true, null])),
        ("[plugins.approval.config]\npolicy = 'allways'", json!([null, true, "always"])),
        ("include = ['absent.toml']", json!(["read-only", true, "always"])),
        (&lost_guard, json!(["read-only", true, "always"])),
    ] {
        let dsh = Dsh::new([]);
        dsh.configure(config);
        assert_eq!(when_safe(&dsh, &[], &keys).0, expected, "{config}");
    }

    let dsh = Dsh::new([]);
    dsh.configure(&format!("{READ_ONLY}[plugins.approval.config]\ndeny = ['rm *'"));
    assert_has(&dsh.run(&["--safe"]).exits(2).err, &["`deny` list", "config.toml:4", "--set"]);
    let (values, warnings) = when_safe(&dsh, &["--set", "approval.deny=[]"], &keys[..1]);
    assert_eq!(values, json!(["read-only"]));
    assert_has(&warnings, &["--safe sets sandbox.level to \"read-only\", because"]);
    assert_has(&dsh.invoke(&["doctor"]).exits(1).out, &["not valid TOML"]);
}

#[test]
fn safe_keeps_the_sessions_of_another_store_in_sight() {
    let dsh = Dsh::new([Reply::text("one"), Reply::text("two"), Reply::text("three")]);
    dsh.configure("plugins.sessions.use = 'session-sqlite'");
    dsh.run(&[]).ok();
    dsh.run(&["--safe", "--continue"]).ok();
    dsh.run(&["--continue"]).ok();
    assert_eq!(dsh.requests()[2].texts("assistant"), ["one", "two"]);
}
