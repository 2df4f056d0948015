//! What is amiss with the config and the rows, for every page to show.

use std::sync::Arc;

use dsh_sdk::Next;
use dsh_sdk::control::{Inspect, Inspection, RowStatus, Rows, State, Unapplied};
use serde::Serialize;

use crate::app::App;

/// Each warning about an untrusted file names this command.
const TRUST: &str = "`dsh trust";

#[derive(PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Notice {
    /// An edit has an error, so the earlier config is still in force.
    Rejected {
        reason: String,
    },
    /// A row cannot run as it was changed, and goes on as it was.
    RowKept {
        row: String,
        reason: String,
    },
    RowFailed {
        row: String,
        reason: String,
    },
    /// A file that the agent can write has changed, and waits for a reload.
    Held {
        file: String,
    },
    Untrusted {
        reason: String,
    },
    Warning {
        reason: String,
    },
}

/// Keeps the shared state's notices up to date.
pub async fn follow(app: Arc<App>) {
    let mut changes = app.client.watch::<Rows>();
    while let Ok(Next::Item(())) = changes.next().await {
        let Ok(inspection) = app.client.call(Inspect {}).await else { return };
        let notices = of(&inspection);
        app.state.send_if_modified(|state| {
            let has_changed = state.notices != notices;
            state.notices = notices;
            has_changed
        });
    }
}

fn of(inspection: &Inspection) -> Vec<Notice> {
    let Unapplied { rejected, held } = &inspection.unapplied;
    let mut notices = Vec::new();
    notices.extend(rejected.clone().map(|reason| Notice::Rejected { reason }));
    notices.extend(inspection.rows.iter().filter_map(of_row));
    notices.extend(held.iter().map(|file| Notice::Held { file: file.display().to_string() }));
    notices.extend(inspection.warnings.iter().cloned().map(of_warning));
    notices
}

fn of_row(status: &RowStatus) -> Option<Notice> {
    let row = status.id.clone();
    let reason = status.failure()?.to_owned();
    match status.state {
        State::Starting | State::Stopping => None,
        _ if status.is_up() => Some(Notice::RowKept { row, reason }),
        _ => Some(Notice::RowFailed { row, reason }),
    }
}

fn of_warning(reason: String) -> Notice {
    if reason.contains(TRUST) { Notice::Untrusted { reason } } else { Notice::Warning { reason } }
}
