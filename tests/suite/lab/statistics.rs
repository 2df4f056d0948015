//! The intervals of an evaluation's report: against scipy, and against simulated arms whose true rates are known.

use std::io::Write;
use std::process::{Command, Stdio};

use dsh_eval_results::statistics::{Estimate, Score, difference, pass_rate};
use dsh_tests::repository;
use fastrand::Rng;
use serde_json::{Value, json};

/// Kinds of tasks, all as common, each with the chances that two arms pass it.
type Population = &'static [[f64; 2]];

const POPULATIONS: [Population; 6] = [
    // Each task is always or never passed, so repeats add nothing.
    &[[1.0, 1.0], [0.0, 0.0], [0.0, 1.0], [1.0, 1.0], [1.0, 0.0]],
    // All tasks are alike, so each repeat is worth a task.
    &[[0.5, 0.5]],
    &[[0.05, 0.1], [0.3, 0.6], [0.7, 0.8], [0.95, 1.0]],
    // Few tasks may all miss the one kind that is hard.
    &[[0.9, 1.0], [0.9, 1.0], [0.9, 1.0], [0.9, 1.0], [0.9, 1.0], [0.9, 1.0], [0.0, 0.0]],
    &[[0.0, 0.9], [0.1, 1.0], [0.0, 0.2]],
    &[[0.0, 0.0], [0.0, 0.0], [0.0, 0.0], [0.3, 0.1]],
];

fn simulate(rng: &mut Rng, population: Population, tasks: usize, repeat: u32) -> [Vec<Score>; 2] {
    let drawn: Vec<[f64; 2]> = (0..tasks).map(|_| population[rng.usize(..population.len())]).collect();
    let mut score = |chance: f64| {
        let passed = (0..repeat).filter(|_| rng.f64() < chance).count() as u32;
        Score { passed, judged: repeat }
    };
    [0, 1].map(|arm| drawn.iter().map(|chances| score(chances[arm])).collect())
}

fn covers(estimate: Option<Estimate>, truth: f64) -> bool {
    let Estimate { value, interval: [low, high], .. } = estimate.unwrap();
    assert!(low <= value && value <= high && low < high, "{estimate:?}");
    (low..=high).contains(&truth)
}

#[test]
fn the_intervals_hold_the_true_value_about_95_times_in_100() {
    const TRIALS: u32 = 1000;
    let mut rng = Rng::with_seed(1);
    let mut with_many_tasks = Vec::new();
    for population in POPULATIONS {
        let truth =
            |arm: usize| population.iter().map(|kind| kind[arm]).sum::<f64>() / population.len() as f64;
        for (tasks, repeat) in [(2, 5), (5, 1), (5, 10), (12, 1), (12, 3), (60, 1), (60, 3)] {
            let mut hits = [0, 0];
            for _ in 0..TRIALS {
                let [first, second] = simulate(&mut rng, population, tasks, repeat);
                hits[0] += u32::from(covers(pass_rate(&first), truth(0)));
                hits[1] += u32::from(covers(difference(&first, &second), truth(1) - truth(0)));
            }
            let [of_rate, of_difference] = hits.map(|hits| f64::from(hits) / f64::from(TRIALS));
            // Counts are whole numbers, so no interval has 95% everywhere. Wilson's has its known dip where less
            // than one task is expected to pass.
            let least = if truth(0) * (tasks as f64) < 1.0 { 0.8 } else { 0.9 };
            let case =
                format!("{of_rate} and {of_difference} for {tasks} tasks, {repeat} times, of {population:?}");
            assert!(of_rate >= least && of_difference >= 0.93, "{case}");
            if tasks == 60 {
                with_many_tasks.push([of_rate, of_difference]);
            }
        }
    }
    // Intervals that are always too wide would pass the check above.
    for kind in [0, 1] {
        let mean = with_many_tasks.iter().map(|both| both[kind]).sum::<f64>() / with_many_tasks.len() as f64;
        assert!((0.945..0.985).contains(&mean), "{mean}");
    }
}

#[test]
#[ignore = "needs Python with scipy; scripts/test-all runs it"]
fn needs_scipy_the_statistics_agree() {
    let mut rng = Rng::with_seed(2);
    let mut cases = Vec::new();
    let extremes: [Population; 2] = [&[[0.0, 1.0]], &[[1.0, 1.0]]];
    for population in POPULATIONS.into_iter().chain(extremes) {
        for (tasks, repeat) in [(1, 1), (1, 4), (2, 3), (3, 1), (12, 1), (12, 5), (164, 3), (1000, 1)] {
            let mut scores = simulate(&mut rng, population, tasks, repeat);
            // Errors leave some tasks with fewer runs, or none.
            for score in scores.iter_mut().flat_map(|arm| &mut arm[1..]).filter(|_| rng.u8(..10) == 0) {
                score.judged -= 1;
                score.passed = score.passed.min(score.judged);
            }
            let figures =
                |estimate: Option<Estimate>| estimate.map(|it| [it.value, it.interval[0], it.interval[1]]);
            let counts =
                |arm: &Vec<Score>| arm.iter().map(|it| json!([it.passed, it.judged])).collect::<Value>();
            cases.push(json!({
                "scores": scores.each_ref().map(counts),
                "rate": figures(pass_rate(&scores[0])),
                "difference": figures(difference(&scores[0], &scores[1])),
            }));
        }
    }

    let python = std::env::var("DSH_TEST_PYTHON").expect("DSH_TEST_PYTHON must name a Python that has scipy");
    let mut command = Command::new(python);
    command.arg(repository().join("tests/python/check_statistics.py"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(json!(cases).to_string().as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), format!("{} agree", cases.len()));
}
