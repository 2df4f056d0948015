//! Keeps the start and the end of a text as it comes, and puts the whole of a long one in a file.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dsh_services::claim::private_file;

/// Room for the note that stands in the gap.
const NOTE_BYTES: usize = 500;

pub struct Cap {
    limit: usize,
    spill_limit: usize,
    path: PathBuf,
    total: usize,
    /// All of the text while it fits, and then its start.
    head: String,
    tail: String,
    /// Set once the text is too long.
    spill: Option<io::Result<File>>,
}

impl Cap {
    pub fn new(limit: usize, spill_limit: usize, path: PathBuf) -> Self {
        Self { limit, spill_limit, path, total: 0, head: String::new(), tail: String::new(), spill: None }
    }

    pub fn is_empty(&self) -> bool {
        self.total == 0
    }

    pub fn is_cut(&self) -> bool {
        self.spill.is_some()
    }

    pub fn push(&mut self, text: &str) {
        let (share, before) = ((self.limit - NOTE_BYTES) / 2, self.total);
        self.total += text.len();
        if self.spill.is_some() {
            self.write(text, before);
            self.tail.push_str(text);
        } else {
            self.head.push_str(text);
            if self.total <= self.limit {
                return;
            }
            self.spill = Some(create(&self.path));
            let mut all = std::mem::take(&mut self.head);
            self.write(&all, 0);
            self.tail = all.split_off(all.floor_char_boundary(share));
            self.head = all;
        }
        self.tail.drain(..self.tail.ceil_char_boundary(self.tail.len().saturating_sub(share)));
    }

    fn write(&mut self, text: &str, offset: usize) {
        let kept = &text[..text.floor_char_boundary(self.spill_limit.saturating_sub(offset))];
        self.spill = self
            .spill
            .take()
            .map(|file| file.and_then(|mut file| file.write_all(kept.as_bytes()).map(|()| file)));
    }

    pub fn text(&self) -> String {
        let Self { head, tail, total, spill_limit, path, .. } = self;
        let rest = match &self.spill {
            None => return head.clone(),
            Some(Err(error)) => format!("They could not be saved: {error}"),
            Some(Ok(_)) if total > spill_limit => {
                format!("The first {spill_limit} are in {}; read or search that", path.display())
            }
            Some(Ok(_)) => format!("All of it is in {}; read or search that", path.display()),
        };
        format!(
            "{head}…\n[{} of {total} bytes are left out here. {rest}.]\n…{tail}",
            total - head.len() - tail.len()
        )
    }
}

/// Leaves the start and the end of a text that is longer than `limit`.
pub fn shorten(text: &mut String, limit: usize) {
    if text.len() > limit {
        let (share, total) = ((limit - NOTE_BYTES) / 2, text.len());
        let gap = text.floor_char_boundary(share)..text.ceil_char_boundary(total - share);
        text.replace_range(gap.clone(), &format!("…\n[{} of {total} bytes are not logged.]\n…", gap.len()));
    }
}

fn create(path: &Path) -> io::Result<File> {
    private_file(path).and_then(|file| file.set_len(0).map(|()| file))
}
