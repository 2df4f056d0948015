//! `limits.meter`: how work that does not go through `llm`, such as a billed search, obeys a turn's limits.

use anyhow::Result;
use dsh_sdk::{Client, Fault};
use serde::{Deserialize, Serialize};

use crate::content::Usage;
use crate::{CallContext, log};

dsh_sdk::contract! {
    /// The plugins that limit a turn's tokens or time. Each call is about the turn of its context.
    point Meters<()> = "limits.meter" {
        "check": CheckBudget => Option<String>;
        "charge": Charge => ();
        "when_out_of_time": WhenOutOfTime => String;
    }
}

/// The fault for work that is not begun because a limit has been reached.
pub const OVER_BUDGET: &str = "over_budget";

/// Asks which limit has been reached, if any.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CheckBudget {}

/// Counts tokens against the limit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Charge {
    /// The tokens.
    pub usage: Usage,
}

/// Waits until the time is up, and gives the limit in words. Without a limit on time it never replies.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WhenOutOfTime {}

/// `side.usage`: tokens that were billed for the session outside `llm`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExternalUsage {
    /// The row that spent them.
    pub source: String,
    /// The model, if it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The tokens.
    pub usage: Usage,
}

/// Fails as [`OVER_BUDGET`] if the running handler's turn has reached a limit.
pub async fn ensure_budget(client: &Client) -> Result<(), Fault> {
    for meter in client.list::<Meters>(None).await? {
        if let Some(reason) = meter.call(CheckBudget {}).await? {
            return Err(Fault::new(OVER_BUDGET, reason));
        }
    }
    Ok(())
}

/// Logs tokens in the running handler's session, if there is one, and counts them against its limits.
pub async fn record(client: &Client, spent: ExternalUsage) -> Result<()> {
    if CallContext::try_current()?.session.is_none() {
        return Ok(());
    }
    for meter in client.list::<Meters>(None).await? {
        meter.call(Charge { usage: spent.usage }).await?;
    }
    log::append(client, &spent).await?;
    Ok(())
}
