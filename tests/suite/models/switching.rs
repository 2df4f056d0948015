//! Changing the model in the middle of a session.

use dsh_tests::{Remote, Session, assert_has};
use serde_json::json;

use super::servers::{ADAPTERS, calls, saying, text};

#[track_caller]
fn says(session: &Session, line: &str) -> String {
    session.slash(line).unwrap()["text"].as_str().unwrap().to_owned()
}

#[test]
fn every_dialect_accepts_the_history_of_every_other() {
    let work = calls([("read", json!({ "file_path": "dot.gif" })), ("made up.tool", json!({}))]);
    // The second turn of each model is thinking and a blank, and its user says nothing either.
    let dsh = saying([work, text("done"), text(" ")]);
    dsh.file("dot.gif", super::images::GIF);
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    for adapter in ADAPTERS.into_iter().chain(ADAPTERS) {
        says(&session, &format!("/model {adapter} m"));
        assert_eq!(
            session.run("go"),
            json!({ "outcome": "done", "answer": "done", "reason": null }),
            "{adapter}"
        );
        assert_eq!(session.run("")["outcome"], "done", "{adapter}");
    }
    let used: Vec<_> =
        super::data_of(&dsh, "model.reply").iter().map(|reply| reply["adapter"].clone()).collect();
    assert_eq!(used[15..], ADAPTERS.map(|adapter| [adapter; 3]).concat());
}

#[test]
fn signed_thinking_goes_back_only_to_its_own_model_at_its_own_address() {
    for adapter in ["anthropic", "openai-responses"] {
        let dsh = saying([text("done")]);
        let route = format!("{{ adapter = '{adapter}', base_url = '{}/twin', model = 'm' }}", dsh.model.url);
        dsh.configure(&format!("plugins.llm.config.routes.twin = {route}"));
        let remote = Remote::start(&dsh, &[]);
        let session = Session::create(&remote, json!({}));
        let own = format!("{adapter} m");
        for (choice, signed) in [(&*own, 0), (&own, 1), ("other", 0), ("twin", 0), (&own, 2)] {
            says(&session, &format!("/model {choice}"));
            assert_eq!(session.run("go")["outcome"], "done");
            assert_eq!(dsh.requests().pop().unwrap().text.matches("signed by").count(), signed, "{choice}");
        }
    }
}

#[test]
fn the_command_shows_and_changes_one_sessions_model() {
    let dsh = saying([text("done")]);
    dsh.configure(
        "plugins.llm.config.routes.small = { adapter = 'ollama', model = 's', context_window = 9000 }",
    );
    let remote = Remote::start(&dsh, &[]);
    let [one, other] = [(); 2].map(|()| Session::create(&remote, json!({})));
    let model_of = |session: &Session| {
        session.run("go");
        dsh.requests().pop().unwrap().body["model"].take()
    };
    let shown = says(&one, "/model");
    assert_has(
        &shown,
        &["* deepseek ", "deepseek-flash, 1000000 tokens", "s, through ollama", "(needs a model"],
    );

    assert_eq!(says(&one, "/model small"), "The model is now s, on small.");
    assert_eq!([model_of(&one), model_of(&other)], ["s", "deepseek-flash"]);
    assert_has(&says(&one, "/model t"), &["The model is now t, on small.", "does not know"]);
    let resolve =
        json!({ "service": "llm", "method": "resolve", "payload": {}, "context": { "session": one.id } });
    let route = remote.end(remote.request(resolve)).unwrap();
    assert_eq!(json!([route["model"], route["context_window"]]), json!(["t", 9000]));

    assert_has(&one.slash("/model openai").unwrap_err(), &["`openai` needs a model"]);
    assert_has(&one.slash("/model nope m").unwrap_err(), &["no adapter or route `nope`"]);
    assert_has(&one.slash("/model a b c").unwrap_err(), &["[ROUTE] [MODEL]"]);
    assert_eq!(model_of(&one), "t");
    says(&one, "/model default");
    assert_eq!((model_of(&one), dsh.model.probes()), (json!("deepseek-flash"), 0));
}

#[test]
fn routes_and_then_their_models_are_completed() {
    let dsh = saying([text("done")]);
    dsh.configure("plugins.llm.config.routes.pro = { adapter = 'deepseek', model = 'big' }");
    let remote = Remote::start(&dsh, &[]);
    let listed = remote.call("host", "list", json!({ "point": "slash" })).unwrap();
    let entry = listed.as_array().unwrap().iter().find(|entry| entry["name"] == "model").unwrap();
    let values = |args: &str| -> Vec<_> {
        let request = json!({ "entry": entry["id"], "method": "complete", "payload": { "args": args } });
        let choices = remote.end(remote.request(request)).unwrap();
        choices.as_array().unwrap().iter().map(|choice| choice["value"].clone()).collect()
    };
    assert_eq!(values("")[..3], ["pro", "anthropic", "deepseek"]);
    assert_eq!(values("deepseek "), ["deepseek-flash", "deepseek-v4-pro", "big"]);
}

#[test]
fn a_choice_outlasts_the_process_and_yields_to_a_flag() {
    let mut dsh = saying([text("done")]);
    {
        let remote = Remote::start(&dsh, &[]);
        let session = Session::create(&remote, json!({}));
        says(&session, "/model ollama mine");
        session.run("go");
        session.call("close");
    }
    dsh.env.retain(|name, _| !["DEEPSEEK_API_KEY", "OPENAI_BASE_URL"].contains(&name.as_str()));
    let model = |flags: &[&str]| {
        dsh.run(&[&["--continue"], flags].concat()).ok();
        dsh.requests().pop().unwrap().body["model"].take()
    };
    let gone = dsh.run(&["--continue", "--set", "ollama.enabled=false"]).exits(2);
    assert_has(&gone.err, &["no adapter or route `ollama`", "This session keeps its model"]);
    assert_eq!([model(&[]), model(&["--adapter", "anthropic"])], ["mine", "claude-sonnet-5-5"]);
}
