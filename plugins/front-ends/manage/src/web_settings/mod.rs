//! `web-settings`: what `dsh config`, `dsh mcp` and `dsh plugin` do, as routes of the web app.
//!
//! These are below `/x/`. The row `web-settings` serves them, and saving a provider's model needs it too; `approval`
//! serves `saved-rules`. A body with `********` fails as `masked`.
//!
//! - `GET settings/files`: for `user` and `project`: the `path`, and the masked `values` or a `problem`. The project's
//!   also has its `trusted` values.
//! - `GET settings/host-schema`: the schema of `[host]`. Those of rows are in `GET /plugins`.
//! - `POST settings/edit` takes `scope` (`user` or `project`), `path`, and `value` as `dsh config set` takes it, or
//!   null to unset. It gives what `dsh config set --json` prints, once the change is applied.
//! - `POST settings/write-key` takes `key`, `value`. It gives the same for the user's file, without waiting for the
//!   row.
//! - `GET settings/mcp`, `settings/mcp/settled`: an `mcp::Listing`, and the servers of `.mcp.json` as `shared`. The
//!   second waits until none is starting.
//! - `POST settings/mcp/add` takes `scope`, `name`; `command`, `args` and `env`, or `url` and `headers`. It gives what
//!   `dsh mcp add --json` prints.
//! - `POST settings/mcp/edit` takes `name`, `path`, and a JSON `value` or null. It gives the same, for one key of a
//!   server in `.mcp.json`.
//! - `POST settings/mcp/remove` takes `scope`, `name`. It gives the same.
//! - `GET saved-rules`, `DELETE saved-rules/ID`: the rules that "always" has saved.
//! - `GET packages`: the installed `packages`, each with its `rows`, and the `indexes`.
//! - `GET packages/search?text=`, `packages/updates`: as `dsh plugin search --json`: at most 200 and their `total`, or
//!   those that are newer than yours.
//! - `POST packages/install` takes `source`, `index`, `sha256`, `config`, `agreed`. It gives a `proposal`. Send it
//!   again with that one's `digest` in `agreed`, until you get `installed`.
//! - `POST packages/update`, `packages/remove` takes `name`; for an update, `agreed`. It gives the same; or what was
//!   removed.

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
