//! Finding and reading instruction files and their imports, within the limits on where those may lead.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use dsh_sdk::Result;
use dsh_services::sandbox::check_read;

use crate::{Instructions, imports, rules};

/// The endings of the files that an import or a project's link may lead to. Keys and settings have others.
const PROSE: [&str; 7] = [".md", ".markdown", ".mdc", ".rst", ".txt", "rules", "readme"];
/// Limit: Levels of `@path` imports in instruction files. A deeper one is left out with a warning.
const MAX_IMPORT_DEPTH: usize = 5;
/// Limit: `@path` imports in instruction files. Further ones are left out with a warning.
const MAX_IMPORTS: usize = 100;
/// The names with this start are looked for in the home folder too.
const CLAUDE_FOLDER: &str = ".claude/";

#[derive(Clone)]
pub struct InstructionFile {
    pub path: PathBuf,
    pub text: String,
}

/// A rule that is given once the model works on a file that fits one of its patterns.
#[derive(Clone)]
pub struct PathRule {
    /// Where the patterns start.
    pub base: PathBuf,
    pub patterns: Vec<String>,
    pub path: PathBuf,
    pub owner: Owner,
}

/// Whose a file is, which decides where it may lead.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    /// It is in the config folder or `~/.claude`, which the agent cannot write.
    User,
    /// One of the user's files has imported it from elsewhere.
    Elsewhere,
    Project,
}

/// What has been found so far.
#[derive(Clone, Default)]
pub struct Found {
    pub files: Vec<InstructionFile>,
    pub path_rules: Vec<PathRule>,
    real_paths: Vec<PathBuf>,
}

pub struct Search<'a> {
    plugin: &'a Instructions,
    /// The project's root.
    root: &'a Path,
    /// Whether the sandbox is asked about every file, and not only about links and imports.
    checks_all: bool,
    imports: usize,
    pub found: Found,
}

impl<'a> Search<'a> {
    pub fn new(plugin: &'a Instructions, root: &'a Path) -> Self {
        Self { plugin, root, checks_all: false, imports: 0, found: Found::default() }
    }

    /// A search in folders that the model has chosen. It passes over the files that `earlier` has.
    pub fn after(plugin: &'a Instructions, root: &'a Path, earlier: &Found) -> Self {
        let found = Found { files: Vec::new(), ..earlier.clone() };
        Self { checks_all: true, found, ..Self::new(plugin, root) }
    }

    pub async fn look_in_users_folders(&mut self) {
        let plugin = self.plugin;
        if let Some(home) = plugin.home() {
            for name in plugin.config.names.iter().filter(|name| name.starts_with(CLAUDE_FOLDER)) {
                self.look_for(home, name, Owner::User).await;
            }
        }
        self.look_in(&plugin.host.environment().folders.config, Owner::User).await;
    }

    pub async fn look_in(&mut self, folder: &Path, owner: Owner) {
        let plugin = self.plugin;
        for name in &plugin.config.names {
            self.look_for(folder, name, owner).await;
        }
    }

    /// Adds the rules that are for the file at this real path.
    pub async fn add_rules_for(&mut self, file: &Path) {
        for rule in std::mem::take(&mut self.found.path_rules) {
            let Ok(relative) = file.strip_prefix(&rule.base) else { continue };
            if rule.patterns.iter().any(|pattern| rules::fits(pattern, relative))
                && let Some((real, text)) = self.read_or_warn(&rule.path, rule.owner).await
            {
                self.add(&rule.path, real, rules::parse(&text).1, rule.owner, 0).await;
            }
        }
    }

    async fn look_for(&mut self, folder: &Path, name: &str, owner: Owner) {
        let path = folder.join(name);
        if path.symlink_metadata().is_err() {
            return;
        }
        if name.ends_with('/') {
            let base = if owner == Owner::Project { folder } else { self.root };
            self.add_rules(&path, base, owner).await;
        } else if let Some((real, text)) = self.read_or_warn(&path, owner).await {
            self.add(&path, real, &text, owner, 0).await;
        }
    }

    async fn add_rules(&mut self, folder: &Path, base: &Path, owner: Owner) {
        let Some(paths) = rules::files_in(folder) else {
            return self.plugin.warn_left_out(folder, format!("it has over {} entries", rules::MAX_ENTRIES));
        };
        for path in paths {
            let Some((real, text)) = self.read_or_warn(&path, owner).await else { continue };
            let (patterns, body) = rules::parse(&text);
            if patterns.is_empty() {
                self.add(&path, real, body, owner, 0).await;
            } else {
                self.found.path_rules.push(PathRule { base: base.to_owned(), patterns, path, owner });
            }
        }
    }

