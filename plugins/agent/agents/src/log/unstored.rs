//! Taking back the user's messages that the store has refused.
//!
//! Their turn fails, and front ends give the text back to be sent again. If the next write caught up with them, as
//! with all other events, the model would get each twice. Later events refer to others by `seq`, so an empty event
//! takes the message's place.

use dsh_sdk::{Fault, Result};
use dsh_services::archive::{Events, Store};
use dsh_services::events::{Event, EventData, UserMessage};
use serde_json::json;
use serde_json::value::to_raw_value;

use super::{OpenLog, is_same_event};
use crate::transcript::Transcript;

/// The type of the event that stands in a refused message's place.
const UNSTORED: &str = "user.unstored";

impl OpenLog {
    /// Adds a message whose sender learns of a failed turn, and can then send it again.
    pub fn push_returnable(&self, message: &UserMessage) -> Result<()> {
        let seq = self.push(message)? as usize;
        let shown = self.state.borrow().shown;
        let mut returnable = self.returnable.borrow_mut();
        returnable.retain(|earlier| *earlier >= shown);
        returnable.push(seq);
        Ok(())
    }

    /// Stores the log. If that fails, it takes back the returnable messages that no store has had.
    pub async fn flush_or_take_back(&self, sync: bool) -> Result<()> {
        let flushed = self.flush(sync).await;
        if flushed.is_err() {
            self.take_back()?;
        }
        flushed
    }

    fn take_back(&self) -> Result<()> {
        let mut refused = self.returnable.take();
        refused.retain(|seq| *seq >= self.state.borrow().shown);
        let Some(&first) = refused.first() else { return Ok(()) };
        for seq in refused {
            let message = self.event(seq as u64)?;
            let empty = Event { kind: UNSTORED.to_owned(), data: to_raw_value(&json!({}))?, ..message };
            let empty = to_raw_value(&empty)?;
            self.change_silently(|state| state.events.substitutes.insert(seq, empty));
        }
        self.derive_messages_anew()?;
        self.derived.borrow_mut().transcript.begin_epoch(first as u64);
        Ok(())
    }

    /// A write can fail after the store has taken it, as when a connection drops. So this puts back the messages
    /// that are among the store's first `count` events after all.
    pub(super) async fn restore_stored_messages(&self, count: usize) -> Result<(), Fault> {
        let doubtful: Vec<_> = {
            let state = self.state.borrow();
            let taken_back = state.events.substitutes.keys().copied();
            taken_back.filter(|seq| (state.shown..count).contains(seq)).collect()
        };
        if doubtful.is_empty() {
            return Ok(());
        }
        let failed = |error: anyhow::Error| Fault::new(Fault::FAILED, format!("{error:#}"));
        let mut stored = Events::in_store(&self.client, &Store::default(), &self.id);
        while let Some((event, raw)) = stored.next().await? {
            let seq = event.seq as usize;
            if doubtful.contains(&seq)
                && is_same_event(&raw, &self.state.borrow().events.original(seq).map_err(failed)?)
            {
                self.change_silently(|state| state.events.substitutes.remove(&seq));
                self.derive_messages_anew().map_err(failed)?;
            }
        }
        Ok(())
    }

    fn derive_messages_anew(&self) -> Result<()> {
        let transcript = Transcript::replay(self.len(), |seq| self.event(seq))?;
        let is_message = |seq: &u64| self.event(*seq).is_ok_and(|event| event.kind == UserMessage::TYPE);
        let last_message = (0..self.len()).rev().find(is_message);
        let last_unstored = self.state.borrow().events.substitutes.keys().last().map(|seq| *seq as u64);
        let mut derived = self.derived.borrow_mut();
        derived.transcript = transcript;
        for (kind, seq) in [(UserMessage::TYPE, last_message), (UNSTORED, last_unstored)] {
            derived.latest.remove(kind);
            derived.latest.extend(seq.map(|seq| (kind.to_owned(), seq)));
        }
        self.invalidate_replies();
        Ok(())
    }
}
