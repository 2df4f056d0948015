//! `web-settings`: what `dsh config`, `dsh mcp` and `dsh plugin` do, as routes of the web app.

mod packages;
mod servers;
mod values;

use std::rc::Rc;

use anyhow::ensure;
use dsh_sdk::{Fault, Host, NoConfig, Plugin, Result};
use dsh_services::http::{Request, Response, Routes};
use dsh_services::mcp::Mcp;
use dsh_services::sandbox::Sandbox;
use dsh_services::sessions::NOT_FOUND;
use serde::de::DeserializeOwned;

use crate::config::MASK;

pub fn plugin() -> Plugin {
    Plugin::new("web-settings", start)
        .description("Lets the web app edit settings and MCP servers, and install plugins")
        .uses::<Mcp>()
        .uses::<Sandbox>()
        .contacts("your indexes, and the URL that you install from")
        .writes("your config.toml and plugins folder, or a project's .dsh/config.toml and .mcp.json")
        .starts("dsh plugin")
        .dormant()
}

async fn start(host: Host, _: NoConfig) -> Result<()> {
    let state = Rc::new(host.clone());
    host.entry::<Routes>("settings", ()).state(Rc::clone(&state)).on(handle).add();
    host.entry::<Routes>("packages", ()).state(state).on(packages::handle).add();
    Ok(())
}

async fn handle(host: &Host, request: Request) -> Result<Response> {
    let path: Vec<_> = request.path.split('/').collect();
    let reply = match (request.method.as_str(), &path[..]) {
        ("GET", ["files"]) => values::files(host).await?,
        ("GET", ["host-schema"]) => values::host_schema(host).await?,
        ("POST", ["edit"]) => values::change(host, body(&request)?).await?,
        ("POST", ["write-key"]) => values::write(host, body(&request)?).await?,
        ("GET", ["mcp"]) => servers::list(host, false).await?,
        ("GET", ["mcp", "settled"]) => servers::list(host, true).await?,
        ("POST", ["mcp", "add"]) => servers::add(host, body(&request)?).await?,
        ("POST", ["mcp", "edit"]) => servers::change(host, body(&request)?).await?,
        ("POST", ["mcp", "remove"]) => servers::remove(host, body(&request)?).await?,
        _ => return Err(no_route()),
    };
    Ok(Response { body: reply.to_string(), ..Response::default() })
}

fn no_route() -> anyhow::Error {
    Fault::new(NOT_FOUND, "there is no such route").into()
}

fn body<T: DeserializeOwned>(request: &Request) -> Result<T> {
    let json: serde_json::Value = serde_json::from_str(&request.body).map_err(malformed)?;
    // A client sees masks in the place of secrets, and saving one would destroy the secret.
    ensure!(
        !json.to_string().contains(MASK),
        Fault::new("masked", format!("{MASK} only stands for a hidden value; give the real one"))
    );
    Ok(serde_json::from_value(json).map_err(malformed)?)
}

fn malformed(error: serde_json::Error) -> Fault {
    Fault::new(Fault::INVALID, format!("the body is malformed: {error}"))
}
