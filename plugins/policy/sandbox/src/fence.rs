//! What may be read, changed and reached. File tools and every back end work from this one answer.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dsh_permission::{Enclosed, SEALED};

use crate::disk;
use crate::git::{self, Repository};
use crate::hidden::Hidden;
use crate::resolve::{Resolved, lies_in, lies_in_any, outermost, real};

const HOW_TO_ASK: &str =
    "If it is needed, repeat the call with `escalate` set to the reason, to ask for approval";

/// In the home folder, what shells, git and the desktop run without being asked.
const START_UP_FILES: [&str; 17] = [
    ".bash_aliases",
    ".bash_login",
    ".bash_logout",
    ".bash_profile",
    ".bashrc",
    ".config/autostart",
    ".config/fish",
    ".config/git",
    ".config/systemd",
    ".gitconfig",
    ".profile",
    ".ssh",
    ".zlogin",
    ".zprofile",
    ".zshenv",
    ".zshrc",
    "Library/LaunchAgents",
];

/// What a fence is made from. These paths may have links in them.
#[derive(Clone, Default, PartialEq)]
pub struct FenceSpec {
    pub workspace: PathBuf,
    /// Whether the workspace and its repository's `.git` may be changed; in an enclosure, its folder.
    pub opens_workspace: bool,
    pub enclosure: Option<Arc<Enclosed>>,
    /// More folders that may be changed.
    pub added: Vec<PathBuf>,
    pub temp: Option<PathBuf>,
    pub home: Option<PathBuf>,
    /// dsh's own folders and settings files.
    pub own: Vec<PathBuf>,
    pub sockets: Vec<PathBuf>,
    pub network: bool,
    pub is_for_helper: bool,
}

/// The limits of one call. All its paths are real.
#[derive(Clone, Debug, Default)]
pub struct Fence {
    pub workspace: PathBuf,
    pub enclosure: Option<Arc<Enclosed>>,
    pub home: Option<PathBuf>,
    /// The folders that may be changed. None lies in another, so confined code cannot replace one.
    pub writable: Vec<PathBuf>,
    /// The same without the temp folder: those that hold the user's work.
    pub projects: Vec<PathBuf>,
    /// The folder within dsh's cache where commands keep their caches or temporary files.
    pub private: Option<PathBuf>,
    /// The top of the repository that the workspace is in.
    pub repository: Option<PathBuf>,
    /// dsh's own files, which may not be changed, but for an enclosure's folders among them.
    pub own: Vec<PathBuf>,
    /// What git runs or follows in the workspace's own repository. It is read-only where that can be done.
    pub git_files: Vec<PathBuf>,
    /// The [`START_UP_FILES`] that lie in a writable folder. They too are read-only where that can be done.
    pub start_up_files: Vec<PathBuf>,
    /// A link on the way to one of dsh's own folders that confined code could replace.
    pub replaceable_link: Option<PathBuf>,
    pub hidden: Hidden,
    /// The Unix sockets from outside, or folders of them, that commands may reach.
    pub sockets: Vec<PathBuf>,
    pub network: bool,
    /// Why policy forbids every change, so that no approval goes past this fence.
    pub frozen: Option<String>,
    /// Whether it is for a plugin's helper, which shares no sandbox with the session's commands.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub is_for_helper: bool,
}

/// Why a path may not be changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Objection {
    Own,
    ReadOnly,
    Hidden,
    Git,
    StartUp,
    Outside,
}

impl Objection {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Own => "it is one of dsh's own files",
            Self::ReadOnly => "the sandbox is read-only (`sandbox.level`)",
            Self::Hidden => "the sandbox hides it (`sandbox.readable` makes exceptions)",
            Self::Git => "the sandbox keeps git's hooks and config read-only",
            Self::StartUp => "the sandbox keeps the home folder's start-up files read-only",
            Self::Outside => "it is outside the sandbox's writable folders (`sandbox.writable`, `--add-dir`)",
        }
    }
}

impl Fence {
    /// The fence with nothing hidden yet.
    pub fn new(spec: &FenceSpec) -> io::Result<Self> {
        let own = spec.own.iter().map(|path| Resolved::of(path)).collect::<io::Result<Vec<_>>>()?;
        let mut fence = Self {
            workspace: real(&spec.workspace),
            enclosure: spec.enclosure.clone(),
            home: spec.home.as_deref().map(real),
            own: outermost(own.iter().map(|resolved| resolved.real.clone()).collect()),
            network: spec.network,
            is_for_helper: spec.is_for_helper,
            ..Self::default()
        };
        // They were real when the entry was first seen. Another session may be able to put a link there.
        if let Some(moved) = fence.enclosure_folders().find(|folder| real(folder) != **folder) {
            return Err(io::Error::other(format!("{} has been replaced with a link", moved.display())));
        }
        fence.open_folders(spec);
        fence.replaceable_link =
            own.into_iter().flat_map(|resolved| resolved.links).find(|link| fence.can_replace(link));
        let sockets = spec.sockets.iter().flat_map(|path| Resolved::of(path));
        let sockets = sockets.filter(|socket| !fence.can_redirect(socket));
        fence.sockets = sockets.map(|resolved| resolved.real).collect();
        Ok(fence)
    }

