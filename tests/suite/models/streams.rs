//! What is made of a stream, however oddly a server spells it.

use dsh_tests::{DONE, Dsh, Reply, chunk, repository};
use serde_json::{Value, json};

use super::data_of;

fn piece(index: Value, id: Value, name: Value, arguments: &str) -> String {
    let function = json!({ "name": name, "arguments": arguments });
    chunk(json!({ "tool_calls": [{ "index": index, "id": id, "function": function }] }), None)
}

fn ending(mut writes: Vec<String>, reason: &str) -> Reply {
    writes.extend([chunk(json!({}), Some(reason)), DONE.into()]);
    Reply::raw(writes)
}

/// Runs `reply` and an answer. Gives the calls as the second request has them.
fn calls_sent_back(reply: Reply) -> (Dsh, Vec<[String; 3]>) {
    let dsh = Dsh::new([reply, Reply::text("done")]);
    assert_eq!(dsh.run(&[]).ok().out, "done\n");
    let request = &dsh.requests()[1];
    let message = request.messages().iter().find(|message| message["role"] == "assistant").unwrap();
    let calls = message["tool_calls"].as_array().unwrap().iter().map(|call| {
        let fields = [&call["id"], &call["function"]["name"], &call["function"]["arguments"]];
        fields.map(|field| field.as_str().unwrap().to_owned())
    });
    (dsh, calls.collect())
}

#[test]
fn empty_ids_and_names_and_wrong_indexes_continue_a_call() {
    let writes = vec![
        piece(json!(0), json!("x"), json!("one"), ""),
        piece(json!(0), json!(""), json!(""), r#"{"a""#),
        piece(json!(null), json!(null), json!(null), ":1}"),
        piece(json!(0), json!("y"), json!("two"), r#"{"b""#),
        piece(json!(9), json!(null), json!(null), ":2}"),
    ];
    let (_, calls) = calls_sent_back(ending(writes, "tool_calls"));
    assert_eq!(calls, [["x", "one", r#"{"a":1}"#], ["y", "two", r#"{"b":2}"#]]);
}

#[test]
fn missing_and_repeated_ids_are_mended_in_the_log() {
    let ids = [json!(null), json!("x"), json!("x")].into_iter().enumerate();
    let writes = ids.map(|(index, id)| piece(json!(index), id, json!("one"), "{}")).collect();
    let (dsh, calls) = calls_sent_back(ending(writes, "tool_calls"));
    let request = &dsh.events_of("model.request")[0]["seq"];
    let expected = [format!("call_{request}_0"), "x".to_owned(), format!("call_{request}_1")];
    let results: Vec<_> = data_of(&dsh, "tool.result").iter().map(|result| result["id"].clone()).collect();
    assert_eq!(results, expected);
    assert_eq!(calls.len(), 3);
}

#[test]
fn blanks_are_accepted_and_usage_is_read_after_the_finish_reason() {
    let chunks = [
        json!({}),
        json!({ "choices": null, "usage": null, "error": null }),
        json!({ "choices": [{ "delta": { "content": "do", "tool_calls": {} }, "finish_reason": "" }] }),
        json!({ "choices": [{ "delta": { "content": "ne", "tool_calls": [{}] } }], "usage": {} }),
        json!({ "choices": [{ "delta": null, "finish_reason": "stop" }] }),
        json!({ "choices": [], "usage": { "prompt_tokens": 9, "prompt_cache_hit_tokens": 4, "completion_tokens": 2 } }),
    ];
    let dsh = Dsh::new([Reply::raw(chunks.map(|chunk| format!("data: {chunk}\n\n")))]);
    assert_eq!(dsh.run(&[]).ok().out, "done\n");
    let usage = json!({ "input": 9, "cache_read": 4, "cache_write": 0, "output": 2, "reasoning": 0 });
    assert_eq!(data_of(&dsh, "model.reply")[0]["usage"], usage);
}

#[test]
fn a_reply_is_logged_under_its_request_with_its_origin_and_timing() {
    let dsh = Dsh::new([Reply::text("done")]);
    dsh.run(&[]).ok();
    let (request, reply) = (&dsh.events_of("model.request")[0], &dsh.events_of("model.reply")[0]);
    assert_eq!(reply["parent"], request["seq"]);
    assert_eq!([&reply["data"]["adapter"], &reply["data"]["model"]], ["deepseek", "deepseek-flash"]);
    let [first, whole] = ["first_token_ms", "duration_ms"].map(|name| reply["data"][name].as_u64().unwrap());
    assert!(first <= whole, "{reply}");
}

#[test]
fn crlf_comments_and_single_bytes_give_the_same_answer() {
    let stream = format!(": wait\n\n{}{DONE}", chunk(json!({ "content": "水🙂" }), Some("stop")));
    let stream = stream.replace("data: ", "data:").replace('\n', "\r\n");
    let dsh = Dsh::new([Reply::raw(stream.bytes().map(|byte| [byte]))]);
    assert_eq!(dsh.run(&[]).ok().out, "水🙂\n");
}

#[test]
fn the_turn_goes_on_exactly_when_calls_exist() {
    let (_, calls) = calls_sent_back(ending(vec![piece(json!(0), json!("x"), json!("one"), "{}")], "stop"));
    assert_eq!(calls, [["x", "one", "{}"]]);

    let dsh = Dsh::new([ending(vec![chunk(json!({ "content": "done" }), None)], "tool_calls")]);
    assert_eq!(dsh.run(&[]).ok().out, "done\n");
    assert_eq!(dsh.requests().len(), 1);
}

#[test]
fn cut_arguments_are_logged_as_they_came_and_sent_back_as_valid_json() {
    let (dsh, calls) =
        calls_sent_back(ending(vec![piece(json!(0), json!("x"), json!("one"), r#"{"a"#)], "tool_calls"));
    assert_eq!(data_of(&dsh, "model.reply")[0]["content"][0]["arguments"], r#"{"a"#);
    assert!(serde_json::from_str::<Value>(&calls[0][2]).unwrap().is_object());
}

#[test]
fn twenty_thousand_deltas_arrive_whole_and_in_order() {
    let words: Vec<_> = (0..20_000).map(|number| format!("{number},")).collect();
    let writes = words.iter().map(|word| chunk(json!({ "content": word }), None)).collect();
    let dsh = Dsh::new([ending(writes, "stop")]);
    assert!(dsh.run(&[]).ok().out == words.concat() + "\n");
}

#[test]
fn a_real_servers_answer_is_read() {
    let capture = std::fs::read(repository().join("tests/data/streams/llama-chat-answer.txt")).unwrap();
    let dsh = Dsh::new([Reply::raw([capture])]);
    let outcome = dsh.run(&["--adapter", "openai", "--model", "m"]).ok();
    assert_eq!(outcome.out, "The tool returned the secret word as \"marmalade\".\n");
}
