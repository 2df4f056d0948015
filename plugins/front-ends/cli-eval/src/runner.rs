//! Doing the runs, several at once, until all are done or something stops them.

use std::cell::RefCell;
use std::future::pending;

use anyhow::Result;
use dsh_eval_results::Folder;
use dsh_eval_results::format::{Run, Status};
use dsh_sdk::Host;
use futures_util::future::join_all;
use tokio::sync::{oneshot, watch};

use crate::attempt::Attempt;
use crate::evaluation::Lab;
use crate::ledger::{Amount, Budget, Ledger};
use crate::progress::Progress;
use crate::protocol::Used;
use crate::schedule::Job;

/// Limit: Errors in a row in one arm of `dsh eval`. With so many, it begins no more runs.
const MAX_ERRORS_IN_A_ROW: u32 = 5;

/// Why no more runs are begun.
#[derive(Clone)]
pub enum Stop {
    Interrupt,
    Budget(String),
    Failure(String),
}

pub struct Runner<'a> {
    pub host: &'a Host,
    pub lab: &'a Lab,
    pub folder: &'a Folder,
    pub budget: Budget,
    pub ledger: RefCell<Ledger>,
    pub progress: RefCell<Progress>,
    stop: watch::Sender<Option<Stop>>,
    /// For each arm.
    errors_in_a_row: RefCell<Vec<u32>>,
}

impl<'a> Runner<'a> {
    pub fn new(
        host: &'a Host,
        lab: &'a Lab,
        folder: &'a Folder,
        budget: Budget,
        ledger: Ledger,
        progress: Progress,
    ) -> Self {
        Self {
            host,
            lab,
            folder,
            budget,
            ledger: RefCell::new(ledger),
            progress: RefCell::new(progress),
            stop: watch::Sender::new(None),
            errors_in_a_row: RefCell::new(vec![0; lab.arms.len()]),
        }
    }

    /// Does the jobs in their order, `width` at a time. Gives what has stopped them, if anything has.
    pub async fn run(&self, jobs: Vec<&Job>, width: u32, interrupt: oneshot::Receiver<()>) -> Option<Stop> {
        self.progress.borrow_mut().show_spent(self.ledger.borrow().total());
        let queue = RefCell::new(jobs.into_iter());
        let next_job = || if self.may_begin() { queue.borrow_mut().next() } else { None };
        let lane = async || {
            while let Some(job) = next_job() {
                match Attempt::new(self, job).run().await {
                    Ok(Some(run)) => self.count(job, &run),
                    Ok(None) => {}
                    Err(error) => self.stop_for(Stop::Failure(format!("{}: {error:#}", job.id))),
                }
            }
        };
        let listening = async {
            if interrupt.await.is_ok() {
                self.stop.send_replace(Some(Stop::Interrupt));
            }
            pending().await
        };
        tokio::select! {
            _ = join_all((0..width).map(|_| lane())) => {}
            () = listening => {}
        }
        self.progress.borrow_mut().finish();
        self.stop.borrow().clone()
    }

    fn may_begin(&self) -> bool {
        self.may_spend(&Used::default()) && self.stop.borrow().is_none()
    }

    /// Whether the budget lets a run go on that has used so much. If not, no more runs are begun either.
    pub fn may_spend(&self, used: &Used) -> bool {
        let stop = if let Some(cause) = self.budget.exhausted_by(self.ledger.borrow().total()) {
            Stop::Budget(cause)
        } else if self.budget.tokens.is_some() && used.lacks_tokens {
            Stop::Failure(
                "--max-tokens cannot be kept, because a provider does not report its tokens".to_owned(),
            )
        } else if self.budget.usd.is_some() && used.lacks_cost {
            Stop::Failure("--max-cost cannot be kept, because the cost of a request is unknown".to_owned())
        } else {
            return true;
        };
        self.stop_for(stop);
        false
    }

    pub fn record(&self, used: &Used) -> Result<()> {
        let mut ledger = self.ledger.borrow_mut();
        ledger.record(&used.session, Amount::new(&used.spending.usage, used.spending.priced_usd))?;
        self.progress.borrow_mut().show_spent(ledger.total());
        Ok(())
    }

    /// Waits for Ctrl+C.
    pub async fn interrupted(&self) {
        let _ = self.stop.subscribe().wait_for(|stop| matches!(stop, Some(Stop::Interrupt))).await;
    }

    fn count(&self, job: &Job, run: &Run) {
        self.progress.borrow_mut().show_run(run);
        let errors = &mut self.errors_in_a_row.borrow_mut()[job.arm];
        *errors = if run.status == Status::Error { *errors + 1 } else { 0 };
        if *errors >= MAX_ERRORS_IN_A_ROW {
            let last = run.reason.as_deref().unwrap_or_default();
            self.stop_for(Stop::Failure(format!(
                "the arm {:?} has had {errors} errors in a row: {last}",
                run.arm
            )));
        }
    }

    /// The first cause counts.
    fn stop_for(&self, stop: Stop) {
        self.stop.send_modify(|first| _ = first.get_or_insert(stop));
    }
}
