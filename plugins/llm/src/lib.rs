//! Model routes, retries and the replay adapter.

mod attempt;
mod generate;
mod hooks;
mod recording;
mod replay;
mod retry;
mod routes;

use std::rc::Rc;

use dsh_sdk::{Class, Host, Plugin, Result};
use dsh_services::llm::{Llm, Resolve};

use crate::routes::Router;

async fn start(host: Host, config: routes::Config) -> Result<()> {
    host.provide::<Llm>()
        .state(Rc::new(Router::new(host.clone(), config)))
        .on(generate::generate)
        .on(async |router: &Router, request: Resolve| router.resolve(&request.overrides).await)
        .add();
    Ok(())
}

dsh_sdk::export!(
    Plugin::new("llm", start)
        .description("Chooses a model, and logs each request to it")
        .provides::<Llm>()
        .variable("adapter", "DSH_ADAPTER", Class::Sensitive)
        .flag("adapter", "adapter")
        .variable("model", "DSH_MODEL", Class::Plain)
        .flag("model", "model")
        .without_io()
        .unmappable(),
    Plugin::new("llm-retry", retry::start)
        .description("Tries a model request again after a passing failure")
        .without_io()
        .unmappable(),
    Plugin::new("llm-replay", replay::start)
        .description("Answers with the model replies of a recorded session")
        .variable("log", replay::LOG_VARIABLE, Class::Sensitive)
        .without_io()
        .unmappable(),
);
