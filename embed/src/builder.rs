//! What dsh is booted with, and why a boot can fail.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use dsh::{Host, Options, Profile};
use dsh_abi::wire::SERVICE_POINT;
use dsh_sdk::control::{Inspection, RowStatus, State};
use dsh_sdk::{Method, Service};
use dsh_services::agents::Agents;
use dsh_services::llm::{self, Llm, Route};
use dsh_services::user::{Answer, Ask};

use crate::handlers::Handlers;
use crate::{Caller, Dsh, Tool, program};

/// The choices that `dsh` takes as flags, and what your program adds. By default it boots what `dsh`
/// would in the present folder, with the user's settings.
#[derive(Default)]
#[must_use = "call `boot` to start dsh"]
pub struct Builder {
    profile: Option<PathBuf>,
    patches: Vec<PathBuf>,
    sets: Vec<String>,
    cwd: Option<PathBuf>,
    program: Option<PathBuf>,
    variables: BTreeMap<String, String>,
    cleared: bool,
    handlers: Handlers,
}

impl Builder {
    /// The profile, by name or file, as `--profile`.
    pub fn profile(self, profile: impl Into<PathBuf>) -> Self {
        Self { profile: Some(profile.into()), ..self }
    }

    /// Adds a layer over the others, as `--patch`.
    pub fn patch(mut self, file: impl Into<PathBuf>) -> Self {
        self.patches.push(file.into());
        self
    }

    /// Sets one key, as `--set`: `set("loop.max_steps", 9)`.
    pub fn set(mut self, key: &str, value: impl fmt::Display) -> Self {
        self.sets.push(format!("{key}={value}"));
        self
    }

    /// The workspace, as `--cwd`.
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    /// Sets a variable, such as `DSH_HOME` or a key, for dsh and its commands but not for this process.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// Gives dsh no variables but those of [`env`](Self::env).
    pub fn env_clear(self) -> Self {
        Self { cleared: true, ..self }
    }

    /// The `dsh` executable that supplies the bundled plugins and runs as every child host. By default
    /// it is `DSH_BIN`, or else the one on the `PATH`. It must have this crate's version.
    pub fn program(self, file: impl Into<PathBuf>) -> Self {
        Self { program: Some(file.into()), ..self }
    }

    /// Offers every session a tool of your program's.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.handlers.tools.push(tool);
        self
    }

    /// Decides each action that needs approval, for that one time. Without this, or if it panics, the
    /// answer is no. Each call has a thread of its own, and several may run at once.
    pub fn on_approval(mut self, decide: impl Fn(&Ask, &Caller) -> bool + Send + Sync + 'static) -> Self {
        self.handlers.approval = Some(Arc::new(decide));
        self
    }

    /// Answers the other questions, such as the model's own, likewise. Without this they get no answer.
    pub fn on_question(mut self, answer: impl Fn(&Ask, &Caller) -> Answer + Send + Sync + 'static) -> Self {
        self.handlers.question = Some(Arc::new(answer));
        self
    }

    /// Starts the profile's rows, but for its commands, and blocks until they are up.
    pub fn boot(self) -> Result<Dsh, BootError> {
        self.handlers.check().map_err(BootError::setup)?;
        let mut options = self.options().map_err(BootError::setup)?;
        options.program = program::find(self.program.as_deref(), &options).map_err(BootError::setup)?;
        let host = Profile::load(options).and_then(Host::boot).map_err(BootError::setup)?;
        let warnings = check_rows(host.settled().map_err(BootError::setup)?)?;
        // A loop need not use `llm` at all, so only this one fault counts.
        let route = host.call(Llm::NAME, llm::Resolve::NAME, &llm::Resolve::default()).wait::<Route>();
        if let Some(fault) = route.err().filter(|fault| fault.code == llm::UNCONFIGURED) {
            return Err(BootError::NoModel(fault.message));
        }
        Dsh::new(host, self.handlers, warnings).map_err(BootError::setup)
    }

    fn options(&self) -> anyhow::Result<Options> {
        let text = |path: &Path| {
            path.to_str().map(str::to_owned).with_context(|| format!("the path {path:?} is not UTF-8"))
        };
        let mut options = Options {
            profile: self.profile.as_deref().map(text).transpose()?,
            patches: self.patches.iter().map(|patch| text(patch)).collect::<Result<_, _>>()?,
            sets: self.sets.clone(),
            cwd: self.cwd.as_deref().map(text).transpose()?,
            foreign: true,
            ..Options::of_process()?
        };
        if self.cleared {
            options.variables.clear();
        }
        options.variables.extend(self.variables.clone());
        Ok(options)
    }
}

/// Gives the warnings, if an agent can run without the rows that are down.
fn check_rows(
    Inspection { mut rows, entries, mut warnings, .. }: Inspection,
) -> Result<Vec<String>, BootError> {
    rows.retain(|row| matches!(row.state, State::Failed | State::Pending));
    // A row that has failed is the cause of those that wait.
    rows.sort_by_key(|row| row.state == State::Pending);
    let down = |row: &RowStatus| BootError::RowDown {
        row: row.id.clone(),
        reason: row.reason.clone().unwrap_or_default(),
    };
    let has_agents = entries.iter().any(|entry| entry.point == SERVICE_POINT && entry.name == Agents::NAME);
    let is_agents = |row: &RowStatus| row.manifest.provides.iter().any(|service| service == Agents::NAME);
    if let Some(row) = rows.iter().find(|row| row.required || !has_agents && is_agents(row)) {
        return Err(down(row));
    }
    warnings.extend(rows.iter().map(|row| down(row).to_string()));
    if !has_agents {
        let causes: String = warnings.iter().map(|warning| format!("; {warning}")).collect();
        return Err(BootError::Setup(format!("no row of the profile provides `agents`{causes}")));
    }
    Ok(warnings)
}

/// Why dsh did not boot. Nothing is left running.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum BootError {
    /// The profile, a setting, a tool or the `dsh` executable cannot be used. The text says which.
    Setup(String),
    /// A row is down that is required, or that agents need.
    #[non_exhaustive]
    RowDown {
        /// Its id.
        row: String,
        /// Why.
        reason: String,
    },
    /// No model is set up. The text says how to set one up.
    NoModel(String),
}

impl BootError {
    fn setup(error: impl fmt::Display) -> Self {
        Self::Setup(format!("{error:#}"))
    }
}

impl fmt::Display for BootError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setup(text) | Self::NoModel(text) => formatter.write_str(text),
            Self::RowDown { row, reason } => write!(formatter, "row `{row}` cannot start: {reason}"),
        }
    }
}

impl std::error::Error for BootError {}