    fn open_folders(&mut self, spec: &FenceSpec) {
        let mut repository = None;
        let mut projects = Vec::new();
        if spec.opens_workspace {
            repository = Repository::around(&self.workspace, self.home.as_deref());
            if let Some(enclosure) = &spec.enclosure {
                repository = repository.filter(|found| found.top.starts_with(&enclosure.folder));
                projects.push(&enclosure.folder);
            } else {
                projects.push(&spec.workspace);
                projects.extend(repository.iter().flat_map(|repository| &repository.git_folder));
            }
        }
        projects.extend(&spec.added);
        let projects: Vec<_> = projects.into_iter().flat_map(|path| Resolved::of(path)).collect();
        let temp: Vec<_> = spec.temp.iter().flat_map(|path| Resolved::of(path)).collect();

        // First all of them count as writable, to find the links that confined code could replace. Such a
        // link would let it choose what is writable.
        self.writable = projects.iter().chain(&temp).map(|folder| folder.real.clone()).collect();
        let safe = |folders: Vec<Resolved>| -> Vec<PathBuf> {
            let is_safe = |folder: &Resolved| {
                disk::is_dir(&folder.real) && !self.is_own(&folder.real) && !self.can_redirect(folder)
            };
            folders.into_iter().filter(is_safe).map(|folder| folder.real).collect()
        };
        let projects = safe(projects);
        self.writable = outermost([projects.clone(), safe(temp)].concat());
        self.projects = outermost(projects);

        if let Some(repository) = repository {
            self.git_files = repository.fixed_files().map(|path| real(&path)).collect();
            self.repository = Some(repository.top);
        }
        if let Some(home) = &self.home {
            let files = START_UP_FILES.iter().map(|name| home.join(name));
            self.start_up_files = files.filter(|file| self.encloses(file)).collect();
        }
    }

    /// Whether confined code could make the path lead elsewhere.
    fn can_redirect(&self, path: &Resolved) -> bool {
        path.links.iter().any(|link| self.can_replace(link))
    }

    fn can_replace(&self, link: &Path) -> bool {
        self.encloses(link) && !self.is_own(link)
    }

    /// Whether `real` is in a writable folder, be it one of the exceptions or not.
    pub fn encloses(&self, real: &Path) -> bool {
        self.writable.iter().any(|folder| real.starts_with(folder))
    }

    /// Whether a process within `other` can change, reach and read no more than one within this fence.
    pub fn allows_all_of(&self, other: &Self) -> bool {
        other.writable.iter().all(|folder| self.encloses(folder))
            && other.sockets.iter().all(|socket| self.sockets.contains(socket))
            && (self.network || !other.network)
            && self.hidden.paths().all(|path| other.hidden.covers(path))
    }

    pub fn is_own(&self, real: &Path) -> bool {
        let opens = |own: &PathBuf| {
            self.enclosure_folders().any(|folder| real.starts_with(folder) && !own.starts_with(folder))
        };
        self.own.iter().any(|own| lies_in(real, own) && !opens(own))
    }

    /// The enclosure's folder and its temp folder.
    pub fn enclosure_folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.enclosure.iter().flat_map(|enclosure| [&enclosure.folder, &enclosure.temp])
    }

    /// Whether `real` is in the user's folder that the enclosure stands for, or holds that.
    pub fn touches_original(&self, real: &Path) -> bool {
        let original = self.enclosure.as_ref().and_then(|enclosure| enclosure.original_folder());
        original.is_some_and(|original| real.starts_with(original) || original.starts_with(real))
    }

    pub fn is_sealed(&self) -> bool {
        self.enclosure.as_ref().is_some_and(|enclosure| enclosure.sealed)
    }

    /// How a refusal ends.
    pub fn how_to_ask(&self) -> &'static str {
        if self.is_sealed() { SEALED } else { HOW_TO_ASK }
    }

    /// An objection in words. No setting adds a folder to an enclosure.
    pub fn reason(&self, objection: Objection) -> String {
        match (&self.enclosure, objection) {
            (Some(enclosure), Objection::Outside) => format!(
                "this session can change only {} and its temp folder {}",
                enclosure.folder.display(),
                enclosure.temp.display()
            ),
            _ => objection.reason().to_owned(),
        }
    }

    /// Why a tool may not change `real`.
    pub fn objection(&self, real: &Path) -> Option<Objection> {
        if self.is_own(real) {
            Some(Objection::Own)
        } else if self.hidden.covers(real) {
            Some(Objection::Hidden)
        } else if self.writable.is_empty() {
            Some(Objection::ReadOnly)
        } else if lies_in_any(real, &self.git_files) || git::is_run_by_git(real, self.home.as_deref()) {
            Some(Objection::Git)
        } else if lies_in_any(real, &self.start_up_files) {
            Some(Objection::StartUp)
        } else if self.encloses(real) {
            None
        } else {
            Some(Objection::Outside)
        }
    }

    /// What must stay read-only within the writable folders, beside what is hidden.
    pub fn read_only(&self) -> impl Iterator<Item = &PathBuf> {
        let all = self.own.iter().chain(&self.git_files).chain(&self.start_up_files);
        all.filter(|path| self.encloses(path))
    }

    /// What is hidden within the writable folders.
    pub fn hidden_within(&self) -> impl Iterator<Item = &PathBuf> {
        self.hidden.paths().filter(|path| self.encloses(path))
    }

    /// The folders above the read-only and the hidden paths. Renaming one would take a file out of its protection.
    pub fn pinned(&self) -> Vec<&Path> {
        let protected = self.read_only().chain(self.hidden_within()).filter(|path| disk::exists(path));
        let above = protected.flat_map(|path| path.ancestors().skip(1));
        let mut pinned: Vec<_> =
            above.filter(|folder| folder.parent().is_some_and(|parent| self.encloses(parent))).collect();
        pinned.sort();
        pinned.dedup();
        pinned
    }
}
