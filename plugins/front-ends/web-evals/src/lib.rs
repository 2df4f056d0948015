//! `web-evals`: the web app's view of the results of `dsh eval`. It only reads, and only from a result's folder.

mod routes;

use std::rc::Rc;

use dsh_sdk::{Host, NoConfig, Plugin, Result, blocking};
use dsh_services::http::{Panel, Panels, Request, Response, Routes, Script};

/// The view's code is among the page's files, since it is built on the page's trajectory.
const SCRIPT: &str = r#"export { mount } from "/evals/view.js";"#;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("web-evals", start)
            .description("The web app's view of the results of `dsh eval`")
            .without_io()
            .dormant(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

async fn start(host: Host, _: NoConfig) -> Result<()> {
    let evals = Rc::new(Evals { host: host.clone() });
    host.entry::<Routes>("evals", ()).state(evals).on(Evals::handle).add();
    let panel = Panel { title: "Evals".to_owned() };
    host.entry::<Panels>("evals", panel).on(async |_: &(), _: Script| Ok(SCRIPT.to_owned())).add();
    Ok(())
}

struct Evals {
    host: Host,
}

impl Evals {
    async fn handle(&self, request: Request) -> Result<Response> {
        let data = self.host.environment().folders.data.clone();
        blocking(move || routes::answer(&data, &request)).await
    }
}
