//! Moving the new chat's draft to another server.
//!
//! It goes through the pipes, since either server may keep its drafts in memory.

use std::path::Path;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dsh_sdk::Fault;

use super::Servers;
use super::link::Errand;
use crate::drafts::NEW_CHAT;
use crate::drafts::record::{Draft, Record};

/// The fault for moving a draft to a server whose new chat has one already.
pub const OTHER_DRAFT: &str = "other_draft";

impl Servers {
    /// The draft keeps its folder and its settings. It leaves this server only once the other has stored it.
    pub(super) async fn move_draft(&self, cwd: &Path) -> Result<()> {
        let drafts = &self.app.drafts;
        let original = drafts.read(NEW_CHAT).await?.draft;
        for file in &original.files {
            let base64 = BASE64_STANDARD.encode(drafts.bytes_of(NEW_CHAT, file).await?);
            self.send(cwd, Errand::StoreFile { id: file.id, base64 }).await?;
        }
        let mut draft = original.clone();
        draft.planned.cwd.get_or_insert_with(|| self.app.environment.cwd.clone());
        self.send(cwd, Errand::StoreDraft(draft)).await?;
        let clear = move |record: &mut Record| {
            // Words that another tab has added meanwhile are nowhere else.
            if record.draft == original {
                record.draft = Draft::default();
            }
        };
        drafts.update(NEW_CHAT, clear).await?;
        Ok(())
    }

    pub(super) async fn store_file(&self, id: u64, base64: &str) -> Result<()> {
        self.app.drafts.add_file(NEW_CHAT, id, BASE64_STANDARD.decode(base64)?).await
    }

    /// Two drafts are never joined, since each was written for its own folder and settings.
    pub(super) async fn store_draft(&self, draft: Draft) -> Result<()> {
        let workspace = self.app.environment.cwd.clone();
        let store = move |record: &mut Record| {
            if record.draft.is_blank() {
                record.draft = draft;
                return true;
            }
            // A user who has only picked a folder finds the draft that waits for it.
            let is_same_folder = draft.planned.cwd == record.draft.planned.cwd.clone().or(Some(workspace));
            is_same_folder && draft.is_blank() && draft.planned.settings.is_empty()
        };
        let (is_done, _) = self.app.drafts.update(NEW_CHAT, store).await?;
        if !is_done {
            let message = "the dsh of that folder has a draft already; send or clear that one first";
            return Err(Fault::new(OTHER_DRAFT, message).into());
        }
        Ok(())
    }
}
