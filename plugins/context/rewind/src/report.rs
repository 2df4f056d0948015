//! What the user and the model are told of a rewind.

use dsh_text::{count, one_line};

use super::LINE_CHARS;
use super::history::Turn;
use super::restore::{RestorePlan, Step};

/// How many lines of one list the model gets.
const MAX_LINES: usize = 100;

/// Each list has a line for each file or effect.
#[derive(Default)]
pub struct Report {
    pub restored: Vec<String>,
    /// The files that the user chose to leave, or that only somebody else has changed.
    pub left: Vec<String>,
    pub not_undone: Vec<String>,
    /// The number for `/rewind undo`.
    pub undo: Option<u64>,
}

impl Report {
    pub fn for_user(&self, turn: &Turn, with_conversation: bool) -> String {
        let files = count(self.restored.len(), "file");
        let what = match (with_conversation, self.restored.is_empty()) {
            (false, true) => "No file was taken".to_owned(),
            (false, false) => format!("Took {files}"),
            (true, true) => "Took the conversation".to_owned(),
            (true, false) => format!("Took the conversation and {files}"),
        };
        format!("{what} back to before turn {}.{}", turn.number, self.lists_for_user())
    }

    pub fn for_user_after_undo(&self) -> String {
        format!("Got back {}.{}", count(self.restored.len(), "file"), self.lists_for_user())
    }

    fn lists_for_user(&self) -> String {
        let mut lists = indented(&self.restored);
        lists += &section("Left as they are:", &self.left);
        lists += &section("Not undone:", &self.not_undone);
        if let Some(number) = self.undo {
            lists += &format!("\nTo get the files back as they were just now: /rewind undo {number}");
        }
        lists
    }

    /// None if no file has changed.
    pub fn for_model_after_undo(&self) -> Option<String> {
        if self.restored.is_empty() {
            return None;
        }
        let files = indented(&shortened(&self.restored));
        Some(format!(
            "The user has undone a rewind of these files. Read one again before you rely on it.{files}"
        ))
    }

    /// For a model that still remembers the turns. None if there is nothing to tell.
    pub fn for_model_after_files(&self, turn: &Turn) -> Option<String> {
        let restored = section("These files are as they were then:", &shortened(&self.restored));
        let lists = restored + &self.remains();
        if lists.is_empty() {
            return None;
        }
        let message = one_line(turn.message.as_deref().unwrap_or_default(), LINE_CHARS);
        Some(format!(
            "The user has undone changes to files, back to before the turn {message:?}. Read a file again \
             before you rely on it.{lists}"
        ))
    }

    /// For a model that no longer sees the turns. None if they have left no trace.
    pub fn for_model_after_conversation(&self) -> Option<String> {
        let remains = self.remains();
        if remains.is_empty() {
            return None;
        }
        Some(format!(
            "The user has taken the conversation back to this point. Some of what was done in the later \
             turns remains, so check before you rely on what you saw earlier.{remains}"
        ))
    }

    fn remains(&self) -> String {
        section("These files keep their later changes:", &shortened(&self.left))
            + &section("Not undone:", &shortened(&self.not_undone))
    }
}

/// What a rewind with this plan would do to files.
pub fn preview(plan: &RestorePlan) -> String {
    let changes: Vec<_> = plan.steps.iter().filter_map(Step::preview).collect();
    let mut text = match changes.len() {
        0 => "No file would change.".to_owned(),
        files => format!(
            "{} would change:{}\nWhat you changed while one of the agent's commands ran, or deleted during a turn, \
             counts as the agent's doing.",
            count(files, "file"),
            indented(&changes)
        ),
    };
    text += &section(
        "These have changes that are not the agent's, so it needs `skip` or `force`:",
        &plan.conflicts,
    );
    text += &section("These would be left as they are:", &plan.foreign);
    text + &section("These cannot be put back:", &plan.impossible)
}

fn shortened(lines: &[String]) -> Vec<String> {
    let mut shown: Vec<_> = lines.iter().take(MAX_LINES).cloned().collect();
    if lines.len() > MAX_LINES {
        shown.push(format!("and {} more", lines.len() - MAX_LINES));
    }
    shown
}

pub fn indented(lines: &[String]) -> String {
    lines.iter().map(|line| format!("\n  {line}")).collect()
}

pub fn section(heading: &str, lines: &[String]) -> String {
    if lines.is_empty() { String::new() } else { format!("\n{heading}{}", indented(lines)) }
}
