//! Telling when an enclosed session has closed, so that all that was kept for it can go.
//!
//! One process may run thousands of them, one after another.

use std::collections::HashSet;
use std::sync::Arc;

use dsh_permission::Enclosed;
use dsh_sdk::Host;
use dsh_services::SessionMap;
use tokio::sync::{Mutex, mpsc, watch};

/// An enclosed session that has closed.
pub struct Closed {
    pub session: String,
    pub enclosure: Arc<Enclosed>,
}

/// Sends its news when it is dropped.
struct Notice {
    session: String,
    enclosure: Arc<Enclosed>,
    sender: mpsc::UnboundedSender<Closed>,
}

impl Drop for Notice {
    fn drop(&mut self) {
        let closed = Closed { session: self.session.clone(), enclosure: Arc::clone(&self.enclosure) };
        // It fails only when the plugin stops, which ends everything anyway.
        let _ = self.sender.send(closed);
    }
}

pub struct Closings {
    open: SessionMap<Notice>,
    sender: mpsc::UnboundedSender<Closed>,
    receiver: Mutex<mpsc::UnboundedReceiver<Closed>>,
    /// The sessions that are followed, until their processes have gone.
    unfinished: watch::Sender<HashSet<String>>,
}

impl Closings {
    pub fn new(host: &Host) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self {
            open: SessionMap::new(host),
            sender,
            receiver: Mutex::new(receiver),
            unfinished: watch::Sender::default(),
        }
    }

    /// Has [`next`](Self::next) tell of this session's close.
    pub fn follow(&self, session: &str, enclosure: &Arc<Enclosed>) {
        if !self.open.contains(session) {
            let enclosure = Arc::clone(enclosure);
            let notice = Notice { session: session.to_owned(), enclosure, sender: self.sender.clone() };
            self.open.insert(session, notice);
            self.unfinished.send_modify(|sessions| _ = sessions.insert(session.to_owned()));
        }
    }

    pub async fn next(&self) -> Option<Closed> {
        self.receiver.lock().await.recv().await
    }

    /// Takes note that nothing is left of a closed session.
    pub fn finish(&self, session: &str) {
        self.unfinished.send_modify(|sessions| _ = sessions.remove(session));
    }

    /// Waits until nothing is left of these sessions, which have closed.
    pub async fn wait_for(&self, closed: &[String]) {
        for session in closed {
            // The news of its close may still be on the way.
            drop(self.open.remove(session));
        }
        let is_done =
            |unfinished: &HashSet<String>| !closed.iter().any(|session| unfinished.contains(session));
        let _ = self.unfinished.subscribe().wait_for(is_done).await;
    }

    /// Whether an open session works in this enclosure.
    pub fn is_in_use(&self, enclosure: &Enclosed) -> bool {
        let is_inside = |notice: &Notice| notice.enclosure.session == enclosure.session;
        self.open.sessions().iter().any(|session| self.open.read(session, is_inside) == Some(true))
    }
}
