//! The three-way check of each path that a branch has changed: as it was, as the branch has it, and as the parent has.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dsh_sdk::Fault;
use dsh_services::branches::CONFLICT;
use dsh_snapshot::Content;

use super::scan::{LeftBehind, Scan, name_some};
use super::{Hidden, PrivateCopy, files};

/// The change of one path in the original.
pub struct Step {
    /// A relative path.
    pub path: PathBuf,
    pub from: Content,
    pub to: Content,
    /// Whether a folder on its way is a link now.
    pub is_behind_link: bool,
    /// Where the branch has the file, if that is not at `path`.
    pub source: Option<PathBuf>,
}

pub struct Plan {
    /// By path, so a folder comes before what is in it.
    pub steps: Vec<Step>,
    /// The steps that would overwrite a change of the parent's, by their paths as they are shown.
    pub conflicts: BTreeSet<PathBuf>,
    pub left_behind: LeftBehind,
    /// What the user and the model are told of the conflicts that were set aside.
    pub set_aside: Option<String>,
}

impl Plan {
    /// The steps that concern more than a folder.
    pub fn file_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| !Content::are_folders(&step.from, &step.to))
    }

    pub fn ensure_no_conflict(&self) -> Result<()> {
        ensure!(self.conflicts.is_empty(), conflict(&self.conflicts));
        Ok(())
    }
}

pub fn conflict(paths: &BTreeSet<PathBuf>) -> Fault {
    let message = format!("both the branch and the workspace have changed {}", name_some(paths));
    Fault::new(CONFLICT, message)
}

/// What lies on the way to a folder, or is the folder.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Folders,
    Link,
    /// A file, or nothing.
    Blocked,
}

/// Looks at the original as it is now.
pub struct Original<'a> {
    top: &'a Path,
    ways: HashMap<PathBuf, Way>,
}

impl<'a> Original<'a> {
    pub fn new(top: &'a Path) -> Self {
        Self { top, ways: HashMap::new() }
    }

    /// What is at a relative path. Behind a link there is nothing.
    pub fn content(&mut self, path: &Path) -> io::Result<Content> {
        if self.way_to(path) != Way::Folders {
            return Ok(Content::Absent);
        }
        let path = self.top.join(path);
        match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Content::Absent),
            metadata => files::content(&path, &metadata?),
        }
    }

    fn way_to(&mut self, path: &Path) -> Way {
        let Some(folder) = path.parent() else { return Way::Folders };
        if let Some(way) = self.ways.get(folder) {
            return *way;
        }
        let way = match (self.way_to(folder), self.top.join(folder).symlink_metadata()) {
            (Way::Folders, Ok(found)) if found.is_dir() => Way::Folders,
            (Way::Folders, Ok(found)) if found.is_symlink() => Way::Link,
            (Way::Folders, _) => Way::Blocked,
            (outer, _) => outer,
        };
        self.ways.insert(folder.to_owned(), way);
        way
    }
}

fn is_folder(content: &Content) -> bool {
    matches!(content, Content::Folder { .. })
}

