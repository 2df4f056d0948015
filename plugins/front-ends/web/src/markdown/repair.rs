//! Repairs of what models often write, and CommonMark reads otherwise than it was meant.
//!
//! None adds or removes a line. A mask hides a character's meaning from the parser, and is taken off all that the
//! parser gives, so one that lands in code does no harm.

use std::borrow::Cow;
use std::collections::HashMap;

use super::links::{bare_urls, is_cjk_letter};

// The masks are noncharacters, which Unicode keeps for such use.
const PIPE: char = '\u{fdd0}';
const UNDERSCORE: char = '\u{fdd1}';
/// It stands for nothing, and the parser takes it for a letter.
const LETTER: char = '\u{fdd2}';
const MASKS: [char; 3] = [PIPE, UNDERSCORE, LETTER];

/// Indents the body of each fence in a list that lacks the fence's indentation. The parser would end the block at
/// such a line, or turn the tab of a Makefile's recipe into spaces.
pub fn indent_fences(text: &str) -> String {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let mut repaired = String::with_capacity(text.len());
    // The column at which the latest list item's content begins, or 0 outside a list.
    let mut item_column = 0;
    let mut next = 0;
    while let Some(line) = lines.get(next) {
        repaired += line;
        next += 1;
        let content = without_markers(line);
        let column = width(&line[..line.len() - content.len()]);
        if content.len() < line.trim_start().len() {
            item_column = column;
        } else if column == 0 && !content.trim().is_empty() {
            item_column = 0;
        }
        let Some(fence) = opening_fence(content).filter(|_| column < item_column + 4) else { continue };
        let closes = |line: &&str| is_closing_fence(line, fence) && indentation(line) < column + 4;
        let length = lines[next..].iter().position(closes);
        let body = &lines[next..length.map_or(lines.len(), |length| next + length)];
        let closing = length.map(|length| lines[next + length]);
        next += body.len() + usize::from(closing.is_some());
        indent_body(&mut repaired, body, closing, column, item_column.min(column));
    }
    repaired
}

/// `column` is the fence's, and a line needs at least the indentation `least` to stay in its list item.
fn indent_body(repaired: &mut String, body: &[&str], closing: Option<&str>, column: usize, least: usize) {
    let falls_out = |line: &str| indentation(line) < least;
    // Without an end, a later line that falls out may well be the next item.
    let telling = if closing.is_some() { body.len() } else { 1 };
    let mut written = body.iter().filter(|line| !line.trim().is_empty()).take(telling);
    let is_unindented = written.any(|line| falls_out(line));
    // Deeper than this, the repair could make a text many times as long.
    let padding = " ".repeat(if least > 0 && column <= 16 { column } else { 0 });
    let would_split_tab = |line: &str| line.starts_with('\t') && column < 4;
    let is_indented_by_tabs = closing.is_some_and(|line| line.starts_with('\t'));
    for line in body {
        if is_unindented || (would_split_tab(line) && !is_indented_by_tabs) {
            *repaired += &padding;
        }
        *repaired += line;
    }
    if let Some(line) = closing {
        if falls_out(line) {
            *repaired += &padding;
        }
        *repaired += line;
    }
}

/// A line without its indentation and its list markers.
fn without_markers(line: &str) -> &str {
    let mut rest = line.trim_start_matches([' ', '\t']);
    loop {
        let after_digits = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let marks: &[char] = if after_digits.len() < rest.len() { &['.', ')'] } else { &['-', '+', '*'] };
        match after_digits.strip_prefix(marks).filter(|after| after.starts_with([' ', '\t'])) {
            Some(after) => rest = after.trim_start_matches([' ', '\t']),
            None => return rest,
        }
    }
}

fn width(text: &str) -> usize {
    text.chars().fold(0, |column, c| if c == '\t' { column / 4 * 4 + 4 } else { column + 1 })
}

fn indentation(line: &str) -> usize {
    width(&line[..line.len() - line.trim_start_matches([' ', '\t']).len()])
}

fn opening_fence(content: &str) -> Option<&str> {
    let mark = content.chars().next().filter(|c| ['`', '~'].contains(c))?;
    let info = content.trim_start_matches(mark);
    let fence = &content[..content.len() - info.len()];
    let is_code_span = mark == '`' && info.contains('`');
    (fence.len() >= 3 && !is_code_span).then_some(fence)
}

fn is_closing_fence(line: &str, opening: &str) -> bool {
    line.trim().strip_prefix(opening).is_some_and(|more| more.trim_start_matches(&opening[..1]).is_empty())
}

