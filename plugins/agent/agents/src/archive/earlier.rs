//! Mounting the earlier stores beside the present one, each under a prefix of its own.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use dsh_sdk::control::{Mount, Revert, Services, Wait};
use dsh_sdk::{Service, blocking};
use dsh_services::archive::Store;
use dsh_services::sessions::{List, NOT_FOUND, Read, Sessions, new_id};
use serde_json::{Map, Value};

use super::notes::{Note, hash_code};
use super::{Archive, Source, Sources};

/// A store that could not be opened is not tried again for this long, since a try can take seconds.
const RETRY_DELAY: Duration = Duration::from_secs(30);
/// What the prefixes of the rows that this module mounts begin with.
pub const EARLIER_STORE: &str = "earlier-store-";
/// How many descriptors it may take to open a store.
const DESCRIPTORS: usize = 16;

pub struct Failure {
    at: Instant,
    reason: String,
}

impl Archive {
    /// Opens the earlier stores. Each that cannot be opened is named in one warning.
    pub(super) async fn sources(&self) -> Result<Sources> {
        let present = self.present().await?;
        let mut sources = Sources { present, earlier: Vec::new(), unreachable: Vec::new() };
        let mut failures = self.failures.lock().await;
        let services = self.host.list::<Services>(None).await?;
        let services: Vec<_> = services.iter().map(|service| service.name.clone()).collect();

        let mut notes = self.notes.all()?;
        let mut candidates = Vec::new();
        for service in services.iter().filter(|service| is_users_own(service)) {
            let note = self.note_of_service(service).await;
            notes.retain(|other| other.id != note.id);
            candidates.push((note, service.clone()));
        }
        for note in notes {
            let service = format!("{EARLIER_STORE}{}/{}", note.id, Sessions::NAME);
            candidates.push((note, service));
        }
        candidates.retain(|(note, _)| note.id != sources.present.note.id);

        for (note, service) in candidates {
            let is_mounted = services.contains(&service);
            let Note { id, name, shared, .. } = note.clone();
            let mut store = Store { id, name, service, earlier: true, shared, problem: None };
            let failed_recently =
                failures.get(&note.id).is_some_and(|failure| failure.at.elapsed() < RETRY_DELAY);
            if !failed_recently {
                let Err(error) = self.open(&note, &store, is_mounted).await else {
                    failures.remove(&note.id);
                    sources.earlier.push(Source { store, is_dependable: note.is_self_described });
                    continue;
                };
                self.ensure_descriptors().with_context(|| format!("cannot open {}", note.name))?;
                let reason = format!("{error:#}");
                let failure = Failure { at: Instant::now(), reason };
                let warning = self.describe_failure(&failure, &note);
                if failures.insert(note.id.clone(), failure).is_none() {
                    tracing::warn!("{warning}");
                }
            }
            store.problem = Some(self.describe_failure(&failures[&note.id], &note));
            sources.unreachable.push(store);
        }
        Ok(sources)
    }

    fn describe_failure(&self, Failure { reason, .. }: &Failure, Note { id, name, .. }: &Note) -> String {
        let remedy = if self.notes.is_usual(id) {
            "Repair its files, or move them away".to_owned()
        } else {
            format!(
                "Give it back its plugin, files or password, or stop looking there with `dsh session forget {id}`"
            )
        };
        format!(
            "{name} has earlier sessions that are not shown, because it cannot be opened: {reason}. {remedy}"
        )
    }

    /// The note of a store that the user's own profile mounts under a prefix.
    async fn note_of_service(&self, service: &str) -> Note {
        let store = Store { service: service.to_owned(), ..Store::default() };
        match self.describe(&store).await {
            Ok(description) if !description.rows.is_empty() => Note::of(description),
            _ => Note { id: super::notes::id_of(&[service]), name: service.to_owned(), ..Note::default() },
        }
    }

    /// Fails if the process is short of descriptors, which says nothing of any store.
    fn ensure_descriptors(&self) -> Result<()> {
        let program = &self.host.environment().program;
        let Ok(file) = File::open(program) else {
            ensure!(!program.exists(), "too many files are open");
            return Ok(());
        };
        let copies: std::io::Result<Vec<_>> = (0..DESCRIPTORS).map(|_| file.try_clone()).collect();
        Ok(copies.map(drop)?)
    }

    async fn open(&self, note: &Note, store: &Store, is_mounted: bool) -> Result<()> {
        let path = Path::new(&note.location);
        // It may be on a disk that is not mounted, and the store would call that empty.
        ensure!(!path.is_absolute() || path.exists(), "there is nothing at that path");
        if is_mounted {
            return self.probe(note, store).await;
        }
        let row = store.service.split('/').next().unwrap_or_default();
        let mut failure = anyhow!("its note is damaged");
        for fields in &note.rows {
            let attempt = async {
                self.mount(note, row, fields.clone()).await?;
                self.probe(note, store).await?;
                // A damaged database may answer the probe, and would then fail every list and search.
                store.call(&self.host, List {}).await?;
                anyhow::Ok(())
            };
            match attempt.await {
                Ok(()) => return Ok(()),
                Err(error) => failure = error,
            }
            self.unmount(row).await;
        }
        Err(failure)
    }

    /// Mounts a store so that it answers as `ROW/sessions`.
    pub(super) async fn mount(&self, note: &Note, row: &str, mut fields: Map<String, Value>) -> Result<()> {
        for (file, hash) in note.code.clone() {
            let check = move || {
                ensure!(hash_code(&file)? == hash, "{} has changed since it was last used", file.display());
                Ok(())
            };
            blocking(check).await?;
        }
        fields.insert("entry_prefix".to_owned(), format!("{row}/").into());
        let ticket = self.host.call(Mount { id: row.to_owned(), fields }).await?.ticket;
        Ok(self.host.call(Wait { ticket }).await?)
    }

    pub(super) async fn unmount(&self, row: &str) {
        if let Ok(reverting) = self.host.call(Revert { id: row.to_owned() }).await {
            let _ = self.host.call(Wait { ticket: reverting.ticket }).await;
        }
    }

    /// Fails unless the store is the one of the note, and answers.
    async fn probe(&self, note: &Note, store: &Store) -> Result<()> {
        let location = self.describe(store).await?.location;
        if !note.location.is_empty() && location != note.location {
            bail!("its settings lead to {location} now");
        }
        match store.stream(&self.host, Read { session: new_id() }).next().await {
            Err(fault) if fault.code != NOT_FOUND => Err(fault.into()),
            _ => Ok(()),
        }
    }
}

fn is_users_own(service: &str) -> bool {
    service.rsplit_once('/').is_some_and(|(_, name)| name == Sessions::NAME)
        && !service.starts_with(EARLIER_STORE)
}
