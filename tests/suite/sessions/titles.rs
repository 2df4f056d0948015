//! Naming a session.

use super::{Store, column, converse, exported, json, on_each_store, session};

on_each_store!(the_last_name_outranks_the_first_message_and_goes_with_a_fork);

fn the_last_name_outranks_the_first_message_and_goes_with_a_fork(store: Store) {
    let dsh = store.echoing();
    let id = converse(&dsh, &["first", "/rename A long name", "/rename 海象", "second"]);
    let mut named = exported(&dsh, &id);
    named.retain(|event| event["type"] == "session.title");
    assert_eq!(column(&column(&named.into(), "data").into(), "title"), ["A long name", "海象"]);
    let fork = session(&dsh, &["fork", &id]).ok().out;
    assert_eq!(column(&json(&dsh, &["list"]), "title"), ["海象"; 2]);
    session(&dsh, &["delete", &id, fork.trim()]).ok();
    assert!(!dsh.home.join(format!("sessions/{id}.title")).exists());
}
