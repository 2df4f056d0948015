//! All that a result has spent, and its budget.
//!
//! `spent.jsonl` in the result's folder gets a line after each reply of a model, with the total of that run's session.
//! So it also has the runs that were cut short, killed or done again, which have left no `run.json`.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use dsh_eval_results::format::Run;
use dsh_services::content::Usage;
use dsh_services::cost::dollars;
use serde::{Deserialize, Serialize};

pub const FILE: &str = "spent.jsonl";

/// The most that a result may spend.
#[derive(Clone, Copy)]
pub struct Budget {
    pub tokens: Option<u64>,
    pub usd: Option<f64>,
}

impl Budget {
    pub fn is_set(self) -> bool {
        self.tokens.is_some() || self.usd.is_some()
    }

    /// Why no more may be spent, if that is so.
    pub fn exhausted_by(self, spent: Amount) -> Option<String> {
        if let Some(most) = self.tokens.filter(|most| spent.tokens >= *most) {
            return Some(format!("the budget of {most} tokens is spent, with {}", spent.tokens));
        }
        // A sum of fractions can fall just short of the figure that it stands for.
        let most = self.usd.filter(|most| spent.usd + 1e-9 >= *most)?;
        Some(format!("the budget of {} is spent, with {}", dollars(most), dollars(spent.usd)))
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Amount {
    /// Input and output.
    pub tokens: u64,
    /// The dollars, as far as they are known.
    pub usd: f64,
}

impl Amount {
    pub fn new(usage: &Usage, usd: f64) -> Self {
        Self { tokens: usage.input.saturating_add(usage.output), usd }
    }

    fn add(&mut self, other: Self) {
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.usd += other.usd;
    }
}

#[derive(Serialize, Deserialize)]
struct Line {
    session: String,
    tokens: u64,
    usd: f64,
}

/// What each run's session has spent.
#[derive(Default)]
pub struct Ledger {
    sessions: HashMap<String, Amount>,
    total: Amount,
    /// Where new figures are written.
    file: Option<File>,
}

impl Ledger {
    /// Adds the figures of the result in `folder`.
    pub fn read(&mut self, folder: &Path) -> Result<()> {
        let path = folder.join(FILE);
        match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            found => ensure!(found?.is_file(), "{} is not a regular file", path.display()),
        }
        let content = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        self.add_lines(&content);
        Ok(())
    }

    fn add_lines(&mut self, content: &[u8]) {
        // A kill may have cut a line short.
        for line in content.split(|byte| *byte == b'\n') {
            if let Ok(Line { session, tokens, usd }) = serde_json::from_slice(line) {
                self.raise(&session, Amount { tokens, usd });
            }
        }
    }

    /// The ledger of the result in `folder`, to add to.
    pub fn open(folder: &Path, runs: &[Run]) -> Result<Self> {
        let mut ledger = Self::default();
        ledger.read(folder)?;
        for run in runs {
            let session = run.session.clone().unwrap_or_else(|| run.id().to_string());
            ledger.raise(&session, Amount::new(&run.usage, run.cost_usd.unwrap_or_default()));
        }
        let path = folder.join(FILE);
        let file = File::options().create(true).append(true).open(&path);
        let mut file = file.with_context(|| format!("cannot write {}", path.display()))?;
        // It ends a line that was cut short.
        if file.metadata()?.len() > 0 {
            file.write_all(b"\n")?;
        }
        ledger.file = Some(file);
        Ok(ledger)
    }

    /// Takes note of all that a session has spent so far.
    pub fn record(&mut self, session: &str, amount: Amount) -> Result<()> {
        if self.raise(session, amount)
            && let Some(file) = &mut self.file
        {
            let line = Line { session: session.to_owned(), tokens: amount.tokens, usd: amount.usd };
            let text = serde_json::to_string(&line)? + "\n";
            file.write_all(text.as_bytes()).with_context(|| format!("cannot write {FILE}"))?;
        }
        Ok(())
    }

    pub fn record_all(&mut self, other: &Self) -> Result<()> {
        other.sessions.iter().try_for_each(|(session, amount)| self.record(session, *amount))
    }

    /// Gives whether the figure is higher than the last one.
    fn raise(&mut self, session: &str, amount: Amount) -> bool {
        let known = self.sessions.entry(session.to_owned()).or_default();
        let more = Amount {
            tokens: amount.tokens.saturating_sub(known.tokens),
            usd: (amount.usd - known.usd).max(0.0),
        };
        known.add(more);
        self.total.add(more);
        more.tokens > 0 || more.usd > 0.0
    }

    pub fn total(&self) -> Amount {
        self.total
    }

    /// What was spent on none of these runs.
    pub fn apart_from(&self, runs: &[Run]) -> Amount {
        let counted: HashSet<_> = runs.iter().filter_map(|run| run.session.as_ref()).collect();
        let mut rest = Amount::default();
        for (_, amount) in self.sessions.iter().filter(|(session, _)| !counted.contains(session)) {
            rest.add(*amount);
        }
        rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_damage_costs_only_its_own_lines_and_no_line_counts_twice() {
        let sample = r#"{"session":"a","tokens":110,"usd":0.5}
            {"session":"a","tokens":220,"usd":1.0}
            {"session":"b","tokens":18446744073709551615,"usd":-1e308}"#;
        dsh_fuzz::check(dsh_fuzz::bytes_like(&[sample]), |damaged| {
            let content = [&damaged[..], b"\n", br#"{"session":"sound","tokens":7,"usd":2}"#].concat();
            let mut ledger = Ledger::default();
            ledger.add_lines(&content);
            let once = ledger.total();
            assert!(ledger.sessions["sound"].tokens == 7 && once.tokens >= 7 && once.usd >= 2.0);
            ledger.add_lines(&content);
            assert_eq!(ledger.total().tokens, once.tokens);
        });
    }
}
