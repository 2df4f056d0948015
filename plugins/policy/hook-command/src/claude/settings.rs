//! The `hooks` of Claude Code's settings files.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Limit: A `.claude/settings.json`. The hooks of a larger one do not run.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// Limit: One of Claude Code's hooks, unless it has a `timeout`. Past it, dsh warns and nothing is blocked.
const DEFAULT_TIMEOUT_SECONDS: f64 = 600.0;

/// The events that have a counterpart here.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    Stop,
    SubagentStart,
    SubagentStop,
}

pub struct Hook {
    /// The folder whose settings have it: the workspace, or its repository's root.
    pub project: PathBuf,
    pub event: Event,
    pub matcher: Matcher,
    pub command: String,
    pub timeout_ms: u64,
    /// Whether its answer counts for nothing, since Claude Code would not wait for it.
    pub is_async: bool,
}

#[derive(Clone)]
pub enum Matcher {
    All,
    Names(Vec<String>),
    Pattern(Regex),
}

#[derive(Default)]
pub struct Settings {
    pub hooks: Vec<Hook>,
    /// What the files ask for that is not done here.
    pub unsupported: BTreeSet<String>,
    pub is_disabled: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    #[serde(default)]
    hooks: BTreeMap<String, Vec<Group>>,
    disable_all_hooks: Option<bool>,
}

#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Handler>,
}

#[derive(Deserialize)]
struct Handler {
    #[serde(rename = "type")]
    kind: String,
    command: Option<String>,
    timeout: Option<f64>,
    #[serde(rename = "async", default)]
    is_async: bool,
    #[serde(rename = "if")]
    condition: Option<Value>,
    args: Option<Value>,
}

impl Settings {
    /// Adds a file's hooks to those of the earlier ones.
    pub fn read(&mut self, path: &Path, project: &Path) -> Result<()> {
        let mut bytes = Vec::new();
        dsh_fs::open_regular(path, dsh_fs::Link::Follow)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is larger than {} MiB", MAX_FILE_BYTES >> 20);
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        if text.trim().is_empty() {
            return Ok(());
        }
        let file: File = serde_json::from_str(&text)?;
        self.is_disabled = file.disable_all_hooks.unwrap_or(self.is_disabled);
        for (name, groups) in file.hooks {
            let Ok(event) = Event::deserialize(Value::from(name.as_str())) else {
                self.unsupported.extend(groups.first().map(|_| name));
                continue;
            };
            for group in groups {
                self.add(project, event, group);
            }
        }
        Ok(())
    }

    fn add(&mut self, project: &Path, event: Event, Group { matcher, hooks }: Group) {
        let matcher = Matcher::new(event, matcher.unwrap_or_default().trim());
        for handler in hooks {
            match Hook::new(project, event, &matcher, handler) {
                Ok(hook) => self.hooks.push(hook),
                Err(flaw) => drop(self.unsupported.insert(format!("a {event:?} hook {flaw}"))),
            }
        }
    }

    /// The hooks of an event whose matcher fits one of `names`. A folder's command comes once.
    pub fn matching(&self, event: Event, names: &[&str]) -> Vec<&Hook> {
        let mut commands = BTreeSet::new();
        let hooks = self.hooks.iter().filter(|hook| hook.event == event && hook.matcher.fits(names));
        hooks.filter(|hook| commands.insert((&hook.project, &hook.command))).collect()
    }
}

impl Hook {
    fn new(project: &Path, event: Event, matcher: &Result<Matcher>, handler: Handler) -> Result<Self> {
        let matcher = matcher.as_ref().map_err(|flaw| anyhow::anyhow!("{flaw}"))?.clone();
        ensure!(handler.kind == "command", "of the type {:?}", handler.kind);
        ensure!(handler.condition.is_none(), "with `if`");
        ensure!(handler.args.is_none(), "with `args`");
        let command = handler.command.context("without a command")?;
        let seconds = handler.timeout.filter(|seconds| *seconds > 0.0).unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        let timeout_ms = (seconds.min(86_400.0) * 1000.0) as u64;
        Ok(Self {
            project: project.to_owned(),
            event,
            matcher,
            command,
            timeout_ms,
            is_async: handler.is_async,
        })
    }
}

impl Matcher {
    /// Plain words are whole names. Anything else is a regular expression, which may fit any part of a name.
    fn new(event: Event, text: &str) -> Result<Self> {
        if ["", "*", ".*"].contains(&text) || matches!(event, Event::Stop | Event::UserPromptSubmit) {
            return Ok(Self::All);
        }
        ensure!(!matches!(event, Event::SubagentStart | Event::SubagentStop), "with a matcher");
        if text.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c)) {
            return Ok(Self::Names(text.split(['|', ',']).map(|name| name.trim().to_owned()).collect()));
        }
        Regex::new(text).map(Self::Pattern).with_context(|| format!("with the matcher {text:?}"))
    }

    fn fits(&self, names: &[&str]) -> bool {
        match self {
            Self::All => true,
            Self::Names(own) => own.iter().any(|name| names.contains(&name.as_str())),
            Self::Pattern(pattern) => names.iter().any(|name| pattern.is_match(name)),
        }
    }
}