    /// The real path and the text, unless the file has been found before or is refused.
    async fn read_or_warn(&self, path: &Path, owner: Owner) -> Option<(PathBuf, String)> {
        let reading = async {
            let real = dunce::canonicalize(path)?;
            if self.found.real_paths.contains(&real) {
                return Ok(None);
            }
            if owner == Owner::Project && real != path {
                let root = self.root;
                ensure!(real.starts_with(root), "it is a link that leads out of {}", root.display());
                ensure!(is_document(&real), "it is a link to a file that is not a document");
            }
            // The agent could have made a link, to have a hidden file read out to it.
            if owner == Owner::Project && (real != path || self.checks_all) {
                check_read(&self.plugin.host, &real).await?;
            }
            let text = read(&real, self.plugin.config.max_bytes)?;
            Ok(Some((real, text)))
        };
        reading.await.unwrap_or_else(|error: anyhow::Error| {
            self.plugin.warn_left_out(path, error);
            None
        })
    }

    /// Adds a file, and after it those that it imports. No text comes twice.
    async fn add(&mut self, path: &Path, real: PathBuf, text: &str, owner: Owner, depth: usize) {
        self.found.real_paths.push(real.clone());
        if !text.is_empty() && !self.found.files.iter().any(|file| file.text == text) {
            self.found.files.push(InstructionFile { path: path.to_owned(), text: text.to_owned() });
        }
        for import in imports::find(text) {
            let target = match (import.strip_prefix("~/"), self.plugin.home()) {
                (Some(rest), Some(home)) => home.join(rest),
                _ => real.with_file_name("").join(&import),
            };
            if let Err(error) = Box::pin(self.import(&target, owner, depth + 1)).await {
                self.plugin.warnings.warn(format!("@{import} in {} is left out: {error}", path.display()));
            }
        }
    }

    async fn import(&mut self, target: &Path, importer: Owner, depth: usize) -> Result<()> {
        let real = match dunce::canonicalize(target) {
            Ok(real) if !real.is_dir() => real,
            Err(error) if is_document(target) => bail!(error),
            // It is a person's handle, a package's scope or the like.
            _ => return Ok(()),
        };
        if self.found.real_paths.contains(&real) {
            return Ok(());
        }
        ensure!(depth <= MAX_IMPORT_DEPTH, "imports nest at most {MAX_IMPORT_DEPTH} deep");
        ensure!(self.imports < MAX_IMPORTS, "there may be at most {MAX_IMPORTS} imports");
        let owner = if importer == Owner::User && self.is_in_users_folder(&real) {
            Owner::User
        } else if real.starts_with(self.root) {
            Owner::Project
        } else {
            ensure!(importer != Owner::Project, "it leads out of {}", self.root.display());
            Owner::Elsewhere
        };
        ensure!(is_document(&real), "it is not a document");
        if owner != Owner::User {
            check_read(&self.plugin.host, &real).await?;
        }
        self.imports += 1;
        let text = read(&real, self.plugin.config.max_bytes)?;
        self.add(&real, real.clone(), &text, owner, depth).await;
        Ok(())
    }

    fn is_in_users_folder(&self, real: &Path) -> bool {
        let config = self.plugin.host.environment().folders.config.clone();
        let folders = self.plugin.home().map(|home| home.join(CLAUDE_FOLDER)).into_iter().chain([config]);
        folders.filter_map(|folder| dunce::canonicalize(folder).ok()).any(|folder| real.starts_with(folder))
    }
}

fn is_document(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    PROSE.iter().any(|end| name.ends_with(end))
}

fn read(path: &Path, max_bytes: usize) -> Result<String> {
    let file = dsh_fs::open_regular(path, dsh_fs::Link::Refuse)?;
    let mut bytes = Vec::new();
    // In UTF-16 with CRLF, one byte of the text may take four.
    file.take(4 * max_bytes as u64 + 4096).read_to_end(&mut bytes)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    ensure!(!text.contains('\0'), "it is binary, or UTF-16 without a byte order mark; save it as UTF-8");
    Ok(text.replace("\r\n", "\n").replace('\r', "\n").trim().to_owned())
}
