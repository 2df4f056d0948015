//! Linux sandboxes that stay up from one command to the next.
//!
//! The limits are checked for each command. A sandbox is used again only while they, and the files
//! that it is tied to, are the same. One that is replaced stays until its last process has gone.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use dsh_sdk::Environment;
use dsh_services::CallContext;
use futures_util::future::join_all;
use tempfile::TempDir;
use tokio::sync::Mutex;

use super::private_tmp::PrivateTmp;
use super::{Backend, Confinement, bubblewrap, landlock};
use crate::disk::{Inode, entries, number_of};
use crate::fence::Fence;
use crate::gate::{Gate, SessionLimits};
use crate::guard::Enforced;
use crate::observations::{self, Observations};
use crate::processes::Launch;
use crate::runner::{Program, Runner, Setup, landlock_version};

/// Each holds a few processes and a descriptor, so the least recently used go past this number. An enclosed
/// session's does not count, since it goes when the session closes.
const MAX_IDLE: usize = 4;
/// A start with a private `/tmp` fails if a folder of the real one goes at that moment.
const PRIVATE_TMP_ATTEMPTS: usize = 3;

/// All that a sandbox is made from.
pub struct Plan {
    pub launch: Launch,
    pub setup: Setup,
    /// The files that its mounts or rules are tied to.
    pub anchors: Vec<PathBuf>,
    /// What Landlock lets it read, with the inodes' numbers.
    pub readable: BTreeMap<PathBuf, u64>,
    /// The writable folders where Landlock would let it read nothing new.
    pub without_rule: Vec<PathBuf>,
    pub enforced: Enforced,
    pub private_tmp: Option<PrivateTmp>,
}

/// What must be the same for a sandbox to be used again.
#[derive(PartialEq)]
struct Key {
    backend: Backend,
    args: Vec<String>,
    hidden: Vec<(PathBuf, bool)>,
    anchors: Vec<(PathBuf, Option<(u64, u64)>)>,
    network: bool,
}

/// A plan, with what tells whether it is still right.
struct CheckedPlan {
    plan: Plan,
    key: Key,
    fence: Arc<Fence>,
    observations: RefCell<Observations>,
}

impl CheckedPlan {
    fn holds_for(&self, backend: Backend, fence: &Arc<Fence>) -> bool {
        self.key.backend == backend
            && Arc::ptr_eq(&self.fence, fence)
            && self.observations.borrow_mut().still_hold()
    }
}

impl Key {
    fn new(backend: Backend, plan: &Plan, fence: &Fence) -> Self {
        let identify =
            |path: &PathBuf| (path.clone(), Inode::at(path).map(|inode| (inode.device, inode.number)));
        Self {
            backend,
            args: plan.launch.args.clone(),
            hidden: fence.hidden.marks().map(|(path, is_hidden)| (path.clone(), is_hidden)).collect(),
            anchors: plan.anchors.iter().chain(&fence.sockets).map(identify).collect(),
            network: fence.network,
        }
    }
}

/// Whose processes share a sandbox. They cannot signal another owner's.
#[derive(Clone, PartialEq)]
struct Owner {
    session: Option<String>,
    is_helper: bool,
}

pub struct Sandbox {
    pub runner: Rc<Runner>,
    pub landlock: u8,
    /// If it has a private `/tmp`, the entries of the real one that are seen there.
    pub shown_in_tmp: Option<BTreeSet<OsString>>,
    owner: Owner,
    /// The plan that it was started with.
    origin: Rc<CheckedPlan>,
    /// The plan of its latest command, which the next one can most likely use too.
    latest: RefCell<Rc<CheckedPlan>>,
    /// The folder of its spares, and their inodes' numbers.
    spares: Option<(TempDir, HashSet<u64>)>,
    is_outdated: Cell<bool>,
}

impl Sandbox {
    async fn start(program: &Program, origin: &Rc<CheckedPlan>, owner: Owner, gate: &Gate) -> Result<Self> {
        let plan = &origin.plan;
        let mut setup = plan.setup.clone();
        let mut spares = None;
        // Without spares, new files can be read from the next command on.
        if !plan.without_rule.is_empty()
            && let Ok(store) = landlock::add_spares(&mut setup, &plan.without_rule, &gate.caches.temp_root())
        {
            let numbers = entries(store.path()).map(|entry| number_of(&entry)).collect();
            spares = Some((store, numbers));
        }
        let (with_private_tmp, shown_in_tmp) = start_with_private_tmp(program, origin, gate).await.unzip();
        let runner = match with_private_tmp {
            Some(runner) => Ok(runner),
            None => Runner::start(program, &plan.launch, &setup).await,
        };
        Ok(Self {
            runner: Rc::new(runner.with_context(|| format!("{} fails", origin.key.backend.name()))?),
            landlock: setup.landlock,
            shown_in_tmp,
            owner,
            origin: Rc::clone(origin),
            latest: RefCell::new(Rc::clone(origin)),
            spares,
            is_outdated: Cell::new(false),
        })
    }

