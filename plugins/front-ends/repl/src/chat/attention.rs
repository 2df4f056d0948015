//! The window's title and the bell, which tell a user who looks elsewhere that dsh waits.

use std::io;
use std::path::Path;
use std::time::Duration;

use dsh_front_end::terminal::printable_line;

use crate::screen;

/// Limit: The bell does not ring if you have typed this recently, in a window that has the focus.
const WATCHING: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Ready,
    Working,
    Asking,
}

#[derive(Default)]
pub struct Attention {
    /// Whether the terminal has reported that it has the focus.
    pub has_focus: bool,
    /// Whether a turn has ended that the user did not cancel, since dsh was last ready.
    pub has_news: bool,
    state: Option<State>,
    title: String,
}

impl Attention {
    /// Another program has had the terminal, and may have changed the title.
    pub fn forget_title(&mut self) {
        self.title.clear();
    }

    pub fn show(&mut self, state: State, cwd: &Path, since_last_key: Duration) -> io::Result<()> {
        let is_new = self.state.replace(state) != Some(state);
        let (words, needs_user) = match state {
            State::Working => ("working", false),
            State::Asking => ("waiting for your answer", is_new),
            State::Ready => ("waiting", std::mem::take(&mut self.has_news)),
        };
        let folder = printable_line(&cwd.file_name().unwrap_or_default().to_string_lossy());
        let title = format!("dsh: {words} · {folder}");
        if title != self.title {
            screen::write(&format!("\x1b]2;{title}\x07"))?;
            self.title = title;
        }
        let is_watching = self.has_focus && since_last_key < WATCHING;
        if needs_user && !is_watching { screen::write("\x07") } else { Ok(()) }
    }
}
