//! What the user has written, from the first key until the log has it.
//!
//! It is kept in files of its own. `storage` would not do, since an attachment is far past its limits.

pub mod attachments;
pub mod record;
mod shelf;

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, ensure};
use dsh_lock::LockFile;
use dsh_sdk::{Client, Fault, Host, NoConfig, Plugin, Result, blocking};
use dsh_services::archive::Events;
use dsh_services::cleanup::{Clean, Cleaner, Cleaners};
use dsh_services::sessions::{Describe, NOT_FOUND, check_id, new_id};
use parking_lot::Mutex;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::{OnceCell, watch};

use self::record::{Attachment, FORMAT, Logged, Notice, Record};
use self::shelf::Shelf;
use crate::app::Shared;

/// What the API calls the chat that has no session yet.
pub const NEW_CHAT: &str = "new";
const RECORD_FILE: &str = "draft.json";

/// Its methods take a `chat`, which is a session's id or [`NEW_CHAT`].
pub struct Drafts {
    client: Client,
    state: watch::Sender<Shared>,
    data_folder: PathBuf,
    /// The folder of the new chat's draft. Each workspace has its own.
    new_chat: String,
    shelf: OnceCell<Shelf>,
    /// This server's name in the messages that it is to deliver.
    pub owner: String,
    /// Held for each change. It has the sign that this server runs, from its first pending message on.
    changing: Mutex<Option<LockFile>>,
}

/// Removes the draft of a session that is deleted while no web app runs.
pub fn cleaner() -> Plugin {
    let start = async |host: Host, _: NoConfig| {
        let clean = async |data: &PathBuf, Clean { sessions, .. }: Clean| {
            let shelf = Shelf::in_data_folder(data);
            blocking(move || remove_all(&shelf, &sessions)).await
        };
        let data = Rc::new(host.environment().folders.data.clone());
        host.entry::<Cleaners>("drafts", Cleaner::default()).state(data).on(clean).add();
        Ok(())
    };
    Plugin::new("web-drafts", start)
        .description("Removes the web app's draft of a session that is deleted")
        .writes("the web app's drafts, in the data folder")
        .without_io()
        .dormant()
}

fn remove_all(shelf: &Shelf, sessions: &[String]) -> Result<()> {
    for session in sessions.iter().filter(|session| check_id(session).is_ok()) {
        shelf.remove_chat(session).with_context(|| format!("cannot remove the draft of {session}"))?;
    }
    Ok(())
}

impl Drafts {
    pub fn start(host: &Host, state: watch::Sender<Shared>) -> Arc<Self> {
        let environment = host.environment();
        let workspace = format!("{:x}", Sha256::digest(environment.cwd.as_os_str().as_encoded_bytes()));
        let drafts = Arc::new(Self {
            client: Client::clone(host),
            state,
            data_folder: environment.folders.data.clone(),
            new_chat: format!("new.{}", &workspace[..16]),
            shelf: OnceCell::new(),
            owner: new_id(),
            changing: Mutex::default(),
        });
        // Drafts that are in memory are out of the reach of `cleaner`.
        let clean = async |drafts: &Arc<Self>, Clean { sessions, .. }: Clean| {
            drafts.on_shelf(move |_, shelf| remove_all(shelf, &sessions)).await
        };
        host.entry::<Cleaners>("web", Cleaner::default()).state(Rc::new(Arc::clone(&drafts))).on(clean).add();
        drafts
    }

    pub async fn read(self: &Arc<Self>, chat: &str) -> Result<Record> {
        let folder = self.folder_of(chat)?;
        self.on_shelf(move |_, shelf| load(shelf, &folder)).await
    }

