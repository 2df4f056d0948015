//! What a host is started with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dsh_abi::wire::Folders;
use etcetera::BaseStrategy;

use crate::files::resolve_path;

/// The host's flags, and the process-wide state that it passes to plugins as data.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A profile's name or file; by default, `default`.
    pub profile: Option<String>,
    /// Further layers, later winning.
    pub patches: Vec<String>,
    /// Single keys, as `ROW.KEY=VALUE`.
    pub sets: Vec<String>,
    /// The last layers, whose keys win over variables and single keys too.
    pub pins: Vec<String>,
    /// Whether to read bundled layers only, and of the others only what they forbid.
    pub safe: bool,
    /// The folder where the paths in these options start.
    pub base: PathBuf,
    /// The workspace; by default, `base`.
    pub cwd: Option<String>,
    /// The environment.
    pub variables: BTreeMap<String, String>,
    /// A `dsh` executable, which the host runs as a child to look into libraries.
    pub program: PathBuf,
    /// Whether this process is some other program, which takes the bundled files from `program`.
    pub foreign: bool,
    /// A folder for the libraries, in the place of a cache that cannot be written.
    pub spare_cache: Option<PathBuf>,
}

impl Options {
    /// This process's folder, environment and executable, and no flags.
    pub fn of_process() -> Result<Self> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        Ok(Self {
            // In a folder that has been deleted, only absolute paths work.
            base: std::env::current_dir().unwrap_or_default(),
            variables: std::env::vars_os().filter_map(text).collect(),
            program: std::env::current_exe().context("cannot tell where dsh is")?,
            ..Self::default()
        })
    }

    /// The same, with none of the layers and single keys that the flags add.
    pub(super) fn without_changes(&self) -> Self {
        Self { patches: Vec::new(), sets: Vec::new(), pins: Vec::new(), ..self.clone() }
    }

    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn home(&self) -> Option<&Path> {
        self.variable("HOME").or(self.variable("USERPROFILE")).map(Path::new)
    }

    pub(crate) fn path(&self, written: &str) -> PathBuf {
        resolve_path(written, &self.base, self.home())
    }

    pub(crate) fn workspace(&self) -> Result<PathBuf> {
        let written = self.cwd.as_deref().unwrap_or(".");
        ensure!(
            self.path(written).is_absolute() || std::env::current_dir().is_ok(),
            "the current folder no longer exists; change to another, or give --cwd an absolute path"
        );
        let path = dunce::canonicalize(self.path(written))
            .with_context(|| format!("cannot use the folder {written}"))?;
        ensure!(path.is_dir(), "{written} is not a folder");
        ensure!(path.to_str().is_some(), "the name of the folder {} is not UTF-8", path.display());
        Ok(path)
    }

    /// Variable `DSH_HOME`: One folder for your config and data, with the cache in its `cache/`.
    ///
    /// Variable `XDG_CONFIG_HOME`, `XDG_DATA_HOME`, `XDG_CACHE_HOME`: Where dsh's three folders are on Linux and
    /// macOS, unless `DSH_HOME` is set.
    ///
    /// Variable `DSH_CACHE_DIR`: Moves the cache alone. Use it if the cache's file system is mounted `noexec`.
    pub(crate) fn folders(&self) -> Result<Folders> {
        let mut folders = match self.variable("DSH_HOME").map(|home| self.path(home)) {
            Some(home) => Folders { config: home.clone(), cache: home.join("cache"), data: home },
            None => {
                let system =
                    etcetera::choose_base_strategy().context("there is no home folder; set DSH_HOME")?;
                let [config, data, cache] =
                    [system.config_dir(), system.data_dir(), system.cache_dir()].map(|path| path.join("dsh"));
                Folders { config, data, cache }
            }
        };
        if let Some(cache) = self.variable("DSH_CACHE_DIR") {
            folders.cache = self.path(cache);
        }
        for path in [&folders.config, &folders.data, &folders.cache] {
            ensure!(
                path.to_str().is_some(),
                "the name of the folder {} is not UTF-8; set DSH_HOME",
                path.display()
            );
        }
        Ok(folders)
    }
}
