//! Starting another dsh as this one was started.

use std::path::Path;
use std::process::Command;

use dsh_sdk::Environment;
use dsh_sdk::control::Invocation;

/// A dsh in `workspace`. It gets the process's variables, keys among them, and reads its `.env` files itself.
pub fn command(
    environment: &Environment,
    Invocation { base, args }: Invocation,
    workspace: &Path,
) -> Command {
    let mut command = Command::new(&environment.program);
    command.args(args).arg("--cwd").arg(workspace);
    command.env_clear().envs(&environment.variables);
    if base.is_dir() {
        command.current_dir(base);
    }
    command
}
