//! What a plugin says about itself before it runs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The `format` of a config string that is masked wherever it is shown.
pub const FORMAT_SECRET: &str = "secret";
/// The `format` of a config string that names a variable whose value is a secret.
pub const FORMAT_SECRET_VARIABLE: &str = "secret-variable";
/// The `format` of a config string that the host makes absolute, from the file that set it.
pub const FORMAT_PATH: &str = "path";
/// The `format` of a path whose file decides what a plugin does. Set by a workspace's config, it
/// leads to the copy that the user trusted.
pub const FORMAT_INPUT_FILE: &str = "input-file";
/// The `format` of a URL, whose credentials are secrets, as are parameters with names such as `key`.
pub const FORMAT_ADDRESS: &str = "address";
/// The `format` of an input file that the host reads and watches like a layer. In the place of the
/// path the plugin gets a [`FileText`], and it starts anew when the text changes.
pub const FORMAT_FILE_TEXT: &str = "file-text";
/// The `format` of a service's name that counts, for this row, among the manifest's `provides`.
pub const FORMAT_PROVIDED: &str = "provided-service";
/// The `format` of a service's name that counts, for this row, among the manifest's `injects`.
pub const FORMAT_INJECTED: &str = "injected-service";
/// The `format` of a service's name that counts, for this row, among the manifest's `follows`.
pub const FORMAT_FOLLOWED: &str = "followed-service";

/// What a plugin gets for a config string of the format [`FORMAT_FILE_TEXT`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FileText {
    /// The file that the config names.
    pub path: PathBuf,
    /// Its text.
    pub text: String,
}

/// One plugin of a library.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    /// The name that a row's `use` gives.
    pub name: String,
    /// The plugin's own version.
    pub version: String,
    /// One line, shown in `dsh --help` when the plugin is a command.
    pub description: String,
    /// The services that it adds before `READY`.
    pub provides: Vec<String>,
    /// Services that it needs, and stops with.
    pub injects: Vec<String>,
    /// Services that it needs in order to start, and outlives.
    pub follows: Vec<String>,
    /// A JSON Schema of its config table, with defaults. Null means that it takes none.
    pub config: Value,
    /// The variables and flags that feed config keys.
    pub bindings: Vec<Binding>,
    /// Files of the workspace that it reads by their names, and that `dsh trust` therefore keeps a copy of.
    pub trusts: Vec<String>,
    /// What it does beyond answering calls.
    pub discloses: Disclosures,
    /// True if it leaves no thread or signal handler behind, so that its library can be closed.
    pub unmappable: bool,
}

/// A variable or a flag, or both, that set one config key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Binding {
    /// The config key.
    pub key: String,
    /// The environment variable.
    pub variable: Option<String>,
    /// The flag, without its dashes. It is taken from the arguments of every command, so choose a name of
    /// your own. One of the host's flags, also a later one, stays the host's.
    pub flag: Option<String>,
    /// Who may set the variable, and who may see it.
    pub class: Class,
}

/// How far a bound variable is trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// Harmless to set and to show.
    Plain,
    /// Masked in dumps, and kept from commands. An untrusted `.env` can set it, as it can an API key. For a
    /// secret that also says where data goes, use `Sensitive`, and give its key the format of a secret.
    Secret,
    /// An address or a permission, which an untrusted `.env` cannot set.
    #[default]
    #[serde(other)]
    Sensitive,
}

/// What a plugin tells users that it does. The host shows this and does not enforce it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Disclosures {
    /// Hosts that it contacts.
    pub contacts: Vec<String>,
    /// Places that it writes to.
    pub writes: Vec<String>,
    /// Programs that it starts.
    pub starts: Vec<String>,
}
