//! The routes of the Files pane. All is read through `files`, and so within the sandbox's limits.

use std::path::PathBuf;

use anyhow::Result;
use dsh_sdk::Next;
use dsh_services::content::image_type;
use dsh_services::files::{Data, Folder, ListFolder, Read};
use serde::{Deserialize, Serialize};

use crate::Panes;

/// Limit: Entries of a folder in the pane Files. Further ones are not listed.
const MAX_ENTRIES: usize = 2000;
/// Limit: A text that the pane Files previews. A larger one is not shown.
const MAX_TEXT_BYTES: usize = 1 << 20;
/// Limit: An image that the pane Files previews. A larger one is not shown.
const MAX_IMAGE_BYTES: usize = 8 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FolderParams {
    path: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileParams {
    path: PathBuf,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Preview {
    Text { text: String },
    Image { media_type: &'static str, data: Data },
    Binary,
    TooLarge,
}

impl Panes {
    pub(crate) async fn folder(&self, FolderParams { path }: FolderParams) -> Result<Folder> {
        Ok(self.host.call(ListFolder { path, limit: MAX_ENTRIES }).await?)
    }

    pub(crate) async fn file(&self, FileParams { path }: FileParams) -> Result<Preview> {
        let mut chunks = self.host.stream(Read { path });
        let mut bytes = Vec::new();
        while let Next::Item(Data(chunk)) = chunks.next().await? {
            bytes.extend_from_slice(&chunk);
            let is_image = image_type(&bytes).is_some();
            if !is_image && chunk.contains(&0) {
                return Ok(Preview::Binary);
            }
            let max_bytes = if is_image { MAX_IMAGE_BYTES } else { MAX_TEXT_BYTES };
            if bytes.len() > max_bytes {
                return Ok(Preview::TooLarge);
            }
        }
        Ok(match image_type(&bytes) {
            Some(media_type) => Preview::Image { media_type, data: Data(bytes) },
            None => Preview::Text { text: String::from_utf8_lossy(&bytes).into_owned() },
        })
    }
}
