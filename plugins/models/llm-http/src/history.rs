//! Each session's messages in their encoded form, so that a step encodes only what is new.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use anyhow::{Result, ensure};
use dsh_services::content::Message;
use dsh_services::events::Setup;
use dsh_services::llm::Route;
use dsh_services::log::MessageChanges;

use crate::body::{Body, Part};
use crate::dialect::Target;
use crate::pieces::{Kind, Pieces};
use crate::plan::Plan;
use crate::portable;
use crate::recovery::Lessons;

/// Limit: Sessions whose encoded history an adapter keeps. Those that have waited longest are dropped, and encoded
/// again when needed.
const MAX_SESSIONS: usize = 64;
/// Limit: The encoded history that an adapter keeps, likewise. The latest session's always stays.
const MAX_BYTES: usize = 64 << 20;

/// What one model sees of one session.
#[derive(Default)]
pub struct Transcript {
    session: String,
    target: Target,
    setup: Rc<Setup>,
    /// Kept, since the tools are costly to encode and seldom change.
    head: Option<Head>,
    pieces: Pieces,
    messages: Vec<Encoded>,
    cursor: Option<String>,
}

/// The start of the body, and all that it was made from beside the setup.
struct Head {
    route: Route,
    lessons: Lessons,
    bytes: Part,
}

/// A message that has been encoded.
struct Encoded {
    /// How many pieces there are at its end.
    pieces: usize,
    images: Vec<SentImage>,
}

#[derive(Clone, Copy)]
pub struct SentImage {
    pub digest: u64,
    /// In Base64.
    pub bytes: usize,
}

impl Transcript {
    pub fn new(target: Target) -> Self {
        Self { target, ..Self::default() }
    }

    /// What tells the log which changes this transcript lacks.
    pub fn cursor(&self) -> Option<String> {
        self.cursor.clone()
    }

    pub fn setup(&self) -> Rc<Setup> {
        Rc::clone(&self.setup)
    }

    /// The images that the model gets, the oldest first.
    pub fn images(&self) -> Vec<SentImage> {
        self.messages.iter().flat_map(|message| &message.images).copied().collect()
    }

    pub fn apply(&mut self, changes: MessageChanges) -> Result<()> {
        let dialect = self.target.protocol.dialect();
        let keep = changes.keep;
        let have = self.messages.len();
        ensure!(keep <= have, "the log says to keep {keep} messages, but it has given only {have}");
        self.messages.truncate(keep);
        self.pieces.truncate(self.messages.last().map_or(0, |message| message.pieces));
        for message in changes.messages {
            let message = portable::adapt(message, &self.target);
            if let Some(message) = &message {
                dialect.encode(message, &self.target, &mut self.pieces)?;
            }
            let mut images = Vec::new();
            if let Some(Message::User { content } | Message::Tool { content, .. }) = &message {
                let sent = |(_, data): (_, &str)| SentImage {
                    digest: portable::image_digest(data),
                    bytes: data.len(),
                };
                images.extend(portable::images_of(content).map(sent));
            }
            self.messages.push(Encoded { pieces: self.pieces.count(), images });
        }
        if let Some(setup) = changes.setup {
            self.setup = Rc::new(setup);
            self.head = None;
        }
        self.cursor = Some(changes.cursor);
        Ok(())
    }

