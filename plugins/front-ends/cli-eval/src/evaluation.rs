//! An evaluation from start to end: the checks before anything is spent, the runs, and the report.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use dsh_eval_results::Report;
use dsh_eval_results::format::{FORMAT, Plan, Run, Status};
use dsh_front_end::terminal::{note, printable_line};
use dsh_front_end::{FAILED, FrontEnd, INTERRUPTED};
use dsh_sdk::control::Invocation;
use dsh_sdk::{Host, blocking};
use dsh_services::events::now;
use dsh_services::sandbox::Enclosure;
use dsh_text::count;
use futures_util::future::try_join_all;

use crate::args::Options;
use crate::arms::{self, Arm};
use crate::ledger::Ledger;
use crate::pool::{Launcher, Pool};
use crate::progress::Progress;
use crate::protocol::{Role, Site};
use crate::runner::{Runner, Stop};
use crate::schedule::{self, Job};
use crate::scratch::Scratch;
use crate::tasks::{self, Task};
use crate::{hidden, report, result};

/// All that the runs need, checked and started.
pub struct Lab {
    pub tasks_folder: PathBuf,
    pub tasks: Vec<Arc<Task>>,
    pub arms: Vec<Arm>,
    pub graders: Pool,
    /// The places where the tests could be found.
    pub hidden: Vec<PathBuf>,
    /// It is last, so that the workers have gone before their folders do.
    pub launcher: Launcher,
}

pub async fn run(front: &FrontEnd, invocation: Invocation, options: Options) -> Result<u8> {
    let host = &front.host;
    // Whatever is wrong so far lies in what the user has given, even if it is an I/O error.
    let as_usage_error = |error| anyhow!("{error:#}");
    let lab = Lab::set_up(host, invocation, &options).await.map_err(as_usage_error)?;
    let plan = lab.plan(options.repeat)?;
    let data = &host.environment().folders.data;
    let path = options.out.clone().unwrap_or_else(|| result::usual_path(data, &plan, options.shard));
    let _lock = result::lock(&path).map_err(as_usage_error)?;
    let folder = result::open(&path, &plan, options.fresh).map_err(as_usage_error)?;
    folder.note(data)?;

    let stored = folder.runs()?;
    let jobs = schedule::jobs(&plan, options.shard);
    let (done, queue) = sort_out(&jobs, &stored);
    arms::introduce(&lab.arms);
    let size = format!("{}, {} to do", count(jobs.len(), "run"), queue.len());
    note(&printable_line(&format!("dsh: {size}; the result is in {}", folder.path().display())));

    let ledger = Ledger::open(folder.path(), &stored)?;
    let progress = Progress::new(host.environment(), jobs.len(), &done);
    let runner = Runner::new(host, &lab, &folder, options.budget, ledger, progress);
    let stop = runner.run(queue, options.jobs, front.next_interrupt()).await;
    lab.stop().await;

    let stored = folder.runs()?;
    let left = sort_out(&jobs, &stored).1.len();
    let discarded = runner.ledger.borrow().apart_from(&stored);
    report::print(&Report::new(&plan, stored), discarded, options.json)?;
    Ok(conclude(stop, left))
}

/// How the jobs that are done have ended, and the jobs that are still to do.
fn sort_out<'a>(jobs: &'a [Job], stored: &[Run]) -> (Vec<Status>, Vec<&'a Job>) {
    let statuses: HashMap<_, _> = stored.iter().map(|run| (run.id(), run.status)).collect();
    let mut done = Vec::new();
    let mut untried = Vec::new();
    let mut errors = Vec::new();
    for job in jobs {
        match statuses.get(&job.id) {
            None => untried.push(job),
            Some(Status::Error) => errors.push(job),
            Some(status) => done.push(*status),
        }
    }
    // Errors come last, since some that never go away could otherwise stop every resume.
    untried.extend(errors);
    (done, untried)
}

