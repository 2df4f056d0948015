//! The commands that are running, and the end of whatever they leave behind.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use dsh_sdk::Host;
use dsh_services::processes::Exit;
use futures_util::future::join_all;

use super::job::Job;
use super::launch::Launch;

/// The commands that may still have a process. They are all ended when the plugin stops.
pub struct Jobs {
    host: Host,
    grace: Duration,
    open: RefCell<Vec<Rc<Job>>>,
}

impl Jobs {
    pub fn new(host: &Host, grace: Duration) -> Rc<Self> {
        let jobs = Rc::new(Self { host: host.clone(), grace, open: RefCell::default() });
        let stopping = Rc::clone(&jobs);
        host.on_stop(async move {
            let open = stopping.open.take();
            join_all(open.iter().map(|job| job.end())).await;
        });
        jobs
    }

    /// Runs a command until its first process exits. Dropping the future ends the command.
    pub async fn run(
        self: &Rc<Self>,
        launch: &Launch,
        limit: Option<Duration>,
        emit: impl AsyncFn(String) -> Result<()>,
    ) -> Result<Exit> {
        let (job, child) = Job::start(launch, self.grace)?;
        let job = Rc::new(job);
        self.open.borrow_mut().push(Rc::clone(&job));
        let mut aftermath = Aftermath { jobs: Rc::clone(self), job: Rc::clone(&job), cancelled: true };
        let exit = job.run(child, limit, emit).await?;
        aftermath.cancelled = false;
        Ok(exit)
    }
}

/// Looks after a job once its call is over, however that came about.
struct Aftermath {
    jobs: Rc<Jobs>,
    job: Rc<Job>,
    cancelled: bool,
}

impl Drop for Aftermath {
    fn drop(&mut self) {
        let (jobs, job, cancelled) = (Rc::clone(&self.jobs), Rc::clone(&self.job), self.cancelled);
        self.jobs.host.spawn(async move {
            job.linger(cancelled).await;
            jobs.open.borrow_mut().retain(|other| !Rc::ptr_eq(other, &job));
        });
    }
}
