//! The routes of the Models view.

use std::fs;

use dsh_tests::{Dsh, Model, Reply, assert_has};
use serde_json::{Value, json};

use super::Web;

const CATALOG: &str = include_str!("../../../../plugins/models/llm-http/catalog/providers.json");

/// Makes the scripted server every provider's default address, beneath all that a test saves or clears.
pub fn keep_providers_local(dsh: &Dsh) {
    let catalog: Value = serde_json::from_str(CATALOG).unwrap();
    let mut profile = "include = ['default']\n".to_owned();
    for name in catalog["providers"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()) {
        let table = match name {
            "deepseek" | "openai" | "anthropic" | "ollama" => format!("{name}.config"),
            _ => format!("providers.config.{name}"),
        };
        profile += &format!("plugins.{table}.base_url = '{}/{name}'\n", dsh.model.url);
    }
    dsh.file(dsh.home.join("profiles/default.toml"), profile);
}

/// Asserts that none of these requests gets past the server's checks.
pub fn assert_guarded(web: &Web, lines: &[&str]) {
    for line in lines {
        web.raw(line, &[("authorization", "")], b"").fails(401);
        web.raw(line, &[("origin", "http://other.test")], b"").fails(403);
    }
}

/// A dsh with `saved` as the user's `.env`. Its providers take the keys that begin with `good`.
fn with_saved(saved: &str) -> Dsh {
    let mut dsh = Dsh::with(Model::new(|request| {
        let is_good = request.headers.get("authorization").is_some_and(|key| key.starts_with("Bearer good"));
        match (is_good, request.target.ends_with("/models")) {
            (false, _) if request.target.starts_with("/gemini") => Reply::refusal(400, "API key not valid."),
            (false, _) => Reply::refusal(401, "no"),
            (true, true) => Reply::raw([json!({ "data": [{ "id": "listed" }] }).to_string()]),
            (true, false) => Reply::text("done"),
        }
    }));
    dsh.env.retain(|name, _| !name.ends_with("_BASE_URL") && !name.ends_with("_API_KEY"));
    keep_providers_local(&dsh);
    dsh.file(dsh.home.join(".env"), saved);
    dsh
}

fn provider(web: &Web, name: &str) -> Value {
    web.get("providers")["providers"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == name)
        .unwrap()
        .clone()
}

fn saved(dsh: &Dsh) -> [String; 2] {
    [".env", "config.toml"].map(|name| fs::read_to_string(dsh.home.join(name)).unwrap_or_default())
}

/// The target, the key and the model of a new session's request.
fn next_turn(web: &Web, dsh: &Dsh) -> String {
    web.run(&web.create(), "hello");
    let request = dsh.requests().pop().unwrap();
    let key = request.headers.get("authorization").map_or("none", |key| key.trim_start_matches("Bearer "));
    format!("{} {key} {}", request.target.split('/').nth(1).unwrap(), request.body["model"].as_str().unwrap())
}

#[test]
fn the_routes_are_guarded_and_a_refusal_saves_nothing() {
    let mut dsh = with_saved("DEEPSEEK_API_KEY=good-1\n");
    dsh.set("GROQ_API_KEY", "good-of-the-process");
    dsh.configure("plugins.llm.config.headers.x-team = 'for-deepseek'");
    let profile = dsh.home.join("profiles/default.toml");
    let twin = format!("{{ base_url = '{}/twin', key_variable = 'DEEPSEEK_API_KEY' }}", dsh.model.url);
    dsh.file(&profile, fs::read_to_string(&profile).unwrap() + "plugins.providers.config.twin = " + &twin);
    let before = saved(&dsh);
    let web = Web::start(&dsh, &[]);
    assert_guarded(&web, &["GET /api/providers", "POST /api/providers", "PATCH /api/providers/groq"]);
    assert_guarded(&web, &["DELETE /api/providers/twin", "GET /api/providers/groq/models"]);
    assert_guarded(&web, &["POST /api/providers/groq/check", "POST /api/x/settings/write-key"]);

    let elsewhere = format!("{}/elsewhere", dsh.model.url);
    for (line, body, code) in [
        ("PATCH providers/xai", json!({ "kye": "a" }), "unknown field"),
        ("PATCH providers/xai", json!({ "key": "a'\nDSH_SANDBOX='full-access" }), "bad_key"),
        ("PATCH providers/xai", json!({ "key": "a".repeat(9000) }), "bad_key"),
        ("PATCH providers/xai", json!({ "base_url": "file:///a" }), "bad_address"),
        ("PATCH providers/groq", json!({ "key": "" }), "outranked"),
        ("PATCH providers/groq", json!({ "base_url": elsewhere }), "key_would_move"),
        ("PATCH providers/deepseek", json!({ "base_url": elsewhere, "model": "m" }), "key_would_move"),
        ("PATCH providers/twin", json!({ "key": "good-2" }), "shared_key"),
        ("PATCH providers/groq", json!({ "default": true }), "tied_setting"),
        ("POST providers", json!({ "name": "a.b", "base_url": elsewhere }), "bad_name"),
        ("POST providers", json!({ "name": "lm-studio", "base_url": elsewhere }), "name_taken"),
        ("POST providers", json!({ "name": "acme", "base_url": "" }), "bad_address"),
        ("DELETE providers/groq", Value::Null, "not a provider that your config.toml adds"),
    ] {
        assert_has(&web.send(line, body).fails(422), &[code]);
    }
    web.send("PATCH providers/walrus", json!({})).fails(404);
    assert_eq!(saved(&dsh), before);
    assert!(!web.get("providers").to_string().contains("good-"));
    assert_eq!(
        provider(&web, "groq")["key"],
        json!({ "value": null, "origin": "$GROQ_API_KEY", "source": "override" })
    );
    assert!(dsh.requests().is_empty());
}

