//! A server's program, and the end of what it has written to stderr.

use std::cell::RefCell;
use std::io::ErrorKind;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use dsh_child::{Child, Pipes};
use dsh_sdk::Host;
use rmcp::RoleClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::sync::{Mutex, oneshot};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use crate::spec::Program;

const TAIL_BYTES: usize = 2000;
const TAIL_LINES: usize = 10;
/// Limit: A server's time to end after its input is closed, and again after TERM. Then it gets KILL.
const GRACE: Duration = Duration::from_millis(500);

pub type Stdio =
    AsyncRwTransport<RoleClient, Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>>;

/// Dropping it kills the program and its descendants.
pub struct Process {
    child: Mutex<Option<Child>>,
    tail: Rc<RefCell<Vec<u8>>>,
    drain: AbortHandle,
    /// Its sender goes at the end of stderr.
    drained: Mutex<Option<oneshot::Receiver<()>>>,
}

impl Process {
    pub async fn start(host: &Host, program: &Program) -> Result<(Self, Stdio)> {
        ensure!(program.cwd.is_dir(), "its folder {} does not exist", program.cwd.display());
        let mut command = dsh_child::command(host, &program.command, &[]).await?;
        command.args(&program.args).envs(&program.env).current_dir(&program.cwd);
        let (child, Pipes { stdin, stdout, mut stderr }) =
            Child::spawn(command).map_err(|error| match error.kind() {
                ErrorKind::NotFound => anyhow!(not_found(program)),
                _ => anyhow!("cannot run `{}`: {error}", program.command),
            })?;
        let tail = Rc::<RefCell<Vec<u8>>>::default();
        let (reading, drained) = oneshot::channel();
        let kept = Rc::clone(&tail);
        let drain = host.spawn(async move {
            let mut chunk = vec![0; 16 * 1024];
            while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
                let mut kept = kept.borrow_mut();
                kept.extend(&chunk[..length]);
                let excess = kept.len().saturating_sub(TAIL_BYTES);
                kept.drain(..excess);
            }
            drop(reading);
        });
        let process =
            Self { child: Mutex::new(Some(child)), tail, drain, drained: Mutex::new(Some(drained)) };
        Ok((process, AsyncRwTransport::new(stdout, stdin)))
    }

    /// Waits for its exit, and tells of that.
    pub async fn exit(&self) -> String {
        let status = match self.child.lock().await.as_mut() {
            Some(child) => child.wait().await.ok(),
            None => None,
        };
        if let Some(drained) = self.drained.lock().await.take() {
            // A descendant that has left the group may hold the pipe open.
            let _ = timeout(GRACE, drained).await;
        }
        self.with_tail(&status.map_or("it was ended".to_owned(), |status| format!("it ended ({status})")))
    }

    /// Why it has failed: its exit if that is near, and else `symptom`.
    pub async fn explain(&self, symptom: &str) -> String {
        timeout(GRACE * 2, self.exit()).await.unwrap_or_else(|_| self.with_tail(symptom))
    }

    pub fn with_tail(&self, text: &str) -> String {
        let tail = self.tail.borrow();
        let cut = tail.len() == TAIL_BYTES;
        let tail = String::from_utf8_lossy(&tail);
        // The first word may be the end of a secret, which would not be known as one.
        let tail = if cut { tail.trim_start_matches(|c: char| !c.is_whitespace()) } else { &tail };
        let lines: Vec<_> = tail.trim().lines().collect();
        match lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n") {
            tail if tail.is_empty() => text.to_owned(),
            tail => format!("{text}; the end of its stderr:\n{tail}"),
        }
    }

    /// For a program whose input has been closed, which asks it to end.
    pub async fn end(&self) {
        let Some(mut child) = self.child.lock().await.take() else { return };
        if timeout(GRACE, child.wait()).await.is_err() {
            child.end(GRACE).await;
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.drain.abort();
    }
}

pub fn not_found(Program { command, .. }: &Program) -> String {
    let hint = if command.contains(' ') {
        "; `command` is the program alone, and the rest goes in `args`"
    } else {
        ""
    };
    format!("the program `{command}` was not found{hint}")
}
