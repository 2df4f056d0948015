//! `branches`: trying something on a copy of a session, and keeping it only if it is good.
//!
//! A branch is a nested session. It has the conversation so far and a private copy of the workspace, and spends
//! from its parent's budget. Each call is made in the parent's [context](crate::CallContext).

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::changes::ChangedFile;
use crate::events::UserMessage;
use crate::turn::TurnResult;

dsh_sdk::contract! {
    /// The branches of the call's session. They run side by side.
    service Branches = "branches" {
        "open": Open => Branch;
        "run": Run => TurnResult;
        "exec": Exec => Executed;
        "diff": Diff => Difference;
        "adopt": Adopt => Adopted;
        "discard": Discard => ();
    }
}

/// The fault for a branch that the call's session does not have, or no longer has.
pub const NOT_FOUND: &str = "not_found";
/// The fault for an [`Adopt`] that would overwrite a change that the parent's workspace has had since.
pub const CONFLICT: &str = "conflict";

/// Opens a branch. One that is opened in a turn is discarded at that turn's end, and any other when its parent closes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Open {
    /// A few words for the user, such as `attempt 2`.
    pub description: String,
    /// The [name](crate::turn::LoopChoice) of its loop; by default, the parent's. A loop that opens branches must
    /// name another one than itself.
    #[serde(rename = "loop", skip_serializing_if = "Option::is_none")]
    pub loop_name: Option<String>,
}

/// An open branch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Branch {
    /// The id of its session, by which the other requests name it.
    pub session: String,
    /// Its copy of the parent's folder.
    pub cwd: PathBuf,
}

/// Runs a turn in a branch. Cancelling the call cancels it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// The branch's session.
    pub branch: String,
    /// What starts the turn. Without it, the model goes on from the conversation as it stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<UserMessage>,
}

/// Runs a shell command in a branch's folder, in its sandbox. The model is not told of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Exec {
    /// The branch's session.
    pub branch: String,
    /// The command.
    pub command: String,
    /// How long it may take; by default, 10 minutes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
}

/// How an [`Exec`] ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Executed {
    /// Its exit code; none if a signal or the time-out ended it.
    pub code: Option<i32>,
    /// The end of what it printed, on stdout and stderr, with secrets hidden as in a tool's result.
    pub output: String,
}

/// Asks what has become of a branch's files since it was opened.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Diff {
    /// The branch's session.
    pub branch: String,
}

/// What an [`Adopt`] would bring.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Difference {
    /// The files, by their paths from the branch's folder.
    pub files: Vec<ChangedFile>,
    /// A unified diff, or the start of a long one, with secrets hidden as in a tool's result.
    pub text: String,
}

/// Brings a branch's files and messages to the parent, all or none, and ends the branch. Between the parent's turns
/// it is a turn of its own. So `/rewind` undoes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Adopt {
    /// The branch's session. It must not be in a turn.
    pub branch: String,
    /// Why it is the one, for the user.
    pub reason: String,
    /// Whether it goes on despite a [conflict](CONFLICT). The parent's version of such a path stays, and the branch's
    /// is put in a new folder of the workspace.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keep_both: bool,
}

/// What an [`Adopt`] has brought.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Adopted {
    /// The files that have changed, by their paths from the parent's folder.
    pub files: Vec<PathBuf>,
    /// How the branch's last turn ended.
    pub result: TurnResult,
    /// If [both were kept](Adopt::keep_both) of any path, a sentence for the user that says which, and where.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflicts: Option<String>,
}

/// Cancels a branch and removes its files. Its log stays.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Discard {
    /// The branch's session.
    pub branch: String,
    /// Why, for the user.
    pub reason: String,
}

/// `branch.end`, in the parent's log. The branch began there with a [`SubagentStart`](crate::subagents::SubagentStart).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BranchEnd {
    /// The branch's session.
    pub session: String,
    /// The description that it was opened with.
    pub description: String,
    /// Whether it was adopted, and not discarded.
    pub adopted: bool,
    /// Why.
    pub reason: String,
    /// How many files it has brought.
    pub files: usize,
}
