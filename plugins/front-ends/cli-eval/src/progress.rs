//! What stderr shows while runs go on.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};

use dsh_eval_results::format::{Run, Status};
use dsh_front_end::terminal::{note, printable_line};
use dsh_sdk::Environment;
use dsh_services::cost::dollars;
use dsh_text::count;

use crate::ledger::Amount;

/// Goes to the start of the line, and clears it.
const CLEAR: &str = "\r\x1b[K";

/// One line that is redrawn, on a terminal. Elsewhere, a line for each run.
pub struct Progress {
    is_live: bool,
    total: usize,
    finished: usize,
    passed: usize,
    errors: usize,
    spent: Amount,
    warnings: HashSet<String>,
}

impl Progress {
    /// `earlier` are those of the `total` runs that need not be done again.
    pub fn new(environment: &Environment, total: usize, earlier: &[Status]) -> Self {
        Self {
            is_live: io::stderr().is_terminal() && environment.variable("TERM") != Some("dumb"),
            total,
            finished: earlier.len(),
            passed: earlier.iter().filter(|status| **status == Status::Passed).count(),
            errors: 0,
            spent: Amount::default(),
            warnings: HashSet::new(),
        }
    }

    pub fn show_run(&mut self, run: &Run) {
        self.finished += 1;
        self.passed += usize::from(run.status == Status::Passed);
        self.errors += usize::from(run.status == Status::Error);
        if self.is_live && run.status != Status::Error {
            return self.draw();
        }
        let status = match run.status {
            Status::Passed => "passed",
            Status::Failed => "failed",
            Status::Error => "error",
        };
        let reason = run.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        self.say(&format!("[{}/{}] {} {status}{reason}", self.finished, self.total, run.id()));
    }

    pub fn show_spent(&mut self, spent: Amount) {
        self.spent = spent;
        self.draw();
    }

    /// Shows a line, unless it has been shown before.
    pub fn warn(&mut self, line: String) {
        if !self.warnings.contains(&line) {
            self.say(&line);
            self.warnings.insert(line);
        }
    }

    pub fn say(&self, line: &str) {
        self.write(CLEAR);
        note(&printable_line(line));
        self.draw();
    }

    /// Removes the live line for good.
    pub fn finish(&mut self) {
        self.write(CLEAR);
        self.is_live = false;
    }

    fn draw(&self) {
        let Self { finished, total, passed, errors, spent, .. } = self;
        let mut line = format!("{finished}/{total} runs, {passed} passed");
        if *errors > 0 {
            line += &format!(", {}", count(*errors, "error"));
        }
        line += &format!(", {} tokens", spent.tokens);
        if spent.usd > 0.0 {
            line += &format!(", {}", dollars(spent.usd));
        }
        // Wrapping is off meanwhile, since only the last row of a wrapped line could be cleared.
        self.write(&format!("{CLEAR}\x1b[?7l{line}\x1b[?7h"));
    }

    fn write(&self, text: &str) {
        if self.is_live {
            let _ = io::stderr().write_all(text.as_bytes());
        }
    }
}
