//! Finding and checking the tasks.

use std::fs;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dsh_eval_results::check_name;
use dsh_eval_results::format::Named;
use glob::Pattern;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::tree::{self, Links, Tree};

const INSTRUCTION: &str = "instruction.md";
const LIMITS: &str = "task.toml";
const WORKSPACE: &str = "workspace";
const TESTS: &str = "tests";
pub const SCRIPT: &str = "tests/test.sh";
/// Limit: The instruction, the `task.toml` or the `test.sh` of a task. Past it, `dsh eval` exits with 2.
const MAX_TEXT_BYTES: u64 = 16 << 20;

/// The content of `task.toml`.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub max_steps: NonZeroU64,
    pub max_tokens: Option<NonZeroU64>,
    pub max_cost: Option<f64>,
    pub max_seconds: NonZeroU32,
    pub test_seconds: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_steps: const { NonZeroU64::new(500).unwrap() },
            max_tokens: None,
            max_cost: None,
            max_seconds: const { NonZeroU32::new(1800).unwrap() },
            test_seconds: const { NonZeroU32::new(300).unwrap() },
        }
    }
}

pub struct Task {
    pub named: Named,
    pub folder: PathBuf,
    pub instruction: String,
    pub limits: Limits,
    pub workspace: Tree,
    tests: Tree,
    /// The text of the tests' script, if it had to be mended for bash.
    mended_script: Option<String>,
}

/// The tasks in `folder`, or the one that it is, sorted by name. Each pattern must match one.
pub fn read_all(folder: &Path, patterns: &[Pattern]) -> Result<Vec<Task>> {
    let mut found = find(folder)?;
    for pattern in patterns {
        let matches = found.iter().any(|(name, _)| is_picked(name, pattern));
        ensure!(matches, "no task in {} is named {:?}", folder.display(), pattern.as_str());
    }
    found.retain(|(name, _)| patterns.is_empty() || patterns.iter().any(|pattern| is_picked(name, pattern)));
    let read = |(name, folder): (String, PathBuf)| {
        let flawed = format!("the task {name:?} cannot be used");
        Task::read(name, folder).context(flawed)
    };
    found.into_iter().map(read).collect()
}

/// A name such as `a[1]` also stands for itself.
fn is_picked(name: &str, pattern: &Pattern) -> bool {
    pattern.matches(name) || pattern.as_str() == name
}

/// Each task's name and folder.
fn find(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut folders = Vec::new();
    if has(folder, INSTRUCTION) || has(folder, SCRIPT) {
        folders.push(folder.to_owned());
    } else {
        for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
            let path = entry?.path();
            ensure!(path.exists(), "{} is a link that leads nowhere", path.display());
            // A folder with any part of a task is one, so that a task with a misnamed file is not passed over.
            if [INSTRUCTION, TESTS, WORKSPACE, LIMITS].iter().any(|part| has(&path, part)) {
                folders.push(path);
            }
        }
    }
    ensure!(
        !folders.is_empty(),
        "{} has no task. A task is a folder with {INSTRUCTION} and {SCRIPT}",
        folder.display()
    );
    let named = |path: PathBuf| {
        let name = path.file_name().and_then(|name| name.to_str());
        let name = name.with_context(|| format!("the name of {} is not UTF-8", path.display()))?;
        check_name(name)?;
        Ok((name.to_owned(), path))
    };
    let mut found = folders.into_iter().map(named).collect::<Result<Vec<_>>>()?;
    found.sort();
    Ok(found)
}

fn has(folder: &Path, part: &str) -> bool {
    folder.join(part).symlink_metadata().is_ok()
}

impl Task {
    fn read(name: String, folder: PathBuf) -> Result<Self> {
        let instruction = plain_text(&read_text(&folder.join(INSTRUCTION))?).trim().to_owned();
        ensure!(!instruction.is_empty(), "{INSTRUCTION} is empty");
        let limits =
            if has(&folder, LIMITS) { read_limits(&folder.join(LIMITS))? } else { Limits::default() };
        let script = read_text(&folder.join(SCRIPT))?;
        let plain_script = plain_text(&script);
        ensure!(!plain_script.trim().is_empty(), "{SCRIPT} is empty, so anything would pass");
        let tests = Tree::list(&folder.join(TESTS), Links::Follow)?;
        let mut workspace = Tree::default();
        if has(&folder, WORKSPACE) {
            workspace = Tree::list(&folder.join(WORKSPACE), Links::Keep)?;
        }
        let parts = serde_json::to_vec(&(&instruction, limits, workspace.digest()?, tests.digest()?))?;
        Ok(Self {
            named: Named { name, digest: format!("{:x}", Sha256::digest(parts)) },
            mended_script: if plain_script == script { None } else { Some(plain_script) },
            folder,
            instruction,
            limits,
            workspace,
            tests,
        })
    }

    /// The real paths of the task and of its tests, wherever links lead.
    pub fn real_paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.tests.followed.clone();
        paths.push(dunce::canonicalize(&self.folder)?);
        paths.push(dunce::canonicalize(self.folder.join(TESTS))?);
        Ok(paths)
    }

    /// Puts the tests into a copy of the workspace, in the place of whatever has their name there.
    pub fn add_tests(&self, copy: &Path) -> Result<()> {
        if copy.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            tree::unlock(copy);
        } else {
            tree::remove(copy)?;
            fs::create_dir(copy)?;
        }
        tree::remove(&copy.join(TESTS))?;
        self.tests.copy_to(&copy.join(TESTS))?;
        if let Some(script) = &self.mended_script {
            fs::write(copy.join(SCRIPT), script)?;
        }
        Ok(())
    }
}

fn read_limits(file: &Path) -> Result<Limits> {
    let limits: Limits =
        toml::from_str(&plain_text(&read_text(file)?)).context(file.display().to_string())?;
    let is_sound = limits.max_cost.is_none_or(|usd| usd.is_finite() && usd > 0.0);
    ensure!(is_sound, "{}: `max_cost` must be above 0", file.display());
    Ok(limits)
}

fn read_text(file: &Path) -> Result<String> {
    ensure!(file.is_file(), "there is no file {}", file.display());
    let cannot_read = || format!("cannot read {}", file.display());
    let bytes = file.metadata().with_context(cannot_read)?.len();
    ensure!(bytes <= MAX_TEXT_BYTES, "{} is larger than {} MiB", file.display(), MAX_TEXT_BYTES >> 20);
    let content = fs::read(file).with_context(cannot_read)?;
    // Without its byte-order mark, UTF-16 passes for UTF-8 that is full of NULs.
    let text = String::from_utf8(content).ok().filter(|text| !text.contains('\0'));
    text.with_context(|| format!("{} is not text in UTF-8; save it in that encoding", file.display()))
}

/// Without the byte-order mark and the line ends of other systems. bash would fail on those, or take a whole script
/// for the comment that it begins with.
fn plain_text(text: &str) -> String {
    let line_end = if text.contains('\n') { "\r\n" } else { "\r" };
    text.trim_start_matches('\u{feff}').replace(line_end, "\n")
}
