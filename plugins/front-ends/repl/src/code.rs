//! Code and diffs, with syntax colours and line numbers.
//!
//! Code in a reply has no line numbers, and is left to the terminal to wrap, so that it copies whole.

use dsh_highlight::{Class, Highlighter};

use crate::text::{BLUE, BOLD, CYAN, DIM, GREEN, Line, MAGENTA, PLAIN, RED, Style, YELLOW, styled};

/// How text becomes cells: [`styled`], or [`reveal`](crate::clean::reveal) where nothing may be hidden.
pub type Show = fn(&str, Style) -> Line;

/// One line. Red and green are kept for diffs, and what has no class gets the style `plain`.
pub fn highlighted(highlighter: &mut Highlighter, line: &str, plain: Style, show: Show) -> Line {
    let style = |class| match class {
        Class::Plain => plain,
        Class::Comment => DIM,
        Class::Keyword => MAGENTA,
        Class::String => YELLOW,
        Class::Constant | Class::Type => CYAN,
        Class::Function => BLUE,
    };
    highlighter.line(line).iter().flat_map(|span| show(span.text, style(span.class))).collect()
}

/// Numbered lines, of which the first `colored` are highlighted.
pub fn listing(text: &str, language: &str, colored: usize, show: Show) -> Vec<Line> {
    let mut highlighter =
        if colored > 0 { Highlighter::for_language(language) } else { Highlighter::default() };
    let digits = text.lines().count().to_string().len();
    let line = |(at, line): (usize, &str)| {
        let code =
            if at < colored { highlighted(&mut highlighter, line, PLAIN, show) } else { show(line, PLAIN) };
        [styled(&format!("{:digits$} ", at + 1), DIM), code].concat()
    };
    text.lines().enumerate().map(line).collect()
}

/// The lines of a unified diff of `path`, of which the first `colored` are highlighted. A removed line has its
/// number in the old file, and any other that in the new one.
pub fn diff(lines: &[&str], path: &str, colored: usize, show: Show) -> Vec<Line> {
    let numbers = line_numbers(lines);
    let digits = numbers.iter().flatten().max().map(|last| last.to_string().len());
    let mut highlighter = if colored > 0 { Highlighter::for_path(path) } else { Highlighter::default() };
    let mut shown = Vec::new();
    for (at, (line, number)) in lines.iter().zip(numbers).enumerate() {
        let style = match line.as_bytes().first() {
            Some(b'+') => GREEN,
            Some(b'-') => RED,
            Some(b'@') => DIM | CYAN,
            _ => DIM,
        };
        let (Some(number), Some(digits)) = (number, digits) else {
            highlighter.restart();
            shown.push(show(line, style));
            continue;
        };
        let (sign, code) = line.split_at(line.len().min(1));
        let mut row = [styled(&format!("{number:digits$} "), style), show(sign, style | BOLD)].concat();
        // A removed line is all red, so that it stands out from the code that stays.
        let is_colored = at < colored && style != RED;
        row.extend(if is_colored {
            highlighted(&mut highlighter, code, style, show)
        } else {
            show(code, style)
        });
        shown.push(row);
    }
    shown
}

/// None for a line that is in no hunk, such as a header.
fn line_numbers(lines: &[&str]) -> Vec<Option<u64>> {
    let (mut old, mut new) = (0..0, 0..0);
    let number = |line: &&str| match line.as_bytes().first() {
        Some(b'+') => new.next(),
        Some(b'-') => old.next(),
        Some(b' ') | None => old.next().and(new.next()),
        Some(b'@') => {
            let mut ranges = line.split(' ').skip(1).map(range);
            old = ranges.next().flatten().unwrap_or(0..0);
            new = ranges.next().flatten().unwrap_or(0..0);
            None
        }
        Some(_) => None,
    };
    lines.iter().map(number).collect()
}

/// Reads `-12,3` or `+12`.
fn range(text: &str) -> Option<std::ops::Range<u64>> {
    let text = text.strip_prefix(['-', '+'])?;
    let (start, count) = text.split_once(',').unwrap_or((text, "1"));
    let start: u64 = start.parse().ok()?;
    Some(start..start.checked_add(count.parse().ok()?)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::paint;

    #[test]
    fn only_the_lines_of_hunks_are_numbered() {
        let text = "--- a\n+++ b\n@@ -9,2 +9,3 @@ fn\n same\n--- x\n+水\n+y\n\\ No newline\n--- c\n@@ -1 +99999999999999999999 @@\n+z";
        let lines: Vec<_> = text.lines().collect();
        let shown: Vec<_> =
            diff(&lines, "a.sql", usize::MAX, styled).iter().map(|row| paint(row, false)).collect();
        assert_eq!(shown[3..7], [" 9  same", "10 --- x", "10 +水", "11 +y"]);
        assert_eq!([&shown[..3], &shown[7..]].concat(), [&lines[..3], &lines[7..]].concat());
    }
}
