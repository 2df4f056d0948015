//! Reading copied messages as the events that they stand for.

use dsh_services::content::{Message, calls_of, text_of};
use dsh_services::events::{
    CopiedMessage, Event, EventData, ModelReply, ToolResult, ToolStart, TurnEnd, UserMessage,
};
use serde_json::value::to_raw_value;

/// For those who show a log to people: an inherited or adopted message reads like one of the session's own.
#[derive(Default)]
pub struct Copies {
    /// The text of the running turn's last copied reply.
    last_reply: String,
}

impl Copies {
    /// The events to show for the log's next one. Each has its `seq` and its turn.
    pub fn unfold(&mut self, event: Event) -> Vec<Event> {
        if let Some(end) = event.read::<TurnEnd>() {
            let is_repeat = std::mem::take(&mut self.last_reply).trim() == end.answer.trim();
            let answer_is_new = end.answer_is_new && !is_repeat;
            return vec![in_place_of(&event, &TurnEnd { answer_is_new, ..end })];
        }
        let Some(CopiedMessage { source, message, .. }) = event.read() else { return vec![event] };
        match message {
            Message::User { content } => vec![in_place_of(&event, &UserMessage { content, source })],
            Message::Assistant { content, adapter, model } => {
                if event.turn.is_some() {
                    self.last_reply = text_of(&content);
                }
                let mut events = Vec::new();
                for call in calls_of(&content) {
                    let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
                    let start = ToolStart {
                        id: call.id.clone(),
                        name: call.name.clone(),
                        arguments,
                        ..ToolStart::default()
                    };
                    events.push(in_place_of(&event, &start));
                }
                events.insert(
                    0,
                    in_place_of(&event, &ModelReply { content, adapter, model, ..ModelReply::default() }),
                );
                events
            }
            Message::Tool { id, name, content, is_error } => {
                vec![in_place_of(
                    &event,
                    &ToolResult { id, name, content, is_error, ..ToolResult::default() },
                )]
            }
            Message::Unknown => Vec::new(),
        }
    }
}

fn in_place_of<T: EventData>(event: &Event, data: &T) -> Event {
    let Event { seq, time, turn, parent, .. } = *event;
    let data = to_raw_value(data).expect("an event's data is JSON");
    Event { seq, time, kind: T::TYPE.to_owned(), turn, parent, must_understand: false, data }
}
