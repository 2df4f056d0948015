//! `packages-api`: what `dsh plugin` does, as routes under `/api/x/packages` for the web app.

mod changes;
mod config_key;
mod listings;

use std::rc::Rc;

use dsh_sdk::{Fault, Host, NoConfig, Plugin, Result};
use dsh_services::http::{Request, Response, Routes};
use dsh_services::sessions::NOT_FOUND;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub fn plugin() -> Plugin {
    Plugin::new("packages-api", start)
        .description("Lets the web app search, install, update and remove plugins")
        .uses::<dsh_services::sandbox::Sandbox>()
        .contacts("your indexes, and the URL that you install from")
        .writes("your config.toml and plugins folder")
        .starts("dsh plugin")
        .dormant()
}

async fn start(host: Host, _: NoConfig) -> Result<()> {
    let state = Rc::new(host.clone());
    host.entry::<Routes>("packages", ())
        .state(Rc::clone(&state))
        .on(async |host: &Host, request: Request| Ok(respond(route(host, &request).await)))
        .add();
    host.entry::<Routes>("config-key", ())
        .state(state)
        .on(async |host: &Host, request: Request| Ok(respond(config_key::edit(host, &request).await)))
        .add();
    Ok(())
}

async fn route(host: &Host, request: &Request) -> Result<Value> {
    match (request.method.as_str(), request.path.as_str()) {
        ("GET", "") => listings::installed(host).await,
        ("GET", "search") => listings::search(host, query(request)?).await,
        ("GET", "updates") => listings::updates(host).await,
        ("POST", "install") => changes::install(host, body(request)?).await,
        ("POST", "update") => changes::update(host, body(request)?).await,
        ("POST", "remove") => changes::remove(host, body(request)?).await,
        _ => Err(no_route()),
    }
}

fn no_route() -> anyhow::Error {
    Fault::new(NOT_FOUND, "there is no such route").into()
}

fn body<T: DeserializeOwned>(request: &Request) -> Result<T, Fault> {
    serde_json::from_str(&request.body).map_err(|error| Fault::new(Fault::INVALID, error.to_string()))
}

fn query<T: DeserializeOwned>(request: &Request) -> Result<T, Fault> {
    serde_json::from_value(json!(request.query))
        .map_err(|error| Fault::new(Fault::INVALID, error.to_string()))
}

/// A failure takes the form that the rest of the web API gives it.
fn respond(outcome: Result<Value>) -> Response {
    let (status, body) = match outcome {
        Ok(value) => (200, value),
        Err(error) => {
            let code = error.downcast_ref::<Fault>().map_or(Fault::FAILED, |fault| &fault.code);
            let status = if code == NOT_FOUND { 404 } else { 422 };
            (status, json!({ "error": Fault::new(code, format!("{error:#}")) }))
        }
    };
    Response { status: Some(status), body: body.to_string(), ..Response::default() }
}
