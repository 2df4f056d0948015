//! A running host: a kernel, and the profile that tells it what to run.

use std::sync::{Arc, mpsc};

use anyhow::Result;
use dsh_abi::control::{HOST_SERVICE, Inspect, Inspection, Mount, Restart, Unmount, Wait};
use dsh_abi::wire::Fault;
use serde::Serialize;
use serde_json::Map;

use crate::config::Profile;
use crate::kernel::{Change, Kernel, PendingCall, Request, Wish};

/// The rows of one profile, running. Dropping it shuts them down.
pub struct Host {
    kernel: Arc<Kernel>,
    boot_ticket: u64,
    /// `None` ends the thread that answers requests.
    requests: mpsc::Sender<Option<Request>>,
}

impl Host {
    /// Checks a profile and begins to start its rows.
    pub fn boot(mut profile: Profile) -> Result<Self> {
        let resolved = profile.resolve()?;
        profile.warnings.iter().chain(&resolved.warnings).for_each(|warning| tracing::warn!("{warning}"));
        let (requests, queued) = mpsc::channel();
        let queue = requests.clone();
        let kernel = Kernel::start(move |request| drop(queue.send(Some(request))))?;
        let boot_ticket = kernel.new_ticket();
        kernel.apply(Change { ticket: boot_ticket, plan: resolved.plan, about: None, restart: false });
        let host = Self { kernel: Arc::clone(&kernel), boot_ticket, requests };
        // Resolving a change may wait for a child that reads a library, which the kernel must not.
        std::thread::Builder::new().name("requests".into()).spawn(move || {
            for request in queued.iter().map_while(|request| request) {
                let ticket = request.ticket;
                match grant(&mut profile, request) {
                    Ok(change) => kernel.apply(change),
                    Err(error) => kernel.refuse(ticket, format!("{error:#}")),
                }
            }
        })?;
        Ok(host)
    }

    /// Waits until each row has started, has failed, or waits for a service that will not come.
    pub fn settled(&self) -> Result<Inspection, Fault> {
        self.call(HOST_SERVICE, "wait", &Wait { ticket: self.boot_ticket }).wait::<()>()?;
        self.call(HOST_SERVICE, "inspect", &Inspect {}).wait()
    }

    /// Calls a service.
    pub fn call(&self, service: &str, method: &str, request: &impl Serialize) -> PendingCall {
        self.kernel.call(service, 0, method, request)
    }

    /// Calls an entry by its id.
    pub fn call_entry(&self, entry: u64, method: &str, request: &impl Serialize) -> PendingCall {
        self.kernel.call("", entry, method, request)
    }

    /// Stops every row, dependents first, and waits for that.
    pub fn shut_down(&self) {
        self.kernel.shut_down();
        let _ = self.requests.send(None);
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.shut_down();
    }
}

/// A plugin's request is one more layer, so it is checked and resolved as any other.
fn grant(profile: &mut Profile, Request { ticket, by, wish }: Request) -> Result<Change> {
    let restart = matches!(wish, Wish::Restart(_));
    let (id, mut fields, enabled) = match wish {
        Wish::Mount(Mount { id, fields }) => (id, fields, true),
        Wish::Restart(Restart { id }) => (id, Map::new(), true),
        Wish::Unmount(Unmount { id }) => (id, Map::new(), false),
    };
    fields.entry("enabled").or_insert(enabled.into());
    let resolved = profile.amend(&id, &by, fields, |profile| {
        if enabled {
            let plugin =
                profile.locate()?.into_iter().find(|row| row.id == id).and_then(|row| row.plugin.ok());
            profile.catalog.forget(plugin.as_ref());
        }
        profile.resolve()
    })?;
    Ok(Change { ticket, plan: resolved.plan, about: Some(id), restart })
}
