//! `script`: runs one TypeScript source as a plugin. Its row owns all that the source registers.

mod bridge;
mod journal;
mod scope;

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use dsh_sdk::config::{Followed, Injected, Provided, WatchedFile};
use dsh_sdk::{Fault, Host, Plugin};
use dsh_services::engine::{Engine, Journals, Limits, ReadJournal, Run, Source};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::bridge::{Bridge, Milestone};

const PRELUDE: &str = include_str!("../js/script.js");
/// The tools that mend a script on trial. Its own hooks must not be able to block them.
const SPARED: [&str; 3] = ["plugin_define", "plugin_inspect", "plugin_stop"];
/// Limit: A script plugin's computing without a pause. Past it, its row fails.
///
/// Within the host's default limit on a start, so that an endless loop there is reported with its line.
const BUSY_MS: u64 = 5000;
/// Limit: A script plugin's `onStop` functions together. Then it is stopped.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("script", start)
            .description("A plugin that is written in TypeScript")
            .injects::<Engine>()
            .without_io()
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// The file with the script. dsh follows it like a layer, and a workspace's counts as it was trusted.
    file: Option<WatchedFile>,
    /// The script itself, in the place of a file.
    source: Option<String>,
    /// The services that it provides.
    provides: Option<Vec<Provided>>,
    /// The services that it needs, and stops with.
    injects: Option<Vec<Injected>>,
    /// The services that it needs in order to start, and outlives.
    follows: Option<Vec<Followed>>,
    /// What the script gets as `config`. It has no schema, so nothing in it is treated as a secret.
    settings: Map<String, Value>,
    /// Set by creator mode. Its hooks do not see the tools that mend it, and it keeps a log for the model.
    trial: Option<bool>,
}

async fn start(host: Host, Config { file, source, settings, trial, .. }: Config) -> Result<()> {
    let source = match (file, source) {
        (Some(WatchedFile(file)), None) => Source { name: file.path.display().to_string(), text: file.text },
        (None, Some(text)) => Source { name: format!("{}.ts", host.row()), text },
        _ => bail!("a script's config needs either `file` or `source`"),
    };
    let spared = if trial == Some(true) { &SPARED[..] } else { &[] };
    let given =
        json!({ "row": host.row(), "cwd": host.environment().cwd, "config": settings, "spared": spared });
    let limits = Limits { busy_ms: Some(BUSY_MS) };
    let bridge = Bridge::open(&host, Run { source, prelude: Some(PRELUDE.to_owned()), limits }, given);

    if trial == Some(true) {
        let read = async |bridge: &Bridge, _: ReadJournal| Ok(bridge.journal.lines());
        host.entry::<Journals>("journal", ()).state(Rc::clone(&bridge)).on(read).add();
    }
    let stopping = Rc::clone(&bridge);
    host.on_stop(async move { drop(tokio::time::timeout(STOP_TIMEOUT, stopping.stop()).await) });
    let Milestone::Ready = bridge.serve_requests().await? else { bail!("the script ended during its start") };
    host.clone().spawn(async move {
        match bridge.serve_requests().await {
            // The host restarts what injects the engine.
            Err(error) if error.downcast_ref::<Fault>().is_some_and(Fault::is_absence) => {}
            Err(error) => host.fail(error),
            Ok(_) => host.fail(anyhow!("the script has ended")),
        }
    });
    Ok(())
}
