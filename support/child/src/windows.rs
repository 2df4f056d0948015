//! A child on Windows, where only the program itself is ended and not its descendants.

use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use crate::Pipes;

/// A running program. Dropping this kills it.
pub struct Child(tokio::process::Child);

impl Child {
    /// Starts it with a pipe for each stream.
    pub fn spawn(mut command: Command) -> io::Result<(Self, Pipes)> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = tokio::process::Command::from(command).kill_on_drop(true).spawn()?;
        let missing = || io::Error::other("the child has no such pipe");
        let pipes = Pipes {
            stdin: Box::new(child.stdin.take().ok_or_else(missing)?),
            stdout: Box::new(child.stdout.take().ok_or_else(missing)?),
            stderr: Box::new(child.stderr.take().ok_or_else(missing)?),
        };
        Ok((Self(child), pipes))
    }

    /// Waits for the program's exit. It loses nothing if it is dropped.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.wait().await
    }

    /// Kills it, unless it ends by itself within `grace`.
    pub async fn end(mut self, grace: Duration) {
        let _ = tokio::time::timeout(grace, self.wait()).await;
    }
}
