//! Folders in dsh's cache that commands may write to: a workspace's caches, and a private temp folder.
//!
//! A cache holds code that is run later. So commands get caches of their workspace's own, and can poison
//! neither the user's nor another project's.

mod pnpm;
mod seed;
mod trim;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use dsh_child::variables::Variables;
use dsh_lock::private_folder;
use dsh_sdk::{Host, blocking};
use sha2::{Digest, Sha256};

use self::seed::Sources;
use crate::disk::{self, Inode};
use crate::fence::Fence;
use crate::files::walk::Cancel;
use crate::observations;
use crate::processes::Launch;
use crate::resolve::real;

const WORKSPACES: &str = "workspaces";
const TEMP: &str = "temp";
/// The folder of the caches that an enclosure keeps in its own temp folder.
const IN_TEMP: &str = ".caches";
/// A cache is measured after a command, but no more often than this many times what that takes.
const MEASURE_PAUSE_FACTOR: u32 = 50;
const MIN_MEASURE_PAUSE: Duration = Duration::from_millis(200);

/// A variable that moves a cache.
struct Redirect {
    variable: &'static str,
    /// Where the cache is without it, from the home folder.
    usual: &'static str,
    /// Its folder among the workspace's.
    folder: &'static str,
    /// Whether its tool can build from the user's own without writing there. With no network, that
    /// is better than an empty one.
    serves_read_only: bool,
}

const fn cache(variable: &'static str, usual: &'static str, folder: &'static str) -> Redirect {
    Redirect { variable, usual, folder, serves_read_only: false }
}

const fn store(variable: &'static str, usual: &'static str, folder: &'static str) -> Redirect {
    Redirect { variable, usual, folder, serves_read_only: true }
}

const REDIRECTS: [Redirect; 15] = [
    cache("XDG_CACHE_HOME", ".cache", "xdg"),
    cache("npm_config_cache", ".npm", "npm"),
    cache("PNPM_HOME", ".local/share/pnpm", "pnpm"),
    cache("YARN_CACHE_FOLDER", ".cache/yarn", "yarn"),
    cache("YARN_GLOBAL_FOLDER", ".yarn/berry", "yarn-global"),
    cache("BUN_INSTALL_CACHE_DIR", ".bun/install/cache", "bun"),
    cache("PIP_CACHE_DIR", ".cache/pip", "pip"),
    cache("UV_CACHE_DIR", ".cache/uv", "uv"),
    cache("UV_TOOL_DIR", ".local/share/uv/tools", "uv-tools"),
    cache("GOCACHE", ".cache/go-build", "go-build"),
    cache("CCACHE_DIR", ".cache/ccache", "ccache"),
    store("DENO_DIR", ".cache/deno", "deno"),
    store("GOPATH", "go", "go"),
    store("GOMODCACHE", "go/pkg/mod", "go/pkg/mod"),
    store("CARGO_HOME", ".cargo", "cargo"),
];

pub struct Caches {
    /// dsh's cache folder.
    root: PathBuf,
    /// Keeps this instance's temp folders apart from those of another dsh.
    instance: String,
    max_bytes: u64,
    /// For each cache that has been seeded, the `Cargo.lock` that it was seeded for.
    seeded: RefCell<HashMap<PathBuf, Option<Inode>>>,
    /// None while a cache is being measured.
    next_measure: Cell<Option<Instant>>,
}

/// Keeps a workspace's caches from being trimmed, by this dsh or another.
pub struct InUse {
    lock: Option<File>,
    _pnpm: Option<pnpm::Switch>,
}

impl InUse {
    pub fn needs_trimming(&self) -> bool {
        self.lock.is_some()
    }
}

impl Caches {
    pub fn new(root: PathBuf, max_megabytes: u64) -> Self {
        Self {
            root,
            instance: format!("{:08x}", fastrand::u32(..)),
            max_bytes: max_megabytes.saturating_mul(1_000_000),
            seeded: RefCell::default(),
            next_measure: Cell::new(Some(Instant::now())),
        }
    }

    /// The folder of this instance's temporary files.
    pub fn temp_root(&self) -> PathBuf {
        self.root.join(TEMP).join(&self.instance)
    }

    /// The folder of a workspace's caches. It need not exist.
    pub fn of_workspace(&self, workspace: &Path) -> PathBuf {
        self.root.join(WORKSPACES).join(short_hash(real(workspace).as_os_str().as_encoded_bytes()))
    }

    /// The temp folder of a read-only session. It need not exist.
    pub fn temp_of_session(&self, session: Option<&str>) -> PathBuf {
        self.temp_root().join(&short_hash(session.unwrap_or_default().as_bytes())[..8])
    }