    fn is_busy(&self) -> bool {
        Rc::strong_count(&self.runner) > 1
    }

    fn counts_as_idle(&self) -> bool {
        !self.is_busy() && self.origin.fence.enclosure.is_none()
    }

    /// Whether Landlock has a rule that lets it read `real`, as it has for all but the newest files.
    pub fn can_read(&self, real: &Path) -> bool {
        let readable = &self.origin.plan.readable;
        let has_rule = |path: &Path| {
            Inode::at(path)
                .is_some_and(|inode| readable.get(path) == Some(&inode.number) || self.is_spare(inode.number))
        };
        // A listing gives another number than `stat` for a mount point.
        readable.is_empty()
            || real.ancestors().any(|path| has_rule(path) || path != real && readable.contains_key(path))
    }

    fn is_spare(&self, number: u64) -> bool {
        self.spares.as_ref().is_some_and(|(_, numbers)| numbers.contains(&number))
    }

    /// Whether fewer than half of its spares are left.
    fn is_short_of_spares(&self) -> bool {
        self.spares.as_ref().is_some_and(|(store, numbers)| entries(store.path()).count() < numbers.len() / 2)
    }

    /// Has the next command get a new one.
    pub fn outdate(&self) {
        self.is_outdated.set(true);
    }

    fn fits(&self, wanted: &CheckedPlan) -> bool {
        let readable = &self.origin.plan.readable;
        // Other programs save files in the home folder all the time. A command is more likely to want an
        // earlier one's server than one of those, and a refusal shows if it does want one.
        let is_covered = |(path, number): (&PathBuf, &u64)| {
            readable.get(path) == Some(number)
                || self.is_spare(*number)
                || self.is_busy() && !wanted.fence.encloses(path)
        };
        self.origin.key == wanted.key
            && !self.is_outdated.get()
            && (self.is_busy() || !self.is_short_of_spares())
            && self.runner.is_usable()
            && (wanted.plan.readable == *readable || wanted.plan.readable.iter().all(is_covered))
    }
}

/// None if the plan has no private `/tmp`, or must do without.
async fn start_with_private_tmp(
    program: &Program,
    checked: &CheckedPlan,
    gate: &Gate,
) -> Option<(Runner, BTreeSet<OsString>)> {
    let plan = &checked.plan;
    let private_tmp = plan.private_tmp.as_ref()?;
    for _ in 0..PRIVATE_TMP_ATTEMPTS {
        let mounts = private_tmp.mounts(gate, &checked.fence).ok()??;
        let mut launch = plan.launch.clone();
        launch.args.splice(private_tmp.position..private_tmp.position, mounts.args);
        let setup = Setup { expected: mounts.expected, ..plan.setup.clone() };
        match Runner::start(program, &launch, &setup).await {
            Ok(runner) => return Some((runner, mounts.shown)),
            Err(error) => tracing::debug!("a sandbox with a private /tmp has not started: {error:#}"),
        }
    }
    None
}

pub struct Sandboxes {
    program: Result<Program, String>,
    bwrap: OnceCell<PathBuf>,
    landlock: OnceCell<u8>,
    /// The most recently used last.
    all: RefCell<Vec<Rc<Sandbox>>>,
    /// So that an owner's commands that begin together get the same one.
    starting: RefCell<Vec<(Owner, Weak<Mutex<()>>)>>,
}

impl Sandboxes {
    pub fn new(environment: &Environment) -> Self {
        Self {
            program: Program::open(&environment.program).map_err(|error| format!("{error:#}")),
            bwrap: OnceCell::new(),
            landlock: OnceCell::new(),
            all: RefCell::default(),
            starting: RefCell::default(),
        }
    }

