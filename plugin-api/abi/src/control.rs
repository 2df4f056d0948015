//! The messages of the host's own service, and those that it sends to a command.
//!
//! Each request's method is its type's name in lower case.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::manifest::Manifest;
use crate::needs::Needs;

/// The name of the service that the host provides. It is always there, and needs no declaration.
pub const HOST_SERVICE: &str = "host";

/// The point where a command's row adds the entry that takes [`Main`] and [`Signal`].
pub const COMMAND_POINT: &str = "command";

/// The point whose entries name folders that sandboxed code can write. A changed layer or library there
/// is applied only on a [`Reload`]. Otherwise that code could leave its sandbox by editing one.
pub const EXPOSED_POINT: &str = "exposed";

/// A point without entries, which changes whenever a row's [`State`] does, the profile is changed, or a change is
/// [`Unapplied`]. [`Watch`] it to wait for a row.
pub const ROW_POINT: &str = "row";

/// Asks for the [entries](Listed) of a point, in the point's order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct List {
    /// The point.
    pub point: String,
    /// The scope whose entries to list beside the unscoped ones.
    #[serde(default)]
    pub scope: Option<String>,
}

/// An entry of the registry.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed<Meta = Value> {
    /// What a `CALL` names it by. It is never used again, but for the like entry of a
    /// required row's next instance.
    pub id: u64,
    /// Its point.
    pub point: String,
    /// Its name.
    pub name: String,
    /// Its metadata.
    pub meta: Meta,
    /// Its scope.
    pub scope: Option<String>,
    /// The row that added it.
    pub row: String,
    /// Whether that row is required, which makes it policy: its failure must not be passed over.
    pub required: bool,
}

/// Streams `null` once at first and again after each change of a point, merging close changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Watch {
    /// The point.
    pub point: String,
}

/// Asks who has made a call that the asker is answering. Unlike a context, the [`Identity`] cannot be forged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Caller {
    /// The number with which the call was delivered.
    pub call: u64,
}

/// Who has made a call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    /// The id of its row.
    pub row: String,
    /// The name of its plugin. It is empty for the program around the host.
    pub plugin: String,
    /// The row whose data it keeps, if that is not its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_of: Option<String>,
}

/// Asks for the [`SecretList`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Secrets {}

/// The secrets of all rows, for plugins that keep them out of commands and logs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SecretList {
    /// The names of variables that hold secrets.
    pub variables: Vec<String>,
    /// The secrets themselves.
    pub values: Vec<String>,
}

impl SecretList {
    /// The values that can be told from ordinary text, the longest first, since one may contain another.
    pub fn distinctive(&self) -> Vec<&str> {
        let mut values: Vec<_> =
            self.values.iter().map(|value| value.trim()).filter(|value| is_distinctive(value)).collect();
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        values
    }

    /// `text` with a marker in the place of each distinctive value.
    pub fn hide(&self, text: String) -> String {
        self.distinctive().into_iter().fold(text, |text, value| text.replace(value, "[hidden by dsh]"))
    }
}

/// A short secret may be a stand-in such as `none` or `lm-studio`, which is also an ordinary word. It is
/// taken for a real one if it mixes letters with digits, or begins as API keys do.
fn is_distinctive(secret: &str) -> bool {
    let has_letter = secret.contains(char::is_alphabetic);
    let has_digit = secret.contains(char::is_numeric);
    match secret.len() {
        0..6 => false,
        6..12 => has_letter && has_digit || secret.starts_with("sk-"),
        _ => true,
    }
}

/// Asks for the required rows that should run and never have, and so have left no placeholders. Their
/// policy is missing, so whoever consults policy must wait for them, and then refuse.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Missing {}

/// Asks where the copy of a workspace's file lies that the user has trusted. There is none if the
/// workspace is not trusted, or the file was not there then. A later `dsh trust` changes the answer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trusted {
    /// The file. A relative path is looked up in the workspace, and then in its repository's root. An absolute
    /// one means that file alone.
    pub path: PathBuf,
}

/// Asks for the [`Difference`] between the project config in force and the one that a dsh in another folder
/// would have. The folder need not exist.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Compare {
    /// The other folder.
    pub folder: PathBuf,
}

/// The project files that count on one side of a [`Compare`] only. With none, the config is the same.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Difference {
    /// Those that count in this process.
    pub here: Vec<PathBuf>,
    /// Those that would count in the other folder.
    pub there: Vec<PathBuf>,
}

/// Asks which project files of a folder, and of its repository's root, wait for the user's trust.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Untrusted {
    /// The folder.
    pub folder: PathBuf,
}

