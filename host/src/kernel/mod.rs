//! The registry, calls and the lifecycle. It takes resolved rows, and knows nothing of TOML.

mod bus;
mod cached;
mod calls;
mod control;
mod frame;
mod guest;
mod images;
mod in_force;
mod instance;
mod limits;
mod mailbox;
mod obstacles;
mod port;
mod registry;
mod row;
mod status;
mod supervisor;
mod tickets;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use dsh_abi::control::{RowStatus, SecretList, Unapplied};
use dsh_abi::needs::Needs;
use dsh_abi::wire::{Environment, Fault};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::control::{ChangeRequest, Job, Request};
pub use self::frame::Frame;
pub use self::guest::Guest;
pub(crate) use self::in_force::InForce;
pub use self::port::PendingCall;
pub(crate) use self::port::Port;
pub(crate) use self::registry::RawEntry;
use self::supervisor::{Message, Supervisor};
use crate::config;
use crate::isolation::Jailer;
use crate::library::Plugin;

/// Names one instance for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct PeerId(u64);

/// All that the kernel is told: which rows should run, and in what surroundings.
#[derive(Clone, Default)]
pub(crate) struct Plan {
    pub rows: Vec<Spec>,
    pub timeouts: Timeouts,
    pub environment: Environment,
    pub secrets: SecretList,
    pub warnings: Vec<String>,
    pub bundled: Vec<String>,
    pub jailer: Jailer,
}

/// One resolved row.
#[derive(Clone)]
pub(crate) struct Spec {
    pub id: String,
    pub enabled: bool,
    pub required: bool,
    pub isolation: Isolation,
    pub start: StartWhen,
    pub command: Option<String>,
    /// What goes before the names of its services, and of the points that it adds entries to.
    pub entry_prefix: String,
    /// The row whose data folder its plugin gets, if not its own.
    pub data_of: Option<String>,
    /// Where its `use` was set.
    pub origin: String,
    /// The plugin, or the line that says why there is none.
    pub plugin: Result<Plugin, String>,
    pub config: Arc<Value>,
    /// The values of `.env` files that it may read past its config. An instance gets them only at its start.
    pub file_variables: BTreeMap<String, String>,
    /// What it was made from, with the origins. The kernel only keeps this to be shown.
    pub settings: Option<Arc<config::Row>>,
}

/// A row that does not run as the plan says.
pub(crate) struct Deviation {
    pub id: String,
    pub reason: String,
    /// The earlier spec that runs instead, if any.
    pub kept: Option<Spec>,
}

/// A row that has only moved in its file is the same, so the origin does not count.
impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
            && self.enabled == other.enabled
            && self.required == other.required
            && self.isolation == other.isolation
            && self.start == other.start
            && self.command == other.command
            && self.entry_prefix == other.entry_prefix
            && self.data_of == other.data_of
            && self.plugin == other.plugin
            && self.config == other.config
            && self.file_variables == other.file_variables
    }
}

impl Spec {
    fn is_isolated(&self) -> bool {
        self.isolation != Isolation::Thread
    }

    /// None unless it is sandboxed.
    fn grants(&self) -> Option<&Arc<Needs>> {
        match &self.isolation {
            Isolation::Sandbox(grants) => Some(grants),
            Isolation::Thread | Isolation::Process => None,
        }
    }
}

/// Where a row's plugin runs.
#[derive(Clone, PartialEq)]
pub(crate) enum Isolation {
    Thread,
    /// In a child process with the user's rights.
    Process,
    /// In a child process with only these grants.
    Sandbox(Arc<Needs>),
}

/// When a row's plugin starts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum StartWhen {
    /// As soon as the services that it needs are up.
    Ready,
    /// At the first call of an entry that its manifest lists. Until then the row is dormant.
    EntryCalled,
    /// When one of its services is called, or another row needs one. Until then it has no entries.
    ServiceWanted,
}

/// The `[host]` table of a profile.
#[derive(Clone, Copy, Default, Deserialize)]
pub(crate) struct Timeouts {
    pub start_timeout_ms: u64,
    pub stop_timeout_ms: u64,
    pub successor_wait_ms: u64,
    pub hang_timeout_ms: u64,
    pub max_restarts: u32,
    pub max_mappings: usize,
}

impl Timeouts {
    fn start(self) -> Duration {
        Duration::from_millis(self.start_timeout_ms)
    }

