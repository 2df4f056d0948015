//! What an export in ATIF makes of events that a test can simply write. `needs_harbor` has real sessions.

use dsh_tests::Dsh;
use serde_json::{Value, json};

/// A log of these events, each with its type, its parent and its data.
fn log(events: &[(&str, Option<u64>, Value)]) -> String {
    let line = |(seq, (kind, parent, data)): (usize, &(&str, Option<u64>, Value))| {
        format!("{}\n", json!({ "seq": seq, "time": 1500, "type": kind, "parent": parent, "data": data }))
    };
    events.iter().enumerate().map(line).collect()
}

#[test]
fn a_branch_a_cut_call_and_unknown_tokens_are_told_as_they_are() {
    let call = json!({ "type": "tool_call", "id": "c", "name": "bash", "arguments": "{\"comm" });
    let reply = json!({ "role": "assistant", "content": [{ "type": "text", "text": "best" }], "adapter": "a", "model": "m" });
    let parent = log(&[
        ("session.start", None, json!({ "format": 1, "id": "root" })),
        ("session.provenance", None, json!({ "version": "1.2.3", "rows": [{ "id": "loop" }] })),
        ("model.request", None, json!({ "model": "m", "effort": "high" })),
        ("model.reply", Some(2), json!({ "model": "m", "content": [call] })),
        ("subagent.start", None, json!({ "session": "tried", "description": "attempt 1", "branch": true })),
        ("subagent.start", None, json!({ "session": "deleted", "description": "attempt 2", "branch": true })),
        ("context.message", None, json!({ "session": "tried", "message": reply })),
        (
            "branch.end",
            None,
            json!({ "session": "tried", "adopted": true, "reason": "it passed", "files": 2 }),
        ),
        ("session.provenance", None, json!({ "version": "1.2.4" })),
    ]);
    let branch = log(&[(
        "session.start",
        None,
        json!({ "format": 1, "id": "tried", "parent": { "session": "root" } }),
    )]);
    let dsh = Dsh::new([]);
    dsh.file("logs.jsonl", parent + &branch);
    dsh.invoke(&["session", "import", "logs.jsonl"]).ok();

    let exported = dsh.invoke(&["session", "export", "root", "--format", "atif"]).ok().out;
    let trajectory: Value = serde_json::from_str(&exported).unwrap();
    assert_eq!(trajectory["agent"]["version"], "1.2.3");
    assert_eq!(trajectory["agent"]["extra"]["changes"][0]["version"], "1.2.4");
    let [cut, _, absent, copied, adopted] = &trajectory["steps"].as_array().unwrap()[..] else {
        panic!("{exported}")
    };
    assert_eq!(cut["timestamp"], "1970-01-01T00:00:01.500Z");
    assert_eq!(cut["reasoning_effort"], "high");
    assert_eq!(cut["tool_calls"][0]["arguments"], json!({}));
    assert_eq!(cut["tool_calls"][0]["extra"]["raw_arguments"], "{\"comm");
    assert_eq!(cut.get("metrics"), None);
    assert_eq!(absent["observation"]["results"][0].get("subagent_trajectory_ref"), None);
    assert_eq!((&copied["message"], &copied["is_copied_context"]), (&json!("best"), &json!(true)));
    let reference = &adopted["observation"]["results"][0]["subagent_trajectory_ref"][0];
    assert_eq!(
        (&reference["trajectory_id"], &reference["extra"]["adopted"]),
        (&json!("tried"), &json!(true))
    );
    assert_eq!(trajectory["subagent_trajectories"][0]["trajectory_id"], "tried");
    let totals = trajectory["final_metrics"].as_object().unwrap();
    assert_eq!(totals.keys().collect::<Vec<_>>(), ["total_steps", "extra"]);
}
