//! A value that is in force, and whether the page can change it.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::refusal;
use crate::api::Reply;
use crate::app::App;
use crate::env_file;

#[derive(Clone, Serialize)]
pub struct Setting {
    /// None for a secret.
    pub value: Option<String>,
    /// `default`, a variable of the process (`$NAME`), a flag (`--name`), or a line of a file (`PATH:LINE`).
    pub origin: String,
    pub source: Source,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Default,
    /// The user's `.env`.
    Env,
    /// The user's `config.toml`.
    Config,
    /// Another file, such as a profile.
    Layer,
    /// A flag, a variable of the process or the workspace's `.env`. These beat all that the page can save.
    Override,
}

impl Setting {
    pub fn new(app: &App, value: Option<String>, origin: String) -> Self {
        let file = origin.rsplit_once(':').map(|(path, _line)| Path::new(path));
        let source = match file {
            _ if origin.starts_with(['$', '-']) => Source::Override,
            None => Source::Default,
            Some(file) if file == env_file::path(app) => Source::Env,
            Some(file) if file == app.environment.folders.config.join("config.toml") => Source::Config,
            Some(file) if file.ends_with(".env") => Source::Override,
            Some(_) => Source::Layer,
        };
        Self { value, origin, source }
    }

    /// The key at `path` of a row's dumped config, if it is set.
    pub fn dumped(app: &App, config: &Value, path: &[String]) -> Option<Self> {
        let (last, tables) = path.split_last()?;
        let table = tables.iter().fold(config, |table, key| &table[key]["fields"]);
        let origin = table[last]["origin"].as_str()?;
        Some(Self::new(app, table[last]["value"].as_str().map(str::to_owned), origin.to_owned()))
    }

    pub fn is_saved(&self) -> bool {
        matches!(self.source, Source::Env | Source::Config)
    }

    /// Fails if it would beat `wanted`, which is none for a value that is to be cleared.
    pub fn ensure_yields_to(&self, app: &App, what: &str, wanted: Option<&str>) -> Reply<()> {
        let in_process = self.origin.strip_prefix('$').and_then(|name| app.environment.variables.get(name));
        let is_same = wanted.is_some() && in_process.or(self.value.as_ref()).map(String::as_str) == wanted;
        if self.source == Source::Override && !is_same {
            return Err(refusal(
                "outranked",
                format!("the {what} is not saved, because {} outranks it", self.origin),
            ));
        }
        Ok(())
    }
}
