//! The report as text for a terminal.

use std::fmt;

use dsh_services::cost::dollars;
use dsh_text::{count, one_line};
use unicode_width::UnicodeWidthStr;

use crate::format::Status;
use crate::{Arm, Pair, Report};

const HEADINGS: [&str; 10] = [
    "arm",
    "pass rate",
    "95% interval",
    "passed",
    "errors",
    "steps",
    "tokens in",
    "tokens out",
    "cost",
    "time",
];
/// How many of the missing runs are named.
const NAMED_RUNS: usize = 3;
const REASON_CHARS: usize = 200;

/// Each line ends with a newline. Names need no escaping, since a plan has none with control characters.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tasks = count(self.tasks.len(), "task");
        writeln!(
            f,
            "{tasks}, {} of each by each arm. Steps, tokens, cost and time are totals.",
            count(self.repeat as usize, "run")
        )?;
        writeln!(f)?;
        let mut rows = vec![HEADINGS.map(str::to_owned)];
        rows.extend(self.arms.iter().map(row));
        write_table(f, &rows)?;

        let verdicts = self.pairs.iter().map(|pair| pair.verdict.clone()).collect();
        for paragraph in [verdicts, notes(self)] {
            if !paragraph.is_empty() {
                writeln!(f, "\n{}", paragraph.join("\n"))?;
            }
        }
        Ok(())
    }
}

/// Says which arm is better, or that the tasks do not tell.
pub fn verdict(pair: &Pair) -> String {
    let Pair { first, second, .. } = pair;
    let Some((difference, [low, high])) = pair.difference.zip(pair.interval) else {
        return format!("{second} against {first}: no task has been judged for both.");
    };
    let conclusion = match &pair.better {
        Some(better) => format!("{better} is better."),
        None => "The interval is too wide to tell which is better.".to_owned(),
    };
    let [difference, low, high] = [difference, low, high].map(|share| format!("{:+.1}", share * 100.0));
    let tasks = count(pair.tasks, "task");
    format!(
        "{second} against {first}: {difference} points (95% interval {low} to {high}, {tasks}). {conclusion}"
    )
}

fn row(arm: &Arm) -> [String; HEADINGS.len()] {
    let percent = |share: f64| format!("{:.1}%", share * 100.0);
    [
        arm.name.clone(),
        arm.pass_rate.map_or("-".to_owned(), percent),
        arm.interval.map_or("-".to_owned(), |[low, high]| format!("{} to {}", percent(low), percent(high))),
        format!("{}/{}", arm.passed, arm.passed + arm.failed),
        arm.errors.to_string(),
        arm.steps.to_string(),
        arm.usage.input.to_string(),
        arm.usage.output.to_string(),
        arm.cost_usd.map_or("unknown".to_owned(), dollars),
        duration(arm.duration_ms),
    ]
}

/// The first column is aligned left, and the numbers right.
fn write_table(f: &mut fmt::Formatter<'_>, rows: &[[String; HEADINGS.len()]]) -> fmt::Result {
    let width_of = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..HEADINGS.len()).map(width_of).collect();
    for row in rows {
        for (column, cell) in row.iter().enumerate() {
            let padding = " ".repeat(widths[column] - cell.width());
            if column == 0 {
                write!(f, "{cell}{padding}")?;
            } else {
                write!(f, "  {padding}{cell}")?;
            }
        }
        writeln!(f)?;
    }
    Ok(())
}

/// What the numbers leave out.
fn notes(report: &Report) -> Vec<String> {
    let mut notes = Vec::new();
    let errors: Vec<_> = report.runs.iter().filter(|run| run.status == Status::Error).collect();
    if let Some(first) = errors.first() {
        let reason = one_line(first.reason.as_deref().unwrap_or("no reason was given"), REASON_CHARS);
        notes.push(format!(
            "The rates leave out {}. The first, in {}: {reason}",
            count(errors.len(), "error"),
            first.id()
        ));
    }
    if !report.missing.is_empty() {
        let planned = count(report.runs.len() + report.missing.len(), "run");
        let named: Vec<String> = report.missing.iter().take(NAMED_RUNS).map(ToString::to_string).collect();
        let more = if report.missing.len() > NAMED_RUNS { ", …" } else { "" };
        notes.push(format!(
            "Still missing: {} of {planned} ({}{more}).",
            report.missing.len(),
            named.join(", ")
        ));
    }
    if report.duplicates > 0 {
        notes.push(format!(
            "Left out: {} that another of the results has too.",
            count(report.duplicates, "run")
        ));
    }
    notes
}

fn duration(milliseconds: u64) -> String {
    let seconds = milliseconds / 1000;
    match seconds {
        0..60 => format!("{:.1}s", milliseconds as f64 / 1000.0),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}
