//! `session_search`, `/resume` and `/fork`.

use dsh_tests::{Dsh, Remote, Reply, Session, assert_has, fixture_row};
use serde_json::json;

use super::{Store, column, converse};

#[test]
fn the_model_searches_this_workspace_and_others_only_with_approval() {
    let search = |all| Reply::call("session_search", json!({ "query": "WALRUS", "all_workspaces": all }));
    let ok = || Reply::text("ok");
    let dsh = Dsh::new([ok(), ok(), search(false), ok(), search(true), ok(), search(true), ok()]);
    dsh.file("other/x", "");
    dsh.invoke(&["run", "--cwd", "other", "a walrus elsewhere"]).ok();
    let id = converse(&dsh, &["a walrus here"]);
    dsh.run(&[]).ok();
    let [found] = &dsh.results()[..] else { panic!() };
    assert!(found.starts_with(&id) && found.ends_with("user.message: a walrus here\n"), "{found}");
    assert_eq!(found.lines().count(), 1, "{found}");
    dsh.run(&[]).ok();
    assert_has(&dsh.results()[0], &["were not searched", "needs approval"]);
    dsh.configure(&fixture_row("user", "agent", "user", "config.answers = ['once']"));
    dsh.run(&[]).ok();
    assert_has(&dsh.results()[0], &["a walrus here", "a walrus elsewhere"]);
}

#[test]
fn the_model_is_told_how_to_read_what_compaction_cut() {
    let dsh = Dsh::new([
        Reply::text("ok"),
        Reply::call("session_search", json!({ "event": 3 })),
        Reply::text("ok"),
    ]);
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    let long = format!("{0} walrus {0}", "x".repeat(1000));
    session.run(&long);
    let prune = json!({ "session": session.id, "type": "context.prune", "data": { "messages": [3], "keep_bytes": 10 } });
    remote.call("log", "append", prune).unwrap();
    session.run("what was it?");
    assert_has(&dsh.requests()[1].texts("user")[0], &["session_search with event=3"]);
    assert_eq!(dsh.results(), [long]);
}

#[test]
fn resume_lists_and_completes_this_workspaces_other_sessions() {
    let dsh = Store::Jsonl.echoing();
    dsh.file("other/x", "");
    dsh.invoke(&["run", "--cwd", "other", "elsewhere"]).ok();
    let remote = Remote::start(&dsh, &[]);
    let present = Session::create(&remote, json!({}));
    Session::create(&remote, json!({ "parent": { "session": present.id } }));
    assert_eq!(present.slash("/resume").unwrap()["text"], "This workspace has no other session.");

    let id = converse(&dsh, &["an earlier task"]);
    let listing = present.slash("/resume").unwrap();
    assert_has(listing["text"].as_str().unwrap(), &[&id, "an earlier task"]);
    assert_eq!((listing["text"].as_str().unwrap().lines().count(), &listing["session"]), (2, &json!(null)));
    assert_eq!(present.slash(&format!("/resume {}", &id[..16])).unwrap()["session"], id);
    assert_has(&present.slash("/resume nope").unwrap_err(), &["there is no session"]);

    let commands = remote.call("host", "list", json!({ "point": "slash" })).unwrap();
    let entry = &commands.as_array().unwrap().iter().find(|entry| entry["name"] == "resume").unwrap()["id"];
    let complete = |args: &str| {
        let call =
            remote.request(json!({ "entry": entry, "method": "complete", "payload": { "args": args } }));
        column(&remote.end(call).unwrap(), "value")
    };
    assert_eq!((complete(&id[..16]), complete("z")), (vec![json!(id)], vec![]));
}

#[test]
fn fork_moves_to_a_copy_and_leaves_the_original_usable() {
    let dsh = Store::Jsonl.echoing();
    let remote = Remote::start(&dsh, &["--set", "sessions.use=session-memory"]);
    let original = Session::create(&remote, json!({}));
    ["one", "two"].into_iter().for_each(|text| drop(original.run(text)));
    for (line, said) in [("/fork 1", &["one", "next"][..]), ("/fork", &["one", "two", "next"])] {
        Session::resume(&remote, &original.slash(line).unwrap()["session"]).run("next");
        assert_eq!(dsh.requests().last().unwrap().texts("user"), said);
    }
    assert_has(&original.slash("/fork 3").unwrap_err(), &["there is no turn 3"]);
    assert_has(&original.slash("/fork last").unwrap_err(), &["as in /fork 2"]);
    original.run("three");
    assert_eq!(dsh.requests().last().unwrap().texts("user"), ["one", "two", "three"]);
}
