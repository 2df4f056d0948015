//! Runs one program in the engine, and makes the calls that it asks for.
//!
//! A program ends when it has returned and no call is open; without a result, it waits for its timers too.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use dsh_sdk::{Fault, Host, Items, Next};
use dsh_services::content::{ToolCall, ToolSpec};
use dsh_services::engine::{self, Answer, Source, Step};
use dsh_services::events::EventData;
use dsh_services::tools::{self, Output, ToolKind};
use dsh_services::{CallContext, log};
use dsh_text::one_line;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::results::Results;

const PRELUDE: &str = include_str!("../js/prelude.js");
const MAX_NOTICE_CHARS: usize = 200;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limits {
    /// How long a program may last, not counting its waits for tools.
    #[schemars(range(min = 1, max = 86_400_000))]
    timeout_ms: u64,
    /// The most calls that one program makes.
    max_calls: usize,
    /// How many of them run at once.
    #[schemars(range(min = 1, max = 1000))]
    max_parallel: usize,
    /// How many bytes a program may print. Its result is capped like any other.
    max_output_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { timeout_ms: 300_000, max_calls: 5000, max_parallel: 8, max_output_bytes: 4_000_000 }
    }
}

/// What `prelude.js` asks for.
#[derive(Deserialize)]
#[serde(tag = "name", content = "input", rename_all = "snake_case")]
enum Request {
    Tool { name: String, arguments: Value },
    Fit(tools::Fit),
    Progress(String),
}

#[derive(Serialize, Deserialize)]
struct Progress {
    notice: String,
}

impl EventData for Progress {
    const TYPE: &'static str = "workflow.progress";
}

pub struct Runner {
    host: Host,
    limits: Limits,
}

/// One program while it runs.
struct Program<'a> {
    runner: &'a Runner,
    /// Closed when the program has failed, so that the calls that wait for a permit never run.
    semaphore: Semaphore,
    /// How many tool calls have begun.
    begun: Cell<usize>,
    /// The names of the tools that hand a task to another agent.
    delegating: Vec<String>,
    results: Results,
}

impl Runner {
    pub fn new(host: &Host, limits: Limits) -> Self {
        Self { host: host.clone(), limits }
    }

    /// What a program of the running handler's session can call.
    pub async fn tools(&self) -> Result<Vec<ToolSpec>> {
        Ok(as_program(tools::list(&self.host)).await?)
    }

    async fn delegating_tools(&self) -> Result<Vec<String>> {
        let session = CallContext::try_current()?.session;
        let tools = self.host.list::<tools::Registry>(session.as_deref()).await?;
        Ok(tools
            .iter()
            .filter(|tool| tool.meta.kind == ToolKind::Delegate)
            .map(|tool| tool.name.clone())
            .collect())
    }

    /// `workflow` makes the program a workflow, and is its `args`.
    pub async fn run(&self, source: Source, workflow: Option<Value>, text: Items<String>) -> Result<Output> {
        let names: Vec<_> = self.tools().await?.into_iter().map(|tool| tool.name).collect();
        let given = json!({ "names": names, "workflow": workflow.map(|args| json!({ "args": args })) });
        // As a string, since JavaScript reads `__proto__` in an object's literal otherwise than JSON does.
        let given = Value::from(given.to_string());
        let prelude = format!("({})(JSON.parse({given}))", PRELUDE.trim_end().trim_end_matches(';'));
        let semaphore = Semaphore::new(self.limits.max_parallel);
        let delegating = self.delegating_tools().await?;
        let program =
            Program { runner: self, semaphore, begun: Cell::new(0), delegating, results: Results::default() };
        let outcome =
            program.follow(engine::Run { source, prelude: Some(prelude), ..Default::default() }, &text);
        let outcome = outcome.await;
        Ok(program.results.finish(outcome, program.begun.get()))
    }
}

impl Program<'_> {
    async fn follow(&self, run: engine::Run, text: &Items<String>) -> Result<Value> {
        let Runner { host, limits } = self.runner;
        let mut steps = host.stream(run);
        let mut open = FuturesUnordered::new();
        let mut left = Duration::from_millis(limits.timeout_ms);
        let mut asked = 0;
        let serve = async {
            loop {
                let since = Instant::now();
                let is_computing = open.is_empty();
                let next = tokio::select! {
                    biased;
                    Some(()) = open.next() => continue,
                    () = tokio::time::sleep(left), if is_computing => {
                        bail!("It was stopped at its limit of {} ms.", limits.timeout_ms)
                    }
                    next = steps.next() => next.map_err(explain)?,
                };
                if is_computing {
                    left = left.saturating_sub(since.elapsed());
                }
                match next {
                    Next::Done(value) => return Ok(value),
                    Next::Item(Step::Print { text: line }) => {
                        let most = limits.max_output_bytes;
                        ensure!(
                            self.results.print(&line) <= most,
                            "It was stopped after printing {most} bytes."
                        );
                        text.send(line + "\n").await?;
                    }
                    Next::Item(Step::Request { id, name, input }) => {
                        asked += 1;
                        ensure!(
                            asked <= limits.max_calls,
                            "It was stopped at its limit of {} calls.",
                            asked - 1
                        );
                        open.push(self.answer(id, json!({ "name": name, "input": input })));
                    }
                    Next::Item(_) => {}
                }
            }
        };
        let outcome = serve.await;
        // A call that has begun may be half way through a change, so it ends as it would have.
        drop(steps);
        self.semaphore.close();
        open.collect::<()>().await;
        outcome
    }

    async fn answer(&self, id: u64, request: Value) {
        let (value, error) = match self.perform(request).await {
            Ok(answer) => answer,
            Err(error) => (Value::Null, Some(format!("{error:#}"))),
        };
        let host = &self.runner.host;
        if !self.semaphore.is_closed()
            && let Err(fault) = host.call(Answer { id, value, error }).await
        {
            // If the engine has gone, the run's own call says so.
            let _ = host.call(Answer { id, value: Value::Null, error: Some(fault.message) }).await;
        }
    }

    /// Gives a value, and the error that it belongs to, if any.
    async fn perform(&self, request: Value) -> Result<(Value, Option<String>)> {
        let host = &self.runner.host;
        match serde_json::from_value(request)? {
            Request::Fit(fit) => Ok((host.call(fit).await?, None)),
            Request::Progress(words) => {
                log::append(host, &Progress { notice: one_line(&words, MAX_NOTICE_CHARS) }).await?;
                Ok((Value::Null, None))
            }
            Request::Tool { name, arguments } => {
                let _permit = self.semaphore.acquire().await?;
                self.begun.update(|begun| begun + 1);
                let id = format!("call_{}", self.begun.get());
                let calls = vec![ToolCall { id, name: name.clone(), arguments: arguments.to_string() }];
                let mut outputs = as_program(host.call(tools::Run { calls, ..Default::default() })).await?;
                let output = outputs.pop().unwrap_or_default();
                if self.delegating.contains(&name) {
                    self.results.keep_answer(arguments["description"].as_str().unwrap_or(&name), &output);
                }
                Ok(self.results.answer(output))
            }
        }
    }
}

async fn as_program<F: Future>(work: F) -> F::Output {
    CallContext { program: true, ..CallContext::default() }.scope(work).await
}

fn explain(fault: Fault) -> anyhow::Error {
    if fault.is_absence() { anyhow!("The engine for programs is down: {fault}.") } else { fault.into() }
}
