//! What the front ends share: the command's entry, a session's turns and settings, and safe output.

pub mod conversation;
mod heap;
pub mod idle;
pub mod progress;
pub mod settings;
pub mod terminal;
mod trust;

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Context;
use dsh_sdk::control::{Command, Main, Signal};
use dsh_sdk::{Host, NoConfig, Plugin, Result};
use dsh_services::agents::Agents;
use dsh_services::log::Log;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

/// The turn failed or hit a limit.
pub const FAILED: u8 = 1;
/// The command line or the configuration is wrong.
pub const USAGE: u8 = 2;
/// Ctrl+C has ended it.
pub const INTERRUPTED: u8 = 130;

/// What a command's `main` gets.
pub struct FrontEnd {
    /// Its way to the host.
    pub host: Host,
    /// Set while a turn runs that Ctrl+C should cancel.
    pub interrupt: RefCell<Option<oneshot::Sender<()>>>,
}

/// An error from `main` is one of usage or configuration.
pub fn front_end(name: &str, main: impl AsyncFn(&FrontEnd, Vec<String>) -> Result<u8> + 'static) -> Plugin {
    front_end_with_config(name, async move |front: &FrontEnd, _: &NoConfig, args| main(front, args).await)
}

/// The same, for a front end that has settings.
pub fn front_end_with_config<C: DeserializeOwned + JsonSchema + 'static>(
    name: &str,
    main: impl AsyncFn(&FrontEnd, &C, Vec<String>) -> Result<u8> + 'static,
) -> Plugin {
    let start = async |host: Host, config: C| {
        let run = async move |front: &FrontEnd, Main { args }: Main| {
            Ok(main(front, &config, args).await.unwrap_or_else(|error| terminal::report(&error)))
        };
        let front = Rc::new(FrontEnd { host: host.clone(), interrupt: RefCell::default() });
        host.entry::<Command>("main", ()).state(front).on(run).on(FrontEnd::signal).add();
        Ok(())
    };
    Plugin::new(name, start).follows::<Agents>().follows::<Log>().without_io()
}

impl FrontEnd {
    /// Any signal but a turn's first Ctrl+C is refused, which has the host shut down in order.
    async fn signal(&self, Signal { name }: Signal) -> Result<()> {
        let interrupt = self.interrupt.take().filter(|_| name == "INT");
        interrupt.and_then(|interrupt| interrupt.send(()).ok()).context("no turn is running")
    }
}
