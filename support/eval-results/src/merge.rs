//! Several results as one, such as the shards of an evaluation.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};

use crate::format::{Plan, Run, Status};
use crate::{Folder, Report, RunId};

/// The runs of several results, each once.
///
/// Of a run that several have, the first result's counts, unless that was an error and a later one's was not.
#[derive(Debug)]
pub struct Merged {
    /// The tasks, arms and repeats of them all.
    pub plan: Plan,
    /// The finished runs, in the plan's order.
    pub runs: Vec<Run>,
    /// How many runs were left out, because another result has them too.
    pub duplicates: usize,
    /// For each of `runs`, the index of the folder that it is from.
    sources: Vec<usize>,
}

impl Merged {
    /// Merges in memory. It fails if a task or an arm has two digests.
    pub fn of(folders: &[Folder]) -> Result<Self> {
        let (first, others) = folders.split_first().context("there is no result to merge")?;
        let mut plan = first.plan().clone();
        for folder in others {
            let refusal = || format!("cannot merge {} with the results before it", folder.path().display());
            plan = plan.union(folder.plan()).with_context(refusal)?;
        }

        let mut chosen: HashMap<RunId, (Run, usize)> = HashMap::new();
        let mut duplicates = 0;
        for (source, folder) in folders.iter().enumerate() {
            for run in folder.runs()? {
                if let Some((earlier, _)) = chosen.get(&run.id()) {
                    duplicates += 1;
                    if earlier.status != Status::Error || run.status == Status::Error {
                        continue;
                    }
                }
                chosen.insert(run.id(), (run, source));
            }
        }
        let (runs, sources) = plan.run_ids().filter_map(|id| chosen.remove(&id)).unzip();
        Ok(Self { plan, runs, duplicates, sources })
    }

    /// Merges into the folder `path`, with the logs. A result that is there already counts as the first.
    ///
    /// If it is interrupted, the same call finishes it.
    pub fn into_folder(folders: &[Folder], path: &Path) -> Result<(Self, Folder)> {
        let existing = if Folder::exists(path) { Some(Folder::open(path)?) } else { None };
        let is_target =
            |folder: &Folder| existing.as_ref().is_some_and(|target| target.path() == folder.path());
        let others = folders.iter().filter(|folder| !is_target(folder));
        let all: Vec<Folder> = existing.iter().chain(others).cloned().collect();
        let merged = Self::of(&all)?;

        let mut target = match existing {
            Some(target) => target,
            None => Folder::create(path, merged.plan.clone())?,
        };
        target.extend(&merged.plan)?;
        for (run, source) in merged.runs.iter().zip(&merged.sources) {
            if all[*source].path() != target.path() {
                target.copy_run(&all[*source], run)?;
            }
        }
        Ok((merged, target))
    }

    /// The report, which also says what is still missing, and how many runs were left out.
    pub fn report(self) -> Report {
        Report { duplicates: self.duplicates, ..Report::new(&self.plan, self.runs) }
    }
}
