//! `user`: asking the person at a front end, for an approval or an answer.

use dsh_sdk::{Client, Entry, Fault};
use serde::{Deserialize, Serialize};

use crate::CallContext;
use crate::tools::Waiting;

dsh_sdk::contract! {
    /// The front ends that have a person to ask, each for one session or for all. They put one question
    /// at a time, and withdraw one whose call is cancelled.
    point Users<()> = "user" {
        "ask": Ask => Answer;
    }
}

/// A question. Its texts may come from a model, so a front end shows them as text and leaves none out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ask {
    /// The question itself.
    pub title: String,
    /// What it is about.
    pub details: Vec<Detail>,
    /// The answers on offer.
    pub choices: Vec<Choice>,
    /// Whether several may be chosen.
    pub multiple: bool,
    /// Whether the user may answer in their own words. To an approval, those are a no with a note.
    pub free_text: bool,
    /// Whether it is an approval. Its choices are then among [`ONCE`], [`ALWAYS`] and [`NO`], and nothing
    /// that was typed before it was shown may answer it.
    pub approval: bool,
}

impl Ask {
    /// Whether these are among its choices, and only one unless it takes several.
    pub fn admits(&self, chosen: &[String]) -> bool {
        let is_offered = |value: &String| self.choices.iter().any(|choice| choice.value == *value);
        chosen.iter().all(is_offered) && (self.multiple || chosen.len() <= 1)
    }
}

/// The choice that approves one call.
pub const ONCE: &str = "once";
/// The choice that approves a call and saves a rule for its like.
pub const ALWAYS: &str = "always";
/// The choice that refuses a call.
pub const NO: &str = "no";

/// Something to show with a question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    /// How to show it.
    pub kind: DetailKind,
    /// The text.
    pub text: String,
}

/// How a [`Detail`] is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DetailKind {
    /// A shell command.
    Command,
    /// A unified diff.
    Diff,
    /// Markdown, such as a plan.
    Markdown,
    /// Plain text. A kind from a later version reads as this.
    #[default]
    #[serde(other)]
    Text,
}

/// One thing that a user can pick.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    /// What an answer or a completion gives.
    pub value: String,
    /// What it means.
    pub description: String,
}

impl Choice {
    /// A choice.
    pub fn new(value: impl Into<String>, description: impl Into<String>) -> Self {
        Self { value: value.into(), description: description.into() }
    }
}

/// What the user said. The default is that they dismissed the question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    /// The values of their choices.
    pub chosen: Vec<String>,
    /// Their own words.
    pub text: Option<String>,
}

/// Whom to ask in the running handler's session; none if nobody is there. One for that session comes
/// before one for all.
pub async fn find(client: &Client) -> Result<Option<Entry<Users>>, Fault> {
    let users = client.list::<Users>(CallContext::try_current()?.session.as_deref()).await?;
    Ok(users.into_iter().min_by_key(|user| user.scope.is_none()))
}

/// Puts a question to `user`. The wait for the answer is not counted as the work of the tool call that asks.
pub async fn ask(client: &Client, user: &Entry<Users>, question: Ask) -> Result<Answer, Fault> {
    // Its reply is of no use: the question is put even if `tools` is away.
    let _waiting = client.stream(Waiting {});
    user.call(question).await
}
