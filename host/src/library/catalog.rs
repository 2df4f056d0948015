//! Finds plugins by name or by path, and remembers what it found.

use std::collections::HashMap;
use std::env::consts::DLL_EXTENSION;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use dsh_abi::wire::Folders;

use super::copies::{Copies, Copy};
use super::marker::Marker;
use super::supply::Supply;
use super::{Description, Digests, MANIFEST_FILE, Plugin, bundled, lookup, program};
use crate::config::Options;
use crate::isolation::{JAIL_PLUGIN, Jailer};
use crate::spelling::suggestion;
use crate::watch::Watch;

#[derive(Clone)]
pub(crate) struct Catalog {
    /// The folder of the bundled profiles.
    pub profiles: PathBuf,
    copies: Copies,
    pub jailer: Jailer,
    /// Libraries that are being tried, and hide those of the user's folder.
    pub drafts: Vec<PathBuf>,
    bundled: Vec<Plugin>,
    /// The user's `plugins` folder.
    installed: PathBuf,
    watch: Watch,
    seen: HashMap<PathBuf, Result<Vec<Plugin>, String>>,
}

impl Catalog {
    pub fn new(folders: &Folders, options: &Options, watch: Watch) -> Result<Self> {
        let cache = options.spare_cache.as_ref().unwrap_or(&folders.cache);
        let copies = Copies { folder: cache.join("libraries"), program: options.program.clone() };
        if !options.foreign && bundled::is_packed(&copies) {
            // A child unpacks, so that the libraries' bytes never enter this process's memory. If it fails, the
            // look-up below does the work or says why not.
            let _ = lookup::ask(&copies);
        }
        let bundled::Bundled { profiles, libraries } =
            if options.foreign { lookup::ask(&copies)? } else { bundled::find(&copies)? };
        let bundled = libraries.into_iter().flat_map(|copy| {
            let file = copy.file.clone();
            plugins(copy, &file, &file.display().to_string())
        });
        let bundled: Vec<_> = bundled.map(|plugin| Plugin { bundled: true, ..plugin }).collect();
        let helper = bundled.iter().find(|plugin| plugin.summary.name == JAIL_PLUGIN).cloned();
        Ok(Self {
            jailer: Jailer { dsh: options.program.clone(), helper, backend: String::new() },
            profiles,
            copies,
            drafts: Vec::new(),
            bundled,
            installed: folders.data.join("plugins"),
            watch,
            seen: HashMap::new(),
        })
    }

    /// Makes the next look-up see a library as it is then, unless `keep` says otherwise of its path
    /// and of whether it loaded.
    pub fn retain(&mut self, keep: &dyn Fn(&Path, bool) -> bool) {
        self.seen.retain(|source, found| keep(source, found.is_ok()));
    }

    pub fn bundled_names(&self) -> Vec<String> {
        self.bundled.iter().map(|plugin| plugin.summary.name.clone()).collect()
    }

    pub fn bundled_plugins(&self) -> &[Plugin] {
        &self.bundled
    }

    /// Its records are kept in the cache, beside the libraries' copies.
    pub fn digests(&self) -> Digests {
        Digests::new(self.copies.folder.with_file_name("digests"))
    }

    pub fn bundled_plugin(&self, name: &str) -> Option<&Plugin> {
        self.bundled.iter().find(|plugin| plugin.summary.name == name)
    }

    /// Makes the bundled profiles again if they were deleted. They come from where the bundled libraries do.
    pub fn restore_profiles(&self) -> Result<()> {
        match self.bundled.first().and_then(|plugin| plugin.supply.as_deref()) {
            // A debug build reads the checkout's profiles.
            None | Some(Supply::Original(_)) => Ok(()),
            Some(supply) => supply.restore(&self.profiles.join("default.toml")),
        }
    }

