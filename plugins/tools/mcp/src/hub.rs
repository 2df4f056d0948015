//! Which servers there are, and when they start.
//!
//! A later `dsh trust` counts from the next turn, and restarts only the servers that changed. After a change of the
//! row, `dsh run` has the servers back only in its next turn.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, ensure};
use dsh_project::ProjectFile;
use dsh_sdk::config::Address;
use dsh_sdk::{Host, Items};
use dsh_services::CallContext;
use dsh_services::mcp::Connect;
use dsh_services::turn::Begin;
use dsh_services::user::{self, Users};
use dsh_text::WarnOnce;
use futures_util::future::join_all;

use crate::config::{Config, Settings, secrets};
use crate::server::{Origin, Server, State};
use crate::spec::{Source, Spec};
use crate::{file, quiet, resources};

pub type Servers = Rc<RefCell<Vec<Rc<Server>>>>;

/// What the config and the files ask for.
#[derive(Default)]
pub struct Wanted {
    /// Each with its spec, or what is wrong with it.
    pub enabled: BTreeMap<String, (Source, Result<Spec, String>)>,
    pub disabled: BTreeMap<String, Source>,
    /// What is wrong with each file as a whole.
    pub flaws: Vec<String>,
}

/// What the servers reflect.
#[derive(Default, PartialEq)]
enum Applied {
    #[default]
    Nothing,
    /// The config, and these files.
    Sources(Vec<ProjectFile>),
}

pub struct Hub {
    pub host: Host,
    pub config: Config,
    servers: Servers,
    applied: RefCell<Applied>,
    warnings: WarnOnce,
    last_priority: Cell<i32>,
    /// Set once the first server has had the resource tool added and the client library's log quietened.
    prepared: OnceCell<()>,
}

impl Hub {
    pub fn new(host: &Host, config: Config) -> Self {
        Self {
            host: host.clone(),
            config,
            servers: Servers::default(),
            applied: RefCell::default(),
            warnings: WarnOnce::default(),
            last_priority: Cell::new(0),
            prepared: OnceCell::new(),
        }
    }

    /// Starts the servers while the user types. So `dsh doctor` or `dsh session`, with neither a user
    /// nor a turn, start none.
    pub async fn start_for_user(self: Rc<Self>) {
        let mut changes = self.host.watch::<Users>();
        while changes.next().await.is_ok() {
            if self.host.list::<Users>(None).await.is_ok_and(|users| !users.is_empty()) {
                // The first turn tries again, and reports a failure.
                let _ = self.update().await;
                return;
            }
        }
    }

    pub async fn before_turn(&self, _: Begin) -> Result<()> {
        self.update().await?;
        let servers = self.visible();
        servers.iter().for_each(|server| server.refresh());
        let attended = !servers.is_empty() && user::find(&self.host).await?.is_some();
        for server in servers.iter().filter(|server| !attended || server.origin.source == Source::Session) {
            if let State::Ready(connection) = server.settled().await {
                server.caught_up(&connection).await;
            }
        }
        Ok(())
    }

    pub async fn connect(&self, request: Connect, taken: Items<()>) -> Result<()> {
        let session = CallContext::session()?;
        let folder = CallContext::try_current()?.cwd;
        let folder = folder.as_ref().unwrap_or(&self.host.environment().cwd);
        let mut lease = Lease { hub: self, servers: Vec::new() };
        for server in request.servers {
            let has =
                |old: &Rc<Server>| old.name == server.name && old.origin.session.as_ref() == Some(&session);
            ensure!(
                !self.servers.borrow().iter().any(has),
                "the session has two MCP servers named {:?}",
                server.name
            );
            let settings = Settings {
                command: server.command,
                args: server.args,
                env: server.env,
                url: server.url.map(Address),
                headers: secrets(server.headers),
                ..Settings::default()
            };
            let spec = self.spec(Ok(&settings), &Source::Session, folder);
            lease.servers.push(self.add(&server.name, Source::Session, Some(session.clone()), spec));
        }
        taken.send(()).await?;
        std::future::pending().await
    }

    pub fn visible(&self) -> Vec<Rc<Server>> {
        visible(&self.servers)
    }

    pub async fn files(&self) -> Result<Vec<ProjectFile>> {
        if !self.config.mcp_json {
            return Ok(Vec::new());
        }
        dsh_project::files(&self.host, &[file::NAME]).await
    }

