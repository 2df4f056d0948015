//! What a call's result says of a refusal, a stop, and the time that it waited for the user.

use dsh_services::events::now;
use dsh_tests::{Dsh, Reply, until};
use serde_json::{Value, json};

use super::{Web, obedient};

/// How long the user takes at least to answer.
const PAUSE_MS: u64 = 400;

/// Leaves the next question open for a while, and gives its id.
fn ponder(web: &Web) -> Value {
    let mut state = web.state_when(|state| state["questions"][0].is_object());
    let asked = now();
    until("the pause to pass", || now() > asked + PAUSE_MS);
    state["questions"][0]["id"].take()
}

fn answer(web: &Web, choice: &str) {
    web.ok(&format!("POST questions/{}", ponder(web)), json!({ "chosen": [choice] }));
}

/// The data of the session's own results, once this many turns have ended. In each, the work and the waits
/// together must fit between the call's reply and its result.
fn results(web: &Web, session: &str, turns: usize) -> Vec<Value> {
    let events = web.follow(session).turns(turns);
    let number = |value: &Value| value.as_u64().unwrap_or_default();
    let checked = |result: &Value| {
        let data = result["data"].clone();
        let elapsed = number(&result["time"]) - number(&events[number(&result["parent"]) as usize]["time"]);
        // Each of the figures is rounded.
        assert!(number(&data["duration_ms"]) + number(&data["waited_ms"]) <= elapsed + 3, "{result}");
        data
    };
    events.iter().filter(|event| event["type"] == "tool.result").map(checked).collect()
}

/// For each result: its tool, how it ended, and whether it has waited.
fn outline(results: &[Value]) -> Value {
    let has_waited = |result: &Value| result["waited_ms"].as_u64().is_some_and(|ms| ms >= PAUSE_MS / 4);
    results.iter().map(|result| json!([result["name"], result["ended"], has_waited(result)])).collect()
}

#[test]
fn the_sandboxs_question_is_no_work_whether_it_is_allowed_refused_or_stopped() {
    let dsh = obedient();
    let web = Web::start(&dsh, &[]);
    let id = web.create();
    web.run(&id, "$ exit 1");
    for (message, choice) in [("! true", "once"), ("! true", "no"), ("> ! true", "once")] {
        web.queue(&id, message);
        answer(&web, choice);
    }
    web.queue(&id, "! true");
    ponder(&web);
    web.post(&format!("sessions/{id}/cancel"));
    let expected = json!([
        ["bash", null, false],
        ["bash", null, true],
        ["bash", "refused", true],
        ["subagent", null, true],
        ["bash", "stopped", true],
    ]);
    assert_eq!(outline(&results(&web, &id, 5)), expected);
}

#[test]
fn a_guards_question_counts_for_its_own_call_alone() {
    let pair = || Reply::calls([("glob", json!({ "pattern": "*" })), ("grep", json!({ "pattern": "a" }))]);
    let question = json!({ "questions": [{ "question": "Which?", "options": [{ "label": "this" }] }] });
    let dsh = Dsh::new([pair(), pair(), Reply::call("ask_user_question", question), pair()]);
    dsh.configure("[plugins.approval.config]\nask = ['grep']");
    let web = Web::start(&dsh, &[]);
    let id = web.create();
    web.queue(&id, "go");
    for choice in ["once", "no", "this"] {
        answer(&web, choice);
    }
    ponder(&web);
    until("the last glob", || dsh.events_of("tool.result").len() == 6);
    web.post(&format!("sessions/{id}/cancel"));
    let glob = json!(["glob", null, false]);
    let expected = json!([
        glob,
        ["grep", null, true],
        glob,
        ["grep", "refused", true],
        ["ask_user_question", null, true],
        glob,
        ["grep", "stopped", true],
    ]);
    assert_eq!(outline(&results(&web, &id, 1)), expected);
}

#[test]
fn a_program_waits_with_its_calls() {
    let code =
        "await tools.bash({ command: 'true' }); await tools.bash({ command: 'true', escalate: 'it must' });";
    let dsh = Dsh::new([Reply::call("run_code", json!({ "code": code })), Reply::text("done")]);
    let web = Web::start(&dsh, &["--mode", "code"]);
    let id = web.create();
    web.queue(&id, "go");
    answer(&web, "once");
    let expected = json!([["bash", null, false], ["bash", null, true], ["run_code", null, true]]);
    assert_eq!(outline(&results(&web, &id, 1)), expected);
}
