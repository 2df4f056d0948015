//! Unified diffs, in git's form.

use std::path::Path;
use std::time::{Duration, Instant};

use dsh_services::changes::{ChangeKind, ChangedFile, FileDiff};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline, group_diff_ops};

use crate::Content;

const CONTEXT_LINES: usize = 3;
/// After this long the diff is still right, but may not be the shortest.
const TIMEOUT: Duration = Duration::from_secs(2);
/// A file with a zero among so many first bytes is binary, as for git.
const SNIFFED_BYTES: usize = 8000;

/// One side of a change.
pub struct Side {
    /// What is there.
    pub content: Content,
    /// Its bytes, or why they cannot be had.
    pub bytes: Result<Vec<u8>, String>,
}

impl Side {
    /// Its mode as git writes it. None if there is no file.
    fn mode(&self) -> Option<u32> {
        match &self.content {
            Content::Absent | Content::Folder { .. } => None,
            Content::Link { .. } => Some(0o120_000),
            file => Some(0o100_000 | file.mode().unwrap_or(0o644)),
        }
    }
}

/// The change of the file that is to be called `path`.
pub fn diff(path: &Path, old: &Side, new: &Side) -> FileDiff {
    let mut file = ChangedFile { path: path.to_owned(), ..ChangedFile::default() };
    let [mut old_name, mut new_name] = ["a", "b"].map(|side| name(side, path));
    let mut text = format!("diff --git {old_name} {new_name}\n");
    match (old.mode(), new.mode()) {
        (None, Some(mode)) => {
            file.kind = ChangeKind::Added;
            old_name = "/dev/null".to_owned();
            text += &format!("new file mode {mode:o}\n");
        }
        (Some(mode), None) => {
            file.kind = ChangeKind::Deleted;
            new_name = "/dev/null".to_owned();
            text += &format!("deleted file mode {mode:o}\n");
        }
        (Some(from), Some(to)) if from != to && [old, new].iter().all(|side| side.content.knows_mode()) => {
            text += &format!("old mode {from:o}\nnew mode {to:o}\n");
        }
        _ => {}
    }
    let is_binary = |bytes: &[u8]| bytes.iter().take(SNIFFED_BYTES).any(|byte| *byte == 0);
    match (&old.bytes, &new.bytes) {
        (Err(why), _) | (_, Err(why)) => {
            text += &format!("No diff: {why}\n");
            file.note = Some(why.clone());
        }
        (Ok(from), Ok(to)) if from == to => {}
        (Ok(from), Ok(to)) if is_binary(from) || is_binary(to) => {
            text += &format!("Binary files {old_name} and {new_name} differ\n");
            file.note = Some("it is binary".to_owned());
        }
        (Ok(from), Ok(to)) => {
            text += &format!("--- {old_name}\n+++ {new_name}\n");
            text += &hunks(from, to, &mut file);
        }
    }
    FileDiff { file, text }
}

/// A name with a line break in it must not pass for a line of the diff.
fn name(side: &str, path: &Path) -> String {
    let name = format!("{side}/{}", path.to_string_lossy().trim_start_matches('/'));
    if name.contains(|letter: char| letter.is_control() || letter == '"') {
        format!("{name:?}")
    } else {
        name
    }
}

/// Also counts the lines, in `file`.
fn hunks(old: &[u8], new: &[u8], file: &mut ChangedFile) -> String {
    let [old, new] = [old, new].map(|bytes| bytes.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>());
    let operations =
        capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + TIMEOUT));
    let mut text = String::new();
    // Where the last hunk ended in each file. Equal lines follow, so both are equally far from the next.
    let mut old_end = 0;
    let mut new_end = 0;
    for group in group_diff_ops(operations, CONTEXT_LINES) {
        let Some(first) = group.first() else { continue };
        let skipped = if first.tag() == DiffTag::Equal { first.old_range().start - old_end } else { 0 };
        let old_lines: usize = group.iter().map(|operation| operation.old_range().len()).sum();
        let new_lines: usize = group.iter().map(|operation| operation.new_range().len()).sum();
        text += &format!(
            "@@ -{} +{} @@\n",
            range(old_end + skipped, old_lines),
            range(new_end + skipped, new_lines)
        );
        old_end += skipped + old_lines;
        new_end += skipped + new_lines;
        for operation in group {
            if operation.tag() == DiffTag::Equal {
                push_lines(&mut text, ' ', &old[operation.old_range()]);
                continue;
            }
            push_lines(&mut text, '-', &old[operation.old_range()]);
            push_lines(&mut text, '+', &new[operation.new_range()]);
            file.removed += operation.old_range().len() as u64;
            file.added += operation.new_range().len() as u64;
        }
    }
    text
}

fn range(lines_before: usize, lines: usize) -> String {
    match lines {
        0 => format!("{lines_before},0"),
        1 => (lines_before + 1).to_string(),
        _ => format!("{},{lines}", lines_before + 1),
    }
}

fn push_lines(text: &mut String, sign: char, lines: &[&[u8]]) {
    for line in lines {
        text.push(sign);
        text.push_str(&String::from_utf8_lossy(line));
        if !line.ends_with(b"\n") {
            text.push_str("\n\\ No newline at end of file\n");
        }
    }
}