/// Each line, with the number of columns of the table that it may be a row of, or else 0.
fn with_columns(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let following = text.split_inclusive('\n').skip(1).chain([""]);
    let mut columns = 0;
    text.split_inclusive('\n').zip(following).map(move |(line, next)| {
        if line.trim_ascii().is_empty() {
            columns = 0;
        } else if next.contains('-')
            && next.contains('|')
            && next.chars().all(|c| "|-:> \t\n\x0b\x0c".contains(c))
        {
            columns = columns.max(next.split('|').filter(|cell| cell.contains('-')).count());
        }
        (line, columns)
    })
}

/// A bound on how many table cells the parser makes of a text.
pub fn most_cells(text: &str) -> usize {
    with_columns(text).map(|(_, columns)| columns).sum()
}

/// A text that has the masks' characters itself would lose them.
pub fn can_mask(text: &str) -> bool {
    !text.contains(MASKS)
}

pub fn mask(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    for (line, columns) in with_columns(text) {
        let line = mask_pipes_in_code(line, columns);
        let line = mask_underscores_in_urls(&line);
        push_with_cjk_emphasis(&mut masked, &line);
    }
    masked
}

pub fn unmask(text: &str) -> String {
    let original = |c| match c {
        PIPE => Some('|'),
        UNDERSCORE => Some('_'),
        LETTER => None,
        other => Some(other),
    };
    text.chars().filter_map(original).collect()
}

/// Keeps `` `int | None` `` in one cell, if the row would otherwise have more cells than its table has columns.
fn mask_pipes_in_code(row: &str, columns: usize) -> Cow<'_, str> {
    if columns == 0 || !row.contains('`') || count_cells(row) <= columns {
        return row.into();
    }
    let runs = backtick_runs(row);
    let mut last_of_length = HashMap::new();
    let mut closers = vec![None; runs.len()];
    for (index, (_, length)) in runs.iter().enumerate().rev() {
        closers[index] = last_of_length.insert(length, index);
    }
    let mut masked = String::new();
    let mut done = 0;
    for (&(start, _), closer) in runs.iter().zip(closers) {
        let Some(closer) = closer.filter(|_| start >= done) else { continue };
        let end = runs[closer].0 + runs[closer].1;
        masked += &row[done..start];
        // The parser deals with the escaped ones.
        let parts: Vec<_> =
            row[start..end].split("\\|").map(|part| part.replace('|', &PIPE.to_string())).collect();
        masked += &parts.join("\\|");
        done = end;
    }
    (masked + &row[done..]).into()
}

fn count_cells(row: &str) -> usize {
    let inner = row.trim_start_matches(['>', ' ', '\t']).trim_end().trim_matches('|');
    1 + inner.matches('|').count() - inner.matches("\\|").count()
}

/// The start and the length of each.
fn backtick_runs(line: &str) -> Vec<(usize, usize)> {
    let mut runs: Vec<(usize, usize)> = Vec::new();
    for (at, _) in line.match_indices('`') {
        match runs.last_mut() {
            Some((start, length)) if *start + *length == at => *length += 1,
            _ => runs.push((at, 1)),
        }
    }
    runs
}

/// Keeps `https://example.com/__init__.py` from becoming bold. Underscores at its end may close an emphasis.
fn mask_underscores_in_urls(line: &str) -> String {
    let mut masked = String::new();
    let mut done = 0;
    for range in bare_urls(line) {
        let url = line[range.clone()].trim_end_matches('_');
        if !url.contains('\\') {
            masked += &line[done..range.start];
            masked += &url.replace('_', &UNDERSCORE.to_string());
            done = range.start + url.len();
        }
    }
    masked + &line[done..]
}

/// Makes `**注意：**这里` bold. CommonMark wants a space beside such punctuation, and these languages have none.
fn push_with_cjk_emphasis(masked: &mut String, line: &str) {
    let is_punctuation = |c: char| !c.is_alphanumeric() && !c.is_whitespace() && c != '\\';
    let mut rest = line;
    while let Some(start) = rest.find('*') {
        let (before, from_run) = rest.split_at(start);
        let after = from_run.trim_start_matches('*');
        *masked += before;
        if before.ends_with(is_punctuation) && after.starts_with(is_cjk_letter) {
            masked.push(LETTER);
        }
        *masked += &from_run[..from_run.len() - after.len()];
        if before.ends_with(is_cjk_letter) && after.starts_with(is_punctuation) {
            masked.push(LETTER);
        }
        rest = after;
    }
    *masked += rest;
}
