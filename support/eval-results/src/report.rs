//! What a result's runs add up to.

use std::collections::HashMap;

use dsh_services::content::Usage;
use serde::Serialize;

use crate::format::{Plan, Run, Status};
use crate::statistics::{self, Score};
use crate::{RunId, text};

/// The report of a result. It serialises to the form of `--json`, and displays as lines that are safe for a terminal.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The names of the tasks.
    pub tasks: Vec<String>,
    /// How often each arm is to do each task.
    pub repeat: u32,
    /// The arms, in the plan's order.
    pub arms: Vec<Arm>,
    /// Each arm against each later one.
    pub pairs: Vec<Pair>,
    /// The finished runs, in the plan's order.
    pub runs: Vec<Run>,
    /// The runs that have not finished.
    pub missing: Vec<RunId>,
    /// How many runs a merge left out, because it had them already.
    pub duplicates: usize,
}

/// How one arm did. Counts, tokens, cost and times are totals over its finished runs, errors included.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Arm {
    /// Its name.
    pub name: String,
    /// Its finished runs.
    pub runs: usize,
    /// Those that passed.
    pub passed: usize,
    /// Those that failed.
    pub failed: usize,
    /// Those that were errors, which the pass rate leaves out.
    pub errors: usize,
    /// The tasks with a run that passed or failed.
    pub tasks: usize,
    /// The mean of those tasks' pass rates, from 0 to 1; none if there are none.
    pub pass_rate: Option<f64>,
    /// Its 95% interval.
    pub interval: Option<[f64; 2]>,
    /// The model requests that were answered.
    pub steps: u64,
    /// Their tokens.
    pub usage: Usage,
    /// Their cost in dollars; none if that of any run is unknown.
    pub cost_usd: Option<f64>,
    /// How long the agent worked.
    pub duration_ms: u64,
    /// How long the tests ran.
    pub tests_ms: u64,
}

/// Two arms, compared on the tasks for which each has a run that passed or failed.
#[derive(Clone, Debug, Serialize)]
pub struct Pair {
    /// The earlier arm.
    pub first: String,
    /// The later arm.
    pub second: String,
    /// How many such tasks there are.
    pub tasks: usize,
    /// The second's pass rate less the first's, from -1 to 1; none without such tasks.
    pub difference: Option<f64>,
    /// Its 95% interval.
    pub interval: Option<[f64; 2]>,
    /// The better arm; none unless the interval excludes 0.
    pub better: Option<String>,
    /// The same, as a sentence.
    pub verdict: String,
}

impl Report {
    /// Adds up `runs`, which may be in any order. Those that are not in the plan are left out.
    pub fn new(plan: &Plan, runs: Vec<Run>) -> Self {
        let mut finished: HashMap<RunId, Run> = runs.into_iter().map(|run| (run.id(), run)).collect();
        let mut runs = Vec::new();
        let mut missing = Vec::new();
        for id in plan.run_ids() {
            match finished.remove(&id) {
                Some(run) => runs.push(run),
                None => missing.push(id),
            }
        }

        let tasks: Vec<String> = plan.tasks.iter().map(|task| task.name.clone()).collect();
        let mut arms = Vec::new();
        let mut scores = Vec::new();
        for arm in &plan.arms {
            let own: Vec<&Run> = runs.iter().filter(|run| run.arm == arm.name).collect();
            let own_scores = score_tasks(&tasks, &own);
            arms.push(Arm::new(&arm.name, &own, &own_scores));
            scores.push(own_scores);
        }

        let mut pairs = Vec::new();
        for first in 0..arms.len() {
            for second in first + 1..arms.len() {
                let estimate = statistics::difference(&scores[first], &scores[second]);
                pairs.push(Pair::new(&arms[first].name, &arms[second].name, estimate));
            }
        }
        Self { tasks, repeat: plan.repeat, arms, pairs, runs, missing, duplicates: 0 }
    }
}

/// The score of one arm's runs on each of `tasks`.
fn score_tasks(tasks: &[String], runs: &[&Run]) -> Vec<Score> {
    let mut scores: HashMap<&str, Score> = HashMap::new();
    for run in runs.iter().filter(|run| run.status != Status::Error) {
        let score = scores.entry(&run.task).or_default();
        score.judged += 1;
        score.passed += u32::from(run.status == Status::Passed);
    }
    tasks.iter().map(|task| scores.get(task.as_str()).copied().unwrap_or_default()).collect()
}

impl Arm {
    fn new(name: &str, runs: &[&Run], scores: &[Score]) -> Self {
        let estimate = statistics::pass_rate(scores);
        let mut arm = Self {
            name: name.to_owned(),
            runs: runs.len(),
            tasks: estimate.map_or(0, |estimate| estimate.tasks),
            pass_rate: estimate.map(|estimate| estimate.value),
            interval: estimate.map(|estimate| estimate.interval),
            cost_usd: Some(0.0),
            ..Self::default()
        };
        for run in runs {
            match run.status {
                Status::Passed => arm.passed += 1,
                Status::Failed => arm.failed += 1,
                Status::Error => arm.errors += 1,
            }
            arm.steps = arm.steps.saturating_add(run.steps);
            arm.usage.add(&run.usage);
            arm.cost_usd = arm.cost_usd.zip(run.cost_usd).map(|(total, cost)| total + cost);
            arm.duration_ms = arm.duration_ms.saturating_add(run.duration_ms);
            arm.tests_ms = arm.tests_ms.saturating_add(run.tests_ms);
        }
        // Rounded far below any price, so that 0.0003 three times is 0.0009.
        arm.cost_usd = arm.cost_usd.map(|total| (total * 1e12).round() / 1e12);
        arm
    }
}

impl Pair {
    fn new(first: &str, second: &str, estimate: Option<statistics::Estimate>) -> Self {
        let interval = estimate.map(|estimate| estimate.interval);
        let better = match interval {
            Some([low, _]) if low > 0.0 => Some(second),
            Some([_, high]) if high < 0.0 => Some(first),
            _ => None,
        };
        let mut pair = Self {
            first: first.to_owned(),
            second: second.to_owned(),
            tasks: estimate.map_or(0, |estimate| estimate.tasks),
            difference: estimate.map(|estimate| estimate.value),
            interval,
            better: better.map(str::to_owned),
            verdict: String::new(),
        };
        pair.verdict = text::verdict(&pair);
        pair
    }
}
