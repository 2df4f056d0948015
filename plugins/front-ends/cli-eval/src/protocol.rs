//! What the command and a worker say to each other, as lines of JSON on the worker's stdin and stdout.

use std::path::PathBuf;

use dsh_sdk::control::Composition;
use dsh_services::cost::Spending;
use dsh_services::events::Outcome;
use dsh_services::llm::Route;
use dsh_services::sandbox::Enclosure;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::tasks::Limits;

/// What a worker is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It runs an arm's agent.
    Agent,
    /// It runs the tests. It has no arm, so no arm can change a verdict.
    Grader,
}

impl Role {
    pub const ALL: [Self; 2] = [Self::Agent, Self::Grader];

    /// The argument that makes `dsh eval` such a worker.
    pub fn flag(self) -> &'static str {
        match self {
            Self::Agent => "--worker=agent",
            Self::Grader => "--worker=grader",
        }
    }
}

/// To a worker. The end of its stdin stops it, whatever it is doing.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Make sure that the arm gets what it has chosen, given the dump of the config without it. The reply is
    /// [`Reply::Checked`].
    CheckChoices { without_arm: Value },
    /// Try whether a command can read `file`, which the site hides. The reply is [`Reply::Probed`].
    Probe { site: Site, file: PathBuf },
    /// Run the agent. The last reply is [`Reply::Solved`].
    Solve(Assignment),
    /// Run the tests. The reply is [`Reply::Tested`].
    Test { site: Site, seconds: u32 },
    /// The answer to a [`Reply::MayProceed`].
    Proceed,
}

/// Where a session works.
#[derive(Serialize, Deserialize)]
pub struct Site {
    pub enclosure: Enclosure,
    /// Whether the sandbox cannot hold it, and the user has accepted that.
    pub is_unconfined: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub site: Site,
    pub instruction: String,
    pub limits: Limits,
    /// The folder for the sessions' logs.
    pub logs: PathBuf,
    /// Whether each model request must wait for a [`Request::Proceed`].
    pub has_budget: bool,
}

/// From a worker.
#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// It has started. This comes first.
    Ready(Box<Setup>),
    /// It could not start, or do what was asked.
    Error(String),
    Checked,
    /// Why it is not confined, if it is not.
    Probed(Option<String>),
    /// What the run has used so far.
    Used(Used),
    /// It is about to spend more.
    MayProceed,
    Solved(Solved),
    Tested(Tested),
}

/// What an arm comes to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Setup {
    pub composition: Composition,
    /// None if its loop does without `llm`.
    pub route: Option<Route>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Used {
    /// The run's own session; empty before it has one.
    pub session: String,
    pub steps: u64,
    pub spending: Spending,
    /// Whether a reply has come without its tokens.
    pub lacks_tokens: bool,
    /// Whether the cost of one is unknown.
    pub lacks_cost: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Solved {
    pub outcome: Outcome,
    pub reason: Option<String>,
    /// The failure with which a provider or the machine has spoilt the run.
    pub error: Option<String>,
    pub duration_ms: u64,
    /// Whether the worker has ended the agent's processes, and holds nothing of the run any more.
    pub is_clean: bool,
    /// Whether the settings of one of its rows have changed since it started.
    pub has_changed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Tested {
    /// Why they did not pass, if they did not.
    pub failure: Option<String>,
    /// The end of what they printed.
    pub output: String,
    pub duration_ms: u64,
}
