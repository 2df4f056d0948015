//! Failed attempts: which are tried again, when, and what the user is told.

use std::time::Duration;

use dsh_tests::{DONE, Dsh, KEY, Model, Reply, assert_has, chunk, repository, until};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{QUICK, data_of};

fn half_an_answer() -> String {
    chunk(json!({ "content": "half an ans" }), None)
}

/// Asserts that `reply` is followed by the same request, whose answer alone counts. Gives the error.
#[track_caller]
fn retried(reply: Reply, flags: &[&str]) -> String {
    let dsh = Dsh::new([reply, Reply::text("done")]);
    assert_eq!(dsh.run(&[&QUICK, flags].concat()).ok().out, "done\n");
    let requests = dsh.requests();
    assert_eq!((requests.len(), &requests[1].text), (2, &requests[0].text));
    assert_eq!((dsh.events_of("model.reply").len(), dsh.events_of("tool.result").len()), (1, 0));
    let failure = &dsh.events_of("model.failure")[0];
    assert_eq!(failure["parent"], dsh.events_of("model.request")[0]["seq"]);
    failure["data"]["error"]["message"].as_str().unwrap().to_owned()
}

/// Asserts that `reply` fails the turn with no second request. Gives stderr and the logged error.
#[track_caller]
fn fatal(reply: Reply) -> (String, Value) {
    let dsh = Dsh::new([reply, Reply::text("done")]);
    let outcome = dsh.run(&QUICK).exits(1);
    assert_eq!((outcome.out.as_str(), dsh.requests().len()), ("", 1));
    let mut failure = data_of(&dsh, "model.failure").remove(0);
    assert_eq!(failure.get("retry_in_ms"), None);
    (outcome.err, failure["error"].take())
}

#[test]
fn a_cut_stream_is_retried_and_its_text_is_dropped() {
    assert_eq!(retried(Reply::raw([half_an_answer()]), &[]), "the stream ended before the reply did");
}

