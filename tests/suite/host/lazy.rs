//! Lazy rows, and taking a plugin's request back.

use dsh_tests::{Dsh, Remote, assert_has, fixture_row};
use serde_json::json;

use super::{Probing, journal, probe};

fn lazy(id: &str, rest: &str) -> String {
    fixture_row(id, "probe", id, &format!("lazy = true\nconfig.label = '{id}'\n{rest}"))
}

#[test]
fn a_lazy_row_starts_at_its_first_call_with_the_lazy_rows_that_it_needs() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &["a", "b", "c"].map(|id| lazy(id, "")).concat());
    assert_eq!(remote.states(&["a", "b", "c"]), ["idle"; 3]);
    assert!(!remote.maps("libdsh_fixture_probe"));
    assert_eq!(remote.ask("b", json!("label")).unwrap(), "b");
    assert_eq!(journal(&dsh), ["a starting", "a started", "b starting", "b started"]);
    assert_eq!(remote.states(&["a", "b", "c"]), ["active", "active", "idle"]);
    remote.change("restart", json!({ "id": "c" })).unwrap();
    assert_eq!(remote.states(&["c"]), ["active"]);
}

#[test]
fn it_starts_at_once_if_it_is_needed_or_required_or_provides_nothing() {
    for (toml, id) in [
        (lazy("a", "") + &probe("b", "b", ""), "a"),
        (lazy("a", "required = true"), "a"),
        (lazy("leaf", ""), "leaf"),
    ] {
        assert_eq!(Remote::bare(&Dsh::new([]), &toml).states(&[id]), ["active"]);
    }
}

#[test]
fn a_call_fails_if_the_row_cannot_start() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(
        &dsh,
        &format!("host.successor_wait_ms = 600_000\n{}", lazy("a", "config.on_start = 'fail'")),
    );
    assert_has(&remote.ask("a", json!("label")).unwrap_err(), &["unavailable"]);
    assert_eq!(remote.states(&["a"]), ["failed"]);
}

#[test]
fn a_revert_gives_a_row_back_to_the_profile() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, &probe("a", "a", "label = 'own'"));
    remote.mount("a", "a", json!({ "label": "asked" })).unwrap();
    remote.mount("leaf", "leaf", json!({})).unwrap();
    assert_eq!(remote.ask("a", json!("label")).unwrap(), "asked");
    for id in ["a", "leaf", "never"] {
        remote.change("revert", json!({ "id": id })).unwrap();
    }
    assert_eq!(remote.ask("a", json!("label")).unwrap(), "own");
    assert!(remote.row("leaf").is_null());
}
