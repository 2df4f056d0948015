//! What the kernel says about its rows.

use dsh_abi::control::{RowStatus, State};
use dsh_abi::manifest::Manifest;

use super::Deviation;
use super::obstacles::explain;
use super::row::Row;

/// Why a row is pending, or why what was wanted of it does not run.
pub(super) fn trouble(rows: &[Row], row: &Row) -> Option<String> {
    if row.state() == State::Pending { Some(explain(rows, row)) } else { row.failure.clone() }
}

/// Keeps what is amiss with each row, and if asked, warns of what is new.
pub(super) fn note_troubles(rows: &mut [Row], announce: bool) {
    for at in 0..rows.len() {
        let trouble = trouble(rows, &rows[at]);
        let row = &mut rows[at];
        if announce
            && trouble != row.last_trouble
            && let Some(reason) = &trouble
        {
            let outcome = if row.is_up() { "goes on as it was" } else { "cannot start" };
            tracing::warn!("row `{}` {outcome}: {}", row.id(), reason.replace('\n', " "));
        }
        row.last_trouble = trouble;
    }
}

pub(super) fn deviation(row: &Row) -> Option<Deviation> {
    let reason = row.failure.clone()?;
    let has_fallen_back = row.spec != row.wanted && row.state() != State::Failed;
    Some(Deviation { id: row.id().to_owned(), reason, kept: has_fallen_back.then(|| row.spec.clone()) })
}

pub(super) fn of_row(rows: &[Row], row: &Row) -> RowStatus {
    let plugin = row.spec.plugin.clone().unwrap_or_default();
    RowStatus {
        id: row.id().to_owned(),
        state: row.state(),
        reason: trouble(rows, row).or_else(|| row.spec.command.as_ref().and(row.spec.plugin.clone().err())),
        required: row.spec.required,
        isolated: row.instance.as_ref().map_or(row.spec.is_isolated(), |instance| instance.isolated),
        grants: row.spec.grants().map(|grants| grants.as_ref().clone()),
        command: row.spec.command.clone(),
        origin: row.wanted.origin.clone(),
        bundled: plugin.bundled,
        manifest: Manifest {
            provides: plugin.summary.provides.clone(),
            injects: plugin.summary.injects.clone(),
            follows: plugin.summary.follows.clone(),
            ..plugin.manifest().clone()
        },
        library: plugin.source,
    }
}
