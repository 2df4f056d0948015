//! Each rule of starting and stopping.

use dsh_tests::{Dsh, Remote, assert_has, fixture_row, fixture_use, until};
use serde_json::json;

use super::{Probing, forward, journal, noted, probe, probes};

const PROBE: &str = "libdsh_fixture_probe";

fn boot_fails(toml: &str) -> String {
    let dsh = Dsh::new([]);
    dsh.configure(toml);
    let err = dsh.run(&[]).exits(2).err;
    assert!(dsh.requests().is_empty());
    err
}

#[test]
fn rows_start_in_dependency_order_and_stop_in_reverse() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &probes(&["c", "b", "a"]));
    assert_eq!(
        journal(&dsh),
        ["a starting", "a started", "b starting", "b started", "c starting", "c started"]
    );
    assert_eq!(remote.finish().ok().err, "");
    // Within a row, the newer disposer runs first.
    assert_eq!(
        journal(&dsh),
        ["c stopping", "c stopped", "b stopping", "b stopped", "a stopping", "a stopped"]
    );
}

#[test]
fn a_slow_start_holds_up_no_independent_row_and_shows_nothing_early() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, "");
    let config = json!({ "gate": "gate", "things": [{ "name": "early" }] });
    let slow = remote.call(
        "host",
        "mount",
        json!({ "id": "a", "use": fixture_use("probe", "a"), "config": config }),
    );
    for (id, plugin) in [("b", "b"), ("leaf", "leaf")] {
        remote.call("host", "mount", json!({ "id": id, "use": fixture_use("probe", plugin) })).unwrap();
    }
    until("the leaf", || remote.states(&["a", "b", "leaf"]) == ["starting", "pending", "active"]);
    assert!(remote.things(None).is_empty());

    dsh.file("gate", "");
    remote.call("host", "wait", slow.unwrap()).unwrap();
    assert_eq!(remote.states(&["a", "b"]), ["active", "active"]);
    assert_eq!(remote.things(None).len(), 1);
}

#[test]
fn injectors_stop_first_while_their_provider_still_answers_and_come_back_with_it() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &(probes(&["a", "c"]) + &probe("b", "b", "farewell = 'a'")));
    journal(&dsh);
    remote.unmount("a");
    let order =
        ["c stopping", "c stopped", "b heard a", "b stopping", "b stopped", "a stopping", "a stopped"];
    assert_eq!(journal(&dsh), order);
    assert_eq!(remote.states(&["a", "b", "c"]), ["stopped", "pending", "pending"]);
    assert_eq!(
        remote.row("c")["reason"],
        "`c` needs the service `b`; `b` needs the service `a`, but row `a` is disabled"
    );

    remote.mount("successor", "other-a", json!({ "label": "new" })).unwrap();
    assert_eq!(remote.ask("c", forward("a", "do", json!("label"))), Ok(json!("new")));
}

#[test]
fn a_follower_stays_up_is_told_and_its_call_reaches_the_successor() {
    let dsh = Dsh::new([]);
    let remote =
        Remote::bare(&dsh, &("[host]\nsuccessor_wait_ms = 60000\n".to_owned() + &probes(&["a", "f"])));
    let watch = remote.begin("host", "watch", json!({ "point": "service" }));
    until("the first item", || remote.items(watch).len() == 1);
    remote.unmount("a");
    until("word of the change", || remote.items(watch).len() == 2);

    let call = remote.begin("f", "do", forward("a", "do", json!("label")));
    let waits = json!({ "caller": "f", "callee": null, "method": "do" });
    until("the call to wait", || remote.inspect()["calls"].as_array().unwrap().contains(&waits));
    remote.mount("a", "other-a", json!({ "label": "new" })).unwrap();
    assert_eq!(remote.end(call), Ok(json!("new")));
    assert!(!noted(&dsh, "f stopping"));
}

#[test]
fn a_follower_waits_only_briefly_and_an_optional_look_up_not_at_all() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &("[host]\nsuccessor_wait_ms = 20\n".to_owned() + &probes(&["a", "f"])));
    remote.unmount("a");
    let absent = Err("unavailable: the service `a` is not available".to_owned());
    assert_eq!(remote.ask("f", forward("a", "do", json!("label"))), absent);

    let remote = Remote::bare(&dsh, "[host]\nsuccessor_wait_ms = 86400000");
    assert_eq!(remote.ask("a", json!("label")), absent);
}

#[test]
fn a_follower_needs_its_service_to_start() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &probes(&["f"]));
    assert_eq!(remote.row("f")["state"], "pending");
    assert_eq!(
        remote.err(),
        "dsh: warning: row `f` cannot start: `f` needs the service `a`, which no row provides\n"
    );
}

