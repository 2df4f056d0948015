//! The services through which tools reach files and processes.
//!
//! Every path passes through [`paths::Base::resolve`], and every command through
//! [`processes::Launcher::prepare`], so a policy has two places to stand.

mod files;
mod paths;
mod processes;

use std::time::Duration;

use dsh_sdk::{Host, Plugin, Result};
use dsh_services::files::Files;
use dsh_services::processes::Processes;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// Variables that commands get although they hold secrets, or are named as if they did.
    keep_variables: Vec<String>,
    /// How long a command has between TERM and KILL, in milliseconds.
    kill_grace_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { keep_variables: Vec::new(), kill_grace_ms: 1000 }
    }
}

async fn start(host: Host, config: Config) -> Result<()> {
    files::provide(&host);
    processes::provide(&host, config.keep_variables, Duration::from_millis(config.kill_grace_ms));
    Ok(())
}

dsh_sdk::export!(
    Plugin::new("sandbox-none", start)
        .description("Gives tools files and processes with no confinement: they have all your rights")
        .provides::<Files>()
        .provides::<Processes>()
        .writes("any file that you can write")
        .starts("any program that a tool asks for, unconfined")
        .contacts("any host, through the programs that it starts")
);
