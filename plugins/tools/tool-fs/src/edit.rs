//! One edit of a file's content: its encoding, its checks, and what a refusal tells the model.

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8};

use crate::form::to_utf16;
use crate::replace::Text;
use crate::{ensure_text, near_miss};

/// How many line numbers a message lists.
const LISTED_LINES: usize = 10;
/// Limit: What one edit may add, since a short `replace_all` can ask for more than there is memory. Past it, the call
/// fails.
const MAX_GROWTH_BYTES: usize = 64_000_000;

#[derive(Debug)]
pub struct Edited {
    pub content: Vec<u8>,
    /// The line of each replacement, as numbered before the edit.
    pub lines: Vec<usize>,
    /// Whether UTF-8 beyond ASCII went into a file that is not UTF-8.
    mixed_encodings: bool,
}

impl Edited {
    pub fn summary(&self) -> String {
        let mut summary = match self.lines.len() {
            1 => format!("1 replacement, at {}.", list(&self.lines)),
            count => format!("{count} replacements, at {}.", list(&self.lines)),
        };
        if self.mixed_encodings {
            summary +=
                " The file is not valid UTF-8, and the new text was written as UTF-8; check its encoding.";
        }
        summary
    }
}

/// Replaces `old` with `new`: its only occurrence, or all of them.
pub fn edit(content: &[u8], old: &str, new: &str, all: bool) -> Result<Edited> {
    in_its_encoding(content, |bytes| edit_bytes(bytes, old, new, all))
}

/// Puts `new` after the line `after`, as whole lines that end as the file's do.
pub fn insert(content: &[u8], after: usize, new: &str) -> Result<Edited> {
    in_its_encoding(content, |bytes| {
        ensure_text(bytes)?;
        let (mark, text) = bytes.split_at(if bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 });
        let lines: Vec<_> = text.split_inclusive(|byte| *byte == b'\n').collect();
        ensure!(after <= lines.len(), "insert_line is past its end; its last line is {}", lines.len());
        let (before, rest) = lines.split_at(after);
        let nearest = before.iter().rev().chain(rest).find(|line| line.ends_with(b"\n"));
        let end = if nearest.is_some_and(|line| line.ends_with(b"\r\n")) { "\r\n" } else { "\n" };
        let block = new.lines().collect::<Vec<_>>().join(end);
        let open = before.last().is_some_and(|line| !line.ends_with(b"\n"));
        let block = if open { format!("{end}{block}") } else { block + end };
        let content = [mark, &before.concat(), block.as_bytes(), &rest.concat()].concat();
        Ok(Edited { content, lines: vec![after + 1], mixed_encodings: mixes(bytes, new) })
    })
}

fn mixes(content: &[u8], new: &str) -> bool {
    !new.is_ascii() && str::from_utf8(content).is_err()
}

/// Has `change` work on the bytes as they are or, for UTF-16, as UTF-8.
fn in_its_encoding(content: &[u8], change: impl Fn(&[u8]) -> Result<Edited>) -> Result<Edited> {
    let Some((utf16, _)) = Encoding::for_bom(content).filter(|&(encoding, _)| encoding != UTF_8) else {
        return change(content);
    };
    // Valid UTF-16 comes back from UTF-8 exactly, with its mark.
    let text = utf16
        .decode_without_bom_handling_and_without_replacement(content)
        .context("it is marked as UTF-16 but is not valid UTF-16, so an edit would damage it")?;
    let edited = change(text.as_bytes())?;
    let content = to_utf16(str::from_utf8(&edited.content)?, utf16);
    Ok(Edited { content, ..edited })
}

fn edit_bytes(content: &[u8], old: &str, new: &str, all: bool) -> Result<Edited> {
    ensure!(!old.is_empty(), "old_string is empty. Give the text to replace, or use write for a whole file");
    ensure!(old != new, "old_string and new_string are the same");
    let old = &old.replace("\r\n", "\n");
    let new = &new.replace("\r\n", "\n");
    ensure!(old != new, "edit keeps a file's line ends, and only they differ; convert them with a command");
    ensure_text(content)?;

    let text = Text::new(content);
    let mut offsets = text.find(old);
    let Some(&first) = offsets.first() else { bail!("old_string was not found. {}", advice(&text, old)) };
    if !all && offsets.len() == 1 {
        offsets.extend(text.find_after(old, first));
    }
    let lines = text.line_numbers(&offsets);
    ensure!(
        all || offsets.len() == 1,
        "old_string occurs {} times, at {}. Add surrounding text to pick one, or set replace_all",
        offsets.len(),
        list(&lines)
    );
    let growth = offsets.len().saturating_mul(new.len().saturating_sub(old.len()));
    ensure!(
        growth <= MAX_GROWTH_BYTES,
        "the edit would add {growth} bytes, and the limit is {MAX_GROWTH_BYTES}; use a command, such as sed"
    );
    let mixed_encodings = mixes(content, new);
    Ok(Edited { content: text.replace(&offsets, old, new), lines, mixed_encodings })
}

/// The likeliest reason why `old` is not in `text`.
fn advice(text: &Text<'_>, old: &str) -> String {
    if !old.is_ascii() && str::from_utf8(text.plain()).is_err() {
        return "The file is not valid UTF-8, and the bytes that read shows as \u{fffd} cannot be matched. \
                Choose text beside them, or convert the file with iconv"
            .to_owned();
    }
    if text.plain().contains(&b'\r') && !text.plain().contains(&b'\n') && old.contains('\n') {
        return "The file's lines end with CR alone; write \\r between lines".to_owned();
    }
    near_miss::describe(&String::from_utf8_lossy(text.plain()), old).unwrap_or_else(|| {
        "Read the file again and copy the text exactly, without the line numbers".to_owned()
    })
}

fn list(lines: &[usize]) -> String {
    let mut lines = lines.to_vec();
    lines.dedup();
    let listed: Vec<_> = lines.iter().take(LISTED_LINES).map(usize::to_string).collect();
    let more = if lines.len() > LISTED_LINES { ", …" } else { "" };
    format!("{} {}{more}", if lines.len() == 1 { "line" } else { "lines" }, listed.join(", "))
}

#[cfg(test)]
mod tests;
