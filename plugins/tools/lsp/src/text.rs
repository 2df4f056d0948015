//! A file's text, and places in it.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use dsh_sdk::{Client, Next};
use dsh_services::files::{Data, Read};
use encoding_rs::UTF_8;
use serde::{Deserialize, Serialize};
use url::Url;

/// Limit: A file that a language server checks. A larger one is not checked.
const MAX_FILE_BYTES: usize = 2_000_000;

/// Reads a file through `files`, and so fails for one that the sandbox hides. A byte order mark is left out.
pub async fn read(client: &Client, path: &Path) -> Result<String> {
    let mut chunks = client.stream(Read { path: path.to_owned() });
    let mut bytes = Vec::new();
    while let Next::Item(Data(more)) = chunks.next().await? {
        bytes.extend(more);
        ensure!(bytes.len() <= MAX_FILE_BYTES, "{} has more than {MAX_FILE_BYTES} bytes", path.display());
    }
    Ok(UTF_8.decode(&bytes).0.into_owned())
}

pub fn uri_of(path: &Path) -> Result<String> {
    let uri =
        Url::from_file_path(path).map_err(|()| anyhow!("{} is not an absolute path", path.display()))?;
    Ok(uri.into())
}

pub fn path_of(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok().filter(|uri| uri.scheme() == "file")?.to_file_path().ok()
}

/// A place as the protocol counts: from 0, in UTF-16 units, and with a lone CR as a line's end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub line: usize,
    pub character: usize,
}

#[derive(Clone, Deserialize)]
pub struct Range {
    pub start: Position,
}

/// A place as `read` counts: from 1, in characters, and with only LF as a line's end.
#[derive(Debug, PartialEq)]
pub struct Place<'a> {
    pub line: usize,
    pub column: usize,
    /// The whole line.
    pub text: &'a str,
}

/// A text, with the offsets at which the protocol's lines begin.
pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
    /// The same for the lines that `read` shows.
    shown_starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut lines = Self { text, starts: vec![0], shown_starts: vec![0] };
        for (at, end) in text.match_indices(['\n', '\r']) {
            if end == "\n" {
                lines.shown_starts.push(at + 1);
            }
            if !text[at..].starts_with("\r\n") {
                lines.starts.push(at + 1);
            }
        }
        lines
    }

    /// The line that `read` gives this number, and its offset.
    pub fn shown(&self, number: usize) -> Option<(usize, &'a str)> {
        let start = *self.shown_starts.get(number.checked_sub(1)?)?;
        Some((start, self.text[start..].lines().next().unwrap_or_default()))
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.starts.partition_point(|start| *start <= offset) - 1;
        Position { line, character: self.text[self.starts[line]..offset].encode_utf16().count() }
    }

    /// A position past the end of its line, or of the text, stands for that end.
    pub fn place(&self, position: Position) -> Place<'a> {
        let mut offset = self.starts.get(position.line).copied().unwrap_or(self.text.len());
        let mut units = 0;
        for character in self.text[offset..].chars() {
            if units >= position.character || matches!(character, '\n' | '\r') {
                break;
            }
            units += character.len_utf16();
            offset += character.len_utf8();
        }
        let line = self.shown_starts.partition_point(|start| *start <= offset);
        let (start, text) = self.shown(line).unwrap_or_default();
        Place { line, column: self.text[start..offset].chars().count() + 1, text }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_count_utf16_units_and_places_count_as_read_does() {
        let text = "a\r\nb\rc\n😀水 x\n";
        let lines = Lines::new(text);
        let position = lines.position(text.find('x').unwrap());
        assert_eq!(position, Position { line: 3, character: 4 });
        assert_eq!(lines.place(position), Place { line: 3, column: 4, text: "😀水 x" });
        assert_eq!(lines.place(Position { line: 0, character: 9 }), Place { line: 1, column: 2, text: "a" });
        assert_eq!(lines.place(Position { line: 9, character: 9 }).line, 4);
    }
}
