//! The files of a result's folder.
//!
//! ```text
//! eval.json                             the Plan
//! runs/TASK/ARM/N/run.json              a Run; it is written last, so a run without it has not finished
//! runs/TASK/ARM/N/sessions/ID.jsonl     the log of the run's session, and of each that is nested in it
//! runs/TASK/ARM/N/tests.txt             the end of what the tests printed
//! ```

use std::path::PathBuf;

use dsh_services::content::Usage;
use dsh_services::events::Outcome;
use serde::{Deserialize, Serialize};

/// The format that this version writes.
pub const FORMAT: u32 = 1;
/// Where results are kept unless the user names a folder, from dsh's data folder.
pub const FOLDER: &str = "evals";

/// What is to be run. Each shard has the whole plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The folder's [`FORMAT`].
    pub format: u32,
    /// When it was begun, in milliseconds since 1970.
    pub created: u64,
    /// The folder of the tasks, on the machine that began it.
    pub tasks_folder: PathBuf,
    /// The tasks, by name.
    pub tasks: Vec<Named>,
    /// The arms, in the order of the command line.
    pub arms: Vec<Named>,
    /// How often each arm does each task.
    pub repeat: u32,
}

/// A task or an arm.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Named {
    /// Its name, which is that of a folder in `runs`.
    pub name: String,
    /// Stands for all that it is made of, alike on every machine. Runs with another digest cannot be compared.
    pub digest: String,
}

/// One arm's attempt at one task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The task's name.
    pub task: String,
    /// The arm's name.
    pub arm: String,
    /// Which attempt it is, from 1.
    pub repeat: u32,
    /// What came of it.
    pub status: Status,
    /// How the agent's turn ended, if there was one.
    pub outcome: Option<Outcome>,
    /// Why it did not pass, in one line.
    pub reason: Option<String>,
    /// The id of its session, if it had one.
    pub session: Option<String>,
    /// The model requests that were answered, with those of nested sessions.
    pub steps: u64,
    /// Their tokens.
    pub usage: Usage,
    /// Their cost in dollars; none if that of any one is unknown.
    pub cost_usd: Option<f64>,
    /// How long the agent worked.
    pub duration_ms: u64,
    /// How long the tests ran.
    pub tests_ms: u64,
}

/// What came of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The tests passed.
    Passed,
    /// They did not.
    Failed,
    /// The provider or the machine failed, which says nothing about the arm. It is left out of the pass rate.
    Error,
}