/// A folder whose project files do not count as they are now.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct UntrustedFolder {
    /// The folder.
    pub folder: PathBuf,
    /// The files, by their paths from it.
    pub files: Vec<String>,
    /// Whether an earlier state of it is trusted, and stays in force.
    pub was_trusted: bool,
}

/// Asks what a [`Trust`] of a folder would put in force, and gives a [`TrustOffer`]. It runs none of that code.
/// So the files that a plugin of the folder asks for are offered only once that plugin is trusted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// The folder.
    pub folder: PathBuf,
}

/// What a user reads before trusting a folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TrustOffer {
    /// Stands for exactly these files with these contents.
    pub digest: String,
    /// The files. A program's folder is given as its source files.
    pub files: Vec<OfferedFile>,
    /// The trusted files that would no longer count, by their paths from the folder.
    pub dropped: Vec<String>,
    /// Whether all this is trusted already.
    pub is_trusted: bool,
}

/// One file of a [`TrustOffer`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OfferedFile {
    /// Its path from the folder.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// Its content, with any secrets in it; none if it is binary or too large.
    pub text: Option<String>,
    /// Whether it is trusted as it is.
    pub is_trusted: bool,
}

/// Does what `dsh trust` does, so ask for it only when the user has agreed. It fails as [`OFFER_CHANGED`] if the
/// files are not those of the offer. A [`Reload`] applies it at once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trust {
    /// The folder.
    pub folder: PathBuf,
    /// That of the [`TrustOffer`] which the user has read.
    pub digest: String,
}

/// The fault for a [`Trust`] whose files have changed since they were offered.
pub const OFFER_CHANGED: &str = "offer_changed";

/// Asks for the [`Invocation`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Invoked {}

/// How to start another dsh with this one's profile, patches, flags and command.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Invocation {
    /// The working directory, where the paths in the flags start.
    pub base: PathBuf,
    /// The arguments, without `--cwd` and without the command's own.
    pub args: Vec<String>,
}

/// Asks for every setting in force with its origin, as `dsh --dump-config --json` prints them. A row that goes
/// on with its earlier settings has those, and in `rejected` the reason. One that has failed has an `error`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Dump {}

/// Asks for a JSON Schema of a layer's file, with the keys of every plugin that the user's profile can name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Schema {}

/// Asks what to write into a layer's file to set or unset one key, and gives a [`Proposal`]. It changes nothing,
/// and works while the profile is broken. The fault says what is wrong with the key or the value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Propose {
    /// The file, by its absolute path. One that the profile does not read counts as its last layer.
    pub file: PathBuf,
    /// The file's present text.
    pub text: String,
    /// The key, as `ROW.KEY`, `host.KEY` or `plugins.ROW.config.KEY`.
    pub key: String,
    /// The value, as `--set` takes it; none to unset the key.
    pub value: Option<String>,
}

/// The edit that a [`Propose`] calls for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Proposal {
    /// The key's place in the file, such as `["plugins", "loop", "config", "max_steps"]`.
    pub path: Vec<String>,
    /// The value to write there; none to remove the key.
    pub value: Option<Value>,
    /// Set if the key lies in a table of a row, such as `config`, that replaces an earlier layer's with other keys.
    /// The file must then have that table, even if it is empty. These are the earlier keys to copy into it first.
    pub inherited: Option<Map<String, Value>>,
    /// Whether the value is or holds a secret. The inherited keys never do.
    pub secret: bool,
    /// Whether the file is a part of the workspace's config, and so counts only after the next `dsh trust`.
    pub needs_trust: bool,
}

/// Checks the user's whole profile as it would be with another text in one file, and gives a key's [`Effect`]. It
/// starts nothing. The fault is the profile's error.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Preview {
    /// The file, as in a [`Propose`].
    pub file: PathBuf,
    /// The text to read in its place.
    pub text: String,
    /// The [`Proposal`]'s path.
    pub path: Vec<String>,
}

/// What a key comes to in a [`Preview`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Effect {
    /// The value in force, with its secrets masked; none if the key is not set.
    pub value: Option<Value>,
    /// That value's origin.
    pub origin: Option<String>,
    /// The later layer, variable or flag that keeps the file's own value from counting.
    pub overridden_by: Option<String>,
}

/// Asks what a layer's file sets, whether or not that is in force. It gives the file's `host` and `plugins` tables
/// with the secrets masked, and each value that fails its check too. It works while the profile is broken.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Written {
    /// The file, as in a [`Propose`].
    pub file: PathBuf,
    /// The text to read in its place.
    pub text: String,
}

