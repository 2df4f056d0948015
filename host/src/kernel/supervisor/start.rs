//! Starting the rows whose time has come.

use dsh_abi::control::State;

use super::Supervisor;
use crate::kernel::StartWhen;
use crate::kernel::instance::{Instance, Phase};
use crate::kernel::obstacles::{needs, rival};
use crate::kernel::row::{NextStart, Row};

impl Supervisor {
    /// Starts the dormant instances that have been called or asked for.
    pub(super) fn wake_dormant(&mut self) {
        let called = std::mem::take(&mut self.kernel.bus.lock().called_dormant);
        for at in 0..self.rows.len() {
            let row = &mut self.rows[at];
            let Some(instance) = &row.instance else { continue };
            let is_called = called.contains(&instance.peer);
            // One that is about to stop still answers its dependents, who may call it as they clean up.
            let is_due = is_called || row.is_demanded && !instance.must_stop;
            if instance.phase == Phase::Dormant && is_due {
                row.is_demanded = row.spec.enabled;
                self.launch(at, Phase::Waking);
            }
        }
    }

    /// Lets the lazy rows start whose services have been called, or are needed by a row that is to start.
    pub(super) fn wake_lazy(&mut self) {
        let is_lazy = |row: &Row| row.spec.start == StartWhen::ServiceWanted;
        let mut bus = self.kernel.bus.lock();
        let is_awaited = |row: &&Row| is_lazy(row) || !row.spec.entry_prefix.is_empty();
        let viable = self.rows.iter().filter(is_awaited).filter(|row| row.state() != State::Failed);
        bus.awaited_services = viable.filter_map(Row::summary).flat_map(|own| own.provides.clone()).collect();
        let called = std::mem::take(&mut bus.called_lazy);
        drop(bus);
        loop {
            let pending =
                || self.rows.iter().filter(|row| row.state() == State::Pending).filter_map(Row::summary);
            let is_wanted = |service: &String| {
                called.contains(service) || pending().flat_map(needs).any(|need| need == service)
            };
            let is_due = |row: &Row| {
                is_lazy(row)
                    && !row.is_demanded
                    && row.state() == State::Idle
                    && row.summary().is_some_and(|own| own.provides.iter().any(is_wanted))
            };
            let Some(at) = self.rows.iter().position(is_due) else { return };
            self.rows[at].is_demanded = true;
        }
    }

    /// Gives an instance to each pending row whose services are up.
    pub(super) fn start_ready(&mut self) {
        // A dormant instance is up at once, which may let further rows start.
        loop {
            let up = self.dependable_services();
            let is_ready = |row: &Row| {
                row.state() == State::Pending
                    && row.next_start == NextStart::Now
                    && row.summary().is_some_and(|own| needs(own).all(|service| up.contains(&service)))
                    && !self.has_rival(row)
            };
            let mut ready = self.indices(is_ready);
            if ready.is_empty() {
                return;
            }
            // Threads first, so that they get going while the dormant rows' entries are listed.
            ready.sort_by_key(|at| stays_dormant(&self.rows[*at]));
            for at in ready {
                self.attach(at);
            }
        }
    }

    /// Whether another row provides one of this row's services, or is meant to.
    fn has_rival(&self, row: &Row) -> bool {
        let is_taken = |service: &String| self.instances().any(|other| other.provides(service));
        row.summary().is_some_and(|own| own.provides.iter().any(is_taken)) || rival(&self.rows, row).is_some()
    }

    fn attach(&mut self, at: usize) {
        let row = &mut self.rows[at];
        let Ok(plugin) = &row.spec.plugin else { return };
        let instance = Instance::attach(&self.kernel, &row.spec, plugin);
        if stays_dormant(row) {
            let entries = plugin.summary.entries.as_deref().unwrap_or_default();
            self.kernel.bus.lock().add_dormant(instance.peer, entries);
            row.fallback = Some(row.spec.clone());
            row.instance = Some(instance);
        } else {
            row.instance = Some(instance);
            self.launch(at, Phase::Starting);
        }
    }

    /// Starts the thread of a row's instance.
    fn launch(&mut self, at: usize, phase: Phase) {
        let Some(instance) = &mut self.rows[at].instance else { return };
        let mapping = if instance.spec.is_isolated() {
            None
        } else {
            self.images.acquire(&instance.plugin, self.plan.timeouts.max_mappings)
        };
        instance.phase = phase;
        if let Err(error) = instance.start(&self.plan, &self.environment, mapping) {
            self.fail(at, format!("{error:#}"));
        }
    }

    /// Takes an instance's `READY`.
    pub(super) fn activate(&mut self, at: usize) {
        let row = &mut self.rows[at];
        let Some(instance) = &mut row.instance else { return };
        if !matches!(instance.phase, Phase::Starting | Phase::Waking) {
            return;
        }
        let activated = self.kernel.bus.lock().activate(instance.peer);
        if let Err(reason) = activated {
            return self.fail(at, reason);
        }
        instance.phase = Phase::Active;
        instance.deadline = None;
        if row.spec.enabled {
            row.fallback = Some(instance.spec.clone());
            row.leaves_placeholders = instance.spec.required;
        }
    }
}

fn stays_dormant(row: &Row) -> bool {
    row.spec.start == StartWhen::EntryCalled && !row.is_demanded
}
