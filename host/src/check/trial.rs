//! A kernel with scratch folders, in which a plugin is started and stopped.
//!
//! It calls no handler, so it cannot see a thread that only a call starts. It provides no services, so it cannot
//! judge a plugin whose start needs an answer.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use dsh_abi::control::{HOST_SERVICE, Inspect, Inspection, Listed, Wait};
use dsh_abi::manifest::Manifest;
use dsh_abi::wire::{Environment, Folders};

use crate::config::{Options, default_timeouts};
use crate::isolation::Jailer;
use crate::kernel::{Change, Isolation, Kernel, Plan, Spec, StartWhen, Timeouts};
use crate::library::{Plugin, Summary};

pub(super) struct Trial {
    kernel: Arc<Kernel>,
    plan: Plan,
}

/// An instance did not stop, which no missing service or config excuses.
#[derive(Debug)]
pub(super) struct Stuck(String);

impl std::fmt::Display for Stuck {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Trial {
    pub fn new(scratch: &Path, jailer: Jailer) -> Result<Self> {
        let Options { variables, .. } = Options::of_process()?;
        let folders =
            Folders { config: scratch.to_owned(), data: scratch.to_owned(), cache: scratch.to_owned() };
        let program = jailer.dsh.clone();
        let environment =
            Environment { cwd: scratch.to_owned(), program, folders, variables, ..Environment::default() };
        let timeouts = Timeouts { max_mappings: usize::MAX, max_restarts: 0, ..default_timeouts()? };
        Ok(Self {
            kernel: Kernel::start(drop)?,
            plan: Plan { environment, timeouts, jailer, ..Plan::default() },
        })
    }

    pub fn apply(&self, rows: Vec<Spec>, about: Option<String>) -> Result<Inspection> {
        let ticket = self.kernel.new_ticket();
        self.kernel.apply(Change {
            ticket,
            plan: Plan { rows, ..self.plan.clone() },
            about,
            ..Change::default()
        });
        self.kernel.call(HOST_SERVICE, 0, "wait", &Wait { ticket }).wait::<()>()?;
        Ok(self.kernel.call(HOST_SERVICE, 0, "inspect", &Inspect {}).wait()?)
    }

    /// Starts and stops a row. Gives the entries that it had.
    pub fn cycle(&self, spec: &Spec) -> Result<Vec<Listed>> {
        // A row that waits for good keeps the library mapped between the cycles.
        let mut holder = Spec { id: String::new(), ..spec.clone() };
        if let Ok(plugin) = &mut holder.plugin {
            plugin.summary = Arc::new(Summary { injects: vec![String::new()], ..Summary::default() });
        }
        let started = self.apply(vec![holder.clone(), spec.clone()], Some(spec.id.clone()));
        let stopping = Instant::now();
        let stopped = self.apply(vec![holder], None)?;
        if let Some(reason) = stopped.libraries.into_iter().find_map(|library| library.pinned) {
            bail!(Stuck(reason));
        }
        let limit = self.plan.timeouts.stop_timeout_ms;
        if started.is_ok() && stopping.elapsed().as_millis() >= limit.into() {
            bail!(Stuck(format!("it did not stop within {limit} ms")));
        }
        Ok(started?.entries)
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        self.kernel.shut_down();
    }
}

/// A row that starts without the services that it needs. Its library is closed only when the check says so.
pub(super) fn spec(plugin: Plugin, manifest: &Manifest, config: serde_json::Value) -> Spec {
    let summary = Summary {
        name: manifest.name.clone(),
        provides: manifest.provides.clone(),
        unmappable: true,
        ..Summary::default()
    };
    Spec {
        settings: None,
        id: manifest.name.clone(),
        enabled: true,
        required: false,
        isolation: Isolation::Thread,
        start: StartWhen::Ready,
        command: None,
        entry_prefix: String::new(),
        data_of: None,
        origin: String::new(),
        plugin: Ok(Plugin { summary: Arc::new(summary), ..plugin }),
        config: Arc::new(config),
        file_variables: BTreeMap::new(),
    }
}
