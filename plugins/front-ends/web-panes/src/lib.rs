//! `web-panes`: the web app's side panes. It uses only the slots and routes that any plugin can.
//!
//! The row `web-panes` serves these below `/sessions/ID/x/panes/`.
//!
//! - `GET changes?turn=`: a `changes::Listing`.
//! - `GET diff?path=&turn=`: a `changes::FileDiff`, and whether it is `cut`.
//! - `POST revert` takes `path`, `turn`, `force`. 409 `conflict` if somebody else has changed the file.
//! - `GET folder?path=`: a `files::Folder`.
//! - `GET file?path=`: its `kind`: `text`, `image`, `binary` or `too_large`; `text`, or `media_type` and `data`.
//! - `GET jobs`: `jobs` and `subagents`, each with its `call` and `output`.
//! - `POST stop` takes `job` (its name) or `subagent` (its session).

mod changes;
mod files;
mod jobs;
mod route;
mod slots;

use std::rc::Rc;

use dsh_sdk::{Host, NoConfig, Plugin, Result};
use dsh_services::Roster;
use dsh_services::agents::Agents;
use dsh_services::changes::Changes;
use dsh_services::files::Files;
use dsh_services::http::{Request, Response, Routes};
use dsh_services::log::Log;
use dsh_services::tools::AfterTool;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("web-panes", start)
            .description("The web app's side panes: changes, files and jobs")
            .uses::<Agents>()
            .uses::<Changes>()
            .uses::<Files>()
            .uses::<Log>()
            .without_io()
            .dormant(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

struct Panes {
    host: Host,
    after_tool: Roster<AfterTool>,
}

async fn start(host: Host, _: NoConfig) -> Result<()> {
    let panes = Rc::new(Panes { host: host.clone(), after_tool: Roster::new(&host) });
    host.entry::<Routes>("panes", ()).state(panes).on(Panes::handle).add();
    slots::add(&host);
    Ok(())
}

impl Panes {
    async fn handle(&self, request: Request) -> Result<Response> {
        use route::{body, json, query};

        match (request.method.as_str(), request.path.as_str()) {
            ("GET", "changes") => json(self.changes(query(&request)?).await?),
            ("GET", "diff") => json(self.diff(query(&request)?).await?),
            ("POST", "revert") => json(self.revert(body(&request)?).await?),
            ("GET", "folder") => json(self.folder(query(&request)?).await?),
            ("GET", "file") => json(self.file(query(&request)?).await?),
            ("GET", "jobs") => json(self.jobs(query(&request)?).await?),
            ("POST", "stop") => json(self.stop(body(&request)?).await?),
            _ => Err(route::missing("route")),
        }
    }
}
