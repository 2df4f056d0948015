//! `archive`: the sessions of the present store and of the earlier ones, as one collection.
//!
//! dsh keeps a note of each store that has had a session. When sessions are listed, read or resumed, the
//! other noted stores are mounted beside the present one. With no other store, nothing is mounted.

mod delete;
mod earlier;
mod notes;
mod present;
mod staging;
mod times;
mod transfer;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use dsh_sdk::control::Grade;
use dsh_sdk::{Fault, Host, Next};
use dsh_services::archive::{self, Forget, Fork, ForkSession, Import, ListAll, Locate, Remember};
use dsh_services::archive::{SearchAll, Store, Stores};
use dsh_services::claim::Claim;
use dsh_services::doctor::{Checks, Diagnosis, Examine};
use dsh_services::sessions::{DAMAGED, Hit, List, NOT_FOUND, Read, Summary, not_found};
use tokio::sync::Mutex;

pub use self::earlier::EARLIER_STORE;
use self::notes::Notes;

pub struct Archive {
    host: Host,
    notes: Notes,
    /// The earlier stores that could not be opened, by id. Held while stores are mounted.
    failures: Mutex<HashMap<String, earlier::Failure>>,
    /// The locks of the sessions that this process is staging.
    staged: RefCell<HashMap<String, Claim>>,
}

/// A store, and what it can be relied on for.
#[derive(Clone)]
struct Source {
    store: Store,
    /// Whether it is known to keep sessions across processes, with their times, and to lock them.
    is_dependable: bool,
}

/// The present store and the earlier ones.
struct Sources {
    present: present::Present,
    /// Those that can be opened.
    earlier: Vec<Source>,
    unreachable: Vec<Store>,
}

impl Sources {
    fn reachable(&self) -> impl Iterator<Item = &Source> {
        std::iter::once(&self.present.source).chain(&self.earlier)
    }

    /// The fault for a session that none of them has.
    fn not_found(&self, session: &str) -> Fault {
        let mut fault = not_found(session);
        for store in &self.unreachable {
            fault.message += &format!("; it may be in {}, which cannot be opened", store.name);
        }
        fault
    }
}

impl Archive {
    pub fn start(host: &Host) -> Rc<Self> {
        let archive = Rc::new(Self {
            host: host.clone(),
            notes: Notes::new(&host.environment().folders.data),
            failures: Mutex::default(),
            staged: RefCell::default(),
        });
        host.provide::<archive::Archive>()
            .state(Rc::clone(&archive))
            .on(Self::list)
            .on(Self::stores)
            .on(Self::locate)
            .on(Self::discard)
            .on_stream(Self::migrate)
            .on(Self::remember)
            .on(Self::forget)
            .on(Self::stage)
            .on(Self::search)
            .on(Self::fork)
            .on(Self::import)
            .add();
        host.entry::<Checks>("sessions", ()).state(Rc::clone(&archive)).on(Self::examine).add();
        archive
    }

    /// Where the notes and the other files of this module lie.
    fn folder(&self) -> PathBuf {
        self.notes.folder.clone()
    }

    async fn list(&self, _: ListAll) -> Result<Vec<Summary>> {
        self.list_in(&self.sources().await?).await
    }

    async fn list_in(&self, sources: &Sources) -> Result<Vec<Summary>> {
        let hidden = self.sweep_staged(sources).await?;
        let mut all = Vec::new();
        for source in sources.reachable() {
            let listed = self.list_store(source).await?;
            if !source.store.earlier && !listed.is_empty() {
                self.note(&sources.present);
            }
            all.extend(listed);
        }
        // Of two copies, a readable one is shown, and then the later one.
        all.sort_by_key(|summary| (summary.problem.is_some(), std::cmp::Reverse(summary.updated)));
        let mut seen = hidden;
        all.retain(|summary| seen.insert(summary.id.clone()));
        Ok(Summary::newest_first(all.into_iter()))
    }

