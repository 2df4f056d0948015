//! Removing what plugins have kept for a run's sessions, such as processes, spill files and schedules.

use anyhow::{Context, Result};
use dsh_sdk::Host;
use dsh_services::cleanup::{Clean, Cleaners};
use dsh_services::events::now;

/// It names nothing as unused, since a thing that sessions share may also belong to one of the user's.
pub async fn clean_up_after(host: &Host, sessions: Vec<String>) -> Result<()> {
    if sessions.is_empty() {
        return Ok(());
    }
    let request = Clean { sessions, read_at: now(), ..Clean::default() };
    for cleaner in host.list::<Cleaners>(None).await? {
        let cleaned = cleaner.call(request.clone()).await;
        cleaned.with_context(|| format!("row `{}` could not clean up after a run", cleaner.row))?;
    }
    Ok(())
}
