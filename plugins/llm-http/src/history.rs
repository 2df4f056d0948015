//! Each session's messages in their encoded form, so that a step encodes only what is new.

use std::cell::RefCell;
use std::collections::VecDeque;

use anyhow::{Result, ensure};
use dsh_services::content::Message;
use dsh_services::events::Setup;
use dsh_services::log::MessageChanges;

/// Past either limit, the sessions that have waited longest are forgotten. The latest always stays.
const MAX_SESSIONS: usize = 64;
const MAX_BYTES: usize = 64 << 20;

/// What one model sees of one session.
#[derive(Default)]
pub struct Transcript {
    pub setup: Setup,
    /// The messages, one after another.
    pub encoded: Vec<u8>,
    /// Where each message ends in `encoded`.
    ends: Vec<usize>,
    cursor: Option<String>,
    session: String,
    model: String,
}

impl Transcript {
    /// What tells the log which changes this transcript lacks.
    pub fn cursor(&self) -> Option<String> {
        self.cursor.clone()
    }

    pub fn apply(
        &mut self,
        changes: MessageChanges,
        encode: impl Fn(&Message, &mut Vec<u8>) -> serde_json::Result<()>,
    ) -> Result<()> {
        let (keep, have) = (changes.keep, self.ends.len());
        ensure!(keep <= have, "the log says to keep {keep} messages, but it has given only {have}");
        self.ends.truncate(keep);
        self.encoded.truncate(self.ends.last().copied().unwrap_or(0));
        for message in &changes.messages {
            encode(message, &mut self.encoded)?;
            self.ends.push(self.encoded.len());
        }
        if let Some(setup) = changes.setup {
            self.setup = setup;
        }
        self.cursor = Some(changes.cursor);
        Ok(())
    }
}

/// The transcripts of one adapter, the most recently used first.
///
/// A call takes its transcript out while it updates it. So a cancelled or overlapping call can lose
/// one, which costs a full read of the log, but never leaves one half updated.
#[derive(Default)]
pub struct Histories(RefCell<VecDeque<Transcript>>);

impl Histories {
    pub fn take(&self, session: &str, model: &str) -> Transcript {
        let mut all = self.0.borrow_mut();
        let at = all.iter().position(|kept| kept.session == session && kept.model == model);
        at.and_then(|at| all.remove(at)).unwrap_or_else(|| Transcript {
            session: session.to_owned(),
            model: model.to_owned(),
            ..Transcript::default()
        })
    }

    pub fn keep(&self, transcript: Transcript) {
        let mut all = self.0.borrow_mut();
        all.retain(|kept| kept.session != transcript.session || kept.model != transcript.model);
        all.push_front(transcript);
        let mut bytes = 0;
        let fitting = all.iter().take(MAX_SESSIONS).take_while(|kept| {
            bytes += kept.encoded.capacity();
            bytes <= MAX_BYTES
        });
        let count = fitting.count().max(1);
        all.truncate(count);
    }
}

#[cfg(test)]
mod tests {
    use dsh_services::content::{Block, text_of};

    use super::*;

    fn apply(transcript: &mut Transcript, keep: usize, texts: &[&str]) -> Result<()> {
        let messages = texts.iter().map(|text| Message::User { content: vec![Block::text(*text)] }).collect();
        let changes = MessageChanges { keep, messages, cursor: "here".into(), setup: None };
        transcript.apply(changes, |message, out| {
            let Message::User { content } = message else { unreachable!() };
            out.extend(text_of(content).bytes());
            Ok(())
        })
    }

    fn store(histories: &Histories, session: &str, text: &str) {
        let mut transcript = histories.take(session, "m");
        apply(&mut transcript, 0, &[text]).unwrap();
        histories.keep(transcript);
    }

    #[test]
    fn changes_keep_a_prefix_and_replace_the_rest() {
        let mut transcript = Transcript::default();
        for (keep, texts, encoded) in
            [(0, &["a", "bb"][..], "abb"), (2, &["c"], "abbc"), (1, &["d"], "ad"), (0, &[], "")]
        {
            apply(&mut transcript, keep, texts).unwrap();
            assert_eq!(transcript.encoded, encoded.as_bytes());
        }
        assert!(apply(&mut transcript, 1, &[]).is_err());
    }

    #[test]
    fn another_model_and_a_cancelled_call_start_afresh() {
        let histories = Histories::default();
        store(&histories, "s", "a");
        assert_eq!(histories.take("s", "other").cursor(), None);
        assert_eq!(histories.take("s", "m").cursor().as_deref(), Some("here"));
        assert_eq!(histories.take("s", "m").cursor(), None);
    }

    #[test]
    fn the_oldest_sessions_make_room() {
        let histories = Histories::default();
        (0..=MAX_SESSIONS).for_each(|session| store(&histories, &session.to_string(), "a"));
        assert_eq!(histories.take("0", "m").cursor(), None);
        assert!(histories.take("1", "m").cursor().is_some());

        histories.keep(Transcript { encoded: Vec::with_capacity(MAX_BYTES + 1), ..Transcript::default() });
        assert_eq!(histories.0.borrow().len(), 1);
    }
}
