//! A plan as a diff.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use dsh_services::branches::Difference;
use dsh_snapshot::Content;
use dsh_snapshot::diff::{Side, diff};
use dsh_snapshot::git::Repository;
use dsh_snapshot::ignores::Ignores;

use super::{Plan, PrivateCopy, files};
use crate::CUT;

/// Limit: A file in the diff of a branch. A larger one is only named.
const MAX_FILE_BYTES: u64 = 4 << 20;
/// Limit: The text of the diff of a branch. Its start is kept.
const MAX_TEXT_BYTES: usize = 1 << 20;

impl PrivateCopy {
    /// The text leaves out what git ignores, which would crowd out the work and may hold secrets.
    pub fn describe(&self, plan: &Plan) -> Difference {
        let mut difference = Difference::default();
        let mut ignored = IgnoredPaths { top: &self.top, folders: HashMap::new() };
        for step in plan.file_steps() {
            let is_ignored = ignored.contains(&step.path, false);
            let side = |tree: &Path, content: &Content| {
                let bytes = if is_ignored {
                    Err("it is ignored".to_owned())
                } else {
                    bytes(&tree.join(&step.path), content)
                };
                Side { content: content.clone(), bytes }
            };
            let name = self.shown(&step.path);
            let mut changed = diff(&name, &side(&self.original, &step.from), &side(&self.top, &step.to));
            if plan.conflicts.contains(&name) {
                changed.file.note = Some("the workspace has changed it too".to_owned());
            }
            if !is_ignored && difference.text.len() < MAX_TEXT_BYTES {
                difference.text += &changed.text;
            }
            difference.files.push(changed.file);
        }
        if difference.text.len() > MAX_TEXT_BYTES {
            let end = difference.text.floor_char_boundary(MAX_TEXT_BYTES - CUT.len());
            difference.text.replace_range(end.., CUT);
        }
        difference
    }
}

/// The bytes to compare, or why there are none.
fn bytes(path: &Path, content: &Content) -> Result<Vec<u8>, String> {
    match content {
        Content::Absent | Content::Folder { .. } => Ok(Vec::new()),
        Content::Link { target } => Ok(target.as_os_str().as_encoded_bytes().to_vec()),
        Content::Unknown { why } => Err(why.clone()),
        Content::Present { .. } => {
            let bytes = files::read(path, MAX_FILE_BYTES).map_err(|error| error.to_string())?;
            bytes.ok_or_else(|| "it is too large".to_owned())
        }
    }
}

struct IgnoredPaths<'a> {
    top: &'a Path,
    /// The rules within each folder that has been looked at. None for a folder that is ignored itself.
    folders: HashMap<PathBuf, Option<Ignores>>,
}

impl IgnoredPaths<'_> {
    fn contains(&mut self, path: &Path, is_folder: bool) -> bool {
        let Some(folder) = path.parent() else { return false };
        if !self.folders.contains_key(folder) {
            let rules = if self.contains(folder, true) { None } else { Some(self.rules_in(folder)) };
            self.folders.insert(folder.to_owned(), rules);
        }
        self.folders[folder].as_ref().is_none_or(|rules| rules.ignores(&self.top.join(path), is_folder))
    }

    /// Those of the folder above must be known.
    fn rules_in(&self, folder: &Path) -> Ignores {
        let absolute: PathBuf = self.top.join(folder).components().collect();
        let outer = folder.parent().and_then(|outer| self.folders[outer].clone());
        let mut rules = Repository::at(&absolute).as_ref().map(Ignores::of).or(outer).unwrap_or_default();
        rules.enter(&absolute);
        rules
    }
}
