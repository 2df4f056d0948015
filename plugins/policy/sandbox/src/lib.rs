//! The services through which tools reach files and processes, within a session's limits.
//!
//! Every change of a file and every command passes the [`gate::Gate`], which holds it against the
//! session's [`fence::Fence`] and asks the `approval` service where it must.
//!
//! - `gate`, `fence`, `hidden`: work out a call's limits: what it may read, change and reach. File tools and back ends
//!   share that answer.
//! - `fences`, `observations`: keep that answer for the next command, while each path that it rests on is unchanged.
//! - `backends`: turn a fence into bubblewrap's mounts, Landlock's rules or a Seatbelt profile, and keep a sandbox
//!   while they hold.
//! - `runner`: the processes inside a Linux sandbox: a supervisor, and monitors that start commands and end all that
//!   those leave. Its `unsafe` is in `sys.rs`.
//! - `guard`, `git`: undo what no back end can refuse, such as a new setting in `.git/config`.
//! - `caches`, `grants`: the workspace's package caches, and the folders and sockets that the user has added.
//! - `closing`: tells when an enclosed session closes. Whatever is kept for one must go in `Gate::release`.
//! - `files`, `processes`: the services.
//! - `plugin_jail`: the helper that the host runs to confine a plugin. It lists what can be read, where a fence lists
//!   what cannot. Its `unsafe` is in `sys.rs`.

mod backends;
mod caches;
mod closing;
mod disk;
mod fence;
mod fences;
mod files;
mod freeze;
mod gate;
mod git;
mod grants;
mod guard;
mod hidden;
mod nofollow;
mod observations;
mod paths;
mod plugin_jail;
mod processes;
mod repository;
mod resolve;
#[cfg(target_os = "linux")]
mod runner;
mod service;
mod spills;
mod tree;
mod watcher;

use std::rc::Rc;
use std::time::Duration;

use dsh_sdk::config::ConfigPath;
use dsh_sdk::{Class, Host, Plugin, Result};
use dsh_services::approval::Approval;
use dsh_services::files::Files;
use dsh_services::log::Log;
use dsh_services::processes::Processes;
use dsh_services::sandbox::{Level, Sandbox};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::gate::Gate;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    let writes = "the session's folder, the temp folder and caches of its own; other files with approval or full access";
    let sandbox = provider(Plugin::new("sandbox", confined))
        .description("Gives tools files and processes, and confines what they read and change")
        .flag("level", "sandbox")
        .flag("writable", "add-dir")
        .variable("level", "DSH_SANDBOX", Class::Sensitive)
        .writes(writes)
        .starts("any program that a tool asks for, through bwrap or sandbox-exec where one is used")
        .contacts("any host, through the programs that it starts, unless `network` is off");
    let none = provider(Plugin::new("sandbox-none", unconfined))
        .description("Gives tools files and processes with no confinement: they have all your rights")
        .writes("any file that you can write")
        .starts("any program that a tool asks for, unconfined")
        .contacts("any host, through the programs that it starts");
    vec![sandbox, none]
}

fn provider(plugin: Plugin) -> Plugin {
    plugin.provides::<Files>().provides::<Processes>().provides::<Sandbox>().uses::<Log>().uses::<Approval>()
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Commands {
    /// Variables, such as `GH_TOKEN`, that commands get although they hold secrets or are named as if they did.
    keep_variables: Vec<String>,
    /// How long a command has between TERM and KILL, in milliseconds.
    kill_grace_ms: u64,
}

impl Default for Commands {
    fn default() -> Self {
        Self { keep_variables: Vec::new(), kill_grace_ms: 1000 }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// What tools may change: read-only, workspace-write (the default) or full-access.
    #[schemars(extend("x-restricts" = ["read-only"]))]
    level: Option<Level>,
    /// What confines commands.
    #[schemars(extend("x-restricts" = ["bubblewrap", "none"]))]
    backend: backends::Choice,
    /// Whether confined commands may use the network. If not, the web tools need approval.
    #[schemars(extend("x-restricts" = [false]))]
    network: bool,
    /// More folders that workspace-write lets tools change.
    writable: Vec<ConfigPath>,
    /// More paths and globs that tools cannot read. A relative one starts at the workspace. A bare name, such as
    /// `*.pem`, matches at any depth.
    #[schemars(extend("x-restricts" = true))]
    hidden: Vec<String>,
    /// Paths and globs that tools can read although they are hidden.
    readable: Vec<String>,
    /// Unix sockets from outside the sandbox, or folders of them, that commands may reach. Docker's, tmux's or
    /// D-Bus's gives them all your rights.
    sockets: Vec<ConfigPath>,
    /// How large one workspace's caches may grow, in megabytes. Past it, the largest package cache is removed.
    cache_mb: u64,
    #[serde(flatten)]
    commands: Commands,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            level: None,
            backend: backends::Choice::Auto,
            network: true,
            writable: Vec::new(),
            hidden: Vec::new(),
            readable: Vec::new(),
            sockets: Vec::new(),
            cache_mb: 10_000,
            commands: Commands::default(),
        }
    }
}

async fn confined(host: Host, config: Config) -> Result<()> {
    let gate = provide(&host, config, true)?;
    service::describe(&gate);
    grants::add_command(&gate);
    Ok(())
}

async fn unconfined(host: Host, commands: Commands) -> Result<()> {
    provide(&host, Config { commands, ..Config::default() }, false)?;
    Ok(())
}

fn provide(host: &Host, config: Config, confines: bool) -> Result<Rc<Gate>> {
    let gate = Rc::new(Gate::new(host, &config, confines)?);
    let Commands { keep_variables, kill_grace_ms } = config.commands;
    files::provide(&gate);
    processes::provide(&gate, keep_variables, Duration::from_millis(kill_grace_ms));
    service::provide(&gate);
    repository::describe(&gate);
    Ok(gate)
}
