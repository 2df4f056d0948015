//! Checkpoints: the state of the workspace before a turn's first change, and the comparison with it afterwards.
//!
//! A `rewind.checkpoint` in the outermost session's log is open until its `rewind.compared`. That comes when the
//! turn and its subagents have ended or, after a kill, when the session next needs it.
//!
//! No hook, filter or monitor of the repository is run.

mod manifest;
pub mod store;
mod walk;

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dsh_nesting::branch_around;
use dsh_sdk::{Fault, Next, blocking, context};
use dsh_services::agents::RunningSessions;
use dsh_services::events::{Event, EventData};
use dsh_services::filter::{Filter, Only};
use dsh_services::lineage::{Lineage, Member};
use dsh_services::sandbox::{Hidden, ListHidden};
use dsh_services::tools::{self, BeforeTool, Verdict};
use dsh_services::turn::{AfterTurn, Ending, Sequel};
use dsh_services::{CallContext, log, order};
use dsh_snapshot::{Content, real};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, OwnedMutexGuard};

use self::store::{Store, TooLarge};
use self::walk::Workspace;
use crate::Rewind;
use crate::history::{self, Folders};
use crate::record::Before;

/// How many files one event lists.
const FILES_IN_AN_EVENT: usize = 2000;

/// The workspace has been recorded, or could not be.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    /// The name of the workspace's store.
    pub store: String,
    /// Its own name in that store.
    pub id: String,
    /// Why there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    notice: Option<String>,
}

impl EventData for Checkpoint {
    const TYPE: &'static str = "rewind.checkpoint";
}

/// How the workspace differs from a checkpoint. There are copies of both sides.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Compared {
    /// The checkpoint's `seq`.
    pub checkpoint: u64,
    pub files: Vec<FileChange>,
    /// Whether another event has more of the files.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    more: bool,
    /// Why the comparison failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl EventData for Compared {
    const TYPE: &'static str = "rewind.compared";
}

/// A file that differs from the checkpoint, or that a file tool has changed and so may be the same again.
#[derive(Clone, Serialize, Deserialize)]
pub struct FileChange {
    /// From the workspace.
    pub path: String,
    pub before: Content,
    pub after: Content,
    /// When it last changed, in milliseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_at: Option<u64>,
}

/// What is kept in memory for an outermost session.
#[derive(Default)]
pub struct SessionState {
    /// Held while a checkpoint is opened or closed.
    lock: Arc<Mutex<()>>,
    /// Why its workspace is too large, so that no later turn walks it again.
    too_large: Option<String>,
    /// Whether a task waits to close its checkpoint.
    is_watched: bool,
}

pub fn add_hooks(rewind: &Rc<Rewind>) {
    let first_change = Filter::default().not_read_only().turn_lacks::<Checkpoint>();
    let before = rewind.host.entry::<BeforeTool>("checkpoint", ()).only(first_change);
    before.priority(order::LAST).shared_state(Rc::clone(rewind)).on(Rewind::before_tool).add();
    // Last, since another hook may run a formatter.
    let after =
        rewind.host.entry::<AfterTurn>("checkpoint", ()).only(Filter::default().with_event::<Checkpoint>());
    after.priority(order::LAST).shared_state(Rc::clone(rewind)).on(Rewind::after_turn).add();
}

/// Runs `work` for a session, and outside any call.
async fn on_behalf_of<T>(session: &Member, turn: Option<u64>, work: impl Future<Output = T>) -> T {
    context::detached(CallContext { turn, ..session.context() }.scope(work)).await
}

impl Rewind {
    async fn before_tool(self: &Rc<Self>, tools::Before { call }: tools::Before) -> Result<Verdict> {
        let lineage = Lineage::current(&self.host).await?;
        let Some(root) = lineage.root().filter(|_| !call.read_only) else { return Ok(Verdict::default()) };
        if branch_around(&self.host, &lineage).await?.is_some() {
            return Ok(Verdict::default());
        }
        let turn = if lineage.sessions.len() == 1 { CallContext::try_current()?.turn } else { None };
        let ensure_open = async {
            let _lock = self.lock().await?;
            if let Some(latest) = log::latest_event::<Checkpoint>(&self.host).await? {
                let has_failed = latest.read().is_some_and(|latest: Checkpoint| latest.problem.is_some());
                // A turn has a checkpoint of its own. A subagent shares the one that is open.
                let suffices = turn.is_none() || latest.turn == turn;
                if suffices && (has_failed || self.open_checkpoint().await?.is_some()) {
                    return Ok(());
                }
            }
            self.close().await?;
            self.open().await
        };
        on_behalf_of(root, turn, ensure_open).await?;
        self.close_when_idle(root.clone());
        Ok(Verdict::default())
    }

