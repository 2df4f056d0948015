//! Which runs a shard has, and in which order they are done.

use std::fmt;

use dsh_eval_results::RunId;
use dsh_eval_results::format::Plan;

/// One of several parts of a plan.
#[derive(Clone, Copy)]
pub struct Shard {
    /// From 1.
    number: usize,
    count: usize,
}

impl Shard {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let read = |(number, count): (&str, &str)| {
            Some(Self { number: number.parse().ok()?, count: count.parse().ok()? })
        };
        let shard = text.split_once('/').and_then(read).filter(|it| (1..=it.count).contains(&it.number));
        shard.ok_or("give I/N, with I from 1 to N, such as 1/4")
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "shard-{}-of-{}", self.number, self.count)
    }
}

/// A run, with the places of its task and its arm in the plan.
pub struct Job {
    pub id: RunId,
    pub task: usize,
    pub arm: usize,
}

/// The shard's runs, in order.
///
/// All arms do a task before any begins the next, and all tasks are done before any is repeated. So a result that is
/// cut short is still paired. The arms take turns at going first, and a higher `repeat` moves no run to another shard.
pub fn jobs(plan: &Plan, shard: Option<Shard>) -> Vec<Job> {
    let Shard { number, count } = shard.unwrap_or(Shard { number: 1, count: 1 });
    let rounds = (1..=plan.repeat).flat_map(|repeat| (0..plan.tasks.len()).map(move |task| (repeat, task)));
    let mut jobs = Vec::new();
    for (turn, (repeat, task)) in rounds.skip(number - 1).step_by(count).enumerate() {
        for offset in 0..plan.arms.len() {
            let arm = (turn + offset) % plan.arms.len();
            let id = RunId { task: plan.tasks[task].name.clone(), arm: plan.arms[arm].name.clone(), repeat };
            jobs.push(Job { id, task, arm });
        }
    }
    jobs
}

#[cfg(test)]
mod tests {
    use dsh_eval_results::format::Named;

    use super::*;

    #[test]
    fn fuzz_a_shard_has_whole_rounds_and_its_share_of_them() {
        let named = |name: &str| Named { name: name.to_owned(), ..Named::default() };
        let tasks = ["a", "b", "c"].map(named).to_vec();
        let plan = Plan { tasks, arms: ["x", "y"].map(named).to_vec(), repeat: 2, ..Plan::default() };
        dsh_fuzz::check(dsh_fuzz::text_like(&["1/4", "10/12", "2/18446744073709551615"]), |text| {
            let Ok(shard) = Shard::parse(&text) else { return };
            let rounds = (0..6).filter(|round| round % shard.count + 1 == shard.number).count();
            assert_eq!(jobs(&plan, Some(shard)).len(), rounds * 2);
        });
    }
}
