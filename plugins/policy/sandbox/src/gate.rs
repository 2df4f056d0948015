//! Where a session's limits are worked out, and an action is put up for approval.
//!
//! A nested session shares the outermost one's folders. If its parent is not open, it is read-only and nothing is
//! approved, until the user chooses.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use dsh_permission::{Enclosed, InForce, SEALED, SessionEnclosures, SessionPermission};
use dsh_sdk::config::ConfigPath;
use dsh_sdk::control::{Exposed, Services};
use dsh_sdk::{Fault, Folders, Host, Registration, Service};
use dsh_services::CallContext;
use dsh_services::approval::{Approval, Decide, Decision, Oversees};
use dsh_services::files::DENIED;
use dsh_services::processes::Run;
use dsh_services::sandbox::Level;

use crate::backends::Backends;
use crate::caches::Caches;
use crate::closing::{Closed, Closings};
use crate::fence::{Fence, FenceSpec};
use crate::fences::{CommandFolders, Fences, Inputs};
use crate::freeze::Freezer;
use crate::grants::Grants;
use crate::guard::Guards;
use crate::resolve::{contains_home, lies_in_any, real};
use crate::spills::Spills;

use crate::{Config, git, hidden, paths};

/// What in dsh's config folder decides how it behaves. Each may be a link to a file elsewhere.
const SETTINGS_FILES: [&str; 3] = ["config.toml", ".env", "profiles"];

/// What the running handler's session may do, were it not frozen.
pub struct SessionLimits {
    pub level: Level,
    /// The folder of the outermost session.
    pub workspace: PathBuf,
    /// The session whose grants count: the outermost one, or the nearest that has an enclosure.
    pub root: Option<String>,
    pub enclosure: Option<Arc<Enclosed>>,
}

/// What a fence is for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Files,
    Command(&'a Run),
}

pub struct Gate {
    pub host: Host,
    /// None for `sandbox-none`.
    pub levels: Option<SessionPermission<Level>>,
    enclosures: SessionEnclosures,
    pub closings: Closings,
    pub freezer: Freezer,
    pub backends: Backends,
    pub grants: Grants,
    pub guards: Guards,
    pub caches: Caches,
    pub fences: Fences,
    /// The folders that the settings make writable.
    pub writable: Vec<PathBuf>,
    pub network: bool,
    /// The sockets that the settings list.
    pub sockets: Vec<PathBuf>,
    temp: PathBuf,
    hidden: Arc<hidden::Finder>,
    spills: Spills,
    exposed: RefCell<HashMap<PathBuf, Registration>>,
}

impl Gate {
    pub fn new(host: &Host, config: &Config, confines: bool) -> Result<Self> {
        let environment = host.environment();
        let named = environment.variables.get(if cfg!(windows) { "TEMP" } else { "TMPDIR" });
        let named = named.map(PathBuf::from).filter(|temp| temp.is_absolute());
        let temp = named.unwrap_or_else(|| paths::SHARED_TEMP.into());
        let plain = |paths: &[ConfigPath]| paths.iter().map(|path| path.0.clone()).collect();
        let home = paths::home(environment);
        let hidden =
            Arc::new(hidden::Finder::new(environment, home.as_deref(), &config.hidden, &config.readable)?);
        let gate = Self {
            host: host.clone(),
            levels: if confines { Some(SessionPermission::new(host, config.level)) } else { None },
            enclosures: SessionEnclosures::new(host),
            closings: Closings::new(host),
            freezer: Freezer::new(host),
            backends: Backends::new(environment, config.backend),
            grants: Grants::new(host),
            guards: Guards::new(environment.folders.cache.clone(), Arc::clone(&hidden)),
            caches: Caches::new(environment.folders.cache.clone(), config.cache_mb),
            fences: Fences::new(host),
            writable: plain(&config.writable),
            network: config.network,
            temp,
            sockets: plain(&config.sockets),
            hidden,
            spills: Spills::new(host),
            exposed: RefCell::default(),
        };
        gate.caches.clean_up_at_stop(host);
        if confines {
            let writable: Vec<_> =
                gate.writable.iter().chain([&gate.temp, &environment.cwd]).cloned().collect();
            writable.iter().for_each(|folder| gate.expose(folder));
            git::program::search_in(environment.variables.get("PATH").map_or("", String::as_str), writable);
        }
        Ok(gate)
    }