    /// Points the command at the fence's private folder, but for the variables that its caller has `set`.
    pub async fn prepare(
        &self,
        launch: &mut Launch,
        set: &Variables,
        fence: &Arc<Fence>,
    ) -> Result<Option<InUse>> {
        let Some(mut folder) = fence.private.clone() else { return Ok(None) };
        let is_in_temp = fence.enclosure.as_ref().is_some_and(|enclosure| enclosure.temp == folder);
        if is_in_temp {
            folder.push(IN_TEMP);
        }
        let writes = !fence.writable.is_empty();
        let sources = Sources::new(&launch.variables, fence.home.as_deref());
        let pnpm_home = pnpm::home(&launch.variables, fence.home.as_deref());
        for redirect in REDIRECTS.iter().filter(|redirect| !set.contains_key(redirect.variable)) {
            let keeps_users = redirect.serves_read_only && !(writes && fence.network);
            if !keeps_users && !is_writable(redirect, &launch.variables, fence) {
                // npm reads its variables in any case of letters.
                launch.variables.retain(|name, _| !name.eq_ignore_ascii_case(redirect.variable));
                launch
                    .variables
                    .insert(redirect.variable.to_owned(), folder.join(redirect.folder).display().to_string());
            }
        }
        // Hard links cannot lead from the cache into the workspace, and uv would warn of that each time.
        launch.variables.entry("UV_LINK_MODE".to_owned()).or_insert_with(|| "copy".to_owned());
        // Seatbelt tells a command's own sockets by their folder, so they must not be in the shared one.
        if fence.enclosure.is_none() && (!writes || cfg!(target_os = "macos")) {
            launch.variables.insert("TMPDIR".to_owned(), folder.display().to_string());
        }

        // Copying a project's crates takes a moment, so that waits until a command names cargo.
        let names_cargo =
            launch.program.ends_with("cargo") || launch.args.iter().any(|word| word.contains("cargo"));
        let lock_file = if names_cargo && writes { seed::cargo_lock(&launch.cwd) } else { None };
        let lock_inode = lock_file.as_deref().and_then(Inode::at);
        let seeded_for = self.seeded.borrow().get(&folder).copied();
        let needs_seeds = seeded_for.is_none_or(|seeded| lock_inode.is_some() && seeded != lock_inode);

        let pnpm_homes = pnpm_home.zip(pnpm::home(&launch.variables, None));
        let pnpm_homes = pnpm_homes.filter(|(users, own)| writes && users != own && pnpm::uses_store(launch));

        // Caches in a temp folder go with it, so they are never trimmed.
        let lock = if is_in_temp { None } else { Some(trim::open_lock(&folder)?) };
        if !needs_seeds
            && pnpm_homes.is_none()
            && lock.as_ref().is_none_or(|lock| lock.try_lock_shared().is_ok())
            && folder.join(seed::MARK).exists()
        {
            return Ok(Some(InUse { lock, _pnpm: None }));
        }
        self.seeded.borrow_mut().insert(folder.clone(), lock_inode);
        let workspace = fence.workspace.clone();
        let projects = fence.projects.clone();
        blocking(move || {
            if let Some(lock) = &lock {
                lock.lock_shared()?;
                lock.set_modified(std::time::SystemTime::now())?;
            }
            sources.seed(&folder, &workspace, lock_file.as_deref());
            let pnpm = pnpm_homes.map(|(users, own)| pnpm::Switch::new(projects, users, own));
            Ok(Some(InUse { lock, _pnpm: pnpm }))
        })
        .await
    }

    /// Forgets the caches in an enclosure's temp folder.
    pub fn release(&self, temp: &Path) {
        self.seeded.borrow_mut().remove(&temp.join(IN_TEMP));
    }

    pub fn is_trim_due(&self) -> bool {
        self.next_measure.get().is_some_and(|next| Instant::now() >= next)
    }

    /// Brings a workspace's caches back within their bound, and removes what has not been used for long.
    pub async fn trim(&self, folder: PathBuf) {
        if !self.is_trim_due() {
            return;
        }
        self.next_measure.set(None);
        let began = Instant::now();
        let root = self.root.clone();
        let max_bytes = self.max_bytes;
        let (cancel, _on_drop) = Cancel::new();
        let trimmed = blocking(move || {
            trim::to_size(&folder, max_bytes, &cancel)?;
            trim::remove_expired(&root, &cancel);
            Ok(())
        });
        if let Err(error) = trimmed.await {
            tracing::warn!("the workspace's caches could not be trimmed: {error:#}");
        }
        let pause = (began.elapsed() * MEASURE_PAUSE_FACTOR).max(MIN_MEASURE_PAUSE);
        self.next_measure.set(Some(Instant::now() + pause));
    }

    /// Has the temp folders removed when the plugin stops, after the commands have ended.
    pub fn clean_up_at_stop(&self, host: &Host) {
        let folder = self.temp_root();
        host.on_stop(async move {
            if folder.exists() {
                let _ = blocking(move || Ok(trim::remove_all(&folder)?)).await;
            }
        });
    }
}

/// Makes the folder if it is not there, and gives its real path.
pub fn make(folder: &Path) -> io::Result<PathBuf> {
    if let Some(real) = disk::canonicalize(folder) {
        return Ok(real);
    }
    observations::skip();
    private_folder(folder)?;
    folder.canonicalize()
}

fn short_hash(bytes: &[u8]) -> String {
    format!("{:.16x}", Sha256::digest(bytes))
}

/// Whether the user has made the tool's own cache writable, and so wants it used.
fn is_writable(redirect: &Redirect, variables: &Variables, fence: &Fence) -> bool {
    let named = variables.get(redirect.variable).map(Path::new).filter(|path| path.is_absolute());
    let Some(usual) = named.map(real).or_else(|| Some(fence.home.as_ref()?.join(redirect.usual))) else {
        return false;
    };
    fence.encloses(&usual) || redirect.variable == "CARGO_HOME" && fence.encloses(&usual.join("registry"))
}
