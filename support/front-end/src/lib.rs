//! What the front ends share: declaring a command, a session's turns and settings, and safe input and output.

pub mod attachments;
pub mod branches;
pub mod completion;
pub mod conversation;
mod heap;
pub mod idle;
pub mod model_flags;
mod moved;
mod output_schema;
mod picker;
pub mod progress;
pub mod relaunch;
pub mod restarts;
pub mod run;
pub mod settings;
pub mod slash;
pub mod status;
pub mod stdin;
pub mod terminal;
pub mod tools;
pub mod trust;
mod worktree;

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;

use anyhow::ensure;
use dsh_sdk::control::{Command, Main, Signal};
use dsh_sdk::{Host, Plugin, Result};
use dsh_services::CallContext;
use dsh_services::agents::{Agents, Opened};
use dsh_services::log::Log;
use dsh_services::worktrees::Worktree;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

/// The exit code of a command or a turn that failed.
pub const FAILED: u8 = 1;
/// The exit code for a wrong command line or configuration.
pub const USAGE: u8 = 2;
/// The exit code after Ctrl+C.
pub const INTERRUPTED: u8 = 130;

/// Declares a plugin that is a command. `main` gets the row's config and the arguments, and gives the exit
/// code. [`terminal::report`] shows its error.
pub fn command<C: DeserializeOwned + JsonSchema + 'static>(
    name: &str,
    main: impl AsyncFn(&FrontEnd, &C, Vec<String>) -> Result<u8> + 'static,
) -> Plugin {
    Plugin::new(name, async |host: Host, config: C| {
        let run = async move |front: &FrontEnd, Main { args }: Main| {
            let code = main(front, &config, args).await.unwrap_or_else(|error| terminal::report(&error));
            front.leave_worktree().await;
            Ok(code)
        };
        let front = Rc::new(FrontEnd {
            host: host.clone(),
            interrupt: RefCell::default(),
            worktree: RefCell::default(),
        });
        host.entry::<Command>("main", ()).state(front).on(run).on(FrontEnd::signal).add();
        Ok(())
    })
    .command()
}

/// A [`command`] that runs turns, and so needs `agents` and `log`.
pub fn agent_command<C: DeserializeOwned + JsonSchema + 'static>(
    name: &str,
    main: impl AsyncFn(&FrontEnd, &C, Vec<String>) -> Result<u8> + 'static,
) -> Plugin {
    command(name, main).follows::<Agents>().follows::<Log>()
}

/// What a command's `main` gets.
pub struct FrontEnd {
    /// Its way to the host.
    pub host: Host,
    /// Who waits for the next Ctrl+C.
    interrupt: RefCell<Option<oneshot::Sender<()>>>,
    /// The one that `--worktree` has made.
    worktree: RefCell<Option<Worktree>>,
}

impl FrontEnd {
    /// Catches the next SIGINT, for as long as the receiver lives. Any other signal shuts dsh down.
    pub fn next_interrupt(&self) -> oneshot::Receiver<()> {
        let (sender, receiver) = oneshot::channel();
        self.interrupt.replace(Some(sender));
        receiver
    }

    /// Shows `prompt` on stderr, and gives whether the line on stdin is a yes. Ctrl+C is a no.
    pub async fn confirm(&self, prompt: &str) -> Result<bool> {
        let interrupted = self.next_interrupt();
        io::stderr().write_all(prompt.as_bytes())?;
        let typed = stdin::on_thread(|| {
            let mut line = String::new();
            io::stdin().read_line(&mut line).map(|_| line)
        })?;
        let answer = tokio::select! {
            line = typed => line??,
            _ = interrupted => String::new(),
        };
        if !answer.ends_with('\n') {
            terminal::note("");
        }
        Ok(["yes", "y"].contains(&answer.trim().to_lowercase().as_str()))
    }

    /// The host shuts down in order when this fails.
    async fn signal(&self, Signal { name }: Signal) -> Result<()> {
        ensure!(name == "INT", "only SIGINT is caught");
        let was_caught = self.interrupt.take().is_some_and(|waiter| waiter.send(()).is_ok());
        ensure!(was_caught, "nothing waits for SIGINT");
        Ok(())
    }
}

/// The context for calls about an open session.
pub fn context_of(Opened { session, cwd, .. }: &Opened) -> CallContext {
    CallContext { session: Some(session.clone()), cwd: Some(cwd.clone()), ..CallContext::default() }
}
