//! `loop`: drives one turn.
//!
//! `agents` logs the turn's start, its first message and its end, and gives a result to every call
//! that is left without one. `prompt`, `llm` and `tools` log their own work and run their hooks. So
//! a loop only decides what happens next.

use serde::{Deserialize, Serialize};

use crate::events::{Outcome, UserMessage};

dsh_sdk::contract! {
    /// The agent loop. Only `agents` calls it.
    service Loop = "loop" {
        "turn": Turn => TurnResult;
    }
}

/// Runs the turn of the call's [context](crate::CallContext). A fault fails the turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Turn {}

/// `loop.choice`: the loop of a session, and of the sessions that are nested in it and choose none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoopChoice {
    /// The name of a loop's plugin, such as `loop-reflect`, or the id of a row that has one.
    pub name: String,
    /// Whether it only records the choice of a session around this one. It counts while that one is not open.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inherited: bool,
}

dsh_sdk::contract! {
    /// What can drive one turn in the place of the loop, when it is named in an [`Act`](crate::agents::Act).
    point Actions<()> = "turn.action" {
        "perform": Perform => TurnResult;
    }
}

/// Drives the turn of the call's context. A fault fails the turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Perform {}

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

dsh_sdk::contract! {
    /// Hooks at a turn's start, once its first message is in the log. The turn waits for them. One that
    /// fails is skipped, but fails the turn if its row is required.
    point BeforeTurn<()> = "turn.before" {
        "before": Begin => ();
    }
}

/// Shows a hook the turn of the call's context, before the loop has it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Begin {}

dsh_sdk::contract! {
    /// Hooks at the end of a turn that was neither cancelled nor halted. The turn lasts until they have
    /// answered. One that fails is skipped, but fails the turn if its row is required.
    point AfterTurn<()> = "turn.after" {
        "after": Ending => Sequel;
    }
}

/// Shows a hook how the turn of the call's context is about to end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ending {
    /// What the loop gave.
    pub result: TurnResult,
    /// 0 for a turn that somebody started, 1 for its sequel, and so on.
    pub round: u32,
    /// Whether an earlier hook has asked for a sequel.
    pub continues: bool,
}

/// A hook's answer. The default lets the work end. Nothing else bounds sequels, so each hook must.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sequel {
    /// Starts another turn at once, ahead of the queued ones, with the messages of all hooks.
    pub message: Option<UserMessage>,
}
