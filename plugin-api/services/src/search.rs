//! What a [`Search`] matches, so that every store finds the same.
//!
//! Words match as substrings, which needs no word boundaries and so serves Chinese too. A store with
//! a search of its own keeps each event's [`indexed`] text, and looks there for a [`Query`]'s words.

use dsh_text::matching::{fold, snippet};
use dsh_text::one_line;
use serde_json::Value;

use crate::content::{Message, calls_of, text_of, words_of};
use crate::events::{
    CopiedMessage, Event, EventData, ModelReply, Titled, ToolResult, ToolStart, UserMessage,
};
use crate::sessions::{Hit, Search};

/// The length of a title that is taken from the first message.
const TITLE_CHARS: usize = 80;
/// Limit: The name that you give a session. A longer one is cut.
pub(crate) const NAME_CHARS: usize = 200;

/// The types of the events in which something is [`said`].
pub const SEARCHED_TYPES: [&str; 5] =
    [UserMessage::TYPE, ModelReply::TYPE, ToolStart::TYPE, ToolResult::TYPE, CopiedMessage::TYPE];

/// A [`Search`], ready to match.
pub struct Query {
    /// What an [`indexed`] text must all contain.
    pub words: Vec<String>,
    /// The most hits; 0 if there are no words.
    pub limit: usize,
    /// The most hits of one session.
    pub per_session: usize,
}

impl Query {
    /// Reads a request.
    pub fn new(search: &Search) -> Self {
        let words: Vec<_> = fold(&search.text).split_whitespace().map(str::to_owned).collect();
        let most = |limit: Option<u32>| limit.unwrap_or(u32::MAX) as usize;
        let limit = if words.is_empty() { 0 } else { most(search.limit) };
        Self { words, limit, per_session: most(search.per_session) }
    }

    /// The hit, if this event of `session` has every word.
    pub fn hit(&self, session: &str, event: &str) -> Option<Hit> {
        let event: Event = serde_json::from_str(event).ok()?;
        let text = searched(&event)?;
        let folded = fold(&text);
        let at = folded.find(self.words.first()?)?;
        if !self.words.iter().all(|word| folded.contains(word)) {
            return None;
        }
        let Event { seq, turn, kind, time, .. } = event;
        Some(Hit { session: session.to_owned(), event: seq, turn, kind, time, snippet: snippet(&text, at) })
    }
}

/// What was said in an event, in lower case and without control characters.
pub fn indexed(event: &str) -> Option<String> {
    searched(&serde_json::from_str(event).ok()?).map(|text| fold(&text))
}

/// Inherited history, which lies in no turn, is found in the session that it came from, and not in each copy.
fn searched(event: &Event) -> Option<String> {
    let is_inherited = event.kind == CopiedMessage::TYPE && event.turn.is_none();
    if is_inherited { None } else { said(event) }
}

/// The title that an event gives its session, unless an earlier one has.
pub fn title(event: &str) -> Option<String> {
    let UserMessage { content, source } = serde_json::from_str::<Event>(event).ok()?.read()?;
    let title = one_line(words_of(&content).trim_start(), TITLE_CHARS);
    if source.is_some() || title.is_empty() { None } else { Some(title) }
}

/// The title that the last [`Titled`] among `events` gives, which replaces any earlier one.
pub fn renamed<'a>(events: impl DoubleEndedIterator<Item = &'a str>) -> Option<String> {
    let read = |event| serde_json::from_str::<Event>(event).ok()?.read::<Titled>();
    let last = events.rev().filter(|event| event.contains(Titled::TYPE)).find_map(read)?;
    Some(one_line(last.title.trim_start(), NAME_CHARS))
}

/// The text of a message, a call or a result.
pub fn said(event: &Event) -> Option<String> {
    if let Some(ToolStart { arguments, .. }) = event.read() {
        return Some(strings(&arguments).join("\n"));
    }
    if let Some(UserMessage { content, .. }) = event.read() {
        return Some(text_of(&content));
    }
    if let Some(ModelReply { content, .. }) = event.read() {
        return Some(text_of(&content));
    }
    if let Some(CopiedMessage { message, .. }) = event.read() {
        return said_in_copy(message);
    }
    let ToolResult { content, .. } = event.read()?;
    Some(text_of(&content))
}

/// A copied reply has its calls in it, since they have no events of their own.
fn said_in_copy(message: Message) -> Option<String> {
    let content = match message {
        Message::User { content } | Message::Assistant { content, .. } | Message::Tool { content, .. } => {
            content
        }
        Message::Unknown => return None,
    };
    let mut parts = vec![text_of(&content)];
    for call in calls_of(&content) {
        let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
        parts.push(strings(&arguments).join("\n"));
    }
    Some(parts.join("\n"))
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
