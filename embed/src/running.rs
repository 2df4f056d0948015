//! A booted profile.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use dsh::Host;
use dsh_sdk::{Method, Service};
use dsh_services::CallContext;
use dsh_services::agents::{Agents, Create, Opened, Resume};
use dsh_services::log::Log;
use tokio::sync::oneshot;

use crate::bus::Bus;
use crate::handlers::{Handlers, Server};
use crate::{Agent, Builder, Call};

/// The row that the embedder's entries are listed under, and that a mode's patterns name.
const ROW: &str = "embedder";

/// A profile that runs in this process. Dropping it stops the rows, dependents first, and blocks until
/// they have stopped. Its agents' calls fail from then on.
pub struct Dsh {
    host: Host,
    bus: Arc<Bus>,
    warnings: Vec<String>,
}

impl Dsh {
    /// Begins to describe what to boot.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Starts two threads, which end when the bus is left: one takes frames, and one drives the calls,
    /// so that each goes on whether or not anybody is waiting for it yet.
    pub(crate) fn new(host: Host, handlers: Handlers, warnings: Vec<String>) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        let bus = Arc::new(Bus::new(host.attach(ROW, &[Agents::NAME, Log::NAME]), runtime.handle().clone()));
        let (alive, ended) = oneshot::channel::<()>();
        thread::Builder::new().name("dsh-calls".into()).spawn(move || runtime.block_on(ended))?;
        let dsh = Self { host, bus: Arc::clone(&bus), warnings };
        let server = Server::new(Arc::clone(&bus), handlers)?;
        thread::Builder::new().name("dsh-frames".into()).spawn(move || {
            let _alive = alive;
            bus.pump(server);
        })?;
        Ok(dsh)
    }

    /// What was amiss at boot without stopping it, such as an optional row that is down.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Opens a new session in the workspace.
    pub fn create(&self) -> Call<Agent> {
        self.open(Create::default())
    }

    /// Opens a new session in a folder of its own. A relative one starts at the workspace.
    pub fn create_in(&self, folder: impl Into<PathBuf>) -> Call<Agent> {
        self.open(Create { cwd: Some(folder.into()), ..Create::default() })
    }

    /// Opens a stored session, by its [id](Agent::id).
    pub fn resume(&self, id: &str) -> Call<Agent> {
        self.open(Resume { session: id.to_owned() })
    }

    /// Makes any request of a [service](crate::services), outside a session.
    pub fn call<M: Method<Of: Service, Reply: Send> + Send + Sync>(&self, request: M) -> Call<M::Reply> {
        let bus = Arc::clone(&self.bus);
        self.bus.spawn(async move { bus.call(&CallContext::default(), &request).await })
    }

    fn open(&self, request: impl Method<Of = Agents, Reply = Opened> + Send + Sync) -> Call<Agent> {
        let bus = Arc::clone(&self.bus);
        self.bus.spawn(async move {
            let opened = bus.call(&CallContext::default(), &request).await?;
            Ok(Agent::new(bus, opened))
        })
    }
}

impl Drop for Dsh {
    fn drop(&mut self) {
        self.bus.close(|| self.host.shut_down());
    }
}
