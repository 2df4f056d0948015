//! The scripted model as each program expects it: Anthropic's Messages, and OpenAI's Responses.

use dsh_tests::{Reply, Request};
use serde_json::{Value, json};

use super::AGENT_KEY;

#[derive(Clone, Copy, PartialEq)]
pub enum Agent {
    Claude,
    Codex,
}

/// What the model does before it answers.
#[derive(Clone, Copy)]
pub enum Act {
    Run(&'static str),
    /// Makes the file `made`.
    Write,
    Fail,
}

impl Agent {
    pub fn name(self) -> &'static str {
        if self == Self::Claude { "claude" } else { "codex" }
    }

    pub fn reply(self, request: &Request, act: Act) -> Reply {
        let has_acted =
            ["\"tool_result\"", "\"function_call_output\""].iter().any(|kind| request.text.contains(kind));
        let call = match (self, act) {
            (_, Act::Fail) => return Reply::refusal(400, "no such luck"),
            (Self::Claude, Act::Run(command)) => ("Bash", json!({ "command": command })),
            (Self::Claude, Act::Write) => ("Write", json!({ "file_path": "made", "content": "x" })),
            (Self::Codex, Act::Run(command)) => {
                ("exec_command", json!({ "cmd": command, "yield_time_ms": 30_000 }))
            }
            (Self::Codex, Act::Write) => ("exec_command", json!({ "cmd": "touch made" })),
        };
        let (call, answer) = (Some(call).filter(|_| !has_acted), format!("nine seals, and {AGENT_KEY}"));
        let events = if self == Self::Claude { message(call, answer) } else { response(call, answer) };
        Reply::raw(
            events
                .iter()
                .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())),
        )
    }
}

fn message(call: Option<(&str, Value)>, answer: String) -> Vec<Value> {
    let (block, delta, stop) = match call {
        Some((name, input)) => (
            json!({ "type": "tool_use", "id": "call_1", "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        ),
        None => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": answer }),
            "end_turn",
        ),
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message = json!({ "id": stop, "type": "message", "role": "assistant", "content": [], "model": "scripted", "usage": usage });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

fn response(call: Option<(&str, Value)>, answer: String) -> Vec<Value> {
    let item = match call {
        Some((name, input)) => {
            json!({ "type": "function_call", "call_id": "call_1", "name": name, "arguments": input.to_string() })
        }
        None => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": answer }] })
        }
    };
    vec![
        json!({ "type": "response.created", "response": { "id": "response_1" } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": "response_1" } }),
    ]
}
