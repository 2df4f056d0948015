//! The commands that are running, and the end of whatever they leave behind.

use std::cell::RefCell;
use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use dsh_sdk::Host;
use dsh_services::processes::Exit;
use futures_util::future::join_all;

use super::job::Job;
use super::launch::Launch;
use super::leases::Term;

/// The commands that may still have a process. They are all ended when the plugin stops.
pub struct Jobs {
    host: Host,
    grace: Duration,
    open: RefCell<Vec<Rc<Job>>>,
    /// Started with the first command.
    #[cfg(unix)]
    warden: RefCell<Option<dsh_child::Warden>>,
}

impl Jobs {
    pub fn new(host: &Host, grace: Duration) -> Rc<Self> {
        let jobs = Rc::new(Self {
            host: host.clone(),
            grace,
            open: RefCell::default(),
            #[cfg(unix)]
            warden: RefCell::default(),
        });
        let stopping = Rc::clone(&jobs);
        host.on_stop(async move {
            let open = stopping.open.take();
            join_all(open.iter().map(|job| job.end())).await;
        });
        jobs
    }

    /// Runs a command until its first process exits. The rest may live on for the `term` of a lease.
    /// Dropping the future ends them all.
    pub async fn run(
        self: &Rc<Self>,
        launch: &Launch,
        limit: Option<Duration>,
        term: Option<Term>,
        emit: impl AsyncFn(String) -> Result<()>,
    ) -> Result<Exit> {
        let (job, child) = Job::start(launch, self.grace)?;
        let job = Rc::new(job);
        self.open.borrow_mut().push(Rc::clone(&job));
        self.tell_warden();
        let mut aftermath = Aftermath { jobs: Rc::clone(self), job: Rc::clone(&job), term: None };
        let evicting = async {
            if let Some(term) = term.clone() {
                term.ended().await;
                job.end().await;
            }
            pending().await
        };
        let exit = tokio::select! { exit = job.run(child, limit, emit) => exit?, never = evicting => never };
        if term.is_none() {
            job.end().await;
        }
        aftermath.term = term;
        Ok(exit)
    }

    /// A warden that has died is replaced at the next change.
    fn tell_warden(&self) {
        #[cfg(unix)]
        {
            let told = self.warden.take().map_or_else(dsh_child::Warden::start, Ok).and_then(|mut warden| {
                warden.watch(self.open.borrow().iter().map(|job| job.family.leader)).map(|()| warden)
            });
            match told {
                Ok(warden) => drop(self.warden.replace(Some(warden))),
                Err(error) => tracing::debug!("commands would survive a kill of dsh: {error}"),
            }
        }
    }
}

/// Looks after a job once its call is over, however that came about.
struct Aftermath {
    jobs: Rc<Jobs>,
    job: Rc<Job>,
    /// How long its processes may stay; without one, not at all.
    term: Option<Term>,
}

impl Drop for Aftermath {
    fn drop(&mut self) {
        let (jobs, job, term) = (Rc::clone(&self.jobs), Rc::clone(&self.job), self.term.take());
        self.jobs.host.spawn(async move {
            let watching = async {
                if let Some(term) = term {
                    tokio::select! { () = job.linger() => {}, () = term.ended() => {} }
                }
                job.end().await;
                jobs.open.borrow_mut().retain(|other| !Rc::ptr_eq(other, &job));
                jobs.tell_warden();
            };
            tokio::join!(watching, job.discard());
        });
    }
}
