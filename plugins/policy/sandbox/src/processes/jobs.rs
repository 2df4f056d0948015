//! The commands that are running, and the end of whatever they leave behind.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use dsh_services::CallContext;
use dsh_services::cleanup::{Clean, Cleaner, Cleaners};
use dsh_services::processes::Exit;
use futures_util::future::join_all;
use tokio::sync::oneshot;

use super::job::{Job, Piece};
use super::launch::Launch;
use super::leases::LeaseHandle;
use crate::backends::Confinement;
use crate::caches::InUse;
use crate::closing::Closed;
use crate::gate::Gate;
use crate::guard::Watch;

/// Limit: While a background process runs, a change to git's hooks or settings is undone this often.
const GUARD_INTERVAL: Duration = Duration::from_secs(2);

/// How long a command and its processes may last.
pub struct Lifetime {
    pub timeout: Option<Duration>,
    /// Without one, they end with the first.
    pub lease: Option<LeaseHandle>,
}

/// A job, and what is held for it until its last process has gone.
struct Running {
    job: Job,
    session: Option<String>,
    /// None if it is not confined, or can change nothing.
    watch: Option<Watch>,
    /// The workspace's caches, which are trimmed afterwards.
    caches: RefCell<Option<(PathBuf, InUse)>>,
}

/// The commands that may still have a process. They are all ended when the plugin stops.
pub struct Jobs {
    gate: Rc<Gate>,
    grace: Duration,
    all: RefCell<Vec<Rc<Running>>>,
    /// How many commands run with all of the user's rights, and so may change what the guard watches.
    unconfined: Cell<usize>,
    /// Started with the first command that is a child of dsh's.
    #[cfg(unix)]
    reaper: RefCell<Option<dsh_child::Reaper>>,
}

impl Jobs {
    pub fn new(gate: &Rc<Gate>, grace: Duration) -> Rc<Self> {
        let jobs = Rc::new(Self {
            gate: Rc::clone(gate),
            grace,
            all: RefCell::default(),
            unconfined: Cell::new(0),
            #[cfg(unix)]
            reaper: RefCell::default(),
        });
        let stopping = Rc::clone(&jobs);
        gate.host.on_stop(async move {
            // Held until after the last check, which covers only the commands that are still watched.
            let all = stopping.all.take();
            join_all(all.iter().map(|running| running.job.end())).await;
            stopping.gate.backends.close().await;
            let _ = stopping.gate.guards.check_all().await;
        });
        let following = Rc::clone(&jobs);
        gate.host.spawn(async move {
            while let Some(closed) = following.gate.closings.next().await {
                following.gate.host.spawn(Rc::clone(&following).end_session(closed));
            }
        });
        // A close does not wait for a session's processes, but whoever cleans up after it can count on their end.
        let clean = async |gate: &Gate, Clean { sessions, .. }| {
            gate.closings.wait_for(&sessions).await;
            Ok(())
        };
        gate.host.entry::<Cleaners>("processes", Cleaner::default()).state(Rc::clone(gate)).on(clean).add();
        jobs
    }

    /// An enclosed session's processes do not outlast it, whatever lease they have.
    async fn end_session(self: Rc<Self>, closed: Closed) {
        let is_its = |running: &&Rc<Running>| running.session.as_ref() == Some(&closed.session);
        let left: Vec<_> = self.all.borrow().iter().filter(is_its).cloned().collect();
        // Their folder is about to be removed, so a sandbox's processes get no time to write there.
        self.gate.backends.release(&closed.session).await;
        join_all(left.iter().map(|running| running.job.end())).await;
        self.gate.release(&closed);
        self.gate.closings.finish(&closed.session);
    }

    /// What such a command changes counts as the user's own doing.
    pub async fn run_unconfined(
        self: &Rc<Self>,
        launch: &Launch,
        lifetime: Lifetime,
        emit: impl AsyncFn(Piece) -> Result<()>,
    ) -> Result<Exit> {
        self.gate.guards.check_all().await?;
        let _counted = Counted::new(&self.unconfined);
        let job = Job::start(launch, None, self.grace).await?;
        let session = CallContext::current().session;
        let clean_up = self.register(Running { job, session, watch: None, caches: RefCell::default() });
        let exit = self.run(clean_up, lifetime, emit).await;
        self.gate.guards.accept_all().await?;
        exit
    }

    pub async fn run_confined(
        self: &Rc<Self>,
        launch: Rc<Launch>,
        confinement: Rc<Confinement>,
        in_use: Option<InUse>,
        lifetime: Lifetime,
        emit: impl AsyncFn(Piece) -> Result<()>,
    ) -> Result<Exit> {
        let fence = &confinement.fence;
        let mut watch = None;
        let mut caches = None;
        if !fence.writable.is_empty() {
            watch = Some(self.gate.guards.watch(Arc::clone(fence), confinement.enforced.clone()).await?);
            caches = fence.private.clone().zip(in_use);
        }
        // The command may run before its start is reported. So the start is a task of its own, which a cancel of
        // this call does not cut short, and the guard still checks what the command has done.
        let (deliver, started) = oneshot::channel();
        let jobs = Rc::clone(self);
        let session = CallContext::current().session;
        self.gate.host.spawn(async move {
            let job = Job::start(&launch, Some(&confinement), jobs.grace).await;
            let _ = deliver.send(
                job.map(|job| jobs.register(Running { job, session, watch, caches: RefCell::new(caches) })),
            );
        });
        self.run(started.await??, lifetime, emit).await
    }

