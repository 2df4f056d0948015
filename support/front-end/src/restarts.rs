//! Calling a service while an edit of the config restarts its row.

use std::time::Duration;

use dsh_sdk::control::{Inspect, RowStatus, Rows, State};
use dsh_sdk::{Client, Fault, Method, Service};
use tokio::time::{Instant, timeout_at};

/// Whether the row's plugin provides the service.
pub fn provides<S: Service>(row: &RowStatus) -> bool {
    row.manifest.provides.iter().any(|name| name == S::NAME)
}

/// Waits for a provider that is on its way back, as the host does for a plugin that follows the service. It is for a
/// plugin that must also run in a profile without that service. The request may arrive twice.
pub async fn call_when_up<M>(client: &Client, request: M) -> Result<M::Reply, Fault>
where
    M: Method<Of: Service> + Clone,
{
    let mut waiting = None;
    loop {
        let fault = match client.call(request.clone()).await {
            Err(fault) if fault.is_absence() => fault,
            answer => return answer,
        };
        let inspection = client.call(Inspect {}).await?;
        let timeout = Duration::from_millis(inspection.successor_wait_ms);
        let (deadline, changes) =
            waiting.get_or_insert_with(|| (Instant::now() + timeout, client.watch::<Rows>()));
        let mut providers = inspection.rows.iter().filter(|row| provides::<M::Of>(row));
        let is_coming = providers.any(|row| !matches!(row.state, State::Failed | State::Stopped));
        if !is_coming || Instant::now() >= *deadline {
            return Err(fault);
        }
        let _ = timeout_at(*deadline, changes.next()).await;
    }
}
