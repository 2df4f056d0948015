//! The registry, and calls between plugins.

use dsh_tests::{Dsh, Remote, assert_has, until};
use serde_json::{Value, json};

use super::{Probing, forward, noted, probe, probes};

fn names(entries: &[Value]) -> Vec<&str> {
    entries.iter().map(|entry| entry["name"].as_str().unwrap()).collect()
}

#[test]
fn a_point_is_ordered_by_priority_then_row_whatever_starts_first() {
    let dsh = Dsh::new([]);
    let late =
        probe("b", "b", "things = [{ name = 'b1' }, { name = 'last', priority = -1 }, { name = 'b2' }]");
    let early = probe("a", "a", "things = [{ name = 'a1' }, { name = 'first', priority = 1 }]");
    let remote = Remote::bare(&dsh, &(late + &early));
    assert_eq!(names(&remote.things(None)), ["first", "b1", "b2", "a1", "last"]);
}

#[test]
fn a_scoped_entry_is_listed_for_its_scope_alone() {
    let dsh = Dsh::new([]);
    let remote =
        Remote::bare(&dsh, &probe("a", "a", "things = [{ name = 'all' }, { name = 'mine', scope = 'one' }]"));
    assert_eq!(names(&remote.things(Some("one"))), ["all", "mine"]);
    assert_eq!(names(&remote.things(Some("two"))), ["all"]);
    assert_eq!(names(&remote.things(None)), ["all"]);
}

#[test]
fn entries_come_and_go_while_a_plugin_runs_and_watchers_hear_of_it() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &probes(&["a"]));
    let watch = remote.begin("host", "watch", json!({ "point": "things" }));
    remote.ask("a", json!({ "add": { "name": "new" } })).unwrap();
    assert_eq!(remote.end(remote.ask_entry(&remote.things(None)[0], json!("label"))), Ok(json!("a")));
    remote.ask("a", json!("remove_last")).unwrap();
    assert!(remote.things(None).is_empty());
    until("three items", || remote.items(watch).len() == 3);
}

#[test]
fn a_stalled_stream_is_held_at_its_credits_and_holds_up_no_other() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &probes(&["a"]));
    remote
        .request(json!({ "service": "a", "method": "do", "payload": { "count": 1_000_000 }, "stall": true }));
    let other = remote.begin("a", "do", json!({ "count": 1000 }));
    remote.end(other).unwrap();
    assert_eq!(remote.items(other), (0..1000).collect::<Vec<_>>());
    assert_eq!(remote.ask("a", json!("counted")), Ok(json!(1000 + 32)));
}

#[test]
fn dropping_a_call_cancels_the_calls_under_it() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &probes(&["a", "b"]));
    let call = remote.begin("b", "do", forward("a", "do", json!("wait")));
    until("the nested call", || noted(&dsh, "a waiting"));
    remote.cancel(call);
    until("its end", || noted(&dsh, "a dropped"));
    assert_eq!(remote.inspect()["calls"].as_array().unwrap().len(), 2, "the command and this inspection");
}

#[test]
fn the_context_passes_through_nested_calls_with_its_unknown_keys() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &probes(&["a", "b", "c"]));
    let mut inner = forward("a", "do", json!("context"));
    inner["forward"]["context"] = json!({ "added": 2, "removed": null });
    let context = json!({ "kept": [1], "removed": true });
    let call = remote.request(
        json!({ "service": "c", "method": "do", "payload": forward("b", "do", inner), "context": context }),
    );
    assert_eq!(remote.end(call), Ok(json!({ "kept": [1], "added": 2 })));
    assert_eq!(remote.ask("a", json!("context")), Ok(json!({})));
}

#[test]
fn a_panic_or_a_bad_request_fails_that_call_alone() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &probes(&["a"]));
    remote.begin("a", "do", json!("wait"));
    assert_eq!(
        remote.ask("a", json!({ "act": "panic" })),
        Err("panic: the plugin panicked: told to panic".into())
    );
    assert_eq!(remote.ask("a", json!({ "act": "fail" })), Err("failed: told to fail".into()));
    assert_has(&remote.ask("a", json!(7)).unwrap_err(), &["invalid: "]);
    assert_eq!(
        remote.call("a", "nope", json!({})),
        Err("unknown_method: row `a` has no method `nope`".into())
    );
    assert_eq!(remote.ask("a", json!("label")), Ok(json!("a")));
    assert!(!noted(&dsh, "a dropped"));
    assert_has(&remote.err(), &["dsh: error: a: panic at tests/fixtures/probe/src/lib.rs"]);
}

#[test]
fn a_plugins_warning_reaches_the_user_as_text() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &probes(&["a"]));
    remote.ask("a", json!({ "warn": "careful\x1b[2J" })).unwrap();
    assert_eq!(remote.err(), "dsh: warning: a: careful\u{fffd}[2J point=\"things\"\n");
}

#[test]
fn one_plugin_mounted_twice_keeps_two_states() {
    let dsh = Dsh::new([]);
    let row = |id| probe(id, "leaf", &format!("label = '{id}', things = [{{ name = 'same' }}]"));
    let remote = Remote::bare(&dsh, &(row("one") + &row("two")));
    let labels: Vec<_> = remote
        .things(None)
        .iter()
        .map(|thing| remote.end(remote.ask_entry(thing, json!("label"))).unwrap())
        .collect();
    assert_eq!(labels, ["one", "two"]);
}
