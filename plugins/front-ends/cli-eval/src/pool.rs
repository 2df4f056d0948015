//! Starting workers, and keeping them for the next run.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use dsh_front_end::relaunch;
use dsh_sdk::control::{Dump, Inspect, Invocation, RowStatus, State};
use dsh_sdk::{Host, Service};
use dsh_services::sessions::Sessions;
use futures_util::future::join_all;
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use crate::process::Worker;
use crate::protocol::{Reply, Request, Role, Setup, Site};
use crate::scratch::Scratch;

/// The host has a time-out for each row's start, so only a worker that hangs reaches this one.
const START_TIMEOUT: Duration = Duration::from_secs(300);
const STORAGE: &str = "storage";
/// The plugins that would start the user's programs for a session, which the tests have no use for.
const NOT_FOR_TESTS: [&str; 3] = ["mcp", "claude-hooks", "hook-command"];

/// What all workers are started from.
pub struct Launcher {
    host: Host,
    invocation: Invocation,
    /// The rows that run in this process.
    rows: Vec<RowStatus>,
    /// The dump of this process's config, which has no arm.
    config: Value,
    pub scratch: Scratch,
}

impl Launcher {
    pub async fn new(host: &Host, invocation: Invocation, scratch: Scratch) -> Result<Self> {
        let mut rows = host.call(Inspect {}).await?.rows;
        rows.retain(|row| row.state != State::Stopped);
        let config = host.call(Dump {}).await?;
        Ok(Self { host: host.clone(), invocation, rows, config, scratch })
    }

    async fn launch(&self, role: Role, arm: Option<&Path>) -> Result<(Worker, Setup)> {
        let data_name = self.scratch.new_data_name();
        let own_layer = self.scratch.new_path().with_extension("toml");
        fs::write(&own_layer, self.layer(role, &data_name)?)?;
        let environment = self.host.environment();
        let mut command = relaunch::command(environment, self.invocation.clone(), &environment.cwd);
        for layer in arm.into_iter().chain([own_layer.as_path()]) {
            command.arg("--pin").arg(layer);
        }
        command.arg(role.flag());
        let mut worker = Worker::spawn(&self.host, command, self.scratch.data_folder(&data_name, STORAGE))?;
        let reply = timeout(START_TIMEOUT, worker.receive()).await.context("it has not started in time")?;
        let Reply::Ready(setup) = reply? else { bail!("its process answers out of turn") };
        // This process has shown the same warnings at its own start.
        worker.take_warnings();
        Ok((worker, *setup))
    }

    /// The layer that keeps a worker's sessions, stored keys and checkpoints out of the user's.
    fn layer(&self, role: Role, data_name: &str) -> Result<String> {
        let mut rows = Map::new();
        for row in &self.rows {
            let fields = match row.manifest.name.as_str() {
                _ if row.manifest.provides.iter().any(|service| service == Sessions::NAME) => {
                    json!({ "use": "session-memory", "isolation": "thread" })
                }
                STORAGE => json!({ "data_of": data_name }),
                "rewind" => json!({ "enabled": false }),
                "plan" if role == Role::Grader => json!({ "config": { "at_start": false } }),
                name if role == Role::Grader && NOT_FOR_TESTS.contains(&name) => json!({ "enabled": false }),
                _ => continue,
            };
            rows.insert(row.id.clone(), fields);
        }
        Ok(toml::to_string(&json!({ "plugins": rows }))?)
    }
}

/// The workers of one arm, or those that run the tests.
pub struct Pool {
    role: Role,
    arm: Option<PathBuf>,
    /// That of its first worker, which the others must have too.
    pub setup: Setup,
    /// Why no sandbox holds its commands, if none does.
    pub unconfined: Option<String>,
    idle: RefCell<Vec<Worker>>,
}

impl Pool {
    /// Starts the first worker, and has it try whether `site` hides `file`.
    pub async fn start(
        launcher: &Launcher,
        role: Role,
        arm: Option<PathBuf>,
        site: Site,
        file: PathBuf,
    ) -> Result<Self> {
        let (mut worker, setup) = launcher.launch(role, arm.as_deref()).await?;
        if arm.is_some() {
            worker
                .ask(&Request::CheckChoices { without_arm: launcher.config.clone() }, START_TIMEOUT)
                .await?;
        }
        let reply = worker.ask(&Request::Probe { site, file }, START_TIMEOUT).await?;
        let Reply::Probed(unconfined) = reply else { bail!("its process answers out of turn") };
        worker.take_warnings();
        Ok(Self { role, arm, setup, unconfined, idle: RefCell::new(vec![worker]) })
    }

    pub async fn take(&self, launcher: &Launcher) -> Result<Worker> {
        if let Some(worker) = self.idle.borrow_mut().pop() {
            return Ok(worker);
        }
        let (worker, setup) = launcher.launch(self.role, self.arm.as_deref()).await?;
        if setup.composition != self.setup.composition || setup.route != self.setup.route {
            bail!("its settings have changed since the evaluation began");
        }
        Ok(worker)
    }

    pub fn put_back(&self, worker: Worker) {
        self.idle.borrow_mut().push(worker);
    }

    pub async fn stop(&self) {
        join_all(self.idle.take().into_iter().map(Worker::stop)).await;
    }
}