    /// Dropping the result ends all the job's processes.
    fn register(self: &Rc<Self>, running: Running) -> CleanUpOnDrop {
        let running = Rc::new(running);
        self.all.borrow_mut().push(Rc::clone(&running));
        self.tell_reaper(&running);
        CleanUpOnDrop { jobs: Rc::clone(self), running, lease: None }
    }

    /// Runs a command until its first process exits. Dropping the future ends all its processes.
    async fn run(
        self: &Rc<Self>,
        mut clean_up: CleanUpOnDrop,
        lifetime: Lifetime,
        emit: impl AsyncFn(Piece) -> Result<()>,
    ) -> Result<Exit> {
        let running = Rc::clone(&clean_up.running);
        let evicting = async {
            if let Some(lease) = lifetime.lease.clone() {
                lease.ended().await;
                running.job.end().await;
            }
            pending().await
        };
        // A command with a time-out is checked when it ends. One without may be a server.
        let guarding = async {
            if lifetime.timeout.is_none() { self.keep_checking(&running).await } else { pending().await }
        };
        let mut exit = tokio::select! {
            exit = running.job.run(lifetime.timeout, emit) => exit?,
            never = evicting => never,
            never = guarding => never,
        };
        if !lifetime.lease.as_ref().is_some_and(LeaseHandle::is_active) {
            running.job.end().await;
        }
        let has_gone = running.job.group.has_gone();
        if let Some(watch) = &running.watch {
            exit.note = watch.report().await?;
        }
        clean_up.lease = lifetime.lease;
        // Most commands leave nothing, and the next one must find them closed.
        if has_gone {
            self.forget(&running);
        }
        Ok(exit)
    }

    async fn keep_checking<Never>(&self, running: &Running) -> Never {
        while let Some(watch) = &running.watch {
            tokio::time::sleep(GUARD_INTERVAL).await;
            if self.unconfined.get() == 0 {
                let _ = watch.check().await;
            }
        }
        pending().await
    }

    fn forget(&self, running: &Rc<Running>) {
        self.all.borrow_mut().retain(|other| !Rc::ptr_eq(other, running));
        self.tell_reaper(running);
        if let Some((folder, in_use)) = running.caches.take() {
            let needs_trimming = in_use.needs_trimming();
            drop(in_use);
            if needs_trimming && self.gate.caches.is_trim_due() {
                let gate = Rc::clone(&self.gate);
                self.gate.host.spawn(async move { gate.caches.trim(folder).await });
            }
        }
    }

    /// A kept sandbox needs no reaper. One that has died is replaced at the next change.
    #[cfg(unix)]
    fn tell_reaper(&self, changed: &Running) {
        if changed.job.group.tree().is_none() {
            return;
        }
        let all = self.all.borrow();
        let leaders = all.iter().filter_map(|running| Some(running.job.group.tree()?.leader));
        let reaper = self.reaper.take().map_or_else(dsh_child::Reaper::start, Ok);
        match reaper.and_then(|mut reaper| reaper.watch(leaders).map(|()| reaper)) {
            Ok(reaper) => drop(self.reaper.replace(Some(reaper))),
            Err(error) => tracing::debug!("commands would survive a kill of dsh: {error}"),
        }
    }

    #[cfg(not(unix))]
    fn tell_reaper(&self, _: &Running) {}
}

/// Adds one to a count until it is dropped.
struct Counted<'a>(&'a Cell<usize>);

impl<'a> Counted<'a> {
    fn new(count: &'a Cell<usize>) -> Self {
        count.set(count.get() + 1);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}

/// Looks after a job once its call is over, however that came about.
struct CleanUpOnDrop {
    jobs: Rc<Jobs>,
    running: Rc<Running>,
    /// How long its processes may stay; without one, not at all.
    lease: Option<LeaseHandle>,
}

impl Drop for CleanUpOnDrop {
    fn drop(&mut self) {
        if !self.jobs.all.borrow().iter().any(|running| Rc::ptr_eq(running, &self.running)) {
            return;
        }
        let jobs = Rc::clone(&self.jobs);
        let running = Rc::clone(&self.running);
        let lease = self.lease.take();
        self.jobs.gate.host.spawn(async move {
            let watching = async {
                if let Some(lease) = lease {
                    tokio::select! {
                        () = running.job.group.gone() => {}
                        () = lease.ended() => {}
                        never = jobs.keep_checking(&running) => never,
                    }
                }
                running.job.end().await;
                if let Some(watch) = &running.watch {
                    let _ = watch.check().await;
                }
                jobs.forget(&running);
            };
            let discarding = async {
                running.job.discard().await;
                pending().await
            };
            tokio::select! { () = watching => {}, () = discarding => {} }
        });
    }
}
