//! A running host follows its layers and its libraries.

use std::fs;

use dsh_tests::{Dsh, Remote, assert_has, fixture_row, until};
use serde_json::{Value, json};

use super::{Probing, build, journal, mark, probe, probes};

const MINE: &str = "[plugins.a]\nuse = '../work/libmine.so#a'\n";

#[track_caller]
fn answers(remote: &Remote, service: &str, action: &str, expected: impl Into<Value>) {
    let expected = Ok(expected.into());
    until(&format!("{expected:?}"), || remote.ask(service, json!(action)) == expected);
}

#[track_caller]
fn warns(remote: &Remote, text: &str) {
    until(text, || remote.err().contains(text));
}

#[test]
fn an_edit_restarts_only_the_changed_row_and_those_that_inject_it() {
    let dsh = Dsh::new([]);
    let rows = |label: &str| probes(&["a", "f", "c"]) + &probe("b", "b", &format!("label = '{label}'"));
    dsh.configure(&rows("old"));
    let remote = Remote::bare(&dsh, "");
    journal(&dsh);
    dsh.configure(&format!("# Every row moves down a line.\n{}", rows("new")));
    answers(&remote, "b", "label", "new");
    answers(&remote, "c", "label", "c");
    let expected = [
        "c stopping",
        "c stopped",
        "b stopping",
        "b stopped",
        "b starting",
        "b started",
        "c starting",
        "c started",
    ];
    assert_eq!(journal(&dsh), expected);
    assert_eq!(remote.err(), "");
}

#[test]
fn files_that_appear_go_or_are_included_count_too() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, "");
    dsh.file(dsh.home.join("more.toml"), probes(&["a"]));
    dsh.configure("include = ['more.toml']");
    answers(&remote, "a", "label", "a");
    dsh.file(dsh.home.join("more.toml"), probe("a", "a", "label = 'edited'"));
    answers(&remote, "a", "label", "edited");
    fs::remove_file(dsh.home.join("config.toml")).unwrap();
    until("the row to go", || remote.row("a").is_null() && !remote.maps("libdsh_fixture_probe"));
}

#[test]
fn an_edited_dotenv_reaches_the_keys_that_it_feeds() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &probe("leaf", "leaf", "things = [{ name = 'x' }]"));
    dsh.file(dsh.home.join(".env"), "PROBE_LABEL=fed");
    let label = |thing: &Value| remote.end(remote.ask_entry(thing, json!("label")));
    until("the new label", || remote.things(None).first().map(label) == Some(Ok(json!("fed"))));
}

#[test]
fn a_broken_edit_changes_nothing_and_is_reported() {
    let dsh = Dsh::new([]);
    dsh.configure(&probes(&["a"]));
    let remote = Remote::bare(&dsh, "");
    journal(&dsh);
    let missing = probe("a", "a", "label = 'no'") + "[plugins.p]\nuse = 'absent.so'\nrequired = true";
    for (text, report) in [
        ("[plugins.oops".to_owned(), "config.toml:1: this is not valid TOML"),
        (probe("a", "a", "lable = 'x'"), "did you mean `label`?"),
        (missing, "row `p` is required"),
        ("[plugins.a]\nuse = 'absent.so'".to_owned(), "row `a` goes on as it was"),
    ] {
        dsh.configure(&text);
        warns(&remote, report);
        assert_eq!(remote.ask("a", json!("label")), Ok(json!("a")));
    }
    assert_eq!((journal(&dsh), remote.err().lines().count()), (vec![], 4));
    dsh.configure(&probe("a", "a", "label = 'mended'"));
    answers(&remote, "a", "label", "mended");
}

#[test]
fn the_old_row_comes_back_if_the_new_one_fails_to_start() {
    let dsh = Dsh::new([]);
    dsh.configure(&probes(&["a", "b"]));
    let remote = Remote::bare(&dsh, "");
    dsh.configure(&(probe("a", "a", "on_start = 'fail'") + &probes(&["b"])));
    warns(&remote, "row `a` goes on as it was: told to fail");
    assert_eq!(
        ["a", "b"].map(|service| remote.ask(service, json!("label"))),
        [Ok(json!("a")), Ok(json!("b"))]
    );
}

#[test]
fn a_new_build_answers_whether_it_is_renamed_or_written_over_the_old() {
    for isolation in ["thread", "process"] {
        let dsh = Dsh::new([]);
        let file = dsh.file("libmine.so", build(1));
        dsh.configure(&format!("{MINE}isolation = '{isolation}'"));
        let remote = Remote::bare(&dsh, "");
        answers(&remote, "a", "build", mark(1));
        fs::rename(dsh.file("next", build(2)), &file).unwrap();
        answers(&remote, "a", "build", mark(2));

        // In place, and as `cp -p` would: the size, the inode and the time all stay.
        let time = file.metadata().unwrap().modified().unwrap();
        let mut open = fs::File::options().write(true).open(&file).unwrap();
        std::io::Write::write_all(&mut open, &build(3)).and_then(|()| open.set_modified(time)).unwrap();
        answers(&remote, "a", "build", mark(3));

        let mapped = || remote.inspect()["libraries"].to_string().matches("libmine.so").count();
        until("the old builds to go", || mapped() == usize::from(isolation == "thread"));
    }
}

