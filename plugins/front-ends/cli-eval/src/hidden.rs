//! The places where an agent could find the tests, or the work of other runs.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use dsh_eval_results::{Folder, index};

use crate::tasks::Task;

/// The tasks, the history of each git repository that holds them, and their twins in its other worktrees.
/// `folder` is the real path of the tasks' folder.
pub fn places_of_tests(folder: &Path, tasks: &[Task]) -> Result<Vec<PathBuf>> {
    let mut paths = BTreeSet::from([folder.to_owned()]);
    for task in tasks {
        paths.extend(task.real_paths()?);
    }
    for path in outermost(&paths) {
        for top in path.ancestors() {
            let Some(history) = history_of(top) else { continue };
            let within = path.strip_prefix(top)?;
            let twins = worktrees(&history).into_iter().map(|worktree| worktree.join(within));
            paths.extend(twins.filter_map(|twin| dunce::canonicalize(twin).ok()));
            paths.insert(history);
        }
    }
    Ok(outermost(&paths))
}

/// The runs of the results that lie outside `data`, dsh's data folder, which the sandbox hides anyway.
/// The rest of such a result's folder stays readable: with `--out .` it may hold the programs that a task needs.
pub fn runs_of_results(data: &Path) -> Result<Vec<PathBuf>> {
    let results = index::list(data)?.into_iter().map(|(_, path)| path);
    Ok(results.filter(|path| !path.starts_with(data)).map(|path| path.join(Folder::RUNS)).collect())
}

/// Those that lie in none of the others.
fn outermost(paths: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let is_covered = |path: &Path| path.ancestors().skip(1).any(|above| paths.contains(above));
    paths.iter().filter(|path| !is_covered(path)).cloned().collect()
}

/// The folder with git's objects, if `top` is the top of a repository, a worktree or a submodule.
fn history_of(top: &Path) -> Option<PathBuf> {
    let mut git = top.join(".git");
    if git.is_file() {
        git = top.join(read_line(&git)?.strip_prefix("gitdir:")?.trim());
    }
    if let Some(common) = read_line(&git.join("commondir")) {
        git.push(common);
    }
    dunce::canonicalize(git).ok()
}

fn worktrees(history: &Path) -> Vec<PathBuf> {
    let mut markers = Vec::new();
    if history.ends_with(".git") {
        markers.push(history.to_owned());
    }
    for entry in fs::read_dir(history.join("worktrees")).into_iter().flatten().flatten() {
        markers.extend(read_line(&entry.path().join("gitdir")).map(|marker| entry.path().join(marker)));
    }
    markers.iter().filter_map(|marker| marker.parent()).map(Path::to_owned).collect()
}

fn read_line(file: &Path) -> Option<String> {
    // Reading a pipe could take for ever.
    if !file.is_file() {
        return None;
    }
    Some(fs::read_to_string(file).ok()?.trim().to_owned())
}
