//! The diff that front ends show of a change. The model does not read it.

use std::time::Duration;

use serde_json::{Value, json};
use similar::{DiffTag, TextDiff};

/// Limit: A file whose change is logged with a diff. A larger one has none.
pub const MAX_FILE_BYTES: usize = 1 << 20;
/// Limit: The diff that is logged for a write or an edit. The rest is cut.
///
/// Well below the cap on a result's data, past which all of that would be dropped.
const MAX_DIFF_BYTES: usize = 16_000;
/// After this long the diff is still right, but may not be the shortest.
const TIMEOUT: Duration = Duration::from_millis(100);

pub struct Diff {
    /// Hunks without a header. A long one is cut.
    text: String,
    /// The numbers of lines, also of those that were cut.
    added: usize,
    removed: usize,
}

/// Adds a diff, or null in its place, to the data of a result.
pub fn with_diff(mut data: Value, diff: Option<Diff>) -> Value {
    data["diff"] = json!(diff.as_ref().map(|diff| &diff.text));
    if let Some(Diff { added, removed, .. }) = diff {
        data["added"] = added.into();
        data["removed"] = removed.into();
    }
    data
}

/// None for a file that is large or binary.
pub fn unified(old: &[u8], new: &[u8]) -> Option<Diff> {
    if old.len().max(new.len()) > MAX_FILE_BYTES {
        return None;
    }
    let [old, new] = [old, new].map(|bytes| encoding_rs::UTF_8.decode(bytes).0);
    if old.contains('\0') || new.contains('\0') {
        return None;
    }
    let lines = TextDiff::configure().timeout(TIMEOUT).diff_lines(&*old, &*new);
    let changes = || lines.ops().iter().filter(|op| op.tag() != DiffTag::Equal);
    let added = changes().map(|op| op.new_range().len()).sum();
    let removed = changes().map(|op| op.old_range().len()).sum();
    let mut diff = lines.unified_diff().to_string();
    if diff.len() > MAX_DIFF_BYTES {
        diff.truncate(diff[..diff.floor_char_boundary(MAX_DIFF_BYTES)].rfind('\n').map_or(0, |at| at + 1));
        diff += "\\ The rest is left out\n";
    }
    Some(Diff { text: diff, added, removed })
}
