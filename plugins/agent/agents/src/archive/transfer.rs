//! Moving sessions from an earlier store into the present one.
//!
//! A session is copied while both stores have it locked, and the original goes only once the copy is safe. A move
//! that is cut short leaves the original and a first part of it, which the next one completes.
//!
//! A session has one history: of two copies the longer counts, and if both went on differently, the earlier store's
//! gets an id of its own. A shared store gets a session only when the user goes on with it or migrates.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use dsh_archive::{Draft, descendants};
use dsh_sdk::{Fault, Items, Next};
use dsh_services::archive::amend;
use dsh_services::archive::{Migrate, Migrated, Store};
use dsh_services::events::now;
use dsh_services::sessions::{Append, Close, Delete, List, Open, Opened, RawEvent, Read, Summary};
use dsh_services::sessions::{DAMAGED, LOCKED, NOT_FOUND, new_id};
use serde_json::json;

use super::present::Present;
use super::{Archive, Source, Sources, times};
use crate::log::{OpenLog, is_same_event};

/// The row in which a second instance of the present store is tried.
const TRIAL_ROW: &str = "earlier-store-trial";

/// How an earlier store's copy of a session stands to the present store's.
#[derive(PartialEq)]
enum Relation {
    Same,
    /// It is a first part of the present one.
    Behind,
    /// The present one is a first part of it, or empty.
    Ahead,
    Diverged,
}

/// One or more moves into the present store.
struct Mover<'a> {
    archive: &'a Archive,
    present: &'a Present,
    /// Whether the present store's sessions outlive this process, once that is known.
    is_durable: Option<bool>,
    /// The sessions that were written, each with the time of its last write before that.
    written: HashMap<String, u64>,
}

impl Archive {
    /// Ensures that the present store has all of a closed session, and that no earlier one has it.
    /// Its subagents come along.
    pub async fn bring_over(&self, session: &str) -> Result<()> {
        let sources = self.sources().await?;
        self.ensure_not_staged(&sources, session).await?;
        if sources.earlier.is_empty() && sources.unreachable.is_empty() {
            return Ok(());
        }
        let holders = self.holders(&sources, session).await?;
        ensure!(!holders.is_empty(), sources.not_found(session));
        let is_here = holders.iter().any(|store| !store.earlier);
        let mut mover = Mover::new(self, &sources);
        for source in &sources.earlier {
            if !holders.iter().any(|store| store.id == source.store.id) {
                continue;
            }
            let stored = self.list_store(source).await?;
            let updated =
                |id: &str| stored.iter().find(|summary| summary.id == id).map(|summary| summary.updated);
            let name = &source.store.name;
            match mover.move_session(source, session, updated(session)).await {
                Err(error) if is_here && has_code(&error, DAMAGED) => {
                    tracing::warn!("{name} has a damaged copy of session {session}, which stays there");
                }
                moved => moved.with_context(|| format!("cannot bring session {session} over from {name}"))?,
            }
            for subagent in descendants(&stored, session) {
                if let Err(error) = mover.move_session(source, &subagent, updated(&subagent)).await {
                    tracing::warn!("the subagent's session {subagent} stays in {name}: {error:#}");
                }
            }
        }
        mover.keep_times().await
    }

