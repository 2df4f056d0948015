//! `session-sqlite`: all sessions in one SQLite database, which several processes may share.

mod database;
mod queries;
mod reserve;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Context;
use dsh_sdk::config::ConfigPath;
use dsh_sdk::{Fault, Host, Items, Plugin, Result, blocking};
use dsh_services::claim::Claim;
use dsh_services::sessions::{Append, Close, Delete, Hit, List, Open, Opened, RawEvent, Read, Search};
use dsh_services::sessions::{Describe, Description, Sessions, Summary, not_found, not_open};
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

/// Limit: Events in SQLite wait this long to be synced to the disk, unless the turn ends sooner.
///
/// Under a second, to leave the sync itself some time.
const SYNC_DELAY: Duration = Duration::from_millis(800);

/// Limit: After this long, you are told that a write to SQLite is waiting.
const QUIET_WAIT: Duration = Duration::from_secs(2);

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("session-sqlite", start)
            .description("Stores the sessions in an SQLite database")
            .provides::<Sessions>()
            .writes("its database, and beside it a folder of locks and 1 MiB of reserved room")
            .without_io()
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(Deserialize, JsonSchema)]
struct Config {
    /// The database; by default, `sessions/sessions.db` in the user's data folder. It must be on a local disk.
    path: Option<ConfigPath>,
}

/// A connection that is made at its first use.
#[derive(Clone)]
struct Db {
    path: PathBuf,
    connection: Arc<Mutex<Option<Connection>>>,
}

impl Db {
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let Self { path, connection } = self.clone();
        let done = blocking(move || match &mut *connection.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(db) => work(db),
            none => {
                let connected = match database::connect(&path) {
                    Err(error) if reserve::release_for(&path, &error) => database::connect(&path),
                    connected => connected,
                };
                work(none.insert(connected?))
            }
        });
        done.await.map_err(|error| {
            if error.is::<Fault>() {
                error
            } else {
                anyhow::anyhow!("cannot use {}: {}", self.path.display(), explain(&error))
            }
        })
    }

    /// As [`run`](Self::run), for work that has to wait for other processes' writes.
    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut done = std::pin::pin!(self.run(work));
        if let Ok(result) = tokio::time::timeout(QUIET_WAIT, &mut done).await {
            return result;
        }
        tracing::warn!("waiting for {}; another process may be writing it", self.path.display());
        done.await
    }
}

/// SQLite calls a write past a quota or a limit on file sizes an I/O error, and no more.
fn explain(error: &anyhow::Error) -> String {
    match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
        Some(rusqlite::ErrorCode::SystemIoFailure) => format!("{error}; the disk may be full"),
        Some(rusqlite::ErrorCode::DatabaseBusy) => {
            format!(
                "{error}; another process has stopped in the middle of a write, so continue or end that one"
            )
        }
        _ => error.to_string(),
    }
}

struct Store {
    host: Host,
    /// Two, so that a long search holds up no turn.
    writer: Db,
    reader: Db,
    open: RefCell<HashMap<String, Claim>>,
    /// Two opens of one session would lock each other out.
    opening: tokio::sync::Mutex<()>,
    /// Whether something was written since a sync last began.
    dirty: Rc<Cell<bool>>,
}

async fn start(host: Host, config: Config) -> Result<()> {
    let usual = || host.environment().folders.data.join("sessions").join("sessions.db");
    let path = config.path.map_or_else(usual, |path| path.0);
    let nearest = path.ancestors().skip(1).find(|above| above.exists());
    anyhow::ensure!(
        nearest.is_none_or(|above| above.is_dir()) && !path.is_dir(),
        "there can be no database at {}",
        path.display()
    );
    let [writer, reader] = [(); 2].map(|()| Db { path: path.clone(), connection: Arc::default() });
    let store = Rc::new(Store {
        host: host.clone(),
        writer,
        reader,
        open: RefCell::default(),
        opening: Default::default(),
        dirty: Rc::default(),
    });
    host.on_stop(store.close_down());
    host.provide::<Sessions>()
        .state(store)
        .on(Store::open)
        .on(Store::append)
        .on(Store::close)
        .on_stream(Store::read)
        .on(Store::list)
        .on(Store::delete)
        .on(Store::search)
        .on(Store::describe)
        .add();
    Ok(())
}

impl Store {
    /// Only a writer makes the database. If that cannot be told, using it gives the reason.
    fn exists(&self) -> bool {
        self.writer.path.try_exists().unwrap_or(true)
    }

