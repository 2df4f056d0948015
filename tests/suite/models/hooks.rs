//! Hooks around a request, and an adapter that is reloaded during one.

use dsh_tests::{Dsh, Reply, assert_has, chunk, library};
use serde_json::json;

use super::{QUICK, data_of};

/// A dsh with the fixture's row, which ends in `rest`.
fn hooked(script: impl IntoIterator<Item = Reply>, rest: &str) -> Dsh {
    let dsh = Dsh::new(script);
    dsh.configure(&format!("[plugins.hooks]\nuse = {:?}\n{rest}", library("dsh-fixture-model-hooks")));
    dsh
}

#[test]
fn a_denied_request_is_never_sent() {
    let dsh = hooked([], "config.deny = 'over budget'");
    assert_has(&dsh.run(&[]).exits(1).err, &["`hooks` denied", "over budget"]);
    assert_eq!((dsh.requests().len(), dsh.events_of("model.request").len()), (0, 0));
}

#[test]
fn a_failing_hook_is_skipped_unless_it_is_required() {
    let outcome = hooked([Reply::text("done")], "config.fail = true").run(&[]).ok();
    assert_eq!(outcome.out, "done\n");
    assert_has(&outcome.err, &["told to fail"]);

    let dsh = hooked([Reply::text("done")], "required = true\nconfig.fail = true");
    assert_has(&dsh.run(&[]).exits(1).err, &["denied", "told to fail"]);
    assert_eq!(dsh.requests().len(), 0);
}

#[test]
fn hooks_see_each_attempt_and_can_move_a_retry() {
    let rest =
        "config.retry_on = 'spare'\n[plugins.llm.config.routes]\nspare = { adapter = 'openai', model = 'b' }";
    let dsh = hooked([Reply::refusal(503, "busy"), Reply::text("done")], rest);
    dsh.run(&[&QUICK[..], &["--model", "a"]].concat()).ok();
    let requests = dsh.requests();
    assert_eq!([&requests[0].body["model"], &requests[1].body["model"]], ["a", "b"]);
    assert_eq!(requests[1].target, "/v1/chat/completions");
    assert_eq!(data_of(&dsh, "model.request")[1]["overrides"], json!({ "route": "spare" }));

    let seen = data_of(&dsh, "model-hooks.seen");
    assert_eq!([&seen[0]["attempt"], &seen[0]["error"]["status"]], [1, 503]);
    assert_eq!([&seen[1]["attempt"], &seen[1]["usage"]["input"]], [2, 100]);
}

#[test]
fn the_successor_of_a_reloaded_adapter_takes_the_retry() {
    let stalled = Reply::raw([chunk(json!({ "content": "half" }), None)]).then_hang();
    let dsh = hooked([stalled, Reply::text("done")], "config.restart = 'deepseek'");
    // With a model named, `openai` could answer too, and must not.
    assert_eq!(dsh.run(&[&QUICK[..], &["--model", "m"]].concat()).ok().out, "done\n");
    let requests = dsh.requests();
    assert_eq!((&requests[1].target, &requests[1].text), (&requests[0].target, &requests[0].text));
    let error = &data_of(&dsh, "model.failure")[0]["error"];
    assert_eq!(error["kind"], "transient");
    assert_has(error["message"].as_str().unwrap(), &["`deepseek` went away"]);
}
