//! The `processes` service.

mod job;
mod jobs;
mod launch;
mod leases;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
mod variables;

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use dsh_sdk::control::Secrets;
use dsh_sdk::{Host, Items};
use dsh_services::processes::{Exit, Lease, Processes, Run};

use crate::paths::Base;
use jobs::Jobs;
pub use launch::Launcher;
use leases::Leases;

pub fn provide(host: &Host, keep_variables: Vec<String>, grace: Duration) {
    let launcher = Launcher { inherited: host.environment().variables.clone(), keep_variables };
    let service =
        Service { host: host.clone(), launcher, jobs: Jobs::new(host, grace), leases: Leases::default() };
    let lease = async |service: &Service, _: Lease, ids| service.leases.hold(ids).await;
    host.provide::<Processes>().state(Rc::new(service)).on_stream(Service::run).on_stream(lease).add();
}

struct Service {
    host: Host,
    launcher: Launcher,
    jobs: Rc<Jobs>,
    leases: Leases,
}

impl Service {
    async fn run(&self, request: Run, output: Items<String>) -> Result<Exit> {
        // Asked each time, because a row with a new secret may have been mounted since.
        let secrets = self.host.call(Secrets {}).await?;
        let timeout = request.timeout_ms.map(Duration::from_millis);
        let term = request.lease.as_deref().map(|id| self.leases.term(id)).transpose()?;
        let launch = self.launcher.prepare(request, &Base::current(self.host.environment())?, &secrets)?;
        self.jobs.run(&launch, timeout, term, async |text| Ok(output.send(text).await?)).await
    }
}
