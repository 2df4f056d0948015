//! Checking and combining plans, and naming the runs in them.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::{Component, Path};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::format::{Named, Plan, Run};

/// The most runs that one result can have.
pub const MOST_RUNS: usize = 1_000_000;

/// Names one run of a plan.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RunId {
    /// The task's name.
    pub task: String,
    /// The arm's name.
    pub arm: String,
    /// Which attempt it is, from 1.
    pub repeat: u32,
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.task, self.arm, self.repeat)
    }
}

impl Run {
    /// Which run of the plan it is.
    pub fn id(&self) -> RunId {
        RunId { task: self.task.clone(), arm: self.arm.clone(), repeat: self.repeat }
    }
}

/// Fails unless `name` can only mean one entry of a folder, and is safe to print.
pub fn check_name(name: &str) -> Result<()> {
    let is_one_entry = Path::new(name).components().eq([Component::Normal(name.as_ref())]);
    let has_bad_character = name.contains(|c: char| c == '/' || c == '\\' || c.is_control());
    ensure!(is_one_entry && !has_bad_character, "{name:?} is not a plain folder name");
    Ok(())
}

impl Plan {
    /// How many runs it has.
    pub fn size(&self) -> usize {
        self.tasks.len().saturating_mul(self.arms.len()).saturating_mul(self.repeat as usize)
    }

    /// Each of its runs: by task, then by arm, then by attempt.
    pub fn run_ids(&self) -> impl Iterator<Item = RunId> {
        let cells = self.tasks.iter().flat_map(|task| self.arms.iter().map(move |arm| (task, arm)));
        cells.flat_map(|(task, arm)| {
            (1..=self.repeat).map(|repeat| RunId { task: task.name.clone(), arm: arm.name.clone(), repeat })
        })
    }

    /// Fails if a name is unfit or is there twice, or if there are no runs or more than [`MOST_RUNS`].
    pub fn check(&self) -> Result<()> {
        for (kind, list) in [("task", &self.tasks), ("arm", &self.arms)] {
            let mut seen = HashSet::new();
            for Named { name, .. } in list {
                check_name(name)?;
                ensure!(seen.insert(name), "two {kind}s are named {name:?}");
            }
        }
        ensure!(
            self.size() > 0,
            "there is nothing to run: it needs a task, an arm and a repeat of at least 1"
        );
        ensure!(
            self.size() <= MOST_RUNS,
            "it has {} runs, and a result holds at most {MOST_RUNS}",
            self.size()
        );
        Ok(())
    }

    /// The plan with the runs of both. It fails if a task or an arm has another digest in `other`.
    pub fn union(&self, other: &Self) -> Result<Self> {
        let both = Self {
            tasks: union("task", &self.tasks, &other.tasks)?,
            arms: union("arm", &self.arms, &other.arms)?,
            repeat: self.repeat.max(other.repeat),
            ..self.clone()
        };
        both.check()?;
        Ok(both)
    }
}

fn union(kind: &str, first: &[Named], second: &[Named]) -> Result<Vec<Named>> {
    let digests: HashMap<_, _> = first.iter().map(|named| (&named.name, &named.digest)).collect();
    let mut both = first.to_vec();
    for named in second {
        match digests.get(&named.name) {
            None => both.push(named.clone()),
            Some(digest) if **digest == named.digest => {}
            Some(_) => bail!("the {kind} {:?} has changed, so its runs cannot be compared", named.name),
        }
    }
    Ok(both)
}
