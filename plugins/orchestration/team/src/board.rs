//! The task board's rules. Each change gives the task as it would be, for the caller to log.
//!
//! A task is ready once all that it depends on is done. Unknown ids and cycles are refused, as is removing a task that
//! is claimed or depended on. A teammate loses its claims when it is dismissed, fails or reaches a limit.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::record::LEAD;

/// Limit: Tasks on a team's board. A further one is refused.
const MAX_TASKS: usize = 1000;
/// Limit: A task's title. A longer one is refused.
const MAX_TITLE_CHARS: usize = 200;
/// Limit: A task's details. Longer ones are refused.
const MAX_TEXT_BYTES: usize = 10_000;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub id: u32,
    title: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    details: String,
    depends_on: BTreeSet<u32>,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    #[default]
    Open,
    Claimed,
    Done,
    Removed,
}

/// The fields to set.
pub struct Edit {
    pub title: Option<String>,
    pub details: Option<String>,
    pub depends_on: Option<Vec<u32>>,
}

#[derive(Default)]
pub struct Board {
    tasks: BTreeMap<u32, Task>,
    /// A removed task's id is not given again.
    last_id: u32,
}

impl Board {
    pub fn put(&mut self, task: Task) {
        self.last_id = self.last_id.max(task.id);
        match task.status {
            Status::Removed => self.tasks.remove(&task.id),
            _ => self.tasks.insert(task.id, task),
        };
    }

    pub fn release_all(&mut self, name: &str) {
        for task in self.tasks.values_mut().filter(|task| task.is_held_by(name)) {
            task.status = Status::Open;
            task.owner = None;
        }
    }

    /// Says which claims `name` is about to lose, if any.
    pub fn forfeits(&self, name: &str) -> Option<String> {
        let held = ids(self.tasks.values().filter(|task| task.is_held_by(name)).map(|task| task.id))?;
        Some(format!("Its claim on {held} is released."))
    }

    pub fn add(&self, edit: Edit) -> Result<Task> {
        ensure!(self.tasks.len() < MAX_TASKS, "the board is full at {MAX_TASKS} tasks; remove some");
        let id = self.last_id.checked_add(1).context("the board has no ids left")?;
        self.amend(Task { id, ..Task::default() }, edit)
    }

    pub fn edit(&self, id: u32, edit: Edit) -> Result<Task> {
        let task = self.get(id)?;
        let free = task.status == Status::Open || edit.depends_on.is_none();
        ensure!(free, "#{id} is {}, so what it depends on cannot change", self.status_text(task));
        self.amend(task.clone(), edit)
    }

    /// Without an id, takes the first task that is ready.
    pub fn claim(&self, id: Option<u32>, name: &str) -> Result<Task> {
        let task = match id {
            Some(id) => self.get(id)?,
            None => self.ready().next().context("no task is ready")?,
        };
        let free = self.is_ready(task) || task.is_held_by(name);
        ensure!(free, "#{} cannot be claimed: it is {}", task.id, self.status_text(task));
        Ok(Task { status: Status::Claimed, owner: Some(name.to_owned()), ..task.clone() })
    }

    pub fn finish(&self, id: u32, name: &str) -> Result<Task> {
        Ok(Task { status: Status::Done, ..self.held(id, name)?.clone() })
    }

    pub fn release(&self, id: u32, name: &str) -> Result<Task> {
        Ok(Task { status: Status::Open, owner: None, ..self.held(id, name)?.clone() })
    }

    pub fn remove(&self, id: u32) -> Result<Task> {
        let task = self.get(id)?;
        ensure!(task.status != Status::Claimed, "#{id} is {}; release it first", self.status_text(task));
        let dependents = self.tasks.values().filter(|task| task.depends_on.contains(&id));
        if let Some(dependents) = ids(dependents.map(|task| task.id)) {
            bail!("#{id} is needed by {dependents}");
        }
        Ok(Task { status: Status::Removed, ..task.clone() })
    }

    pub fn list(&self) -> String {
        let lines: Vec<_> = self.tasks.values().map(|task| self.line(task)).collect();
        if lines.is_empty() { "The board is empty.".to_owned() } else { lines.join("\n") }
    }

    pub fn line(&self, task: &Task) -> String {
        format!("#{} [{}] {}", task.id, self.status_text(task), task.title)
    }

    pub fn in_full(&self, task: &Task) -> String {
        format!("{}\n{}", self.line(task), task.details).trim_end().to_owned()
    }

    pub fn ready_ids(&self) -> Option<String> {
        ids(self.ready().map(|task| task.id))
    }

    pub fn get(&self, id: u32) -> Result<&Task> {
        self.tasks.get(&id).with_context(|| format!("there is no task #{id}"))
    }

    /// The lead may act for any owner.
    fn held(&self, id: u32, name: &str) -> Result<&Task> {
        let task = self.get(id)?;
        let allowed = task.is_held_by(name) || name == LEAD && task.status == Status::Claimed;
        ensure!(allowed, "you have no claim on #{id}: it is {}", self.status_text(task));
        Ok(task)
    }

    fn amend(&self, mut task: Task, Edit { title, details, depends_on }: Edit) -> Result<Task> {
        if let Some(title) = title {
            let words = title.split(|it: char| it.is_whitespace() || it.is_control());
            task.title = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        }
        let length = task.title.chars().count();
        ensure!((1..=MAX_TITLE_CHARS).contains(&length), "give a title of 1 to {MAX_TITLE_CHARS} characters");
        task.details = details.unwrap_or(task.details);
        ensure!(task.details.len() <= MAX_TEXT_BYTES, "the details are past {MAX_TEXT_BYTES} bytes");
        task.depends_on = depends_on.map_or(task.depends_on, BTreeSet::from_iter);
        let mut seen = BTreeSet::new();
        for &first in &task.depends_on {
            let mut ahead = vec![self.get(first)?.id];
            while let Some(id) = ahead.pop() {
                ensure!(id != task.id, "#{id} cannot depend on #{first}: that would be a cycle");
                if seen.insert(id) {
                    ahead.extend(&self.get(id)?.depends_on);
                }
            }
        }
        Ok(task)
    }

    fn blockers(&self, task: &Task) -> impl Iterator<Item = u32> {
        let undone = |id: &u32| self.tasks.get(id).is_some_and(|task| task.status != Status::Done);
        task.depends_on.iter().copied().filter(undone)
    }

    fn is_ready(&self, task: &Task) -> bool {
        task.status == Status::Open && self.blockers(task).next().is_none()
    }

    fn ready(&self) -> impl Iterator<Item = &Task> {
        self.tasks.values().filter(|task| self.is_ready(task))
    }

    fn status_text(&self, task: &Task) -> String {
        let owner = task.owner.as_deref().unwrap_or_default();
        match task.status {
            Status::Open => ids(self.blockers(task)).map_or("ready".into(), |it| format!("blocked by {it}")),
            Status::Claimed => format!("claimed by {owner}"),
            Status::Done => format!("done by {owner}"),
            Status::Removed => "removed".to_owned(),
        }
    }
}

impl Task {
    fn is_held_by(&self, name: &str) -> bool {
        self.status == Status::Claimed && self.owner.as_deref() == Some(name)
    }
}

fn ids(ids: impl Iterator<Item = u32>) -> Option<String> {
    ids.map(|id| format!("#{id}")).reduce(|all, id| format!("{all}, {id}"))
}
