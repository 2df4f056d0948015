//! Model routes, retries, limits and the replay adapter.

mod advice;
mod attempt;
mod choice;
mod config;
mod effort;
mod fallback;
mod generate;
mod hooks;
mod last_used;
mod limits;
mod recall;
mod recording;
mod replay;
mod retry;
mod routes;

use std::rc::Rc;

use dsh_sdk::{Class, Host, Plugin, Result};
use dsh_services::agents::Agents;
use dsh_services::llm::{List, Llm, Resolve};
use dsh_services::log::Log;
use dsh_services::slash::{Slash, SlashMeta};

use crate::routes::Router;

async fn start(host: Host, config: config::Config) -> Result<()> {
    let router = Rc::new(Router::new(host.clone(), config));
    host.provide::<Llm>()
        .state(Rc::clone(&router))
        .on(generate::generate)
        .on(async |router: &Router, request: Resolve| {
            router.fallback.warn_if_unusable(router).await;
            router.resolve(&request.overrides).await
        })
        .on(async |router: &Router, _: List| router.offers().await)
        .on(Router::choose)
        .on(Router::models)
        .on(recall::recall)
        .add();
    host.entry::<Slash>(
        "effort",
        SlashMeta::listing(effort::USAGE, "Show or change how hard the model thinks"),
    )
    .state(Rc::clone(&router))
    .on(effort::command)
    .on(effort::complete)
    .add();
    host.entry::<Slash>("model", SlashMeta::listing(choice::USAGE, "Show the models, or change to one"))
        .state(router)
        .on(Router::command)
        .on(Router::complete)
        .add();
    Ok(())
}

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("llm", start)
            .description("Chooses a model, and logs each request to it")
            .provides::<Llm>()
            .uses::<Log>()
            .variable("adapter", "DSH_ADAPTER", Class::Sensitive)
            .flag("adapter", "adapter")
            .variable("model", "DSH_MODEL", Class::Plain)
            .flag("model", "model")
            .variable("effort", "DSH_EFFORT", Class::Plain)
            .flag("effort", "effort")
            .without_io()
            .unmappable(),
        Plugin::new("llm-retry", retry::start)
            .description("Tries a model request again after a passing failure")
            .dormant()
            .without_io()
            .unmappable(),
        Plugin::new("llm-limits", limits::start)
            .description("Ends a turn that has used too many tokens, or too much money or time")
            .uses::<Agents>()
            .uses::<Llm>()
            .uses::<Log>()
            .dormant()
            .without_io()
            .unmappable(),
        Plugin::new("llm-replay", replay::start)
            .description("Answers with the model replies of a recorded session")
            .variable("log", replay::LOG_VARIABLE, Class::Sensitive)
            .dormant()
            .without_io()
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());
