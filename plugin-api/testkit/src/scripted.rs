//! The replies of the scripted model, which gives them in order whatever it is asked.
//!
//! For more than a text or one call, fill in a [`ModelReply`] yourself.

use dsh_services::content::{Block, ToolCall};
use dsh_services::events::{EventData, FORMAT, ModelReply, SessionStart};
use serde_json::{Value, json};

/// A reply that is an answer.
pub fn text(text: &str) -> ModelReply {
    ModelReply { content: vec![Block::text(text)], ..ModelReply::default() }
}

/// A reply that calls a tool.
pub fn call(tool: &str, arguments: Value) -> ModelReply {
    ModelReply { content: vec![Block::ToolCall(tool_call(tool, &arguments))], ..ModelReply::default() }
}

pub(crate) fn tool_call(tool: &str, arguments: &Value) -> ToolCall {
    ToolCall { id: "scripted".to_owned(), name: tool.to_owned(), arguments: arguments.to_string() }
}

/// A session log from which the `replay` adapter gives `replies`, labelled as scripted.
pub(crate) fn log(replies: impl IntoIterator<Item = ModelReply>) -> String {
    let label = |reply| (ModelReply::TYPE, json!(ModelReply { model: "scripted".to_owned(), ..reply }));
    let events = [(SessionStart::TYPE, json!({ "format": FORMAT }))].into_iter();
    let line =
        |(seq, (kind, data))| format!("{}\n", json!({ "seq": seq, "time": 0, "type": kind, "data": data }));
    events.chain(replies.into_iter().map(label)).enumerate().map(line).collect()
}
