//! A session keeps its model until the user changes it.

use dsh_tests::{Dsh, Remote, Reply, Session, assert_has, until};
use serde_json::json;

use super::answering;

/// The first part of the path and the model of the latest request.
fn went_to(dsh: &Dsh) -> String {
    let request = dsh.requests().pop().unwrap();
    format!("{} {}", request.target.split('/').nth(1).unwrap(), request.body["model"].as_str().unwrap())
}

fn resumed(dsh: &Dsh, flags: &[&str]) -> String {
    dsh.run(&[&["--continue"], flags].concat()).ok();
    went_to(dsh)
}

#[test]
fn only_a_flag_moves_a_resumed_session_and_that_lasts() {
    let mut dsh = answering();
    dsh.run(&[]).ok();
    dsh.configure(
        "plugins.llm.config = { adapter = 'anthropic', model = 'a' }\nplugins.deepseek.config.model = 'b'",
    );
    assert_eq!(resumed(&dsh, &[]), "deepseek deepseek-flash");
    dsh.set("DSH_ADAPTER", "openai");
    dsh.set("DSH_MODEL", "c");
    assert_eq!(resumed(&dsh, &[]), "deepseek deepseek-flash");

    assert_eq!(resumed(&dsh, &["--model", "d"]), "deepseek d");
    assert_eq!(resumed(&dsh, &[]), "deepseek d");
    assert_eq!(resumed(&dsh, &["--adapter", "anthropic", "--model", "e"]), "anthropic e");
    assert_eq!(resumed(&dsh, &[]), "anthropic e");
    dsh.run(&[]).ok();
    assert_eq!(went_to(&dsh), "v1 c");
}

#[test]
fn a_session_whose_provider_is_gone_says_so_and_asks_no_other() {
    let mut dsh = answering();
    dsh.run(&[]).ok();
    dsh.env.remove("DEEPSEEK_API_KEY");
    dsh.set("ANTHROPIC_API_KEY", "another-key");
    assert_has(
        &dsh.run(&["--continue"]).exits(2).err,
        &["`deepseek` needs a key", "keeps its model", "/model"],
    );
    assert_eq!(dsh.requests().len(), 1);
    assert_eq!(resumed(&dsh, &["--adapter", "anthropic"]), "anthropic claude-sonnet-5-5");
}

#[test]
fn an_edit_of_the_config_is_for_sessions_that_have_not_begun() {
    let dsh = answering();
    let remote = Remote::start(&dsh, &[]);
    let [used, picked, unused] = [(); 3].map(|()| Session::create(&remote, json!({})));
    let next = |session: &Session| {
        assert_eq!(session.run("go")["outcome"], "done");
        went_to(&dsh)
    };
    next(&used);
    picked.slash("/model anthropic").unwrap();
    dsh.configure(
        "plugins.llm.config = { adapter = 'openai', model = 'a' }\nplugins.anthropic.config.model = 'b'",
    );
    until("the new default", || remote.call("llm", "resolve", json!({})).is_ok_and(|it| it["model"] == "a"));
    assert_eq!(
        [&used, &picked, &unused].map(next),
        ["deepseek deepseek-flash", "anthropic claude-sonnet-5-5", "v1 a"]
    );
    used.slash("/model default").unwrap();
    assert_eq!(next(&used), "v1 a");
}

#[test]
fn a_turn_on_the_fallback_does_not_move_the_session() {
    let dsh = Dsh::new([Reply::refusal(402, "spent"), Reply::text("one"), Reply::text("two")]);
    dsh.configure(
        "plugins.llm.config = { fallback = 'spare', routes.spare = { adapter = 'openai', model = 'b' } }",
    );
    dsh.run(&[]).ok();
    assert_eq!(went_to(&dsh), "v1 b");
    assert_eq!(resumed(&dsh, &[]), "deepseek deepseek-flash");
}
