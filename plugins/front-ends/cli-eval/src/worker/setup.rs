//! Checking that an arm has started whole, and telling what it is made of.

use anyhow::{Result, bail, ensure};
use dsh_sdk::control::{Composed, ComposedRow, Composition, Inspect, Mount, RowStatus, State, Wait};
use dsh_sdk::{Fault, Host};
use dsh_services::llm::Resolve;
use dsh_services::sessions::Describe;
use serde_json::Map;

use crate::protocol::Setup;

/// Fails if sessions would go into a store of the user's.
pub async fn ensure_own_store(host: &Host) -> Result<()> {
    let store = host.call(Describe {}).await?;
    ensure!(store.volatile, "it adds a store for sessions, but an evaluation keeps their logs itself");
    Ok(())
}

pub async fn examine(host: &Host) -> Result<Setup> {
    let composition = composition(host).await?;
    wake_rows(host, &composition.rows).await?;
    let mut rows = host.call(Inspect {}).await?.rows;
    rows.retain(|row| row.command.is_none() && matches!(row.state, State::Failed | State::Pending));
    // The rows that only wait for a failed one would hide the cause.
    if let Some(row) = rows.iter().min_by_key(|row| row.state == State::Pending) {
        bail!("row `{}` cannot start: {}", row.id, row.reason.as_deref().unwrap_or_default());
    }
    let route = match host.call(Resolve::default()).await {
        // A loop need not use `llm`.
        Err(fault) if fault.code == Fault::UNAVAILABLE => None,
        route => Some(route?),
    };
    Ok(Setup { composition, route })
}

/// The rows of the profile. Those that plugins mount while they work, such as a branch's loop, are left out.
pub async fn composition(host: &Host) -> Result<Composition> {
    let mut composition = host.call(Composed {}).await?;
    let mut mounted = host.call(Inspect {}).await?.rows;
    mounted.retain(|row| row.origin.starts_with("a request of row"));
    composition.rows.retain(|row| mounted.iter().all(|other| other.id != row.id));
    Ok(composition)
}

/// Starts the dormant and lazy rows that the user has added or changed, which could otherwise fail in mid-run.
async fn wake_rows(host: &Host, composed: &[ComposedRow]) -> Result<()> {
    let is_configured = |id: &str| composed.iter().any(|row| row.id == id && !row.config.is_empty());
    let is_usual = |row: &RowStatus| row.origin.starts_with("<bundled>") && !is_configured(&row.id);
    for row in host.call(Inspect {}).await?.rows {
        if row.state == State::Idle && !is_usual(&row) {
            let fields = Map::from_iter([("lazy".to_owned(), false.into())]);
            let ticket = host.call(Mount { id: row.id, fields }).await?.ticket;
            // A failure shows in the row's state.
            let _ = host.call(Wait { ticket }).await;
        }
    }
    Ok(())
}