    /// Of servers with one name, the config's wins over a file's, and a later file's over an earlier one's.
    pub fn wanted(&self, files: &[ProjectFile]) -> Wanted {
        let mut wanted = Wanted::default();
        let mut all = BTreeMap::new();
        for project in files {
            match project.copy.as_deref().map(file::read) {
                Some(Ok(listed)) => all.extend(
                    listed
                        .into_iter()
                        .map(|(name, settings)| (name, (Source::File(project.clone()), settings))),
                ),
                Some(Err(error)) => wanted.flaws.push(format!("{} is ignored: {error:#}", project.shown())),
                None => {}
            }
        }
        for (name, settings) in &self.config.servers {
            all.insert(name.clone(), (Source::Config, Ok(settings.clone())));
        }
        for (name, (source, settings)) in all {
            if settings.as_ref().is_ok_and(|settings| !settings.enabled) {
                wanted.disabled.insert(name, source);
                continue;
            }
            let folder =
                if let Source::File(file) = &source { &file.folder } else { &self.host.environment().cwd };
            let spec = self.spec(settings.as_ref(), &source, folder);
            wanted.enabled.insert(name, (source, spec));
        }
        wanted
    }

    /// Makes the servers those of the config and of the files as they are trusted now.
    pub async fn update(&self) -> Result<()> {
        let files = self.files().await?;
        files.iter().filter_map(ProjectFile::untrusted).for_each(|warning| self.warnings.warn(warning));
        let previous = self.applied.replace(Applied::Sources(files.clone()));
        if previous == *self.applied.borrow() {
            return Ok(());
        }
        let Wanted { mut enabled, flaws, .. } = self.wanted(&files);
        for flaw in flaws {
            tracing::warn!("{flaw}");
        }
        let shared: Vec<_> =
            self.servers.borrow().iter().filter(|old| old.origin.session.is_none()).cloned().collect();
        for server in shared {
            if enabled.get(&server.name).is_some_and(|(_, spec)| *spec == server.spec) {
                enabled.remove(&server.name);
            } else {
                self.remove(server);
            }
        }
        for (name, (source, spec)) in enabled {
            self.add(&name, source, None, spec);
        }
        Ok(())
    }

    pub async fn stop(&self) {
        join_all(self.servers.take().into_iter().map(Server::retire)).await;
    }

    fn spec(
        &self,
        settings: Result<&Settings, &anyhow::Error>,
        source: &Source,
        folder: &Path,
    ) -> Result<Spec, String> {
        let prefix = match source {
            Source::File(file) => format!("in {}, ", file.shown()),
            _ => String::new(),
        };
        let tell = |error: &anyhow::Error| format!("{prefix}{error:#}").replace(char::is_control, " ");
        Spec::new(settings.map_err(tell)?, source, &self.config, self.host.environment(), folder)
            .map_err(|error| tell(&error))
    }

    fn add(
        &self,
        name: &str,
        source: Source,
        session: Option<String>,
        spec: Result<Spec, String>,
    ) -> Rc<Server> {
        self.prepared.get_or_init(|| {
            quiet::begin();
            resources::add(&self.host, &self.servers);
        });
        let priority = self.last_priority.get() - 1;
        self.last_priority.set(priority);
        let server = Server::start(&self.host, name, Origin { source, session, priority }, spec);
        self.servers.borrow_mut().push(Rc::clone(&server));
        server
    }

    fn remove(&self, server: Rc<Server>) {
        self.servers.borrow_mut().retain(|other| !Rc::ptr_eq(other, &server));
        self.host.spawn(server.retire());
    }
}

/// The servers of the running handler's session. Its own comes before a shared one of that name.
pub fn visible(servers: &Servers) -> Vec<Rc<Server>> {
    let session = CallContext::current().session;
    let mut servers = servers.borrow().clone();
    servers.retain(|server| server.origin.session.is_none() || server.origin.session == session);
    servers.sort_by_key(|server| server.origin.session.is_none());
    servers
}

/// The servers of one `connect`, which end with that call.
struct Lease<'a> {
    hub: &'a Hub,
    servers: Vec<Rc<Server>>,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.servers.drain(..).for_each(|server| self.hub.remove(server));
    }
}
