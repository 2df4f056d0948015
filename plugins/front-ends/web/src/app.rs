//! What all requests share: the way to the host, and the state that every page shows.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use dsh_front_end::context_of;
use dsh_front_end::idle::{IdleLimits, InUse, Purpose, SessionPool};
use dsh_sdk::control::{Inspect, Rows};
use dsh_sdk::{Client, Entry, Environment, Fault, Host, Next, Point};
use dsh_services::CallContext;
use dsh_services::agents::{OpenSessions, RunningSessions};
use dsh_services::events::now;
use dsh_services::http::{Panels, Slot, Slots};
use dsh_services::jobs::RunningJobs;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::watch;

use crate::drafts::Drafts;
use crate::notices::{self, Notice};
use crate::questions::{self, Question};

/// Limit: The latest `endings` that the web API's state has.
const MAX_ENDINGS: usize = 20;

pub struct App {
    pub client: Client,
    pub environment: Environment,
    /// The server's own row.
    pub row: String,
    /// Whether it is reached only on loopback, by loopback's own names.
    pub is_local: bool,
    pub state: watch::Sender<Shared>,
    pub sessions: Arc<SessionPool>,
    pub drafts: Arc<Drafts>,
    /// By session, the lock that the message whose turn is next holds. It is fair, so it is the queue too.
    turn_locks: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
    last_id: AtomicU64,
}

/// The `state` event of every stream.
#[derive(Default, Serialize)]
pub struct Shared {
    /// The open sessions, each with the one that it is nested in.
    pub open: BTreeMap<String, Option<String>>,
    pub running: Vec<String>,
    pub queued: Vec<Queued>,
    /// The steering messages that the log does not have yet.
    pub steering: Vec<Queued>,
    pub questions: Vec<Question>,
    /// The latest questions whose answers had a text, which the draft therefore need not keep.
    #[serde(skip)]
    pub answered_in_words: Vec<u64>,
    /// The latest times that a session ran out of work, the newest first.
    pub endings: Vec<Ending>,
    /// It grows when a draft has changed.
    pub drafts_revision: u64,
    pub panels: Vec<PanelLink>,
    pub slots: Vec<SlotLink>,
    /// For each session, why its last message did not start a turn.
    pub failures: BTreeMap<String, String>,
    /// The sessions whose last turn has failed or reached a limit, since dsh started.
    pub failed: std::collections::BTreeSet<String>,
    /// It grows when the list of sessions or the settings of one may have changed.
    pub revision: u64,
    /// What is amiss with the config and the rows.
    pub notices: Vec<Notice>,
    /// It grows when a row's state or the config has changed.
    pub rows_revision: u64,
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
pub struct Ending {
    session: String,
    /// In milliseconds since 1970.
    time: u64,
}

impl Shared {
    fn set_running(&mut self, running: Vec<String>) {
        for session in std::mem::replace(&mut self.running, running) {
            let is_outermost = self.open.get(&session) == Some(&None);
            let goes_on =
                self.running.contains(&session) || self.queued.iter().any(|it| it.session == session);
            if is_outermost && !goes_on {
                self.endings.insert(0, Ending { session, time: now() });
            }
        }
        self.endings.truncate(MAX_ENDINGS);
    }
}

#[derive(Serialize)]
pub struct PanelLink {
    name: String,
    title: String,
    /// It changes when the plugin is reloaded.
    id: u64,
}

#[derive(Serialize)]
pub struct SlotLink {
    name: String,
    /// It changes when the plugin is reloaded.
    id: u64,
    #[serde(flatten)]
    slot: Slot,
}

impl App {
    pub fn start(host: &Host, idle: IdleLimits, is_local: bool) -> Arc<Self> {
        let state = watch::Sender::default();
        let app = Arc::new(Self {
            client: Client::clone(host),
            environment: host.environment().clone(),
            row: host.row().to_owned(),
            is_local,
            drafts: Drafts::start(host, state.clone()),
            state,
            sessions: SessionPool::start(host, idle),
            turn_locks: Mutex::default(),
            // Ids count on from the clock, so that no later server gives one again. JavaScript holds them exactly.
            last_id: AtomicU64::new(now() * 1000),
        });
        questions::register(host, &app);
        app.mirror::<OpenSessions>(host, |state, open| {
            let parent = |session: &Entry<OpenSessions>| Some(session.meta.parent.as_ref()?.session.clone());
            state.open = open.iter().map(|session| (session.name.clone(), parent(session))).collect();
            state.openings += 1;
        });
        app.mirror::<RunningSessions>(host, |state, running| {
            state.set_running(running.iter().map(|session| session.name.clone()).collect());
        });
        app.mirror::<Panels>(host, |state, panels| {
            let link = |it: &Entry<Panels>| PanelLink {
                name: it.name.clone(),
                title: it.meta.title.clone(),
                id: crate::assets::code_id(it.id),
            };
            state.panels = panels.iter().map(link).collect();
        });
        app.mirror::<Slots>(host, |state, slots| {
            let link = |it: &Entry<Slots>| SlotLink {
                name: it.name.clone(),
                id: crate::assets::code_id(it.id),
                slot: it.meta.clone(),
            };
            state.slots = slots.iter().map(link).collect();
        });
        host.spawn(Arc::clone(&app).count_row_changes());
        host.spawn(notices::follow(Arc::clone(&app)));
        app
    }

