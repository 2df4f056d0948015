//! One run: a fresh copy, the agent, the tests, and the record.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use dsh_eval_results::Folder;
use dsh_eval_results::format::{Run, Status};
use dsh_sdk::blocking;
use dsh_services::events::Outcome;
use dsh_services::sandbox::Enclosure;
use dsh_text::one_line;
use tokio::time::timeout;

use crate::cleanup::clean_up_after;
use crate::pool::Pool;
use crate::process::{Crash, Worker};
use crate::protocol::{Assignment, Reply, Request, Site, Solved, Tested, Used};
use crate::runner::Runner;
use crate::schedule::Job;
use crate::tasks::Task;
use crate::{hidden, tree};

/// How long past a time limit a worker may stay silent before it counts as hung.
const GRACE: Duration = Duration::from_secs(10);
const MAX_REASON_CHARS: usize = 500;
const WORKSPACE: &str = "workspace";
const AGENTS_TEMP: &str = "tmp";
const TESTS_TEMP: &str = "tests-tmp";

pub struct Attempt<'a> {
    runner: &'a Runner<'a>,
    job: &'a Job,
    task: Arc<Task>,
    /// The folder with its copy of the workspace and its temp folders.
    home: PathBuf,
    used: Used,
}

impl<'a> Attempt<'a> {
    pub fn new(runner: &'a Runner<'a>, job: &'a Job) -> Self {
        let task = Arc::clone(&runner.lab.tasks[job.task]);
        Self { runner, job, task, home: runner.lab.launcher.scratch.new_path(), used: Used::default() }
    }

    /// Gives the stored run; none if Ctrl+C or the budget has cut it short. An error stops the evaluation.
    pub async fn run(mut self) -> Result<Option<Run>> {
        let run = self.run_in_copy().await;
        let home = self.home.clone();
        if self.runner.lab.launcher.scratch.is_kept {
            let copy = home.join(WORKSPACE);
            self.runner.progress.borrow().say(&format!("dsh: {} is kept in {}", self.job.id, copy.display()));
        } else if let Err(error) = blocking(move || tree::remove(&home)).await {
            self.runner.progress.borrow_mut().warn(format!("dsh: {error:#}"));
        }
        run
    }

    async fn run_in_copy(&mut self) -> Result<Option<Run>> {
        // A kill may have cut an earlier try short.
        self.clean_up().await?;
        let record = self.runner.folder.begin_run(&self.job.id)?;
        self.make_copy().await?;
        let Some(solved) = self.solve(&record).await? else { return Ok(None) };

        let mut tests_ms = 0;
        let (status, reason) = if solved.error.is_some() {
            (Status::Error, solved.error)
        } else if solved.outcome == Outcome::Failed {
            (Status::Failed, solved.reason)
        } else {
            match self.test().await? {
                None => return Ok(None),
                Some(Err(error)) => (Status::Error, Some(format!("the tests could not be run: {error:#}"))),
                Some(Ok(tested)) => {
                    fs::write(record.join(Folder::TESTS), tested.output)
                        .context("cannot write the tests' output")?;
                    tests_ms = tested.duration_ms;
                    verdict(solved.reason, tested.failure)
                }
            }
        };
        let has_session = !self.used.session.is_empty();
        let run = Run {
            task: self.job.id.task.clone(),
            arm: self.job.id.arm.clone(),
            repeat: self.job.id.repeat,
            status,
            outcome: has_session.then_some(solved.outcome),
            reason: reason.map(|reason| one_line(&reason, MAX_REASON_CHARS)),
            session: has_session.then(|| self.used.session.clone()),
            steps: self.used.steps,
            usage: self.used.spending.usage,
            cost_usd: self.used.spending.cost_usd,
            duration_ms: solved.duration_ms,
            tests_ms,
        };
        self.runner.folder.save(&run)?;
        Ok(Some(run))
    }

    async fn make_copy(&self) -> Result<()> {
        let home = self.home.clone();
        let task = Arc::clone(&self.task);
        blocking(move || {
            for temp in [AGENTS_TEMP, TESTS_TEMP] {
                fs::create_dir_all(home.join(temp))
                    .with_context(|| format!("cannot create {}", home.display()))?;
            }
            task.workspace.copy_to(&home.join(WORKSPACE))
        })
        .await
    }

