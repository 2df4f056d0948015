//! Naming the files that a path which does not exist may have meant.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use dsh_sdk::Fault;
use dsh_services::files::NOT_FOUND;

use crate::hidden::Hidden;
use crate::paths::Base;
use crate::resolve::real;

const MAX_ENTRIES: usize = 5000;
/// Limit: Similar names that the error for a missing file suggests.
const MAX_SUGGESTIONS: usize = 3;
const MIN_SIMILARITY: f64 = 0.75;

/// Adds the similar paths to the error for a missing one. Any other error stays as it is.
pub fn explain(error: anyhow::Error, path: &Path, base: &Base, hidden: &Hidden) -> anyhow::Error {
    let Some(fault) = error.downcast_ref::<Fault>().filter(|fault| fault.code == NOT_FOUND) else {
        return error;
    };
    let similar = similar_paths(path, hidden);
    if similar.is_empty() {
        return error;
    }
    let names: Vec<_> = similar.iter().map(|path| spell(&base.show(path))).collect();
    Fault::new(NOT_FOUND, format!("{}. Did you mean {}?", fault.message, names.join(" or "))).into()
}

/// A model may not see how two names differ, so one with odd characters is spelled with JSON's escapes too.
fn spell(name: &str) -> String {
    let quoted = serde_json::json!(name).to_string();
    let is_odd = |character: char| !character.is_ascii() && !character.is_alphanumeric();
    if !name.contains(is_odd) {
        return quoted;
    }
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    format!("{quoted} (in JSON, {})", quoted.encode_utf16().map(escape).collect::<String>())
}

/// Follows `path` down from the last folder that exists, and takes the likeliest names where one is missing.
fn similar_paths(path: &Path, hidden: &Hidden) -> Vec<PathBuf> {
    let Some(existing) = path.ancestors().skip(1).find(|folder| folder.is_dir()) else { return Vec::new() };
    let mut paths = vec![existing.to_owned()];
    for name in path.strip_prefix(existing).unwrap_or(path) {
        paths =
            paths.iter().flat_map(|folder| similar_in(folder, name, hidden)).take(MAX_SUGGESTIONS).collect();
    }
    paths.retain(|path| hidden.check(&real(path)).is_ok());
    paths
}

/// The best come first.
fn similar_in(folder: &Path, name: &OsStr, hidden: &Hidden) -> Vec<PathBuf> {
    if hidden.check(&real(folder)).is_err() {
        return Vec::new();
    }
    if folder.join(name).exists() {
        return vec![folder.join(name)];
    }
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_ENTRIES);
    // An entry of the very name is a broken link.
    let others = entries.filter(|entry| entry.file_name() != name);
    let mut scored: Vec<_> =
        others.map(|entry| (similarity(name, &entry.file_name()), entry.path())).collect();
    let has_lookalike = scored.iter().any(|(score, _)| *score >= 1.0);
    scored.retain(|(score, _)| *score >= if has_lookalike { 1.0 } else { MIN_SIMILARITY });
    scored.sort_by(|one, other| other.0.total_cmp(&one.0).then_with(|| one.1.cmp(&other.1)));
    scored.into_iter().map(|(_, path)| path).collect()
}

fn similarity(wanted: &OsStr, found: &OsStr) -> f64 {
    let stem = |name| Path::new(name).file_stem().unwrap_or_default().to_string_lossy();
    let of_names = dsh_lookalike::similarity(&wanted.to_string_lossy(), &found.to_string_lossy());
    if of_names >= 1.0 {
        return of_names;
    }
    // A shared extension alone makes no two short names similar, and another extension is a common slip.
    let of_stems = dsh_lookalike::similarity(&stem(wanted), &stem(found));
    if of_stems >= MIN_SIMILARITY { of_names.max(MIN_SIMILARITY) } else { 0.0 }
}
