//! How attached files become parts of a message, and come back from one.
//!
//! An image goes to the model. Any other file is copied to where the session's tools may read, and the message has
//! its path. A short text is in the message too.

use std::path::PathBuf;

use anyhow::Context;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dsh_sdk::control::Secrets;
use dsh_sdk::{Result, blocking};
use dsh_services::content::{Block, image_type, text_of};
use dsh_services::images;

use super::record::Attachment;
use crate::app::App;
use crate::private_files;

/// Limit: A file that you attach in the web app. A larger one is refused.
pub const MAX_FILE_BYTES: usize = 24_000_000;
/// Limit: Files of one message in the web app. A further one is refused.
pub const MAX_FILES: usize = 20;
/// Limit: An attached text that goes into the message. A longer one is only named by its path.
const MAX_INLINE_BYTES: usize = 64_000;
/// Limit: The attached texts in one message together. Further ones are only named by their paths.
const MAX_TOTAL_INLINE_BYTES: usize = 256_000;
/// A file's name keeps its end, which tells its kind.
const MAX_NAME_BYTES: usize = 150;
/// A copy's name is this, the attachment's id, `-`, and its own name.
const COPY_PREFIX: &str = "attached-";

/// Stores a file for a chat's draft.
pub async fn upload(app: &App, chat: &str, name: &str, bytes: Vec<u8>) -> Result<Attachment> {
    let image = image_type(&bytes).is_some();
    let file = Attachment { id: app.new_id(), name: plain_name(name), size: bytes.len(), image };
    app.drafts.add_file(chat, file.id, bytes).await?;
    Ok(file)
}

/// A name that is safe in a path, and needs no escapes between quotes.
fn plain_name(name: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() && c.escape_debug().len() == 1 || " .,-_+()".contains(c);
    let name: String = name.chars().map(|c| if is_plain(c) { c } else { '_' }).collect();
    name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES))..].to_owned()
}

/// The sandbox lets a session, its subagents and its forks read this folder, and a copy goes with the last of
/// them that has its message.
fn copies_folder(app: &App) -> PathBuf {
    app.environment.folders.data.join("spill")
}

/// Puts the images before a message's content, and the other files after it.
pub async fn attach(
    app: &App,
    session: &str,
    files: &[Attachment],
    mut content: Vec<Block>,
) -> Result<Vec<Block>> {
    let mut before = Vec::new();
    let mut after = Vec::new();
    let mut room = MAX_TOTAL_INLINE_BYTES;
    for file in files {
        let bytes = app.drafts.bytes_of(session, file).await?;
        if image_type(&bytes).is_some() {
            before.push(images::block(&bytes).with_context(|| file.name.clone())?);
            continue;
        }
        let text = match as_text(&bytes) {
            Some(text) if text.len() <= room.min(MAX_INLINE_BYTES) => {
                room -= text.len();
                app.client.call(Secrets {}).await?.hide(text.to_owned())
            }
            _ => format!("[The user has attached this file of {} bytes. Read it at that path.]", bytes.len()),
        };
        let name = format!("{COPY_PREFIX}{}-{}", file.id, plain_name(&file.name));
        let path = copies_folder(app).join(session).join(name);
        after.push(Block::attachment(&path.to_string_lossy(), &text));
        blocking(move || {
            private_files::write(&path, &bytes).with_context(|| format!("cannot write {}", path.display()))
        })
        .await?;
    }
    // Hooks take the first text for the user's own words, and would act on an `@path` inside a file.
    if !after.is_empty() && text_of(&content).is_empty() {
        let names: Vec<_> = files.iter().map(|file| plain_name(&file.name)).collect();
        content.push(Block::text(names.join(", ")));
    }
    Ok([before, content, after].concat())
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    std::str::from_utf8(bytes).ok().filter(|text| !text.contains('\0') && !text.starts_with("%PDF-"))
}

/// Uploads the images and the attached files of a message again.
pub async fn detach(app: &App, session: &str, content: &[Block]) -> Result<Vec<Attachment>> {
    let mut files = Vec::new();
    for block in content {
        if let Block::Image { media_type, data } = block {
            let name = media_type.replace('/', ".");
            files.push(upload(app, session, &name, BASE64_STANDARD.decode(data)?).await?);
        } else if let Some((path, name)) = copy_named_in(app, block) {
            match blocking(move || Ok(std::fs::read(path)?)).await {
                Ok(bytes) => files.push(upload(app, session, &name, bytes).await?),
                Err(error) => tracing::warn!("{name} cannot be attached again: {error:#}"),
            }
        }
    }
    Ok(files)
}

/// The path and the own name of the copy that a block stands for. A log may be anybody's, so no other path counts.
fn copy_named_in(app: &App, block: &Block) -> Option<(PathBuf, String)> {
    let Block::Text { text } = block else { return None };
    let quoted = text.lines().next()?.strip_prefix("<attachment from=")?.strip_suffix('>')?;
    let path: PathBuf = serde_json::from_str(quoted).ok()?;
    let session = path.parent()?.strip_prefix(copies_folder(app)).ok()?;
    dsh_services::sessions::check_id(session.to_str()?).ok()?;
    let (_id, name) = path.file_name()?.to_str()?.strip_prefix(COPY_PREFIX)?.split_once('-')?;
    let name = name.to_owned();
    Some((path, name))
}
