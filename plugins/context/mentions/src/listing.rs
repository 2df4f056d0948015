//! The files below a folder, as far as the sandbox and the ignore files let them be seen.

use std::collections::BTreeMap;
use std::path::MAIN_SEPARATOR;
use std::time::Duration;

use anyhow::Context;
use dsh_sdk::{Host, Result};
use dsh_services::CallContext;
use dsh_services::files::{Glob, Stat};
use dsh_text::count;

const MAX_FILES: usize = 200_000;
const TIMEOUT: Duration = Duration::from_secs(10);
/// Limit: Names in the attachment of a folder. Further ones are left out.
const MAX_NAMES: usize = 500;

#[derive(Default)]
pub struct Listing {
    /// From the folder, with `/` between their parts.
    pub files: Vec<String>,
    /// How many more there are.
    left_out: usize,
}

impl Listing {
    pub async fn of(host: &Host, folder: &str) -> Result<Self> {
        let folder = host.call(Stat { path: folder.into() }).await?.real_path;
        let glob = Glob { pattern: "*".to_owned(), path: Some(folder.clone()), limit: MAX_FILES };
        let found = tokio::time::timeout(TIMEOUT, host.call(glob)).await;
        let found = found.ok().context("it has too many files to list")??;
        let cwd = CallContext::current().cwd.unwrap_or_else(|| host.environment().cwd.clone());
        let from_folder = |path: &String| {
            Some(cwd.join(path).strip_prefix(&folder).ok()?.to_str()?.replace(MAIN_SEPARATOR, "/"))
        };
        let files: Vec<_> = found.paths.iter().filter_map(from_folder).collect();
        Ok(Self { left_out: found.total.saturating_sub(files.len()), files })
    }

    /// One line for each file of the folder itself, and one for each folder in it.
    pub fn summary(&self) -> String {
        let mut names = BTreeMap::<&str, usize>::new();
        for file in &self.files {
            *names.entry(file.split_inclusive('/').next().unwrap_or(file)).or_default() += 1;
        }
        let line = |(name, files): (&&str, &usize)| {
            let name = name.replace(char::is_control, "\u{fffd}");
            if name.ends_with('/') { format!("{name} ({})", count(*files, "file")) } else { name }
        };
        let mut lines: Vec<_> = names.iter().take(MAX_NAMES).map(line).collect();
        let unlisted = self.left_out + names.values().skip(MAX_NAMES).sum::<usize>();
        if unlisted > 0 {
            lines.push(format!("[And {} more. Find them with glob.]", count(unlisted, "file")));
        }
        if lines.is_empty() {
            "[The folder has no files, or only ignored ones.]".to_owned()
        } else {
            lines.join("\n")
        }
    }
}
