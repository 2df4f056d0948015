//! The input. Reedline has the buffer, the Emacs keys, undo and the history file. Its own `read_line`
//! is not used: that takes the whole terminal until Enter, and a reply must stream meanwhile.

use std::path::Path;

use crossterm::event::{Event, KeyCode};
use dsh_sdk::Result;
use reedline::{
    EditCommand, EditMode, Emacs, FileBackedHistory, History, HistoryItem, Reedline, ReedlineEvent,
    SearchQuery,
};

use crate::clean::reveal;
use crate::folds::Folds;
use crate::text::{Cell, Line, PLAIN, indent, split, styled, width};

/// Limit: Inputs in the terminal's history. The oldest go.
const HISTORY_ENTRIES: usize = 1000;
/// Limit: An input in the terminal's history, which is read whole at each start. A longer one is not kept.
const MAX_ENTRY_BYTES: usize = 16 << 10;
/// How much is laid out on each side of the cursor.
const WINDOW_BYTES: usize = 4096;

/// Dropping one ends raw mode, as reedline has it, so each lives as long as the conversation.
pub struct Editor {
    buffer: Reedline,
    keys: Emacs,
    history: Option<FileBackedHistory>,
    /// Set while an entry of the history is in the buffer.
    walk: Option<HistoryWalk>,
    folds: Folds,
}

struct HistoryWalk {
    /// What had been typed, and then the entries, the latest first.
    entries: Vec<String>,
    position: usize,
}

impl Editor {
    pub fn new() -> Self {
        Self {
            buffer: Reedline::create(),
            keys: Emacs::default(),
            history: None,
            walk: None,
            folds: Folds::default(),
        }
    }

    /// With the history in `folder`, or else one for this run.
    pub fn with_history(folder: &Path) -> Self {
        let path = folder.join("history");
        let history = open_history(&path)
            .inspect_err(|error| tracing::warn!("the history is not kept in {}: {error:#}", path.display()));
        Self { history: Some(history.unwrap_or_default()), ..Self::new() }
    }

    pub fn text(&self) -> &str {
        self.buffer.current_buffer_contents()
    }

    /// The text with its long pastes in the place of their labels.
    pub fn whole_text(&self) -> String {
        self.folds.unfold(self.text())
    }

    pub fn insert(&mut self, text: &str) {
        self.act(ReedlineEvent::Edit(vec![EditCommand::InsertString(text.to_owned())]));
    }

    /// A paste that the input cannot show in a line stays a message, whatever it begins with.
    fn paste(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let before = self.around_cursor().0;
        // All of a command that the user is typing stays in sight.
        let is_folded = Folds::is_long(&text) && !before.starts_with('!');
        if before.is_empty() && text.starts_with(['!', '/']) && (is_folded || text.trim_end().contains('\n'))
        {
            self.insert(" ");
        }
        let shown = if is_folded { self.folds.fold(text) } else { text };
        self.insert(&shown);
    }

    pub fn set(&mut self, text: &str) {
        self.walk = None;
        self.replace(text.to_owned());
    }

    fn replace(&mut self, text: String) {
        self.buffer.run_edit_commands(&[EditCommand::Clear, EditCommand::InsertString(text)]);
    }

    /// Replaces the text before the cursor, which stays at its end.
    pub fn set_before_cursor(&mut self, before: &str) {
        self.set(&[before, self.around_cursor().1].concat());
        self.buffer
            .run_edit_commands(&[EditCommand::MoveToPosition { position: before.len(), select: false }]);
    }

    pub fn around_cursor(&self) -> (&str, &str) {
        self.text().split_at(self.buffer.current_insertion_point())
    }

    /// Takes the text. After a backslash it begins a new line instead.
    pub fn enter(&mut self) -> Option<String> {
        if self.around_cursor().0.ends_with('\\') {
            self.buffer.run_edit_commands(&[EditCommand::Backspace, EditCommand::InsertChar('\n')]);
            return None;
        }
        let text = self.whole_text().trim_end().to_owned();
        self.set("");
        if let Some(history) = &mut self.history
            && (1..MAX_ENTRY_BYTES).contains(&text.len())
        {
            let saved = history.save(HistoryItem::from_command_line(&text)).map_err(std::io::Error::other);
            if let Err(error) = saved.and_then(|_| history.sync()) {
                tracing::warn!("the history is not saved: {error}");
            }
        }
        Some(text)
    }

