//! Reading the providers while an edit of the config restarts their rows.

use std::time::Duration;

use dsh_sdk::control::{Inspect, Inspection, RowStatus, Rows, State};
use dsh_sdk::{Client, Entry, Fault, Point};
use dsh_services::llm::Adapters;
use tokio::time::{Instant, timeout_at};

const RESTART_TIMEOUT: Duration = Duration::from_secs(3);

/// Waits for the rows that are restarting, whose providers would otherwise seem to be gone.
pub async fn rows_and_adapters(client: &Client) -> Result<(Vec<RowStatus>, Vec<Entry<Adapters>>), Fault> {
    let deadline = Instant::now() + RESTART_TIMEOUT;
    let mut changes = client.watch::<Rows>();
    loop {
        let _ = timeout_at(deadline, changes.next()).await;
        let adapters = client.list::<Adapters>(None).await?;
        let Inspection { rows, entries, .. } = client.call(Inspect {}).await?;
        let is_changing = rows.iter().any(|row| matches!(row.state, State::Starting | State::Stopping));
        let is_whole = entries.iter().filter(|entry| entry.point == Adapters::NAME).count() == adapters.len();
        if is_whole && !is_changing || Instant::now() >= deadline {
            return Ok((rows, adapters));
        }
    }
}
