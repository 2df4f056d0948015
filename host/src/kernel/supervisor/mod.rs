//! The lifecycle: one thread takes changes from one queue, and never waits on plugin code.
//!
//! After each batch of messages it compares what runs with what is wanted, and takes every step
//! that is possible. So no order of events needs code of its own.

mod start;
mod stop;

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use dsh_abi::control::{Inspection, RowStatus, State, Unapplied};
use dsh_abi::wire::Fault;
use serde_json::value::{RawValue, to_raw_value};

use super::frame::json;
use super::images::Images;
use super::in_force::{InForce, RowInForce};
use super::instance::{Instance, Phase};
use super::row::{NextStart, Row};
use super::tickets::Tickets;
use super::{Change, Deviation, Kernel, PeerId, Plan, Spec, status};

pub(super) enum Message {
    Apply(Box<Change>),
    Refuse(u64, String),
    /// The sender is dropped when all has stopped.
    ShutDown(mpsc::Sender<()>),
    Inspect {
        call: u64,
    },
    /// Asks for the rows that have failed or are pending.
    RowsDown(mpsc::Sender<Vec<RowStatus>>),
    Deviations(mpsc::Sender<Vec<Deviation>>),
    Unapplied(Unapplied),
    Wait {
        ticket: u64,
        call: u64,
    },
    /// A call has been held back, and has a deadline or needs a row to start.
    CallWaits,
    Ready(PeerId),
    Misbehaved(PeerId, String),
    Exited(PeerId, Option<String>),
    Returned(PeerId),
    Joined(PeerId),
    Unmapped,
}

impl Message {
    pub fn decline(self, kernel: &Kernel) {
        if let Self::Inspect { call } | Self::Wait { call, .. } = self {
            kernel.bus.lock().finish(call, Err(Fault::new(Fault::UNAVAILABLE, "the host has stopped")));
        }
    }
}

pub(super) struct Supervisor {
    kernel: Arc<Kernel>,
    /// The latest plan, without its rows.
    plan: Plan,
    /// The plan's environment, encoded once for all starts.
    environment: Box<RawValue>,
    rows: Vec<Row>,
    /// The rows' states as those who watch them last heard.
    announced_states: Vec<State>,
    /// Whether the plan or `unapplied` has changed since then.
    has_news: bool,
    /// For each row as the bus last got it, whether it could run and whether it had failed. None after a new plan.
    published: Option<Vec<(bool, bool)>>,
    unapplied: Unapplied,
    images: Images,
    tickets: Tickets,
    /// How many threads are closing libraries.
    unmapping: usize,
    /// Whether the changes under way ask for warnings when they settle.
    announce: bool,
    /// Not empty once a shutdown has begun.
    shutdown_waiters: Vec<mpsc::Sender<()>>,
}

impl Supervisor {
    pub fn new(kernel: Arc<Kernel>) -> Self {
        Self {
            kernel,
            plan: Plan::default(),
            environment: Box::default(),
            rows: Vec::new(),
            announced_states: Vec::new(),
            has_news: false,
            published: None,
            unapplied: Unapplied::default(),
            images: Images::default(),
            tickets: Tickets::default(),
            unmapping: 0,
            announce: false,
            shutdown_waiters: Vec::new(),
        }
    }

    pub fn run(mut self, messages: &mpsc::Receiver<Message>) {
        let mut deadline: Option<Instant> = None;
        while !(self.is_shutting_down() && self.instances().next().is_none()) {
            let timeout =
                deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
            for message in messages.recv_timeout(timeout).into_iter().chain(messages.try_iter()) {
                self.take(message);
            }
            deadline = self.take_steps();
        }
        self.tickets.settle(|_| Some("the host has stopped".to_owned()));
        self.tickets.answer_waiters(&mut self.kernel.bus.lock());
        // Closed first, so that no message slips in after the last look and goes unanswered.
        *self.kernel.queue.lock() = None;
        messages.try_iter().for_each(|message| message.decline(&self.kernel));
        // Now, so that nobody waits while the rows are freed.
        self.shutdown_waiters.clear();
    }