/// Asks which back end would hold a row with `isolation = "sandbox"`. The fault says why none would.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Confinement {}

/// Asks for the [`Composition`]. The reply is cached until it changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Composed {}

/// What the process is made of: enough to tell it from another, and to make it again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Composition {
    /// dsh's version.
    pub version: String,
    /// The rows that run or would start when called, in order.
    pub rows: Vec<ComposedRow>,
}

/// One row of a [`Composition`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ComposedRow {
    /// Its id.
    pub id: String,
    /// The name of its plugin.
    pub plugin: String,
    /// That plugin's version.
    pub version: String,
    /// A digest of the code and the files that it was given, unless all of that comes with dsh.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// The keys that are set, with their secrets masked. The others have the plugin's defaults.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub config: Map<String, Value>,
}

/// Asks for each [`Provider`] of a service: the rows that have it, under a prefix or not, and then the bundled plugins
/// that could. The reply is cached until a row changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Providers {
    /// The service's name.
    pub service: String,
}

/// A plugin that provides a service. Of a row whose plugin cannot be found, only the row is known.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provider {
    /// Its name.
    pub plugin: String,
    /// Its version.
    pub version: String,
    /// What it says of itself.
    pub description: String,
    /// The keys of its config.
    pub keys: Vec<String>,
    /// Its row, if this is one.
    pub row: Option<ProvidingRow>,
}

/// The row of a [`Provider`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProvidingRow {
    /// Its id.
    pub id: String,
    /// The service's name, with the row's prefix.
    pub service: String,
    /// Whether it runs, or would start when called.
    pub can_run: bool,
    /// The keys that are set, without those that hold secrets.
    pub config: Map<String, Value>,
}

/// Asks for an [`Inspection`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inspect {}

/// The state of the host at one moment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Inspection {
    /// The rows, in order.
    pub rows: Vec<RowStatus>,
    /// The libraries that are mapped.
    pub libraries: Vec<LibraryStatus>,
    /// Every entry, of every scope.
    pub entries: Vec<Listed>,
    /// The calls that have not ended.
    pub calls: Vec<CallStatus>,
    /// What is amiss in the profile that is in force, such as an untrusted workspace.
    pub warnings: Vec<String>,
    /// The changes of files that are not in force.
    pub unapplied: Unapplied,
    /// The names of the plugins that come with dsh, mounted or not.
    pub bundled: Vec<String>,
    /// How many calls have been made since the boot. A reply from the caller's cache takes none.
    pub calls_made: u64,
    /// How long a call waits for a row that is being replaced: the profile's `host.successor_wait_ms`.
    pub successor_wait_ms: u64,
}

/// The changes of files that a running host has seen, and has not applied.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Unapplied {
    /// The error for which the profile was refused when it was last read. The earlier one is still in force.
    pub rejected: Option<String>,
    /// The [exposed](EXPOSED_POINT) files that have changed, and wait for a [`Reload`].
    pub held: Vec<PathBuf>,
}

/// One row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RowStatus {
    /// Its id.
    pub id: String,
    /// Where it is in its life.
    pub state: State,
    /// Why it is pending or failed, or why its command has no plugin.
    pub reason: Option<String>,
    /// Whether it is required.
    pub required: bool,
    /// Whether it runs in a child process.
    pub isolated: bool,
    /// If it is sandboxed, all that it gets: its manifest's grants and the row's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grants: Option<Needs>,
    /// The command that it belongs to, unless it is disabled. It is stopped while another one runs.
    pub command: Option<String>,
    /// Where its `use` was set, such as `file:line`.
    pub origin: String,
    /// Whether its plugin comes with dsh.
    pub bundled: bool,
    /// The library that its plugin comes from, not the private copy.
    pub library: PathBuf,
    /// Its plugin.
    pub manifest: Manifest,
}

impl RowStatus {
    /// Why it does not run as the profile has it, unless it only waits for a service. If it is up all the same,
    /// it goes on as it was before a change.
    pub fn failure(&self) -> Option<&str> {
        self.reason.as_deref().filter(|_| self.state != State::Pending)
    }

    /// Whether its entries can be called.
    pub fn is_up(&self) -> bool {
        matches!(self.state, State::Active | State::Idle)
    }
}

/// Where a row is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It waits for a service.
    Pending,
    /// It has been told to start.
    Starting,
    /// Its entries can be listed and called.
    Active,
    /// It has been told to stop.
    Stopping,
    /// It failed, and stays so until it is restarted or changed.
    Failed,
    /// It was unmounted.
    Stopped,
    /// It is dormant or lazy, and starts at its first call.
    Idle,
    /// A state from a later version.
    #[default]
    #[serde(other)]
    Unknown,
}

