//! Attaches what a message mentions. All of it is read through `files`, and so within the sandbox's limits.

use anyhow::{bail, ensure};
use dsh_sdk::{Host, Next, Result};
use dsh_services::content::{Block, image_type};
use dsh_services::files::{Data, Read, Stat};
use dsh_services::images;
use dsh_services::input::{Input, Origin, Verdict};
use dsh_text::{count, one_line};

use crate::listing::Listing;
use crate::secrets;
use crate::syntax::{Lines, Target, mentions};

/// How many words of one message are looked up.
const MAX_MENTIONS: usize = 200;
/// Limit: `@path` attachments in one message. The message says what was left out.
const MAX_ATTACHMENTS: usize = 20;
/// Limit: The text of one `@path` attachment. The rest is cut, with a note.
const MAX_FILE_BYTES: usize = 64_000;
/// Limit: The text of all of one message's `@path` attachments. The message says what was cut or left out.
const MAX_TOTAL_BYTES: usize = 256_000;
/// How far into a file a range of lines is looked for.
const MAX_SCAN_BYTES: usize = 16_000_000;
const REASON_CHARS: usize = 400;

/// What cannot be attached is named in the message, so that both the user and the model know.
pub async fn before(host: &Host, input: Input) -> Result<Verdict> {
    let mut attach = Vec::new();
    if input.origin != Origin::Typed {
        return Ok(Verdict::default());
    }
    let mut targets = Vec::new();
    for readings in mentions(&input.text).take(MAX_MENTIONS) {
        if let Some(target) = first_existing(host, readings).await
            && !targets.contains(&target)
        {
            targets.push(target);
        }
    }
    let mut room = MAX_TOTAL_BYTES;
    for target in targets.iter().take(MAX_ATTACHMENTS) {
        match load(host, target, room.min(MAX_FILE_BYTES)).await {
            Ok(block) => {
                if let Block::Text { text } = &block {
                    room = room.saturating_sub(text.len());
                }
                if !input.attached.contains(&block) {
                    attach.push(block);
                }
            }
            Err(error) => attach.push(note(&format!("{target} is not attached: {error:#}"))),
        }
    }
    if let Some(next) = targets.get(MAX_ATTACHMENTS) {
        let limit = format!("a message takes {MAX_ATTACHMENTS} files");
        attach.push(note(&format!("{next} and those after it are not attached: {limit}")));
    }
    Ok(Verdict { attach, ..Verdict::default() })
}

fn note(problem: &str) -> Block {
    let problem = one_line(problem, REASON_CHARS);
    tracing::warn!("{problem}");
    Block::text(format!("[{problem}]"))
}

async fn first_existing(host: &Host, readings: Vec<Target>) -> Option<Target> {
    for target in readings {
        if host
            .call(Stat { path: target.path.clone().into() })
            .await
            .is_ok_and(|status| status.size.is_some())
        {
            return Some(target);
        }
    }
    None
}

async fn load(host: &Host, target: &Target, max_bytes: usize) -> Result<Block> {
    ensure!(max_bytes > 0, "a message takes {} kB of files", MAX_TOTAL_BYTES / 1000);
    // Enough that a secret which lies across the cut is still seen whole, also in UTF-16.
    let wanted_bytes = if target.lines.is_some() { MAX_SCAN_BYTES } else { 4 * MAX_FILE_BYTES };
    let (bytes, is_whole) = match read(host, &target.path, wanted_bytes).await {
        Ok(read) => read,
        Err(_) if is_folder(host, &target.path).await => {
            let listing = Listing::of(host, &target.path).await?;
            return Ok(Block::attachment(&target.path, &listing.summary()));
        }
        Err(error) => return Err(error),
    };
    if image_type(&bytes).is_some() {
        return images::block(&bytes);
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
    ensure!(!text.contains('\0') && !text.starts_with("%PDF-"), "it is neither text nor an image");
    let text = secrets::hide(host, text).await?;
    Ok(Block::attachment(&target.to_string(), &excerpt(&text, is_whole, target.lines, max_bytes)?))
}

async fn is_folder(host: &Host, path: &str) -> bool {
    let status = host.call(Stat { path: path.into() }).await;
    status.is_ok_and(|status| status.real_path.is_dir())
}

/// Gives the file's start, and whether that is all of it. An image is read up to its own limit.
async fn read(host: &Host, path: &str, wanted_bytes: usize) -> Result<(Vec<u8>, bool)> {
    let mut chunks = host.stream(Read { path: path.into() });
    let mut bytes = Vec::new();
    while let Next::Item(Data(chunk)) = chunks.next().await? {
        bytes.extend(chunk);
        let limit = if image_type(&bytes).is_some() { images::MAX_SOURCE_BYTES } else { wanted_bytes };
        if bytes.len() > limit {
            return Ok((bytes, false));
        }
    }
    Ok((bytes, true))
}

/// The wanted lines, or as many of them as fit, with a last line that says where the rest is.
fn excerpt(text: &str, is_whole: bool, wanted: Option<Lines>, max_bytes: usize) -> Result<String> {
    let Lines { first, last } = wanted.unwrap_or(Lines { first: 1, last: usize::MAX });
    ensure!(1 <= first && first <= last, "lines count from 1, and the first one comes first");
    let total = text.lines().count();
    if wanted.is_some() && first > total {
        ensure!(is_whole, "that line is past its first {} MB", MAX_SCAN_BYTES / 1_000_000);
        bail!("it has {}", count(total, "line"));
    }
    let cut = |line: usize| format!("[Cut here. Read the file from line {line} for the rest.]");
    let mut kept = String::new();
    for (number, line) in (1..=last).zip(text.lines()).skip(first - 1) {
        if kept.len() + line.len() > max_bytes {
            if kept.is_empty() {
                kept = format!("{}…\n", &line[..line.floor_char_boundary(max_bytes)]);
            }
            return Ok(kept + &cut(number));
        }
        kept.extend([line, "\n"]);
    }
    if !is_whole && last >= total {
        return Ok(kept + &cut(total));
    }
    kept.pop();
    Ok(kept)
}