impl PrivateCopy {
    pub fn plan(&self, hidden: &Hidden) -> Result<Plan> {
        let Scan { changes, left_behind } = self.scan()?;
        let mut original = Original::new(&self.original);
        let mut steps = BTreeMap::<PathBuf, Step>::new();
        let mut conflicts = BTreeSet::new();
        for (path, to) in changes {
            let absolute = self.original.join(&path);
            let from = if hidden.skips(&absolute) && absolute.symlink_metadata().is_ok() {
                Content::Unknown { why: "the sandbox hides it".to_owned() }
            } else {
                original.content(&path).with_context(|| format!("cannot read {}", absolute.display()))?
            };
            let base = self.base.get(&path).map_or(&Content::Absent, |base| &base.in_original);
            // Two folders do not conflict: what is in them is checked by itself.
            if from == to || from != *base && is_folder(&from) && is_folder(&to) {
                continue;
            }
            let way = original.way_to(&path);
            let has_folder = match path.parent().and_then(|folder| steps.get(folder)) {
                Some(folder) => is_folder(&folder.to),
                None => way == Way::Folders,
            };
            // The sandbox refuses a hidden file in its own words.
            let is_hidden = hidden.skips(&absolute);
            if from != *base && !is_hidden || to != Content::Absent && !has_folder {
                conflicts.insert(self.shown(&path));
            }
            steps.insert(
                path.clone(),
                Step { path, from, to, is_behind_link: way == Way::Link, source: None },
            );
        }
        conflicts.extend(self.keep_occupied_folders(&mut steps)?.iter().map(|folder| self.shown(folder)));
        Ok(Plan { steps: steps.into_values().collect(), conflicts, left_behind, set_aside: None })
    }

    /// Leaves each path of a conflict as the parent has it. The branch's version goes into a new folder of the
    /// workspace, which has this `name`.
    pub fn set_conflicts_aside(&self, plan: Plan, name: &str) -> Result<Plan> {
        let Plan { steps, mut conflicts, left_behind, .. } = plan;
        let is_contested = |path: &Path| path.ancestors().any(|above| conflicts.contains(&self.shown(above)));
        let by_path = steps.into_iter().map(|step| (step.path.clone(), step));
        let (mut contested, mut steps): (BTreeMap<_, _>, BTreeMap<_, _>) =
            by_path.partition(|(path, _)| !conflicts.is_empty() && is_contested(path));
        // What now stays may keep its folder from going.
        for folder in self.keep_occupied_folders(&mut steps)? {
            conflicts.insert(self.shown(&folder));
            contested.extend(steps.remove_entry(&folder));
        }

        let aside = self.workspace.join(name);
        let new = |path: &Path, to, source| Step {
            path: path.to_owned(),
            from: Content::Absent,
            to,
            is_behind_link: false,
            source,
        };
        for (source, step) in contested.into_iter().filter(|(_, step)| step.to != Content::Absent) {
            let path = aside.join(source.strip_prefix(&self.workspace)?);
            for folder in path.ancestors().skip(1).take_while(|folder| folder.starts_with(&aside)) {
                steps
                    .entry(folder.to_owned())
                    .or_insert_with(|| new(folder, Content::Folder { mode: None }, None));
            }
            steps.insert(path.clone(), new(&path, step.to, Some(source)));
        }

        let fate = if steps.contains_key(&aside) {
            format!("the branch's is in {name}, unless it had removed the file")
        } else {
            "the branch had removed its own".to_owned()
        };
        let note = format!(
            "Both the branch and the workspace have changed {}. The workspace's version stays, and {fate}.",
            name_some(&conflicts)
        );
        let set_aside = if conflicts.is_empty() { None } else { Some(note) };
        Ok(Plan { steps: steps.into_values().collect(), conflicts: BTreeSet::new(), left_behind, set_aside })
    }

    /// Takes out the removal of each folder that has more in it than the branch knew of. Gives the folders among
    /// those that were to make way for something else.
    fn keep_occupied_folders(&self, steps: &mut BTreeMap<PathBuf, Step>) -> Result<Vec<PathBuf>> {
        let removals = steps.values().filter(|step| is_folder(&step.from) && !is_folder(&step.to));
        let removals: Vec<_> = removals.map(|step| step.path.clone()).collect();
        let mut conflicts = Vec::new();
        for folder in removals.into_iter().rev() {
            let mut children = fs::read_dir(self.original.join(&folder))?.flatten();
            if children.all(|child| steps.contains_key(&folder.join(child.file_name()))) {
                continue;
            }
            if steps[&folder].to == Content::Absent {
                steps.remove(&folder);
            } else {
                conflicts.push(folder);
            }
        }
        Ok(conflicts)
    }
}