    pub async fn confine(&self, backend: Backend, gate: &Gate, fence: &Arc<Fence>) -> Result<Confinement> {
        let program = self.program.as_ref().map_err(|reason| anyhow!("{reason}"))?;
        let owner = Owner { session: CallContext::try_current()?.session, is_helper: fence.is_for_helper };
        let starting = self.lock_of(&owner);
        let _lock = starting.lock().await;
        let previous = self.newest(|sandbox| sandbox.owner == owner);
        let plan = match previous.map(|sandbox| Rc::clone(&sandbox.latest.borrow())) {
            Some(plan) if plan.holds_for(backend, fence) => plan,
            _ => Rc::new(self.plan(backend, gate, fence).await?),
        };
        let sandbox = match self.newest(|sandbox| sandbox.owner == owner && sandbox.fits(&plan)) {
            Some(sandbox) => sandbox,
            None => Rc::new(Sandbox::start(program, &plan, owner, gate).await?),
        };
        sandbox.latest.replace(Rc::clone(&plan));
        self.put_last(&sandbox);
        let earlier = self
            .newest(|other| other.owner == sandbox.owner && other.is_busy() && !Rc::ptr_eq(other, &sandbox));
        Ok(Confinement {
            has_unreachable_processes: earlier.is_some(),
            backend,
            fence: Arc::clone(fence),
            enforced: plan.plan.enforced.clone(),
            sandbox: Some(sandbox),
        })
    }

    fn lock_of(&self, owner: &Owner) -> Rc<Mutex<()>> {
        let mut locks = self.starting.borrow_mut();
        locks.retain(|(_, lock)| lock.strong_count() > 0);
        if let Some(lock) =
            locks.iter().find(|(other, _)| other == owner).and_then(|(_, lock)| lock.upgrade())
        {
            return lock;
        }
        let lock = Rc::default();
        locks.push((owner.clone(), Rc::downgrade(&lock)));
        lock
    }

    fn newest(&self, is_wanted: impl Fn(&Rc<Sandbox>) -> bool) -> Option<Rc<Sandbox>> {
        self.all.borrow().iter().rfind(|sandbox| is_wanted(sandbox)).cloned()
    }

    async fn plan(&self, backend: Backend, gate: &Gate, fence: &Arc<Fence>) -> Result<CheckedPlan> {
        let setup = Setup {
            landlock: *self.landlock.get_or_init(landlock_version),
            sockets: fence.sockets.iter().map(Into::into).collect(),
            ..Setup::default()
        };
        let bwrap = if backend == Backend::Bubblewrap { Some(self.bwrap(gate).await?) } else { None };
        let (planned, observations) = observations::record(|| {
            let plan = match bwrap {
                Some(bwrap) => bubblewrap::plan(bwrap, fence, setup)?,
                None => landlock::plan(fence, setup)?,
            };
            anyhow::Ok((Key::new(backend, &plan, fence), plan))
        });
        let (key, plan) = planned?;
        Ok(CheckedPlan { plan, key, fence: Arc::clone(fence), observations: RefCell::new(observations) })
    }

    async fn bwrap(&self, gate: &Gate) -> Result<&PathBuf> {
        if let Some(bwrap) = self.bwrap.get() {
            return Ok(bwrap);
        }
        // The sessions outside an enclosure can write to more places.
        let widest = gate.widest_fence(&SessionLimits { enclosure: None, ..gate.limits().await? })?;
        let found = bubblewrap::locate(gate.host.environment(), &widest)?;
        Ok(self.bwrap.get_or_init(|| found))
    }

    /// Also lets go of the idle ones that are too many, or that this one replaces.
    fn put_last(&self, used: &Rc<Sandbox>) {
        let mut all = self.all.borrow_mut();
        all.retain(|other| !Rc::ptr_eq(other, used) && (other.is_busy() || other.owner != used.owner));
        while used.origin.fence.enclosure.is_none()
            && all.iter().filter(|other| other.counts_as_idle()).count() >= MAX_IDLE
            && let Some(oldest) = all.iter().position(|other| other.counts_as_idle())
        {
            all.remove(oldest);
        }
        all.push(Rc::clone(used));
    }

    /// Whether a process of some command is still there.
    pub fn is_busy(&self) -> bool {
        self.all.borrow().iter().any(|sandbox| sandbox.is_busy())
    }

    pub async fn release(&self, session: &str) {
        let is_its = |sandbox: &mut Rc<Sandbox>| sandbox.owner.session.as_deref() == Some(session);
        let released: Vec<_> = self.all.borrow_mut().extract_if(.., is_its).collect();
        join_all(released.iter().filter_map(|sandbox| sandbox.runner.close())).await;
    }

    pub async fn close(&self) {
        join_all(self.all.take().iter().filter_map(|sandbox| sandbox.runner.close())).await;
    }
}
