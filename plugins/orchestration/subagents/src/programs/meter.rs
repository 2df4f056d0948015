//! What one run of a program has spent.

use anyhow::Result;
use dsh_sdk::Host;
use dsh_services::CallContext;
use dsh_services::content::Usage;
use dsh_services::limits::{self, ExternalUsage};
use dsh_services::price::Price;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Program;

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct PriceConfig {
    /// Input that is neither read from the cache nor written to it.
    #[schemars(range(min = 0))]
    input: f64,
    /// Output, reasoning included.
    #[schemars(range(min = 0))]
    output: f64,
    /// Input that is read from the cache; by default, as `input`.
    #[schemars(range(min = 0))]
    cache_read: Option<f64>,
    /// Input that is written to the cache; by default, as `input`.
    #[schemars(range(min = 0))]
    cache_write: Option<f64>,
}

/// A run that has begun its work is recorded once, however it ends. If it never tells its tokens, its cost is unknown.
pub struct Meter {
    host: Host,
    context: CallContext,
    model: Option<String>,
    price: Option<Price>,
    read_usage: fn(&Value) -> Option<Usage>,
    cost_field: Option<&'static str>,
    unrecorded: Option<ExternalUsage>,
}

impl Meter {
    pub(super) fn new<P: Program>(
        host: &Host,
        model: Option<String>,
        price: Option<PriceConfig>,
    ) -> Result<Self> {
        let price = price.map(|PriceConfig { input, output, cache_read, cache_write }| Price {
            input,
            output,
            cache_read,
            cache_write,
            ..Price::default()
        });
        Ok(Self {
            host: host.clone(),
            context: CallContext::try_current()?,
            model,
            price,
            read_usage: P::usage,
            cost_field: P::COST_FIELD,
            unrecorded: None,
        })
    }

    /// Takes in one event of the program's output.
    pub fn read(&mut self, event: &Value) {
        let spent = self.unrecorded.get_or_insert_with(|| ExternalUsage {
            source: self.host.row().to_owned(),
            model: self.model.clone(),
            ..ExternalUsage::default()
        });
        let Some(usage) = (self.read_usage)(event) else { return };
        let reported = self.cost_field.and_then(|field| event[field].as_f64());
        // Zero for tokens that were used means that the program does not know the price.
        let reported = reported.filter(|usd| *usd > 0.0 || usage == Usage::default());
        spent.usage = usage;
        spent.cost_usd = reported.or_else(|| Some(self.price.as_ref()?.cost(&usage)));
    }

    pub async fn record(&mut self) -> Result<()> {
        let Some(spent) = self.unrecorded.take() else { return Ok(()) };
        limits::record(&self.host, spent).await
    }
}

/// Records a run that was cancelled.
impl Drop for Meter {
    fn drop(&mut self) {
        let Some(spent) = self.unrecorded.take() else { return };
        let host = self.host.clone();
        self.host.spawn(self.context.clone().scope(async move {
            if let Err(error) = limits::record(&host, spent).await {
                tracing::debug!("a cancelled run is not in the session's cost: {error:#}");
            }
        }));
    }
}
