//! The route that takes over when the usual one is out of service.

use dsh_tests::{Dsh, Remote, Reply, Session, assert_has};
use serde_json::json;

use super::{data_of, idle_call};

fn backed(script: impl IntoIterator<Item = Reply>) -> Dsh {
    let dsh = Dsh::new(script);
    dsh.configure(
        "plugins.retry.config = { retries = 1, first_wait_ms = 1 }
         plugins.llm.config = { fallback = 'spare', routes.spare = { adapter = 'openai', model = 'b' } }",
    );
    dsh
}

fn routes(dsh: &Dsh) -> String {
    let requests = data_of(dsh, "model.request");
    requests.iter().map(|request| request["route"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn busy() -> Reply {
    Reply::refusal(503, "busy")
}

#[test]
fn it_takes_over_after_the_retries_with_retries_of_its_own_and_for_one_turn() {
    let dsh = backed([busy(), busy(), busy(), idle_call(), Reply::text("one"), Reply::text("two")]);
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    assert_eq!([&session.run("go")["answer"], &session.run("go")["answer"]], ["one", "two"]);
    assert_eq!(routes(&dsh), "deepseek deepseek spare spare spare deepseek");
    assert_eq!(data_of(&dsh, "model.failure")[1]["fallback"], "spare");
}

#[test]
fn a_spent_quota_moves_the_turn_at_once_and_the_user_is_told() {
    let dsh = backed([Reply::refusal(402, "Insufficient Balance"), Reply::text("done")]);
    assert_has(&dsh.run(&[]).ok().err, &["Insufficient Balance; falling back to `spare` (b)"]);
    assert_eq!(routes(&dsh), "deepseek spare");
}

#[test]
fn other_failures_and_its_own_end_the_turn() {
    let dsh = backed([Reply::refusal(401, "bad key")]);
    dsh.run(&[]).exits(1);
    assert_eq!(routes(&dsh), "deepseek");

    let dsh = backed([(); 9].map(|()| busy()));
    assert_has(&dsh.run(&[]).exits(1).err, &["`spare` failed 2 times"]);
    assert_eq!(routes(&dsh), "deepseek deepseek spare spare");
}

#[test]
fn one_that_cannot_be_used_is_warned_of_ahead_and_hides_no_failure() {
    let dsh = Dsh::new([Reply::text("done"), Reply::refusal(402, "pay up")]);
    assert_has(&dsh.run(&["--set", "llm.fallback=sapre"]).ok().err, &["the fallback `sapre` is neither"]);
    let err = dsh.run(&["--set", "llm.fallback=openai"]).exits(1).err;
    assert_has(&err, &["the fallback is not ready: `openai` needs a model", "(HTTP 402): pay up"]);
}

#[test]
fn it_takes_no_conversation_that_its_window_would_shrink_for_good_unless_allowed() {
    let long = "walrus ".repeat(12_000);
    let run = |dsh: &Dsh, may_compact: bool| {
        let setting = format!("llm.fallback_may_compact={may_compact}");
        dsh.invoke(&["run", "--set", "llm.routes.spare.context_window=16000", "--set", &setting, &long])
    };
    let dsh = backed([busy(), busy()]);
    assert_has(&run(&dsh, false).exits(1).err, &["the fallback `spare` is not used", "busy"]);
    assert_eq!(routes(&dsh), "deepseek deepseek");
    assert!(data_of(&dsh, "context.prune").is_empty() && data_of(&dsh, "context.summary").is_empty());

    let dsh = backed([busy(), busy(), Reply::text("done"), Reply::text("done")]);
    run(&dsh, true).ok();
    assert_eq!(routes(&dsh), "deepseek deepseek spare");
}
