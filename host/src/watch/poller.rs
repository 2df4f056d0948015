//! When to look at the watched files.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::Watch;

/// Limit: A changed file is reloaded once it has stayed the same for this long. Outside Linux and on network drives,
/// dsh also looks this often.
const INTERVAL: Duration = Duration::from_millis(150);
/// How many polls in a row must find nothing before polling stops. A short run ends before that, and so is
/// spared the milliseconds that the system takes to close a notifier.
const QUIET_POLLS: u32 = 6;

pub(crate) struct Poller<F> {
    watch: Watch,
    /// Called when the system reports a change. The poller's owner must then [`resume`](Self::resume) it.
    on_touch: F,
    state: State,
}

enum State {
    Polling {
        next: Instant,
        quiet_polls: u32,
    },
    /// Dropping the notifier ends the reports.
    Sleeping {
        _notifier: Box<dyn Send>,
    },
}

impl State {
    fn polling(quiet_polls: u32) -> Self {
        Self::Polling { next: Instant::now() + INTERVAL, quiet_polls }
    }
}

impl<F: Fn() + Clone + Send + 'static> Poller<F> {
    pub fn new(watch: Watch, on_touch: F) -> Self {
        Self { watch, on_touch, state: State::polling(0) }
    }

    /// How long until the next poll is due. None while it sleeps.
    pub fn timeout(&self) -> Option<Duration> {
        match self.state {
            State::Polling { next, .. } => Some(next.saturating_duration_since(Instant::now())),
            State::Sleeping { .. } => None,
        }
    }

    pub fn resume(&mut self) {
        if matches!(self.state, State::Sleeping { .. }) {
            self.state = State::polling(0);
        }
    }

    /// Polls if that is due, and gives the files that have changed.
    pub fn poll(&mut self) -> Vec<PathBuf> {
        let State::Polling { next, quiet_polls } = self.state else { return Vec::new() };
        if Instant::now() < next {
            return Vec::new();
        }
        // The notifier comes before the last poll, so that no change falls between the two.
        let notifier = if quiet_polls == QUIET_POLLS { self.notifier() } else { None };
        let changed = self.watch.poll();
        let is_quiet = changed.is_empty() && !self.watch.is_moving();
        self.state = match notifier {
            _ if !is_quiet => State::polling(0),
            Some(notifier) => State::Sleeping { _notifier: notifier },
            None => State::polling(quiet_polls.saturating_add(1)),
        };
        changed
    }

    /// None if the system cannot report changes of all the files, so that polling has to go on.
    fn notifier(&self) -> Option<Box<dyn Send>> {
        #[cfg(target_os = "linux")]
        match super::inotify::Notifier::new(&self.watch.paths(), self.on_touch.clone()) {
            Ok(notifier) => return Some(Box::new(notifier)),
            Err(error) => tracing::debug!("the profile's files are polled: {error}"),
        }
        #[cfg(not(target_os = "linux"))]
        let _ = &self.on_touch;
        None
    }
}
