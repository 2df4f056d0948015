//! The `bash` tool, its background jobs, and the persistent shell of the minimal mode.

mod backlog;
mod ending;
mod input;
mod jobs;
mod persistent;
mod shell;
mod tail;

use std::rc::Rc;

use dsh_sdk::{Host, Plugin, Result};
use dsh_services::log::Log;
use dsh_services::processes::Processes;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::input::Stdin;
use crate::jobs::Jobs;
use crate::shell::{Args, Shell};

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        shell_plugin(Plugin::new("tool-bash", start))
            .description("The bash tool, and its background jobs")
            .uses::<Log>()
            .writes("a job's unread output, in a file without a name in the data folder"),
        shell_plugin(Plugin::new("tool-bash-persistent", persistent::start))
            .description("A bash tool whose state lasts from call to call"),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

fn shell_plugin(plugin: Plugin) -> Plugin {
    let plugin = plugin
        .injects::<Processes>()
        .starts("bash, with the model's commands, through the `processes` service")
        .without_io()
        .unmappable();
    // On Windows the tool's description names the shell that is installed, which no manifest can know.
    if cfg!(windows) { plugin } else { plugin.dormant() }
}

#[derive(Deserialize, JsonSchema)]
struct Config {
    #[serde(flatten)]
    commands: shell::Limits,
    #[serde(flatten)]
    jobs: jobs::Limits,
}

#[derive(Deserialize, JsonSchema)]
struct BashArgs {
    #[serde(flatten)]
    args: Args,
    /// Gives a job id at once, and sets no time-out by default. For servers and long builds.
    run_in_background: Option<bool>,
    /// With pipe or terminal it is a background job that job_write can type into.
    stdin: Option<Stdin>,
}

async fn start(host: Host, config: Config) -> Result<()> {
    let jobs = Jobs::new(Shell::new(&host, config.commands), config.jobs);
    let own = Rc::clone(&jobs);
    let description = "Each call is a new shell with no input by default. \
        What a `&` child prints after the call is lost; use run_in_background.";
    jobs.shell.tool(description).add_streaming(
        &host,
        async move |BashArgs { args, run_in_background, stdin }, text| {
            let stdin = stdin.unwrap_or(Stdin::None);
            if run_in_background == Some(true) || stdin != Stdin::None {
                own.start(args, stdin).await
            } else {
                own.shell.run(args.into_request(own.shell.kind)?, text, |piece| piece).await
            }
        },
    );
    jobs.add_tools(&host);
    Ok(())
}