    pub fn edit(&mut self, event: Event) {
        let before = self.around_cursor().0;
        match (event, self.folds.last_label(before)) {
            (Event::Paste(text), _) => self.paste(&text),
            (Event::Key(key), Some(label)) if key.code == KeyCode::Backspace => {
                let rest = before[..before.len() - label.len()].to_owned();
                self.set_before_cursor(&rest);
            }
            (event, _) => {
                let action =
                    event.try_into().map_or(ReedlineEvent::None, |event| self.keys.parse_event(event));
                self.act(action);
            }
        }
    }

    /// Gives whether the action means anything here.
    fn act(&mut self, action: ReedlineEvent) -> bool {
        let (before, after) = self.around_cursor();
        let has_line_above = before.contains('\n');
        let has_line_below = after.contains('\n');
        let commands = match action {
            ReedlineEvent::UntilFound(actions) => return actions.into_iter().any(|action| self.act(action)),
            ReedlineEvent::Edit(commands) => commands,
            ReedlineEvent::Left => vec![EditCommand::MoveLeft { select: false }],
            ReedlineEvent::Right => vec![EditCommand::MoveRight { select: false }],
            ReedlineEvent::Up if has_line_above && self.walk.is_none() => {
                vec![EditCommand::MoveLineUp { select: false }]
            }
            ReedlineEvent::Down if has_line_below => vec![EditCommand::MoveLineDown { select: false }],
            ReedlineEvent::Up => return self.recall(1, false),
            ReedlineEvent::Down => return self.recall(-1, false),
            ReedlineEvent::SearchHistory => return self.recall(1, true),
            _ => return false,
        };
        self.walk = None;
        self.buffer.run_edit_commands(&commands);
        true
    }

    /// Steps back or forth in the history; when searching, among the entries that have what was typed.
    fn recall(&mut self, step: isize, searching: bool) -> bool {
        let mut walk = self.walk.take().unwrap_or_else(|| self.begin_walk(searching));
        walk.position = walk.position.saturating_add_signed(step).min(walk.entries.len() - 1);
        self.replace(walk.entries[walk.position].clone());
        if walk.position > 0 {
            self.walk = Some(walk);
        }
        true
    }

    fn begin_walk(&self, searching: bool) -> HistoryWalk {
        let typed = self.text().to_owned();
        let query = SearchQuery::all_that_contain_rev(if searching { typed.clone() } else { String::new() });
        let found = self.history.as_ref().and_then(|history| history.search(query).ok()).unwrap_or_default();
        let mut entries = vec![typed];
        entries.extend(found.into_iter().map(|entry| entry.command_line));
        HistoryWalk { entries, position: 0 }
    }

    /// At most `most` rows around the cursor, and the cursor's row and column among them.
    pub fn rows(&self, prompt: &[Cell], columns: usize, most: usize) -> (Vec<Line>, (usize, usize)) {
        let (before, after) = self.around_cursor();
        let before = &before[before.floor_char_boundary(before.len().saturating_sub(WINDOW_BYTES))..];
        let after = &after[..after.floor_char_boundary(WINDOW_BYTES)];
        let shown = |line: &str| {
            if line.contains(char::is_control) { reveal(line, PLAIN) } else { styled(line, PLAIN) }
        };
        let lay_out = |text: &str| -> Vec<Line> {
            text.split('\n')
                .flat_map(|line| split(&shown(line), columns.saturating_sub(width(prompt))))
                .collect()
        };
        let before_cursor = lay_out(before);
        let row = before_cursor.len() - 1;
        let column = width(prompt) + width(&before_cursor[row]);
        let rows = lay_out(&[before, after].concat());
        let first = (row + 1).saturating_sub(most);
        let rows = indent(prompt, &vec![(' ', PLAIN); width(prompt)], rows);
        (rows.into_iter().skip(first).take(most).collect(), (row - first, column))
    }
}

fn open_history(path: &Path) -> Result<FileBackedHistory> {
    dsh_lock::private_file(path)?;
    Ok(FileBackedHistory::with_file(HISTORY_ENTRIES, path.to_owned())?)
}
