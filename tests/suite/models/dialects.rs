//! What each adapter sends, and what it makes of real servers' streams.

use dsh_tests::{Dsh, Model, Reply, assert_has, repository};
use serde_json::{Value, json};

use super::data_of;
use super::servers::{ADAPTERS, answer, calls, saying, text};

fn capture(name: &str) -> Reply {
    Reply::raw([std::fs::read(repository().join(format!("tests/data/streams/{name}.txt"))).unwrap()])
}

fn first_body(adapter: &str, model: &str, settings: &[&str]) -> Value {
    let dsh = saying([text("done")]);
    let settings = settings.iter().flat_map(|setting| ["--set", setting]);
    dsh.run(&["--adapter", adapter, "--model", model].into_iter().chain(settings).collect::<Vec<_>>()).ok();
    dsh.requests().remove(0).body
}

#[test]
fn every_adapter_makes_a_round_trip_with_its_thinking_and_an_unchanged_prefix() {
    for adapter in ADAPTERS {
        let work =
            calls([("bash", json!({ "command": "echo $((6*7))" })), ("bash", json!({ "command": "true" }))]);
        let dsh = saying([work, text("水 done")]);
        assert_eq!(dsh.run(&["--adapter", adapter, "--model", "m"]).ok().out, "水 done\n");
        let [first, second] = &dsh.requests()[..] else { panic!("{adapter}") };
        let added = second.text.strip_prefix(first.text.strip_suffix("]}").unwrap()).expect(adapter);
        assert_has(added, &["pondering", "42"]);
    }
}

#[test]
fn each_provider_gets_its_own_path_and_key() {
    let mut dsh = saying([text("done")]);
    for name in ["OPENAI", "ANTHROPIC", "OLLAMA"] {
        dsh.set(&format!("{name}_API_KEY"), format!("key of {name}"));
    }
    for (adapter, target, header, key) in [
        ("openai-responses", "/v1/responses", "authorization", "Bearer key of OPENAI"),
        ("anthropic", "/anthropic/v1/messages", "x-api-key", "key of ANTHROPIC"),
        ("ollama", "/ollama/api/chat", "authorization", "Bearer key of OLLAMA"),
    ] {
        dsh.run(&["--adapter", adapter, "--model", "m"]).ok();
        let request = dsh.requests().pop().unwrap();
        assert_eq!((&*request.target, &*request.headers[header]), (target, key));
    }
}

#[test]
fn the_calls_of_every_capture_get_results_and_cut_or_unfit_ones_do_not_run() {
    for (adapter, name, made) in [
        ("anthropic", "llama-messages-call", 2),
        ("anthropic", "ollama-messages-call", 2),
        ("anthropic", "llama-messages-cutoff", 1),
        ("openai-responses", "llama-responses-call", 2),
        ("openai-responses", "ollama-responses-call", 2),
        ("openai-responses", "llama-responses-cutoff", 1),
        ("ollama", "ollama-native-call", 2),
        ("ollama", "ollama-native-answer", 1),
    ] {
        let dsh = Dsh::with(Model::new(move |request| match request.text.contains("Not run") {
            true => answer(request, &text("done"), 1),
            false => capture(name),
        }));
        // The captured commands name files outside the test's folder, so `bash` is not offered.
        dsh.configure("[plugins.modes.config.modes.standard]\ntools = ['read', 'write']");
        assert_eq!(dsh.run(&["--adapter", adapter, "--model", "m"]).ok().out, "done\n", "{name}");
        assert_eq!(
            (dsh.events_of("tool.result").len(), dsh.events_of("tool.call").len()),
            (made, 0),
            "{name}"
        );
    }
}

#[test]
fn a_call_that_vanishes_at_the_limit_on_output_ends_the_turn_at_a_limit() {
    let dsh = Dsh::new([capture("ollama-native-cutoff")]);
    assert_has(&dsh.run(&["--adapter", "ollama", "--model", "m"]).exits(1).err, &["limit on output"]);
}