    async fn after_turn(self: &Rc<Self>, _: Ending) -> Result<Sequel> {
        let lineage = Lineage::current(&self.host).await?;
        let [root] = &lineage.sessions[..] else { return Ok(Sequel::default()) };
        let close = async {
            let _lock = self.lock().await?;
            let was_open = self.close().await?;
            if was_open && self.running_within(&root.id).await?.iter().any(|session| *session != root.id) {
                self.open().await?;
            }
            anyhow::Ok(())
        };
        on_behalf_of(root, CallContext::try_current()?.turn, close).await?;
        Ok(Sequel::default())
    }

    /// A turn that is cancelled has no `turn.after`, and a subagent may outlast its turn.
    fn close_when_idle(self: &Rc<Self>, root: Member) {
        if self.sessions.update(&root.id, |state| std::mem::replace(&mut state.is_watched, true)) {
            return;
        }
        let this = Rc::clone(self);
        self.host.spawn(async move {
            let close = async {
                let mut changes = this.host.watch::<RunningSessions>();
                while let Next::Item(()) = changes.next().await? {
                    let _lock = this.lock().await?;
                    if this.running_within(&root.id).await?.is_empty() {
                        this.sessions.update(&root.id, |state| state.is_watched = false);
                        this.close().await?;
                        break;
                    }
                }
                anyhow::Ok(())
            };
            if let Err(error) = on_behalf_of(&root, None, close).await {
                tracing::debug!("a checkpoint stays open until it is needed: {error:#}");
            }
        });
    }

    /// The running sessions among `root` and those nested in it. A branch works elsewhere, and is left out.
    async fn running_within(&self, root: &str) -> Result<Vec<String>> {
        let mut running = Vec::new();
        for entry in self.host.list::<RunningSessions>(None).await? {
            let lineage = Lineage::of(&self.host, &entry.name).await?;
            let is_within = lineage.root().is_some_and(|outermost| outermost.id == root);
            if is_within && branch_around(&self.host, &lineage).await?.is_none() {
                running.push(entry.name.clone());
            }
        }
        Ok(running)
    }

    async fn lock(&self) -> Result<OwnedMutexGuard<()>> {
        let lock = self.sessions.update(&CallContext::session()?, |state| Arc::clone(&state.lock));
        Ok(lock.lock_owned().await)
    }

    /// Closes the session's checkpoint, so that the log has all its changes.
    pub(crate) async fn close_checkpoint(&self) -> Result<()> {
        let _lock = self.lock().await?;
        self.close().await.map(drop)
    }

    /// The changes since the open checkpoint, which are not in the log yet.
    pub(crate) async fn pending_changes(&self) -> Result<Option<Compared>> {
        let _lock = self.lock().await?;
        let Some((seq, checkpoint)) = self.open_checkpoint().await? else { return Ok(None) };
        Ok(Some(self.compare(seq, &checkpoint).await))
    }

    /// The checkpoint that has not been compared yet, and its `seq`.
    async fn open_checkpoint(&self) -> Result<Option<(u64, Checkpoint)>> {
        let Some(event) = log::latest_event::<Checkpoint>(&self.host).await? else { return Ok(None) };
        let Some(checkpoint) = event.read::<Checkpoint>() else { return Ok(None) };
        let compared = log::latest::<Compared>(&self.host).await?;
        let is_closed = compared.is_some_and(|(last, _)| last.checkpoint == event.seq && !last.more);
        let is_imported = event.seq < Folders::current(&self.host).await?.imported_events;
        if is_closed || is_imported || checkpoint.problem.is_some() {
            return Ok(None);
        }
        Ok(Some((event.seq, checkpoint)))
    }

