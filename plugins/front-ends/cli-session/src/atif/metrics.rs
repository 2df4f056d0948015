//! Tokens and dollars. What the log does not know is left out, and never given as zero.

use dsh_services::content::Usage;
use dsh_services::cost::{NestedUsage, Tally};
use dsh_services::events::{Event, ModelReply};

use super::format::{FinalMetrics, Metrics};

pub fn of_reply(ModelReply { usage, cost_usd, .. }: &ModelReply) -> Option<Metrics> {
    let mut metrics = Metrics { cost_usd: *cost_usd, ..Metrics::default() };
    if let Some(usage) = usage {
        metrics.prompt_tokens = Some(usage.input);
        metrics.completion_tokens = Some(usage.output);
        metrics.cached_tokens = Some(usage.cache_read);
        metrics.extra.set("cache_creation_input_tokens", usage.cache_write);
        metrics.extra.set("reasoning_tokens", usage.reasoning);
    }
    if usage.is_some() || cost_usd.is_some() { Some(metrics) } else { None }
}

/// What a session has spent, with all that is nested in it.
#[derive(Default)]
pub struct Totals {
    tally: Tally,
    /// The requests whose tokens nobody has told.
    uncounted: u64,
    /// The requests that were under way in nested sessions where their logs end.
    nested_unanswered: u64,
}

impl Totals {
    pub fn apply(&mut self, event: &Event) {
        let mut bills = self.tally.apply(event);
        bills.extend(event.read().map(|NestedUsage { bill, .. }| bill));
        if !self.is_inherited(event) {
            self.uncounted += bills.iter().filter(|bill| bill.usage == Usage::default()).count() as u64;
        }
    }

    /// Whether a fork has the event from its original.
    pub fn is_inherited(&self, event: &Event) -> bool {
        self.tally.is_inherited(event.seq)
    }

    /// The requests that were under way where the logs end, as after a crash. No bill tells of them.
    pub fn unanswered(&self) -> u64 {
        self.tally.unanswered_requests() as u64 + self.nested_unanswered
    }

    pub fn add_nested_unanswered(&mut self, requests: u64) {
        self.nested_unanswered += requests;
    }

    pub fn finish(&self, total_steps: usize) -> FinalMetrics {
        let total = &self.tally.costs.total;
        let unanswered = self.unanswered();
        let uncounted = self.uncounted + unanswered;
        let mut metrics = FinalMetrics { total_steps, ..FinalMetrics::default() };
        if uncounted == 0 || total.usage != Usage::default() {
            metrics.total_prompt_tokens = Some(total.usage.input);
            metrics.total_completion_tokens = Some(total.usage.output);
            metrics.total_cached_tokens = Some(total.usage.cache_read);
        }
        if unanswered == 0 {
            metrics.total_cost_usd = total.cost_usd;
        }
        metrics.extra.set("requests", total.requests + unanswered);
        metrics.extra.set("requests_without_usage", uncounted);
        metrics.extra.set("unpriced_requests", total.unpriced_requests + unanswered);
        metrics.extra.set("priced_usd", total.priced_usd);
        metrics.extra.set("models", &self.tally.costs.models);
        metrics
    }
}

/// The totals of a trajectory whose only request had these metrics.
pub fn of_one_request(metrics: Option<Metrics>, total_steps: usize) -> FinalMetrics {
    let metrics = metrics.unwrap_or_default();
    FinalMetrics {
        total_prompt_tokens: metrics.prompt_tokens,
        total_completion_tokens: metrics.completion_tokens,
        total_cached_tokens: metrics.cached_tokens,
        total_cost_usd: metrics.cost_usd,
        total_steps,
        ..FinalMetrics::default()
    }
}
