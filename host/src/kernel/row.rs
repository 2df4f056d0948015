//! One row: what is wanted of it, and what runs.

use std::time::{Duration, Instant};

use dsh_abi::control::State;
use dsh_abi::manifest::Manifest;

use super::Spec;
use super::instance::Instance;

/// The wait before the first restart. It doubles with each further one, up to the longest.
const FIRST_BACK_OFF: Duration = Duration::from_millis(100);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(10);
/// A row that ran this long before a crash starts its count of restarts anew.
const STABLE: Duration = Duration::from_secs(60);

pub(super) struct Row {
    /// What the plan says.
    pub wanted: Spec,
    /// What runs or should run: `wanted`, unless that failed and an earlier one came back.
    pub spec: Spec,
    /// The last spec that was active.
    pub fallback: Option<Spec>,
    /// Why `wanted` does not run.
    pub failure: Option<String>,
    /// Whether the plan has dropped the row, which goes once its instance has.
    pub removed: bool,
    pub instance: Option<Instance>,
    /// Whether `spec` must not be started again.
    pub spent: bool,
    /// How often it has been restarted after a crash.
    pub restarts: u32,
    /// It does not start before this.
    pub back_off: Option<Instant>,
    /// What was amiss with it when the rows last settled.
    pub last_trouble: Option<String>,
    /// Whether it has been active as a required row since it was last enabled.
    pub has_policed: bool,
    /// Whether it has been asked for since it was last enabled, which a lazy row waits for.
    pub woken: bool,
}

impl Row {
    pub fn new(spec: Spec) -> Self {
        let (wanted, failure) = (spec.clone(), spec.plugin.clone().err().filter(|_| spec.enabled));
        Self {
            wanted,
            spec,
            fallback: None,
            failure,
            removed: false,
            instance: None,
            spent: false,
            restarts: 0,
            back_off: None,
            last_trouble: None,
            has_policed: false,
            woken: false,
        }
    }

    pub fn id(&self) -> &str {
        &self.spec.id
    }

    /// Takes a new spec. A running instance is left alone if the new one has no plugin to run.
    pub fn want(&mut self, wanted: Spec) {
        (self.spec, self.failure, self.spent) = (wanted.clone(), None, false);
        (self.wanted, self.restarts, self.back_off) = (wanted, 0, None);
        if !self.wanted.enabled {
            (self.fallback, self.has_policed, self.woken) = (None, false, false);
        } else if let Err(reason) = self.wanted.plugin.clone() {
            self.fail(reason);
        }
        if let Some(instance) = self.instance.as_mut().filter(|instance| instance.spec != self.spec) {
            instance.doomed = true;
        }
    }

    /// Records that `spec` has failed, and falls back to the last one that worked.
    pub fn fail(&mut self, reason: String) {
        self.failure.get_or_insert(reason);
        match self.fallback.take().filter(|fallback| *fallback != self.spec) {
            Some(fallback) => (self.spec, self.fallback) = (fallback.clone(), Some(fallback)),
            None => self.spent = true,
        }
    }

    /// Sets a row whose process has crashed to start again, if it may. Gives the wait until then.
    pub fn restart_later(&mut self, limit: u32) -> Option<Duration> {
        // One that fails at its first start would only do so again.
        let instance =
            self.instance.as_ref().filter(|instance| instance.state == State::Active || self.restarts > 0)?;
        if instance.started.elapsed() > STABLE {
            self.restarts = 0;
        }
        if !instance.isolated || self.restarts >= limit {
            return None;
        }
        let wait = FIRST_BACK_OFF.saturating_mul(2_u32.saturating_pow(self.restarts)).min(LONGEST_BACK_OFF);
        (self.restarts, self.back_off) = (self.restarts + 1, Some(Instant::now() + wait));
        Some(wait)
    }

    /// The manifest of what should run, if anything should.
    pub fn manifest(&self) -> Option<&Manifest> {
        self.spec.plugin.as_ref().ok().filter(|_| self.spec.enabled).map(|plugin| &*plugin.manifest)
    }

    pub fn state(&self) -> State {
        match &self.instance {
            Some(instance) => instance.state,
            None if !self.spec.enabled => State::Stopped,
            None if self.spent || self.spec.plugin.is_err() => State::Failed,
            None if self.spec.lazy && !self.woken => State::Idle,
            None => State::Pending,
        }
    }
}
