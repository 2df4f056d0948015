//! Decides how long to wait for more of a reply.

use std::time::Duration;

use dsh_services::llm::ModelError;
use tokio::time::Instant;

use crate::dialect::Progress;
use crate::failure;

/// Limit: Times `silence_seconds` that a server may send only keep-alives, as while a request is queued. Then the
/// attempt fails and is retried.
const KEEP_ALIVE_FACTOR: u32 = 3;

/// Limit: The wait for the usage and the stream's end, once the model has stopped. Then the reply counts without
/// them.
const TRAILER_WAIT: Duration = Duration::from_secs(2);

pub struct Watchdog {
    silence: Duration,
    progress: Progress,
    last_bytes: Instant,
    last_progress: Instant,
}

impl Watchdog {
    pub fn new(silence: Duration) -> Self {
        let now = Instant::now();
        Self { silence, progress: Progress::default(), last_bytes: now, last_progress: now }
    }

    /// Notes that bytes have come, which leave the reply at `progress`.
    pub fn heard(&mut self, progress: Progress) {
        self.last_bytes = Instant::now();
        if progress != self.progress {
            self.progress = progress;
            self.last_progress = self.last_bytes;
        }
    }

    /// When to stop reading.
    pub fn deadline(&self) -> Instant {
        if self.progress.has_stopped {
            return self.last_progress + TRAILER_WAIT.min(self.silence);
        }
        self.silence_deadline().min(self.keep_alive_deadline())
    }

    /// The failure for a reply that is not whole at the deadline.
    pub fn failure(&self) -> ModelError {
        if self.silence_deadline() <= self.keep_alive_deadline() {
            return silent(self.silence);
        }
        let seconds = (self.silence * KEEP_ALIVE_FACTOR).as_secs();
        failure::transient(format!(
            "the server sent only keep-alives for {seconds} s \
             ({KEEP_ALIVE_FACTOR} times the adapter's `silence_seconds`)"
        ))
    }

    fn silence_deadline(&self) -> Instant {
        self.last_bytes + self.silence
    }

    fn keep_alive_deadline(&self) -> Instant {
        self.last_progress + self.silence * KEEP_ALIVE_FACTOR
    }
}

/// The failure for a server that has sent nothing at all for so long.
pub fn silent(silence: Duration) -> ModelError {
    let seconds = silence.as_secs();
    failure::transient(format!("the server sent nothing for {seconds} s (the adapter's `silence_seconds`)"))
}