    async fn open(&self) -> Result<()> {
        let session = CallContext::session()?;
        let checkpoint = match self.record_workspace(&session).await {
            Ok(checkpoint) => checkpoint,
            Err(error) => {
                let problem = format!("{error:#}");
                if error.is::<TooLarge>() {
                    self.sessions.update(&session, |state| state.too_large = Some(problem.clone()));
                }
                let previous = log::latest::<Checkpoint>(&self.host).await?;
                let is_known =
                    previous.is_some_and(|(previous, _)| previous.problem.as_ref() == Some(&problem));
                let notice =
                    format!("No checkpoint, so /rewind undoes only the file tools' edits: {problem}.");
                let notice = if is_known { None } else { Some(notice) };
                Checkpoint { problem: Some(problem), notice, ..Checkpoint::default() }
            }
        };
        log::append(&self.host, &checkpoint).await.map(drop)
    }

    async fn record_workspace(&self, session: &str) -> Result<Checkpoint> {
        if let Some(why) = self.sessions.read(session, |state| state.too_large.clone()).flatten() {
            return Err(TooLarge(why).into());
        }
        let workspace = self.workspace().await?;
        let name = store::name_of(&workspace.root);
        let store = Store::new(&self.stores, &name)?;
        let max_age = self.copies.max_age;
        let id = blocking(move || store.checkpoint(&workspace, max_age)).await?;
        Ok(Checkpoint { store: name, id, ..Checkpoint::default() })
    }

    /// Gives whether one was open.
    async fn close(&self) -> Result<bool> {
        let Some((seq, checkpoint)) = self.open_checkpoint().await? else { return Ok(false) };
        let Compared { mut files, problem, .. } = self.compare(seq, &checkpoint).await;
        let has_changes = !files.is_empty();
        while files.len() > FILES_IN_AN_EVENT {
            let files = files.drain(..FILES_IN_AN_EVENT).collect();
            log::append(&self.host, &Compared { checkpoint: seq, files, more: true, problem: None }).await?;
        }
        log::append(&self.host, &Compared { checkpoint: seq, files, more: false, problem }).await?;

        let released = async {
            let store = Store::new(&self.stores, &checkpoint.store)?;
            let copies = self.copies.clone();
            blocking(move || {
                store.release(&checkpoint.id, has_changes)?;
                if has_changes && copies.folder.exists() { copies.sweep() } else { Ok(()) }
            })
            .await
        };
        if let Err(error) = released.await {
            tracing::debug!("a checkpoint's files are left to expire: {error:#}");
        }
        Ok(true)
    }

    async fn compare(&self, seq: u64, checkpoint: &Checkpoint) -> Compared {
        let files = async {
            let workspace = self.workspace().await?;
            let edits = history::read(&self.host, seq, &[Before::TYPE]).await?;
            let relative = |event: &Event| {
                let path = event.read::<Before>()?.path;
                Some(
                    path.strip_prefix(&workspace.root)
                        .ok()?
                        .to_str()?
                        .replace(std::path::MAIN_SEPARATOR, "/"),
                )
            };
            let edited = edits.iter().filter_map(relative).collect();
            let store = Store::new(&self.stores, &checkpoint.store)?;
            let id = checkpoint.id.clone();
            let copies = self.copies.clone();
            blocking(move || store.compare(&id, &workspace, &edited, &copies)).await
        };
        match files.await {
            Ok(files) => Compared { checkpoint: seq, files, ..Compared::default() },
            Err(error) => {
                Compared { checkpoint: seq, problem: Some(format!("{error:#}")), ..Compared::default() }
            }
        }
    }

    async fn workspace(&self) -> Result<Workspace> {
        let root = Folders::current(&self.host).await?.root;
        let environment = self.host.environment();
        let home = environment.variables.get(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
        let home = home.filter(|home| !home.is_empty()).map(|home| real(&PathBuf::from(home)));
        let has_home = root.parent().is_none() || home.as_ref().is_some_and(|home| home.starts_with(&root));
        ensure!(!has_home, TooLarge("the workspace is the home folder, or has it inside".to_owned()));

        let mut hidden = match self.host.call(ListHidden {}).await {
            Err(fault) if fault.code == Fault::UNAVAILABLE => Hidden::default(),
            hidden => hidden.context("the sandbox does not say what it hides")?,
        };
        let own = &environment.folders;
        hidden.paths.extend([&own.config, &own.data, &own.cache].map(|folder| real(folder)));
        Ok(Workspace {
            root,
            home,
            hidden: hidden.paths,
            max_files: self.config.max_workspace_files,
            max_bytes: self.config.max_workspace_bytes,
            max_file_bytes: self.config.max_file_bytes as u64,
        })
    }
}