#[test]
fn a_build_that_is_cut_or_missing_leaves_the_old_one_running() {
    let dsh = Dsh::new([]);
    let file = dsh.file("libmine.so", build(1));
    dsh.configure(MINE);
    let remote = Remote::bare(&dsh, "");
    journal(&dsh);
    fs::write(&file, "").unwrap();
    warns(&remote, "libmine.so: it is not a library");
    fs::remove_file(&file).unwrap();
    warns(&remote, "libmine.so: cannot read it");
    assert_eq!((remote.ask("a", json!("build")), journal(&dsh)), (Ok(json!(mark(1))), vec![]));
    fs::write(&file, build(2)).unwrap();
    answers(&remote, "a", "build", mark(2));
}

#[test]
fn a_damaged_private_copy_is_made_again() {
    let mut dsh = Dsh::new([]);
    dsh.set("DSH_CACHE_DIR", dsh.home.join("cache").display().to_string());
    dsh.file("libmine.so", build(1));
    dsh.configure(MINE);
    let libraries = Remote::bare(&dsh, "").inspect()["libraries"].clone();
    let paths = libraries.as_array().unwrap().iter().map(|library| library["path"].as_str().unwrap());
    assert_eq!(paths.map(|path| fs::write(path, "").unwrap()).count(), 2);
    assert_eq!(Remote::bare(&dsh, "").ask("a", json!("build")), Ok(json!(mark(1))));
}

#[test]
fn past_the_limit_of_mappings_new_builds_run_in_child_processes() {
    let dsh = Dsh::new([]);
    dsh.file("libmine.so", build(1));
    // The command's library is one of them.
    dsh.configure(&format!("[host]\nmax_mappings = 3\n{MINE}"));
    let remote = Remote::bare(&dsh, "");
    for (number, isolated) in [(2, false), (3, true), (4, true)] {
        dsh.file("libmine.so", build(number));
        remote.change("reload", json!({})).unwrap();
        assert_eq!(remote.ask("a", json!("build")), Ok(json!(mark(number))));
        assert_eq!(remote.ask("a", json!("pid")) != Ok(json!(remote.pid())), isolated);
    }
}

#[test]
fn files_in_an_exposed_folder_wait_for_the_users_word() {
    let dsh = Dsh::new([]);
    dsh.file("libmine.so", build(1));
    dsh.file("layer.toml", "");
    // The whole scratch folder is exposed, and dsh's own folders in it still count on sight.
    let exposing = probe("leaf", "leaf", &format!("exposes = {:?}", dsh.work.parent().unwrap()));
    let config =
        |more: &str| dsh.configure(&format!("include = ['../work/layer.toml']\n{MINE}{exposing}{more}"));
    config("");
    let remote = Remote::bare(&dsh, "");
    dsh.file("libmine.so", build(2));
    dsh.file("layer.toml", probes(&["f"]));
    warns(&remote, "libmine.so has changed, and is not applied until you ask for a reload");
    warns(&remote, "layer.toml has changed");

    config(&probes(&["b"]));
    answers(&remote, "b", "label", "b");
    remote.change("restart", json!({ "id": "a" })).unwrap();
    assert_eq!((remote.ask("a", json!("build")), remote.row("f")), (Ok(json!(mark(1))), Value::Null));

    remote.change("reload", json!({})).unwrap();
    assert_eq!(
        (remote.ask("a", json!("build")), &remote.row("f")["state"]),
        (Ok(json!(mark(2))), &json!("active"))
    );
}

#[test]
fn a_workspaces_edit_counts_once_it_is_trusted() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, "");
    dsh.file(".dsh/config.toml", probes(&["a"]));
    warns(&remote, "this workspace is not trusted");
    assert!(remote.row("a").is_null());
    dsh.invoke(&["trust"]).ok();
    answers(&remote, "a", "label", "a");
    dsh.file(".dsh/config.toml", probe("a", "a", "label = 'later'"));
    warns(&remote, "changed since this workspace was trusted");
    assert_eq!(remote.ask("a", json!("label")), Ok(json!("a")));
}

#[test]
fn policy_that_is_replaced_by_a_row_that_fails_stays_closed() {
    let dsh = Dsh::new([]);
    let policy = |id: &str, start: &str| {
        let rest =
            format!("required = true\nconfig = {{ on_start = '{start}', things = [{{ name = 'policy' }}] }}");
        dsh.configure(&fixture_row(id, "probe", "leaf", &rest));
    };
    policy("old", "succeed");
    let remote = Remote::bare(&dsh, "[host]\nsuccessor_wait_ms = 20");
    policy("new", "fail");
    warns(&remote, "row `new` cannot start: told to fail");
    let call = remote.ask_entry(&remote.things(None)[0], json!("label"));
    assert_eq!(remote.end(call), Err("unavailable: the required row `old` is down".into()));
    policy("new", "succeed");
    until("the new policy alone", || matches!(&remote.things(None)[..], [thing] if thing["row"] == "new"));
}

#[test]
fn a_plugins_request_lasts_until_the_user_edits_that_row() {
    let dsh = Dsh::new([]);
    dsh.configure(&probes(&["a"]));
    let remote = Remote::bare(&dsh, "");
    remote.unmount("a");
    dsh.configure(&probes(&["a", "leaf"]));
    until("the other row", || remote.row("leaf")["state"] == "active");
    assert_eq!(remote.row("a")["state"], "stopped");
    dsh.configure(&probe("a", "a", "label = 'edited'"));
    answers(&remote, "a", "label", "edited");
}

#[test]
fn no_edit_stops_the_running_command() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, "");
    dsh.file("../remote.toml", probes(&["a"]));
    answers(&remote, "a", "label", "a");
    assert_has(
        &remote.finish().ok().err,
        &["row `remote` is the running command, and changes at its next start"],
    );
}