/// Says how to go on if runs are `left`, and gives the exit code.
fn conclude(stop: Option<Stop>, left: usize) -> u8 {
    if left == 0 {
        return 0;
    }
    let (cause, advice) = match &stop {
        Some(Stop::Interrupt) => ("interrupted", "Run the same command again to go on"),
        Some(Stop::Budget(cause)) => (cause.as_str(), "Run the same command with a larger budget to go on"),
        Some(Stop::Failure(cause)) => (cause.as_str(), "Mend that, and run the same command again"),
        None => ("there were errors", "Run the same command again to retry"),
    };
    note(&printable_line(&format!("dsh: {cause}")));
    note(&format!("dsh: {} left. {advice}", count(left, "run")));
    if matches!(stop, Some(Stop::Interrupt)) { INTERRUPTED } else { FAILED }
}

impl Lab {
    async fn set_up(host: &Host, invocation: Invocation, options: &Options) -> Result<Self> {
        let tasks_folder = dunce::canonicalize(&options.tasks)
            .with_context(|| format!("cannot read the tasks in {}", options.tasks.display()))?;
        let named_arms = arms::name_all(&options.arms)?;
        let (tasks, hidden) = read_tasks(&tasks_folder, options).await?;
        let launcher = Launcher::new(host, invocation, Scratch::create(host, options.keep)?).await?;

        let script = dunce::canonicalize(tasks[0].folder.join(tasks::SCRIPT))?;
        let start_pool = async |role, layer| {
            let site = empty_site(&launcher.scratch, &hidden)?;
            let pool = Pool::start(&launcher, role, layer, site, script.clone()).await?;
            if let Some(why) = pool.unconfined.as_ref().filter(|_| !options.unconfined) {
                bail!(
                    "nothing would keep its commands from the tests and from your files ({why}). Pass --unconfined \
                     to accept that"
                );
            }
            anyhow::Ok(pool)
        };
        let start_arm = async |(name, file): (String, _)| {
            let started = start_pool(Role::Agent, file).await;
            let workers = started.with_context(|| format!("the arm {name:?} cannot be used"))?;
            Arm::new(name, workers)
        };
        let starting_arms = try_join_all(named_arms.into_iter().map(start_arm));
        let (arms, graders) = tokio::join!(starting_arms, start_pool(Role::Grader, None));
        let arms = arms?;
        let graders = graders.context("the tests cannot be run")?;

        for arm in &arms {
            if options.budget.usd.is_some() {
                arm.ensure_priced("--max-cost")?;
            }
            if let Some(task) = tasks.iter().find(|task| task.limits.max_cost.is_some()) {
                arm.ensure_priced(&format!("the `max_cost` of the task {:?}", task.named.name))?;
            }
        }
        let tasks = tasks.into_iter().map(Arc::new).collect();
        Ok(Self { tasks_folder, tasks, arms, graders, hidden, launcher })
    }

    fn plan(&self, repeat: u32) -> Result<Plan> {
        let plan = Plan {
            format: FORMAT,
            created: now(),
            tasks_folder: self.tasks_folder.clone(),
            tasks: self.tasks.iter().map(|task| task.named.clone()).collect(),
            arms: self.arms.iter().map(|arm| arm.named.clone()).collect(),
            repeat,
        };
        plan.check().context("this evaluation cannot be done")?;
        Ok(plan)
    }

    async fn stop(&self) {
        let pools = self.arms.iter().map(|arm| &arm.workers).chain([&self.graders]);
        futures_util::future::join_all(pools.map(Pool::stop)).await;
    }
}

/// The tasks, and the places where their tests could be found.
async fn read_tasks(folder: &Path, options: &Options) -> Result<(Vec<Task>, Vec<PathBuf>)> {
    let folder = folder.to_owned();
    let patterns = options.patterns.clone();
    blocking(move || {
        let tasks = tasks::read_all(&folder, &patterns)?;
        let hidden = hidden::places_of_tests(&folder, &tasks)?;
        Ok((tasks, hidden))
    })
    .await
}

fn empty_site(scratch: &Scratch, hidden: &[PathBuf]) -> Result<Site> {
    let folder = scratch.new_path();
    let temp = scratch.new_path();
    fs::create_dir(&folder)?;
    fs::create_dir(&temp)?;
    Ok(Site {
        enclosure: Enclosure { folder, temp, hidden: hidden.to_vec(), sealed: true },
        is_unconfined: false,
    })
}
