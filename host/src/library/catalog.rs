//! Finds plugins by name or by path, and remembers what it found.

use std::collections::HashMap;
use std::env::consts::DLL_EXTENSION;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use dsh_abi::manifest::Manifest;
use dsh_abi::wire::Folders;

use super::copies::Copies;
use super::{Plugin, bundled};
use crate::spelling::suggestion;

pub(crate) struct Catalog {
    /// The folder of the bundled profiles.
    pub profiles: PathBuf,
    bundled: Vec<Plugin>,
    /// The user's `plugins` folder.
    installed: PathBuf,
    copies: Copies,
    seen: HashMap<PathBuf, Result<Vec<Plugin>, String>>,
}

impl Catalog {
    pub fn new(folders: &Folders, program: &Path) -> Result<Self> {
        let copies = Copies { folder: folders.cache.join("libraries"), program: program.to_owned() };
        let found = bundled::find(&copies)?;
        let named = |(file, manifests): (PathBuf, Vec<Manifest>)| {
            plugins(&file, &file.display().to_string(), manifests)
        };
        let bundled = found.libraries.into_iter().flat_map(named).collect();
        Ok(Self {
            profiles: found.profiles,
            bundled,
            installed: folders.data.join("plugins"),
            copies,
            seen: HashMap::new(),
        })
    }

    /// Makes the next look-ups see the files as they are then.
    pub fn forget(&mut self, plugin: Option<&Plugin>) {
        let stale = |found: &Vec<Plugin>| plugin.is_some_and(|plugin| found.contains(plugin));
        self.seen.retain(|_, found| found.as_ref().is_ok_and(|found| !stale(found)));
    }

    /// A bundled plugin or, failing that, one in the user's folder.
    pub fn by_name(&mut self, name: &str) -> Result<Plugin, String> {
        if let Some(plugin) = self.bundled.iter().find(|plugin| plugin.manifest.name == name) {
            return Ok(plugin.clone());
        }
        let mut files: Vec<_> =
            fs::read_dir(&self.installed).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        files.retain(|file| file.extension().is_some_and(|extension| extension == DLL_EXTENSION));
        files.sort();
        let (mut known, mut broken) = (self.bundled.clone(), String::new());
        for file in files {
            match self.library(&file, &file.display().to_string()) {
                Ok(plugins) => known.extend(plugins),
                Err(reason) => broken += &format!(" ({reason})"),
            }
        }
        let names = || known.iter().map(|plugin| plugin.manifest.name.as_str());
        let found = known.iter().find(|plugin| plugin.manifest.name == name).cloned();
        found.ok_or_else(|| format!("there is no plugin `{name}`{broken}{}", suggestion(name, names())))
    }

    /// The plugin `name` of a library, or its only one.
    pub fn by_path(&mut self, file: &Path, shown: &str, name: Option<&str>) -> Result<Plugin, String> {
        let plugins = self.library(file, shown)?;
        let mut fitting =
            plugins.iter().filter(|plugin| name.is_none_or(|name| plugin.manifest.name == name));
        if let (Some(plugin), None) = (fitting.next(), fitting.next()) {
            return Ok(plugin.clone());
        }
        let names: Vec<_> = plugins.iter().map(|plugin| plugin.manifest.name.as_str()).collect();
        Err(format!(
            "{shown} has the plugins {}; choose one as in \"{shown}#{}\"",
            names.join(", "),
            names[0]
        ))
    }

    fn library(&mut self, source: &Path, shown: &str) -> Result<Vec<Plugin>, String> {
        let read = || match self.copies.get(source) {
            Ok((file, manifests)) => Ok(plugins(&file, shown, manifests)),
            Err(error) => Err(format!("{shown}: {error:#}")),
        };
        self.seen.entry(source.to_owned()).or_insert_with(read).clone()
    }
}

fn plugins(file: &Path, shown: &str, manifests: Vec<Manifest>) -> Vec<Plugin> {
    let plugin = |manifest: Manifest| Plugin {
        manifest: Arc::new(manifest),
        file: file.to_owned(),
        shown: shown.to_owned(),
    };
    manifests.into_iter().map(plugin).collect()
}
