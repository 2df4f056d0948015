//! What a model's tokens cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::content::Usage;

/// Dollars for a million tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Price {
    /// Input that is neither read from the cache nor written to it.
    #[schemars(range(min = 0))]
    pub input: f64,
    /// Output, reasoning included.
    #[schemars(range(min = 0))]
    pub output: f64,
    /// Input that is read from the cache; by default, as `input`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub cache_read: Option<f64>,
    /// Input that is written to the cache; by default, as `input`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub cache_write: Option<f64>,
    /// Dearer rates for long requests, the lowest threshold first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tiers: Vec<Tier>,
}

/// The rates for the whole of a request whose input passes a size.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tier {
    /// The tokens of input past which these rates hold.
    pub above: u64,
    /// Input that is neither read from the cache nor written to it.
    #[schemars(range(min = 0))]
    pub input: f64,
    /// Output, reasoning included.
    #[schemars(range(min = 0))]
    pub output: f64,
    /// Input that is read from the cache; by default, as `input`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub cache_read: Option<f64>,
    /// Input that is written to the cache; by default, as `input`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub cache_write: Option<f64>,
}

impl Price {
    /// The dollars for one request.
    pub fn cost(&self, usage: &Usage) -> f64 {
        let (input, output, cache_read, cache_write) =
            match self.tiers.iter().rfind(|tier| usage.input > tier.above) {
                Some(tier) => (tier.input, tier.output, tier.cache_read, tier.cache_write),
                None => (self.input, self.output, self.cache_read, self.cache_write),
            };
        let uncached = usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
        let millionths = uncached as f64 * input
            + usage.cache_read as f64 * cache_read.unwrap_or(input)
            + usage.cache_write as f64 * cache_write.unwrap_or(input)
            + usage.output as f64 * output;
        millionths / 1e6
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_token_is_charged_once_at_the_rate_of_its_tier() {
        let tier = Tier { above: 1_000_000, input: 4.0, output: 20.0, ..Tier::default() };
        let price =
            Price { input: 2.0, output: 10.0, cache_read: Some(0.5), cache_write: None, tiers: vec![tier] };
        let usage = Usage {
            input: 1_000_000,
            cache_read: 500_000,
            cache_write: 250_000,
            output: 100_000,
            reasoning: 9,
        };
        assert_eq!(price.cost(&usage), 0.5 + 0.25 + 0.5 + 1.0);
        assert_eq!(price.cost(&Usage { input: 2_000_000, ..usage }), 8.0 + 2.0);
    }
}