#[test]
fn stopping_ends_calls_in_both_directions_and_leaves_handles_stale() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &(probes(&["a"]) + &probe("f", "f", "things = [{ name = 'one' }]")));
    let [thing] = &remote.things(None)[..] else { panic!() };
    let call = remote.begin("f", "do", forward("a", "do", json!("wait")));
    until("the nested call", || noted(&dsh, "a waiting"));

    remote.change("restart", json!({ "id": "f" })).unwrap();
    assert_eq!(remote.end(call), Err("gone: row `f` stopped during the call".into()));
    until("the nested call's end", || noted(&dsh, "a dropped"));
    assert_eq!(
        remote.end(remote.ask_entry(thing, json!("label"))),
        Err("unavailable: the entry has been removed".into())
    );
    assert_eq!(remote.things(None).len(), 1);
}

#[test]
fn handlers_are_dropped_before_disposers_run() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &probes(&["a"]));
    remote.begin("a", "do", json!("wait"));
    until("the call", || noted(&dsh, "a waiting"));
    journal(&dsh);
    remote.unmount("a");
    assert_eq!(journal(&dsh), ["a dropped", "a stopping", "a stopped"]);
}

#[test]
fn a_failed_start_leaves_nothing_registered() {
    for (how, reason) in [
        ("fail", "told to fail"),
        ("panic", "the plugin panicked: told to panic (at tests/fixtures/probe/src/lib.rs:"),
    ] {
        let dsh = Dsh::new([]);
        let remote = Remote::bare(&dsh, &probes(&["b"]));
        let threads = remote.count("task");
        let mounted = remote.mount("a", "a", json!({ "on_start": how, "things": [{ "name": "lost" }] }));
        assert_has(&mounted.unwrap_err(), &[&format!("failed: {reason}")]);
        assert_eq!(remote.states(&["a", "b"]), ["failed", "pending"]);
        assert_eq!(remote.inspect()["entries"].as_array().unwrap().len(), 1, "only the command's");
        assert_eq!(journal(&dsh), ["a starting", "a stopping", "a stopped"]);
        until("its threads to end", || remote.count("task") <= threads);
    }
}

#[test]
fn a_plugin_must_keep_to_its_manifest() {
    let remote_dsh = Dsh::new([]);
    let remote = Remote::bare(&remote_dsh, &probes(&["undeclared", "unkept"]));
    assert_eq!(remote.states(&["undeclared", "unkept"]), ["failed", "failed"]);
    assert_has(&remote.err(), &["`a`, which its manifest does not declare", "did not add the service `a`"]);
}

#[test]
fn a_row_that_never_starts_does_not_hang_the_boot() {
    let dsh = Dsh::new([]);
    let limits = "[host]\nstart_timeout_ms = 2000\nstop_timeout_ms = 20\n".to_owned();
    let remote = Remote::bare(&dsh, &(limits + &probe("a", "a", "on_start = 'hang'")));
    assert_has(&remote.err(), &["row `a` cannot start: it did not start within 2000 ms"]);
    remote.finish().ok();
}

#[test]
fn a_row_that_never_stops_is_reported_and_stays_mapped() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(
        &dsh,
        &("[host]\nstop_timeout_ms = 20\n".to_owned() + &probe("a", "a", "on_stop = 'hang'")),
    );
    remote.unmount("a");
    assert_has(&remote.err(), &["row `a` did not stop within 20 ms", "stays mapped"]);
    assert!(remote.maps(PROBE));
    assert_has(&remote.inspect()["libraries"].to_string(), &["row `a` did not stop"]);
    remote.mount("a", "other-a", json!({ "label": "new" })).unwrap();
    assert_eq!(remote.ask("a", json!("label")), Ok(json!("new")));
}

#[test]
fn a_library_leaves_the_memory_map_with_its_last_row_but_not_on_a_restart() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &probes(&["a", "leaf"]));
    let address = || {
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", remote.pid())).unwrap();
        maps.lines().find(|line| line.contains(PROBE)).map(str::to_owned)
    };
    let first = address().unwrap();
    remote.unmount("leaf");
    remote.change("restart", json!({ "id": "a" })).unwrap();
    assert_eq!(address(), Some(first));
    remote.unmount("a");
    assert_eq!(address(), None);
    remote.change("restart", json!({ "id": "a" })).unwrap();
    assert_eq!(remote.ask("a", json!("label")), Ok(json!("a")));
}

