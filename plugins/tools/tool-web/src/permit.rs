//! When a request to the web needs approval.
//!
//! The answer "always" holds for one origin, or one engine. No answer opens a private address.

use anyhow::{Result, ensure};
use dsh_sdk::{Fault, Host};
use dsh_services::approval::{Decide, Decision, Oversees};
use dsh_services::files::DENIED;
use dsh_services::sandbox;
use dsh_services::user::{Detail, DetailKind};

/// A request changes nothing here, but it carries data out. So it is asked about where the same `curl`
/// would be: in a sandbox with no network, and under the policy `always`.
pub async fn permit(host: &Host, action: &str, subject: &str, text: String) -> Result<()> {
    let beyond = host.call(sandbox::Current {}).await?.offline;
    let overseen = match host.call(Oversees {}).await {
        Err(fault) if fault.code == Fault::UNAVAILABLE => false,
        answer => answer?,
    };
    if beyond || overseen {
        let action = action.to_owned();
        let subject = subject.to_owned();
        let details = vec![Detail { kind: DetailKind::Text, text }];
        let Decision { allowed, message } =
            host.call(Decide { action, subject, details, beyond, ..Decide::default() }).await?;
        let why = if beyond { "the sandbox has no network: " } else { "" };
        ensure!(allowed, Fault::new(DENIED, format!("{why}{message}")));
    }
    Ok(())
}
