//! Messages that are copied from one session's conversation into another's.

use dsh_services::content::{Block, Message};
use dsh_services::events::{CopiedMessage, Event, ModelReply, ToolResult};
use dsh_services::log::Part;

use super::{Transcript, part};

const STILL_RUNNING: &str = "This call was still running when the conversation was copied.";

impl Transcript {
    /// All messages. A call that is still running gets a result that says so.
    pub fn parts_to_copy(&self) -> Vec<Part> {
        let mut parts = self.settled.clone();
        if let Some(mut round) = self.round.clone() {
            for slot in &mut round.slots {
                let result =
                    ToolResult { content: vec![Block::text(STILL_RUNNING)], ..ToolResult::default() };
                slot.result.get_or_insert((round.reply, result));
            }
            parts.extend(self.parts_if_ended(round));
        }
        parts
    }

    /// Whether calls of the latest reply still lack their results.
    pub fn awaits_results(&self) -> bool {
        self.round.is_some()
    }

    /// Whether a model can go on from here without a new message.
    pub fn awaits_reply(&self) -> bool {
        self.settled.last().is_some_and(|last| !matches!(last.message, Message::Assistant { .. }))
    }

    /// Takes a `context.message`. A copied result has its reply as its parent, as any result has.
    pub(super) fn add_copy(&mut self, event: Event, CopiedMessage { source, message, .. }: CopiedMessage) {
        let is_result = matches!(message, Message::Tool { .. });
        match &mut self.round {
            Some(round) if !round.is_copy => return round.deferred_copies.push(event),
            Some(_) if !is_result => self.end_round(),
            _ => {}
        }
        match message {
            Message::User { .. } => self.settle(part(event.seq, event.turn, source, message)),
            Message::Assistant { content, adapter, model } => {
                self.reply(&event, ModelReply { content, adapter, model, ..ModelReply::default() });
            }
            Message::Tool { id, name, content, is_error } => {
                self.result(&event, ToolResult { id, name, content, is_error, ..ToolResult::default() });
            }
            Message::Unknown => {}
        }
    }
}
