//! Writing requests.

use dsh_services::content::{Block, Message, calls_of, text_of};
use dsh_services::llm::Route;
use reqwest::{RequestBuilder, Url};
use serde_json::{Value, json};

use super::reply::{ChatReader, REASONING_FIELD};
use crate::dialect::Dialect;
use crate::history::Transcript;

/// The variants of Chat Completions.
#[derive(Clone, Copy, PartialEq)]
pub enum Chat {
    DeepSeek,
    OpenAi,
}

impl Dialect for Chat {
    type Reader = ChatReader;

    const PATH: &str = "/chat/completions";

    fn sign(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        match key {
            Some(key) => request.bearer_auth(key),
            None => request,
        }
    }

    /// Each message is written after a comma.
    fn encode(&self, message: &Message, model: &str, out: &mut Vec<u8>) -> serde_json::Result<()> {
        let encoded = match message {
            Message::User { content } => json!({ "role": "user", "content": plain(content) }),
            Message::Assistant { content, adapter, model: author } => {
                // DeepSeek's models take each other's reasoning. Behind `openai` may be anybody's.
                let is_own = adapter == self.adapter() && (*self == Self::DeepSeek || author == model);
                self.assistant(content, is_own)
            }
            Message::Tool { id, content, .. } => {
                // Some servers refuse an empty result.
                let text = Some(plain(content)).filter(|text| !text.is_empty());
                json!({ "role": "tool", "tool_call_id": id, "content": text.as_deref().unwrap_or("(no output)") })
            }
            _ => return Ok(()),
        };
        out.push(b',');
        serde_json::to_writer(out, &encoded)
    }

    fn body(&self, route: &Route, url: &Url, transcript: &Transcript) -> serde_json::Result<Vec<u8>> {
        let Transcript { setup, encoded, .. } = transcript;
        let mut fields = self.settings(route, url);
        if !setup.tools.is_empty() {
            fields["tools"] =
                setup.tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect();
        }
        // The messages go into the object as they are, in place of its closing brace.
        let mut body = serde_json::to_vec(&fields)?;
        body.pop();
        body.extend_from_slice(br#","messages":["#);
        let messages = if setup.system.is_empty() {
            encoded.strip_prefix(b",").unwrap_or_default()
        } else {
            serde_json::to_writer(&mut body, &json!({ "role": "system", "content": setup.system }))?;
            encoded
        };
        Ok([&body, messages, b"]}"].concat())
    }
}

impl Chat {
    /// The name of the adapter that speaks this variant.
    pub fn adapter(self) -> &'static str {
        match self {
            Self::DeepSeek => "deepseek",
            Self::OpenAi => "openai",
        }
    }

    fn settings(self, route: &Route, url: &Url) -> Value {
        let mut fields =
            json!({ "model": route.model, "stream": true, "stream_options": { "include_usage": true } });
        if let Some(max_tokens) = route.max_tokens {
            // OpenAI's reasoning models refuse the older name, and many other servers know no other.
            let is_openai = url
                .domain()
                .is_some_and(|host| host.ends_with(".openai.com") || host.ends_with(".openai.azure.com"));
            fields[if is_openai { "max_completion_tokens" } else { "max_tokens" }] = max_tokens.into();
        }
        match (self, route.effort.as_deref()) {
            (_, None) => {}
            (Self::DeepSeek, Some("off")) => fields["thinking"] = json!({ "type": "disabled" }),
            (Self::DeepSeek, Some(effort)) => {
                fields["thinking"] = json!({ "type": "enabled" });
                fields["reasoning_effort"] = effort.into();
            }
            (Self::OpenAi, Some("off")) => fields["reasoning_effort"] = "none".into(),
            (Self::OpenAi, Some(effort)) => fields["reasoning_effort"] = effort.into(),
        }
        fields
    }