    /// Takes every step that is possible now. Gives when to look again, even if no message comes.
    fn take_steps(&mut self) -> Option<Instant> {
        let is_missing = |row: &&Row| row.spec.enabled && row.spec.required && !row.leaves_placeholders;
        let missing = self.rows.iter().filter(is_missing).map(|row| row.id().to_owned()).collect();
        self.kernel.bus.lock().set_missing(missing);
        self.enforce_deadlines();
        self.publish_rows();
        self.stop_marked();
        self.wake_dormant();
        if !self.is_shutting_down() {
            self.wake_lazy();
            self.start_ready();
            self.publish_rows();
            self.clean_up();
        }

        let states: Vec<_> = self.rows.iter().map(Row::state).collect();
        let mut bus = self.kernel.bus.lock();
        if self.has_news || states != self.announced_states {
            self.has_news = false;
            self.announced_states = states;
            bus.announce_row_states();
        }
        self.tickets.answer_waiters(&mut bus);
        bus.retry_waiting();
        // Routing the held calls again may have led one to a row that has only just become dormant.
        let is_unwoken = |instance: &Instance| {
            instance.phase == Phase::Dormant
                && !instance.must_stop
                && bus.called_dormant.contains(&instance.peer)
        };
        if self.instances().any(is_unwoken) {
            return Some(Instant::now());
        }
        self.rows.iter().filter_map(Row::deadline).chain(bus.earliest_deadline()).min()
    }

    /// Gives the bus the rows in force, if a plan or a failure has changed them.
    fn publish_rows(&mut self) {
        let outline = Some(self.rows.iter().map(|row| (row.can_run(), row.failure.is_some())).collect());
        if outline == self.published {
            return;
        }
        self.published = outline;
        let planned = self.rows.iter().filter(|row| !row.removed);
        let rows = planned.map(|row| RowInForce { spec: row.spec.clone(), can_run: row.can_run() }).collect();
        self.kernel.bus.lock().set_in_force(InForce { rows });
    }

    fn take(&mut self, message: Message) {
        match message {
            Message::Apply(change) if self.is_shutting_down() => {
                self.tickets.close(change.ticket, Err("the host is shutting down".to_owned()));
            }
            Message::Apply(change) => self.apply(*change),
            Message::Refuse(ticket, reason) => self.tickets.close(ticket, Err(reason)),
            Message::ShutDown(waiter) => {
                self.shutdown_waiters.push(waiter);
                self.kernel.bus.lock().successor_wait = Duration::ZERO;
                self.rows.iter_mut().for_each(Row::mark_for_stop);
            }
            Message::Inspect { call } => {
                let inspection = json(&self.inspect());
                self.kernel.bus.lock().finish(call, Ok(inspection));
            }
            Message::RowsDown(asker) => {
                let down =
                    self.rows.iter().filter(|row| matches!(row.state(), State::Failed | State::Pending));
                let _ = asker.send(down.map(|row| status::of_row(&self.rows, row)).collect());
            }
            Message::Deviations(asker) => {
                let _ = asker.send(self.rows.iter().filter_map(status::deviation).collect());
            }
            Message::Unapplied(unapplied) => {
                self.unapplied = unapplied;
                self.has_news = true;
            }
            Message::Wait { ticket, call } => self.tickets.wait(ticket, call),
            Message::CallWaits => {}
            Message::Ready(peer) => self.with_instance(peer, Self::activate),
            Message::Misbehaved(peer, reason) => self.with_instance(peer, |this, at| this.fail(at, reason)),
            Message::Exited(peer, failure) => self.with_instance(peer, |this, at| {
                this.fail(at, failure.unwrap_or_else(|| "it ended without being told to".to_owned()));
            }),
            // A shutdown closes no library, so it need not wait for the threads' destructors.
            Message::Returned(peer) if self.is_shutting_down() => self.take(Message::Joined(peer)),
            Message::Returned(peer) => self.with_instance(peer, |this, at| {
                this.rows[at].instance.iter_mut().for_each(Instance::join);
            }),
            Message::Joined(peer) => self.with_instance(peer, |this, at| this.rows[at].instance = None),
            Message::Unmapped => self.unmapping -= 1,
        }
    }

    /// Gives `act` the index of the instance's row, unless the host has given up on the instance.
    fn with_instance(&mut self, peer: PeerId, act: impl FnOnce(&mut Self, usize)) {
        let runs = |row: &Row| row.instance.as_ref().is_some_and(|instance| instance.peer == peer);
        if let Some(at) = self.rows.iter().position(runs) {
            act(self, at);
        }
    }