    /// The whole body of a request.
    pub fn body(&mut self, plan: &Plan) -> Result<Body> {
        let dialect = self.target.protocol.dialect();
        let head = match &self.head {
            Some(head) if head.route == plan.route && head.lessons == plan.lessons => head.bytes.clone(),
            _ => {
                let bytes = self.head_for(plan)?;
                self.head = Some(Head {
                    route: plan.route.clone(),
                    lessons: plan.lessons.clone(),
                    bytes: bytes.clone(),
                });
                bytes
            }
        };
        let has_system_message = !head.bytes().ends_with(b"[");
        let mut body = Body::default();
        body.push_part(head);
        if self.pieces.count() > 0 {
            if has_system_message {
                body.push(",");
            }
            self.pieces.write_to(&mut body);
            if self.pieces.last_kind() != Some(Kind::Assistant)
                && let Some((end, mark)) = dialect.mark_before(plan).zip(plan.cache_mark())
            {
                body.pop(end.len());
                body.push(format!(r#","cache_control":{mark}{end}"#));
            }
            body.push(dialect.after_pieces());
        }
        body.push("]}");
        Ok(body)
    }

    /// The body up to its first piece: the fields, and then the open list of the messages.
    fn head_for(&self, plan: &Plan) -> Result<Part> {
        let dialect = self.target.protocol.dialect();
        let list = dialect.list();
        let fields = plan.fields(&self.setup);
        ensure!(!fields.contains_key(list), "`extra_body` cannot have `{list}`, which is the conversation");
        let mut head = serde_json::to_vec(&fields)?;
        head.pop();
        head.extend_from_slice(format!(r#","{list}":["#).as_bytes());
        let system = Some(&self.setup.system).filter(|system| !system.is_empty());
        if let Some(message) = system.and_then(|system| dialect.system_message(plan, system)) {
            serde_json::to_writer(&mut head, &message)?;
        }
        Ok(Part::new(head))
    }
}

/// The transcripts of one adapter, the most recently used first.
///
/// A call takes its transcript out while it updates it. So a cancelled or overlapping call can lose
/// one, which costs a full read of the log, but never leaves one half updated.
#[derive(Default)]
pub struct Histories(RefCell<VecDeque<Transcript>>);

impl Histories {
    pub fn take(&self, session: &str, target: Target) -> Transcript {
        let mut all = self.0.borrow_mut();
        let at = all.iter().position(|kept| kept.session == session && kept.target == target);
        at.and_then(|at| all.remove(at))
            .unwrap_or_else(|| Transcript { session: session.to_owned(), ..Transcript::new(target) })
    }

    pub fn forget(&self, session: &str) {
        self.0.borrow_mut().retain(|kept| kept.session != session);
    }

    pub fn keep(&self, transcript: Transcript) {
        let mut all = self.0.borrow_mut();
        all.retain(|kept| kept.session != transcript.session || kept.target != transcript.target);
        all.push_front(transcript);
        all.truncate(MAX_SESSIONS);
        while all.len() > 1 && all.iter().map(|kept| kept.pieces.bytes()).sum::<usize>() > MAX_BYTES {
            all.pop_back();
        }
    }
}

#[cfg(test)]
mod tests {
    use dsh_services::content::Block;

    use super::*;

    fn apply(transcript: &mut Transcript, keep: usize, texts: &[&str]) -> Result<()> {
        let messages = texts.iter().map(|text| Message::User { content: vec![Block::text(*text)] }).collect();
        transcript.apply(MessageChanges { keep, messages, cursor: "here".into(), ..Default::default() })
    }

    fn to(model: &str) -> Target {
        Target { model: model.to_owned(), ..Target::default() }
    }

    fn store(histories: &Histories, session: &str, text: &str) {
        let mut transcript = histories.take(session, to("m"));
        apply(&mut transcript, 0, &[text]).unwrap();
        histories.keep(transcript);
    }

    #[test]
    fn changes_keep_a_prefix_and_replace_the_rest() {
        let mut transcript = Transcript::default();
        for (keep, texts, all) in
            [(0, &["a", "bb"][..], "abb"), (2, &["c"], "abbc"), (1, &["d"], "ad"), (0, &[], "")]
        {
            apply(&mut transcript, keep, texts).unwrap();
            let body = transcript.body(&Plan::of("openai", "m"));
            let body: serde_json::Value = serde_json::from_slice(&body.unwrap().into_vec()).unwrap();
            let messages = body["messages"].as_array().unwrap();
            let sent: String = messages.iter().map(|message| message["content"].as_str().unwrap()).collect();
            assert_eq!(sent, all);
        }
        assert!(apply(&mut transcript, 1, &[]).is_err());
    }

    #[test]
    fn another_model_and_a_cancelled_call_start_afresh() {
        let histories = Histories::default();
        store(&histories, "s", "a");
        assert_eq!(histories.take("s", to("other")).cursor(), None);
        assert_eq!(histories.take("s", to("m")).cursor().as_deref(), Some("here"));
        assert_eq!(histories.take("s", to("m")).cursor(), None);
    }

    #[test]
    fn the_oldest_sessions_make_room() {
        let histories = Histories::default();
        (0..=MAX_SESSIONS).for_each(|session| store(&histories, &session.to_string(), "a"));
        assert_eq!(histories.take("0", to("m")).cursor(), None);
        assert!(histories.take("1", to("m")).cursor().is_some());

        let mut pieces = Pieces::default();
        pieces.push_after(&" ".repeat(MAX_BYTES), crate::pieces::Kind::User, &"a").unwrap();
        histories.keep(Transcript { pieces, ..Transcript::default() });
        assert_eq!(histories.0.borrow().len(), 1);
    }
}
