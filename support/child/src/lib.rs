//! Child processes that outlive neither their plugin nor dsh, and get none of its secrets.
//!
//! These run with the user's full rights, so they are for programs that the user has configured. What
//! a model asks for goes through the `processes` service.

pub mod browser;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;
pub mod programs;
#[cfg(unix)]
mod reaper;
pub mod shell;
pub mod variables;

use std::path::Path;
use std::process::Command;

use dsh_sdk::control::Secrets;
use dsh_sdk::{Environment, Fault, Host};
pub use platform::Child;
#[cfg(unix)]
pub use reaper::Reaper;
use tokio::io::{AsyncRead, AsyncWrite};

/// The parent's ends of a child's three streams. The plugin needs tokio's I/O driver for them.
pub struct Pipes {
    /// Dropping it closes the child's input.
    pub stdin: Box<dyn AsyncWrite + Send + Unpin>,
    /// What it prints.
    pub stdout: Box<dyn AsyncRead + Send + Unpin>,
    /// It must be read, or the child may block.
    pub stderr: Box<dyn AsyncRead + Send + Unpin>,
}

/// A folder that neither a repository nor the agent can put a file in. Programs such as `python` and
/// `npx` load code from their folder, so one that runs outside the sandbox starts here by default.
pub fn neutral_folder(environment: &Environment) -> &Path {
    let config = &environment.folders.config;
    if config.is_dir() { config } else { config.ancestors().last().unwrap_or(config) }
}

/// A command that runs in the [`neutral_folder`]. It has the variables of dsh's process but for the
/// secret ones, and those that `keep` names, also from a trusted `.env` file.
pub async fn command(host: &Host, program: &str, keep: &[String]) -> Result<Command, Fault> {
    let environment = host.environment();
    let secrets = host.call(Secrets {}).await?;
    // Windows itself would look only for an `.exe`.
    let found = if cfg!(windows) { programs::on_path(program, &environment.variables) } else { None };
    let mut command = Command::new(found.unwrap_or_else(|| program.into()));
    command.current_dir(neutral_folder(environment)).env_clear();
    command.envs(variables::for_commands(&environment.variables, &secrets, &[]));
    let trusted = keep.iter().filter(|name| !environment.untrusted_variables.contains(*name));
    command.envs(trusted.filter_map(|name| Some((name, environment.variable(name)?))));
    Ok(command)
}
