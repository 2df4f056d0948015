//! The handle of a branch.

use std::path::{Path, PathBuf};

use dsh_services::branches::{self, Adopt, Adopted, Diff, Difference, Discard, Exec, Executed, Run};
use dsh_services::turn::TurnResult;

use crate::{Agent, Call, Message};

/// A copy of a session and of its files, from [`Agent::branch`]. It lasts until it is adopted or discarded, or the
/// session closes.
#[derive(Clone, Debug)]
pub struct Branch {
    parent: Agent,
    id: String,
    cwd: PathBuf,
}

impl Branch {
    pub(crate) fn new(parent: Agent, branches::Branch { session, cwd }: branches::Branch) -> Self {
        Self { parent, id: session, cwd }
    }

    /// The id of its session.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its copy of the session's folder.
    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// Runs a turn in it. Dropping the call cancels the turn.
    pub fn run(&self, message: impl Into<Message>) -> Call<TurnResult> {
        self.parent.call(Run { branch: self.id.clone(), message: Some(message.into().0) })
    }

    /// Runs a shell command in its folder and its sandbox, for up to 10 minutes. The model is not told of it.
    pub fn exec(&self, command: &str) -> Call<Executed> {
        self.parent.call(Exec { branch: self.id.clone(), command: command.to_owned(), timeout_seconds: None })
    }

    /// What has become of its files.
    pub fn diff(&self) -> Call<Difference> {
        self.parent.call(Diff { branch: self.id.clone() })
    }

    /// Brings its files and messages to the session, and ends it.
    pub fn adopt(&self, reason: &str) -> Call<Adopted> {
        self.parent.call(Adopt { branch: self.id.clone(), reason: reason.to_owned(), ..Adopt::default() })
    }

    /// Cancels it, and removes its files.
    pub fn discard(&self, reason: &str) -> Call<()> {
        self.parent.call(Discard { branch: self.id.clone(), reason: reason.to_owned() })
    }
}