    /// Changes a record, with no other change in between, and tells the pages if the draft is another.
    pub async fn update<T: Send + 'static>(
        self: &Arc<Self>,
        chat: &str,
        change: impl FnOnce(&mut Record) -> T + Send + 'static,
    ) -> Result<(T, Record)> {
        let folder = self.folder_of(chat)?;
        let work = move |drafts: &Self, shelf: &Shelf| {
            let mut sign = drafts.changing.lock();
            let _lock = shelf.lock()?;
            let before = load(shelf, &folder)?;
            let mut record = before.clone();
            let outcome = change(&mut record);
            if record == before {
                return Ok((outcome, record));
            }
            if sign.is_none() && record.pending.iter().any(|pending| pending.owner == drafts.owner) {
                *sign = shelf.announce(&drafts.owner)?;
            }
            drafts.store(shelf, &folder, &before, &mut record)?;
            Ok((outcome, record))
        };
        self.on_shelf(work).await.context("cannot store the draft")
    }

    fn store(&self, shelf: &Shelf, folder: &str, before: &Record, record: &mut Record) -> Result<()> {
        // A file that was attached in the new chat follows its message into the session.
        for file in record.files() {
            shelf.rename(&path_of(&self.new_chat, file.id), &path_of(folder, file.id))?;
        }
        let is_new_draft = record.draft != before.draft;
        record.format = FORMAT;
        record.revision += u64::from(is_new_draft);
        shelf.write(&Path::new(folder).join(RECORD_FILE), serde_json::to_vec(record)?)?;
        if is_new_draft {
            self.state.send_modify(|state| state.drafts_revision += 1);
        }
        let used: Vec<_> = before.files().chain(record.files()).map(|file| file.id).collect();
        if let Err(error) = shelf.sweep(folder, &used) {
            tracing::debug!("old attachments stay in {folder}: {error}");
        }
        Ok(())
    }

    pub async fn add_file(self: &Arc<Self>, chat: &str, id: u64, bytes: Vec<u8>) -> Result<()> {
        let path = path_of(&self.folder_of(chat)?, id);
        self.on_shelf(move |_, shelf| shelf.write(&path, bytes).context("cannot store the file")).await
    }

    pub async fn file(self: &Arc<Self>, chat: &str, id: u64) -> Result<Option<Vec<u8>>> {
        let path = path_of(&self.folder_of(chat)?, id);
        self.on_shelf(move |_, shelf| Ok(shelf.read(&path)?)).await
    }

    pub async fn bytes_of(self: &Arc<Self>, chat: &str, file: &Attachment) -> Result<Vec<u8>> {
        let gone = || Fault::new(Fault::INVALID, format!("{} is gone; attach it again", file.name));
        Ok(self.file(chat, file.id).await?.ok_or_else(gone)?)
    }

    /// Reads a record, and first gives back the messages whose server has ended without delivering them.
    pub async fn recover(self: &Arc<Self>, chat: &str) -> Result<Record> {
        let record = self.read(chat).await?;
        let mut ended: Vec<_> = record.pending.iter().map(|pending| pending.owner.clone()).collect();
        ended.retain(|owner| *owner != self.owner);
        ended.dedup();
        if ended.is_empty() {
            return Ok(record);
        }
        let probe = move |_: &Self, shelf: &Shelf| {
            let _lock = shelf.lock()?;
            ended.retain(|owner| !shelf.is_running(owner));
            Ok(ended)
        };
        let ended = self.on_shelf(probe).await?;
        if ended.is_empty() {
            return Ok(record);
        }
        let logged = self.stored_messages(chat).await;
        let give_back = move |record: &mut Record| {
            logged.iter().for_each(|message| record.mark_delivered(message));
            record.give_back(|pending| ended.contains(&pending.owner), Some(Notice::Interrupted));
        };
        Ok(self.update(chat, give_back).await?.1)
    }

    /// The user's messages in the store, as far as it can be read. One that is missed comes back into the draft.
    pub async fn stored_messages(&self, session: &str) -> Vec<Logged> {
        let mut messages = Vec::new();
        if let Ok(mut events) = Events::of(&self.client, session).await {
            while let Ok(Some((event, _))) = events.next().await {
                messages.extend(Logged::of(&event));
            }
        }
        messages
    }

    fn folder_of(&self, chat: &str) -> Result<String, Fault> {
        if chat == NEW_CHAT {
            return Ok(self.new_chat.clone());
        }
        check_id(chat).map_err(|_| Fault::new(NOT_FOUND, "there is no such session"))?;
        Ok(chat.to_owned())
    }

    /// The shelf is chosen once, so that a swap of the store hides no draft from a page that shows it.
    async fn on_shelf<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &Shelf) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let choose = async || match self.client.call(Describe {}).await {
            Ok(store) if store.volatile => Shelf::Memory(Mutex::default()),
            _ => Shelf::in_data_folder(&self.data_folder),
        };
        self.shelf.get_or_init(choose).await;
        let drafts = Arc::clone(self);
        blocking(move || work(&drafts, drafts.shelf.get().expect("it was just chosen"))).await
    }
}

fn path_of(folder: &str, file: u64) -> PathBuf {
    Path::new(folder).join(file.to_string())
}

fn load(shelf: &Shelf, folder: &str) -> Result<Record> {
    let path = Path::new(folder).join(RECORD_FILE);
    let Some(bytes) = shelf.read(&path)? else { return Ok(Record::default()) };
    let json: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let is_later = json["format"].as_u64() > Some(FORMAT.into());
    ensure!(!is_later, "drafts/{} in the data folder is from a later dsh; upgrade", path.display());
    serde_json::from_value(json).or_else(|error| {
        // It must not keep the user from writing, and may still have words that are worth a look.
        let aside = path.with_extension("damaged");
        tracing::warn!("a draft is damaged, and is kept as drafts/{}: {error}", aside.display());
        shelf.rename(&path, &aside)?;
        Ok(Record::default())
    })
}
