//! Finds the words of a message that may be mentions. Only the disk can tell whether one is.

use std::fmt;

/// What may stand directly before the `@`, beside white space. An e-mail address has a letter there.
const OPENERS: &str = "([{\"'“‘,;，、（：";
/// What may follow a path in a sentence.
const CLOSERS: &str = ".,;:!?)]}\"'”’。，、；：！？）";
/// No path holds these in practice, and no space follows them.
const WIDE_STOPS: &str = "。，、；！？";
/// How a line that follows a decorator or an annotation begins.
const DEFINITIONS: [&str; 10] = [
    "def ",
    "async ",
    "class ",
    "export ",
    "public ",
    "private ",
    "protected ",
    "fun ",
    "func ",
    "function ",
];
const MAX_PATH_BYTES: usize = 4096;
/// How many closers are taken off a word.
const MAX_CLOSERS: usize = 4;

/// One way to read a mention.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub path: String,
    pub lines: Option<Lines>,
}

/// A range of lines, counted from 1, with both of its ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lines {
    pub first: usize,
    pub last: usize,
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lines {
            Some(Lines { first, last }) => write!(formatter, "{}:{first}-{last}", self.path),
            None => formatter.write_str(&self.path),
        }
    }
}

/// For each mention, the ways to read it, the most literal one first.
pub fn mentions(text: &str) -> impl Iterator<Item = Vec<Target>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        while let Some(offset) = text[at..].find(['@', '`', '~']) {
            let (before, rest) = text.split_at(at + offset);
            let Some(rest) = rest.strip_prefix('@') else {
                at = before.len() + code_length(rest);
                continue;
            };
            at = before.len() + 1;
            let begins_word =
                before.chars().next_back().is_none_or(|c| c.is_whitespace() || OPENERS.contains(c));
            if begins_word && !is_decorator(before, rest) {
                let readings = readings(rest);
                if !readings.is_empty() {
                    // A backtick or an `@` in a quoted name begins nothing.
                    if let Some((_, after)) = quoted(rest).filter(|(path, _)| !path.contains('\n')) {
                        at = text.len() - after.len();
                    }
                    return Some(readings);
                }
            }
        }
        None
    })
}

/// How a path is written so that it is read back whole. None if it cannot be.
pub fn written(path: &str) -> Option<String> {
    if path.contains(char::is_control) {
        return None;
    }
    let needs_quotes = |c: char| c.is_whitespace() || c == '`' || WIDE_STOPS.contains(c);
    if !path.contains(needs_quotes) && !path.starts_with(['"', '\'']) {
        return Some(format!("@{path}"));
    }
    if path.contains('"') && !path.contains('\'') {
        return Some(format!("@'{path}'"));
    }
    Some(format!("@\"{}\"", path.replace('"', "\"\"")))
}

/// The length of the code span or the fenced block that `text` begins with, or else of its first marks.
fn code_length(text: &str) -> usize {
    let mark = if text.starts_with('`') { '`' } else { '~' };
    let rest = text.trim_start_matches(mark);
    let fence = &text[..text.len() - rest.len()];
    let is_block = fence.len() >= 3;
    if mark == '~' && !is_block {
        return fence.len();
    }
    match rest.find(fence) {
        Some(end) => end + 2 * fence.len(),
        None if is_block => text.len(),
        None => fence.len(),
    }
}

/// Whether the word is alone on its line, above a definition, as `@cache` is in pasted code.
fn is_decorator(before: &str, rest: &str) -> bool {
    let before = before.trim_end_matches([' ', '\t']);
    if !before.is_empty() && !before.ends_with('\n') {
        return false;
    }
    let mut lines = rest.lines().map(str::trim).take(10);
    let is_name = |line: &str| line.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    if !lines.next().is_some_and(is_name) {
        return false;
    }
    let next = lines.find(|line| !line.starts_with('@')).unwrap_or_default();
    DEFINITIONS.iter().any(|start| next.starts_with(start))
}

