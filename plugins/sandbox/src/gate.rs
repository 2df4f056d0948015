//! Where a change is held against the session's limits, and put up for approval.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use dsh_sdk::control::{Exposed, Services};
use dsh_sdk::{Fault, Folders, Host, Service};
use dsh_services::CallContext;
use dsh_services::approval::{Approval, Decide, Decision, Oversees};
use dsh_services::files::DENIED;
use dsh_services::sandbox::Level;

use crate::Config;
use crate::backends::Finder;
use crate::fence::Fence;
use crate::freeze::Freezer;
use crate::paths::Base;
use crate::standing::{Control, Standing, Standings};

/// How a refusal ends.
pub const HOW_TO_ASK: &str =
    "If it is needed, repeat the call with `escalate` set to the reason, to ask for approval";

impl Control for Level {
    const EVENT: &str = "sandbox.choice";
    const DEFAULT: Self = Self::WorkspaceWrite;
    const LEAST: &[Self] = &[Self::ReadOnly];
}

pub struct Gate {
    pub host: Host,
    /// None for `sandbox-none`.
    pub levels: Option<Standings<Level>>,
    pub freezer: Freezer,
    pub finder: Finder,
    /// The temp folder, and then those of the settings.
    pub more: Vec<PathBuf>,
    pub network: bool,
    exposed: RefCell<HashSet<PathBuf>>,
}

impl Gate {
    pub fn new(host: &Host, config: &Config, confines: bool) -> Self {
        let named = host.environment().variables.get(if cfg!(windows) { "TEMP" } else { "TMPDIR" });
        let temp =
            named.map(PathBuf::from).filter(|temp| temp.is_absolute()).unwrap_or_else(|| "/tmp".into());
        let gate = Self {
            host: host.clone(),
            levels: confines.then(|| Standings::new(host, config.level)),
            freezer: Freezer::new(host),
            finder: Finder::new(config.backend),
            more: [temp].into_iter().chain(config.writable.iter().map(|folder| folder.0.clone())).collect(),
            network: config.network,
            exposed: RefCell::default(),
        };
        if confines {
            gate.more.iter().chain([&host.environment().cwd]).for_each(|folder| gate.expose(folder));
        }
        gate
    }

    fn expose(&self, folder: &Path) {
        if self.exposed.borrow_mut().insert(folder.to_owned()) {
            self.host.entry::<Exposed>(&folder.to_string_lossy(), ()).add();
        }
    }

    /// The level of the running handler's session, and the folder that it opens, were it not frozen.
    pub async fn level(&self) -> Result<(Level, PathBuf)> {
        let Some(levels) = &self.levels else { return Ok((Level::FullAccess, PathBuf::new())) };
        let Standing { bounds, folder, .. } = levels.current().await?;
        Ok((bounds.into_iter().max().unwrap_or_default(), folder))
    }

    /// The fence of the running handler's session; none with full access.
    pub async fn fence(&self) -> Result<Option<Fence>> {
        if let frozen @ Some(_) = self.freezer.reason().await {
            return Ok(Some(Fence { frozen, ..self.fence_around(None, &[])? }));
        }
        match self.level().await? {
            (Level::FullAccess, _) => Ok(None),
            (Level::ReadOnly, _) => self.fence_around(None, &[]).map(Some),
            (Level::WorkspaceWrite, folder) => self.widest_fence(&folder).map(Some),
        }
    }

    /// The fence that `workspace-write` gives a session in `folder`.
    pub fn widest_fence(&self, folder: &Path) -> Result<Fence> {
        let environment = self.host.environment();
        // A log names its session's folder, and must not open all of the user's files that way.
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let vast = folder != environment.cwd && {
            let (folder, home) = (real(folder), Base::current(environment)?.home);
            folder.parent().is_none() || home.is_some_and(|home| real(&home).starts_with(&folder))
        };
        let fence = self.fence_around(Some(folder).filter(|_| !vast), &self.more)?;
        fence.writable.iter().for_each(|folder| self.expose(folder));
        Ok(fence)
    }

    fn fence_around(&self, folder: Option<&Path>, more: &[PathBuf]) -> Result<Fence> {
        let Folders { config, data, cache } = self.host.environment().folders.clone();
        Ok(Fence::new(folder, more, &[config, data, cache], self.network)?)
    }

    /// Whether a change within the sandbox needs approval too.
    pub async fn is_overseen(&self) -> Result<bool> {
        // What comes from neither a turn nor a tool is the user's own doing, such as `/rewind`.
        if let CallContext { turn: None, parent: None, .. } = CallContext::try_current()? {
            return Ok(false);
        }
        let fault = match self.host.call(Oversees {}).await {
            Ok(oversees) => return Ok(oversees),
            Err(fault) => fault,
        };
        // A row that is down may have been overseeing. A profile without one has no such policy.
        let mounted = self.host.list::<Services>(None).await?.iter().any(|each| each.name == Approval::NAME);
        if mounted || fault.code != Fault::UNAVAILABLE { Err(unanswered(&fault).into()) } else { Ok(false) }
    }

    /// Approves a change of a file, or a command that is not confined. A freeze may begin meanwhile.
    pub async fn approve_change(&self, request: Decide) -> Result<(), Fault> {
        self.approve(request).await?;
        self.freezer.reason().await.map_or(Ok(()), |reason| Err(Fault::new(DENIED, reason)))
    }

    /// Fails as denied unless `request` is approved.
    pub async fn approve(&self, request: Decide) -> Result<(), Fault> {
        match self.host.call(request).await.map_err(|fault| unanswered(&fault))? {
            Decision { allowed: true, .. } => Ok(()),
            Decision { message, .. } => Err(Fault::new(DENIED, message)),
        }
    }
}

fn unanswered(fault: &Fault) -> Fault {
    Fault::new(DENIED, format!("this needs approval, and none could be had: {fault}"))
}
