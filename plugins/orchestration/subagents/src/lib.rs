//! Subagents, and the providers that run them.

mod background;
mod control;
mod delegate;
mod nested;
mod programs;
mod role;
mod tool;
mod worktree;

use std::rc::Rc;

use dsh_sdk::{Host, Plugin, Result};
use dsh_services::llm::Overrides;
use dsh_services::log::Log;
use dsh_services::subagents::{Available, Subagents};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::delegate::Delegator;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("subagents", start)
            .description("Hands tasks to other agents, each with a context of its own")
            .provides::<Subagents>()
            .uses::<Log>()
            .without_io()
            .dormant()
            .unmappable(),
        programs::subagent_claude::plugin(),
        programs::subagent_codex::plugin(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// How many subagents of one conversation run at once, at each depth. More wait their turn.
    #[schemars(range(min = 1, max = 1000))]
    max_running: usize,
    /// How deep subagents nest. At 1, a subagent has none of its own. At 0 there are none.
    max_depth: usize,
    /// The route of the subagents that dsh runs itself; by default, their parent's.
    route: Option<String>,
    /// Their model; by default, the route's.
    model: Option<String>,
    /// The tools that they do without, unless their definition names them.
    without_tools: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        let without_tools = ["ask_user_question", "session_search", "todo_write"].map(str::to_owned).into();
        Self { max_running: 8, max_depth: 1, route: None, model: None, without_tools }
    }
}

async fn start(
    host: Host,
    Config { max_running, max_depth, route, model, without_tools }: Config,
) -> Result<()> {
    let delegator = Rc::new(Delegator::new(&host, max_running, max_depth));
    host.provide::<Subagents>()
        .state(Rc::clone(&delegator))
        .on(async |delegator: &Delegator, request| delegator.delegate(request, || ()).await)
        .on(async |delegator: &Delegator, _: Available| delegator.may_delegate().await)
        .add();
    nested::add(&host, Overrides { route, model, ..Overrides::default() }, without_tools);
    let background = background::Background::new(delegator);
    control::add_command(&background);
    tool::add(background);
    Ok(())
}
