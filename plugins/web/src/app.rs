//! What all requests share: the way to the host, and the state that every page shows.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use dsh_sdk::{Client, Entry, Environment, Fault, Host, Next, Point};
use dsh_services::CallContext;
use dsh_services::agents::{Close, OpenSessions, Resume, RunningSessions};
use dsh_services::http::Panels;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::watch;

use crate::questions::{self, Question};

/// How long a session that was only looked at stays open after its last reader has left.
const LINGER: Duration = Duration::from_secs(5);

pub struct App {
    pub client: Client,
    pub environment: Environment,
    /// The server's own row.
    pub row: String,
    pub state: watch::Sender<Shared>,
    uses: Mutex<HashMap<String, Use>>,
    last_id: AtomicU64,
}

/// The `state` event of every stream.
#[derive(Default, Serialize)]
pub struct Shared {
    /// The open sessions, each with the one that it is nested in.
    pub open: BTreeMap<String, Option<String>>,
    pub running: Vec<String>,
    pub queued: Vec<Queued>,
    pub questions: Vec<Question>,
    pub panels: Vec<PanelLink>,
    /// For each session, why its last message did not start a turn.
    pub failures: BTreeMap<String, String>,
    /// It grows when the list of sessions or the settings of one may have changed.
    pub revision: u64,
    /// It grows when sessions have opened or closed, even if `open` is as it was.
    #[serde(skip)]
    pub openings: u64,
}

#[derive(Serialize)]
pub struct Queued {
    pub id: u64,
    pub session: String,
    pub text: String,
}

#[derive(Serialize)]
pub struct PanelLink {
    name: String,
    title: String,
    /// It changes when the plugin is reloaded.
    id: u64,
}

/// What this server does with a session.
#[derive(Default)]
struct Use {
    readers: usize,
    /// Whether it was opened only to be shown, and nothing has happened in it since.
    looked_at: bool,
    /// Held by the message whose turn is next. It is fair, so it is the queue too.
    floor: Arc<tokio::sync::Mutex<()>>,
}

impl App {
    pub fn start(host: &Host) -> Arc<Self> {
        let (state, uses, last_id) = Default::default();
        let (client, environment) = (Client::clone(host), host.environment().clone());
        let app = Arc::new(Self { client, environment, row: host.row().to_owned(), state, uses, last_id });
        questions::be_asked(host, &app);
        app.follow::<OpenSessions>(host, |_, state, open| {
            let parent = |session: &Entry<OpenSessions>| Some(session.meta.parent.as_ref()?.session.clone());
            state.open = open.iter().map(|session| (session.name.clone(), parent(session))).collect();
            state.openings += 1;
        });
        app.follow::<RunningSessions>(host, |app, state, running| {
            state.running = running.iter().map(|session| session.name.clone()).collect();
            state.running.iter().for_each(|session| app.keep(session));
        });
        app.follow::<Panels>(host, |_, state, panels| {
            let link = |it: &Entry<Panels>| PanelLink {
                name: it.name.clone(),
                title: it.meta.title.clone(),
                id: it.id,
            };
            state.panels = panels.iter().map(link).collect();
        });
        app
    }

    fn follow<P: Point>(self: &Arc<Self>, host: &Host, take: fn(&Self, &mut Shared, &[Entry<P>])) {
        let app = Arc::clone(self);
        host.spawn(async move {
            let mut changes = app.client.watch::<P>();
            while let Ok(Next::Item(())) = changes.next().await {
                let entries = app.client.list::<P>(None).await.unwrap_or_default();
                app.state.send_modify(|state| {
                    take(&app, state, &entries);
                    state.revision += 1;
                });
            }
        });
    }

    pub fn new_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Tells the pages to list the sessions again.
    pub fn revise(&self) {
        self.state.send_modify(|state| state.revision += 1);
    }

    /// The session's folder, if it is open.
    pub async fn folder_of(&self, session: &str) -> Result<Option<PathBuf>, Fault> {
        let open = self.client.list::<OpenSessions>(None).await?;
        Ok(open.iter().find(|open| open.name == session).map(|open| open.meta.cwd.clone()))
    }

    /// Opens a session to work in it, and gives the context for calls about it.
    pub async fn enter(&self, session: &str) -> Result<CallContext, Fault> {
        self.keep(session);
        self.resume(session).await
    }

    /// The same, only to show it. If nothing happens in it, it is closed again, and so free for others.
    pub async fn look(self: &Arc<Self>, session: &str) -> Result<CallContext, Fault> {
        let was_open = self.folder_of(session).await?.is_some();
        let context = self.resume(session).await?;
        self.uses.lock().entry(session.to_owned()).or_default().looked_at |= !was_open;
        // No stream may ever follow, so this look counts as a reader too.
        let (app, session) = (Arc::clone(self), session.to_owned());
        tokio::spawn(async move { app.while_read(&session, async {}).await });
        Ok(context)
    }

    async fn resume(&self, session: &str) -> Result<CallContext, Fault> {
        let opened = self.client.call(Resume { session: session.to_owned() }).await?;
        Ok(CallContext { session: Some(opened.session), cwd: Some(opened.cwd), ..CallContext::default() })
    }

    fn keep(&self, session: &str) {
        if let Some(using) = self.uses.lock().get_mut(session) {
            using.looked_at = false;
        }
    }

    pub fn floor(&self, session: &str) -> Arc<tokio::sync::Mutex<()>> {
        Arc::clone(&self.uses.lock().entry(session.to_owned()).or_default().floor)
    }

    /// Counts a reader of the session for as long as `reading` lasts.
    pub async fn while_read(&self, session: &str, reading: impl Future<Output = ()>) {
        self.uses.lock().entry(session.to_owned()).or_default().readers += 1;
        reading.await;
        tokio::time::sleep(LINGER).await;
        let is_abandoned = self.uses.lock().get_mut(session).is_some_and(|using| {
            using.readers -= 1;
            using.readers == 0 && std::mem::take(&mut using.looked_at)
        });
        // A message that comes meanwhile waits for the floor, and then opens the session again.
        if is_abandoned && let Ok(_floor) = self.floor(session).try_lock_owned() {
            let _ = self.client.call(Close { session: session.to_owned() }).await;
        }
    }
}