    /// Tells the host that tools can change the folder, so that it does not reload code from there unasked.
    fn expose(&self, folder: &Path) {
        let add = || self.host.entry::<Exposed>(&folder.to_string_lossy(), ()).add();
        self.exposed.borrow_mut().entry(folder.to_owned()).or_insert_with(add);
    }

    /// Drops all that was kept for an enclosed session. Its processes must have ended.
    pub fn release(&self, Closed { session, enclosure }: &Closed) {
        self.fences.release(session);
        self.spills.release(session);
        if self.closings.is_in_use(enclosure) {
            return;
        }
        self.grants.release(&enclosure.session);
        self.guards.release(&enclosure.folder);
        self.hidden.release(&enclosure.workspace);
        self.caches.release(&enclosure.temp);
        for folder in [&enclosure.folder, &enclosure.temp] {
            // What is exposed for all sessions stays so.
            let is_shared = [&self.temp, &self.host.environment().cwd].contains(&folder);
            if !is_shared
                && !self.writable.contains(folder)
                && let Some(entry) = self.exposed.borrow_mut().remove(folder)
            {
                entry.remove();
            }
        }
    }

    pub async fn limits(&self) -> Result<SessionLimits> {
        let Some(levels) = &self.levels else {
            let workspace = paths::Base::current(self.host.environment())?.cwd;
            return Ok(SessionLimits { level: Level::FullAccess, workspace, root: None, enclosure: None });
        };
        let InForce { bounds, folder, mut root } = levels.current().await?;
        let level = bounds.into_iter().max().unwrap_or_default();
        let enclosure = match self.enclosures.current().await {
            Err(_) if level == Level::FullAccess => None,
            found => found.map_err(|error| Fault::new(DENIED, format!("{error:#}")))?,
        };
        if let Some(enclosure) = &enclosure {
            self.closings.follow(&CallContext::session()?, enclosure);
            root = Some(enclosure.session.clone());
        }
        Ok(SessionLimits { level, workspace: folder, root, enclosure })
    }

    /// The fence of the running handler's session; none with full access.
    pub async fn fence(&self, purpose: Purpose<'_>) -> Result<Option<Arc<Fence>>> {
        let frozen = self.freezer.reason().await;
        self.build_fence(purpose, frozen).await
    }

    /// The same for reading files, which a freeze does not limit.
    pub async fn fence_for_reading(&self) -> Result<Arc<Fence>> {
        Ok(self.build_fence(Purpose::Files, None).await?.unwrap_or_default())
    }

    async fn build_fence(&self, purpose: Purpose<'_>, frozen: Option<String>) -> Result<Option<Arc<Fence>>> {
        let limits = self.limits().await?;
        if limits.level == Level::FullAccess && frozen.is_none() {
            return Ok(None);
        }
        let wants_read_only = matches!(purpose, Purpose::Command(run) if run.read_only);
        let writes = limits.level == Level::WorkspaceWrite && frozen.is_none() && !wants_read_only;
        let mut spec = self.spec(&limits, writes);
        spec.is_for_helper = matches!(purpose, Purpose::Command(run) if run.helper);
        // Through the network or a socket, a command could change things elsewhere.
        if frozen.is_some() {
            spec.sockets.clear();
            spec.network &= matches!(purpose, Purpose::Command(run) if run.needs_network);
        }

        let [cache, temp] = self.private_folders(&limits);
        let mut exceptions: Vec<_> = cache.iter().chain(&temp).cloned().collect();
        let mut for_command = None;
        match purpose {
            Purpose::Files => exceptions.extend(self.spills.for_file_tools().await?),
            Purpose::Command(run) => {
                exceptions.extend(self.spills.for_commands().await?);
                exceptions.extend_from_slice(&run.readable);
                let private = if writes { cache } else { temp };
                let Folders { config, data, cache } = self.host.environment().folders.clone();
                for_command = Some(CommandFolders { private, own: [config, data, cache] });
            }
        }
        let owner = if limits.enclosure.is_some() { Some(CallContext::session()?) } else { None };
        let inputs = Inputs { owner, spec, frozen, exceptions, for_command };
        let fence = self.fences.get(inputs, &self.hidden).await?;
        // The host trusts dsh's own folders, whatever is exposed.
        let foreign = fence.writable.iter().filter(|folder| !lies_in_any(folder, &fence.own));
        foreign.for_each(|folder| self.expose(folder));
        Ok(Some(fence))
    }

