//! What the user reads before a Rust plugin runs: the files that cargo says it was built from.
//!
//! That is cargo's word from inside the sandbox. It helps a review, and proves nothing against an agent that means
//! to deceive.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dsh_services::user::Detail;

use crate::consent::{file, note};
use crate::native::{Artifact, Built};

/// The sources of the plugin API that comes with this dsh.
const API: &[&str] = include!(concat!(env!("OUT_DIR"), "/api.rs"));
const API_CRATES: [&str; 5] = ["dsh_abi", "dsh_lock", "dsh_sdk", "dsh_services", "dsh_text"];
/// Limit: The source of a plugin that you are asked to approve in creator mode. A larger one is refused, since nobody
/// would read it.
const MAX_SHOWN_BYTES: u64 = 200_000;

pub fn of(Built { library, artifacts }: &Built) -> Result<Vec<Detail>> {
    let (local, fetched): (Vec<_>, Vec<_>) =
        artifacts.iter().partition(|it| it.package_id.starts_with("path+"));
    let own = local.iter().filter(|artifact| !API_CRATES.contains(&artifact.target.name.as_str()));
    let mut paths: BTreeSet<_> = own.map(|artifact| artifact.manifest_path.clone()).collect();
    paths.extend(inputs(&String::from_utf8(read(&library.with_extension("d"), MAX_SHOWN_BYTES)?)?));

    let mut details = Vec::new();
    let mut left = MAX_SHOWN_BYTES;
    for path in paths.iter().filter(|path| !path.is_dir()) {
        let bytes = read(path, MAX_SHOWN_BYTES)?;
        let text = String::from_utf8_lossy(&bytes);
        if !API.contains(&&*text) {
            left = left.checked_sub(bytes.len() as u64).context(
                "its source is too long to show for approval; the user can run `dsh plugin install` on it",
            )?;
            details.push(file(&path.display().to_string(), &text));
        }
    }
    let crates = fetched.into_iter().map(name_of).collect::<BTreeSet<_>>();
    details
        .push(note(format!("Also built from dsh's plugin API, and: {}", Vec::from_iter(crates).join(", "))));
    Ok(details)
}

/// A regular file of at most `most` bytes. The agent chose the path, and a pipe would never end.
pub fn read(path: &Path, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let shown = path.display();
    ensure!(path.is_file(), "{shown} is not a file");
    File::open(path)
        .and_then(|file| file.take(most + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {shown}"))?;
    ensure!(bytes.len() as u64 <= most, "{shown} has more than {most} bytes");
    Ok(bytes)
}

/// The right side of cargo's `TARGET: INPUT INPUT`, in which a name's own spaces are escaped.
fn inputs(rule: &str) -> Vec<PathBuf> {
    let names = rule.split_once(": ").unwrap_or_default().1.trim().replace("\\ ", "\0");
    names.split(' ').map(|name| name.replace('\0', " ").into()).collect()
}

/// `NAME@VERSION` for a crate of a registry, and the whole address for any other.
fn name_of(Artifact { package_id: id, .. }: &Artifact) -> &str {
    match id.rsplit_once('#') {
        Some((source, name)) if source.starts_with("registry+") => name,
        _ => id,
    }
}
