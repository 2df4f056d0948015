//! Ollama's own dialect, whose replies are lines of JSON.
//!
//! Requests have `truncate: false` and `shift: false`, so a prompt that does not fit is an error and is never cut.
//! Ollama drops images without a word, so it is asked first whether the model has vision.

use std::borrow::Cow;

use dsh_services::content::{Block, Message, ToolCall, ToolSpec, Usage, calls_of, text_of};
use dsh_services::llm::{Completion, ModelError, Route, Stop};
use serde_json::{Value, json};

use crate::dialect::{
    CallIds, Deltas, Dialect, Progress, Reader, Target, arguments, completed, ensure_bounded, text,
};
use crate::events::{Draft, EventReader};
use crate::failure;
use crate::fields::{self, Fields};
use crate::pieces::{Kind, Pieces};
use crate::plan::Plan;
use crate::portable::{attachment, images_of, result_text};

#[derive(Default)]
pub struct Native;

impl Dialect for Native {
    fn path(&self) -> &'static str {
        "/api/chat"
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<EventReader<Reply>>::default()
    }

    fn call_ids(&self) -> CallIds {
        CallIds::Any
    }

    fn output_field(&self) -> &'static str {
        "options.num_predict"
    }

    fn sampling_field(&self, name: &str) -> Option<String> {
        Some(format!("options.{name}"))
    }

    fn system_message(&self, _: &Plan, system: &str) -> Option<Value> {
        Some(json!({ "role": "system", "content": system }))
    }

    fn encode(&self, message: &Message, target: &Target, out: &mut Pieces) -> serde_json::Result<()> {
        match message {
            Message::User { content } => out.push(Kind::User, &user(content)),
            Message::Assistant { content, adapter, model } => {
                out.push(Kind::Assistant, &assistant(content, target.has_reasoned(adapter, model)))
            }
            Message::Tool { id, name, content, .. } => {
                let text = result_text(content);
                out.push(
                    Kind::Result,
                    &json!({ "role": "tool", "tool_call_id": id, "tool_name": name, "content": text }),
                )?;
                attachment(id, content).map_or(Ok(()), |content| out.push(Kind::Attachment, &user(&content)))
            }
            _ => Ok(()),
        }
    }

    fn fields(&self, plan: &Plan, _: &str, tools: &[Cow<ToolSpec>]) -> Fields {
        let route = &plan.route;
        // Without these, the server has a small window and silently drops what does not fit it.
        let options = match route.context_window {
            Some(window) => json!({ "num_ctx": window }),
            None => json!({}),
        };
        let mut fields = json!({ "model": route.model, "stream": true, "truncate": false, "shift": false, "options": options });
        match route.effort.as_deref() {
            Some(switch @ ("on" | "off")) => fields["think"] = (switch == "on").into(),
            Some(effort) => fields["think"] = effort.into(),
            None => {}
        }
        if !tools.is_empty() {
            fields["tools"] =
                tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect();
        }
        fields::of(fields)
    }

    /// The server has one word for a reply that reaches its own limit and one that fills the window.
    fn review(&self, route: &Route, completion: &Completion) -> Result<(), ModelError> {
        match (completion.stop, completion.usage, route.context_window) {
            (Stop::Length, Some(usage), Some(window))
                if usage.input.saturating_add(usage.output) >= window =>
            {
                Err(failure::overflow(format!(
                    "the reply filled the context window of {window} tokens (`context_window`)"
                )))
            }
            _ => Ok(()),
        }
    }
}

fn user(content: &[Block]) -> Value {
    let mut message = json!({ "role": "user", "content": text_of(content) });
    if images_of(content).next().is_some() {
        message["images"] = images_of(content).map(|(_, data)| data).collect();
    }
    message
}

fn assistant(content: &[Block], is_own: bool) -> Value {
    let mut message = json!({ "role": "assistant", "content": text_of(content) });
    if is_own && let Some(Block::Reasoning { text, .. }) = content.first() {
        message["thinking"] = text.as_str().into();
    }
    if calls_of(content).next().is_some() {
        let calls = calls_of(content).map(|call| {
            let arguments = serde_json::from_str(&call.arguments).unwrap_or_else(|_| json!({}));
            json!({ "id": call.id, "function": { "name": call.name, "arguments": arguments } })
        });
        message["tool_calls"] = calls.collect();
    }
    message
}

#[derive(Default)]
pub struct Reply {
    thinking: String,
    text: String,
    calls: Vec<ToolCall>,
    call_bytes: usize,
    usage: Option<Usage>,
    stop: Option<Stop>,
}

impl Draft for Reply {
    const LINES: bool = true;

    fn take(&mut self, line: &Value, deltas: &mut Deltas) -> Result<(), ModelError> {
        let message = &line["message"];
        let thinking = text(&message["thinking"]);
        let words = text(&message["content"]);
        self.thinking.push_str(thinking);
        self.text.push_str(words);
        deltas.reasoning(thinking);
        deltas.text(words);
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            let id = text(&call["id"]).to_owned();
            let name = text(&call["function"]["name"]).to_owned();
            let mut arguments = arguments(&call["function"]["arguments"]);
            // This server sends only whole calls, so one without arguments has not been cut.
            if arguments.is_empty() {
                arguments = "{}".to_owned();
            }
            deltas.call(&name);
            self.call_bytes += id.len() + name.len() + arguments.len();
            self.calls.push(ToolCall { id, name, arguments });
        }
        if line["done"] == true {
            self.stop = Some(if line["done_reason"] == "length" { Stop::Length } else { Stop::End });
            let [input, output] = ["prompt_eval_count", "eval_count"].map(|name| line[name].as_u64());
            self.usage = input.or(output).map(|_| Usage {
                input: input.unwrap_or(0),
                cache_read: line["prompt_eval_cached_count"].as_u64().unwrap_or(0),
                output: output.unwrap_or(0),
                ..Usage::default()
            });
        }
        ensure_bounded(self.progress().bytes, self.calls.len())
    }

    fn progress(&self) -> Progress {
        Progress {
            bytes: self.thinking.len() + self.text.len() + self.call_bytes,
            has_stopped: self.stop.is_some(),
        }
    }

    fn has_ended(&self) -> bool {
        self.stop.is_some()
    }

    fn usage(&self) -> Option<Usage> {
        self.usage
    }

    fn complete(self) -> Result<Option<Completion>, ModelError> {
        let Some(stop) = self.stop else { return Ok(None) };
        let words = [Block::Reasoning { text: self.thinking, opaque: None }, Block::text(self.text)];
        let content = words.into_iter().chain(self.calls.into_iter().map(Block::ToolCall));
        completed(content.collect(), stop, self.usage).map(Some)
    }
}