    /// The folders in dsh's cache for a session's package caches, and for its temporary files while it is read-only.
    /// An enclosure's temp folder serves for each that is missing.
    fn private_folders(&self, limits: &SessionLimits) -> [Option<PathBuf>; 2] {
        let cache = || Some(self.caches.of_workspace(&limits.workspace));
        match &limits.enclosure {
            None => [cache(), Some(self.caches.temp_of_session(limits.root.as_deref()))],
            Some(enclosure) if enclosure.origin.is_some() && !enclosure.sealed => [cache(), None],
            Some(_) => [None, None],
        }
    }

    /// What a session with these limits could change with `workspace-write`.
    pub fn widest_fence(&self, limits: &SessionLimits) -> Result<Fence> {
        Ok(Fence::new(&self.spec(limits, true))?)
    }

    fn spec(&self, limits: &SessionLimits, writes: bool) -> FenceSpec {
        let environment = self.host.environment();
        let Folders { config, data, cache } = environment.folders.clone();
        let granted = self.grants.of(limits.root.as_deref());
        let mut spec = FenceSpec {
            workspace: limits.workspace.clone(),
            home: paths::home(environment),
            own: SETTINGS_FILES
                .iter()
                .map(|name| config.join(name))
                .chain([config.clone(), data, cache])
                .collect(),
            sockets: [self.sockets.clone(), granted.sockets].concat(),
            network: self.network,
            ..FenceSpec::default()
        };
        if let Some(enclosure) = &limits.enclosure {
            spec.workspace.clone_from(&enclosure.workspace);
            spec.enclosure = Some(Arc::clone(enclosure));
            if writes {
                spec.opens_workspace = true;
                spec.added = granted.folders;
                spec.temp = Some(enclosure.temp.clone());
            }
        } else if writes {
            // A log names its session's folder, and must not open all of the user's files that way.
            spec.opens_workspace =
                limits.workspace == environment.cwd || !self.contains_home(&limits.workspace);
            spec.added = [self.writable.clone(), granted.folders].concat();
            spec.temp = Some(self.temp.clone());
        }
        spec
    }

    /// Whether it is the home folder, or one above that.
    pub fn contains_home(&self, folder: &Path) -> bool {
        let home = paths::home(self.host.environment()).map(|home| real(&home));
        contains_home(&real(folder), home.as_deref())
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
        // The approval row may be of another make, which knows nothing of enclosures.
        if request.beyond {
            let limits = self.limits().await.map_err(|error| Fault::new(DENIED, format!("{error:#}")))?;
            if limits.enclosure.is_some_and(|enclosure| enclosure.sealed) {
                return Err(Fault::new(DENIED, SEALED));
            }
        }
        match self.host.call(request).await.map_err(|fault| unanswered(&fault))? {
            Decision { allowed: true, .. } => Ok(()),
            Decision { message, .. } => Err(Fault::new(DENIED, message)),
        }
    }
}

fn unanswered(fault: &Fault) -> Fault {
    Fault::new(DENIED, format!("this needs approval, and none could be had: {fault}"))
}
