//! `session-jsonl`: one private file for each session, one event on each line.

mod listing;
mod reader;
mod search;
mod writer;

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Context;
use dsh_sdk::config::ConfigPath;
use dsh_sdk::{Host, Items, Plugin, Result, blocking};
use dsh_services::claim::{Claim, private_file};
use dsh_services::search::renamed;
use dsh_services::sessions::{Append, Close, Delete, List, Open, Opened, RawEvent, Read, Sessions, Summary};
use dsh_services::sessions::{Describe, Description, Hit, Search, check_id, not_found, not_open};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use self::reader::Reader;
use self::writer::Writer;

/// About how many bytes of events one streamed batch has.
const BATCH_BYTES: usize = 256 << 10;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("session-jsonl", start)
            .description("Stores each session in a JSON Lines file")
            .provides::<Sessions>()
            .writes("the sessions folder")
            .without_io()
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

/// Limit: Events in a file wait this long to be synced to the disk, unless the turn ends sooner.
///
/// Under a second, to leave the sync itself some time.
const SYNC_DELAY: Duration = Duration::from_millis(800);

/// The extension of the file that repeats a session's name, so that a listing need not read to its end.
const TITLE: &str = "title";

#[derive(Deserialize, JsonSchema)]
struct Config {
    /// The folder for the files; by default, `sessions` in the user's data folder.
    path: Option<ConfigPath>,
}

struct Store {
    host: Host,
    folder: PathBuf,
    open: RefCell<HashMap<String, Rc<Writer>>>,
    /// Two opens of one session would lock each other out.
    opening: tokio::sync::Mutex<()>,
}

async fn start(host: Host, config: Config) -> Result<()> {
    let folder = config.path.map_or_else(|| host.environment().folders.data.join("sessions"), |path| path.0);
    let store =
        Rc::new(Store { host: host.clone(), folder, open: RefCell::default(), opening: Default::default() });
    let service = host.provide::<Sessions>().state(Rc::clone(&store));
    service
        .on(Store::open)
        .on(Store::append)
        .on(Store::close)
        .on_stream(Store::read)
        .on(Store::list)
        .on(Store::delete)
        .on(Store::search)
        .on(Store::describe)
        .add();
    host.on_stop(async move {
        for writer in store.open.take().into_values() {
            sync_or_warn(&writer).await;
        }
    });
    Ok(())
}

impl Store {
    fn path(&self, session: &str) -> Result<PathBuf> {
        check_id(session)?;
        Ok(self.folder.join(format!("{session}.jsonl")))
    }

    fn writer(&self, session: &str) -> Option<Rc<Writer>> {
        self.open.borrow().get(session).cloned()
    }

    async fn open(&self, Open { session, create }: Open) -> Result<Opened> {
        let _opening = self.opening.lock().await;
        if let Some(writer) = self.writer(&session) {
            return Ok(writer.opened());
        }
        let path = self.path(&session)?;
        if !create && !path.exists() {
            return Err(not_found(&session).into());
        }
        let writer = Writer::open(Claim::take(&self.folder, &session)?, path).await?;
        let opened = writer.opened();
        self.open.borrow_mut().insert(session, Rc::new(writer));
        Ok(opened)
    }

    async fn append(&self, request: Append) -> Result<()> {
        let writer = self.writer(&request.session).ok_or_else(|| not_open(&request.session))?;
        request.check(writer.events())?;
        let name = renamed(request.events.iter().map(|event| event.get()));
        let is_first_unsynced = writer.append(request.events)?;
        if let Some(updated) = request.updated {
            writer.backdate(updated)?;
        }
        if let Some(name) = name {
            let path = self.path(&request.session)?.with_extension(TITLE);
            if let Err(error) = write_title(&path, &name) {
                tracing::warn!("cannot write {}: {error}", path.display());
            }
        }
        if is_first_unsynced {
            let writer = Rc::downgrade(&writer);
            self.host.spawn(async move {
                tokio::time::sleep(SYNC_DELAY).await;
                if let Some(writer) = writer.upgrade() {
                    sync_or_warn(&writer).await;
                }
            });
        }
        if request.sync { writer.sync().await } else { Ok(()) }
    }

    async fn close(&self, Close { session }: Close) -> Result<()> {
        let Some(writer) = self.open.borrow_mut().remove(&session) else { return Ok(()) };
        writer.sync().await
    }

    async fn read(&self, Read { session }: Read, batches: Items<Vec<RawEvent>>) -> Result<()> {
        let mut reader = Reader::open(self.path(&session)?)?.ok_or_else(|| not_found(&session))?;
        loop {
            let batch;
            (batch, reader) = blocking(move || Ok((reader.batch(BATCH_BYTES)?, reader))).await?;
            if batch.is_empty() {
                return Ok(());
            }
            batches.send(batch).await?;
        }
    }

    async fn list(&self, _: List) -> Result<Vec<Summary>> {
        let folder = self.folder.clone();
        blocking(move || listing::list(&folder)).await
    }

    async fn search(&self, request: Search) -> Result<Vec<Hit>> {
        let folder = self.folder.clone();
        blocking(move || search::search(&folder, &request)).await
    }

    async fn describe(&self, _: Describe) -> Result<Description> {
        let folder = self.folder.display().to_string();
        Ok(Description::of("session-jsonl", folder.clone(), [json!({ "path": folder })]))
    }

    async fn delete(&self, Delete { session }: Delete) -> Result<()> {
        let folder = self.folder.clone();
        let path = self.path(&session)?;
        if !path.exists() && !path.is_symlink() {
            return Err(not_found(&session).into());
        }
        blocking(move || {
            let _claim = Claim::take(&folder, &session)?;
            for extension in [writer::UNFINISHED, TITLE] {
                let _ = fs::remove_file(path.with_extension(extension));
            }
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))
        })
        .await
    }
}

fn write_title(path: &Path, title: &str) -> io::Result<()> {
    let mut file = private_file(path)?;
    file.set_len(0)?;
    file.write_all(title.as_bytes())
}

async fn sync_or_warn(writer: &Writer) {
    if let Err(error) = writer.sync().await {
        tracing::warn!("{error:#}");
    }
}
