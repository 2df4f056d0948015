//! What an installed package may do, and which of that amounts to full control.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use dsh_front_end::terminal::revealed;
use dsh_sdk::Environment;
use dsh_sdk::control::Needs;
use serde::{Deserialize, Serialize};

use crate::page::Page;

const WORKSPACE: &str = "$WORKSPACE";

/// The first words of the names of dsh's own services and points. To provide, call or add to one is full control
/// unless it is listed as harmless, so that a new contract is marked until somebody has judged it.
const OWN_NAMES: &str = "agents approval archive branches changes command doctor engine exposed file files host http \
    images input job limits llm log loop mcp modes plan processes prompt row sandbox script service session sessions slash \
    status storage subagent subagents tool tools turn user web worktrees";
const HARMLESS_SERVICES: &str = "images";
/// A name here stands for each of its methods too.
const HARMLESS_CALLS: &str = "storage images user web.search input.complete status job files.read files.stat \
    files.glob files.grep log.read log.subscribe log.latest llm.list llm.models modes.current modes.list plan.current \
    sandbox.current host.list host.watch host.caller";
/// Their entries look on, forbid, or give text to the user or the model.
const HARMLESS_POINTS: &str = "tool tool.guard tool.after prompt.section slash status input.complete turn.before \
    llm.after file.hook sandbox.freeze limits.meter doctor.check session.cleanup session.held http.route \
    http.public web.search subagent.provider script.journal exposed job";

/// Through these, other processes and whole disks can be read.
const KERNEL_FOLDERS: &str = "/dev /proc /run";
/// The system runs what is in these.
const SYSTEM_FOLDERS: &str = "/bin /boot /etc /lib /lib64 /opt /sbin /sys /usr /var /Applications /Library";

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confinement {
    /// It has no code, only rows or skills.
    NoCode,
    Sandbox,
    /// It belongs in the sandbox, and the user lets it run outside.
    Waived,
    /// A library or a script that the user has installed from its file.
    #[default]
    #[serde(other)]
    None,
}

impl Confinement {
    pub fn has_all_rights(self) -> bool {
        matches!(self, Self::Waived | Self::None)
    }
}

/// Kept in the receipt, so that an update can be compared with it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Access {
    pub confinement: Confinement,
    pub provides: Vec<String>,
    /// The flags that feed its config. They are taken out of every command's arguments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
    pub skills: Vec<String>,
    pub grants: Needs,
    /// What its layer sets beyond its own plugins' plain settings, by row.
    pub rows: BTreeMap<String, String>,
}

/// One thing that a package may do, in words.
#[derive(Clone, PartialEq, Serialize)]
pub struct Right {
    pub text: String,
    pub full_control: bool,
}

impl Access {
    /// The content of a library's sandbox marker. The host refuses a manifest that later asks for more than this.
    pub fn to_marker(&self) -> Vec<u8> {
        let Self { grants, provides, flags, .. } = self;
        serde_json::json!({ "grants": grants, "provides": provides, "flags": flags }).to_string().into_bytes()
    }

    pub fn rights(&self, environment: &Environment) -> Vec<Right> {
        let mut rights = Vec::new();
        let mut add = |full_control: bool, text: String| rights.push(Right { text, full_control });
        if self.confinement.has_all_rights() {
            add(true, "run outside the sandbox, with all your rights".to_owned());
        }
        let Needs { read, write, network, variables, services, points } = &self.grants;
        for path in read {
            // The host grants no reading of a workspace that holds the home.
            let is_withheld =
                path.starts_with(WORKSPACE) && expand("~", environment).starts_with(&environment.cwd);
            add(!is_withheld && has_keys(path, environment), format!("read {path}"));
        }
        for path in write {
            add(is_run_from(path, environment), format!("read and change {path}"));
        }
        if *network {
            add(false, "connect to any address, on this machine too".to_owned());
        }
        for name in variables {
            add(false, format!("read the variable {name}"));
        }
        for name in &self.flags {
            add(false, format!("take the flag --{name} from every command"));
        }
        for name in services {
            add(is_ruling_call(name), format!("call `{name}`"));
        }
        for name in points {
            add(is_own(name) && !is_among(HARMLESS_POINTS, name), format!("add entries to `{name}`"));
        }
        for name in &self.provides {
            add(is_own(name) && !is_among(HARMLESS_SERVICES, name), format!("provide `{name}`"));
        }
        for (id, fields) in &self.rows {
            add(true, format!("set row `{id}` to {fields}"));
        }
        for name in &self.skills {
            add(false, format!("give the model the skill `{name}`"));
        }
        rights
    }