#[test]
fn a_library_that_is_not_unmappable_stays_and_is_shown_as_inert() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &probes(&["clinging"]));
    let library = || {
        let libraries = remote.inspect()["libraries"].as_array().unwrap().clone();
        let library = libraries.into_iter().find(|each| each["path"].to_string().contains(PROBE)).unwrap();
        json!([library["inert"], library["pinned"]])
    };
    assert_eq!(library(), json!([false, "`clinging` is not declared unmappable"]));
    remote.unmount("clinging");
    assert!(remote.maps(PROBE));
    assert_eq!(library(), json!([true, "`clinging` is not declared unmappable"]));
}

#[test]
fn a_plugin_can_unmount_itself() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &probes(&["a"]));
    remote.begin("a", "do", forward("host", "unmount", json!({ "id": "a" })));
    until("the library to go", || !remote.maps(PROBE));
    assert_eq!(remote.row("a")["state"], "stopped");
}

#[test]
fn a_refused_or_failed_change_leaves_the_old_row_in_place() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &probes(&["a", "b"]));
    journal(&dsh);
    let typo = remote.mount("a", "a", json!({ "lable": "x" })).unwrap_err();
    assert_has(&typo, &["a request of row `remote`", "did you mean `label`"]);
    assert_has(
        &remote.change("mount", json!({ "id": "a", "use": "./absent.so" })).unwrap_err(),
        &["absent.so"],
    );
    assert_has(
        &remote.change("unmount", json!({ "id": "nobody" })).unwrap_err(),
        &["there is no row `nobody`"],
    );
    assert_eq!(journal(&dsh), [""; 0]);

    assert_eq!(
        remote.mount("a", "other-a", json!({ "on_start": "fail" })),
        Err("failed: told to fail".into())
    );
    assert_eq!(remote.ask("b", forward("a", "do", json!("label"))), Ok(json!("a")));
}

#[test]
fn a_required_row_leaves_placeholders_that_wait_for_its_next_instance() {
    let dsh = Dsh::new([]);
    let rest =
        "required = true\nconfig = { label = 'old', things = [{ name = 'policy' }, { name = 'old' }] }";
    let remote = Remote::bare(
        &dsh,
        &("[host]\nsuccessor_wait_ms = 60000\n".to_owned() + &fixture_row("p", "probe", "leaf", rest)),
    );
    let before = remote.things(None);
    let config = json!({ "label": "new", "gate": "gate", "things": [{ "name": "policy" }] });
    remote.call("host", "mount", json!({ "id": "p", "config": config })).unwrap();
    until("the restart", || remote.row("p")["state"] == "starting");
    assert_eq!(remote.things(None), before);

    let [kept, dropped] = [0, 1].map(|at| remote.ask_entry(&before[at], json!("label")));
    until("both to wait", || remote.inspect()["calls"].to_string().matches("\"callee\":null").count() == 2);
    dsh.file("gate", "");
    assert_eq!(remote.end(kept), Ok(json!("new")));
    assert_eq!(remote.end(dropped), Err("unavailable: the entry has been removed".into()));
    remote.unmount("p");
    assert!(remote.things(None).is_empty());
}

#[test]
fn a_required_row_that_stays_down_fails_its_calls() {
    let dsh = Dsh::new([]);
    let policy = fixture_row("b", "probe", "b", "required = true\nconfig.things = [{ name = 'policy' }]");
    let remote =
        Remote::bare(&dsh, &("[host]\nsuccessor_wait_ms = 20\n".to_owned() + &probes(&["a"]) + &policy));
    remote.unmount("a");
    let call = remote.ask_entry(&remote.things(None)[0], json!("label"));
    assert_eq!(remote.end(call), Err("unavailable: the required row `b` is down".into()));
}

#[test]
fn boot_names_the_rows_behind_a_missing_service_a_cycle_and_two_providers() {
    let missing = boot_fails("[plugins.tools]\nenabled = false");
    let chain = "`run` needs the service `agents`; `agents` needs the service `loop`; `loop` needs the service `tools`";
    assert_eq!(
        missing,
        format!("dsh: error: row `run` cannot start: {chain}, but row `tools` is disabled\n")
    );

    let cycle = boot_fails(&(probes(&["y"]) + &fixture_row("x", "probe", "x", "required = true")));
    assert_has(
        &cycle,
        &["`x` needs the service `y`; `y` needs the service `x` of row `x`, which closes a cycle"],
    );

    let rivals = boot_fails("[plugins.second]\nuse = 'session-memory'");
    assert_has(&rivals, &["rows `sessions` and `second` both provide the service `sessions`"]);
}

#[test]
fn a_second_provider_does_not_displace_the_first() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &probes(&["a"]));
    remote.mount("rival", "other-a", json!({ "label": "rival" })).unwrap();
    assert_eq!(remote.states(&["a", "rival"]), ["active", "pending"]);
    remote.unmount("a");
    assert_eq!(remote.ask("a", json!("label")), Ok(json!("rival")));
}