    /// Removes the copies that a swap has left of an open session, once the present store has it.
    pub async fn remove_stale_copies(&self, log: &OpenLog) -> Result<()> {
        if self.present().await?.is_volatile {
            return Ok(());
        }
        let sources = self.sources().await?;
        let Some(ours) = log.find_in_store().await? else { return Ok(()) };
        let session = &log.id;
        let mut mover = Mover::new(self, &sources);
        for source in &sources.earlier {
            // The lock may be ours, if the two are one storage. Whatever stays is dealt with at the next resume.
            let Ok(theirs) = mover.open(&source.store, session, false).await else { continue };
            let relation = mover.compare(&source.store, session, &theirs, &ours).await;
            mover.close(&source.store, session).await?;
            let relation = relation?;
            if relation == Relation::Behind || relation == Relation::Same && source.is_dependable {
                let sync = Append {
                    session: session.to_owned(),
                    from: ours.events,
                    sync: true,
                    ..Append::default()
                };
                // It fails if the session has grown meanwhile, and then the store syncs within a second.
                let _ = self.host.call(sync).await;
                mover.remove_original(&source.store, session).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn migrate(&self, Migrate { all }: Migrate, reports: Items<Migrated>) -> Result<()> {
        let sources = self.sources().await?;
        ensure!(
            !sources.present.is_volatile,
            "the present store keeps nothing, so the sessions would be lost"
        );
        let hidden = self.sweep_staged(&sources).await?;
        let open = self.open_sessions().await?;
        let mut sessions = Vec::new();
        for source in &sources.earlier {
            let stored = self.list_store(source).await?;
            sessions.extend(stored.into_iter().map(|summary| (source, summary)));
        }
        sessions.retain(|(_, summary)| !hidden.contains(&summary.id));
        // The oldest first, for a store that orders its sessions by the time of writing.
        sessions.sort_by_key(|(_, summary)| (summary.updated, summary.created));

        let mut mover = Mover::new(self, &sources);
        let mut moved = HashSet::new();
        for (source, Summary { id, cwd, updated, problem, .. }) in sessions {
            if problem.is_some() && mover.is_empty_leftover(&source.store, &id).await {
                mover.remove_original(&source.store, &id).await?;
                continue;
            }
            let problem = if let Some(problem) = problem {
                Some(format!("it cannot be read: {problem}"))
            } else if open.contains(&id) {
                Some("it is open".to_owned())
            } else if source.store.shared && !all && !cwd.is_dir() {
                Some(
                    "its folder is not on this machine, so it may be somebody else's; --all moves it"
                        .to_owned(),
                )
            } else {
                mover.move_session(source, &id, Some(updated)).await.err().map(|error| format!("{error:#}"))
            };
            if problem.is_some() || moved.insert(id.clone()) {
                reports.send(Migrated { session: id, problem }).await?;
            }
        }
        mover.keep_times().await?;
        for source in &sources.earlier {
            if self.list_store(source).await?.is_empty() {
                // The stores in the usual places have no note to remove.
                let _ = self.notes.remove(&source.store.id);
            }
        }
        Ok(())
    }
}

fn has_code(error: &anyhow::Error, code: &str) -> bool {
    error.downcast_ref::<Fault>().is_some_and(|fault| fault.code == code)
}

impl<'a> Mover<'a> {
    fn new(archive: &'a Archive, sources: &'a Sources) -> Self {
        let present = &sources.present;
        let is_known = present.source.is_dependable || present.is_volatile;
        let is_durable = if is_known { Some(!present.is_volatile) } else { None };
        Self { archive, present, is_durable, written: HashMap::new() }
    }

    fn target(&self) -> &'a Store {
        &self.present.source.store
    }

    async fn open(&self, store: &Store, session: &str, create: bool) -> Result<Opened, Fault> {
        store.call(&self.archive.host, Open { session: session.to_owned(), create }).await
    }

    async fn close(&self, store: &Store, session: &str) -> Result<(), Fault> {
        store.call(&self.archive.host, Close { session: session.to_owned() }).await
    }

    /// After a swap, the present store may be the very one that has the only copy.
    async fn ensure_same_target(&self) -> Result<()> {
        ensure!(self.archive.store_entry().await? == self.present.entry, "the store was swapped meanwhile");
        Ok(())
    }

    /// Whether `store` has no event of a session that the present one has. A move in the other direction
    /// leaves that if it is killed before its first write.
    async fn is_empty_leftover(&self, store: &Store, session: &str) -> bool {
        let mut theirs = store.stream(&self.archive.host, Read { session: session.to_owned() });
        matches!(theirs.next().await, Ok(Next::Done(())))
            && self.event(self.target(), session, 0).await.is_ok()
    }

    async fn move_session(&mut self, source: &Source, session: &str, updated: Option<u64>) -> Result<()> {
        // A first look, before the present store takes a lock that may be the same one.
        let seen = match self.open(&source.store, session, false).await {
            // It has just been moved, by another process or through another row of the same storage.
            Err(fault) if fault.code == NOT_FOUND => return Ok(()),
            seen => seen?,
        };
        self.close(&source.store, session).await?;
        if seen.events == 0 {
            return Ok(());
        }
        // So that a process which still uses the earlier store looks here.
        self.archive.note(self.present);
        let ours = self.open(self.target(), session, true).await?;
        let moved = self.move_while_locked(source, session, updated, &seen, &ours).await;
        let closed = self.close(self.target(), session).await;
        if ours.events == 0 && !self.written.contains_key(session) {
            self.ensure_same_target().await?;
            let _ = self.target().call(&self.archive.host, Delete { session: session.to_owned() }).await;
        }
        moved?;
        Ok(closed?)
    }

    async fn move_while_locked(
        &mut self,
        source: &Source,
        session: &str,
        updated: Option<u64>,
        seen: &Opened,
        ours: &Opened,
    ) -> Result<()> {
        let store = &source.store;
        // Two rows with other settings may lead to one storage, and deleting there would lose the session.
        let may_be_one_storage = seen.events == ours.events;
        let theirs = match self.open(store, session, false).await {
            Err(fault) if fault.code == LOCKED && may_be_one_storage => return Ok(()),
            opened => opened?,
        };
        let copy = async {
            let relation = self.compare(store, session, &theirs, ours).await?;
            match relation {
                Relation::Ahead => self.copy_rest(store, session, ours.events, updated).await?,
                Relation::Diverged => self.copy_as_fork(store, session, updated).await?,
                Relation::Same | Relation::Behind => {}
            }
            anyhow::Ok(relation)
        };
        let copied = copy.await;
        self.close(store, session).await?;
        if copied? == Relation::Same && !source.is_dependable {
            return Ok(());
        }
        self.remove_original(store, session).await
    }

    /// Each event holds its place and its time, so the last event of the shorter copy tells.
    async fn compare(
        &self,
        store: &Store,
        session: &str,
        theirs: &Opened,
        ours: &Opened,
    ) -> Result<Relation> {
        let (relation, shorter, longer_store) = match theirs.events.cmp(&ours.events) {
            Ordering::Greater => (Relation::Ahead, ours, store),
            Ordering::Equal => (Relation::Same, ours, store),
            Ordering::Less => (Relation::Behind, theirs, self.target()),
        };
        let Some(seq) = shorter.events.checked_sub(1) else { return Ok(relation) };
        let last = shorter.last.as_ref().context("the last event of one of its copies cannot be read")?;
        let counterpart = self.event(longer_store, session, seq).await?;
        Ok(if is_same_event(last, &counterpart) { relation } else { Relation::Diverged })
    }

    async fn event(&self, store: &Store, session: &str, seq: u64) -> Result<RawEvent> {
        let mut batches = store.stream(&self.archive.host, Read { session: session.to_owned() });
        let mut skip = seq as usize;
        while let Next::Item(mut batch) = batches.next().await? {
            if skip < batch.len() {
                return Ok(batch.swap_remove(skip));
            }
            skip -= batch.len();
        }
        bail!("event {seq} is missing")
    }

    /// Appends the events from `from` on. It checks none, so that a later dsh's session moves too.
    async fn copy_rest(
        &mut self,
        store: &Store,
        session: &str,
        mut from: u64,
        updated: Option<u64>,
    ) -> Result<()> {
        let host = &self.archive.host;
        let append = |from, events, sync| Append { session: session.to_owned(), from, events, sync, updated };
        let mut batches = store.stream(host, Read { session: session.to_owned() });
        let mut skip = from as usize;
        while let Next::Item(mut batch) = batches.next().await? {
            let skipped = skip.min(batch.len());
            skip -= skipped;
            batch.drain(..skipped);
            let count = batch.len() as u64;
            if count > 0 {
                self.target().call(host, append(from, batch, false)).await?;
                from += count;
            }
        }
        self.target().call(host, append(from, Vec::new(), true)).await?;
        self.written.insert(session.to_owned(), updated.unwrap_or_else(now));
        Ok(())
    }

    /// Gives the earlier store's history an id of its own.
    async fn copy_as_fork(&mut self, store: &Store, session: &str, updated: Option<u64>) -> Result<()> {
        let host = &self.archive.host;
        let id = new_id();
        let mut draft = Draft::new(host, self.target().clone(), &id).await?;
        draft.updated = updated;
        let mut batches = store.stream(host, Read { session: session.to_owned() });
        let copy = async {
            let mut fields = Some(json!({ "id": id, "forked_from": { "session": session } }));
            while let Next::Item(batch) = batches.next().await? {
                for event in batch {
                    let event = match fields.take() {
                        Some(fields) => amend(&event, None, fields)?,
                        None => event,
                    };
                    draft.push(event).await?;
                }
            }
            Ok(())
        };
        let pushed = copy.await;
        draft.conclude(pushed).await?;
        tracing::warn!(
            "session {session} went on differently in {}; that history is now session {id}",
            store.name
        );
        if let Some(updated) = updated {
            self.written.insert(id, updated);
        }
        Ok(())
    }

    /// Deletes the earlier store's copy, unless the present store may lose its own.
    async fn remove_original(&mut self, store: &Store, session: &str) -> Result<()> {
        if self.is_durable.is_none() {
            self.is_durable = Some(self.second_instance_has(session).await);
        }
        if self.is_durable == Some(true) {
            self.ensure_same_target().await?;
            let deleted = store.call(&self.archive.host, Delete { session: session.to_owned() }).await;
            // The copy is whole, and what stays is a first part of it.
            if let Err(fault) = deleted {
                tracing::warn!("a copy of session {session} stays in {}: {fault}", store.name);
            }
        }
        Ok(())
    }

    /// Tells a store that keeps its sessions from one that holds them in memory.
    async fn second_instance_has(&self, session: &str) -> bool {
        let note = &self.present.note;
        let Some(fields) = note.rows.first() else { return false };
        let _mounting = self.archive.failures.lock().await;
        let second = Store { service: format!("{TRIAL_ROW}/sessions"), ..Store::default() };
        let has_it = self.archive.mount(note, TRIAL_ROW, fields.clone()).await.is_ok()
            && self.event(&second, session, 0).await.is_ok();
        self.archive.unmount(TRIAL_ROW).await;
        has_it
    }

    async fn keep_times(&self) -> Result<()> {
        if self.written.is_empty() || self.present.note.is_self_described {
            return Ok(());
        }
        let listed = self.archive.host.call(List {}).await?;
        times::keep(&self.archive.folder(), &self.present.note.id, &listed, &self.written)
    }
}