    async fn list_store(&self, Source { store, .. }: &Source) -> Result<Vec<Summary>> {
        let mut listed = match store.call(&self.host, List {}).await {
            Err(fault) if store.earlier => return Err(fault).context(format!("cannot list {}", store.name)),
            listed => listed?,
        };
        times::restore(&self.folder(), &store.id, &mut listed);
        for summary in &mut listed {
            summary.store = if store.earlier { Some(store.name.clone()) } else { None };
        }
        Ok(listed)
    }

    async fn stores(&self, _: Stores) -> Result<Vec<Store>> {
        let sources = self.sources().await?;
        let reachable = sources.reachable().map(|source| source.store.clone());
        Ok(reachable.chain(sources.unreachable.iter().cloned()).collect())
    }

    async fn locate(&self, Locate { session }: Locate) -> Result<Store> {
        let sources = self.sources().await?;
        self.ensure_not_staged(&sources, &session).await?;
        if sources.earlier.is_empty() && sources.unreachable.is_empty() {
            return Ok(sources.present.source.store);
        }
        let holders = self.holders(&sources, &session).await?;
        if let [only] = &holders[..] {
            return Ok(only.clone());
        }
        let mut longest: Option<(usize, Store)> = None;
        for store in holders {
            let events = self.count_events(&store, &session).await?;
            if longest.as_ref().is_none_or(|(most, _)| events > *most) {
                longest = Some((events, store));
            }
        }
        Ok(longest.ok_or_else(|| sources.not_found(&session))?.1)
    }

    /// The stores that have the session, whole or not.
    async fn holders(&self, sources: &Sources, session: &str) -> Result<Vec<Store>> {
        let mut holders = Vec::new();
        for Source { store, .. } in sources.reachable() {
            match store.stream(&self.host, Read { session: session.to_owned() }).next().await {
                Err(fault) if fault.code == NOT_FOUND => {}
                Err(fault) if fault.is_absence() => return Err(fault.into()),
                _ => holders.push(store.clone()),
            }
        }
        Ok(holders)
    }

    /// How many of a session's events can be read.
    async fn count_events(&self, store: &Store, session: &str) -> Result<usize> {
        let mut batches = store.stream(&self.host, Read { session: session.to_owned() });
        let mut count = 0;
        loop {
            match batches.next().await {
                Ok(Next::Item(batch)) => count += batch.len(),
                Err(fault) if fault.code != DAMAGED => return Err(fault.into()),
                _ => return Ok(count),
            }
        }
    }

    async fn search(&self, SearchAll { search }: SearchAll) -> Result<Vec<Hit>> {
        dsh_archive::search(&self.host, search).await
    }

    async fn fork(&self, ForkSession { session, turn, cwd }: ForkSession) -> Result<Fork> {
        dsh_archive::fork_into(&self.host, &session, turn, cwd.as_deref()).await
    }

    async fn import(&self, Import { events }: Import) -> Result<String> {
        dsh_archive::import(&self.host, events).await
    }

    async fn remember(&self, _: Remember) -> Result<()> {
        let present = self.present().await?;
        if !self.notes.has(&present.note) && !self.host.call(List {}).await?.is_empty() {
            self.note(&present);
        }
        Ok(())
    }

    async fn forget(&self, Forget { store }: Forget) -> Result<()> {
        ensure!(self.present().await?.note.id != store, "that is the present store");
        self.notes.remove(&store)
    }

    /// It opens no store, since a check contacts nobody.
    async fn examine(&self, _: Examine) -> Result<Vec<Diagnosis>> {
        let present = self.present().await?;
        let mut notes = self.notes.all()?;
        notes.retain(|note| note.id != present.note.id);
        let diagnosis = |note: &notes::Note| Diagnosis {
            grade: Grade::Note,
            detail: format!("earlier sessions may be in {}", note.name),
            remedy: Some(
                "`dsh session stores` tries to open it; `dsh session migrate` moves them".to_owned(),
            ),
        };
        Ok(notes.iter().map(diagnosis).collect())
    }
}
