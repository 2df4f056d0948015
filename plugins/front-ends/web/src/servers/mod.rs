//! One server for each project config.
//!
//! A process has the config of one folder. For a folder with another, the server that the user has started
//! starts a child there, and sends the browser to it with a ticket. A child passes each such request to its
//! parent, so a folder never has two. They talk over pipes, and none learns another's token.

mod drafts;
mod link;
mod process;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use dsh_front_end::trust;
use dsh_sdk::control::Invoked;
use dsh_sdk::{Fault, Host};
use dsh_services::project;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

pub use self::drafts::OTHER_DRAFT;
use self::link::{Answer, Errand, Incoming, Link, Request};
use self::process::{ChildServer, SERVER_FAILED};
use crate::app::App;
use crate::guard::Guard;

/// Limit: Other folders for which `dsh web` starts a dsh. A further one is refused until you restart it.
const MAX_CHILDREN: usize = 32;

/// Where the user wants to work.
pub struct Visit {
    pub cwd: PathBuf,
    /// The session to show; none for a new chat.
    pub session: Option<String>,
    /// Whether the new chat's draft moves there too.
    pub with_draft: bool,
}

/// The server that has started this one.
pub struct Parent {
    pub folder: PathBuf,
    pub address: SocketAddr,
}

pub struct Servers {
    app: Arc<App>,
    guard: Arc<Guard>,
    /// This server's own.
    pub address: SocketAddr,
    pub parent: Option<Parent>,
    parent_link: Option<Arc<Link>>,
    children: Mutex<HashMap<PathBuf, Arc<ChildServer>>>,
    incoming: mpsc::UnboundedSender<Incoming>,
}

impl Servers {
    /// `parent` is given to a child. Its receiver then tells when the parent has gone.
    pub fn start(
        host: &Host,
        app: &Arc<App>,
        guard: &Arc<Guard>,
        address: SocketAddr,
        parent: Option<Parent>,
    ) -> Result<(Arc<Self>, Option<oneshot::Receiver<()>>)> {
        let (incoming, requests) = mpsc::unbounded_channel();
        let mut parent_link = None;
        let mut parent_gone = None;
        if parent.is_some() {
            let (link, gone) = process::link_to_parent(incoming.clone())?;
            parent_link = Some(link);
            parent_gone = Some(gone);
        }
        let servers = Arc::new(Self {
            app: Arc::clone(app),
            guard: Arc::clone(guard),
            address,
            parent,
            parent_link,
            children: Mutex::default(),
            incoming,
        });
        host.spawn(Arc::clone(&servers).answer_all(requests));
        let stopping = Arc::clone(&servers);
        host.on_stop(async move {
            join_all(stopping.children().iter().map(|child| child.end())).await;
        });
        Ok((servers, parent_gone))
    }

    /// The address, with a ticket, of the server that has the config of the visit's folder.
    pub async fn visit(&self, Visit { cwd, session, with_draft }: Visit) -> Result<String> {
        let url = self.send(&cwd, Errand::Admit { session }).await?;
        if with_draft && !url.starts_with(&url_of(self.address)) {
            self.move_draft(&cwd).await?;
        }
        Ok(url)
    }

    /// Has each server for which `folder` counts read what is trusted there now.
    pub async fn apply_trust(&self, folder: PathBuf) -> Result<(), Fault> {
        self.submit(Request::ApplyTrust(folder)).await.map(drop)
    }

    /// Whether a turn or a job runs in any server, since all follow the user's config. With a `folder`, only in
    /// those for which its trust counts.
    pub async fn is_busy(&self, folder: Option<PathBuf>) -> Result<bool, Fault> {
        Ok(!self.submit(Request::FindBusy(folder)).await?.is_empty())
    }

    async fn send(&self, cwd: &Path, errand: Errand) -> Answer {
        self.submit(Request::Errand(cwd.to_owned(), errand)).await
    }

    async fn submit(&self, request: Request) -> Answer {
        let Some(link) = &self.parent_link else { return self.distribute(request).await };
        let gone = || Err(Fault::new(SERVER_FAILED, "the dsh that started this one has ended"));
        link.ask(request).await.unwrap_or_else(gone)
    }

