//! One skill: reading its file, and the text that the model gets.

use std::collections::VecDeque;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use crate::arguments::{self, Values};
use crate::document::{self, Header, one_line};

/// Limit: The file of a skill. A larger one is left out with a warning.
const MAX_FILE_BYTES: u64 = 256 * 1024;
/// Limit: A skill's name. Past it, its file's or folder's name is used, if that fits.
const MAX_NAME_CHARS: usize = 64;
/// Limit: A skill's other files that the model is told of.
const MAX_FILES: usize = 40;
const MAX_VISITS: usize = 1_000;
const NOT_FILES_OF_A_SKILL: [&str; 2] = ["node_modules", "__pycache__"];
const COMMAND_NOTE: &str = "\nEach !`command` in it stands for that command's output, so run those first.";

#[derive(Clone)]
pub struct Skill {
    pub name: String,
    /// The name of its folder or flat file, which is accepted too.
    pub alias: String,
    pub header: Header,
    pub origin: Origin,
}

#[derive(Clone)]
pub enum Origin {
    Bundled(&'static str),
    File(Source),
}

#[derive(Clone, PartialEq)]
pub struct Source {
    /// Where it was found, and where that leads.
    pub path: PathBuf,
    pub real: PathBuf,
    /// Whether it has a folder to itself.
    pub has_folder: bool,
    pub stamp: (Option<SystemTime>, u64),
}

/// A name as it can be typed after a slash: `My Skill` is `my-skill`.
pub fn plain_name(text: &str) -> String {
    let text = text.to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}

impl Skill {
    pub fn new(alias: &str, text: &str, origin: Origin) -> Result<Self> {
        let header = document::parse(text)?.0;
        let alias = plain_name(alias);
        let fits = |name: &String| (1..=MAX_NAME_CHARS).contains(&name.chars().count());
        let name = [plain_name(&header.name), alias.clone()].into_iter().find(fits);
        let name =
            name.with_context(|| format!("it needs a name of 1 to {MAX_NAME_CHARS} letters or digits"))?;
        Ok(Self { name, alias, header, origin })
    }

    /// Names a command in a subfolder as Claude Code does: `git/sync.md` is `git:sync`, and `sync` for short.
    pub fn within(mut self, subfolder: &Path) -> Self {
        let folders = subfolder.iter().map(|name| plain_name(&name.to_string_lossy()));
        self.name = folders.chain([self.alias.clone()]).collect::<Vec<_>>().join(":");
        self
    }

    /// One that comes with dsh. Its front matter is plain, so no launch needs to run the YAML parser for it.
    pub fn bundled(name: &str, text: &'static str) -> Self {
        let description =
            text.lines().find_map(|line| line.strip_prefix("description: ")).unwrap_or_default();
        let header = Header {
            name: name.to_owned(),
            description: description.to_owned(),
            for_model: true,
            for_user: true,
            ..Header::default()
        };
        Self { name: name.to_owned(), alias: name.to_owned(), header, origin: Origin::Bundled(text) }
    }

    /// The instructions as they are on disk now. `args` are those of a command.
    pub fn load(&self, args: Option<&str>, session: Option<String>) -> Result<String> {
        let (text, location_note) = match &self.origin {
            Origin::Bundled(text) => ((*text).to_owned(), String::new()),
            Origin::File(source) => (read(&source.real)?, source.location_note()),
        };
        let (header, body) = document::parse(&text)?;
        let mut variables = Vec::from_iter(session.map(|session| ("CLAUDE_SESSION_ID", session)));
        if let Origin::File(source) = &self.origin {
            variables.push(("CLAUDE_SKILL_DIR", source.folder().display().to_string()));
        }
        let command_note = if has_commands(body) { COMMAND_NOTE } else { "" };
        let body = arguments::fill(body, &Values { args, names: &header.arguments, variables: &variables });
        Ok(format!("<skill name=\"{}\">\n{body}\n</skill>{command_note}{location_note}", self.name))
    }
}

/// Claude Code runs these as it loads the text. Here the model does, under the usual permissions.
fn has_commands(body: &str) -> bool {
    body.split_whitespace().any(|word| word.starts_with("!`"))
}

impl Source {
    /// Where only the file is a link, the files that it speaks of lie beside the real one.
    fn folder(&self) -> &Path {
        self.real.parent().unwrap_or(&self.real)
    }

    fn location_note(&self) -> String {
        let folder = self.folder();
        let mut text = format!("\nIts relative paths start at {}", folder.display());
        let mut files = if self.has_folder { files_in(folder, &self.real) } else { Vec::new() };
        if files.len() > MAX_FILES {
            files.truncate(MAX_FILES);
            files.push("…".to_owned());
        }
        if !files.is_empty() {
            text += &format!("\nIts other files: {}", files.join(", "));
        }
        text
    }
}

/// The shallowest come first. Links are named and not followed.
fn files_in(root: &Path, but: &Path) -> Vec<String> {
    let mut files = Vec::new();
    let mut folders = VecDeque::from([root.to_owned()]);
    let mut visits = 0;
    while let Some(folder) = folders.pop_front() {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut entries: Vec<_> = entries.take(MAX_VISITS - visits).collect();
        visits += entries.len();
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let path = entry.path();
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with('.') || NOT_FILES_OF_A_SKILL.contains(&name.as_str()) || path == but {
                continue;
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push_back(path);
            } else {
                files.push(one_line(&path.strip_prefix(root).unwrap_or(&path).to_string_lossy()));
            }
        }
    }
    files
}

/// The text of a regular file, whose path has no link in it.
pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    dsh_fs::open_regular(path, dsh_fs::Link::Refuse)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "it is larger than {} KiB; move the details to other files in its folder",
        MAX_FILE_BYTES >> 10
    );
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    ensure!(!text.contains('\0'), "it is binary, or UTF-16 without a byte order mark; save it as UTF-8");
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
