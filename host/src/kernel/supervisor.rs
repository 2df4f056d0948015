//! The lifecycle: one thread takes changes from one queue, and never waits on plugin code.
//!
//! After each batch of messages it compares what runs with what is wanted, and takes every step
//! that is possible. So no order of events needs code of its own.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use dsh_abi::control::{Inspection, RowStatus, State};
use dsh_abi::wire::Fault;

use super::frame::json;
use super::images::Images;
use super::instance::Instance;
use super::obstacles::{needs, rival};
use super::row::Row;
use super::tickets::Tickets;
use super::{Change, Kernel, PeerId, Plan, Spec, status};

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
    Wait {
        ticket: u64,
        call: u64,
    },
    /// A call has been held back, and has a deadline.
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
    rows: Vec<Row>,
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
        let (plan, rows, images, tickets, shutdown_waiters) = Default::default();
        Self { kernel, plan, rows, images, tickets, unmapping: 0, announce: false, shutdown_waiters }
    }

    pub fn run(mut self, messages: &mpsc::Receiver<Message>) {
        let mut deadline: Option<Instant> = None;
        while !(self.is_shutting_down() && self.instances().next().is_none()) {
            let patience =
                deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
            for message in messages.recv_timeout(patience).into_iter().chain(messages.try_iter()) {
                self.take(message);
            }
            let missing =
                self.rows.iter().filter(|row| row.spec.enabled && row.spec.required && !row.has_policed);
            *self.kernel.missing.lock() = missing.map(|row| row.id().to_owned()).collect();
            self.enforce_deadlines();
            self.stop_doomed();
            if !self.is_shutting_down() {
                self.wake_needed();
                self.start_ready();
                self.clean_up();
            }
            let mut bus = self.kernel.bus.lock();
            self.tickets.answer_waiters(&mut bus);
            deadline = self
                .rows
                .iter()
                .filter_map(|row| row.instance.as_ref().map_or(row.back_off, |instance| instance.deadline))
                .chain(bus.retry_waiting())
                .min();
        }
        self.tickets.settle(|_| Some("the host has stopped".to_owned()));
        self.tickets.answer_waiters(&mut self.kernel.bus.lock());
        // Closed first, so that no message slips in after the last look and goes unanswered.
        *self.kernel.queue.lock() = None;
        messages.try_iter().for_each(|message| message.decline(&self.kernel));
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
                self.kernel.bus.lock().patience = Duration::ZERO;
                self.rows
                    .iter_mut()
                    .flat_map(|row| &mut row.instance)
                    .for_each(|instance| instance.doomed = true);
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
                this.rows[at].instance.iter_mut().for_each(|instance| instance.join(&this.kernel));
            }),
            Message::Joined(peer) => self.with_instance(peer, |this, at| this.rows[at].instance = None),
            Message::Unmapped => self.unmapping -= 1,
        }
    }

    /// Gives `act` the place of the instance's row, unless the host has given up on the instance.
    fn with_instance(&mut self, peer: PeerId, act: impl FnOnce(&mut Self, usize)) {
        let runs = |row: &Row| row.instance.as_ref().is_some_and(|instance| instance.peer == peer);
        if let Some(at) = self.rows.iter().position(runs) {
            act(self, at);
        }
    }

    fn apply(&mut self, Change { ticket, mut plan, about, restart, announce }: Change) {
        self.announce |= announce;
        let mut old: HashMap<_, _> = self.rows.drain(..).map(|row| (row.id().to_owned(), row)).collect();
        for spec in std::mem::take(&mut plan.rows) {
            let named = about.as_ref() == Some(&spec.id);
            let mut row = old.remove(&spec.id).unwrap_or_else(|| Row::new(spec.clone()));
            (row.removed, row.wanted.origin) = (false, spec.origin.clone());
            if named || row.wanted != spec {
                row.want(spec);
            }
            row.woken |= named && row.wanted.enabled;
            if let Some(instance) =
                row.instance.as_mut().filter(|_| named && restart && row.failure.is_none())
            {
                instance.doomed = true;
            }
            self.rows.push(row);
        }
        for mut row in old.into_values() {
            row.want(Spec { enabled: false, ..row.spec.clone() });
            self.rows.push(Row { removed: true, ..row });
        }
        let mut bus = self.kernel.bus.lock();
        bus.patience = Duration::from_millis(plan.timeouts.successor_wait_ms);
        bus.registry.order_rows(self.rows.iter().map(|row| row.id().to_owned()));
        *self.kernel.secrets.lock() = std::mem::take(&mut plan.secrets);
        self.plan = plan;
        self.tickets.open(ticket, about);
    }

    fn activate(&mut self, at: usize) {
        let row = &mut self.rows[at];
        let Some(instance) = row.instance.as_mut().filter(|instance| instance.state == State::Starting)
        else {
            return;
        };
        let activated = self.kernel.bus.lock().activate(instance.peer);
        if let Err(reason) = activated {
            return self.fail(at, reason);
        }
        (instance.state, instance.deadline) = (State::Active, None);
        if row.spec.enabled {
            (row.fallback, row.has_policed) = (Some(instance.spec.clone()), instance.spec.required);
        }
    }

    /// Stops an instance for a fault of its own. Its dependents cannot go first.
    fn fail(&mut self, at: usize, reason: String) {
        let row = &mut self.rows[at];
        let Some(instance) = row.instance.as_ref().filter(|instance| instance.state != State::Stopping)
        else {
            return;
        };
        let (was_active, doomed) = (instance.state == State::Active, instance.doomed);
        match (!doomed).then(|| row.restart_later(self.plan.timeouts.max_restarts)) {
            Some(Some(wait)) => {
                tracing::warn!("row `{}` failed: {reason}; it restarts in {} ms", row.id(), wait.as_millis())
            }
            Some(None) if row.restarts > 0 => {
                let reason = format!("{reason}; it stays down after {} restarts", row.restarts);
                tracing::warn!("row `{}` failed: {reason}", row.id());
                row.fail(reason);
            }
            ended => {
                if was_active {
                    tracing::warn!("row `{}` failed: {reason}", row.id());
                }
                if ended.is_some() {
                    row.fail(reason);
                }
            }
        }
        self.stop(at);
    }

    fn stop(&mut self, at: usize) {
        let Some(instance) = &mut self.rows[at].instance else { return };
        (instance.state, instance.doomed) = (State::Stopping, true);
        instance.deadline = Some(Instant::now() + self.plan.timeouts.stop());
        self.kernel.bus.lock().retire(instance.peer, None);
    }

    fn enforce_deadlines(&mut self) {
        let (now, timeouts) = (Instant::now(), self.plan.timeouts);
        for at in 0..self.rows.len() {
            self.rows[at].back_off.take_if(|until| *until <= now);
            let late = |instance: &mut Instance| instance.deadline.is_some_and(|deadline| deadline <= now);
            let stuck = |instance: &mut Instance| late(instance) && instance.state == State::Stopping;
            if let Some(Instance { peer, spec, plugin, isolated, .. }) = self.rows[at].instance.take_if(stuck)
            {
                let reason = format!("row `{}` did not stop within {} ms", spec.id, timeouts.stop_timeout_ms);
                self.kernel.bus.lock().detach(peer);
                if isolated {
                    tracing::warn!("{reason}; its process is killed");
                } else {
                    tracing::warn!("{reason}; {} stays mapped", plugin.shown);
                    self.images.pin(&plugin.file, reason);
                }
            } else if self.rows[at].instance.as_mut().is_some_and(late) {
                self.fail(at, format!("it did not start within {} ms", timeouts.start_timeout_ms));
            }
        }
    }

    fn stop_doomed(&mut self) {
        loop {
            let up = self.dependable_services();
            let orphaned = |instance: &Instance| {
                !instance.doomed
                    && instance.plugin.manifest.injects.iter().any(|service| !up.contains(service))
            };
            let orphans = self.places(|row| row.instance.as_ref().is_some_and(orphaned));
            if orphans.is_empty() {
                break;
            }
            for at in orphans {
                self.rows[at].instance.iter_mut().for_each(|instance| instance.doomed = true);
            }
        }
        if !self.instances().any(|instance| instance.doomed) {
            return;
        }
        // In a shutdown followers go first too, unless they have come to follow each other.
        self.stop_unneeded(self.is_shutting_down());
        if self.instances().all(|instance| instance.state == State::Active) {
            self.stop_unneeded(false);
        }
    }

    fn stop_unneeded(&mut self, count_followers: bool) {
        let mut needed = HashSet::new();
        for manifest in self.instances().map(|instance| &instance.plugin.manifest) {
            needed.extend(manifest.injects.iter().chain(manifest.follows.iter().filter(|_| count_followers)));
        }
        let may_stop = |instance: &Instance| match instance.state {
            _ if !instance.doomed => false,
            State::Active => {
                !instance.plugin.manifest.provides.iter().any(|service| needed.contains(service))
            }
            State::Starting => self.is_shutting_down(),
            _ => false,
        };
        for at in self.places(|row| row.instance.as_ref().is_some_and(may_stop)) {
            self.stop(at);
        }
    }

    /// Wakes the lazy rows whose services have been called, or are needed by a row that is to start.
    fn wake_needed(&mut self) {
        let mut bus = self.kernel.bus.lock();
        let viable = self.rows.iter().filter(|row| row.spec.lazy && row.state() != State::Failed);
        bus.on_demand = viable.filter_map(Row::manifest).flat_map(|own| own.provides.clone()).collect();
        let demanded = std::mem::take(&mut bus.demanded);
        drop(bus);
        loop {
            let pending =
                || self.rows.iter().filter(|row| row.state() == State::Pending).filter_map(Row::manifest);
            let wanted = |service: &String| {
                demanded.contains(service) || pending().flat_map(needs).any(|need| need == service)
            };
            let due = |row: &Row| {
                row.state() == State::Idle
                    && row.manifest().is_some_and(|own| own.provides.iter().any(wanted))
            };
            let Some(at) = self.rows.iter().position(due) else { return };
            self.rows[at].woken = true;
        }
    }

    fn start_ready(&mut self) {
        let up = self.dependable_services();
        let is_ready = |row: &Row| {
            row.state() == State::Pending
                && row.back_off.is_none()
                && row.manifest().is_some_and(|own| needs(own).all(|service| up.contains(service)))
        };
        for at in self.places(is_ready) {
            let row = &self.rows[at];
            let Ok(plugin) = &row.spec.plugin else { continue };
            let taken = |service: &String| self.instances().any(|other| other.provides(service));
            if plugin.manifest.provides.iter().any(taken) || rival(&self.rows, row).is_some() {
                continue;
            }
            let mapping = if row.spec.isolated {
                None
            } else {
                self.images.acquire(plugin, self.plan.timeouts.max_mappings)
            };
            match Instance::start(&self.kernel, &self.plan, &row.spec, plugin, mapping) {
                Ok(instance) => self.rows[at].instance = Some(instance),
                Err(error) => self.rows[at].fail(format!("cannot start a thread: {error}")),
            }
        }
    }

    /// Once nothing is under way, lets go of what no row needs any more, and closes the tickets.
    fn clean_up(&mut self) {
        if !self.instances().all(Instance::is_dependable) {
            return;
        }
        // Policy that is being replaced by another row's must last until that row is up.
        let policed = self
            .rows
            .iter()
            .all(|row| !row.spec.required || matches!(row.state(), State::Active | State::Stopped));
        if policed {
            for row in self.rows.iter().filter(|row| row.state() == State::Stopped) {
                self.kernel.bus.lock().drop_placeholders(row.id());
            }
            self.rows.retain(|row| !row.removed);
        }

        let wanted = self
            .rows
            .iter()
            .filter(|row| row.spec.enabled && !row.spec.isolated)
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
            bundled: self.plan.bundled.clone(),
        }
    }

    fn instances(&self) -> impl Iterator<Item = &Instance> {
        self.rows.iter().flat_map(|row| &row.instance)
    }

    fn places(&self, wanted: impl Fn(&Row) -> bool) -> Vec<usize> {
        (0..self.rows.len()).filter(|at| wanted(&self.rows[*at])).collect()
    }

    fn dependable_services(&self) -> HashSet<&String> {
        let up = self.instances().filter(|instance| instance.is_dependable());
        up.flat_map(|instance| &instance.plugin.manifest.provides).collect()
    }

    fn is_shutting_down(&self) -> bool {
        !self.shutdown_waiters.is_empty()
    }
}
