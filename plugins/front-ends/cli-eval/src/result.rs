//! Choosing a result's folder, and opening it for one process.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use dsh_eval_results::Folder;
use dsh_eval_results::format::{self, Plan};
use dsh_lock::{LockFile, private_folder};
use sha2::{Digest, Sha256};

use crate::schedule::Shard;
use crate::{ledger, tree};

const LOCK: &str = "eval.lock";
/// The files of a result. The plan is last, so that what a kill leaves is still known as a result.
const PARTS: [&str; 3] = [Folder::RUNS, ledger::FILE, "eval.json"];
const MAX_READABLE_CHARS: usize = 60;

/// The folder that the same tasks, arms and shard always get, such as `evals/tasks-plain-reflect-1a2b3c4d`.
pub fn usual_path(data: &Path, plan: &Plan, shard: Option<Shard>) -> PathBuf {
    let mut words: Vec<_> = plan.arms.iter().map(|arm| arm.name.clone()).collect();
    words.sort();
    let digest = Sha256::digest(format!("{}\0{}", plan.tasks_folder.display(), words.join("\0")));
    words.insert(0, plan.tasks_folder.file_name().unwrap_or_default().to_string_lossy().into_owned());
    let plain = words.join("-").replace(|c: char| !c.is_alphanumeric(), "-");
    let readable = &plain[..plain.floor_char_boundary(MAX_READABLE_CHARS)];
    let mut name = format!("{}-{digest:.8x}", readable.trim_matches('-'));
    if let Some(shard) = shard {
        name += &format!("-{shard}");
    }
    data.join(format::FOLDER).join(name)
}

/// Keeps other processes from writing to the result in `path`. It makes that folder if need be.
pub fn lock(path: &Path) -> Result<LockFile> {
    private_folder(path).with_context(|| format!("cannot create {}", path.display()))?;
    let file = path.join(LOCK);
    LockFile::try_lock(&file)?.with_context(|| {
        format!(
            "{} is in use by {}; wait for it, or pass another --out",
            path.display(),
            LockFile::holder(&file)
        )
    })
}

/// Begins the result, or adds to it what `plan` has more.
pub fn open(path: &Path, plan: &Plan, is_fresh: bool) -> Result<Folder> {
    if is_fresh && Folder::exists(path) {
        // Other programs write an `eval.json` and `runs` too.
        Folder::open(path).context("--fresh deletes only what it can read as a result")?;
        PARTS.iter().try_for_each(|part| tree::remove(&path.join(part)))?;
    }
    if !Folder::exists(path) {
        return Folder::create(path, plan.clone());
    }
    let mut folder = Folder::open(path)?;
    if let Err(conflict) = folder.plan().union(plan) {
        return Err(anyhow!(
            "{conflict:#} with those in {}. Pass --out FOLDER to begin another result, or --fresh to delete that one",
            path.display()
        ));
    }
    folder.extend(plan)?;
    Ok(folder)
}
