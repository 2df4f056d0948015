//! One instance's end of the bus, and what the host does with each frame that it sends.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use dsh_abi::control::HOST_SERVICE;
use dsh_abi::wire::{Fault, Record};
use dsh_abi::{Kind, Status};

use super::bus::Identity;
use super::cached::Source;
use super::frame::{Frame, json};
use super::limits::Limits;
use super::mailbox::Mailbox;
use super::supervisor::Message;
use super::{Kernel, PeerId, RawEntry, control};
use crate::library::Link;

/// Limit: Entries of a plugin in a process of its own. Past it, its row fails.
const MAX_ENTRIES: usize = 10_000;
/// Limit: Open calls and unread frames of a plugin in a process of its own. Past it, its row fails.
const MAX_BACKLOG: usize = 100_000;

pub(crate) struct Port {
    pub(super) peer: PeerId,
    pub(super) row: String,
    pub(super) kernel: Arc<Kernel>,
    mailbox: Arc<Mailbox>,
    /// Set if the instance is sandboxed.
    limits: Option<Limits>,
}

impl Port {
    pub(super) fn attach(kernel: &Arc<Kernel>, identity: Identity) -> Arc<Self> {
        // Unique in the process, and never used again, so that a stale one can only miss.
        static LAST: AtomicU64 = AtomicU64::new(0);
        let peer = PeerId(LAST.fetch_add(1, Ordering::Relaxed) + 1);
        let row = identity.row.clone();
        let limits = identity.grants.clone().map(Limits::new);
        let mailbox = kernel.bus.lock().attach(peer, identity);
        Arc::new(Self { peer, row, kernel: Arc::clone(kernel), mailbox, limits })
    }

    pub fn row(&self) -> &str {
        &self.row
    }

    /// False once the instance has exited, or the kernel has given up on it.
    pub fn is_attached(&self) -> bool {
        self.kernel.bus.lock().peers.contains_key(&self.peer)
    }

    /// Fails if the instance is flooding the host with frames of this kind.
    pub fn check_load(&self, kind: Kind) -> Result<(), String> {
        let bus = self.kernel.bus.lock();
        if kind == Kind::ADD && bus.count_entries(self.peer) > MAX_ENTRIES {
            return Err(format!("it added more than {MAX_ENTRIES} entries"));
        }
        let open_calls = bus.peers.get(&self.peer).map_or(0, |peer| peer.outgoing.len());
        if open_calls + self.mailbox.backlog() > MAX_BACKLOG {
            return Err(format!("it has more than {MAX_BACKLOG} open calls and unread frames"));
        }
        Ok(())
    }

    /// Puts a frame in the instance's own queue. Gives whether it is still attached.
    pub fn post(&self, frame: Frame) -> bool {
        self.kernel.bus.lock().post(self.peer, frame)
    }

    fn take(&self, frame: Frame) -> Status {
        let peer = self.peer;
        let kernel = &self.kernel;
        match frame.kind {
            Kind::CALL => return self.call(frame),
            Kind::ITEM | Kind::DONE | Kind::FAIL => kernel.bus.lock().answer(peer, frame),
            Kind::CREDIT | Kind::CANCEL => kernel.bus.lock().steer(peer, &frame),
            Kind::ADD => {
                if let Err(reason) = self.add(&frame) {
                    kernel.tell(Message::Misbehaved(peer, reason));
                }
            }
            Kind::REMOVE => kernel.bus.lock().remove(peer, frame.entry),
            Kind::WAKE => self.mailbox.push(Frame::new(Kind::WAKE, 0, Vec::new())),
            Kind::CACHING => {
                if let Some(peer) = kernel.bus.lock().peers.get_mut(&peer) {
                    peer.caches = true;
                }
            }
            Kind::INVALIDATE => {
                let topic = Source::Topic(peer, frame.entry);
                kernel.bus.lock().invalidate(|source| *source == topic);
            }
            Kind::READY => kernel.tell(Message::Ready(peer)),
            Kind::EXIT => {
                self.exit(serde_json::from_slice::<Fault>(&frame.payload).ok().map(|fault| fault.message))
            }
            Kind::LOG => self.log(&serde_json::from_slice(&frame.payload).unwrap_or_default()),
            _ => {}
        }
        Status::OK
    }

