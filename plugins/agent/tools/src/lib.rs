//! Runs tool calls through checks and hooks.

mod arguments;
mod cap;
mod catalog;
mod live;
mod pipeline;
mod repeats;
mod schema;
mod search;
mod spill;
mod view;
mod waits;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use dsh_sdk::cache::Topic;
use dsh_sdk::{Entry, Host, Plugin, Result};
use dsh_services::agents::Agents;
use dsh_services::content::{Block, ToolCall};
use dsh_services::events::{Ended, ToolResult};
use dsh_services::images::Images;
use dsh_services::log::{self, Log};
use dsh_services::modes::Modes;
use dsh_services::tools::{
    AfterTool, BeforeTool, Fit, Guards, Output, Registry, Run, Tool, ToolKind, Tools, Waiting,
};
use dsh_services::{CallContext, Roster};
use dsh_text::WarnOnce;
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("tools", start)
            .description("Runs tool calls through checks and hooks")
            .provides::<Tools>()
            .uses::<Log>()
            .uses::<Modes>()
            .uses::<Images>()
            .writes("the spill folder")
            .without_io()
            .unmappable(),
        Plugin::new("repeats", repeats::start)
            .description("Tells the model that it repeats itself, and ends the turn if it goes on")
            .uses::<Agents>()
            .uses::<Log>()
            .dormant()
            .without_io()
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// The most bytes of text in one result. Of a longer one the model gets the start, the end, and a spill file with
    /// the whole.
    #[schemars(range(min = 1000))]
    max_result_bytes: usize,
    /// The most bytes of text in a result that a program gets; a longer one throws. The log keeps as much of that as
    /// of any other.
    #[schemars(range(min = 1000))]
    max_program_bytes: usize,
    /// The most bytes in a spill file.
    max_spill_bytes: usize,
    /// The most searchable tools, such as those of MCP servers, that are all sent. Past it the model finds them with
    /// `tool_search`, and is sent as many of its latest finds.
    search_threshold: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_result_bytes: 50_000,
            max_program_bytes: 4_000_000,
            max_spill_bytes: 100_000_000,
            search_threshold: 30,
        }
    }
}

struct Runner {
    host: Host,
    config: Config,
    arguments: arguments::Checker,
    warnings: WarnOnce,
    repeats: repeats::Counter,
    /// What each of the latest cached lists of tools depends on, the newest first.
    cached_lists: RefCell<VecDeque<Topic>>,
    /// The calls that are running, and those that were cancelled, until their turn's end salvages them.
    running: RefCell<Vec<Rc<pipeline::RunningCall>>>,
    waits: waits::Waits,
    registry: Roster<Registry>,
    before: Roster<BeforeTool>,
    guards: Roster<Guards>,
    after: Roster<AfterTool>,
}

async fn start(host: Host, config: Config) -> Result<()> {
    spill::add_cleaner(&host);
    let runner = Rc::new(Runner {
        host: host.clone(),
        config,
        arguments: arguments::Checker::default(),
        warnings: WarnOnce::default(),
        repeats: repeats::Counter::new(&host),
        cached_lists: RefCell::default(),
        running: RefCell::default(),
        waits: waits::Waits::default(),
        registry: Roster::new(&host),
        before: Roster::of_hooks(&host),
        guards: Roster::of_policy(&host),
        after: Roster::of_hooks(&host),
    });
    let searcher = Rc::clone(&runner);
    // Not read-only, so that two searches do not each log only their own finds.
    Tool::new(search::NAME, search::DESCRIPTION)
        .kind(ToolKind::Search)
        .confined()
        .add(&host, async move |args| searcher.search(args).await);
    let fit = async |_: &Runner, Fit { schema, value }| {
        schema::Schema::compile(&schema, schema::Subject::Value)
            .fit(value)
            .map_err(dsh_sdk::anyhow::Error::msg)
    };
    let validate =
        async |_: &Runner, dsh_services::tools::Validate { schema, value }| schema::validate(schema, &value);
    host.provide::<Tools>()
        .state(runner)
        .on(Runner::list)
        .on_cached(&[], Runner::list_for)
        .on(Runner::run)
        .on(Runner::salvage)
        .on(async |runner: &Runner, _: Waiting| runner.waits.hold(&runner.host).await)
        .on(fit)
        .on(validate)
        .add();
    Ok(())
}

impl Runner {
    async fn run(&self, Run { reply, calls, max_parallel }: Run) -> Result<Vec<Output>> {
        let context = CallContext { parent: reply, ..CallContext::default() };
        let executed = context.scope(self.run_in_order(&calls, max_parallel)).await?;
        if let Some(reply) = reply {
            self.repeats.count_step(reply, &calls, &executed).await?;
        }
        Ok(executed.into_iter().map(|executed| executed.output).collect())
    }

    async fn run_in_order(&self, calls: &[ToolCall], max_parallel: usize) -> Result<Vec<pipeline::Executed>> {
        let mut outputs = Vec::new();
        while outputs.len() < calls.len() {
            let remaining = &calls[outputs.len()..];
            // Listed anew each time, since a call can take long and can itself change the tools.
            let tools = self.tools_for(remaining).await?;
            let group = first_group(remaining, &tools);
            let running = stream::iter(group).map(async |call| (call, self.execute(&tools, call).await));
            let mut finished = std::pin::pin!(running.buffered(max_parallel.max(1)));
            while let Some((call, executed)) = finished.next().await {
                let executed = executed?;
                self.log_result(call, &executed).await?;
                outputs.push(executed);
            }
        }
        Ok(outputs)
    }

    async fn log_result(&self, call: &ToolCall, executed: &pipeline::Executed) -> Result<()> {
        let Output { content, is_error, data, view } = executed.output.clone();
        let result = ToolResult {
            id: call.id.clone(),
            name: call.name.clone(),
            content: self.as_logged(content),
            is_error,
            denied: executed.denied,
            ended: if executed.denied { Some(Ended::Refused) } else { None },
            data: data.filter(|data| data.to_string().len() <= self.config.max_result_bytes),
            view: view
                .filter(|view| serde_json::json!(view).to_string().len() <= self.config.max_result_bytes),
            duration_ms: executed.duration_ms,
            ..ToolResult::default()
        };
        log::append(&self.host, &result.with_waits(executed.waits.clone())).await?;
        Ok(())
    }

    /// No model reads what a program gets, so its log needs no more than a model would be shown.
    fn as_logged(&self, mut content: Vec<Block>) -> Vec<Block> {
        if !CallContext::current().program {
            return content;
        }
        for block in &mut content {
            if let Block::Text { text } = block {
                cap::shorten(text, self.config.max_result_bytes);
            }
        }
        content
    }
}

/// The first call, and those right after it that may run beside it.
fn first_group<'a>(calls: &'a [ToolCall], tools: &[Entry<Registry>]) -> &'a [ToolCall] {
    let tool_of = |call: &ToolCall| tools.iter().find(|tool| tool.name == call.name);
    let Some(first) = tool_of(&calls[0]) else { return &calls[..1] };
    let may_overlap = |other: &Entry<Registry>| {
        first.meta.read_only && other.meta.read_only || first.meta.concurrent && other.name == first.name
    };
    let others = calls[1..].iter().take_while(|call| tool_of(call).is_some_and(may_overlap)).count();
    &calls[..=others]
}