    async fn count_row_changes(self: Arc<Self>) {
        let mut changes = self.client.watch::<Rows>();
        while let Ok(Next::Item(())) = changes.next().await {
            self.state.send_modify(|state| state.rows_revision += 1);
        }
    }

    /// Keeps a part of the shared state up to date with the entries of a point.
    fn mirror<P: Point>(self: &Arc<Self>, host: &Host, apply: fn(&mut Shared, &[Entry<P>])) {
        let app = Arc::clone(self);
        host.spawn(async move {
            let mut changes = app.client.watch::<P>();
            while let Ok(Next::Item(())) = changes.next().await {
                let entries = app.client.list::<P>(None).await.unwrap_or_default();
                app.state.send_modify(|state| {
                    apply(state, &entries);
                    state.revision += 1;
                });
            }
        });
    }

    pub fn new_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Tells the pages to list the sessions again.
    pub fn bump_revision(&self) {
        self.state.send_modify(|state| state.revision += 1);
    }

    /// Whether a turn or a job runs, or a message waits for its turn.
    pub async fn is_busy(&self) -> Result<bool, Fault> {
        let has_queue = !self.state.borrow().queued.is_empty();
        // Unlike a listing, an inspection has the jobs of every session.
        let entries = self.client.call(Inspect {}).await?.entries;
        let points = [RunningSessions::NAME, RunningJobs::NAME];
        Ok(has_queue || entries.iter().any(|entry| points.contains(&entry.point.as_str())))
    }

    /// The session's folder, if it is open.
    pub async fn folder_of(&self, session: &str) -> Result<Option<PathBuf>, Fault> {
        let open = self.client.list::<OpenSessions>(None).await?;
        Ok(open.iter().find(|open| open.name == session).map(|open| open.meta.cwd.clone()))
    }

    /// Opens a session, and gives the context for calls about it.
    pub async fn open(&self, session: &str, purpose: Purpose) -> Result<(CallContext, InUse), Fault> {
        let (opened, in_use) = self.sessions.open(session, purpose).await?;
        Ok((context_of(&opened), in_use))
    }

    pub fn turn_lock(&self, session: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut locks = self.turn_locks.lock();
        if let Some(lock) = locks.get(session).and_then(Weak::upgrade) {
            return lock;
        }
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = Arc::default();
        locks.insert(session.to_owned(), Arc::downgrade(&lock));
        lock
    }
}
