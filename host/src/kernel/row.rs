//! One row: what is wanted of it, and what runs.

use std::time::{Duration, Instant};

use dsh_abi::control::State;

use super::instance::{Instance, Phase};
use super::{Spec, StartWhen};
use crate::library::Summary;

/// Limit: The wait before an isolated row that has crashed is restarted. It doubles with each further crash.
const FIRST_BACK_OFF: Duration = Duration::from_millis(100);
/// Limit: The longest wait before such a restart.
const LONGEST_BACK_OFF: Duration = Duration::from_secs(10);
/// Limit: An isolated row that ran this long before a crash starts its count of restarts anew.
const STABLE: Duration = Duration::from_secs(60);

/// When a row that has no instance may get one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NextStart {
    Now,
    /// Its process has crashed.
    After(Instant),
    /// It has failed, and stays down until it is changed or restarted.
    Never,
}

pub(super) struct Row {
    /// What the plan says.
    pub wanted: Spec,
    /// What runs or should run: `wanted`, unless that failed and an earlier one came back.
    pub spec: Spec,
    /// The last spec that was up.
    pub fallback: Option<Spec>,
    /// Why `wanted` does not run.
    pub failure: Option<String>,
    /// Whether the plan has dropped the row, which goes once its instance has.
    pub removed: bool,
    pub instance: Option<Instance>,
    pub next_start: NextStart,
    /// How often it has been restarted after a crash.
    pub restarts: u32,
    /// Why it was pending or failed when the rows last settled, so that the user is warned only once.
    pub last_trouble: Option<String>,
    /// Whether it has been active as a required row since it was last enabled. From then on, placeholders
    /// stand in for it while it is down.
    pub leaves_placeholders: bool,
    /// Whether it has been called or asked for since it was last enabled. A lazy or dormant row waits for that.
    pub is_demanded: bool,
}

impl Row {
    pub fn new(spec: Spec) -> Self {
        Self {
            failure: if spec.enabled { spec.plugin.as_ref().err().cloned() } else { None },
            wanted: spec.clone(),
            spec,
            fallback: None,
            removed: false,
            instance: None,
            next_start: NextStart::Now,
            restarts: 0,
            last_trouble: None,
            leaves_placeholders: false,
            is_demanded: false,
        }
    }

    pub fn id(&self) -> &str {
        &self.spec.id
    }

    /// Takes a new spec. A running instance is left alone if the new one has no plugin to run.
    pub fn want(&mut self, wanted: Spec) {
        self.spec = wanted.clone();
        self.wanted = wanted;
        self.failure = None;
        self.next_start = NextStart::Now;
        self.restarts = 0;
        if !self.wanted.enabled {
            self.fallback = None;
            self.leaves_placeholders = false;
            self.is_demanded = false;
        } else if let Err(reason) = self.wanted.plugin.clone() {
            self.fail(reason);
        }
        if self.instance.as_ref().is_some_and(|instance| instance.spec != self.spec) {
            self.mark_for_stop();
        }
    }

    /// Has its instance stop as soon as that one's dependents have.
    pub fn mark_for_stop(&mut self) {
        if let Some(instance) = &mut self.instance {
            instance.must_stop = true;
        }
    }

    /// Records that `spec` has failed, and falls back to the last one that worked.
    pub fn fail(&mut self, reason: String) {
        self.failure.get_or_insert(reason);
        match &self.fallback {
            Some(fallback) if *fallback != self.spec => self.spec = fallback.clone(),
            _ => {
                self.fallback = None;
                self.next_start = NextStart::Never;
            }
        }
    }

    /// Sets a row whose process has crashed to start again, if it may. Gives the wait until then.
    pub fn restart_later(&mut self, limit: u32) -> Option<Duration> {
        let instance = self.instance.as_ref()?;
        // One that fails at its first start would only do so again.
        if instance.phase != Phase::Active && self.restarts == 0 {
            return None;
        }
        if instance.started.elapsed() > STABLE {
            self.restarts = 0;
        }
        if !instance.isolated || self.restarts >= limit {
            return None;
        }
        let wait = FIRST_BACK_OFF.saturating_mul(2_u32.saturating_pow(self.restarts)).min(LONGEST_BACK_OFF);
        self.restarts += 1;
        self.next_start = NextStart::After(Instant::now() + wait);
        Some(wait)
    }

    /// The next moment at which the supervisor has to look at it.
    pub fn deadline(&self) -> Option<Instant> {
        match (&self.instance, self.next_start) {
            (Some(instance), _) => instance.deadline,
            (None, NextStart::After(moment)) => Some(moment),
            (None, _) => None,
        }
    }

    /// The manifest of what should run, if anything should.
    pub fn summary(&self) -> Option<&Summary> {
        let plugin = self.spec.plugin.as_ref().ok()?;
        if self.spec.enabled { Some(&plugin.summary) } else { None }
    }

    /// Whether it is enabled, and has not failed for good.
    pub fn can_run(&self) -> bool {
        self.summary().is_some() && self.next_start != NextStart::Never
    }

    pub fn is_up(&self) -> bool {
        self.instance.as_ref().is_some_and(Instance::is_up)
    }

    pub fn state(&self) -> State {
        match &self.instance {
            Some(instance) => instance.state(),
            None if !self.spec.enabled => State::Stopped,
            None if self.next_start == NextStart::Never || self.spec.plugin.is_err() => State::Failed,
            None if self.spec.start == StartWhen::ServiceWanted && !self.is_demanded => State::Idle,
            None => State::Pending,
        }
    }
}
