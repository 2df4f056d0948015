//! `dsh eval`: has each arm do each task, and reports how they compare.
//!
//! The command's own process runs no agent. It starts [workers](worker): child dshs that have an arm as their last
//! layer, and others without an arm that run the tests. Each does one run at a time, so a crash hits only that run.
//!
//! A run has the config of the folder that dsh was started in, but not that folder's instructions. An arm with MCP
//! servers, or with plugins that do not come with dsh, gets a new process for each run.

mod args;
mod arms;
mod attempt;
mod cleanup;
mod evaluation;
mod hidden;
mod ledger;
mod pool;
mod process;
mod progress;
mod protocol;
mod report;
mod result;
mod runner;
mod schedule;
mod scratch;
mod tasks;
mod tree;
mod worker;

use dsh_front_end::{FrontEnd, command};
use dsh_sdk::control::Invoked;
use dsh_sdk::{NoConfig, Plugin, Result};
use dsh_services::agents::Agents;
use dsh_services::llm::Llm;
use dsh_services::log::Log;
use dsh_services::processes::Processes;
use dsh_services::sandbox::Sandbox;
use dsh_services::sessions::Sessions;

use self::args::Request;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        command("cli-eval", main)
            .description("Compare loops, models and settings on tasks with tests")
            .uses::<Agents>()
            .uses::<Llm>()
            .uses::<Log>()
            .uses::<Processes>()
            .uses::<Sandbox>()
            .uses::<Sessions>()
            .starts("more processes of dsh, which run the agent and the tests")
            .writes("results, in `evals` in the data folder, and copies of the tasks, in the cache folder"),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

async fn main(front: &FrontEnd, _: &NoConfig, args: Vec<String>) -> Result<u8> {
    let invocation = front.host.call(Invoked {}).await?;
    match args::parse(args, &invocation.base)? {
        Request::Evaluate(options) => evaluation::run(front, invocation, options).await,
        Request::Report(options) => report::run(&front.host, &options),
        Request::Work(role) => worker::serve(&front.host, role).await,
    }
}
