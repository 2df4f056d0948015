//! Gathers all that configures a host: its layers, its `.env` files and its single keys.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use dsh_abi::control::HOST_SERVICE;
use dsh_abi::wire::Folders;
use indexmap::IndexMap;

use super::amend::Overrides;
use super::layer::{HOST_SCHEMA, Layer, ROW_SCHEMA, read_value, unquoted};
use super::node::{Node, Origin, Source};
use super::schema::property;
use super::stack::{Salvaged, Stack, is_path};
use super::texts::Texts;
use super::trust::{CONFIG, DOTENV, Snapshot, Snapshots, enclosing_root, trust_command};
use super::{Options, dotenv};

use crate::library::Catalog;

/// A host's configuration as it was read, ready to [boot](crate::Host::boot).
#[derive(Clone)]
pub struct Profile {
    pub(crate) options: Options,
    pub(crate) workspace: PathBuf,
    /// The root of the repository, if the workspace is a subfolder of one.
    pub(super) root: Option<PathBuf>,
    pub(super) folders: Folders,
    pub(super) layers: Vec<Layer>,
    /// How many of the layers, at their end, come from `--pin`.
    pub(super) pinned_layers: usize,
    /// What plugins have asked for, by row. It lies over all other layers.
    pub(super) overrides: IndexMap<String, Overrides>,
    /// The winning one first.
    pub(super) file_variables: Vec<FileVariable>,
    /// Each `--set` of a config key, which can be read only once the row's schema is known.
    pub(super) config_keys: Vec<ConfigKey>,
    pub(crate) catalog: Catalog,
    /// The bound flags that were given, with their values.
    pub(crate) flags: Vec<(String, String)>,
    /// The chosen command. Rows of other commands stay off.
    pub(crate) command: Option<String>,
    /// The one row that runs, for a standalone command.
    pub(crate) alone: Option<String>,
    /// Whether rows are started only to see how they fare, so that no third party's may crash the host.
    pub(super) surveying: bool,
    /// Whether even the user's restrictions are left out, so that nothing of theirs can stop the boot.
    pub(super) bare: bool,
    /// Whether each row's config gets its defaults, also where the plugin would fill them in itself.
    pub(super) shows_defaults: bool,
    /// The folder whose config is read as it is now, to check an edit of it. Such a profile never boots.
    pub(super) reads_untrusted: Option<PathBuf>,
    /// What stands for the workspace's snapshot, while one is being taken. Such a profile never boots.
    pub(super) draft_snapshot: Option<Arc<Snapshot>>,
    /// When it was first loaded, in milliseconds since 1970.
    pub(super) loaded_at: u64,
    pub(super) texts: Texts,
    pub(super) snapshots: Snapshots,
    pub(super) warnings: Vec<String>,
}

#[derive(Clone)]
pub(super) struct FileVariable {
    pub name: String,
    pub value: String,
    pub origin: Origin,
    pub trusted: bool,
}

#[derive(Clone)]
pub(super) struct ConfigKey {
    pub row: String,
    pub key: String,
    pub text: String,
    pub origin: Origin,
}

impl Profile {
    /// Reads the files that `options` lead to. It runs no plugin code in this process.
    pub fn load(options: Options) -> Result<Self> {
        Self::load_with(options, false, None)
    }

    /// The profile as it would be if `draft` were trusted.
    pub(super) fn load_with_draft(options: Options, draft: Arc<Snapshot>) -> Result<Self> {
        Self::load_with(options, false, Some(draft))
    }

    /// The bundled profile alone, for a standalone command that is to mend the user's.
    pub(crate) fn load_bare(asked: &Options) -> Result<Self> {
        let options = Options { safe: true, profile: None, ..asked.without_changes() };
        Self::load_with(options, true, None)
    }

