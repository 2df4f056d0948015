//! How tool calls, their results and diffs look.

use dsh_front_end::tools::subject;
use dsh_services::content::text_of;
use dsh_services::events::ToolResult;
use dsh_services::tools::ToolKind;
use dsh_services::view::ViewPart;
use serde_json::Value;

use crate::clean::{reveal, strip};
use crate::code;
use crate::text::{
    BOLD, DIM, Line, PLAIN, RED, Style, YELLOW, clip, indent, shorten, split, styled, width, wrap,
};

/// Limit: Rows that the terminal shows of a tool call's command.
const CALL_ROWS: usize = 8;
/// Limit: Lines that the terminal shows of a tool's result. Ctrl+O shows all.
const RESULT_LINES: usize = 5;
/// Limit: The last lines that the terminal shows of a running command.
const LIVE_LINES: usize = 6;
/// Limit: Rows that the terminal shows of a tool's diff. Ctrl+O shows all.
const DIFF_ROWS: usize = 40;
/// More than a screen has room for of a call or of one line.
const MAX_BYTES: usize = 4096;

fn bounded(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_BYTES)]
}

/// What a call is about, in full.
pub fn about(kind: ToolKind, arguments: &Value) -> String {
    match kind {
        // Questions and plans are shown when they are put, and progress by its own event.
        ToolKind::Question | ToolKind::Plan | ToolKind::Progress => String::new(),
        _ => subject(kind, arguments),
    }
}

pub fn call(name: &str, about: &str, mark: Style, columns: usize) -> Vec<Line> {
    let mut lines: Vec<_> = bounded(about).split('\n').map(|line| reveal(line, PLAIN)).collect();
    lines[0].splice(..0, [reveal(bounded(name), BOLD), styled(" ", PLAIN)].concat());
    let rows = lines.iter().flat_map(|line| split(line, columns.saturating_sub(2))).collect();
    let mut rows = shorten(indent(&styled("● ", mark), &styled("  ", PLAIN), rows), CALL_ROWS);
    if about.len() > MAX_BYTES {
        rows.pop();
        rows.push(styled(&format!("  … {} bytes in all", about.len()), DIM));
    }
    rows
}

/// A call that another has made, in one row.
pub fn nested(name: &str, about: &str, mark: Style, columns: usize) -> Line {
    let about = reveal(bounded(about).lines().next().unwrap_or_default(), DIM);
    clip(&[styled("  ● ", mark), reveal(bounded(name), PLAIN), styled(" ", PLAIN), about].concat(), columns)
}

/// The colour of a call that did not succeed. Only a failure is red.
pub fn trouble_style(result: &ToolResult) -> Option<Style> {
    match result.ending() {
        Some(_) => Some(YELLOW),
        None if result.is_error => Some(RED),
        None => None,
    }
}

pub fn result(kind: ToolKind, result: &ToolResult, file: &str, columns: usize) -> Vec<Line> {
    let mut rows = output(kind, result, file, columns);
    if let Some(ended) = result.ending() {
        rows.push(styled(&format!("  │ ({})", ended.word()), YELLOW));
    }
    rows
}

fn output(kind: ToolKind, result: &ToolResult, file: &str, columns: usize) -> Vec<Line> {
    let ToolResult { content, is_error, view, .. } = result;
    let viewed = view.as_ref().map(|view| crate::view::of_result(view, columns)).unwrap_or_default();
    if !viewed.is_empty() {
        return viewed;
    }
    let bar = styled("  │ ", DIM);
    let columns = columns.saturating_sub(width(&bar));
    if let Some(diff) = diff_of(result) {
        let diff = strip(diff);
        let lines = code::diff(&diff.lines().collect::<Vec<_>>(), file, DIFF_ROWS + 1, styled);
        let rows = lines.iter().flat_map(|line| split(line, columns));
        return shorten(indent(&bar, &bar, rows.collect()), DIFF_ROWS);
    }
    let text = text_of(content);
    let states = text.trim_end().lines().map(last_state);
    let mut lines: Vec<_> = states.skip_while(|line| line.is_empty()).map(str::to_owned).collect();
    if lines.is_empty() {
        lines.push(
            if text.is_empty() && !content.is_empty() { "(no text)" } else { "(no output)" }.to_owned(),
        );
    } else if lines.len() > RESULT_LINES + 1 {
        // The end of a command's output says how it went.
        let shows_end = kind == ToolKind::Command || *is_error;
        let head = if shows_end { 2 } else { 3 };
        let tail = if shows_end { RESULT_LINES - head } else { 0 };
        let more = lines.len() - head - tail;
        lines.splice(head..head + more, [format!("… +{more} lines")]);
    }
    let style = trouble_style(result).unwrap_or(DIM);
    let may_wrap = lines.len() < 3;
    let rows = lines.iter().map(|line| styled(&strip(bounded(line)), style)).flat_map(|line| {
        if may_wrap { wrap(&clip(&line, columns * 4), columns) } else { vec![clip(&line, columns)] }
    });
    indent(&bar, &bar, rows.collect())
}

/// The file that a call is about, whose name tells its language.
pub fn file(arguments: &Value) -> String {
    arguments["file_path"].as_str().or(arguments["path"].as_str()).unwrap_or_default().to_owned()
}

fn diff_of(result: &ToolResult) -> Option<&str> {
    result.data.as_ref().and_then(|data| data["diff"].as_str()).filter(|diff| !diff.is_empty())
}

/// All of a result, for the pager.
pub fn whole(result: &ToolResult, file: &str) -> Vec<ViewPart> {
    if let Some(view) = result.view.as_ref().filter(|view| !view.parts.is_empty()) {
        return view.parts.clone();
    }
    match diff_of(result) {
        Some(diff) => vec![ViewPart::Diff { text: diff.to_owned(), path: file.to_owned() }],
        None => vec![verbatim(&text_of(&result.content))],
    }
}

/// Output, which keeps its columns.
pub fn verbatim(text: &str) -> ViewPart {
    let lines: Vec<_> = text.lines().map(last_state).collect();
    ViewPart::Code { text: strip(&lines.join("\n")), language: String::new() }
}

/// A progress bar draws over its line, so only the last state counts.
fn last_state(line: &str) -> &str {
    line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or("")
}

/// The last lines of a command that is still running.
pub fn live(output: &str, columns: usize) -> Vec<Line> {
    let row = |line| clip(&styled(&format!("  │ {}", strip(bounded(line))), DIM), columns);
    let mut rows: Vec<_> = output.trim_end().lines().rev().take(LIVE_LINES).map(row).collect();
    rows.reverse();
    rows
}
