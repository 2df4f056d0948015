//! Limits on a turn's tokens and time.

use dsh_tests::{Dsh, Remote, Reply, Session, assert_has, chunk};
use serde_json::json;

use super::{data_of, idle_call};

#[test]
fn a_turn_past_its_tokens_makes_no_more_requests_and_the_next_starts_afresh() {
    // Each reply costs 110 tokens.
    let dsh = Dsh::new([idle_call(), idle_call(), idle_call(), Reply::text("done")]);
    dsh.configure("plugins.limits.config.max_tokens = 220");
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    let result = session.run("go");
    assert_eq!((&result["outcome"], dsh.requests().len()), (&json!("limit"), 2));
    assert_has(result["reason"].as_str().unwrap(), &["220 tokens (max_tokens)"]);
    assert_eq!(dsh.events_of("tool.result").len(), 2);
    assert_eq!(session.run("go on")["answer"], "done");
}

#[test]
fn time_ends_a_turn_in_the_middle_of_a_command_with_a_result_for_each_call() {
    let commands =
        ["echo begun; sleep 600", "touch ran"].map(|command| ("bash", json!({ "command": command })));
    let dsh = Dsh::new([Reply::calls(commands), Reply::text("done")]);
    assert_has(&dsh.run(&["--set", "limits.max_seconds=5"]).exits(1).err, &["limit of 5 s (max_seconds)"]);
    assert_eq!(data_of(&dsh, "turn.end")[0]["outcome"], "limit");
    dsh.run(&["--continue"]).ok();
    assert_has(&dsh.results()[0], &["begun", "Outcome unknown", "limit of 5 s"]);
    assert!(dsh.results()[1].starts_with("Not run") && !dsh.work.join("ran").exists());
}

#[test]
fn time_ends_a_turn_in_the_middle_of_a_request_and_spares_the_queued_one() {
    let dsh =
        Dsh::new([Reply::raw([chunk(json!({ "content": "half" }), None)]).then_hang(), Reply::text("done")]);
    dsh.configure("plugins.limits.config.max_seconds = 5");
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    let [first, second] =
        ["one", "two"].map(|text| session.send("run", text)).map(|call| remote.end(call).unwrap());
    assert_eq!([&first["outcome"], &second["answer"]], ["limit", "done"]);
    assert_eq!(dsh.requests()[1].texts("assistant"), ["half"]);
}