    async fn answer_all(self: Arc<Self>, mut requests: mpsc::UnboundedReceiver<Incoming>) {
        while let Some(Incoming { request, reply }) = requests.recv().await {
            let servers = Arc::clone(&self);
            // Each on its own, since a child's request may lead to one for that child.
            tokio::spawn(async move {
                reply.send(match servers.parent {
                    Some(_) => servers.carry_out(request).await,
                    None => servers.distribute(request).await,
                });
            });
        }
    }

    /// The first server's part: it hands a request to the servers that it is for.
    async fn distribute(&self, request: Request) -> Answer {
        match request {
            Request::Errand(ref cwd, _) => {
                match project::mismatch(&self.app.client, &self.app.environment.cwd, cwd).await? {
                    Some(mismatch) => self.child_in(mismatch.folder).await?.ask(request).await,
                    None => self.carry_out(request).await,
                }
            }
            Request::ApplyTrust(folder) => {
                let request = || Request::ApplyTrust(folder.clone());
                let children = self.children();
                let others = join_all(children.iter().map(|child| child.ask(request())));
                let (own, others) = tokio::join!(self.carry_out(request()), others);
                others.into_iter().find(Result::is_err).unwrap_or(own)
            }
            Request::FindBusy(folder) => {
                let request = || Request::FindBusy(folder.clone());
                let children = self.children();
                let others = join_all(children.iter().map(|child| child.ask(request())));
                let (own, others) = tokio::join!(self.carry_out(request()), others);
                let is_idle = |answer: &Answer| answer.as_ref().is_ok_and(String::is_empty);
                others.into_iter().find(|answer| !is_idle(answer)).unwrap_or(own)
            }
        }
    }

    async fn carry_out(&self, request: Request) -> Answer {
        match request {
            Request::Errand(_, errand) => self.run_errand(errand).await.map_err(|error| {
                error.downcast().unwrap_or_else(|error| Fault::new(Fault::FAILED, format!("{error:#}")))
            }),
            Request::ApplyTrust(folder) => {
                let applied = if self.app.environment.cwd.starts_with(folder) {
                    trust::apply(&self.app.client).await
                } else {
                    Ok(())
                };
                self.app.bump_revision();
                applied.map(|()| String::new())
            }
            Request::FindBusy(folder) => {
                let cwd = &self.app.environment.cwd;
                let is_meant = folder.is_none_or(|folder| cwd.starts_with(folder));
                let is_busy = is_meant && self.app.is_busy().await?;
                Ok(if is_busy { cwd.display().to_string() } else { String::new() })
            }
        }
    }

    async fn run_errand(&self, errand: Errand) -> Result<String> {
        match errand {
            Errand::Admit { session } => {
                let path = session.map(|id| format!("sessions/{id}")).unwrap_or_default();
                return Ok(format!("{}{path}#token={}", url_of(self.address), self.guard.ticket()?));
            }
            Errand::StoreFile { id, base64 } => self.store_file(id, &base64).await?,
            Errand::StoreDraft(draft) => self.store_draft(draft).await?,
        }
        Ok(String::new())
    }

    fn children(&self) -> Vec<Arc<ChildServer>> {
        self.children.lock().values().filter(|child| !child.has_ended()).cloned().collect()
    }

    async fn child_in(&self, folder: PathBuf) -> Result<Arc<ChildServer>, Fault> {
        let failed = |reason: String| Fault::new(SERVER_FAILED, reason);
        let invocation = self.app.client.call(Invoked {}).await?;
        // An older session may spell its folder in another way.
        let folder = crate::api::real_path(&self.app, folder).await?;
        let mut children = self.children.lock();
        children.retain(|_, child| !child.has_ended());
        if let Some(child) = children.get(&folder) {
            return Ok(Arc::clone(child));
        }
        if children.len() >= MAX_CHILDREN {
            return Err(failed(format!("{MAX_CHILDREN} other folders are served already; restart dsh")));
        }
        let child = ChildServer::start(
            &folder,
            invocation,
            &self.app.environment,
            self.address,
            self.incoming.clone(),
        )
        .map_err(|error| failed(format!("cannot start dsh in {}: {error}", folder.display())))?;
        Ok(Arc::clone(children.entry(folder).or_insert(Arc::new(child))))
    }
}

/// The address of a server's page.
pub fn url_of(address: SocketAddr) -> String {
    format!("http://{address}/")
}
