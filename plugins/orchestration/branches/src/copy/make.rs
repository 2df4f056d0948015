//! Making the copy.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use dsh_lock::private_folder;
use dsh_sdk::Environment;
use dsh_snapshot::{Content, Stat, nanoseconds, nofollow, parallel, real};

use super::folder::BranchFolder;
use super::inventory::{Inventory, Item, Tally};
use super::relocate::Relocation;
use super::{Base, Hidden, Limits, PrivateCopy, Trash, files};

/// What a copy is made of.
pub struct Source {
    pub workspace: PathBuf,
    pub environment: Environment,
    pub hidden: Hidden,
    pub limits: Limits,
    pub trash: Trash,
}

impl PrivateCopy {
    pub fn make(Source { workspace, environment, hidden, limits, trash }: &Source) -> Result<Self> {
        let workspace = real(workspace);
        ensure!(workspace.is_dir(), "the workspace has been deleted or moved");
        ensure!(!hidden.skips(&workspace), "the sandbox hides the workspace");
        let mut original = dsh_project::root(&workspace, environment);
        // A repository that happens to lie around dsh's own folders is not that of a workspace within them.
        if hidden.is_in_own_folder(&workspace) && !hidden.is_in_own_folder(original) {
            original = &workspace;
        }
        let tally = Tally::new(*limits, format!("no branch can be opened: {}", original.display()));
        let mut inventory = Inventory { hidden, tally, items: BTreeMap::new() };
        inventory.add_tree(original, Path::new(""))?;
        let relative = workspace.strip_prefix(original)?.to_owned();
        ensure!(
            inventory.items.contains_key(&relative),
            "the workspace cannot be read, or lies in a build cache"
        );

        let folder = BranchFolder::create(&environment.folders.cache, trash)?;
        // Some tools take a project's name from its folder.
        let top = folder.path.join("copy").join(original.file_name().unwrap_or("root".as_ref()));
        let original = original.to_owned();
        let mut copy =
            Self { folder, original, top, workspace: relative, limits: *limits, base: BTreeMap::new() };
        private_folder(&copy.temp())?;
        private_folder(&copy.top)?;
        copy.base = copy.fill(&inventory.items)?;
        Ok(copy)
    }

    fn fill(&self, items: &BTreeMap<PathBuf, Item>) -> Result<BTreeMap<PathBuf, Base>> {
        let failure =
            |path: &Path| format!("cannot copy {} for a branch", self.original.join(path).display());
        let mut folders = Vec::new();
        let mut others = Vec::new();
        for (path, item) in items {
            match item {
                Item::Copied { metadata, .. } if metadata.is_dir() => folders.push((path, metadata)),
                _ => others.push((path, item)),
            }
        }
        for (path, _) in &folders {
            private_folder(&self.top.join(path)).with_context(|| failure(path))?;
        }
        let mut base = BTreeMap::new();
        for (path, copied) in parallel::map(&others, |(path, item)| (*path, self.copy_item(path, item))) {
            if let Some(copied) = copied.with_context(|| failure(path))? {
                base.insert(path.clone(), copied);
            }
        }
        // Last and from the inside out, since a folder may be read-only, and each new file changes its time.
        for (path, metadata) in folders.into_iter().rev() {
            let mode = Stat::of(metadata).mode;
            #[cfg(unix)]
            keep_metadata(&File::open(self.top.join(path))?, metadata).with_context(|| failure(path))?;
            let content = Content::Folder { mode };
            base.insert(path.clone(), Base { in_original: content.clone(), in_copy: content, stat: None });
        }
        let now = nanoseconds(SystemTime::now());
        for entry in base.values_mut() {
            entry.stat.take_if(|stat| stat.is_racy(now));
        }
        Ok(base)
    }

    /// None if the original has gone, or cannot be read.
    fn copy_item(&self, path: &Path, item: &Item) -> io::Result<Option<Base>> {
        let destination = self.top.join(path);
        let relocation = Relocation { from: &self.original, to: &self.top };
        // It stays none if the original is the same as its copy.
        let mut in_original = None;
        match item {
            Item::Written(bytes) => fs::write(&destination, bytes)?,
            Item::Copied { source, metadata } if metadata.is_symlink() => {
                let Some(target) = if_readable(fs::read_link(source))? else { return Ok(None) };
                nofollow::make_link(&destination, &relocation.target_in_copy(source, path, &target))?;
                in_original = Some(Content::Link { target });
            }
            Item::Copied { source, metadata } => {
                let Some(mut file) = if_readable(nofollow::open(source))? else { return Ok(None) };
                let copy = match relocation.script(path) {
                    None => files::clone_to(&mut file, &destination)?,
                    Some(bytes) => {
                        in_original = Some(files::content(source, metadata)?);
                        fs::write(&destination, bytes)?;
                        File::options().write(true).open(&destination)?
                    }
                };
                keep_metadata(&copy, metadata)?;
            }
        }
        let metadata = destination.symlink_metadata()?;
        let in_copy = files::content(&destination, &metadata)?;
        let in_original = in_original.unwrap_or_else(|| in_copy.clone());
        Ok(Some(Base { in_original, in_copy, stat: Some(Stat::of(&metadata)) }))
    }
}

fn keep_metadata(copy: &File, original: &Metadata) -> io::Result<()> {
    copy.set_modified(original.modified()?)?;
    files::set_mode(copy, Stat::of(original).mode)
}

fn if_readable<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Ok(None),
        other => other.map(Some),
    }
}