#[test]
fn overflow_is_recognised_in_every_dialect() {
    let generic = Reply::refusal(400, "This model's maximum context length is 22000 tokens.");
    let own = [
        ("anthropic", Reply::refusal(400, "prompt is too long: 200001 tokens > 200000 maximum")),
        ("ollama", Reply { status: 400, ..capture("ollama-native-overflow") }),
        // Its 333 and 27 tokens fill the window.
        ("ollama", capture("ollama-native-cutoff")),
    ];
    for (adapter, reply) in ADAPTERS.map(|adapter| (adapter, generic.clone())).into_iter().chain(own) {
        let dsh = Dsh::with(Model::new(move |_| reply.clone()));
        let small = ["--set", "ollama.context_window=360", "--set", "compaction.enabled=false"];
        dsh.run(&[&["--adapter", adapter, "--model", "m"], &small[..]].concat()).exits(1);
        assert_eq!(data_of(&dsh, "model.failure")[0]["error"]["kind"], "overflow", "{adapter}");
    }
}

#[test]
fn ollama_is_told_the_window_and_to_drop_nothing() {
    let body = first_body("ollama", "m", &[]);
    assert_eq!(
        json!([body["options"], body["truncate"], body["shift"]]),
        json!([{ "num_ctx": 32_768 }, false, false])
    );
    assert_eq!(body.get("think"), None);
    let body =
        first_body("ollama", "m", &["ollama.context_window=16000", "llm.max_tokens=9", "llm.effort=off"]);
    assert_eq!(
        json!([body["options"], body["think"]]),
        json!([{ "num_ctx": 16_000, "num_predict": 9 }, false])
    );
}

#[test]
fn claude_is_asked_to_think_in_the_way_of_its_version() {
    let dropping = json!({ "prefix_mismatch_behavior": "drop_block" });
    let shown = json!({ "type": "adaptive", "display": "summarized" });
    let bound = json!({ "type": "adaptive", "display": "summarized", "block_binding": dropping });
    for (model, settings, thinking, effort) in [
        ("claude-sonnet-5-5", &[][..], bound.clone(), None),
        ("claude-opus-4-7", &[], shown.clone(), None),
        ("claude-opus-4-6", &["llm.effort=max"], json!({ "type": "adaptive" }), Some("max")),
        ("claude-haiku-4-5", &["llm.effort=low"], json!({ "type": "enabled", "budget_tokens": 2048 }), None),
        ("claude-sonnet-5-5", &["llm.effort=off"], bound, Some("low")),
        ("claude-fable-5", &["llm.effort=off"], shown, Some("low")),
        ("claude-opus-5", &["llm.effort=off"], json!({ "type": "disabled" }), None),
        ("claude-haiku-5-5", &["llm.effort=off"], json!({ "type": "disabled" }), None),
        ("other", &[], json!(null), None),
    ] {
        let body = first_body("anthropic", model, settings);
        assert_eq!(
            (&body["thinking"], body["output_config"]["effort"].as_str()),
            (&thinking, effort),
            "{model}"
        );
    }
}

#[test]
fn anthropic_is_asked_to_cache_the_system_prompt_and_the_conversation() {
    for (settings, mark) in [
        (&[][..], json!({ "type": "ephemeral" })),
        (&["anthropic.cache=1h"], json!({ "type": "ephemeral", "ttl": "1h" })),
        (&["anthropic.cache=off"], json!(null)),
    ] {
        let body = first_body("anthropic", "m", settings);
        assert_eq!([&body["cache_control"], &body["system"][0]["cache_control"]], [&mark; 2]);
    }
}

#[test]
fn the_phase_of_a_message_goes_back_with_it() {
    let message = |phase: Value, text: &str| json!({ "type": "message", "phase": phase, "content": [{ "type": "output_text", "text": text }] });
    let call = json!({ "type": "function_call", "call_id": "c", "name": "none", "arguments": "{}" });
    let output = [message("commentary".into(), "I will look."), message(Value::Null, "Now."), call];
    let end = json!({ "type": "response.completed", "response": { "output": output } });
    let dsh = Dsh::with(Model::new(move |request| match request.text.contains("function_call_output") {
        true => answer(request, &text("done"), 1),
        false => Reply::raw([format!("data: {end}\n\n")]),
    }));
    dsh.run(&["--adapter", "openai-responses", "--model", "m"]).ok();
    let input = dsh.requests()[1].body["input"].as_array().unwrap().clone();
    let phases: Value =
        input[input.len() - 4..].iter().map(|item| json!([item["type"], item["phase"]])).collect();
    let expected = json!([
        ["message", "commentary"],
        ["message", null],
        ["function_call", null],
        ["function_call_output", null]
    ]);
    assert_eq!(phases, expected);
}
