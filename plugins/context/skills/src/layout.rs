//! Which files in a folder may be skills, commands or subagents.

use std::collections::VecDeque;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::document::one_line;

pub const FILE_NAMES: [&str; 4] = ["SKILL.md", "skill.md", "Skill.md", "SKILL.MD"];
/// Limit: Entries in a folder of skills, with its categories. Past it, dsh warns and looks no further.
const MAX_ENTRIES: usize = 1_000;
/// Limit: Folders of categories above a skill. A deeper one is not found.
const MAX_DEPTH: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Layout {
    /// `NAME.md` at the top, and `NAME/SKILL.md` also in the folders of categories.
    Skills,
    /// `NAME.md` at any depth.
    Files,
}

pub struct Candidate {
    /// That of its file or its own folder.
    pub name: String,
    pub path: PathBuf,
    /// Whether it has a folder to itself.
    pub has_folder: bool,
}

/// The shallowest come first, and then they are in the order of their names.
pub fn candidates(root: &Path, layout: Layout, warnings: &mut Vec<String>) -> Vec<Candidate> {
    let noun = if layout == Layout::Skills { "skills" } else { "files" };
    let mut warn = |folder: &Path, why: String| {
        warnings.push(one_line(&format!("the {noun} in {} are left out: {why}", folder.display())));
    };
    let mut found = Vec::new();
    let mut folders = VecDeque::from([(root.to_owned(), 0)]);
    let mut visits = 0;
    while let Some((folder, depth)) = folders.pop_front() {
        let entries = match fs::read_dir(&folder) {
            Ok(entries) => entries,
            Err(error) => {
                let is_absent = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
                if !is_absent || folder.symlink_metadata().is_ok() {
                    warn(&folder, error.to_string());
                }
                continue;
            }
        };
        let mut paths: Vec<_> = entries.flatten().take(MAX_ENTRIES + 1).map(|entry| entry.path()).collect();
        visits += paths.len();
        if visits > MAX_ENTRIES {
            let whole = if depth == 0 { "it".to_owned() } else { root.display().to_string() };
            warn(&folder, format!("{whole} has over {MAX_ENTRIES} entries"));
            break;
        }
        paths.sort();
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            if name.starts_with('.') || name == "readme.md" || name == "node_modules" {
                continue;
            }
            let takes_files = layout == Layout::Files || depth == 0;
            match (fs::metadata(&path), name.strip_suffix(".md")) {
                (Ok(metadata), _) if metadata.is_dir() => match skill_file(&path, layout) {
                    Some(path) => found.push(Candidate { name, path, has_folder: true }),
                    None if depth < MAX_DEPTH => folders.push_back((path, depth + 1)),
                    None => {}
                },
                (_, Some(stem)) if takes_files => {
                    found.push(Candidate { name: stem.to_owned(), path, has_folder: false });
                }
                (Err(_), None) => found.push(Candidate { name, path, has_folder: true }),
                _ => {}
            }
        }
    }
    found
}

/// A file that may be there but cannot be looked at counts, and gets its warning when it is read.
fn skill_file(folder: &Path, layout: Layout) -> Option<PathBuf> {
    if layout != Layout::Skills {
        return None;
    }
    let is_there =
        |file: &PathBuf| file.symlink_metadata().map_or_else(|e| e.kind() != ErrorKind::NotFound, |_| true);
    FILE_NAMES.iter().map(|name| folder.join(name)).find(is_there)
}
