//! A worker's process, as the command sees it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use dsh_child::{Child, Pipes};
use dsh_sdk::Host;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, Split};
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::protocol::{Reply, Request};

/// How long a worker has to stop its rows.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the end of its stderr is waited for, which a process that it has left may hold open.
const STDERR_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_STDERR_LINES: usize = 20;

type Lines = Split<BufReader<Box<dyn AsyncRead + Send + Unpin>>>;

/// Dropping this kills it, and so does the end of dsh.
pub struct Worker {
    child: Child,
    stdin: Box<dyn AsyncWrite + Send + Unpin>,
    stdout: Lines,
    /// The last lines of its stderr.
    warnings: Rc<RefCell<VecDeque<String>>>,
    stderr_ended: oneshot::Receiver<()>,
    /// Where its plugins' `storage` lies.
    pub storage: PathBuf,
}

/// The error for a worker that has ended by itself.
#[derive(Debug)]
pub struct Crash {
    status: ExitStatus,
    last_words: String,
}

impl Crash {
    /// Whether somebody else has ended it, as the system does when memory is short.
    pub fn is_from_outside(&self) -> bool {
        #[cfg(unix)]
        let signal = std::os::unix::process::ExitStatusExt::signal(&self.status);
        #[cfg(not(unix))]
        let signal = None;
        // HUP, INT, KILL and TERM. dsh's exit code after one that it catches is 128 more.
        matches!(signal.or(self.status.code().map(|code| code - 128)), Some(1 | 2 | 9 | 15))
    }
}

impl fmt::Display for Crash {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { status, last_words } = self;
        match status.code() {
            _ if last_words.is_empty() => write!(formatter, "its process ended ({status})"),
            Some(code) if code == i32::from(dsh_front_end::USAGE) => {
                formatter.write_str(last_words.trim_start_matches("error: "))
            }
            _ => write!(formatter, "its process ended ({status}): {last_words}"),
        }
    }
}

impl std::error::Error for Crash {}

impl Worker {
    pub fn spawn(host: &Host, command: Command, storage: PathBuf) -> Result<Self> {
        let (child, Pipes { stdin, stdout, stderr }) = Child::spawn(command).context("cannot start dsh")?;
        let warnings = Rc::default();
        let (end, stderr_ended) = oneshot::channel();
        host.spawn(keep_last_lines(BufReader::new(stderr).split(b'\n'), Rc::clone(&warnings), end));
        Ok(Self {
            child,
            stdin,
            stdout: BufReader::new(stdout).split(b'\n'),
            warnings,
            stderr_ended,
            storage,
        })
    }

    pub async fn send(&mut self, request: &Request) -> Result<()> {
        let line = serde_json::to_string(request)? + "\n";
        // If it has ended, the next `receive` says how.
        if self.stdin.write_all(line.as_bytes()).await.is_ok() {
            let _ = self.stdin.flush().await;
        }
        Ok(())
    }

    /// The next reply. It fails for a [`Reply::Error`], and as a [`Crash`] if the worker has ended.
    pub async fn receive(&mut self) -> Result<Reply> {
        while let Some(line) = self.stdout.next_segment().await? {
            match serde_json::from_slice(&line) {
                Ok(Reply::Error(reason)) => bail!(reason),
                Ok(reply) => return Ok(reply),
                // A plugin has printed it.
                Err(_) => {}
            }
        }
        let status = self.child.wait().await?;
        let _ = timeout(STDERR_TIMEOUT, &mut self.stderr_ended).await;
        Err(Crash { status, last_words: self.take_warnings().join("\n") }.into())
    }

    /// Sends a request that has one reply.
    pub async fn ask(&mut self, request: &Request, deadline: Duration) -> Result<Reply> {
        self.send(request).await?;
        timeout(deadline, self.receive()).await.context("a process of dsh has hung")?
    }

    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.take().into()
    }

    /// Has it stop in order, which ends all that its agent has started.
    pub async fn stop(self) {
        let Self { mut child, stdin, stdout, .. } = self;
        drop((stdin, stdout));
        let _ = timeout(STOP_TIMEOUT, child.wait()).await;
    }
}

async fn keep_last_lines(mut lines: Lines, kept: Rc<RefCell<VecDeque<String>>>, _end: oneshot::Sender<()>) {
    while let Ok(Some(line)) = lines.next_segment().await {
        let mut kept = kept.borrow_mut();
        if kept.len() == MAX_STDERR_LINES {
            kept.pop_front();
        }
        kept.push_back(String::from_utf8_lossy(&line).trim_start_matches("dsh: ").to_owned());
    }
}
