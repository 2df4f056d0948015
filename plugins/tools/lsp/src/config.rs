//! The settings, and the servers that they and `servers.json` describe.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// Servers by name. For clangd, gopls, pyright, rust-analyzer and typescript, give only what differs. One of your
    /// own takes over its extensions.
    pub servers: BTreeMap<String, ServerConfig>,
    /// How long an edit waits for diagnostics, in milliseconds.
    pub wait_ms: u64,
    /// How long the first use of a server waits, and each call of the tool, in milliseconds.
    pub long_wait_ms: u64,
    /// How many problems one result lists.
    pub max_problems: usize,
    /// How many definitions or references one result lists.
    pub max_locations: usize,
    /// How often a server that has crashed or hung is started again in one session. After that, edits go without it.
    pub max_restarts: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            servers: BTreeMap::new(),
            wait_ms: 5000,
            long_wait_ms: 20_000,
            max_problems: 20,
            max_locations: 100,
            max_restarts: 3,
        }
    }
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerConfig {
    /// False turns it off.
    enabled: Option<bool>,
    /// The program and its arguments. It must speak the protocol on stdio.
    command: Option<Vec<String>>,
    /// The language's id for each file extension, as in `{ py = "python" }`.
    languages: Option<BTreeMap<String, String>>,
    /// Its `initializationOptions`.
    options: Option<Map<String, Value>>,
    /// What it gets when it asks for its configuration.
    settings: Option<Map<String, Value>>,
    /// Globs, from the session's folder, of files and folders whose change has it started anew.
    restart_on: Option<Vec<String>>,
    /// Whether it may change what commands may. By default only rust-analyzer and gopls may, for their builds.
    writes: Option<bool>,
}

/// One server, with nothing left open.
pub struct Spec {
    pub name: String,
    pub program: String,
    pub args: Vec<String>,
    languages: BTreeMap<String, String>,
    pub options: Map<String, Value>,
    pub settings: Value,
    pub restart_on: Vec<String>,
    pub writes: bool,
}

impl Spec {
    /// The enabled servers. The user's come first, so that they take over their extensions.
    pub fn all(configured: &BTreeMap<String, ServerConfig>) -> Result<Vec<Self>> {
        let mut bundled: BTreeMap<String, ServerConfig> = serde_json::from_str(include_str!("servers.json"))?;
        let mut specs = Vec::new();
        for (name, given) in configured {
            let defaults = bundled.remove(name).unwrap_or_default();
            if given.enabled != Some(false) {
                specs.push(
                    Self::new(name, given.clone(), defaults)
                        .with_context(|| format!("in `servers.{name}`"))?,
                );
            }
        }
        for (name, defaults) in bundled {
            specs.push(Self::new(&name, ServerConfig::default(), defaults)?);
        }
        Ok(specs)
    }

    fn new(name: &str, given: ServerConfig, defaults: ServerConfig) -> Result<Self> {
        let command = given.command.or(defaults.command).unwrap_or_default();
        let (program, args) = command.split_first().context("`command` must name a program")?;
        let languages = given.languages.or(defaults.languages).unwrap_or_default();
        ensure!(!languages.is_empty(), "`languages` must name a file extension");
        let without_dot =
            |(extension, id): (String, String)| (extension.trim_start_matches('.').to_owned(), id);
        let restart_on = given.restart_on.or(defaults.restart_on).unwrap_or_default();
        for pattern in &restart_on {
            glob::Pattern::new(pattern).with_context(|| format!("{pattern:?} of `restart_on` is no glob"))?;
        }
        let mut options = defaults.options.unwrap_or_default();
        options.extend(given.options.unwrap_or_default());
        Ok(Self {
            name: name.to_owned(),
            program: program.clone(),
            args: args.to_vec(),
            languages: languages.into_iter().map(without_dot).collect(),
            options,
            settings: given.settings.or(defaults.settings).unwrap_or_default().into(),
            restart_on,
            writes: given.writes.or(defaults.writes).unwrap_or(false),
        })
    }

    /// The id of the file's language, if it is one of this server's.
    pub fn language_of(&self, path: &Path) -> Option<&str> {
        self.languages.get(path.extension()?.to_str()?).map(String::as_str)
    }

    pub fn extensions(&self) -> Vec<String> {
        self.languages.keys().cloned().collect()
    }
}
