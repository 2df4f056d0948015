//! The `processes` service.

mod job;
mod jobs;
mod launch;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
mod variables;

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use dsh_sdk::control::Secrets;
use dsh_sdk::{Host, Items};
use dsh_services::processes::{Exit, Processes, Run};

use crate::paths::Base;
use jobs::Jobs;
pub use launch::Launcher;

pub fn provide(host: &Host, keep_variables: Vec<String>, grace: Duration) {
    let launcher = Launcher { inherited: host.environment().variables.clone(), keep_variables };
    let service = Service { host: host.clone(), launcher, jobs: Jobs::new(host, grace) };
    host.provide::<Processes>().state(Rc::new(service)).on_stream(Service::run).add();
}

struct Service {
    host: Host,
    launcher: Launcher,
    jobs: Rc<Jobs>,
}

impl Service {
    async fn run(&self, request: Run, output: Items<String>) -> Result<Exit> {
        // Asked each time, because a row with a new secret may have been mounted since.
        let secrets = self.host.call(Secrets {}).await?;
        let timeout = request.timeout_ms.map(Duration::from_millis);
        let launch = self.launcher.prepare(request, &Base::current(self.host.environment()), &secrets)?;
        self.jobs.run(&launch, timeout, async |text| Ok(output.send(text).await?)).await
    }
}
