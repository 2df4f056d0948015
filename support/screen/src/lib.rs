//! A command's output as a screen would show it: without escape sequences, and without what was overwritten.
//!
//! A terminal emulator would wrap long lines, expand tabs and forget what scrolls away. This keeps plain text
//! exactly as it is, and takes linear time.

mod parser;

use std::collections::VecDeque;

use parser::{Action, BELL, ESCAPE, Parser};

/// Limit: The last lines of a command's output that a cursor movement can still draw over. Earlier ones stay as they
/// were.
const ROWS: usize = 100;
/// How far past its text the cursor can go in a line.
const COLUMNS: usize = 200;
/// A line with more characters is settled before its end, so that it need not be held.
const MAX_ROW_CHARS: usize = 16 << 10;
const BACKSPACE: char = '\x08';
const CONTROLS: [char; 4] = [ESCAPE, BELL, BACKSPACE, '\r'];

/// The last lines of some output. The default suits a pipe: a plain line that ends in CRLF keeps that.
#[derive(Default)]
pub struct Screen {
    parser: Parser,
    is_terminal: bool,
    /// The lines above the cursor's, in order.
    above: VecDeque<Row>,
    current: Row,
    /// The lines below it, the nearest last.
    below: Vec<Row>,
    column: usize,
    /// The saved place of the cursor: its row, counted from the start of the output, and its column.
    saved: Option<(usize, usize)>,
    settled_rows: usize,
    settled: String,
    printed_bytes: usize,
}

#[derive(Default)]
struct Row {
    cells: Vec<char>,
    /// Whether a control other than a CR at its end has acted on it.
    is_drawn: bool,
    has_return: bool,
}

impl Screen {
    /// For the output of a terminal, which puts a CR before each LF.
    pub fn of_terminal() -> Self {
        Self { is_terminal: true, ..Self::default() }
    }

    /// Takes the next piece of output, and gives the text that can no longer change.
    pub fn push(&mut self, piece: &str) -> String {
        let rest = self.settle_plain_lines(piece);
        for character in rest.chars() {
            match self.parser.next(character) {
                Some(Action::Character(character)) => self.character(character),
                Some(Action::Control(letter, number)) => self.control(letter, number),
                None => {}
            }
        }
        std::mem::take(&mut self.settled)
    }

    /// Gives the rest of the text. Later output is drawn on an empty screen.
    pub fn flush(&mut self) -> String {
        self.settle_all();
        std::mem::take(&mut self.settled)
    }

    /// How many bytes of text have come, overwritten or not. A line's end counts as one.
    pub fn printed_bytes(&self) -> usize {
        self.printed_bytes
    }

    /// Passes on the lines of plain text that would only scroll through, and gives the rest.
    fn settle_plain_lines<'a>(&mut self, piece: &'a str) -> &'a str {
        let is_at_end = self.below.is_empty() && self.column == self.current.cells.len();
        let is_plain =
            self.parser == Parser::Text && !CONTROLS.iter().any(|&control| piece.contains(control));
        if !is_at_end || !is_plain {
            return piece;
        }
        let scrolled = match piece.rmatch_indices('\n').nth(ROWS) {
            Some((at, _)) => at + 1,
            None if piece.len() > 4 * MAX_ROW_CHARS && !piece.contains('\n') => piece.len(),
            None => return piece,
        };
        self.settle_all();
        self.settled += &piece[..scrolled];
        self.printed_bytes += scrolled;
        &piece[scrolled..]
    }

    fn character(&mut self, character: char) {
        match character {
            BELL => {}
            BACKSPACE => self.column = self.column.saturating_sub(1),
            '\r' => {
                self.column = 0;
                self.current.has_return = true;
            }
            '\n' => self.new_line(),
            _ => self.print(character),
        }
    }

    fn print(&mut self, character: char) {
        self.printed_bytes += character.len_utf8();
        if self.column >= MAX_ROW_CHARS {
            self.settle_all();
        }
        let row = &mut self.current;
        row.is_drawn |= row.has_return;
        if self.column < row.cells.len() {
            row.cells[self.column] = character;
            row.is_drawn = true;
        } else {
            row.cells.resize(self.column, ' ');
            row.cells.push(character);
        }
        self.column += 1;
    }

    fn new_line(&mut self) {
        self.printed_bytes += 1;
        self.column = 0;
        let next = self.below.pop().unwrap_or_default();
        self.above.push_back(std::mem::replace(&mut self.current, next));
        if self.above.len() > ROWS
            && let Some(row) = self.above.pop_front()
        {
            self.settle_line(&row);
        }
    }

    fn control(&mut self, letter: char, number: usize) {
        let count = number.max(1);
        let row = self.above.len();
        match letter {
            'A' => self.move_to(row.saturating_sub(count), self.column),
            'B' => self.move_to(row.saturating_add(count), self.column),
            'C' => self.move_to(row, self.column.saturating_add(count)),
            'D' => self.move_to(row, self.column.saturating_sub(count)),
            'E' => self.move_to(row.saturating_add(count), 0),
            'F' => self.move_to(row.saturating_sub(count), 0),
            'G' => self.move_to(row, count - 1),
            'H' | 'f' => self.move_to(count - 1, 0),
            'J' => self.erase_rows(number),
            'K' => self.erase_in_row(number),
            's' => self.saved = Some((self.settled_rows + row, self.column)),
            'u' => {
                if let Some((row, column)) = self.saved {
                    self.move_to(row.saturating_sub(self.settled_rows), column);
                }
            }
            _ => {}
        }
    }

    /// The cursor stops at the first and the last row.
    fn move_to(&mut self, row: usize, column: usize) {
        while self.above.len() > row
            && let Some(previous) = self.above.pop_back()
        {
            self.below.push(std::mem::replace(&mut self.current, previous));
        }
        while self.above.len() < row
            && let Some(next) = self.below.pop()
        {
            self.above.push_back(std::mem::replace(&mut self.current, next));
        }
        self.column = column.min(self.current.cells.len().max(COLUMNS));
    }

    /// 0 erases from the cursor on, 1 up to it, and 2 all.
    fn erase_in_row(&mut self, part: usize) {
        let row = &mut self.current;
        let end = self.column + 1;
        match part {
            0 => row.cells.truncate(self.column),
            1 if end < row.cells.len() => row.cells[end.saturating_sub(COLUMNS)..end].fill(' '),
            _ => {
                row.cells.clear();
                self.column = self.column.min(COLUMNS);
            }
        }
    }

    /// The parts are as within a row.
    fn erase_rows(&mut self, part: usize) {
        self.erase_in_row(part);
        if part != 0 {
            self.above.clear();
        }
        if part != 1 {
            self.below.clear();
        }
    }

    fn settle_all(&mut self) {
        // A redraw that got shorter leaves empty rows below the cursor.
        let blank_rows = self.below.iter().take_while(|row| row.cells.is_empty()).count();
        self.below.drain(..blank_rows.saturating_sub(usize::from(!self.ends_blank(blank_rows))));
        self.move_to(usize::MAX, 0);
        for row in std::mem::take(&mut self.above) {
            self.settle_line(&row);
        }
        let last = std::mem::take(&mut self.current);
        self.settled.extend(last.visible());
    }

    /// Whether the cursor's row is empty, as are all below it.
    fn ends_blank(&self, blank_rows: usize) -> bool {
        blank_rows == self.below.len() && self.current.cells.is_empty()
    }

    fn settle_line(&mut self, row: &Row) {
        let keeps_return = row.has_return && !row.is_drawn && !self.is_terminal;
        self.settled.extend(row.visible());
        self.settled += if keeps_return { "\r\n" } else { "\n" };
        self.settled_rows += 1;
    }
}

