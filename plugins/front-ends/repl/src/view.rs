//! How a tool's own view of its call or its result looks.

use dsh_services::view::{Field, ToolView, ViewPart};

use crate::clean::{reveal, strip};
use crate::code;
use crate::markdown::Markdown;
use crate::text::{BOLD, DIM, Line, PLAIN, Style, clip, hang, indent, shorten, split, styled, width, wrap};

/// Limit: Rows that the terminal shows of a tool's own view.
const MAX_ROWS: usize = 40;
const GAP: usize = 2;

/// The rows below a call's line, which has the title.
pub fn of_call(view: &ToolView, columns: usize) -> Vec<Line> {
    rows("", &view.parts, columns)
}

pub fn of_result(view: &ToolView, columns: usize) -> Vec<Line> {
    rows(&view.title, &view.parts, columns)
}

fn rows(title: &str, parts: &[ViewPart], columns: usize) -> Vec<Line> {
    let bar = styled("  │ ", DIM);
    let columns = columns.saturating_sub(width(&bar));
    let mut rows = if title.is_empty() { Vec::new() } else { wrap(&styled(&strip(title), BOLD), columns) };
    rows.extend(parts.iter().flat_map(|it| part(it, columns, MAX_ROWS + 1)));
    shorten(indent(&bar, &bar, rows), MAX_ROWS)
}

/// Code and diffs have syntax colours in their first `colored` lines. The layout does not depend on that.
pub fn part(part: &ViewPart, columns: usize, colored: usize) -> Vec<Line> {
    match part {
        ViewPart::Text { text } => {
            strip(text).lines().flat_map(|line| wrap(&styled(line, PLAIN), columns)).collect()
        }
        ViewPart::Markdown { text } => markdown(text, columns),
        ViewPart::Code { text, language } if language.is_empty() => {
            text.lines().flat_map(|line| split(&reveal(line, PLAIN), columns)).collect()
        }
        ViewPart::Code { text, language } => code::listing(text, language, colored, reveal)
            .iter()
            .flat_map(|line| split(line, columns))
            .collect(),
        ViewPart::Diff { text, path } => {
            let heading = path.lines().map(|line| reveal(line, BOLD));
            let lines = heading.chain(code::diff(&text.lines().collect::<Vec<_>>(), path, colored, reveal));
            lines.flat_map(|line| split(&line, columns)).collect()
        }
        ViewPart::Fields { fields } => fields.iter().flat_map(|it| field(it, columns)).collect(),
        ViewPart::Table { columns: headings, rows } => table(headings, rows, columns),
        ViewPart::Unknown => Vec::new(),
    }
}

pub fn markdown(text: &str, columns: usize) -> Vec<Line> {
    let mut markdown = Markdown::new(PLAIN, true);
    let mut rows = markdown.push(text, columns);
    rows.extend(markdown.finish(columns));
    rows.iter().skip_while(|row| row.is_empty()).flat_map(|row| split(row, columns)).collect()
}

fn field(Field { name, value }: &Field, columns: usize) -> Vec<Line> {
    let name = clip(&styled(&format!("{}: ", strip(name)), DIM), columns / 2);
    hang(&name, strip(value).split('\n').map(|line| styled(line, PLAIN)), columns)
}

/// One row for each, with the widest columns cut until all fit.
fn table(headings: &[String], rows: &[Vec<String>], columns: usize) -> Vec<Line> {
    let cells = |row: &[String], style: Style| row.iter().map(|cell| styled(&strip(cell), style)).collect();
    let mut all: Vec<Vec<Line>> = vec![cells(headings, BOLD)];
    all.extend(rows.iter().map(|row| cells(row, PLAIN)));
    let count = all.iter().map(Vec::len).max().unwrap_or(0).min(columns / (GAP + 1));
    let widest =
        |at: usize| all.iter().filter_map(|row| row.get(at)).map(|cell| width(cell)).max().unwrap_or(0);
    let widths: Vec<_> = (0..count).map(|at| widest(at) as u64).collect();
    let cap = dsh_text::fair_share(widths.clone(), (columns - count.saturating_sub(1) * GAP) as u64);
    let line = |row: &Vec<Line>| {
        let mut line = Line::new();
        let mut start = 0;
        for (cell, column) in row.iter().zip(&widths) {
            let column = cap.min(*column) as usize;
            line.extend(vec![(' ', PLAIN); usize::saturating_sub(start, width(&line))]);
            line.extend(clip(cell, column));
            start += column + GAP;
        }
        line
    };
    all.iter().map(line).collect()
}
