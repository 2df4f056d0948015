//! Workflows that are kept as files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use dsh_sdk::Host;
use dsh_services::CallContext;
use dsh_services::engine::Source;
use dsh_services::sandbox::check_read;
use dsh_text::one_line;

/// Limit: The file of a saved workflow. A larger one is refused.
const MAX_FILE_BYTES: u64 = 1_000_000;
const MAX_SUMMARY_CHARS: usize = 400;

/// The files by name. One of the session's folder wins over the user's.
pub fn all(host: &Host) -> Result<BTreeMap<String, PathBuf>> {
    let environment = host.environment();
    let workspace = CallContext::try_current()?.cwd.unwrap_or_else(|| environment.cwd.clone());
    let folders = [environment.folders.config.join("workflows"), workspace.join(".dsh/workflows")];
    let paths = folders.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let named = |path: PathBuf| {
        let name = path.file_name()?.to_str()?.strip_suffix(".ts")?.to_owned();
        (path.is_file() && !name.starts_with('.')).then_some((name, path))
    };
    Ok(paths.filter_map(named).collect())
}

pub async fn read(host: &Host, name: &str) -> Result<Source> {
    let all = all(host)?;
    let name = name.trim().trim_end_matches(".ts");
    let path = all.get(name).with_context(|| {
        let names = all.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        format!(
            "there is no saved workflow `{name}`; there are: {}",
            if all.is_empty() { "none" } else { &names }
        )
    })?;
    let mut bytes = Vec::new();
    let shown = path.display();
    check_read(host, path).await.with_context(|| format!("cannot read {shown}"))?;
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {shown}"))?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "{shown} has more than {MAX_FILE_BYTES} bytes");
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed && !text.contains('\0'), "{shown} is not valid {}", encoding.name());
    Ok(Source { name: format!("{name}.ts"), text: text.into_owned() })
}

/// The `//` comment that a workflow begins with.
pub fn summary(text: &str) -> String {
    let lines = text.trim_start().lines().map_while(|line| line.trim().strip_prefix("//"));
    one_line(&lines.collect::<Vec<_>>().join(" "), MAX_SUMMARY_CHARS)
}
