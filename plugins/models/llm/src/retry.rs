//! `llm-retry`: the hook that decides whether a failed request is tried again, and when.

use std::rc::Rc;

use dsh_sdk::{Host, Result};
use dsh_services::filter::{Filter, Only};
use dsh_services::llm::{Advice, AfterModel, Attempt, ErrorKind};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// How often a request is tried again.
    retries: u32,
    /// The wait before the first retry. It doubles with each one. Each wait is up to a quarter shorter, at random.
    first_wait_ms: u64,
    /// Where the doubling stops.
    max_wait_ms: u64,
    /// The longest wait that a provider may ask for. If it asks for more, the request fails.
    max_retry_after_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { retries: 5, first_wait_ms: 500, max_wait_ms: 10_000, max_retry_after_ms: 300_000 }
    }
}

impl Config {
    fn wait_after(&self, attempt: &Attempt) -> Option<u64> {
        let error = attempt.error.as_ref()?;
        if error.kind != ErrorKind::Transient || attempt.attempt > self.retries {
            return None;
        }
        let asked = error.retry_after_ms.unwrap_or(0);
        if asked > self.max_retry_after_ms {
            let seconds = asked.div_ceil(1000);
            tracing::warn!("the provider asks for a wait of {seconds} s, which is past `max_retry_after_ms`");
            return None;
        }
        let retries = attempt.attempt.saturating_sub(1);
        let wait = match error.period_ms {
            // The usual waits would all be over before the provider counts anew.
            Some(period) => self.first_wait_ms.saturating_mul(4u64.saturating_pow(retries)).min(period),
            None => self.first_wait_ms.saturating_mul(2u64.saturating_pow(retries)).min(self.max_wait_ms),
        };
        // The jitter keeps sessions that failed together from coming back together.
        Some(asked.max(wait - fastrand::u64(0..=wait / 4)))
    }
}

pub async fn start(host: Host, config: Config) -> Result<()> {
    host.entry::<AfterModel>("retry", ())
        .only(Filter::default().after_failure())
        .state(Rc::new(config))
        .on(async |config: &Config, attempt: Attempt| Ok(Advice { retry_in_ms: config.wait_after(&attempt) }))
        .add();
    Ok(())
}

#[cfg(test)]
mod tests {
    use dsh_services::llm::ModelError;

    use super::*;

    fn failed(attempt: u32, kind: ErrorKind, retry_after_ms: Option<u64>) -> Attempt {
        let error = ModelError { kind, retry_after_ms, ..ModelError::default() };
        Attempt { attempt, error: Some(error), ..Attempt::default() }
    }

    #[test]
    fn waits_double_up_to_the_limit() {
        let config = Config { retries: 100, ..Config::default() };
        for (attempt, most) in [(1, 500), (2, 1000), (5, 8000), (6, 10_000), (100, 10_000)] {
            let wait = config.wait_after(&failed(attempt, ErrorKind::Transient, None)).unwrap();
            assert!((most * 3 / 4..=most).contains(&wait), "{wait} ms after attempt {attempt}");
        }
    }

    #[test]
    fn the_retries_outlast_a_limit_for_each_minute() {
        let error =
            ModelError { kind: ErrorKind::Transient, period_ms: Some(60_000), ..ModelError::default() };
        let wait = |attempt| {
            Config::default().wait_after(&Attempt {
                attempt,
                error: Some(error.clone()),
                ..Attempt::default()
            })
        };
        assert!((60_000..120_000).contains(&(1..=5).map(|attempt| wait(attempt).unwrap()).sum::<u64>()));
    }

    #[test]
    fn only_five_passing_failures_are_retried() {
        let wait = |attempt| Config::default().wait_after(&attempt);
        assert!(wait(failed(5, ErrorKind::Transient, None)).is_some());
        assert_eq!(wait(failed(6, ErrorKind::Transient, None)), None);
        assert_eq!(wait(failed(1, ErrorKind::Permanent, Some(1))), None);
        assert_eq!(wait(failed(1, ErrorKind::Overflow, None)), None);
        assert_eq!(wait(Attempt { attempt: 1, ..Attempt::default() }), None);
    }

    #[test]
    fn the_providers_wait_is_kept_up_to_its_limit() {
        let wait = |asked| Config::default().wait_after(&failed(1, ErrorKind::Transient, Some(asked)));
        assert_eq!(wait(300_000), Some(300_000));
        assert_eq!(wait(300_001), None);
    }
}
