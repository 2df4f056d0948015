//! One command's life: its output, its time-out and its end.

use std::cell::Cell;
use std::io;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use dsh_sdk::blocking;
use dsh_services::processes::Exit;
use encoding_rs::{Decoder, UTF_8};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::launch::Launch;
use super::os::{self, Child, Family, Pipe};

const CHUNK_BYTES: usize = 64 << 10;
/// How long killed processes get to go. Only one that is stuck in the kernel takes longer.
const KILL_PATIENCE: Duration = Duration::from_secs(1);
/// How often a command's background children are looked for, at the least.
const LINGER_CHECK: Duration = Duration::from_secs(1);

/// One command and its descendants.
pub struct Job {
    pub family: Family,
    /// Open for as long as the job is, so that no descendant dies of SIGPIPE.
    pipe: Pipe,
    /// The time between TERM and KILL.
    grace: Duration,
    /// Set once no process is left. The family's id may then pass to a stranger.
    gone: Cell<bool>,
}

impl Job {
    pub fn start(launch: &Launch, grace: Duration) -> Result<(Self, Child)> {
        let (child, family, pipe) = os::spawn(launch).map_err(|error| spawn_failure(launch, error))?;
        Ok((Self { family, pipe, grace, gone: Cell::new(false) }, child))
    }

    /// Passes on the output until the first process exits, or is ended at the time `limit`.
    pub async fn run(
        &self,
        child: Child,
        limit: Option<Duration>,
        emit: impl AsyncFn(String) -> Result<()>,
    ) -> Result<Exit> {
        let exited = Notify::new();
        // Apart from the forwarding, so that the time-out fires while the caller takes nothing.
        let supervising = async {
            let mut exit = pin!(blocking(move || child.wait().context("cannot wait for the command")));
            let outcome = match timeout(limit.unwrap_or(Duration::MAX), &mut exit).await {
                Ok(exit) => exit,
                Err(_) => {
                    self.end().await;
                    let exit = timeout(KILL_PATIENCE, exit).await.unwrap_or(Ok(Exit::default()));
                    exit.map(|exit| Exit { timed_out: true, ..exit })
                }
            };
            exited.notify_one();
            outcome
        };
        let (exit, ()) = tokio::try_join!(biased; supervising, self.forward(&exited, emit))?;
        Ok(exit)
    }

    /// Waits for the last descendant.
    pub async fn linger(&self) {
        let mut pause = LINGER_CHECK / 32;
        while !self.has_gone() {
            sleep(pause).await;
            pause = (pause * 2).min(LINGER_CHECK);
        }
    }

    fn has_gone(&self) -> bool {
        self.gone.set(self.gone.get() || !self.family.exists());
        self.gone.get()
    }

    /// Passes on the output up to the exit of the first process.
    async fn forward(&self, exited: &Notify, emit: impl AsyncFn(String) -> Result<()>) -> Result<()> {
        // This says that the program has started.
        emit(String::new()).await?;
        let mut decoder = UTF_8.new_decoder_without_bom_handling();
        let mut pass_on = async |bytes: &[u8], last| match decode(&mut decoder, bytes, last) {
            text if text.is_empty() => Ok(()),
            text => emit(text).await,
        };
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            let length = tokio::select! {
                biased;
                () = exited.notified() => break,
                length = self.pipe.read(&mut buffer) => length?,
            };
            if length == 0 {
                break;
            }
            pass_on(&buffer[..length], false).await?;
        }
        // All that was written before the exit is in the pipe by now. Reading on to the end
        // would wait for the background children too.
        let mut left = self.pipe.waiting()?;
        while left > 0 {
            let length = self.pipe.read(&mut buffer[..left.min(CHUNK_BYTES)]).await?;
            left = if length == 0 { 0 } else { left - length };
            pass_on(&buffer[..length], false).await?;
        }
        pass_on(&[], true).await
    }

    /// Reads and drops the output, so that nobody blocks on a full pipe.
    pub async fn discard(&self) {
        let mut buffer = vec![0; CHUNK_BYTES];
        while self.pipe.read(&mut buffer).await.is_ok_and(|length| length > 0) {
            // A child that never stops writing must not starve the other calls.
            tokio::task::yield_now().await;
        }
    }

    /// Ends every process: TERM, then KILL after the grace period. It returns as soon as they have gone.
    pub async fn end(&self) {
        if self.has_gone() {
            return;
        }
        self.family.terminate();
        poll(self.grace, || !self.family.is_running()).await;
        // Sent again each time, for a process that was forked during the last round.
        let killed = poll(KILL_PATIENCE, || {
            self.family.kill();
            !self.family.is_running()
        });
        if !killed.await {
            tracing::warn!("a process that a command started could not be killed");
        }
    }
}

fn spawn_failure(launch: &Launch, error: io::Error) -> anyhow::Error {
    let advice = match error.kind() {
        io::ErrorKind::ArgumentListTooLong => " with so long a command; put it in a file and run that",
        _ => "",
    };
    anyhow::Error::new(error).context(format!("cannot start {}{advice}", launch.program.display()))
}

/// Waits for `done`, at most for `patience`. The system has no event for a family's end.
async fn poll(patience: Duration, done: impl Fn() -> bool) -> bool {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(1));
    while !done() {
        if start.elapsed() >= patience {
            return false;
        }
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(25));
    }
    true
}

fn decode(decoder: &mut Decoder, bytes: &[u8], last: bool) -> String {
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
    // With that capacity, it takes all of the bytes.
    let _ = decoder.decode_to_string(bytes, &mut text, last);
    text
}

#[cfg(all(test, unix))]
mod tests {
    use std::cell::RefCell;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    fn start(script: &str) -> (Job, Child) {
        let launch = Launch {
            program: "/bin/sh".into(),
            args: vec!["-c".into(), script.into()],
            cwd: "/".into(),
            variables: [("PATH".into(), "/usr/bin:/bin".into())].into(),
            ..Launch::default()
        };
        Job::start(&launch, PATIENCE).unwrap()
    }

    #[tokio::test]
    async fn the_time_out_fires_while_the_caller_takes_nothing() {
        let (job, child) = start("exec yes");
        let stalled = async |_| {
            assert!(poll(PATIENCE, || !job.family.is_running()).await);
            Ok(())
        };
        let exit = job.run(child, Some(Duration::from_millis(100)), stalled).await.unwrap();
        assert_eq!(exit, Exit { code: None, signal: Some(15), timed_out: true, note: None });
    }

    #[tokio::test]
    async fn a_slow_caller_gets_all_that_was_written_before_the_exit() {
        let (job, child) = start("sleep 600 & printf 'a\\346\\260'; sleep 0.05; printf '\\264z\\346'");
        let (text, shell) = (RefCell::new(String::new()), job.family.leader);
        let slow = async |piece: String| {
            assert!(poll(PATIENCE, || rustix::process::test_kill_process(shell).is_err()).await);
            text.borrow_mut().push_str(&piece);
            Ok(())
        };
        let exit = job.run(child, None, slow).await.unwrap();
        let lived_on = job.family.is_running();
        job.end().await;
        assert_eq!((exit.code, text.take().as_str()), (Some(0), "a水z\u{fffd}"));
        assert!(lived_on && !job.family.is_running());
    }
}
