//! For servers, whose clients seldom close a session: closes those that are idle, and opens them again
//! at their next use.
//!
//! A session is idle while no request uses it, and neither it nor a session nested in it is in a turn or
//! [held](dsh_services::agents::HeldSessions) by a plugin.

mod sweep;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dsh_sdk::{Client, Fault, Host, Next, context};
use dsh_services::agents::{Close, Create, OpenSessions, Opened, Resume};
use dsh_services::project;
use dsh_services::sessions::NOT_OPEN;
use dsh_services::slash::Slash;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::trust;

/// How long a reopened session waits for plugins to add its slash commands again. One may be gone for good.
const COMMANDS_TIMEOUT: Duration = Duration::from_secs(2);

/// When idle sessions are closed.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IdleLimits {
    /// How long an idle session stays open. It opens again at its next use.
    idle_seconds: u32,
    /// How many idle sessions stay open. Past that, the least recently used are closed.
    max_idle_sessions: usize,
}

impl Default for IdleLimits {
    fn default() -> Self {
        Self { idle_seconds: 60, max_idle_sessions: 8 }
    }
}

/// Why a session is opened.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// To change it.
    Work,
    /// Only to show it. If nothing happens in it, it is closed soon, and so free for other processes.
    View,
}

#[derive(Clone)]
enum State {
    /// This server has not opened it, and so does not close it.
    Unmanaged,
    Open(Purpose),
    /// It is being closed as idle.
    Closing,
    /// It was closed as idle. To clients it is still open.
    Suspended {
        /// The slash commands that it alone had.
        commands: BTreeSet<String>,
    },
}

struct Record {
    state: State,
    /// How many [`InUse`] there are for it.
    users: usize,
    /// Whether it was in a turn or held at the last sweep.
    was_busy: bool,
    /// Whether the last sweep found it idle, and it has not been used since.
    is_idle: bool,
    last_used: Instant,
}

/// The sessions that a server has opened.
pub struct SessionPool {
    client: Client,
    workspace: PathBuf,
    limits: IdleLimits,
    records: Mutex<HashMap<String, Record>>,
    /// Held for a sweep, and so while any session is [`State::Closing`].
    sweeping: tokio::sync::Mutex<()>,
    /// Asks for a sweep.
    changed: Notify,
    /// Asks for freed memory to be returned.
    closed: Notify,
}

/// Keeps a session from being closed as idle, until it is dropped.
#[must_use = "the session is in use only while this lives"]
pub struct InUse {
    pool: Arc<SessionPool>,
    session: String,
}

impl Drop for InUse {
    fn drop(&mut self) {
        if let Some(record) = self.pool.records.lock().get_mut(&self.session) {
            record.users -= 1;
            record.last_used = Instant::now();
        }
        self.pool.changed.notify_one();
    }
}

impl SessionPool {
    /// Makes one, whose tasks run until the plugin stops.
    pub fn start(host: &Host, limits: IdleLimits) -> Arc<Self> {
        let pool = Arc::new(Self {
            client: Client::clone(host),
            workspace: host.environment().cwd.clone(),
            limits,
            records: Mutex::default(),
            sweeping: tokio::sync::Mutex::default(),
            changed: Notify::new(),
            closed: Notify::new(),
        });
        host.spawn(context::detached(Arc::clone(&pool).keep_sweeping()));
        host.spawn(context::detached(Arc::clone(&pool).keep_trimming()));
        pool
    }

    /// Marks a session as in use. It opens nothing.
    pub fn pin(self: &Arc<Self>, session: &str) -> InUse {
        let new = || Record {
            state: State::Unmanaged,
            users: 0,
            was_busy: false,
            is_idle: false,
            last_used: Instant::now(),
        };
        let mut records = self.records.lock();
        let record = records.entry(session.to_owned()).or_insert_with(new);
        record.users += 1;
        record.is_idle = false;
        InUse { pool: Arc::clone(self), session: session.to_owned() }
    }