    /// Ends the instance's part in the bus. Only the first time counts.
    pub fn exit(&self, failure: Option<String>) {
        let mut bus = self.kernel.bus.lock();
        if bus.peers.contains_key(&self.peer) {
            // In this order, so that a caller who sees its call fail finds the reason on record.
            self.kernel.tell(Message::Exited(self.peer, failure.clone()));
            bus.retire(self.peer, failure.as_deref());
            bus.detach(self.peer);
        }
    }

    fn add(&self, frame: &Frame) -> Result<(), String> {
        let new: RawEntry = serde_json::from_slice(&frame.payload)
            .map_err(|error| format!("it added a malformed entry: {error}"))?;
        if let Some(limits) = &self.limits {
            limits.check_entry(&new.point)?;
        }
        self.kernel.bus.lock().add(self.peer, frame.entry, new)
    }

    fn call(&self, mut frame: Frame) -> Status {
        let mut bus = self.kernel.bus.lock();
        let Some(id) = bus.open(self.peer, &frame) else { return Status::CLOSED };
        if let Some(limits) = &self.limits
            && let Err(fault) = limits.check_call(&self.row, &mut frame, &bus.registry)
        {
            bus.finish(id, Err(fault));
        } else if frame.entry == 0 && frame.service == HOST_SERVICE {
            drop(bus);
            control::answer(&self.kernel, &self.row, id, &frame);
        } else {
            let until = Instant::now() + bus.successor_wait;
            if bus.route(id, frame, until) || !bus.called_lazy.is_empty() {
                self.kernel.tell(Message::CallWaits);
            }
        }
        Status::OK
    }

    fn log(&self, Record { level, message }: &Record) {
        let row = &self.row;
        match level.as_str() {
            "error" => tracing::error!("{row}: {message}"),
            "warn" => tracing::warn!("{row}: {message}"),
            "info" => tracing::info!("{row}: {message}"),
            "trace" => tracing::trace!("{row}: {message}"),
            _ => tracing::debug!("{row}: {message}"),
        }
    }
}

impl Link for Port {
    fn send(&self, frame: Frame) -> Status {
        self.take(frame)
    }

    fn next(&self) -> Option<Frame> {
        let frame = self.mailbox.pop(None)?;
        if let Some(limits) = self.limits.as_ref().filter(|_| frame.kind == Kind::CALL) {
            limits.note_call(&frame);
        }
        Some(frame)
    }
}

/// A call that the program around the host has made. Dropping it cancels the call.
pub struct PendingCall(Arc<Port>);

impl PendingCall {
    pub(super) fn new(kernel: &Arc<Kernel>, frame: Frame) -> Self {
        let port = Port::attach(kernel, Identity { row: HOST_SERVICE.to_owned(), ..Identity::default() });
        port.send(Frame { kind: Kind::CALL, call: 1, ..frame });
        Self(port)
    }

    /// Waits for the reply.
    pub fn wait<T: serde::de::DeserializeOwned>(self) -> Result<T, Fault> {
        let frame = self
            .0
            .next()
            .unwrap_or_else(|| Frame::end(1, Err(Fault::new(Fault::GONE, "the host has stopped"))));
        let invalid =
            |error: serde_json::Error| Fault::new(Fault::INVALID, format!("the reply is malformed: {error}"));
        let payload = if frame.payload.is_empty() { json(&()) } else { frame.payload };
        match frame.kind {
            Kind::DONE => serde_json::from_slice(&payload).map_err(invalid),
            _ => Err(serde_json::from_slice(&payload).map_err(invalid)?),
        }
    }

    /// Has `wake` called when the call ends, if it has not yet. It runs under the router's lock, so it must
    /// neither block nor call the host.
    pub(crate) fn on_end(&self, wake: impl Fn() + Send + 'static) {
        if let Some(peer) = self.0.kernel.bus.lock().peers.get_mut(&self.0.peer) {
            peer.on_frame = Some(Box::new(wake));
        }
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub(crate) fn has_ended(&self) -> bool {
        self.0.kernel.bus.lock().peers.get(&self.0.peer).is_none_or(|peer| peer.outgoing.is_empty())
    }

    /// Whether a reply, not a fault, comes within `timeout`.
    pub fn succeeds_within(self, timeout: Duration) -> bool {
        self.0.mailbox.pop(Some(Instant::now() + timeout)).is_some_and(|frame| frame.kind == Kind::DONE)
    }
}

impl Drop for PendingCall {
    fn drop(&mut self) {
        self.0.kernel.bus.lock().detach(self.0.peer);
    }
}
