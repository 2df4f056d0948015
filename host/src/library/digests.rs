//! Digests of the code and the files that rows are given. Large ones are read again only when they have changed.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::copies::is_settled;
use super::program::sources;
use super::{Plugin, Program};
use crate::files::{create_private_dir, digest, digest_file, read_json, write_json};
use crate::watch::{Watch, stamp};

/// Up to this size, reading the files costs no more than looking them up.
const SMALL_BYTES: u64 = 64 << 10;

pub(crate) struct Digests {
    /// Has a record for each large file or program: its stamps, and its digest.
    folder: PathBuf,
    /// By fingerprint. A program goes on with the sources that it started with, whatever becomes of its folder.
    programs: HashMap<String, String>,
}

impl Digests {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, programs: HashMap::new() }
    }

    /// None for a plugin that comes with dsh.
    pub fn of_plugin(&mut self, plugin: &Plugin) -> Option<String> {
        match &plugin.program {
            _ if plugin.bundled => None,
            Some(program) => Some(self.of_program(program)),
            // The folder of a library's copy is named by its content.
            None => Some(plugin.file.parent()?.file_name()?.to_string_lossy().into_owned()),
        }
    }

    pub fn of_file(&self, path: &Path) -> String {
        self.of_files(path, &[(String::new(), path.to_owned())])
    }

    fn of_program(&mut self, program: &Program) -> String {
        if let Some(known) = self.programs.get(&program.fingerprint) {
            return known.clone();
        }
        // Sources that have changed since it started cannot be read any more.
        let Ok(names) = program.ensure_unchanged().and_then(|()| sources(&program.folder, &Watch::default()))
        else {
            return program.fingerprint.clone();
        };
        let named = |name: &PathBuf| (name.to_string_lossy().replace('\\', "/"), program.folder.join(name));
        let content = self.of_files(&program.folder, &names.iter().map(named).collect::<Vec<_>>());
        self.programs.insert(program.fingerprint.clone(), content.clone());
        content
    }

    /// `files` are those of `owner`, each with a name that is the same on every machine.
    fn of_files(&self, owner: &Path, files: &[(String, PathBuf)]) -> String {
        let read = || {
            let lines = files.iter().map(|(name, path)| format!("{name:?} {}\n", content_of(path)));
            digest(lines.collect::<String>().as_bytes())
        };
        let found: Vec<_> = files.iter().filter_map(|(_, path)| path.metadata().ok()).collect();
        if found.iter().map(Metadata::len).sum::<u64>() <= SMALL_BYTES || !found.iter().all(is_settled) {
            return read();
        }
        let stamps =
            digest(format!("{files:?} {:?}", found.iter().map(stamp).collect::<Vec<_>>()).as_bytes());
        let record = self.folder.join(digest(owner.as_os_str().as_encoded_bytes()));
        if let Ok((recorded, content)) = read_json::<(String, String)>(&record)
            && recorded == stamps
        {
            return content;
        }
        let content = read();
        // A failure only costs time at the next launch.
        let _ = create_private_dir(&self.folder).and_then(|()| write_json(&record, &(stamps, &content)));
        content
    }
}

/// A pipe is not opened, since that could wait for ever, or take what its plugin is to read.
fn content_of(path: &Path) -> String {
    let content = if path.is_file() { digest_file(path).ok() } else { None };
    content.unwrap_or_else(|| "unreadable".to_owned())
}
