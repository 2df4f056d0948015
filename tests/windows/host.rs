//! The host's promises, with `.dll` plugins.

use std::fs;
use std::process::{Command, Stdio};

use dsh_tests::{Dsh, Remote, Reply, assert_has, built_for_windows, until};
use serde_json::{Value, json};

use crate::{under_wine, windows_path};

/// Saves the probe fixture as `probe.dll`, with a number by which builds can be told apart.
fn save_probe(dsh: &Dsh, build: u8) {
    let mut bytes = fs::read(built_for_windows("dsh_fixture_probe.dll")).unwrap();
    let mark = b"probe-build-00000000";
    let at = bytes.windows(mark.len()).position(|window| window == mark).unwrap();
    bytes[at + mark.len() - 1] += build;
    dsh.file(dsh.home.join("probe.dll"), bytes);
}

fn probe_row(plugin: &str, rest: &str) -> String {
    format!("[plugins.{plugin}]\r\nuse = '.\\probe.dll#{plugin}'\r\n{rest}\r\n")
}

fn journal(dsh: &Dsh, ending: &str) -> Vec<String> {
    let text = fs::read_to_string(dsh.work.join("journal")).unwrap();
    text.lines().filter_map(|line| line.strip_suffix(ending)).map(str::to_owned).collect()
}

#[test]
#[ignore = "scripts/try-windows runs it"]
fn rows_start_in_dependency_order_and_unload_with_all_that_they_registered() {
    let dsh = under_wine([]);
    save_probe(&dsh, 0);
    dsh.configure(
        &["c", "b", "a"].map(|plugin| probe_row(plugin, "config.things = [{ name = 'x' }]")).concat(),
    );
    let remote = Remote::bare(&dsh, "");
    let things =
        || remote.call("host", "list", json!({ "point": "things" })).unwrap().as_array().unwrap().len();
    let libraries = || remote.inspect()["libraries"].as_array().unwrap().len();
    assert_eq!((journal(&dsh, " started").concat(), things()), ("abc".to_owned(), 3));
    let loaded = libraries();

    remote.change("unmount", json!({ "id": "a" })).unwrap();
    assert_eq!((journal(&dsh, " stopped").concat(), things()), ("cba".to_owned(), 0));
    dsh.configure("");
    until("the library to be closed", || libraries() == loaded - 1);
    assert_eq!(remote.finish().ok().err, "");
}

#[test]
#[ignore = "scripts/try-windows runs it"]
fn a_library_that_is_in_use_can_be_overwritten_and_is_reloaded() {
    for isolation in ["thread", "process"] {
        let dsh = under_wine([]);
        save_probe(&dsh, 1);
        dsh.configure(&probe_row("a", &format!("isolation = '{isolation}'")));
        let remote = Remote::bare(&dsh, "");
        let build = || remote.call("a", "do", json!("build"));
        assert_eq!(build(), Ok(json!("probe-build-00000001")));

        // Only a Windows program meets Windows' lock on a loaded library.
        let in_use = dsh.home.join("probe.dll");
        let next = under_wine([]);
        save_probe(&next, 2);
        let mut copy = Command::new("wine");
        copy.args(["cmd", "/c", "copy", "/y"])
            .args([&next.home.join("probe.dll"), &in_use].map(|it| windows_path(it)));
        // Wine's services would inherit a pipe, and never close it.
        assert!(copy.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success());
        until("the new build", || build() == Ok(json!("probe-build-00000002")));
        remote.finish().ok();
    }
}

#[test]
#[ignore = "scripts/try-windows runs it"]
fn a_child_process_that_crashes_fails_one_call_and_is_restarted() {
    let dsh = under_wine([]);
    save_probe(&dsh, 0);
    dsh.configure(&probe_row("a", "isolation = 'process'"));
    let remote = Remote::bare(&dsh, "");
    let pid = || remote.call("a", "do", json!("pid"));
    for crash in ["abort", "segfault"] {
        let before = pid().unwrap();
        assert_has(&remote.call("a", "do", json!({ "act": crash })).unwrap_err(), &["gone"]);
        until("the restart", || pid().is_ok_and(|after| after != before));
    }
    remote.finish().ok();
}

#[test]
#[ignore = "scripts/try-windows runs it"]
fn plugins_in_rust_and_in_c_are_installed_called_and_removed() {
    let calls = [("greet", json!({ "name": "Zoë" })), ("rot13", json!({ "text": "Uryyb" }))];
    let dsh = under_wine([Reply::calls(calls), Reply::text("done"), Reply::text("done")]);
    let library = |name| windows_path(&built_for_windows(name));
    dsh.invoke(&["plugin", "install", &library("dsh_example_greet.dll"), "--config", "greeting=Hello"]).ok();
    dsh.invoke(&["plugin", "check", &library("rot13.dll")]).ok();
    dsh.invoke(&["plugin", "install", &library("rot13.dll")]).ok();
    dsh.run(&[]).ok();
    assert_eq!(dsh.results(), ["Hello, Zoë!", "Hello"]);

    for name in ["greet", "rot13"] {
        dsh.invoke(&["plugin", "remove", name]).ok();
    }
    dsh.run(&[]).ok();
    assert!(!dsh.requests()[2].tools().iter().any(|tool| tool == "greet" || tool == "rot13"));
    let left = fs::read_dir(dsh.home.join("plugins")).unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(left.filter(|path| path.extension().is_some_and(|ending| ending == "dll")).count(), 0);
}

#[test]
#[ignore = "scripts/try-windows runs it"]
fn the_dump_traces_a_setting_to_its_file_by_an_ordinary_path() {
    let dsh = under_wine([]);
    let project = dsh.file(".dsh/config.toml", "\u{feff}[plugins.loop.config]\r\nmax_steps = 7\r\n");
    assert!(!dsh.invoke(&["trust"]).ok().out.contains(r"\\?\"));
    let dump = dsh.invoke(&["--dump-config", "--json"]).ok().out;
    let setting = &serde_json::from_str::<Value>(&dump).unwrap()["plugins"]["loop"]["config"]["max_steps"];
    assert_eq!(setting["value"], 7);
    assert_eq!(setting["origin"], format!("{}:2", windows_path(&project)));
    let mut chat = dsh.start(&[]);
    chat.write("/permissions\n");
    let shown = chat.finish().ok().out;
    assert!(shown.contains(&windows_path(&dsh.work)) && !shown.contains(r"\\?\"), "{shown}");
    for args in [&["--dump-config"][..], &["doctor"], &["plugin", "list"]] {
        let outcome = dsh.invoke(args);
        assert!(!outcome.out.is_empty() && !outcome.out.contains(r"\\?\"), "{outcome:?}");
    }
}