#[test]
fn a_check_tells_a_good_key_from_a_bad_one_until_the_key_changes() {
    let dsh = with_saved("GEMINI_API_KEY=wrong\n");
    let web = Web::start(&dsh, &[]);
    assert_eq!(web.get("providers/deepseek/models")[0]["name"], "deepseek-flash");
    assert_eq!(web.post("providers/deepseek/check")["problem"]["code"], "unconfigured");
    assert!(dsh.requests().is_empty());
    assert_eq!(web.post("providers/gemini/check")["problem"]["code"], "refused");
    assert_eq!(provider(&web, "gemini")["verdict"], "refused");

    web.ok("PATCH providers/gemini", json!({ "key": "good-1" }));
    assert_eq!(provider(&web, "gemini")["verdict"], Value::Null);
    let check = web.post("providers/gemini/check");
    assert_eq!([&check["verdict"], &check["models"][0]["name"]], ["accepted", "listed"]);
    assert!(dsh.requests().iter().all(|request| request.target.ends_with("/models")));
}

#[test]
fn an_added_provider_gets_a_variable_of_its_own_and_leaves_nothing_behind() {
    let dsh = with_saved("DASHSCOPE_API_KEY=good-qwen\n");
    let web = Web::start(&dsh, &[]);
    let at = |place: &str| format!("{}/{place}", dsh.model.url);
    web.ok("POST providers", json!({ "name": "dashscope", "base_url": at("one"), "model": "m" }));
    let change = |body: Value| {
        web.ok("PATCH providers/dashscope", body);
        next_turn(&web, &dsh)
    };
    assert_eq!(change(json!({ "default": true })), "one none m");
    assert_eq!(change(json!({ "key": "good-1" })), "one good-1 m");
    assert_eq!(change(json!({ "key": "good-2" })), "one good-2 m");
    assert_eq!(change(json!({ "key": "good-3", "base_url": at("two") })), "two good-3 m");
    assert_eq!(change(json!({ "base_url": at("three"), "keep_key": true })), "three good-3 m");
    assert_eq!(change(json!({ "base_url": at("four"), "key": "" })), "four none m");

    web.ok("PATCH providers/dashscope", json!({ "key": "good-4" }));
    assert_has(&web.send("DELETE providers/dashscope", Value::Null).fails(422), &["is_default"]);
    web.ok("PATCH providers/qwen", json!({ "default": true }));
    web.ok("DELETE providers/dashscope", Value::Null);
    let [variables, config] = saved(&dsh);
    assert_eq!(variables, "DASHSCOPE_API_KEY=good-qwen\n");
    assert!(!config.contains("dashscope"), "{config}");
    assert_eq!(next_turn(&web, &dsh), "qwen good-qwen qwen4-max");
}

#[test]
fn the_servers_own_flags_are_for_new_sessions_alone() {
    let dsh = with_saved("DEEPSEEK_API_KEY=good-1\nGROQ_API_KEY=good-2\n");
    dsh.run(&[]).ok();
    let web = Web::start(&dsh, &["--adapter", "groq", "--model", "flagged"]);
    web.run(web.get("sessions")[0]["id"].as_str().unwrap(), "again");
    assert_eq!(dsh.requests().pop().unwrap().body["model"], "deepseek-flash");
    assert_eq!(next_turn(&web, &dsh), "groq good-2 flagged");
    let refused = web.send("PATCH providers/deepseek", json!({ "default": true })).fails(422);
    assert_has(&refused, &["outranked", "--adapter"]);
}