#[test]
fn no_call_of_a_cut_stream_runs() {
    let function = json!({ "name": "bash", "arguments": r#"{"command": "true"}"# });
    let call = chunk(json!({ "tool_calls": [{ "index": 0, "id": "x", "function": function }] }), None);
    assert_eq!(retried(Reply::raw([call]), &[]), "the stream ended before the reply did");
}

#[test]
fn an_error_object_after_status_200_is_retried() {
    let error = json!({ "error": { "message": "overloaded" } });
    let in_stream = Reply::raw([half_an_answer(), format!("data: {error}\n\n"), DONE.into()]);
    assert_eq!(retried(in_stream, &[]), "overloaded");
    assert_eq!(retried(Reply::raw([error.to_string()]), &[]), "overloaded");
}

#[test]
fn an_empty_reply_and_an_overload_are_retried() {
    assert_eq!(retried(Reply::text(""), &[]), "the model's reply was empty");
    assert_eq!(retried(Reply::refusal(503, "busy"), &[]), "busy");
}

#[test]
fn a_silent_stream_is_given_up_at_the_limit() {
    let dsh = Dsh::new([Reply::raw([half_an_answer()]).then_hang()]);
    let outcome = dsh.run(&["--set", "deepseek.silence_seconds=1", "--set", "retry.retries=0"]).exits(1);
    assert_has(&outcome.err, &["sent nothing for 1 s", "silence_seconds"]);
    let failure = &data_of(&dsh, "model.failure")[0];
    assert!(
        failure["error"]["kind"] == "transient" && failure["duration_ms"].as_u64() >= Some(1000),
        "{failure}"
    );
}

#[test]
fn a_slow_model_has_five_minutes() {
    let dump: Value =
        serde_json::from_str(&Dsh::new([]).invoke(&["--dump-config", "--json"]).ok().out).unwrap();
    for row in ["deepseek", "openai"] {
        assert_eq!(dump["plugins"][row]["config"]["silence_seconds"]["value"], 300, "{row}");
    }
}

#[test]
fn five_retries_are_made_and_no_more() {
    let dsh = Dsh::with(Model::new(|_| Reply::refusal(500, "out of order")));
    assert_has(&dsh.run(&QUICK).exits(1).err, &["6 times", "HTTP 500", "out of order"]);
    let failures = data_of(&dsh, "model.failure");
    let waits: Vec<_> = failures.iter().map(|failure| failure["retry_in_ms"].is_u64()).collect();
    assert_eq!((dsh.requests().len(), &waits[..]), (6, &[true, true, true, true, true, false][..]));
}

#[test]
fn retry_after_is_waited_for() {
    let dsh = Dsh::new([Reply::refusal(429, "slow down").header("retry-after", "1"), Reply::text("done")]);
    dsh.run(&QUICK).ok();
    let requests = dsh.requests();
    assert!(requests[1].arrived - requests[0].arrived >= Duration::from_secs(1));
    assert_eq!(data_of(&dsh, "model.failure")[0]["retry_in_ms"], 1000);
}

#[test]
fn a_wait_is_shown_and_can_be_cancelled() {
    let dsh = Dsh::new([Reply::refusal(429, "slow down").header("retry-after", "200")]);
    let mut running = dsh.start(&["run", "go"]);
    running.close_stdin();
    until("the wait to be shown", || ["slow down", "200"].iter().all(|part| running.err().contains(part)));
    running.signal(Signal::INT);
    running.wait().exits(130);
    assert_eq!(dsh.requests().len(), 1);
}

#[test]
fn a_wait_past_the_limit_fails_instead() {
    let (err, _) = fatal(Reply::refusal(429, "tomorrow").header("retry-after", "86400"));
    assert_has(&err, &["tomorrow", "86400 s", "max_retry_after_ms"]);
}

#[test]
fn a_spent_quota_and_a_bad_key_fail_at_once_in_the_providers_words() {
    assert_has(&fatal(Reply::refusal(429, "You exceeded your current quota")).0, &["your current quota"]);
    assert_has(&fatal(Reply::refusal(401, "it is revoked")).0, &["it is revoked", "401", "DEEPSEEK_API_KEY"]);
}

#[test]
fn an_echoed_key_is_masked() {
    let (err, error) = fatal(Reply::refusal(403, &format!("{KEY} may not")));
    assert_eq!(error["message"], "[key] may not");
    assert!(!err.contains(KEY), "{err}");
}

#[test]
fn an_overflow_is_recognised() {
    let capture = std::fs::read(repository().join("tests/data/streams/llama-chat-overflow.txt")).unwrap();
    let dsh = Dsh::new([Reply { status: 400, ..Reply::raw([capture]) }]);
    let err = dsh.run(&["--set", "compaction.enabled=false"]).exits(1).err;
    assert_eq!(
        (&data_of(&dsh, "model.failure")[0]["error"]["kind"], dsh.requests().len()),
        (&"overflow".into(), 1)
    );
    assert_has(&err, &["exceeds the available context size (2048 tokens)"]);
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = Model::scripted([Reply::text("done")]);
    let (err, _) = fatal(Reply::refusal(307, "").header("location", &elsewhere.url));
    assert_has(&err, &["redirects to", &elsewhere.url]);
    assert_eq!(elsewhere.requests().len(), 0);
}

#[test]
fn an_error_body_that_never_ends_is_cut_short() {
    let (_, error) = fatal(Reply { status: 400, ..Reply::raw(["x".repeat(1 << 20)]) }.then_hang());
    assert_eq!(error["message"], "x".repeat(2000) + "…");
}

#[test]
fn a_line_that_never_ends_is_refused() {
    let (err, _) = fatal(Reply::raw(["data: ".to_owned(), "x".repeat(9 << 20)]).then_hang());
    assert_has(&err, &["past the limit of 8 MiB"]);
}

#[test]
fn a_wrong_address_is_named() {
    let (err, _) = fatal(Reply::refusal(404, "no such page"));
    assert_has(&err, &["no such page", "check the model and the address", "/deepseek/chat/completions"]);

    // The scripted server labels the body of any status but 200 as JSON.
    let (err, _) = fatal(Reply { status: 203, ..Reply::raw([r#"{"hello": 1}"#]) });
    assert_has(&err, &["application/json instead of a stream", "check the base URL", "hello"]);
}
