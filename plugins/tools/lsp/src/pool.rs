//! Each session's servers: their start at the first use, their time limits and their restarts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use dsh_sdk::{Fault, Host};
use dsh_services::files::Stat;
use dsh_services::processes::{DENIED, NOT_FOUND};
use dsh_services::{CallContext, SessionMap};
use dsh_text::WarnOnce;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::config::{Config, Spec};
use crate::server::Server;

/// Limit: Time-outs in a row after which a server must show that it is alive, or is started again.
const MAX_TIMEOUTS: usize = 2;

pub struct Pool {
    pub host: Host,
    pub config: Config,
    specs: Vec<Rc<Spec>>,
    /// By the servers' names.
    sessions: SessionMap<HashMap<String, Rc<Mutex<Slot>>>>,
    warnings: WarnOnce,
}

/// Why a server is wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Edit,
    /// The model asks, so it waits longer, and a server that was missing or refused is tried again.
    Question,
}

/// One server of one session.
#[derive(Default)]
struct Slot {
    server: Option<Server>,
    /// Whether the running server has been used.
    is_warm: bool,
    timeouts: usize,
    /// Why each earlier server was given up.
    failures: Vec<String>,
    /// Whether edits go without it, since it is missing, refused or given up.
    is_passed_over: bool,
}

impl Pool {
    pub fn new(host: &Host, config: Config) -> Result<Self> {
        Ok(Self {
            host: host.clone(),
            specs: Spec::all(&config.servers)?.into_iter().map(Rc::new).collect(),
            config,
            sessions: SessionMap::new(host),
            warnings: WarnOnce::default(),
        })
    }

    pub fn spec_for(&self, path: &Path) -> Option<&Rc<Spec>> {
        self.specs.iter().find(|spec| spec.language_of(path).is_some())
    }

    /// A path from the session's folder, without links.
    pub async fn real_path(&self, path: &Path) -> Result<PathBuf> {
        Ok(self.host.call(Stat { path: path.to_owned() }).await?.real_path)
    }

    /// Has the session's server do `work`, within the time limit. An edit gets none if it goes without the server.
    pub async fn with_server<T>(
        &self,
        spec: &Rc<Spec>,
        occasion: Occasion,
        work: impl AsyncFnOnce(&mut Server) -> Result<T>,
    ) -> Result<Option<T>> {
        let session = CallContext::session()?;
        let slot =
            self.sessions.update(&session, |slots| Rc::clone(slots.entry(spec.name.clone()).or_default()));
        let mut slot = slot.lock().await;
        if slot.is_passed_over && occasion == Occasion::Edit {
            return Ok(None);
        }
        self.drop_if_unfit(&mut slot).await?;
        if slot.server.is_none()
            && let Err(error) = self.start(spec, &mut slot).await
        {
            if occasion == Occasion::Question {
                return Err(error);
            }
            slot.is_passed_over = true;
            self.warnings.warn(format!("edits get no diagnostics from {}: {error:#}", spec.name));
            return Ok(None);
        }

        let was_warm = std::mem::replace(&mut slot.is_warm, true);
        let is_quick = was_warm && occasion == Occasion::Edit;
        let limit_ms = if is_quick { self.config.wait_ms } else { self.config.long_wait_ms };
        let server = slot.server.as_mut().context("the server has gone")?;
        let Ok(outcome) = timeout(Duration::from_millis(limit_ms), work(server)).await else {
            slot.timeouts += 1;
            bail!("it did not answer within {limit_ms} ms");
        };
        slot.timeouts = 0;
        outcome.map(Some)
    }

    async fn drop_if_unfit(&self, slot: &mut Slot) -> Result<()> {
        let Some(server) = &slot.server else { return Ok(()) };
        let mut failure = server.connection.status().borrow().failure.clone();
        if failure.is_none() && slot.timeouts >= MAX_TIMEOUTS {
            let answer = timeout(Duration::from_millis(self.config.wait_ms), server.connection.ping()).await;
            slot.timeouts = 0;
            failure = answer.err().map(|_| "it has hung".to_owned());
        }
        if failure.is_some() || server.is_outdated().await? {
            slot.server = None;
            slot.failures.extend(failure);
        }
        Ok(())
    }

    async fn start(&self, spec: &Rc<Spec>, slot: &mut Slot) -> Result<()> {
        if let Some(last) = slot.failures.get(self.config.max_restarts) {
            bail!("it has failed too often in this session; the last time, {last}");
        }
        let root = self.real_path(Path::new(".")).await?;
        let server = Server::start(&self.host, spec, root).await.map_err(|error| {
            match error.downcast_ref::<Fault>().map(|fault| fault.code.as_str()) {
                Some(NOT_FOUND) => anyhow!("{error}. Install it, or set `lsp.servers.{}.command`", spec.name),
                Some(DENIED) => error.context("its start was refused"),
                _ => error,
            }
        })?;
        *slot =
            Slot { server: Some(server), failures: std::mem::take(&mut slot.failures), ..Slot::default() };
        Ok(())
    }
}
