//! A plugin that is a program: a folder with a `plugin.toml`. Reading one runs none of its code.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail, ensure};
use dsh_abi::manifest::Manifest;
use serde_json::{Value, json};

use super::{Description, Plugin};
use crate::config::read_checked;
use crate::files::digest;
use crate::watch::{Watch, stamp};

pub(crate) const MANIFEST_FILE: &str = "plugin.toml";
/// Limit: Files and folders of a plugin that is a program, apart from its packages. Each is watched, so one with more
/// is refused.
const MAX_SOURCES: usize = 10_000;
/// Folders of installed packages and of what interpreters and compilers make.
const NOT_SOURCES: [&str; 5] = ["node_modules", "venv", "site-packages", "__pycache__", "target"];

static MANIFEST_SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let text = json!({ "type": "string" });
    let texts = json!({ "type": "array", "items": text });
    let table = |properties: Value| json!({ "type": "object", "properties": properties });
    let binding = table(json!({
        "key": text, "variable": text, "flag": text,
        "class": { "type": "string", "enum": ["plain", "secret", "sensitive"] },
    }));
    let entry = table(json!({
        "point": text, "name": text, "meta": {}, "priority": { "type": "integer" }, "scope": text,
    }));
    table(json!({
        "name": text, "version": text, "description": text, "dsh": text,
        "command": texts, "script": text,
        "provides": texts, "injects": texts, "follows": texts, "uses": texts, "trusts": texts,
        "needs": *crate::config::NEEDS_SCHEMA,
        "config": { "type": "object" },
        "bindings": { "type": "array", "items": binding },
        "entries": { "type": "array", "items": entry },
        "discloses": table(json!({ "contacts": texts, "writes": texts, "starts": texts })),
    }))
});

#[derive(Debug, PartialEq)]
pub(crate) struct Program {
    pub folder: PathBuf,
    /// What to run there, and its arguments.
    pub command: Vec<String>,
    /// What changes when one of its source files does.
    pub(super) fingerprint: String,
}

impl Program {
    /// It runs where it is, not from a copy. So this keeps a change that was not applied from taking effect
    /// at a restart.
    pub fn ensure_unchanged(&self) -> Result<()> {
        let now = fingerprint(&self.folder, &Watch::default())?;
        ensure!(now == self.fingerprint, "{} has changed; ask for a reload", self.folder.display());
        Ok(())
    }
}

/// The plugin in `folder`. Its source files are added to `watch`.
pub(crate) fn read(folder: &Path, watch: &Watch) -> Result<Plugin> {
    let file = folder.join(MANIFEST_FILE);
    watch.note(&file);
    ensure!(file.is_file(), "it is a folder without a {MANIFEST_FILE}");
    let fingerprint = fingerprint(folder, watch)?;
    let mut fields = read_checked(&file, MANIFEST_FILE, &MANIFEST_SCHEMA)?;
    if fields.get("script").is_some() {
        bail!(
            "it has a script, not a program; install it with `dsh plugin install`, or give the script's file \
             to a row with `use = \"script\"`"
        );
    }
    // In a library's manifest, this name has another meaning.
    let command = fields.as_object_mut().and_then(|fields| fields.shift_remove("command"));
    let command: Vec<String> = serde_json::from_value(command.unwrap_or_default()).unwrap_or_default();
    ensure!(
        command.first().is_some_and(|program| !program.is_empty()),
        "{MANIFEST_FILE} needs a `command`, such as [\"python3\", \"plugin.py\"]"
    );
    if let Some(schema) = fields.get_mut("config").and_then(Value::as_object_mut) {
        schema.entry("type").or_insert("object".into());
    }
    let manifest: Manifest = serde_json::from_value(fields).context(MANIFEST_FILE)?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    ensure!(
        !manifest.name.is_empty() && manifest.name.chars().all(is_plain),
        "{MANIFEST_FILE} needs a `name` of ASCII letters, digits, `-` and `_`"
    );

    let description = Arc::new(Description::of(&manifest)?);
    let program = Program { folder: dunce::canonicalize(folder)?, command, fingerprint };
    Ok(Plugin {
        summary: Arc::clone(&description.summary),
        description,
        file: folder.to_owned(),
        source: folder.to_owned(),
        program: Some(Arc::new(program)),
        prefers_sandbox: true,
        ..Plugin::default()
    })
}

/// A program's own files, in a fixed order and by their paths within `folder`. It leaves out hidden files,
/// editors' backups, logs and installed packages.
pub(crate) fn sources(folder: &Path, watch: &Watch) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut unlisted = vec![PathBuf::new()];
    let mut count = 0;
    while let Some(inner) = unlisted.pop() {
        let path = folder.join(&inner);
        watch.note(&path);
        for entry in fs::read_dir(&path).with_context(|| format!("cannot list {}", path.display()))? {
            let entry = entry?;
            if !is_source(&entry.file_name().to_string_lossy()) {
                continue;
            }
            count += 1;
            ensure!(count <= MAX_SOURCES, "it has more than {MAX_SOURCES} files beside its packages");
            let list = if entry.file_type()?.is_dir() { &mut unlisted } else { &mut files };
            list.push(inner.join(entry.file_name()));
        }
    }
    files.sort();
    Ok(files)
}

fn is_source(name: &str) -> bool {
    !name.starts_with(['.', '#'])
        && !name.ends_with('~')
        && !name.ends_with(".log")
        && !NOT_SOURCES.contains(&name)
}

fn fingerprint(folder: &Path, watch: &Watch) -> Result<String> {
    let mut stamps = String::new();
    for file in sources(folder, watch)? {
        let path = folder.join(&file);
        watch.note(&path);
        stamps += &format!("{file:?} {:?}\n", path.metadata().ok().as_ref().map(stamp));
    }
    Ok(digest(stamps.as_bytes()))
}
