//! Reading the providers while an edit of the config restarts their rows.

use std::time::Duration;

use dsh_sdk::control::{Inspect, Inspection, RowStatus, Rows, State};
use dsh_sdk::{Client, Entry, Fault, Method, Point, Service};
use dsh_services::llm::{Adapters, Llm};
use tokio::time::{Instant, timeout_at};

const RESTART_TIMEOUT: Duration = Duration::from_secs(3);

pub fn provides_llm(row: &RowStatus) -> bool {
    row.manifest.provides.iter().any(|name| name == Llm::NAME)
}

/// Waits for an `llm` that is on its way back. The server does not follow that service, or each request in a profile
/// without it would wait.
pub async fn ask_llm<M: Method<Of = Llm> + Clone>(client: &Client, request: M) -> Result<M::Reply, Fault> {
    let deadline = Instant::now() + RESTART_TIMEOUT;
    let mut changes = None;
    loop {
        let fault = match client.call(request.clone()).await {
            Err(fault) if fault.is_absence() && Instant::now() < deadline => fault,
            answer => return answer,
        };
        let rows = client.call(Inspect {}).await?.rows;
        if !rows.iter().any(|row| provides_llm(row) && !matches!(row.state, State::Failed | State::Stopped)) {
            return Err(fault);
        }
        let changes = changes.get_or_insert_with(|| client.watch::<Rows>());
        let _ = timeout_at(deadline, changes.next()).await;
    }
}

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