/// `text` is all that follows the `@`.
fn readings(text: &str) -> Vec<Target> {
    let text = &text[..text.floor_char_boundary(MAX_PATH_BYTES)];
    if let Some((path, rest)) = quoted(text) {
        let lines = lines(word(rest).trim_end_matches(|c| CLOSERS.contains(c)));
        return vec![Target { path, lines }];
    }
    let mut word = word(text).replace("\\ ", " ");
    let mut readings = Vec::new();
    for _ in 0..=MAX_CLOSERS {
        // `@.` and `@/` are more likely punctuation than folders.
        if word.contains(char::is_alphanumeric) || word == "./" {
            readings.push(Target { path: word.clone(), lines: None });
            readings.extend(with_lines(&word));
        }
        if !word.pop().is_some_and(|last| CLOSERS.contains(last)) {
            break;
        }
    }
    readings
}

/// What is between the quotes that `text` begins with, and what follows them. A doubled quote stands for one.
fn quoted(text: &str) -> Option<(String, &str)> {
    let quote = text.chars().next().filter(|first| ['"', '\''].contains(first))?;
    let mut path = String::new();
    let mut rest = &text[1..];
    loop {
        let (piece, after) = rest.split_once(quote)?;
        path.push_str(piece);
        match after.strip_prefix(quote) {
            Some(more) => rest = more,
            None if path.is_empty() => return None,
            None => return Some((path, after)),
        }
        path.push(quote);
    }
}

/// Up to the first white space that has no backslash before it.
fn word(text: &str) -> &str {
    let is_escaped = |at: usize| text[..at].ends_with('\\') && text[at..].starts_with(' ');
    let ends = |&(at, c): &(usize, char)| c.is_whitespace() && !is_escaped(at) || WIDE_STOPS.contains(c);
    &text[..text.char_indices().find(ends).map_or(text.len(), |(at, _)| at)]
}

fn with_lines(word: &str) -> Option<Target> {
    let (path, suffix) = word.split_at(word.rfind([':', '#']).filter(|at| *at > 0)?);
    Some(Target { path: path.to_owned(), lines: Some(lines(suffix)?) })
}

/// Reads `:10`, `:10-20`, `#10-20` or `#L10-L20`.
fn lines(suffix: &str) -> Option<Lines> {
    let range = suffix.strip_prefix([':', '#'])?;
    let number = |text: &str| text.strip_prefix('L').unwrap_or(text).parse::<usize>().ok();
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    Some(Lines { first: number(first)?, last: number(last)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The least literal reading of each mention.
    fn found(text: &str) -> Vec<String> {
        mentions(text).map(|readings| readings.last().unwrap().to_string()).collect()
    }

    #[test]
    fn a_mention_loses_its_punctuation_and_keeps_its_lines() {
        assert_eq!(found("see (@a.rs), @b:3-4. and @c#L5"), ["a.rs", "b:3-4", "c:5-5"]);
        assert_eq!(found(r#"@"a b":1-2, @'c d' @e\ f 看，@g，好"#), ["a b:1-2", "c d", "e f", "g"]);
        assert_eq!(found("it`s @~/a"), ["~/a"]);
    }

    #[test]
    fn addresses_decorators_and_code_are_not_mentions() {
        for text in [
            "a@b.c",
            "`x @a`",
            "`` ` @a ``",
            "```\n@a\n",
            "~~~\n@a\n~~~",
            "@a\r\n@b\r\ndef f():",
            "@ @. @/ @",
        ] {
            assert_eq!(found(text), [""; 0], "{text}");
        }
    }

    #[test]
    fn what_is_written_is_read_back() {
        for path in ["a", "a b", "\"a\" b", "'a", "一，二", "it's \"q\".txt", "\"'\"", "a`b", "a @b"] {
            assert_eq!(found(&format!("{0} {0}", written(path).unwrap())), [path, path]);
        }
    }
}