    fn stop(self) -> Duration {
        Duration::from_millis(self.stop_timeout_ms)
    }
}

/// A new plan, as one step of the queue.
#[derive(Default)]
pub(crate) struct Change {
    pub ticket: u64,
    pub plan: Plan,
    /// The row whose failure fails the ticket.
    pub about: Option<String>,
    /// Whether that row starts anew even if the plan leaves it as it is.
    pub restart: bool,
    /// Whether to warn of the rows that it leaves failed or pending, since nobody waits for the ticket.
    pub announce: bool,
}

pub(crate) struct Kernel {
    bus: Mutex<bus::Bus>,
    /// None once the supervisor has ended.
    queue: Mutex<Option<mpsc::Sender<Message>>>,
    last_ticket: AtomicU64,
    /// Whether the process is about to exit, so that threads need not end one by one.
    is_exiting: AtomicBool,
    /// Must not block: it runs within a plugin's `send`.
    on_request: Box<dyn Fn(Request) + Send + Sync>,
}

impl Kernel {
    /// Starts a kernel with no rows. Changes that plugins ask for go to `on_request`, whose owner
    /// answers each with [`apply`](Self::apply) or [`refuse`](Self::refuse).
    pub fn start(on_request: impl Fn(Request) + Send + Sync + 'static) -> std::io::Result<Arc<Self>> {
        let (queue, messages) = mpsc::channel();
        let kernel = Arc::new(Self {
            bus: Mutex::default(),
            queue: Mutex::new(Some(queue)),
            last_ticket: AtomicU64::new(0),
            is_exiting: AtomicBool::new(false),
            on_request: Box::new(on_request),
        });
        let supervisor = Supervisor::new(Arc::clone(&kernel));
        std::thread::Builder::new().name("lifecycle".into()).spawn(move || supervisor.run(&messages))?;
        Ok(kernel)
    }

    pub fn new_ticket(&self) -> u64 {
        self.last_ticket.fetch_add(1, Ordering::SeqCst) + 1
    }

    pub fn apply(&self, change: Change) {
        self.tell(Message::Apply(Box::new(change)));
    }

    pub fn refuse(&self, ticket: u64, reason: String) {
        self.tell(Message::Refuse(ticket, reason));
    }

    /// Ends the call of a [`Job`].
    pub fn answer(&self, call: u64, result: Result<Vec<u8>, Fault>) {
        self.bus.lock().finish(call, result);
    }

    /// Calls a service or, if `entry` is not 0, an entry. The callee may stream no items.
    pub fn call(
        self: &Arc<Self>,
        service: &str,
        entry: u64,
        method: &str,
        request: &impl Serialize,
    ) -> PendingCall {
        let frame = Frame {
            service: service.to_owned(),
            entry,
            method: method.to_owned(),
            payload: frame::json(request),
            ..Frame::default()
        };
        PendingCall::new(self, frame)
    }

    /// The rows that have failed or are pending. It gives none once the host has stopped.
    pub fn rows_down(&self) -> Option<Vec<RowStatus>> {
        let (asker, answer) = mpsc::channel();
        self.tell(Message::RowsDown(asker));
        answer.recv().ok()
    }

    /// The rows whose wanted spec has failed.
    pub fn deviations(&self) -> Vec<Deviation> {
        let (asker, answer) = mpsc::channel();
        self.tell(Message::Deviations(asker));
        answer.recv().unwrap_or_default()
    }

    /// Records the changes of files that no plan reflects, and tells those who watch the rows.
    pub fn set_unapplied(&self, unapplied: Unapplied) {
        self.tell(Message::Unapplied(unapplied));
    }

    /// Stops every row, dependents first, and waits for that.
    pub fn shut_down(&self) {
        let (done, ended) = mpsc::channel();
        self.tell(Message::ShutDown(done));
        let _ = ended.recv();
    }

    /// The same, when the process exits right afterwards.
    pub fn shut_down_for_exit(&self) {
        self.is_exiting.store(true, Ordering::SeqCst);
        self.shut_down();
    }

    fn tell(&self, message: Message) {
        let queue = self.queue.lock();
        match &*queue {
            Some(queue) => drop(queue.send(message)),
            None => {
                drop(queue);
                message.decline(self);
            }
        }
    }
}
