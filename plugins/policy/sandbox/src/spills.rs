//! The spill folders that a session may read, within dsh's hidden data folder.
//!
//! Its conversation can name files of its own, of the sessions that it was forked from or is nested in,
//! of its subagents, and of the branches that any of those has adopted.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use dsh_lock::private_folder;
use dsh_sdk::Host;
use dsh_services::CallContext;
use dsh_services::branches::BranchEnd;
use dsh_services::events::{Event, EventData, SessionStart};
use dsh_services::sessions::check_id;
use dsh_services::{lineage, log};

pub struct Spills {
    host: Host,
    folder: PathBuf,
    /// The [origins](lineage::origins) of each nested or forked session. They are kept after it has closed,
    /// since its parent's conversation may still name its files.
    origins: RefCell<HashMap<String, Vec<String>>>,
    /// For each session that has had branches, the `seq` of the last end of one, and those that it had adopted by then.
    adopted: RefCell<HashMap<String, (u64, Vec<String>)>>,
    /// The folders that were made for commands, and are removed at the stop if they are still empty.
    made: Rc<RefCell<Vec<PathBuf>>>,
}

impl Spills {
    pub fn new(host: &Host) -> Self {
        let made: Rc<RefCell<Vec<PathBuf>>> = Rc::default();
        let unused = Rc::clone(&made);
        // This fails for each folder that has got a file.
        host.on_stop(
            async move { unused.take().into_iter().for_each(|folder| drop(fs::remove_dir(folder))) },
        );
        let folder = host.environment().folders.data.join("spill");
        Self { host: host.clone(), folder, origins: RefCell::default(), adopted: RefCell::default(), made }
    }

    /// The session's own is made, since a sandbox can be given only what exists when it starts.
    pub async fn for_commands(&self) -> Result<Vec<PathBuf>> {
        let Some(session) = CallContext::try_current()?.session else { return Ok(Vec::new()) };
        let own = self.folder.join(&session);
        if check_id(&session).is_ok() && !own.exists() && private_folder(&own).is_ok() {
            self.made.borrow_mut().push(own);
        }
        Ok(self.sources_of(&session).await.iter().map(|id| self.folder.join(id)).collect())
    }

    /// These include the subagents'. For commands, each new subagent would then need a new sandbox.
    pub async fn for_file_tools(&self) -> Result<Vec<PathBuf>> {
        let Some(session) = CallContext::try_current()?.session else { return Ok(Vec::new()) };
        let mut ids = self.sources_of(&session).await;
        for (other, origins) in &*self.origins.borrow() {
            if origins.contains(&session) {
                ids.push(other.clone());
            }
        }
        Ok(ids.iter().map(|id| self.folder.join(id)).collect())
    }

    /// Forgets a session that has closed, unless it has spilled something.
    pub fn release(&self, session: &str) {
        self.adopted.borrow_mut().remove(session);
        let own = self.folder.join(session);
        if self.made.borrow_mut().extract_if(.., |folder| *folder == own).count() > 0 {
            let _ = fs::remove_dir(&own);
        }
        if !own.exists() {
            self.origins.borrow_mut().remove(session);
        }
    }

    /// The sessions whose messages may be in the conversation of `session`.
    async fn sources_of(&self, session: &str) -> Vec<String> {
        let mut sources = self.origins_of(session).await;
        for origin in sources.clone() {
            // A fork's original need not be open, and the fork has copies of its events.
            sources.extend(self.adopted_by(origin).await.unwrap_or_default());
        }
        sources
    }

    /// The branches that an open session has adopted, and that have spilled something.
    async fn adopted_by(&self, session: String) -> Result<Vec<String>> {
        let kind = BranchEnd::TYPE.to_owned();
        let latest = self.host.call(log::Latest { session: session.clone(), kind: kind.clone() }).await?;
        let Some(latest) = latest else { return Ok(Vec::new()) };
        if let Some((_, known)) = self.adopted.borrow().get(&session).filter(|(seq, _)| *seq == latest.seq) {
            return Ok(known.clone());
        }
        let read = log::Read { session: session.clone(), from: 0, types: vec![kind] };
        let events = self.host.stream(read).concat().await?;
        let ends = events.iter().filter_map(Event::read::<BranchEnd>).filter(|end| end.adopted);
        let has_spilled = |id: &String| check_id(id).is_ok() && self.folder.join(id).exists();
        let adopted: Vec<_> = ends.map(|end| end.session).filter(has_spilled).collect();
        self.adopted.borrow_mut().insert(session, (latest.seq, adopted.clone()));
        Ok(adopted)
    }

    /// `session` is the running handler's. Each id is safe as the name of a folder.
    async fn origins_of(&self, session: &str) -> Vec<String> {
        if let Some(known) = self.origins.borrow().get(session) {
            return known.clone();
        }
        if check_id(session).is_ok()
            && let Ok(Some((start, _))) = log::latest::<SessionStart>(&self.host).await
            && start.parent.is_none()
            && start.forked_from.is_none()
        {
            return vec![session.to_owned()];
        }
        let origins = lineage::origins(&self.host, session).await;
        self.origins.borrow_mut().insert(session.to_owned(), origins.clone());
        origins
    }
}
