//! Copying messages between a session and one that is nested in it.

use anyhow::Result;
use dsh_services::content::{Block, Message};
use dsh_services::events::{CopiedMessage, Event, EventData, Pruned, Summary};
use dsh_services::log::Part;
use serde_json::value::to_raw_value;

use super::OpenLog;
use crate::relocation::Relocation;
use crate::transcript::Transcript;

/// Follows messages that are merged during a tool call, since providers refuse a request that ends with a reply.
const END_OF_MERGE: &str = "The messages since the last result of your own calls are those of a branch that was \
    adopted. Go on from there.";

impl OpenLog {
    /// Adds the conversation of `parent` as it stands.
    pub fn inherit(&self, parent: &Self) -> Result<()> {
        let parts = parent.transcript()?.parts_to_copy();
        self.push_copies(parent, parts)
    }

    /// Adds the messages that `nested` has had of its own.
    pub fn merge(&self, nested: &Self) -> Result<()> {
        // A summary may also stand for inherited messages, so the originals are taken. This session compacts them anew.
        let is_left_out = |event: &Event| {
            [Summary::TYPE, Pruned::TYPE].contains(&event.kind.as_str())
                || event.read::<CopiedMessage>().is_some_and(|copy| copy.session == self.id)
        };
        let own = Transcript::replay(nested.len(), |seq| {
            let event = nested.event(seq)?;
            Ok(if is_left_out(&event) { Event { kind: String::new(), ..event } } else { event })
        })?;
        let mut parts = own.parts_to_copy();
        if self.transcript()?.awaits_results() && !parts.is_empty() {
            let message = Message::User { content: vec![Block::text(END_OF_MERGE)] };
            parts.push(Part { event: 0, turn: None, source: Some("agents".to_owned()), tokens: 0, message });
        }
        self.push_copies(nested, parts)
    }

    fn push_copies(&self, from: &Self, parts: Vec<Part>) -> Result<()> {
        let relocation = Relocation::new(&from.cwd, &self.cwd);
        let mut last_reply = None;
        for Part { source, mut message, .. } in parts {
            relocation.apply(&mut message);
            let parent = if matches!(message, Message::Tool { .. }) { last_reply } else { None };
            let is_reply = matches!(message, Message::Assistant { .. });
            let data = to_raw_value(&CopiedMessage { session: from.id.clone(), source, message })?;
            let event = self.next_event(CopiedMessage::TYPE.to_owned(), parent, data);
            let seq = self.push_event(&Event { must_understand: true, ..event })?;
            if is_reply {
                last_reply = Some(seq);
            }
        }
        Ok(())
    }
}
