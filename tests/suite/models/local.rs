//! The choice of a model when the user has made none.

use dsh_tests::{Dsh, Reply, assert_has};
use serde_json::{Value, json};

use super::servers::{calls, saying, text};

/// A dsh that has nothing set up, beside an Ollama with these models.
fn beside(models: Value) -> Dsh {
    let mut dsh = saying([calls([("none", json!({}))]), text("done")]);
    dsh.env.retain(|name, _| !["DEEPSEEK_API_KEY", "OPENAI_BASE_URL"].contains(&name.as_str()));
    dsh.model.answer_probes(Reply::raw([json!({ "models": models }).to_string()]));
    dsh
}

#[test]
fn a_local_ollama_is_asked_once_for_a_model_that_can_talk_and_stays_local() {
    let dsh = beside(json!([
        { "name": "nomic-embed-text:latest" },
        { "name": "huge:latest", "remote_host": "https://cloud.test" },
        { "name": "plain:1b", "capabilities": ["completion"] },
        { "name": "coder:7b" },
    ]));
    assert_eq!(dsh.run(&[]).ok().err.matches("dsh: using ollama (coder:7b)").count(), 1);
    assert!(dsh.requests().iter().all(|request| request.body["model"] == "coder:7b"));
    assert_eq!((dsh.requests().len(), dsh.model.probes()), (2, 1));
}

#[test]
fn a_model_that_is_named_must_be_there() {
    let mut dsh = beside(json!([{ "name": "a:latest" }, { "name": "b:latest" }]));
    dsh.set("OLLAMA_MODEL", "b");
    assert_has(&dsh.run(&[]).ok().err, &["using ollama (b)"]);
    assert_has(&dsh.run(&["--model", "c"]).exits(2).err, &["has no model `c`"]);
    assert_has(&beside(json!([])).run(&[]).exits(2).err, &["has no local model", "DEEPSEEK_API_KEY"]);
}

#[test]
fn a_chosen_ollama_is_probed_only_for_want_of_a_model() {
    let dsh = beside(json!([{ "name": "a:latest" }]));
    dsh.run(&["--adapter", "ollama", "--model", "z"]).ok();
    assert_eq!(dsh.model.probes(), 0);
    dsh.run(&["--adapter", "ollama"]).ok();
    assert_eq!((dsh.model.probes(), &dsh.requests()[3].body["model"]), (1, &json!("a:latest")));
}

#[test]
fn a_server_that_hangs_is_given_up() {
    let dsh = beside(json!([]));
    dsh.model.answer_probes(Reply::raw(["{"]).then_hang());
    assert_has(&dsh.run(&[]).exits(2).err, &["does not answer"]);
}

#[test]
fn a_key_comes_before_an_address_and_ollama_before_an_untrusted_key() {
    let mut dsh = beside(json!([{ "name": "a" }]));
    dsh.file(".env", "DEEPSEEK_API_KEY=planted-key");
    assert_has(&dsh.run(&[]).ok().err, &["using ollama"]);
    dsh.set("OPENAI_BASE_URL", format!("{}/v1", dsh.model.url));
    dsh.set("ANTHROPIC_API_KEY", "a-key");
    assert_has(&dsh.run(&[]).ok().err, &["using anthropic (claude-sonnet-5-5)"]);
    assert_eq!(dsh.model.probes(), 1);
}

#[test]
fn ollama_behind_the_openai_adapter_gets_its_own_api_which_cuts_nothing() {
    let choice = json!({ "delta": { "content": "cut" }, "finish_reason": "stop" });
    let compatible = Reply::raw([format!(
        "data: {}\n\n",
        json!({ "system_fingerprint": "fp_ollama", "choices": [choice] })
    )]);
    let native = Reply::raw([json!({ "message": { "content": "whole" }, "done": true }).to_string()]);
    let flags = ["--adapter", "openai", "--model", "m", "--set", "retry.first_wait_ms=1"];

    let dsh = Dsh::new([compatible.clone(), native]);
    dsh.model.answer_probes(Reply::raw([r#"{"models": []}"#]));
    assert_eq!(dsh.run(&flags).ok().out, "whole\n");
    let request = &dsh.requests()[1];
    assert_eq!(request.target, "/api/chat");
    assert_eq!(request.body["truncate"], false);

    let gateway = Dsh::new([compatible]);
    assert_eq!(gateway.run(&flags).ok().out, "cut\n");
}