    /// Opens a new session, in `cwd` or the workspace.
    pub async fn create(self: &Arc<Self>, cwd: Option<PathBuf>) -> Result<(Opened, InUse), Fault> {
        // Otherwise a burst of new sessions could outrun the closing of old ones.
        self.wait_for_sweep().await;
        self.check_config(cwd.as_deref().unwrap_or(&self.workspace)).await?;
        let opened = self.client.call(Create { cwd, ..Create::default() }).await?;
        let in_use = self.pin(&opened.session);
        self.set_state(&opened.session, State::Open(Purpose::Work));
        Ok((opened, in_use))
    }

    /// Opens a stored session, unless it is open.
    pub async fn open(self: &Arc<Self>, session: &str, purpose: Purpose) -> Result<(Opened, InUse), Fault> {
        let in_use = self.pin(session);
        self.wait_while_closing(session).await;
        let state = self.records.lock().get(session).map_or(State::Unmanaged, |record| record.state.clone());
        let next_state = match state {
            State::Open(Purpose::View) => State::Open(purpose),
            // One that is open already is a plugin's, such as a subagent.
            State::Unmanaged if self.is_open(session).await? => State::Unmanaged,
            State::Unmanaged => {
                // `agents` opens it even if this future is dropped, so the sweep must know of it first.
                self.set_state(session, State::Open(Purpose::View));
                State::Open(purpose)
            }
            _ => State::Open(Purpose::Work),
        };
        let opened = self.client.call(Resume { session: session.to_owned() }).await?;
        if let State::Suspended { commands } = &state {
            let _ = tokio::time::timeout(COMMANDS_TIMEOUT, self.wait_for_commands(session, commands)).await;
        }
        if let Some(record) = self.records.lock().get_mut(session)
            && !matches!(next_state, State::Unmanaged)
            && !matches!(record.state, State::Open(Purpose::Work))
        {
            record.state = next_state;
        }
        // Trust may have changed while it was open. A folder that is gone, such as a branch's, has nothing to trust.
        if purpose == Purpose::Work || opened.cwd.exists() {
            self.check_config(&opened.cwd).await?;
        }
        Ok((opened, in_use))
    }

    /// Fails unless the config in force is the one that is trusted for `folder`.
    pub async fn check_config(&self, folder: &Path) -> Result<(), Fault> {
        if folder == self.workspace {
            return trust::check_applied(&self.client, &self.workspace).await;
        }
        project::check(&self.client, &self.workspace, folder).await
    }

    /// Cancels a session's work and closes it, at a client's request.
    pub async fn close(&self, session: &str) -> Result<(), Fault> {
        self.wait_while_closing(session).await;
        self.set_state(session, State::Unmanaged);
        self.close_in_agents(session).await
    }

    async fn close_in_agents(&self, session: &str) -> Result<(), Fault> {
        let closed = self.client.call(Close { session: session.to_owned() }).await;
        self.closed.notify_one();
        match closed {
            Err(fault) if fault.code == NOT_OPEN => Ok(()),
            closed => closed,
        }
    }

    async fn is_open(&self, session: &str) -> Result<bool, Fault> {
        Ok(self.client.list::<OpenSessions>(None).await?.iter().any(|entry| entry.name == session))
    }

    /// Whether the session is closed as idle, or is just being closed so.
    pub fn is_suspended(&self, session: &str) -> bool {
        self.records
            .lock()
            .get(session)
            .is_some_and(|record| matches!(record.state, State::Closing | State::Suspended { .. }))
    }

    fn set_state(&self, session: &str, state: State) {
        if let Some(record) = self.records.lock().get_mut(session) {
            record.state = state;
        }
    }

    async fn wait_while_closing(&self, session: &str) {
        let is_closing =
            self.records.lock().get(session).is_some_and(|record| matches!(record.state, State::Closing));
        if is_closing {
            self.wait_for_sweep().await;
        }
    }

    /// Plugins add a session's own commands shortly after it opens, and its next use may be one of them.
    async fn wait_for_commands(&self, session: &str, wanted: &BTreeSet<String>) -> Result<(), Fault> {
        if wanted.is_empty() {
            return Ok(());
        }
        let mut changes = self.client.watch::<Slash>();
        while let Next::Item(()) = changes.next().await? {
            let commands = self.client.list::<Slash>(Some(session)).await?;
            if wanted.iter().all(|name| commands.iter().any(|command| command.name == *name)) {
                break;
            }
        }
        Ok(())
    }
}
