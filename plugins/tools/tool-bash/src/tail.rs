//! The end of a job's output, which the user can look at without taking it from the model.

use dsh_screen::Screen;

/// How much is kept at least. At most, it is twice that.
const KEPT_BYTES: usize = 8 << 10;

#[derive(Default)]
pub struct Tail {
    output: String,
    is_cut: bool,
}

impl Tail {
    pub fn push(&mut self, piece: &str) {
        self.output += piece;
        if self.output.len() > 2 * KEPT_BYTES {
            let start = self.output.ceil_char_boundary(self.output.len() - KEPT_BYTES);
            self.output = self.output.split_off(start);
            self.is_cut = true;
        }
    }

    /// Only whole lines, since a hook cannot tell a part of a secret from other text.
    pub fn lines(&self) -> String {
        let end = self.output.rfind('\n').map_or(0, |at| at + 1);
        let mut lines = &self.output[..end];
        let mut text = String::new();
        if self.is_cut {
            lines = lines.split_once('\n').map_or("", |(_, whole)| whole);
            text += "…\n";
        }
        let mut screen = Screen::of_terminal();
        text += &screen.push(lines);
        text + &screen.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_has_only_whole_lines_as_a_terminal_shows_them() {
        let mut tail = Tail::default();
        tail.push("10%\r20%\nsec");
        assert_eq!(tail.lines(), "20%\n");
        tail.push(&"水".repeat(KEPT_BYTES));
        tail.push("ret\nlast\n");
        assert_eq!(tail.lines(), "…\nlast\n");
    }
}