/// One mapped library.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LibraryStatus {
    /// The file that is mapped.
    pub path: PathBuf,
    /// Why it will never be closed.
    pub pinned: Option<String>,
    /// Whether no row uses it any more.
    pub inert: bool,
}

/// One call that has not ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CallStatus {
    /// The row that made it.
    pub caller: String,
    /// The row that has it, or none while it waits for a successor.
    pub callee: Option<String>,
    /// The method.
    pub method: String,
}

/// Adds a row, or changes the one with this id. The reply is a [`Ticket`].
///
/// Like an [`Unmount`], it lasts until a [`Revert`], the user's edit of that row or the process's end,
/// whatever becomes of the plugin that asked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mount {
    /// The row's id.
    pub id: String,
    /// The row's fields, as in a profile: `use`, `config` and the rest.
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

/// Stops a row and everything that injects it. The reply is a [`Ticket`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Unmount {
    /// The row's id.
    pub id: String,
}

/// Stops a row and starts it again; a failed or stopped one too. The reply is a [`Ticket`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Restart {
    /// The row's id.
    pub id: String,
}

/// Drops all that plugins have asked of a row, which is then as the profile's files have it now, or
/// gone. The reply is a [`Ticket`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Revert {
    /// The row's id.
    pub id: String,
}

/// Reads the profile's files and the libraries again, and applies what has changed. The reply is a
/// [`Ticket`].
///
/// It also applies what is not applied on sight, so ask for it only when the user does.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reload {}

/// For a standalone command: reads the whole profile and starts its rows after all, those that are
/// not bundled in child processes. The reply is a [`Ticket`], which fails with the profile's error.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Survey {
    /// A text to read in the place of the user's `config.toml`, to try an edit before it is made.
    /// It counts even with `--safe`.
    pub config: Option<String>,
    /// Libraries in which names are looked up before the user's `plugins` folder.
    pub libraries: Vec<PathBuf>,
}

/// Asks for a library's [`Manifest`]s, which a child process reads, or for that of a program's folder. The
/// fault is one line that names the file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Describe {
    /// The library, or the folder with a `plugin.toml`.
    pub path: PathBuf,
    /// Whether a library is loaded only inside a sandbox that grants nothing, since loading runs its code.
    #[serde(default)]
    pub sandboxed: bool,
}

/// Has a child process start and stop each plugin of a library, and gives a [`CheckReport`]. It
/// fails as [`Describe`] does.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Check {
    /// The library, or the folder with a `plugin.toml`.
    pub path: PathBuf,
    /// Config keys for the plugins that take them, each as `KEY=VALUE`.
    pub settings: Vec<String>,
    /// Whether it may run only inside a sandbox. A program does so anyway, where a back end works.
    #[serde(default)]
    pub sandboxed: bool,
}

/// What a [`Check`] found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckReport {
    /// The library's plugins.
    pub manifests: Vec<Manifest>,
    /// Each thing that was checked, in order.
    pub findings: Vec<Finding>,
    /// Whether the library could be declared unmappable; none if that could not be told.
    pub fit_to_unmap: Option<bool>,
    /// The entries that the plugins added. The `row` of each is its plugin's name.
    #[serde(default)]
    pub entries: Vec<Listed>,
}

/// One line of a [`CheckReport`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    /// What was checked, such as `ABI` or `threads`.
    pub subject: String,
    /// How it went.
    pub grade: Grade,
    /// What was seen.
    pub detail: String,
}

/// How one check went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    /// All is well.
    Pass,
    /// The library is not fit for use.
    Fail,
    /// Worth knowing, or not measured. A grade from a later version reads as this.
    #[default]
    #[serde(other)]
    Note,
}

/// Stands for a change that has been queued.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Ticket {
    /// Its number.
    pub ticket: u64,
}

/// Waits until a ticket's change has been made, and no row is starting or stopping. It fails if the
/// change was refused or its row failed. So a plugin's own start must not wait for it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Wait {
    /// The ticket's number.
    pub ticket: u64,
}

/// Runs the command, once boot has settled. The reply is the exit code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Main {
    /// The arguments that are neither the host's flags, nor bound flags, nor the command's name.
    pub args: Vec<String>,
}

/// Tells the command of a signal. If this call fails, or is not answered within a second, the host
/// shuts down.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Signal {
    /// `INT`, `TERM` or `HUP`.
    pub name: String,
}