    /// A bundled plugin or, failing that, one in the user's folder.
    pub fn by_name(&mut self, name: &str) -> Result<Plugin, String> {
        if let Some(plugin) = self.bundled_plugin(name) {
            return Ok(plugin.clone());
        }
        let (known, broken) = self.named();
        let names = || known.iter().map(|plugin| plugin.summary.name.as_str());
        let found = known.iter().find(|plugin| plugin.summary.name == name).cloned();
        found.ok_or_else(|| format!("there is no plugin `{name}`{broken}{}", suggestion(name, names())))
    }

    /// The plugins that a name can lead to, the winning ones first, and a clause for each library that is broken.
    pub fn named(&mut self) -> (Vec<Plugin>, String) {
        self.watch.note(&self.installed);
        let mut files: Vec<_> =
            fs::read_dir(&self.installed).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        // A hidden folder is one that an install is still filling.
        let is_hidden =
            |file: &Path| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_program = |file: &Path| file.join(MANIFEST_FILE).exists() && !is_hidden(file);
        files.retain(|file| {
            file.extension().is_some_and(|extension| extension == DLL_EXTENSION) || is_program(file)
        });
        files.sort();
        let mut known = self.bundled.clone();
        let mut broken = String::new();
        for file in self.drafts.clone().into_iter().chain(files) {
            match self.library(&file, &file.display().to_string()) {
                Ok(plugins) => known.extend(plugins),
                Err(reason) => broken += &format!(" ({reason})"),
            }
        }
        (known, broken)
    }

    /// The plugin `name` of a library, or its only one.
    pub fn by_path(&mut self, file: &Path, shown: &str, name: Option<&str>) -> Result<Plugin, String> {
        let plugins = self.library(file, shown)?;
        let mut fitting = plugins.iter().filter(|plugin| name.is_none_or(|name| plugin.summary.name == name));
        if let (Some(plugin), None) = (fitting.next(), fitting.next()) {
            return Ok(plugin.clone());
        }
        let names: Vec<_> = plugins.iter().map(|plugin| plugin.summary.name.as_str()).collect();
        Err(format!(
            "{shown} has the plugins {}; choose one as in \"{shown}#{}\"",
            names.join(", "),
            names[0]
        ))
    }

    fn library(&mut self, source: &Path, shown: &str) -> Result<Vec<Plugin>, String> {
        if !self.seen.contains_key(source) {
            let found = self.read(source, shown, false, &self.watch);
            self.seen.insert(source.to_owned(), found.map_err(|error| format!("{shown}: {error:#}")));
        }
        self.seen[source].clone()
    }

    /// The plugins of a library or of a program's folder, as they are now. A library that is `sandboxed`, or is
    /// marked so, is loaded only inside a sandbox.
    pub fn read(&self, source: &Path, shown: &str, sandboxed: bool, watch: &Watch) -> Result<Vec<Plugin>> {
        watch.note(source);
        if source.is_dir() {
            return Ok(vec![Plugin { shown: shown.to_owned(), ..program::read(source, watch)? }]);
        }
        let marker = Marker::beside(source)?;
        let prefers_sandbox = sandboxed || marker.is_some();
        let copy = self.copies.get(source, Some(&self.jailer).filter(|_| prefers_sandbox))?;
        let check = |plugin: Plugin| {
            marker.iter().try_for_each(|marker| marker.check(&plugin))?;
            Ok(Plugin { prefers_sandbox, ..plugin })
        };
        plugins(copy, source, shown).into_iter().map(check).collect()
    }
}

fn plugins(copy: Copy, source: &Path, shown: &str) -> Vec<Plugin> {
    let plugin = |description: Arc<Description>| Plugin {
        summary: Arc::clone(&description.summary),
        description,
        file: copy.file.clone(),
        _lease: copy.lease.clone(),
        supply: Some(Arc::clone(&copy.supply)),
        source: source.to_owned(),
        shown: shown.to_owned(),
        ..Plugin::default()
    };
    copy.manifests.into_iter().map(plugin).collect()
}
