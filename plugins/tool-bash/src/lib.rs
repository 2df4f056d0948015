//! The `bash` tool, its background jobs, and the persistent shell of the minimal mode.

mod ending;
mod jobs;
mod persistent;
mod shell;

use std::rc::Rc;

use dsh_sdk::{Host, Plugin, Result};
use dsh_services::processes::Processes;
use dsh_services::tools::Tool;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::jobs::Jobs;
use crate::shell::{Args, Config, Shell};

dsh_sdk::export!(
    Plugin::new("tool-bash", start)
        .description("The bash tool, and its background jobs")
        .injects::<Processes>()
        .starts("bash, with the model's commands, through the `processes` service")
        .without_io()
        .unmappable()
);

#[derive(Deserialize, JsonSchema)]
struct BashArgs {
    #[serde(flatten)]
    args: Args,
    /// Gives a job id at once, and sets no time-out by default. For servers and long builds.
    run_in_background: Option<bool>,
}

async fn start(host: Host, config: Config) -> Result<()> {
    let timeout = format!("The default timeoutMs is {}.", config.timeout_ms);
    let shell = Rc::new(Shell::new(&host, config).await?);
    let jobs = Jobs::new(Rc::clone(&shell));
    let starter = Rc::clone(&jobs);
    persistent::add_tool(&host, Rc::clone(&shell), &timeout);
    let description = "Runs a bash command and gives its stdout and stderr. Each call is a new shell with no stdin or terminal.";
    Tool::new("bash", &format!("{description} {timeout}")).confined().add_streaming(
        &host,
        async move |BashArgs { args, run_in_background }, text| match run_in_background {
            Some(true) => starter.start(args).await,
            _ => shell.run(shell.request(args), text, |piece| piece).await,
        },
    );
    jobs.add_tools(&host);
    Ok(())
}
