//! Teammates, their messages and their task board.

mod board;
mod hooks;
mod mail;
mod members;
mod record;
mod registry;
mod team;
mod tools;

use std::rc::Rc;

use dsh_sdk::{Host, Plugin, Result};
use dsh_services::agents::Agents;
use dsh_services::log::Log;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::registry::TeamRegistry;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("team", start)
            .description("Named teammates, with messages and a shared task board")
            .injects::<Agents>()
            .uses::<Log>()
            .without_io()
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// The most teammates that a lead has at once.
    #[schemars(range(min = 1))]
    max_teammates: usize,
    /// The most messages that a team sends between two prompts to its lead. First prompts count. Past it, a sender is
    /// told to finish; answers to the lead always pass.
    #[schemars(range(min = 1))]
    max_messages: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_teammates: 8, max_messages: 100 }
    }
}

async fn start(host: Host, config: Config) -> Result<()> {
    let teams = Rc::new(TeamRegistry::new(&host, config));
    tools::add(&host, &teams);
    hooks::add(&host, &teams);
    host.on_stop(async move { teams.close().await });
    Ok(())
}
