//! Random loads, unloads and swaps under calls must leave nothing behind.

use std::collections::BTreeMap;

use dsh_tests::{Dsh, Remote, until};
use serde_json::{Value, json};

use super::{Probing, build, forward, journal};

/// Each row, the plugins that it may use, and the service that it injects.
const ROWS: [(&str, &[&str], Option<&str>); 5] = [
    ("a", &["a", "other-a"], None),
    ("b", &["b"], Some("a")),
    ("c", &["c"], Some("b")),
    ("f", &["f"], None),
    ("leaf", &["leaf"], None),
];

#[test]
fn no_entry_thread_descriptor_call_or_mapping_is_left_over() {
    let dsh = Dsh::new([]);
    let builds = [1, 2].map(|number| dsh.file(format!("libprobe_{number}.so"), build(number)));
    let remote = Remote::bare(&dsh, "[host]\nsuccessor_wait_ms = 20");
    // The host keeps a lease on each library that it knows.
    for (id, build) in ["one", "two"].iter().zip(&builds) {
        let plugin = format!("{}#leaf", build.display());
        remote.change("mount", json!({ "id": id, "use": plugin, "enabled": false })).unwrap();
    }
    let (threads, descriptors) = (remote.count("task"), remote.count("fd"));

    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut calls, mut ticket) = (Vec::new(), Value::Null);
        for step in 0..60 {
            let (id, plugins, _) = ROWS[random.usize(..ROWS.len())];
            let (method, request) = match random.u8(..8) {
                0 => ("unmount", json!({ "id": id })),
                1 => ("restart", json!({ "id": id })),
                _ => {
                    let plugin = format!(
                        "{}#{}",
                        builds[random.usize(..2)].display(),
                        plugins[random.usize(..plugins.len())]
                    );
                    let start = ["succeed", "fail"][usize::from(random.u8(..8) == 0)];
                    let config =
                        json!({ "label": step.to_string(), "on_start": start, "things": [{ "name": id }] });
                    (
                        "mount",
                        json!({ "id": id, "use": plugin, "config": config, "required": random.u8(..4) == 0 }),
                    )
                }
            };
            ticket = remote.call("host", method, request).unwrap();
            let action = [json!("wait"), json!({ "count": 40 }), forward("a", "do", json!("wait"))];
            calls.push(remote.begin(ROWS[random.usize(..4)].0, "do", action[random.usize(..3)].clone()));
            if random.u8(..4) == 0 {
                let _ = remote.call("host", "wait", ticket.clone());
                assert_consistent(&remote, seed);
            }
        }
        let _ = remote.call("host", "wait", ticket);
        for (id, ..) in ROWS.iter().filter(|(id, ..)| !remote.row(id).is_null()) {
            remote.unmount(id);
        }

        for call in calls {
            let ended = remote.end(call);
            assert!(
                ended
                    .as_ref()
                    .err()
                    .is_none_or(|fault| fault.starts_with("gone") || fault.starts_with("unavailable")),
                "{ended:?}"
            );
        }
        let left = remote.inspect();
        let count = |what: &str| left[what].as_array().unwrap().len();
        assert_eq!([count("entries"), count("calls"), count("libraries")], [1, 2, 1], "seed {seed}: {left}");
        assert!(!remote.maps("libprobe_"), "seed {seed}");
        until("the threads to end", || remote.count("task") <= threads);
        assert_eq!(remote.count("fd"), descriptors, "seed {seed}");
        assert_orderly(&journal(&dsh), seed);
    }
    assert_eq!(remote.finish().ok().err, "");
}

/// Once all has settled, a row is active only with its provider, and has exactly its entries.
fn assert_consistent(remote: &Remote, seed: u64) {
    let things = remote.things(None);
    for (id, _, injects) in ROWS {
        let row = remote.row(id);
        let entries = things.iter().filter(|thing| thing["row"] == id).count();
        match row["state"].as_str() {
            Some("active") => {
                assert_eq!(entries, 1, "seed {seed}: {row}");
                assert!(
                    injects.is_none_or(|provider| remote.row(provider)["state"] == "active"),
                    "seed {seed}: {row}"
                );
            }
            Some("starting" | "stopping") => panic!("seed {seed}: {row} has not settled"),
            _ => assert!(
                entries == 0 || things.iter().any(|thing| thing["row"] == id && thing["required"] == true),
                "seed {seed}: {row}"
            ),
        }
    }
}

/// A row's instances never overlap, and each lives within the life of what it injects.
fn assert_orderly(journal: &[String], seed: u64) {
    let mut last: BTreeMap<&str, &str> = ROWS.iter().map(|(id, ..)| (*id, "stopped")).collect();
    for (row, what) in journal.iter().filter_map(|line| line.split_once(' ')) {
        let after: &[&str] = match what {
            "starting" => &["stopped"],
            "started" => &["starting"],
            "stopping" => &["starting", "started"],
            "stopped" => &["stopping"],
            _ => continue,
        };
        assert!(after.contains(&last.insert(row, what).unwrap()), "seed {seed}: {row} {what} out of turn");
        for (id, _, provider) in ROWS {
            assert!(
                last[id] == "stopped" || provider.is_none_or(|provider| last[provider] == "started"),
                "seed {seed}: {last:?}"
            );
        }
    }
    assert!(last.values().all(|what| *what == "stopped"), "seed {seed}: {last:?}");
}
