//! The loops that drive one turn.

use std::rc::Rc;

use dsh_sdk::{Host, Plugin, Result};
use dsh_services::agents::{Admit, Agents};
use dsh_services::content::{Block, calls_of, text_of};
use dsh_services::events::{Outcome, UserMessage};
use dsh_services::llm::{Generate, Generated, Llm, Stop};
use dsh_services::log::{self, Log};
use dsh_services::prompt::{Prepare, Prompt};
use dsh_services::tools::{self, Tools};
use dsh_services::turn::{Loop, Turn, TurnResult};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        with_loop_services(Plugin::new("loop-default", start_default))
            .description("Calls the model and its tools until it answers"),
        with_loop_services(Plugin::new("loop-reflect", start_reflect))
            .description("Has the model check its work once before it answers"),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

fn with_loop_services(plugin: Plugin) -> Plugin {
    plugin
        .provides::<Loop>()
        .injects::<Tools>()
        .injects::<Llm>()
        .injects::<Prompt>()
        .uses::<Agents>()
        .uses::<Log>()
        .without_io()
        .unmappable()
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Limits {
    /// The most model requests in one turn, not counting retries. Then the turn ends with the outcome `limit`.
    #[schemars(range(min = 1))]
    max_steps: u32,
    /// The most calls that run at once: read-only ones, or those of a concurrent tool such as `subagent`. Others run
    /// alone.
    #[schemars(range(min = 1))]
    max_parallel_tools: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_steps: 1000, max_parallel_tools: 8 }
    }
}

#[derive(Deserialize, JsonSchema)]
struct ReflectConfig {
    #[serde(flatten)]
    limits: Limits,
    /// What the model is asked when it first tries to answer.
    #[serde(default = "default_check")]
    check: String,
}

fn default_check() -> String {
    "Before you finish, check your work against the task. Use tools to verify it, and mend what you find. \
     Then give your final answer in full: the user has not seen the last one."
        .to_owned()
}

async fn start_default(host: Host, limits: Limits) -> Result<()> {
    let driver = Rc::new(Driver { host: host.clone(), limits });
    let turn = async |driver: &Driver, _: Turn| driver.until_answer(&mut 0).await;
    host.provide::<Loop>().state(driver).on(turn).add();
    Ok(())
}

async fn start_reflect(host: Host, ReflectConfig { limits, check }: ReflectConfig) -> Result<()> {
    let driver = Rc::new(Driver { host: host.clone(), limits });
    let check = UserMessage { content: vec![Block::text(check)], source: Some("loop-reflect".to_owned()) };
    let turn = async move |driver: &Driver, _: Turn| {
        let mut steps = 0;
        let draft = driver.until_answer(&mut steps).await?;
        if draft.outcome != Outcome::Done {
            return Ok(draft);
        }
        let checking = async {
            log::append(&driver.host, &check).await?;
            driver.until_answer(&mut steps).await
        };
        let failed =
            |error| TurnResult::ended(Outcome::Failed, format!("the answer is unchecked: {error:#}"));
        let checked = checking.await.unwrap_or_else(failed);
        // A check that ends without an answer leaves the unchecked one.
        Ok(if checked.answer.is_empty() { TurnResult { answer: draft.answer, ..checked } } else { checked })
    };
    host.provide::<Loop>().state(driver).on(turn).add();
    Ok(())
}

struct Driver {
    host: Host,
    limits: Limits,
}

impl Driver {
    /// Takes steps until the model answers. `steps` counts them for the whole turn.
    async fn until_answer(&self, steps: &mut u32) -> Result<TurnResult> {
        let Self { host, limits: Limits { max_steps, max_parallel_tools } } = self;
        while *steps < *max_steps {
            *steps += 1;
            host.call(Prepare {}).await?;
            let Generated { seq, reply } = host.call(Generate::default()).await?;
            let calls: Vec<_> = calls_of(&reply.content).cloned().collect();
            if !calls.is_empty() {
                host.call(tools::Run { reply: Some(seq), calls, max_parallel: *max_parallel_tools }).await?;
                host.call(Admit {}).await?;
            } else if reply.stop == Stop::Length {
                let cut = TurnResult::ended(Outcome::Limit, "the answer reached the model's limit on output");
                return Ok(TurnResult { answer: text_of(&reply.content), ..cut });
            } else if !host.call(Admit {}).await?.steered {
                return Ok(TurnResult::done(text_of(&reply.content)));
            }
        }
        Ok(TurnResult::ended(
            Outcome::Limit,
            format!("the turn reached its limit of {max_steps} steps (max_steps)"),
        ))
    }
}
