//! What the agent's contracts keep in a call's context.

use std::path::PathBuf;

use anyhow::{Context, Result};
use dsh_sdk::context;
use serde::{Deserialize, Serialize};

/// On whose behalf a call is made. `agents` sets it for a turn, and nested calls inherit it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallContext {
    /// The session, which is also the scope to list entries with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The session's folder. One process serves many, so relative paths start here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// The turn's number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<u64>,
    /// The event that this activity is nested under: inside a tool, its `tool.call`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<u64>,
}

impl CallContext {
    /// The context of the running handler.
    pub fn current() -> Self {
        context::get()
    }

    /// The session of the running handler, for calls that make no sense without one.
    pub fn session() -> Result<String> {
        Self::current().session.context("this call must be made within a session")
    }

    /// Runs `future` with the fields that are set here, and the present values of the rest.
    pub async fn scope<F: Future>(self, future: F) -> F::Output {
        context::with(self, future).await
    }
}