impl Row {
    /// Without the spaces that have rubbed out a longer text.
    fn visible(&self) -> &[char] {
        let is_padding = |cell: &&char| self.is_drawn && **cell == ' ';
        let padding = self.cells.iter().rev().take_while(is_padding).count();
        &self.cells[..self.cells.len() - padding]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text, which must not depend on where the pieces end.
    fn shown(output: &str) -> String {
        let characters: Vec<_> = output.chars().collect();
        let in_pieces = |size: usize| {
            let mut screen = Screen::default();
            let settled: String =
                characters.chunks(size).map(|it| screen.push(&String::from_iter(it))).collect();
            settled + &screen.flush()
        };
        let whole = in_pieces(usize::MAX);
        for size in [1, 3, 1000] {
            assert!(in_pieces(size) == whole, "in pieces of {size}");
        }
        whole
    }

    #[test]
    fn what_was_drawn_over_is_gone() {
        for (output, expected) in [
            ("\r10%\r20%\r\n", "20%\n"),
            ("loading\rok     \nnext", "ok\nnext"),
            ("loading\r\x1b[Kok\n", "ok\n"),
            ("水水水\rab", "ab水"),
            ("wait |\x08/\x08-\x08ok\n", "wait ok\n"),
            ("top\na 1\nb 1\n\x1b[2Aa 2\nb 2\n", "top\na 2\nb 2\n"),
            ("a\nb\nc\n\x1b[1A\x1b[2K\x1b[1A\x1b[2K\x1b[Gd\n", "a\nd\n"),
            ("a\nb\n\x1b[2Fc\x1b[2E", "c\nb\n"),
            ("a\nb\n\x1b[2Ac", "c\nb\n"),
            ("a\n\x1b7b\nc\n\x1b8\x1b[Jd", "a\nd"),
            ("old\n\x1b[H\x1b[2Jnew\n", "new\n"),
            ("\x1b]0;title\x07\x1b[?25l\x1b[1;31mred\x1b(B\x1b[m\n\x1b]broken\nlast", "red\n\nlast"),
            ("\x1b]8;;file:///a\x1b\\link\x1b]8;;\x1b\\", "link"),
        ] {
            assert_eq!(shown(output), expected, "{output:?}");
        }
    }

    #[test]
    fn plain_text_stays_as_it_is() {
        let long_line = "水 ".repeat(100_000);
        for text in ["a \r\n\r\n\tb\0\n\n", &"line\r\n".repeat(500), &"line\n".repeat(500), &long_line] {
            assert!(shown(text) == text);
        }
    }

    #[test]
    fn a_huge_move_adds_little() {
        assert_eq!(shown("\x1b[99999999999999999999999B\x1b[99999999999Cx").len(), COLUMNS + 1);
    }
}