    fn apply(&mut self, Change { ticket, mut plan, about, restart, announce }: Change) {
        self.announce |= announce;
        self.has_news = true;
        self.published = None;
        let mut old: HashMap<_, _> = self.rows.drain(..).map(|row| (row.id().to_owned(), row)).collect();
        for spec in std::mem::take(&mut plan.rows) {
            let is_named = about.as_ref() == Some(&spec.id);
            let origin = spec.origin.clone();
            let mut row = match old.remove(&spec.id) {
                Some(mut row) => {
                    if is_named || row.wanted != spec {
                        row.want(spec);
                    }
                    row
                }
                None => Row::new(spec),
            };
            row.removed = false;
            row.wanted.origin = origin;
            row.is_demanded |= is_named && row.wanted.enabled;
            if is_named && restart && row.failure.is_none() {
                row.mark_for_stop();
            }
            self.rows.push(row);
        }
        for mut row in old.into_values() {
            row.want(Spec { enabled: false, ..row.spec.clone() });
            self.rows.push(Row { removed: true, ..row });
        }
        let mut bus = self.kernel.bus.lock();
        bus.successor_wait = Duration::from_millis(plan.timeouts.successor_wait_ms);
        bus.order_rows(self.rows.iter().map(|row| row.id().to_owned()));
        bus.set_secrets(std::mem::take(&mut plan.secrets));
        self.environment = to_raw_value(&plan.environment).unwrap_or_default();
        self.plan = plan;
        self.tickets.open(ticket, about);
    }

    fn enforce_deadlines(&mut self) {
        let now = Instant::now();
        for at in 0..self.rows.len() {
            let row = &mut self.rows[at];
            if matches!(row.next_start, NextStart::After(moment) if moment <= now) {
                row.next_start = NextStart::Now;
            }
            let Some(instance) = &row.instance else { continue };
            if instance.deadline.is_none_or(|deadline| now < deadline) {
                continue;
            }
            if instance.phase == Phase::Stopping {
                self.abandon(at);
            } else {
                self.fail(at, format!("it did not start within {} ms", self.plan.timeouts.start_timeout_ms));
            }
        }
    }

    /// Once nothing is under way, lets go of what no row needs any more, and closes the tickets.
    fn clean_up(&mut self) {
        if !self.instances().all(|instance| instance.is_at_rest() && !instance.must_stop) {
            return;
        }
        // Policy that is being replaced by another row's must last until that row is up.
        let is_policy_up = self
            .rows
            .iter()
            .all(|row| !row.spec.required || matches!(row.state(), State::Active | State::Stopped));
        if is_policy_up {
            for row in self.rows.iter().filter(|row| row.state() == State::Stopped) {
                self.kernel.bus.lock().drop_placeholders(row.id());
            }
            self.rows.retain(|row| !row.removed);
        }

        let wanted = self
            .rows
            .iter()
            .filter(|row| row.spec.enabled && !row.spec.is_isolated())
            .flat_map(|row| &row.spec.plugin);
        let running = self.rows.iter().flat_map(|row| &row.instance).map(|instance| &instance.plugin);
        let unused =
            self.images.release(&wanted.chain(running).map(|plugin| plugin.file.as_path()).collect());
        if !unused.is_empty() {
            // Closing runs the libraries' destructors, which are plugin code.
            let kernel = Arc::clone(&self.kernel);
            let closing = std::thread::Builder::new().spawn(move || {
                unused.into_iter().for_each(|image| image.close());
                kernel.tell(Message::Unmapped);
            });
            self.unmapping += usize::from(closing.is_ok());
        }

        if self.unmapping == 0 {
            status::note_troubles(&mut self.rows, std::mem::take(&mut self.announce));
            self.tickets.settle(|id| self.rows.iter().find(|row| row.id() == id)?.failure.clone());
        }
    }

    fn inspect(&self) -> Inspection {
        let bus = self.kernel.bus.lock();
        Inspection {
            rows: self.rows.iter().map(|row| status::of_row(&self.rows, row)).collect(),
            libraries: self.images.statuses(),
            entries: bus.registry.all(),
            calls: bus.call_statuses(),
            warnings: self.plan.warnings.clone(),
            unapplied: self.unapplied.clone(),
            bundled: self.plan.bundled.clone(),
            calls_made: bus.last_call,
            successor_wait_ms: self.plan.timeouts.successor_wait_ms,
        }
    }

    fn instances(&self) -> impl Iterator<Item = &Instance> {
        self.rows.iter().flat_map(|row| &row.instance)
    }

    fn indices(&self, wanted: impl Fn(&Row) -> bool) -> Vec<usize> {
        (0..self.rows.len()).filter(|at| wanted(&self.rows[*at])).collect()
    }

    fn dependable_services(&self) -> Vec<&String> {
        let up = self.instances().filter(|instance| instance.is_dependable());
        up.flat_map(|instance| &instance.plugin.summary.provides).collect()
    }

    fn is_shutting_down(&self) -> bool {
        !self.shutdown_waiters.is_empty()
    }
}
