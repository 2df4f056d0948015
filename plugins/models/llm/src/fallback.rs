//! The route that takes over a turn when the session's own is out of service.

use std::cell::Cell;

use dsh_sdk::Host;
use dsh_services::llm::{ErrorKind, ModelError, Overrides, Route};
use dsh_services::log::Measure;
use dsh_services::{CallContext, SessionMap};

use crate::routes::Router;

/// Limit: How much of a fallback's smaller window the conversation may fill. Past it, the fallback is not used,
/// unless `llm.fallback_may_compact` is set.
///
/// How full a window can get before compaction may begin, at its default threshold and largest reserve.
const UNCOMPACTED_PERCENT: u64 = 60;

pub struct Fallback {
    /// The last turn that it took over. Without this, each step of that turn would wait through the retries.
    turns: SessionMap<Takeover>,
    checked: Cell<bool>,
}

#[derive(Clone, Copy)]
struct Takeover {
    turn: u64,
    /// The size of the conversation at which the turn goes back to the usual route.
    max_tokens: Option<u64>,
}

impl Fallback {
    pub fn new(host: &Host) -> Self {
        Self { turns: SessionMap::new(host), checked: Cell::new(false) }
    }

    /// The request's overrides with the fallback as their route, if that has the running turn.
    pub async fn in_force(&self, router: &Router, overrides: &Overrides) -> Option<Overrides> {
        let moved = moved(router, overrides)?;
        let CallContext { session, turn, .. } = CallContext::current();
        let takeover = self.turns.get(&session?)?;
        if Some(takeover.turn) == turn && fits(router, takeover.max_tokens).await {
            Some(moved)
        } else {
            None
        }
    }

    /// The route to go on with, now that `failed` will not be tried again.
    pub async fn take_over(
        &self,
        router: &Router,
        overrides: &Overrides,
        failed: &Route,
        error: &ModelError,
    ) -> Option<Route> {
        if !matches!(error.kind, ErrorKind::Transient | ErrorKind::Spent) {
            return None;
        }
        let route = usable(router, &moved(router, overrides)?).await?;
        if route.name == failed.name && route.model == failed.model {
            return None;
        }
        let is_smaller = |window: &u64| failed.context_window.is_none_or(|usual| *window < usual);
        let window =
            route.context_window.filter(|window| is_smaller(window) && !router.config.fallback_may_compact);
        let max_tokens = window.map(|window| window.saturating_mul(UNCOMPACTED_PERCENT) / 100);
        if !fits(router, max_tokens).await {
            tracing::warn!(
                "the fallback `{}` is not used: the conversation would be compacted for good to fit its smaller \
                 window. `llm.fallback_may_compact` allows that",
                route.name
            );
            return None;
        }
        let model = route.model.as_deref().unwrap_or_default();
        let why = error.message.trim_end_matches('.');
        tracing::warn!(
            "`{}` failed: {why}; falling back to `{}` ({model}) for this turn",
            failed.name,
            route.name
        );
        if let CallContext { session: Some(session), turn: Some(turn), .. } = CallContext::current() {
            self.turns.insert(&session, Takeover { turn, max_tokens });
        }
        Some(route)
    }

    /// Warns, once, of a fallback that cannot be used, well before it is needed. Nobody is probed.
    pub async fn warn_if_unusable(&self, router: &Router) {
        let Some(name) = &router.config.fallback else { return };
        if self.checked.replace(true) {
            return;
        }
        match router.offer_named(name).await.map(|offer| offer.lacks) {
            Some(None) => {}
            Some(Some(lacks)) => tracing::warn!("the fallback is not ready: {lacks}"),
            None => tracing::warn!("the fallback `{name}` is neither a route nor an adapter"),
        }
    }
}

/// Whether the running handler's conversation has at most so many tokens.
async fn fits(router: &Router, max_tokens: Option<u64>) -> bool {
    let (Some(max_tokens), Some(session)) = (max_tokens, CallContext::current().session) else { return true };
    router.host.call(Measure { session }).await.is_ok_and(|size| size.tokens <= max_tokens)
}

/// The overrides with the fallback as their route. A request that names its own route or model, such as a review, is never moved.
fn moved(router: &Router, overrides: &Overrides) -> Option<Overrides> {
    if overrides.route.is_some() || overrides.model.is_some() {
        return None;
    }
    Some(Overrides { route: Some(router.config.fallback.clone()?), ..overrides.clone() })
}

async fn usable(router: &Router, overrides: &Overrides) -> Option<Route> {
    router
        .route(overrides)
        .await
        .inspect_err(|fault| tracing::warn!("the fallback cannot be used: {fault}"))
        .ok()
}