    fn load_with(options: Options, bare: bool, draft_snapshot: Option<Arc<Snapshot>>) -> Result<Self> {
        let folders = options.folders()?;
        let workspace = options.workspace()?;
        let texts = Texts::default();
        let mut profile = Self {
            catalog: Catalog::new(&folders, &options, texts.watch.clone())?,
            layers: Vec::new(),
            pinned_layers: 0,
            overrides: IndexMap::new(),
            file_variables: Vec::new(),
            config_keys: Vec::new(),
            flags: Vec::new(),
            command: None,
            alone: None,
            surveying: false,
            bare,
            shows_defaults: false,
            reads_untrusted: None,
            draft_snapshot,
            loaded_at: UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64),
            snapshots: Snapshots::default(),
            root: enclosing_root(&workspace, options.home()),
            warnings: Vec::new(),
            options,
            workspace,
            folders,
            texts,
        };
        profile.read().map(|()| profile)
    }

    pub(super) fn read(&mut self) -> Result<()> {
        self.file_variables.clear();
        self.config_keys.clear();
        self.warnings.clear();
        let watch = &self.texts.watch;
        let loaded = match &self.draft_snapshot {
            Some(draft) => Snapshots::with_draft(&self.folders, draft, self.root.as_deref()),
            None => Snapshots::load(&self.folders, &self.workspace, self.root.as_deref(), watch),
        };
        let loaded = match loaded {
            Err(error) if self.options.safe => Err(format!("{error:#}")),
            loaded => Ok(loaded?),
        };
        let snapshots = loaded.clone().unwrap_or_default();
        snapshots.originals().for_each(|path| watch.note(path));
        self.project_folders().for_each(|folder| watch.note(&folder.join(CONFIG)));
        self.snapshots = if self.options.safe { Snapshots::default() } else { snapshots.clone() };
        self.warn_of_ignored_files(&snapshots);
        self.read_layers()?;
        self.read_dotenvs(&snapshots);
        let mut settings = Vec::new();
        for setting in self.options.sets.clone() {
            settings.push(self.read_setting(&setting)?);
        }
        if self.options.safe && !self.bare {
            self.keep_restrictions(loaded)?;
        }
        self.layers.extend(settings);
        self.read_pins()
    }

    fn read_pins(&mut self) -> Result<()> {
        let folders = self.profile_folders();
        let mut stack = Stack::new(&folders, self.options.home(), &self.texts);
        for written in &self.options.pins {
            stack.push_file(self.given_file(written))?;
        }
        self.pinned_layers = stack.layers.len();
        self.layers.extend(stack.layers);
        Ok(())
    }

    /// Whether the row's config table is that of a `--pin`.
    pub(super) fn has_pinned_config(&self, id: &str) -> bool {
        let pinned = self.layers.iter().rev().take(self.pinned_layers);
        pinned.flat_map(Layer::rows).any(|(row, fields)| row == id && fields.get("config").is_some())
    }

    /// A file that a flag names.
    fn given_file(&self, written: &str) -> Source {
        Source { shown: written.to_owned(), path: self.options.path(written), snapshot: None }
    }

    /// The copy that the user has trusted of a file of the workspace, or else of its repository's root.
    pub(crate) fn trusted(&self, file: &Path) -> Option<PathBuf> {
        self.snapshots.copy(file)
    }

    /// Whether a change of this file counts at the next `dsh trust`, and not at a reload.
    pub(crate) fn counts_by_trust(&self, file: &Path) -> bool {
        self.snapshots.originals().any(|original| original == file)
            || self.project_folders().any(|folder| folder.join(CONFIG) == file)
    }

    /// The folders whose files count once they are trusted, in the order of their layers.
    pub(super) fn project_folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.root.iter().chain([&self.workspace])
    }

    /// Whether a file that a manifest `trusts` is there, so that its plugin must read it or say that it does not.
    pub(super) fn has_project_file(&self, file: &str) -> bool {
        // The root's `.env` is passed over in silence until it is trusted.
        let is_in_root = || file != DOTENV && self.root.iter().any(|root| root.join(file).exists());
        self.workspace.join(file).exists() || self.trusted(Path::new(file)).is_some() || is_in_root()
    }

    /// The folders that only the user and dsh write.
    pub(crate) fn own_folders(&self) -> [PathBuf; 3] {
        let Folders { config, data, cache } = self.folders.clone();
        [config, data, cache]
    }

    pub(super) fn user_config(&self) -> PathBuf {
        self.folders.config.join("config.toml")
    }

    fn warn_of_ignored_files(&mut self, snapshots: &Snapshots) {
        if self.options.safe && self.user_config().is_file() {
            let file = self.user_config();
            self.warnings.push(format!("--safe ignores {}, but for what it forbids", file.display()));
        }
        let warnings: Vec<_> =
            self.project_folders().filter_map(|folder| self.trust_warning(folder, snapshots)).collect();
        self.warnings.extend(warnings);
    }

    fn trust_warning(&self, folder: &Path, snapshots: &Snapshots) -> Option<String> {
        let place = if folder == self.workspace { "this workspace" } else { "the repository's root" };
        let command = trust_command(folder, &self.workspace);
        let config = folder.join(CONFIG);
        match snapshots.of(folder).map(|snapshot| snapshot.changed()) {
            Some(changed) if !changed.is_empty() => Some(format!(
                "{} changed since {place} was trusted; the trusted state stays in force until you run `{command}`",
                changed.join(", ")
            )),
            None if config.is_file() && config != self.user_config() && !self.options.safe => Some(format!(
                "{CONFIG} is ignored, because {place} is not trusted; read it, then run `{command}`"
            )),
            _ => None,
        }
    }

    /// Where profiles and bundles are looked up: the user's folder, and the bundled one.
    pub(super) fn profile_folders(&self) -> [PathBuf; 2] {
        [self.folders.config.join("profiles"), self.catalog.profiles.clone()]
    }

    /// The user's config, and the trusted ones of the repository's root and the workspace, where they exist.
    pub(super) fn config_files(&self, snapshots: &Snapshots) -> Vec<Source> {
        let mut files = Vec::new();
        if self.texts.has(&self.user_config()) {
            files.push(Source::plain(self.user_config()));
        }
        for folder in self.project_folders() {
            // The dump shows this path, so on Windows it must not mix two separators.
            let path: PathBuf = folder.join(CONFIG).components().collect();
            if path == self.user_config() {
                continue;
            }
            if self.reads_untrusted.as_ref() == Some(folder) && self.texts.has(&path) {
                files.push(Source::plain(path));
            } else if let Some(snapshot) = snapshots.of(folder).filter(|snapshot| snapshot.has(&path)) {
                files.push(Source { snapshot: Some(Arc::clone(snapshot)), ..Source::plain(path) });
            }
        }
        files
    }

    fn read_layers(&mut self) -> Result<()> {
        let options = &self.options;
        let folders = self.profile_folders();
        let folders = if options.safe { &folders[1..] } else { &folders[..] };
        let mut stack = Stack::new(folders, options.home(), &self.texts);
        ensure!(
            !options.safe || !options.profile.as_deref().is_some_and(is_path) && options.patches.is_empty(),
            "--safe reads only bundled files, so it goes with neither --patch nor a profile's path"
        );
        for file in self.layer_files(&stack) {
            stack.push_file(file?)?;
        }
        self.layers = stack.layers;
        Ok(())
    }

    /// The layers, as far as they are sound.
    pub(super) fn salvage(&self) -> Salvaged {
        let folders = self.profile_folders();
        let stack = Stack::new(&folders, self.options.home(), &self.texts);
        let files = self.layer_files(&stack);
        stack.salvage(files)
    }

    /// The profile, the config files and the patches, in order.
    fn layer_files(&self, stack: &Stack) -> Vec<Result<Source>> {
        let options = &self.options;
        let profile = options.profile.as_deref().unwrap_or("default");
        let mut files =
            vec![if is_path(profile) { Ok(self.given_file(profile)) } else { stack.named(profile) }];
        if !options.safe {
            files.extend(self.config_files(&self.snapshots).into_iter().map(Ok));
        }
        files.extend(options.patches.iter().map(|patch| Ok(self.given_file(patch))));
        files
    }

    pub(super) fn read_dotenvs(&mut self, snapshots: &Snapshots) {
        let users = self.folders.config.join(DOTENV);
        for folder in [self.workspace.clone()].into_iter().chain(self.root.clone()) {
            let path = folder.join(DOTENV);
            match snapshots.of(&folder) {
                _ if path == users => {}
                Some(snapshot) => {
                    snapshot.locate(&path).into_iter().for_each(|copy| self.read_dotenv(&path, &copy, true))
                }
                None if folder == self.workspace => self.read_dotenv(&path, &path, false),
                None => {}
            }
        }
        self.read_dotenv(&users, &users, true);
    }

    /// A project's `.env` is not written for dsh, so nothing in one stops a boot.
    fn read_dotenv(&mut self, path: &Path, file: &Path, trusted: bool) {
        // A folder of that name is usually a Python environment, and reading a pipe could take for ever.
        if file.exists() && !file.is_file() {
            return;
        }
        let text = match self.texts.get(file).transpose() {
            Some(Ok(text)) => text,
            Some(Err(error)) => {
                return self.warnings.push(format!("{} is ignored: {error:#}", path.display()));
            }
            None => return,
        };
        let source = Arc::new(Source::plain(path.to_owned()));
        let (assignments, bad_lines) = dotenv::parse(&text);
        if let [first, more @ ..] = &bad_lines[..] {
            let more = if more.is_empty() { String::new() } else { format!(" (so are {} more)", more.len()) };
            let problem = "this line is ignored, because it is not NAME=VALUE with plain, closed quotes";
            self.warnings.push(format!("{}:{first}: {problem}{more}", source.shown));
        }
        let set = assignments.into_iter().rev().filter(|assignment| !assignment.value.is_empty());
        self.file_variables.extend(set.map(|dotenv::Assignment { name, value, line }| FileVariable {
            name,
            value,
            origin: Origin::Line(Arc::clone(&source), line),
            trusted,
        }));
    }

    /// `ROW.KEY=VALUE`, where the key is one of a row's fields, or else of its config.
    fn read_setting(&mut self, setting: &str) -> Result<Layer> {
        let (key, text) =
            setting.split_once('=').context("--set takes ROW.KEY=VALUE, and this one has no `=`")?;
        let origin = Origin::Named(format!("--set {}", key.trim()));
        let path: Vec<_> = key.split('.').map(str::trim).collect();
        let path = path.strip_prefix(&["plugins"]).filter(|rest| rest.len() > 1).unwrap_or(&path);
        ensure!(
            path.len() > 1 && !path.contains(&""),
            "{origin}: the form is ROW.KEY=VALUE, as in loop.max_steps=9"
        );
        ensure!(path.len() <= 64, "{origin}: the key is nested too deeply");
        let text = &unquoted(text);

        let mut root = Node::empty(origin.clone());
        match path {
            [HOST_SERVICE, rest @ ..] => {
                root.set(path, read_value(text, property(&HOST_SCHEMA, rest), &origin))
            }
            [row, field] if !property(&ROW_SCHEMA, &[field]).is_null() => {
                root.set(
                    &["plugins", row, field],
                    read_value(text, property(&ROW_SCHEMA, &[field]), &origin),
                );
            }
            [row, "config", keys @ ..] | [row, keys @ ..] => {
                self.config_keys.push(ConfigKey {
                    row: (*row).to_owned(),
                    key: keys.join("."),
                    text: text.to_owned(),
                    origin,
                });
            }
            [] => {}
        }
        Layer::new(root)
    }
}
