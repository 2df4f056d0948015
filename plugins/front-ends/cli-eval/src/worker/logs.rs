//! Writing the logs of a run's sessions into its result.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use dsh_sdk::{Host, Next};
use dsh_services::log::Subscribe;
use dsh_services::sessions::{Delete, List, Read, check_id};
use tokio::task::AbortHandle;

pub struct Logs {
    host: Host,
    folder: PathBuf,
    followers: RefCell<HashMap<String, AbortHandle>>,
}

impl Logs {
    pub fn new(host: &Host, folder: PathBuf) -> Self {
        Self { host: host.clone(), folder, followers: RefCell::default() }
    }

    /// Writes a session's events as they come, so that a crash leaves them.
    pub fn follow(&self, session: &str) -> Result<()> {
        if self.followers.borrow().contains_key(session) {
            return Ok(());
        }
        let mut file = self.create(session)?;
        let mut updates = self.host.stream(Subscribe { session: session.to_owned(), from: 0 });
        let copying = async move {
            while let Next::Item(update) = updates.next().await? {
                for event in update.events {
                    writeln!(file, "{}", serde_json::to_string(&event)?)?;
                }
                file.flush()?;
            }
            anyhow::Ok(())
        };
        // If it fails, so does `move_all`, which says why.
        let follower = self.host.spawn(async { drop(copying.await) });
        self.followers.borrow_mut().insert(session.to_owned(), follower);
        Ok(())
    }

    /// Moves every session out of the store, and gives their ids. They must all be closed.
    pub async fn move_all(&self) -> Result<Vec<String>> {
        self.followers.take().values().for_each(AbortHandle::abort);
        let sessions: Vec<_> = self.host.call(List {}).await?.into_iter().map(|summary| summary.id).collect();
        for session in &sessions {
            self.copy(session).await.with_context(|| format!("cannot write the log of session {session}"))?;
            self.host.call(Delete { session: session.clone() }).await?;
        }
        Ok(sessions)
    }

    async fn copy(&self, session: &str) -> Result<()> {
        let mut file = self.create(session)?;
        let mut batches = self.host.stream(Read { session: session.to_owned() });
        while let Next::Item(events) = batches.next().await? {
            for event in events {
                writeln!(file, "{}", event.get())?;
            }
        }
        Ok(file.flush()?)
    }

    fn create(&self, session: &str) -> Result<BufWriter<File>> {
        check_id(session)?;
        let path = self.folder.join(format!("{session}.jsonl"));
        Ok(BufWriter::new(File::create(&path).with_context(|| format!("cannot write {}", path.display()))?))
    }
}