    /// Runs the agent, unless it is cut short. None of its processes is left afterwards.
    async fn solve(&mut self, record: &Path) -> Result<Option<Solved>> {
        let runner = self.runner;
        let pool = &runner.lab.arms[self.job.arm].workers;
        let mut worker = pool.take(&runner.lab.launcher).await.context("the arm cannot start again")?;
        let limits = self.task.limits;
        let assignment = Assignment {
            site: self.site(pool, AGENTS_TEMP)?,
            instruction: self.task.instruction.clone(),
            limits,
            logs: record.join(Folder::SESSIONS),
            has_budget: runner.budget.is_set(),
        };
        let started = Instant::now();
        let deadline = Duration::from_secs(limits.max_seconds.get().into()) + GRACE;
        let ended = tokio::select! {
            ended = timeout(deadline, self.follow(&mut worker, assignment)) => ended,
            () = runner.interrupted() => Ok(Ok(None)),
        };
        let duration_ms = started.elapsed().as_millis() as u64;
        let solved = match ended {
            Ok(Ok(solved)) => solved,
            Ok(Err(error)) => Some(Solved { duration_ms, ..unsolved(&error) }),
            Err(_) => {
                let reason =
                    Some(format!("the agent hung past its limit of {} s (max_seconds)", limits.max_seconds));
                Some(Solved { outcome: Outcome::Limit, reason, duration_ms, ..Solved::default() })
            }
        };

        for warning in worker.take_warnings() {
            runner.progress.borrow_mut().warn(format!("dsh: {}: {warning}", self.job.id.arm));
        }
        tree::remove(&worker.storage)?;
        if solved.as_ref().is_some_and(|solved| solved.is_clean) {
            pool.put_back(worker);
        } else {
            worker.stop().await;
            self.clean_up().await?;
        }
        let has_changed = solved.as_ref().is_some_and(|solved| solved.has_changed);
        ensure!(!has_changed, "the arm's settings have changed since the evaluation began");
        Ok(solved)
    }

    /// Gives none if the budget lets the agent go no further.
    async fn follow(&mut self, worker: &mut Worker, assignment: Assignment) -> Result<Option<Solved>> {
        worker.send(&Request::Solve(assignment)).await?;
        loop {
            match worker.receive().await? {
                Reply::Used(used) => {
                    self.used = used;
                    self.runner.record(&self.used)?;
                }
                Reply::MayProceed if self.runner.may_spend(&self.used) => {
                    worker.send(&Request::Proceed).await?
                }
                Reply::MayProceed => return Ok(None),
                Reply::Solved(solved) => {
                    // This run is whole either way, but the next must not begin if its cost was unknown.
                    self.runner.may_spend(&self.used);
                    return Ok(Some(solved));
                }
                _ => bail!("the arm's process answers out of turn"),
            }
        }
    }

    /// Adds the tests and runs them. Gives none after Ctrl+C, and an inner error if only this run is spoilt.
    async fn test(&self) -> Result<Option<Result<Tested>>> {
        let task = Arc::clone(&self.task);
        let copy = self.home.join(WORKSPACE);
        blocking(move || task.add_tests(&copy)).await?;

        let lab = self.runner.lab;
        let mut worker = lab.graders.take(&lab.launcher).await.context("the tests cannot be run")?;
        let seconds = self.task.limits.test_seconds.get();
        let request = Request::Test { site: self.site(&lab.graders, TESTS_TEMP)?, seconds };
        let testing = async {
            match worker.ask(&request, Duration::from_secs(seconds.into()) + GRACE).await? {
                Reply::Tested(tested) => Ok(tested),
                _ => bail!("their process answers out of turn"),
            }
        };
        let tested = tokio::select! {
            tested = testing => Some(tested),
            () = self.runner.interrupted() => None,
        };
        if matches!(tested, Some(Ok(_))) {
            lab.graders.put_back(worker);
        } else {
            worker.stop().await;
        }
        Ok(tested)
    }

    fn site(&self, pool: &Pool, temp: &str) -> Result<Site> {
        // They are listed anew each time, since another shard may have begun meanwhile.
        let mut hidden = hidden::runs_of_results(&self.runner.host.environment().folders.data)?;
        hidden.push(self.runner.folder.path().join(Folder::RUNS));
        hidden.extend_from_slice(&self.runner.lab.hidden);
        let enclosure =
            Enclosure { folder: self.home.join(WORKSPACE), temp: self.home.join(temp), hidden, sealed: true };
        Ok(Site { enclosure, is_unconfined: pool.unconfined.is_some() })
    }

    /// Removes what plugins have kept for the run's sessions, where its worker may not have done so.
    async fn clean_up(&self) -> Result<()> {
        clean_up_after(self.runner.host, self.runner.folder.sessions(&self.job.id)?).await
    }
}

/// What a worker's failure means. A crash is the arm's fault, and all else the machine's.
fn unsolved(error: &anyhow::Error) -> Solved {
    match error.downcast_ref::<Crash>() {
        Some(crash) if !crash.is_from_outside() => {
            Solved { reason: Some(format!("the agent crashed: {crash}")), ..Solved::default() }
        }
        _ => Solved { error: Some(format!("{error:#}")), ..Solved::default() },
    }
}

/// `limit` is why the agent stopped early, if it did.
fn verdict(limit: Option<String>, failure: Option<String>) -> (Status, Option<String>) {
    match (limit, failure) {
        (_, None) => (Status::Passed, None),
        (Some(limit), Some(failure)) => (Status::Failed, Some(format!("{limit}; {failure}"))),
        (None, failure) => (Status::Failed, failure),
    }
}
