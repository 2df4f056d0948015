//! Pass rates and their differences, with 95% intervals.
//!
//! Repeats of a task are not independent, so the intervals are over tasks.
//!
//! - A pass rate p is the mean of the rates of T tasks. It has Wilson's interval for a sample of
//!   `T(T + 4) / (S / (p(1 − p)) + 4)`, where S is the sum of the rates' squared deviations. That size is at most the
//!   number of runs, and T at 0% and 100%. Wilson's interval holds less than 95% of the time where under one task is
//!   expected to pass, or to fail.
//! - A difference has the paired t interval over the tasks that both arms have passed or failed. One imagined win for
//!   each arm is added, so that a few tasks that agree prove nothing. An arm is better if the interval excludes 0.

use distrs::{Normal, StudentsT};

/// The quantile at the upper end of a two-sided 95% interval.
const QUANTILE: f64 = 0.975;
/// How many imagined tasks, whose repeats all agree, temper the spread that is measured between tasks.
const PRIOR_TASKS: f64 = 4.0;

/// How an arm did on one task, without its errors.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Score {
    /// The runs that passed.
    pub passed: u32,
    /// The runs that passed or failed.
    pub judged: u32,
}

impl Score {
    /// The share that passed, if any run was judged.
    pub fn rate(self) -> Option<f64> {
        (self.judged > 0).then(|| f64::from(self.passed) / f64::from(self.judged))
    }
}

/// A measured value, and the interval that has the true one 95% of the time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The mean over the tasks.
    pub value: f64,
    /// Its lower and upper bounds.
    pub interval: [f64; 2],
    /// How many tasks it rests on.
    pub tasks: usize,
}

/// The mean of the tasks' pass rates, with Wilson's interval at an effective sample size. None if no run was judged.
pub fn pass_rate(scores: &[Score]) -> Option<Estimate> {
    let rates: Vec<f64> = scores.iter().filter_map(|score| score.rate()).collect();
    let value = mean(&rates)?;
    let tasks = rates.len() as f64;
    let runs: f64 = scores.iter().map(|score| f64::from(score.judged)).sum();

    // A task whose repeats all agree is worth one observation. The less the tasks differ, the more each repeat adds.
    let largest_variance = value * (1.0 - value);
    let mut size = tasks;
    if largest_variance > 0.0 {
        // A few tasks can look alike by chance, so the imagined ones pull this towards 1.
        let variance_share =
            (squared_deviations(&rates, value) / largest_variance + PRIOR_TASKS) / (tasks + PRIOR_TASKS);
        size = (tasks / variance_share).min(runs);
    }
    Some(Estimate { value, interval: wilson(value, size), tasks: rates.len() })
}

/// The mean of `second`'s rate less `first`'s, over the tasks that both have judged, with a paired t interval.
///
/// Both list the same tasks in the same order. None if they have judged none in common.
pub fn difference(first: &[Score], second: &[Score]) -> Option<Estimate> {
    let pairs = first.iter().zip(second);
    let mut differences: Vec<f64> =
        pairs.filter_map(|(first, second)| Some(second.rate()? - first.rate()?)).collect();
    let value = mean(&differences)?;
    let tasks = differences.len();

    // Bonett and Price's adjustment: one imagined win for each side. Without it, tasks that agree give no width.
    differences.extend([1.0, -1.0]);
    let size = differences.len() as f64;
    let centre = mean(&differences)?;
    let variance = squared_deviations(&differences, centre) / (size - 1.0);
    let margin = StudentsT::ppf(QUANTILE, size - 1.0) * (variance / size).sqrt();
    Some(Estimate { value, interval: [(centre - margin).max(-1.0), (centre + margin).min(1.0)], tasks })
}

fn wilson(rate: f64, size: f64) -> [f64; 2] {
    let z = Normal::ppf(QUANTILE, 0.0, 1.0);
    let centre = (size * rate + z * z / 2.0) / (size + z * z);
    let margin = z * (size * rate * (1.0 - rate) + z * z / 4.0).sqrt() / (size + z * z);
    // Rounding must not put a rate of 0 or 1 outside its own interval.
    [(centre - margin).clamp(0.0, rate), (centre + margin).clamp(rate, 1.0)]
}

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

fn squared_deviations(values: &[f64], centre: f64) -> f64 {
    values.iter().map(|value| (value - centre).powi(2)).sum()
}
