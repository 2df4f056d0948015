//! `loop`: drives one turn.
//!
//! `agents` logs the turn's start, its first message and its end, and gives a result to every call
//! that is left without one. `prompt`, `llm` and `tools` log their own work and run their hooks. So
//! a loop only decides what happens next.

use serde::{Deserialize, Serialize};

use crate::events::Outcome;

dsh_sdk::contract! {
    /// The agent loop. Only `agents` calls it.
    service Loop = "loop" {
        "turn": Turn => TurnResult;
    }
}

/// Runs the turn of the call's [context](crate::CallContext). A fault fails the turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Turn {}

/// How a turn ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnResult {
    /// The outcome.
    pub outcome: Outcome,
    /// The model's answer, or as much of it as there is.
    pub answer: String,
    /// Why it ended, unless it is done.
    pub reason: Option<String>,
}

impl TurnResult {
    /// A turn that ended with an answer.
    pub fn done(answer: String) -> Self {
        Self { outcome: Outcome::Done, answer, reason: None }
    }

    /// A turn that ended without one.
    pub fn ended(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self { outcome, answer: String::new(), reason: Some(reason.into()) }
    }
}