    fn assistant(self, content: &[Block], is_own: bool) -> Value {
        // A null `content` has DeepSeek refuse every later request.
        let mut message = json!({ "role": "assistant", "content": text_of(content) });
        let reasoning = content.iter().filter(|_| is_own).find_map(|block| match block {
            Block::Reasoning { text, opaque } => Some((text.as_str(), opaque)),
            _ => None,
        });
        match (self, reasoning) {
            // DeepSeek refuses tool calls without this field, even if the model did not think.
            (Self::DeepSeek, _) => {
                message["reasoning_content"] = reasoning.map_or("", |(text, _)| text).into()
            }
            // Strict servers refuse fields that they do not know, so each gets back only what it sent.
            (Self::OpenAi, Some((text, Some(opaque)))) => {
                if let Some(field) = opaque[REASONING_FIELD].as_str() {
                    message[field] = text.into();
                }
            }
            (Self::OpenAi, _) => {}
        }
        if calls_of(content).next().is_some() {
            let calls = calls_of(content).map(|call| {
                let function = json!({ "name": call.name, "arguments": call.arguments });
                json!({ "id": call.id, "type": "function", "function": function })
            });
            message["tool_calls"] = calls.collect();
        }
        message
    }
}

/// The text of a user's message or a tool's result, with a note for each image.
fn plain(content: &[Block]) -> String {
    let parts = content.iter().filter_map(|block| match block {
        Block::Text { text } => Some(text.as_str()),
        Block::Image { .. } => Some("[An image was left out: only text can be sent to this model.]"),
        _ => None,
    });
    parts.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use dsh_services::log::MessageChanges;

    use super::*;

    fn body(chat: Chat, route: &Route, url: &str, messages: Value) -> Value {
        let changes =
            MessageChanges { messages: serde_json::from_value(messages).unwrap(), ..Default::default() };
        let mut transcript = Transcript::default();
        transcript.apply(changes, |message, out| chat.encode(message, "m", out)).unwrap();
        serde_json::from_slice(&chat.body(route, &url.parse().unwrap(), &transcript).unwrap()).unwrap()
    }

    fn sent(chat: Chat, messages: Value) -> Value {
        body(chat, &Route::default(), "https://a.test", messages)["messages"].take()
    }

    #[test]
    fn reasoning_goes_back_only_to_where_it_came_from() {
        let thought =
            json!({ "type": "reasoning", "text": "hm", "opaque": { REASONING_FIELD: "reasoning" } });
        for (chat, adapter, model, extra) in [
            (Chat::DeepSeek, "deepseek", "other", Some(("reasoning_content", "hm"))),
            (Chat::DeepSeek, "openai", "m", Some(("reasoning_content", ""))),
            (Chat::OpenAi, "openai", "m", Some(("reasoning", "hm"))),
            (Chat::OpenAi, "openai", "other", None),
            (Chat::OpenAi, "deepseek", "m", None),
        ] {
            let mut expected = json!({ "role": "assistant", "content": "" });
            if let Some((field, text)) = extra {
                expected[field] = text.into();
            }
            let message =
                json!({ "role": "assistant", "adapter": adapter, "model": model, "content": [thought] });
            assert_eq!(sent(chat, json!([message])), json!([expected]), "from {adapter} {model}");
        }
    }

    #[test]
    fn empty_results_images_and_unknown_roles_make_a_valid_request() {
        let messages = json!([
            { "role": "from_the_future" },
            { "role": "tool", "id": "c", "name": "t", "content": [], "is_error": false },
            { "role": "user", "content": [{ "type": "image", "media_type": "image/png", "data": "AA==" }] },
        ]);
        let expected = json!([
            { "role": "tool", "tool_call_id": "c", "content": "(no output)" },
            { "role": "user", "content": "[An image was left out: only text can be sent to this model.]" },
        ]);
        assert_eq!(sent(Chat::OpenAi, messages), expected);
    }

    #[test]
    fn openai_itself_gets_the_newer_name_for_the_output_limit() {
        let route = Route { max_tokens: Some(9), ..Route::default() };
        let body = body(Chat::OpenAi, &route, "https://api.openai.com/v1", json!([]));
        assert_eq!((&body["max_completion_tokens"], body.get("max_tokens")), (&json!(9), None));
        assert_eq!(body.get("tools"), None);
    }
}
