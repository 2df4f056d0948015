//! What the entries of `sandbox.enclosure` come to for one session.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dsh_sdk::Host;
use dsh_services::SessionMap;
use dsh_services::lineage::{Lineage, Member};
use dsh_services::sandbox::{Enclosure, Enclosures};

/// What the model is told when a sealed session asks for more.
pub const SEALED: &str = "Nothing can go past this session's sandbox, and nobody can approve it";

/// The limits of an enclosed session, with those of the enclosures around it. All paths but `hidden` are real.
#[derive(Debug, Default, PartialEq)]
pub struct Enclosed {
    /// The nearest session that has an entry.
    pub session: String,
    /// That session's working folder, which lies in `folder`.
    pub workspace: PathBuf,
    /// The folder that may be changed.
    pub folder: PathBuf,
    /// The temp folder.
    pub temp: PathBuf,
    /// What any of the entries hides.
    pub hidden: Vec<PathBuf>,
    /// Whether any of the entries is sealed.
    pub sealed: bool,
    /// The working folder of the outermost session, unless that is enclosed too.
    pub origin: Option<PathBuf>,
    /// The working folders of the enclosures around this one.
    pub outer_workspaces: Vec<PathBuf>,
}

impl Enclosed {
    fn new(member: &Member, entries: &[Enclosure], outer: Option<&Self>, root: &Member) -> Result<Self> {
        let folder = real_folder(&entries[0].folder)?;
        let temp = real_folder(&entries[0].temp)?;
        // A command could replace the inner one with a link.
        ensure!(
            !folder.starts_with(&temp) && !temp.starts_with(&folder),
            "its `folder` and its `temp` must not lie in one another"
        );
        let workspace = real(&member.start.cwd);
        ensure!(workspace.starts_with(&folder), "{} does not lie in its `folder`", workspace.display());

        let mut enclosed = Self { session: member.id.clone(), workspace, folder, temp, ..Self::default() };
        for entry in entries {
            ensure!(entry.hidden.iter().all(|path| path.is_absolute()), "a `hidden` path is not absolute");
            enclosed.hidden.extend_from_slice(&entry.hidden);
            enclosed.sealed |= entry.sealed;
        }
        if let Some(outer) = outer {
            enclosed.hidden.extend_from_slice(&outer.hidden);
            enclosed.sealed |= outer.sealed;
            enclosed.origin.clone_from(&outer.origin);
            enclosed.outer_workspaces.clone_from(&outer.outer_workspaces);
            enclosed.outer_workspaces.push(outer.workspace.clone());
        } else if root.id != member.id {
            enclosed.origin = Some(real(&root.start.cwd));
        }
        Ok(enclosed)
    }

    /// The user's folder that `folder` stands for. It is as far above `origin` as `folder` is above `workspace`.
    pub fn original_folder(&self) -> Option<&Path> {
        let origin = self.origin.as_deref()?;
        let below = self.workspace.strip_prefix(&self.folder).ok()?;
        if origin.ends_with(below) { origin.ancestors().nth(below.iter().count()) } else { Some(origin) }
    }

    /// The user's path that a real path in `folder` stands for.
    pub fn original_of(&self, real: &Path) -> Option<PathBuf> {
        let mut original = self.original_folder()?.to_owned();
        original.extend(real.strip_prefix(&self.folder).ok()?);
        Some(original)
    }

    /// The path in `folder` that stands for a real path of the user's.
    pub fn copy_of(&self, real: &Path) -> Option<PathBuf> {
        let mut copy = self.folder.clone();
        copy.extend(real.strip_prefix(self.original_folder()?).ok()?);
        Some(copy)
    }
}

struct Known {
    /// The session's own entries; none if it is only nested in an enclosed one.
    entries: Vec<Enclosure>,
    outer: Option<Arc<Enclosed>>,
    enclosed: Arc<Enclosed>,
}

/// Finds the sessions' enclosures. A session stays enclosed until it closes, also if its entry goes before that.
pub struct SessionEnclosures {
    host: Host,
    known: SessionMap<Rc<Known>>,
    /// The real path of dsh's cache folder.
    cache: OnceCell<PathBuf>,
}

impl SessionEnclosures {
    /// One that knows no session yet.
    pub fn new(host: &Host) -> Self {
        Self { host: host.clone(), known: SessionMap::new(host), cache: OnceCell::new() }
    }

    /// That of the running handler's session, if it has one. A cached handler may call this.
    pub async fn current(&self) -> Result<Option<Arc<Enclosed>>> {
        let lineage = Lineage::current(&self.host).await?;
        let Some(root) = lineage.root() else { return Ok(None) };
        let mut enclosed = None;
        for member in lineage.sessions.iter().rev() {
            let listed = self.host.list::<Enclosures>(Some(&member.id)).await?;
            let own = listed.iter().filter(|entry| entry.name == member.id);
            let entries = own.map(|entry| entry.meta.clone()).collect();
            enclosed = self
                .of_member(member, entries, enclosed, root)
                .with_context(|| format!("the enclosure of session {} cannot be used", member.id))?;
        }
        Ok(enclosed)
    }

    fn of_member(
        &self,
        member: &Member,
        mut entries: Vec<Enclosure>,
        mut outer: Option<Arc<Enclosed>>,
        root: &Member,
    ) -> Result<Option<Arc<Enclosed>>> {
        if let Some(known) = self.known.get(&member.id) {
            // An entry's row may be down, and a parent may have closed.
            if entries.is_empty() {
                entries.clone_from(&known.entries);
            }
            if outer.is_none() {
                outer.clone_from(&known.outer);
            }
            if entries == known.entries && outer == known.outer {
                return Ok(Some(Arc::clone(&known.enclosed)));
            }
        }
        let enclosed = if entries.is_empty() {
            ensure!(
                !self.needs_entry(&member.start.cwd, outer.as_deref()),
                "its folder is in dsh's cache, and the plugin that made it no longer holds it"
            );
            let Some(outer) = &outer else { return Ok(None) };
            Arc::clone(outer)
        } else {
            Arc::new(Enclosed::new(member, &entries, outer.as_deref(), root)?)
        };
        self.known.insert(&member.id, Rc::new(Known { entries, outer, enclosed: Arc::clone(&enclosed) }));
        Ok(Some(enclosed))
    }

    /// Only a plugin puts a session into dsh's cache. So one that is there without an entry has lost it, perhaps
    /// before this row saw it, and must not get its parent's folders.
    fn needs_entry(&self, cwd: &Path, outer: Option<&Enclosed>) -> bool {
        let environment = self.host.environment();
        if cwd == environment.cwd {
            return false;
        }
        let cache = self.cache.get_or_init(|| real(&environment.folders.cache));
        let is_in_cache = cwd.starts_with(cache) || cwd.starts_with(&environment.folders.cache);
        is_in_cache && !outer.is_some_and(|outer| real(cwd).starts_with(&outer.folder))
    }
}

fn real(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

fn real_folder(path: &Path) -> Result<PathBuf> {
    ensure!(path.is_absolute() && path.is_dir(), "{path:?} is not the absolute path of a folder");
    Ok(real(path))
}
