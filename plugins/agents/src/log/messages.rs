//! What an open log shows a model: the conversation, or the view of a side request.

use std::cell::Ref;

use anyhow::{Context, Result};
use dsh_services::content::Message;
use dsh_services::events::{Event, EventData, ModelRequest, Setup, Side, View};
use dsh_services::log::MessageChanges;

use super::OpenLog;
use crate::transcript::Transcript;

impl OpenLog {
    pub fn messages(&self, last_event: Option<u64>, cursor: Option<&str>) -> Result<MessageChanges> {
        let last = last_event.and_then(|last| self.event(last).ok());
        let Some(request) = last.filter(|last| last.kind == Side::<ModelRequest>::TYPE) else {
            return self.conversation(last_event, cursor);
        };
        let View { system, history, content, .. } = self.view_of(&request)?;
        let mut messages =
            if history == 0 { Vec::new() } else { self.conversation(request.parent, None)?.messages };
        let results =
            messages.iter().skip(history).take_while(|message| matches!(message, Message::Tool { .. }));
        messages.truncate(history.saturating_add(results.count()));
        messages.extend((!content.is_empty()).then_some(Message::User { content }));
        // No transcript knows the empty cursor, so a cache that keeps this answer starts afresh.
        let setup = Some(Setup { system, tools: Vec::new() });
        Ok(MessageChanges { setup, keep: 0, messages, cursor: String::new() })
    }

    pub(super) fn view_of(&self, request: &Event) -> Result<View> {
        let view = request.parent.and_then(|parent| self.event(parent).ok()?.read());
        view.context("the view of a side request must be a `side.view` event")
    }

    fn conversation(&self, last_event: Option<u64>, cursor: Option<&str>) -> Result<MessageChanges> {
        let transcript = self.transcript()?;
        Ok(match last_event.filter(|last| *last < transcript.last_change) {
            Some(last) => Transcript::replay(last + 1, |seq| self.event(seq))?.changes_since(cursor),
            None => transcript.changes_since(cursor),
        })
    }

    /// After a rewind it is derived anew, and only when it is wanted. So a log with many of them still
    /// opens in one pass.
    pub fn transcript(&self) -> Result<Ref<'_, Transcript>> {
        if self.derived.borrow().transcript.is_stale() {
            self.derived.borrow_mut().transcript = Transcript::replay(self.len(), |seq| self.event(seq))?;
        }
        Ok(Ref::map(self.derived.borrow(), |derived| &derived.transcript))
    }
}
