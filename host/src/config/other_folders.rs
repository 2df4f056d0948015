//! What a running host can tell of other folders' project config, and how to start a host there.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use dsh_abi::control::{Difference, Invocation, UntrustedFolder};

use super::texts::Texts;
use super::trust::{CONFIG, DOTENV, Snapshots, enclosing_root};
use super::variables::Variables;
use super::{Located, Profile};
use crate::watch::Watch;

impl Profile {
    /// How the project config of `folder` differs from the one in force.
    pub(crate) fn compare(&self, folder: &Path) -> Result<Difference> {
        let other = self.moved_to(folder)?;
        if other.workspace == self.workspace {
            return Ok(Difference::default());
        }
        let mut difference = Difference { here: self.files_beyond(&other), there: other.files_beyond(self) };
        // Even an untrusted `.env` sets some variables.
        if [self, &other].iter().any(|profile| profile.file_variables.iter().any(|each| !each.trusted)) {
            let rows = self.clone().locate()?;
            let here = self.untrusted_values(&rows);
            let there = other.untrusted_values(&rows);
            if here != there && !here.is_empty() {
                difference.here.push(self.workspace.join(DOTENV));
            }
            if here != there && !there.is_empty() {
                difference.there.push(other.workspace.join(DOTENV));
            }
        }
        Ok(difference)
    }

    /// Whether `dsh trust` has changed what counts here since the profile was read.
    pub(crate) fn has_stale_trust(&self) -> bool {
        let now = Snapshots::load(&self.folders, &self.workspace, self.root.as_deref(), &Watch::default());
        !self.options.safe && now.is_ok_and(|now| now.hashes() != self.snapshots.hashes())
    }

    /// The project files of `folder`, and of its repository's root, that do not count as they are now.
    pub(crate) fn untrusted(&self, folder: &Path) -> Result<Vec<UntrustedFolder>> {
        if self.options.safe {
            return Ok(Vec::new());
        }
        let other = self.moved_to(folder)?;
        let rows = self.clone().locate()?;
        let named = rows.iter().filter_map(Located::manifest).flat_map(|manifest| &manifest.trusts);
        let mut names: BTreeSet<_> = named.map(String::as_str).chain([CONFIG]).collect();
        // Most `.env` files are for the project's own app, and are no reason to trust it.
        names.remove(DOTENV);
        let misses_variables = other.variables(&rows).missed().next().is_some();

        let mut found = Vec::new();
        for folder in other.project_folders() {
            let snapshot = other.snapshots.of(folder);
            let files = match snapshot {
                Some(snapshot) => snapshot.changed(),
                None => {
                    let is_there = |name: &&&str| {
                        let path = folder.join(name);
                        path.is_file() && path != self.user_config()
                    };
                    let mut files: Vec<_> =
                        names.iter().filter(is_there).map(|name| (*name).to_owned()).collect();
                    if misses_variables && *folder == other.workspace {
                        files.push(DOTENV.to_owned());
                    }
                    files
                }
            };
            if !files.is_empty() {
                found.push(UntrustedFolder {
                    folder: folder.clone(),
                    files,
                    was_trusted: snapshot.is_some(),
                });
            }
        }
        Ok(found)
    }

    pub(crate) fn invocation(&self) -> Result<Invocation> {
        let options = &self.options;
        let mut args: Vec<_> = self.command.iter().filter(|name| !name.is_empty()).cloned().collect();
        args.extend(options.profile.iter().map(|profile| format!("--profile={profile}")));
        args.extend(options.patches.iter().map(|patch| format!("--patch={patch}")));
        args.extend(options.sets.iter().map(|setting| format!("--set={setting}")));
        args.extend(options.pins.iter().map(|pin| format!("--pin={pin}")));
        if options.safe {
            args.push("--safe".to_owned());
        }
        let rows = self.clone().locate()?;
        for (flag, value) in &self.flags {
            let is_switch = rows.iter().any(|row| row.has_switch(flag));
            args.push(if is_switch { format!("--{flag}") } else { format!("--{flag}={value}") });
        }
        Ok(Invocation { base: options.base.clone(), args })
    }

    /// A copy with the snapshots and the `.env` files of `folder`. Its layers are still this one's.
    fn moved_to(&self, folder: &Path) -> Result<Self> {
        let folder = self.workspace.join(folder);
        let workspace = dunce::canonicalize(&folder).unwrap_or(folder);
        let root = enclosing_root(&workspace, self.options.home());
        let snapshots = Snapshots::load(&self.folders, &workspace, root.as_deref(), &Watch::default())?;
        let mut other =
            Self { workspace, root, texts: Texts::default(), file_variables: Vec::new(), ..self.clone() };
        other.read_dotenvs(&snapshots);
        other.snapshots = if self.options.safe { Snapshots::default() } else { snapshots };
        Ok(other)
    }

    /// The trusted files that `other` lacks, or has in another state.
    fn files_beyond(&self, other: &Self) -> Vec<PathBuf> {
        self.snapshots
            .hashes()
            .difference(&other.snapshots.hashes())
            .map(|(path, _)| (*path).clone())
            .collect()
    }

    fn variables(&self, rows: &[Located]) -> Variables<'_> {
        let plugins: Vec<_> = rows.iter().filter_map(|located| located.plugin.as_ref().ok()).collect();
        Variables::new(self, &plugins)
    }

    /// The values that count although their file is not trusted.
    fn untrusted_values(&self, rows: &[Located]) -> BTreeMap<&str, &str> {
        let variables = self.variables(rows);
        let mut values = BTreeMap::new();
        // Backwards, so that the winning one stays.
        for each in self.file_variables.iter().rev() {
            if !each.trusted && variables.counts(each) && self.options.variable(&each.name).is_none() {
                values.insert(each.name.as_str(), each.value.as_str());
            }
        }
        values
    }
}
