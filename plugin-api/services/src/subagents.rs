//! `subagents`: handing a task to another agent, and the providers that are such agents.

use serde::{Deserialize, Serialize};

use crate::llm::Overrides;
use crate::turn::TurnResult;

dsh_sdk::contract! {
    /// Runs subagents for the call's session, within its limits on their number and depth.
    service Subagents = "subagents" {
        "delegate": Delegate => Report;
        "available": Available => bool;
    }
}

/// The fault for a session that is nested too deep to have subagents.
pub const TOO_DEEP: &str = "too_deep";

/// Asks whether the call's session may have subagents, or is nested too deep.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Available {}

/// Runs a subagent to its end, as soon as there is room for one. Cancelling the call cancels it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Delegate {
    /// The provider's name; by default, the first.
    pub provider: Option<String>,
    /// What it is to do.
    pub task: Task,
    /// Whether it gets a git [worktree](crate::worktrees) of its own. Its answer then says where the work is.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub worktree: bool,
}

dsh_sdk::contract! {
    /// The kinds of agent that can take a task. None may allow it more than the call's session has, and
    /// a call that is cancelled ends all that it began.
    point Providers<Provider> = "subagent.provider" {
        "run": Task => Report;
    }
}

/// What a provider says about itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provider {
    /// What it is, in a few words for the model.
    pub description: String,
}

/// The prompt, tools and model of a kind of subagent. It can only narrow what the parent has.
///
/// A tool is named as dsh or Claude Code names it, in any case. A name may end in `*`, and `mcp__SERVER` stands
/// for all of that server's tools.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Role {
    /// Replaces the start of the system prompt, unless it is empty.
    pub prompt: String,
    /// The only tools that it may have; by default, those of any subagent.
    pub tools: Option<Vec<String>>,
    /// The tools that it may not have.
    pub denied_tools: Vec<String>,
    /// A model, or an alias such as `sonnet`. It counts only if the subagent's route has it.
    pub model: Option<String>,
}

/// A subagent's task. It is nested under the `parent` of the call's context.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    /// A few words for the user.
    pub description: String,
    /// What kind of agent it is to be. Only the provider `dsh` takes one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// What the subagent is told.
    pub prompt: String,
    /// Whether it begins with the conversation of the call's session. Only the provider `dsh` can do that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub history: bool,
    /// Its route or model, where the provider lets one be chosen.
    pub overrides: Overrides,
}

/// How a subagent's work ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// Its outcome and its answer.
    pub result: TurnResult,
    /// Its session, if it had one in dsh.
    pub session: Option<String>,
}

/// `subagent.start`, in the parent's log: a nested session has been opened for the event that this is under.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SubagentStart {
    /// The nested session.
    pub session: String,
    /// A few words on its task, or its name.
    pub description: String,
    /// Whether it is a [branch](crate::branches), which changes none of this session's files unless it is adopted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub branch: bool,
}
