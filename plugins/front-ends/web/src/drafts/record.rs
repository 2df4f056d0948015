//! What is stored for one chat: its draft, and the messages that are on their way to its log.
//!
//! `tests/data/drafts` has a sample of each format, which later versions must still read.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;

use dsh_services::content::{Block, text_of};
use dsh_services::events::{Event, UserMessage};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

pub const FORMAT: u32 = 1;
/// Limit: A session's latest message keys, by which a message that is sent again is known as a duplicate. It is more
/// than a queue holds.
const MAX_SEND_KEYS: usize = 200;
const MAX_SAVE_KEYS: usize = 50;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub format: u32,
    /// It grows with each change of `draft`.
    pub revision: u64,
    pub draft: Draft,
    /// In the order in which they were sent.
    pub pending: Vec<Pending>,
    sends: VecDeque<(String, KeyState)>,
    saves: VecDeque<String>,
}

/// What the user has written and not sent.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Draft {
    pub text: String,
    pub files: Vec<Attachment>,
    /// The half-written answers, by the id of their question.
    pub answers: BTreeMap<u64, String>,
    pub planned: Planned,
    pub notice: Option<Notice>,
}

/// The choices for a session that does not exist yet.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Planned {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// They are checked when the session is made.
    pub settings: Map<String, Value>,
}

/// A file that has been uploaded for a message.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attachment {
    pub id: u64,
    pub name: String,
    pub size: usize,
    /// Whether it is an image that models take.
    pub image: bool,
}

/// Why text has come back into the draft, when the user did not ask for that.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "code", rename_all = "snake_case")]
pub enum Notice {
    /// dsh ended before the message was delivered.
    Interrupted,
    Failed {
        reason: String,
    },
    /// The question for which it was written has gone.
    Unanswered,
}

/// A message that the server has taken, and that the log does not have yet.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pending {
    pub id: u64,
    /// The server that is to deliver it.
    pub owner: String,
    pub key: Option<String>,
    pub text: String,
    pub files: Vec<Attachment>,
    /// It is set when the message is given to the agent.
    pub expected: Option<Expected>,
}

/// How to recognize a message in the log.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Expected {
    /// The first `seq` that it can have.
    pub from: u64,
    pub digest: String,
}

/// What has become of the message with a client's key.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyState {
    /// It is delivered, or on its way.
    Accepted,
    /// The server has put it back into the draft.
    Returned,
    /// The client gave it up before it arrived.
    Abandoned,
}

impl Draft {
    /// Whether there is nothing to send.
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty() && self.files.is_empty()
    }

    /// Puts earlier words before those that are there.
    pub fn prepend(&mut self, text: &str, files: Vec<Attachment>) {
        let parts = [text, &self.text];
        self.text = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
        self.files.retain(|file| !files.contains(file));
        self.files.splice(..0, files);
    }

    /// Moves a half-written answer into the text.
    pub fn keep_answer(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.prepend(text, Vec::new());
            self.notice.get_or_insert(Notice::Unanswered);
        }
    }
}

impl Record {
    pub fn key_state(&self, key: &str) -> Option<KeyState> {
        self.sends.iter().find(|(known, _)| known == key).map(|(_, state)| *state)
    }

    pub fn set_key_state(&mut self, key: String, state: KeyState) {
        self.sends.retain(|(known, _)| *known != key);
        self.sends.push_back((key, state));
        if self.sends.len() > MAX_SEND_KEYS {
            self.sends.pop_front();
        }
    }

    /// Replaces the draft, unless it has changed since `revision`. Gives whether the save with this key has been
    /// made, now or earlier.
    pub fn save(&mut self, key: String, revision: u64, draft: Draft) -> bool {
        if self.saves.contains(&key) {
            return true;
        }
        if revision != self.revision {
            return false;
        }
        self.draft = draft;
        self.saves.push_back(key);
        if self.saves.len() > MAX_SAVE_KEYS {
            self.saves.pop_front();
        }
        true
    }

    /// Moves pending messages back into the draft, and gives whether there were any.
    pub fn give_back(&mut self, which: impl Fn(&Pending) -> bool, notice: Option<Notice>) -> bool {
        let messages: Vec<_> = self.pending.extract_if(.., |pending| which(pending)).collect();
        if messages.is_empty() {
            return false;
        }
        for Pending { key, text, files, .. } in messages.into_iter().rev() {
            self.draft.prepend(&text, files);
            if let Some(key) = key {
                self.set_key_state(key, KeyState::Returned);
            }
        }
        if notice.is_some() {
            self.draft.notice = notice;
        }
        true
    }

    /// Forgets the pending message that this one in the log is. Applying it again changes nothing.
    pub fn mark_delivered(&mut self, logged: &Logged) {
        let fits = |expected: &Expected| expected.from <= logged.seq && expected.digest == logged.digest;
        let Some(at) = self.pending.iter().position(|it| it.expected.as_ref().is_some_and(fits)) else {
            return;
        };
        self.pending.remove(at);
        // Another message with the same words needs an event of its own.
        for twin in self.pending.iter_mut().filter_map(|pending| pending.expected.as_mut()) {
            if fits(twin) {
                twin.from = logged.seq + 1;
            }
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &Attachment> {
        self.draft.files.iter().chain(self.pending.iter().flat_map(|pending| &pending.files))
    }
}

/// A message of the user's in the log.
pub struct Logged {
    seq: u64,
    digest: String,
}

impl Logged {
    pub fn of(event: &Event) -> Option<Self> {
        let message = event.read::<UserMessage>().filter(|message| message.source.is_none())?;
        Some(Self { seq: event.seq, digest: digest(&message.content) })
    }
}

/// Only the text counts, since images are scaled on their way into the log.
pub fn digest(content: &[Block]) -> String {
    let text = text_of(content);
    // `agents` puts these words in the place of a message whose only image cannot be used.
    let text = if text == "(an image)" { "" } else { &text };
    format!("{:x}", Sha256::digest(text))
}
