//! Requests and their answers between two servers, as lines of JSON on a pair of pipes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dsh_sdk::Fault;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use crate::drafts::record::Draft;

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// For the server that has this folder's config.
    Errand(PathBuf, Errand),
    /// The user has just trusted this folder.
    ApplyTrust(PathBuf),
    /// The answer is the folder of a server in which a turn or a job runs, or empty. With a folder, only the
    /// servers for which that counts are meant.
    FindBusy(Option<PathBuf>),
}

#[derive(Serialize, Deserialize)]
pub enum Errand {
    /// The answer is the address of this session or of the new chat, with a ticket.
    Admit { session: Option<String> },
    /// An attachment of the draft that follows.
    StoreFile { id: u64, base64: String },
    /// The new chat's draft.
    StoreDraft(Draft),
}

pub type Answer = Result<String, Fault>;

#[derive(Serialize, Deserialize)]
enum Message {
    Request(u64, Request),
    Answer(u64, Answer),
}

/// A request of the other side.
pub struct Incoming {
    pub request: Request,
    pub reply: Reply,
}

pub struct Reply {
    id: u64,
    link: Arc<Link>,
}

impl Reply {
    pub fn send(self, answer: Answer) {
        self.link.send(&Message::Answer(self.id, answer));
    }
}

pub struct Link {
    lines: mpsc::UnboundedSender<String>,
    incoming: mpsc::UnboundedSender<Incoming>,
    /// Who waits for an answer. It is none once the other side has gone.
    waiting: Mutex<Option<HashMap<u64, oneshot::Sender<Answer>>>>,
    last_id: AtomicU64,
}

impl Link {
    /// Gives the link, and the lines to write to the other side.
    pub fn new(incoming: mpsc::UnboundedSender<Incoming>) -> (Arc<Self>, mpsc::UnboundedReceiver<String>) {
        let (lines, to_write) = mpsc::unbounded_channel();
        let waiting = Mutex::new(Some(HashMap::new()));
        (Arc::new(Self { lines, incoming, waiting, last_id: AtomicU64::new(0) }), to_write)
    }

    /// None if the other side has gone without an answer.
    pub async fn ask(&self, request: Request) -> Option<Answer> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed);
        let (sender, answer) = oneshot::channel();
        self.waiting.lock().as_mut()?.insert(id, sender);
        self.send(&Message::Request(id, request));
        answer.await.ok()
    }

    /// Takes a line from the other side. A plugin there may have printed one that is no message.
    pub fn receive(self: &Arc<Self>, line: &str) {
        match serde_json::from_str(line) {
            Ok(Message::Request(id, request)) => {
                let reply = Reply { id, link: Arc::clone(self) };
                let _ = self.incoming.send(Incoming { request, reply });
            }
            Ok(Message::Answer(id, answer)) => {
                let waiter = self.waiting.lock().as_mut().and_then(|waiting| waiting.remove(&id));
                if let Some(waiter) = waiter {
                    let _ = waiter.send(answer);
                }
            }
            Err(_) => {}
        }
    }

    /// Ends each wait for an answer, and any later one.
    pub fn close(&self) {
        self.waiting.lock().take();
    }

    pub fn is_closed(&self) -> bool {
        self.waiting.lock().is_none()
    }

    fn send(&self, message: &Message) {
        let _ = self.lines.send(format!("{}\n", json!(message)));
    }
}