    /// The rights that `earlier` lacks. There is nothing beyond a package that was trusted from the start.
    pub fn beyond(&self, earlier: &Self, environment: &Environment) -> Vec<Right> {
        if earlier.confinement == Confinement::None {
            return Vec::new();
        }
        let had = earlier.rights(environment);
        self.rights(environment).into_iter().filter(|right| !had.contains(right)).collect()
    }
}

fn is_among(words: &str, name: &str) -> bool {
    words.split_whitespace().any(|word| word == name)
}

fn is_own(name: &str) -> bool {
    is_among(OWN_NAMES, name.split('.').next().unwrap_or(name))
}

fn is_ruling_call(name: &str) -> bool {
    let target = name.rsplit_once('.').map_or(name, |(target, _)| target);
    is_own(name) && !is_among(HARMLESS_CALLS, name) && !is_among(HARMLESS_CALLS, target)
}

/// Whether a granted path may hold the user's keys: it is the home, a hidden part of that, or one of dsh's folders.
fn has_keys(written: &str, environment: &Environment) -> bool {
    let path = expand(written, environment);
    let home = expand("~", environment);
    let is_hidden = |path: &Path, home: &Path| {
        let inner = path.strip_prefix(home);
        inner.is_ok_and(|inner| inner.to_string_lossy().starts_with('.') || inner.starts_with("Library"))
    };
    let folders = &environment.folders;
    let is_dshs =
        [&folders.config, &folders.data, &folders.cache].iter().any(|folder| overlap(folder, &path));
    is_hidden(&path, &home)
        || is_hidden(&real(&path), &real(&home))
        || is_dshs
        || lies_in(&home, &path)
        || KERNEL_FOLDERS.split(' ').any(|folder| lies_in(&path, Path::new(folder)))
}

/// Whether something outside the sandbox is likely to run what is written there.
fn is_run_from(written: &str, environment: &Environment) -> bool {
    let path = expand(written, environment);
    let mut programs = std::env::split_paths(environment.variable("PATH").unwrap_or_default());
    let is_of_system = !real(&path).starts_with(real(&expand("~", environment)))
        && SYSTEM_FOLDERS.split(' ').any(|folder| lies_in(&path, Path::new(folder)));
    has_keys(written, environment)
        || is_of_system
        || overlap(&environment.cwd, &path)
        || programs.any(|folder| folder.is_absolute() && overlap(&folder, &path))
}

fn expand(written: &str, environment: &Environment) -> PathBuf {
    let home = environment.variable("HOME").or(environment.variable("USERPROFILE")).unwrap_or("~");
    let starts = [("~", Path::new(home)), (WORKSPACE, &environment.cwd)];
    let path = Path::new(written);
    let expanded =
        starts.iter().find_map(|(start, folder)| Some(folder.join(path.strip_prefix(start).ok()?)));
    expanded.unwrap_or_else(|| path.to_owned())
}

fn overlap(one: &Path, other: &Path) -> bool {
    lies_in(one, other) || lies_in(other, one)
}

/// By their names, or through links.
fn lies_in(path: &Path, folder: &Path) -> bool {
    path.starts_with(folder) || real(path).starts_with(real(folder))
}

/// `path` with the links followed in the part of it that exists.
fn real(path: &Path) -> PathBuf {
    let resolve = |above: &Path| Some(dunce::canonicalize(above).ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}

impl Page {
    pub fn rights(&mut self, indent: &str, rights: &[Right]) {
        for Right { text, full_control } in rights {
            let (bullet, mark) = if *full_control { ("! ", " (full control)") } else { ("- ", "") };
            self.hanging(&format!("{indent}{bullet}"), &format!("{}{mark}", revealed(text)));
        }
    }
}
