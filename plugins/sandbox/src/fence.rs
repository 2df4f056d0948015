//! Which real paths may be changed. File tools and every back end work from this one answer.

use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Where a path leads, whether or not anything is there.
#[derive(Default)]
pub struct Way {
    pub real: PathBuf,
    /// The links that it passes.
    links: Vec<PathBuf>,
}

impl Way {
    /// Follows an absolute path.
    pub fn of(path: &Path) -> io::Result<Self> {
        let mut way = Self::default();
        way.follow(path)?;
        // Elsewhere one file has several spellings, and the system knows the true one.
        if !cfg!(target_os = "linux") {
            let spell = |start: &Path| {
                let (mut real, rest) = (fs::canonicalize(start).ok()?, way.real.strip_prefix(start).ok()?);
                real.extend(rest);
                Some(real)
            };
            way.real = way.real.ancestors().find_map(spell).unwrap_or_else(|| way.real.clone());
        }
        Ok(way)
    }

    fn follow(&mut self, path: &Path) -> io::Result<()> {
        for part in path.components().filter(|part| *part != Component::CurDir) {
            if part == Component::ParentDir {
                self.real.pop();
                continue;
            }
            self.real.push(part);
            if let Ok(target) = fs::read_link(&self.real) {
                if self.links.len() == MAX_LINKS {
                    return Err(io::Error::other("its links lead in a circle"));
                }
                self.links.push(self.real.clone());
                self.real.pop();
                self.follow(&target)?;
            }
        }
        Ok(())
    }
}

/// The limits of one call. All its paths are real.
#[derive(Clone, Debug, Default)]
pub struct Fence {
    /// The folders that may be changed. None lies in another, so confined code cannot replace one.
    pub writable: Vec<PathBuf>,
    /// dsh's own folders, which never may.
    pub own: Vec<PathBuf>,
    /// Files that make programs outside the sandbox run code. They stay read-only where that can be done.
    pub guarded: Vec<PathBuf>,
    /// A link on the way to one of dsh's own folders that confined code could replace.
    pub loose_link: Option<PathBuf>,
    pub network: bool,
    /// Why policy forbids every change, so that no approval goes past this fence.
    pub frozen: Option<String>,
}

impl Fence {
    /// A fence around the session's `folder`, if that is writable, and `more`.
    pub fn new(folder: Option<&Path>, more: &[PathBuf], own: &[PathBuf], network: bool) -> io::Result<Self> {
        let own = own.iter().map(|path| Way::of(path)).collect::<io::Result<Vec<_>>>()?;
        let git = folder.map(Git::of).unwrap_or_default();
        let wanted = folder.into_iter().chain(git.shared.as_deref()).chain(more.iter().map(PathBuf::as_path));
        let ways: Vec<_> = wanted.filter_map(|path| Way::of(path).ok()).collect();
        let exposed = |link: &&PathBuf| {
            ways.iter().any(|way| link.starts_with(&way.real))
                && !own.iter().any(|own| link.starts_with(&own.real))
        };
        // A link that confined code can replace would let it choose what is writable.
        let sound = |way: &&Way| {
            way.real.is_dir()
                && !way.links.iter().any(|link| exposed(&link))
                && !own.iter().any(|own| way.real.starts_with(&own.real))
        };
        let mut writable: Vec<_> = ways.iter().filter(sound).map(|way| way.real.clone()).collect();
        writable.sort();
        writable.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(Self {
            writable,
            guarded: git.guarded.iter().filter_map(|path| Some(Way::of(path).ok()?.real)).collect(),
            loose_link: own.iter().flat_map(|own| &own.links).find(exposed).cloned(),
            own: own.into_iter().map(|own| own.real).collect(),
            network,
            frozen: None,
        })
    }

    /// Whether `real` is in a writable folder, be it one of the exceptions or not.
    pub fn encloses(&self, real: &Path) -> bool {
        self.writable.iter().any(|folder| real.starts_with(folder))
    }

    pub fn is_own(&self, real: &Path) -> bool {
        self.own.iter().any(|folder| lies_in(real, folder))
    }

    /// Why `real` may not be changed.
    pub fn objection(&self, real: &Path) -> Option<&'static str> {
        if self.is_own(real) {
            Some("it is one of dsh's own files")
        } else if self.writable.is_empty() {
            Some("the sandbox is read-only")
        } else if self.guarded.iter().any(|path| lies_in(real, path)) {
            Some("the sandbox keeps git's hooks and config read-only")
        } else {
            (!self.encloses(real)).then_some("it is outside the sandbox's writable folders")
        }
    }

    /// What must stay read-only within the writable folders.
    pub fn exceptions(&self) -> impl Iterator<Item = &PathBuf> {
        self.own.iter().chain(&self.guarded).filter(|path| self.encloses(path))
    }

    /// The folders above those. Renaming one would put another file in an exception's place.
    pub fn pinned(&self) -> Vec<&Path> {
        let above = self.exceptions().filter(|path| path.exists()).flat_map(|path| path.ancestors().skip(1));
        let mut pinned: Vec<_> =
            above.filter(|folder| folder.parent().is_some_and(|parent| self.encloses(parent))).collect();
        pinned.sort();
        pinned.dedup();
        pinned
    }
}

/// Without regard to case where file systems have none, since a name may not exist yet.
fn lies_in(path: &Path, folder: &Path) -> bool {
    let lower = |path: &Path| PathBuf::from(path.as_os_str().to_ascii_lowercase());
    path.starts_with(folder) || !cfg!(target_os = "linux") && lower(path).starts_with(lower(folder))
}

/// The repository of a session's folder.
#[derive(Default)]
struct Git {
    /// For a linked worktree, the main one's `.git`, which a commit writes to.
    shared: Option<PathBuf>,
    guarded: Vec<PathBuf>,
}

impl Git {
    fn of(folder: &Path) -> Self {
        let dot = folder.join(".git");
        let within =
            |git: &Path| ["hooks", "config", "config.worktree", "commondir"].map(|name| git.join(name));
        if !dot.is_file() {
            return Self { shared: None, guarded: within(&dot).into() };
        }
        let linked = Self::linked(folder, &dot);
        let guarded = linked.iter().flat_map(|(private, shared)| [within(private), within(shared)]).flatten();
        Self { guarded: guarded.chain([dot]).collect(), shared: linked.map(|(_, shared)| shared) }
    }

    /// Confined code may have written the `.git` file, so it counts only if the repository names it too.
    fn linked(folder: &Path, dot: &Path) -> Option<(PathBuf, PathBuf)> {
        let real = |path: PathBuf| fs::canonicalize(path).ok();
        let private = real(folder.join(line_of(dot)?.strip_prefix("gitdir: ")?))?;
        let shared = private.parent().filter(|all| all.ends_with("worktrees"))?.parent()?.to_owned();
        let named = real(private.join(line_of(&private.join("gitdir"))?))?;
        (named == real(folder.to_owned())?.join(".git") && shared.join("HEAD").is_file())
            .then_some((private, shared))
    }
}

fn line_of(file: &Path) -> Option<String> {
    let text = io::read_to_string(crate::files::regular::open(file).ok()?.take(4096)).ok()?;
    Some(text.trim_end().to_owned())
}
