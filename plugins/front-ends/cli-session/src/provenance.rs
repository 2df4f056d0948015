//! What has run a session, and how that has changed, for `dsh session show`.

use std::collections::BTreeSet;

use dsh_sdk::control::ComposedRow;
use dsh_services::events::{Event, Provenance};
use dsh_services::turn::LoopChoice;
use dsh_text::one_line;
use serde::Serialize;
use serde_json::Value;

const VALUE_CHARS: usize = 60;
const LINE_CHARS: usize = 100;
/// How much of a digest is enough to tell it from another.
const DIGEST_CHARS: usize = 8;

/// In JSON, the list of its periods.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct History(Vec<Period>);

/// A stretch of the session in which nothing changed.
#[derive(Clone, Default, Serialize)]
struct Period {
    /// The turn that it begins in or before.
    turn: u64,
    /// The session's choice; none for the profile's loop.
    #[serde(rename = "loop")]
    loop_name: Option<String>,
    #[serde(flatten)]
    provenance: Provenance,
    /// Whether a turn has had an event in it.
    #[serde(skip)]
    is_used: bool,
}

impl History {
    pub fn apply(&mut self, event: &Event, next_turn: u64) {
        let turn = event.turn.unwrap_or(next_turn);
        if let Some(provenance) = event.read() {
            self.unused_period(turn).provenance = provenance;
        } else if let Some(LoopChoice { name, .. }) = event.read() {
            self.unused_period(next_turn).loop_name = Some(name);
        } else if let (Some(period), Some(_)) = (self.0.last_mut(), event.turn) {
            period.is_used = true;
        }
    }

    /// The changes that come together are one period's.
    fn unused_period(&mut self, turn: u64) -> &mut Period {
        let period = match self.0.pop_if(|last| !last.is_used) {
            Some(unused) => unused,
            None => Period { turn, is_used: false, ..self.0.last().cloned().unwrap_or_default() },
        };
        self.0.push(period);
        let last = self.0.len() - 1;
        &mut self.0[last]
    }

    /// The first period in full, and of each later one what has changed.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let mut earlier = &Period::default();
        for period in &self.0 {
            let mut facts = Vec::new();
            if let Some(name) = period.loop_name.as_ref().filter(|_| period.loop_name != earlier.loop_name) {
                facts.push(format!("the chosen loop: {name}"));
            }
            if earlier.provenance.rows.is_empty() {
                facts.extend(summary(&period.provenance));
            } else {
                facts.extend(changes(&earlier.provenance, &period.provenance));
            }
            if !facts.is_empty() {
                lines.push(format!("\nFrom turn {}", period.turn));
                lines.extend(facts.iter().map(|fact| format!("  {}", fact.replace('\n', "␊"))));
            }
            earlier = period;
        }
        lines
    }
}

fn summary(Provenance { version, rows }: &Provenance) -> Vec<String> {
    if rows.is_empty() {
        return Vec::new();
    }
    let (plain, own): (Vec<_>, Vec<_>) =
        rows.iter().partition(|row| row.digest.is_none() && row.config.is_empty());
    let mut lines = vec![format!("dsh {version}")];
    lines.extend(own.iter().map(|row| format!("{}: {}", row.id, with_settings(row))));
    let mut line = "with their defaults:".to_owned();
    for row in plain {
        if line.len() + row.plugin.len() >= LINE_CHARS {
            lines.push(std::mem::replace(&mut line, " ".to_owned()));
        }
        line += &format!(" {}", row.plugin);
    }
    lines.push(line);
    lines
}

fn changes(old: &Provenance, new: &Provenance) -> Vec<String> {
    let mut lines = Vec::new();
    if old.version != new.version {
        lines.push(format!("dsh {} → {}", old.version, new.version));
    }
    for row in &new.rows {
        match old.rows.iter().find(|other| other.id == row.id) {
            Some(before) => lines.extend(row_changes(before, row)),
            None => lines.push(format!("{} added: {}", row.id, with_settings(row))),
        }
    }
    let removed = old.rows.iter().filter(|row| new.rows.iter().all(|other| other.id != row.id));
    lines.extend(removed.map(|row| format!("{} removed", row.id)));
    if lines.is_empty() && old != new {
        lines.push("the rows have another order".to_owned());
    }
    lines
}

fn row_changes(old: &ComposedRow, new: &ComposedRow) -> Vec<String> {
    let mut lines = Vec::new();
    if code(old) != code(new) {
        lines.push(format!("{}: {} → {}", new.id, code(old), code(new)));
    }
    let keys: BTreeSet<_> = old.config.keys().chain(new.config.keys()).collect();
    for key in keys {
        let (before, after) = (old.config.get(key), new.config.get(key));
        if before != after {
            lines.push(format!("{}.{key}: {} → {}", new.id, shown(before), shown(after)));
        }
    }
    lines
}

/// A row without a digest comes with dsh, and has its version.
fn code(ComposedRow { plugin, version, digest, .. }: &ComposedRow) -> String {
    let Some(digest) = digest else { return plugin.clone() };
    let name = format!("{plugin} {version}");
    format!("{} #{}", name.trim_end(), digest.chars().take(DIGEST_CHARS).collect::<String>())
}

fn with_settings(row: &ComposedRow) -> String {
    let settings = row.config.iter().map(|(key, value)| format!(", {key} = {}", shown(Some(value))));
    code(row) + &settings.collect::<String>()
}

fn shown(value: Option<&Value>) -> String {
    value.map_or("its default".to_owned(), |value| one_line(&value.to_string(), VALUE_CHARS))
}