    /// The locks lie beside the real file, whichever link leads there.
    async fn claim(&self, session: &str) -> Result<Claim> {
        let path = self.writer.path.clone();
        let session = session.to_owned();
        self.writer.run(|_| Ok(())).await?;
        blocking(move || {
            let mut folder = path.canonicalize().context("the database has gone")?.into_os_string();
            folder.push("-locks");
            Claim::take(folder.as_ref(), &session)
        })
        .await
    }

    fn sync_or_warn(&self) -> impl Future<Output = ()> + use<> {
        let writer = self.writer.clone();
        let dirty = Rc::clone(&self.dirty);
        async move {
            if dirty.replace(false)
                && let Err(error) = writer.run(|db| database::sync(db)).await
            {
                tracing::warn!("{error:#}");
            }
        }
    }

    /// Closing the connections frees the room of SQLite's own files, so that is when the reserve is made.
    fn close_down(&self) -> impl Future<Output = ()> + use<> {
        let sync = self.sync_or_warn();
        let databases = [self.writer.clone(), self.reader.clone()];
        async move {
            sync.await;
            let close = move || {
                let take = |db: &Db| db.connection.lock().unwrap_or_else(PoisonError::into_inner).take();
                if databases.iter().filter_map(take).count() > 0 {
                    reserve::keep(&databases[0].path);
                }
                Ok(())
            };
            let _ = blocking(close).await;
        }
    }

    async fn open(&self, Open { session, create }: Open) -> Result<Opened> {
        let _opening = self.opening.lock().await;
        if !create && !self.exists() {
            return Err(not_found(&session).into());
        }
        let is_open = self.open.borrow().contains_key(&session);
        let claim = if is_open { None } else { Some(self.claim(&session).await?) };
        let id = session.clone();
        let opened = self.writer.write(move |db| queries::open(db, &id, create)).await?;
        if let Some(claim) = claim {
            self.open.borrow_mut().insert(session, claim);
        }
        Ok(opened)
    }

    async fn append(&self, request: Append) -> Result<()> {
        if !self.open.borrow().contains_key(&request.session) {
            return Err(not_open(&request.session).into());
        }
        if !request.sync && !self.dirty.replace(true) {
            let sync = self.sync_or_warn();
            self.host.spawn(async move {
                tokio::time::sleep(SYNC_DELAY).await;
                sync.await;
            });
        }
        let write = move |db: &mut Connection| {
            queries::append(db, &request)?;
            if request.sync { database::sync(db) } else { Ok(()) }
        };
        self.writer.write(write).await
    }

    async fn close(&self, Close { session }: Close) -> Result<()> {
        let Some(_claim) = self.open.borrow_mut().remove(&session) else { return Ok(()) };
        self.writer.run(|db| database::sync(db)).await
    }

    async fn read(&self, Read { session }: Read, batches: Items<Vec<RawEvent>>) -> Result<()> {
        if !self.exists() {
            return Err(not_found(&session).into());
        }
        let mut from = 0;
        loop {
            let id = session.clone();
            let batch = self.reader.run(move |db| queries::read(db, &id, from)).await?;
            if batch.is_empty() {
                return Ok(());
            }
            from += batch.len() as u64;
            batches.send(batch).await?;
        }
    }

    async fn list(&self, _: List) -> Result<Vec<Summary>> {
        if self.exists() { self.reader.run(|db| queries::list(db)).await } else { Ok(Vec::new()) }
    }

    async fn search(&self, search: Search) -> Result<Vec<Hit>> {
        if self.exists() {
            self.reader.run(move |db| queries::search(db, &search)).await
        } else {
            Ok(Vec::new())
        }
    }

    async fn delete(&self, Delete { session }: Delete) -> Result<()> {
        if !self.exists() {
            return Err(not_found(&session).into());
        }
        let claim = self.claim(&session).await?;
        let path = self.writer.path.clone();
        let delete = move |db: &mut Connection| {
            let _claim = claim;
            match queries::delete(db, &session) {
                Err(error) if reserve::release_for(&path, &error) => queries::delete_in_steps(db, &session),
                deleted => deleted,
            }
        };
        self.writer.write(delete).await
    }

    async fn describe(&self, _: Describe) -> Result<Description> {
        let path = self.writer.path.display().to_string();
        Ok(Description::of("session-sqlite", path.clone(), [json!({ "path": path })]))
    }
}
