//! One call of an adapter, from its deltas to a reply that is fit for the log.

use std::collections::HashSet;
use std::time::Instant;

use dsh_sdk::{Fault, Next};
use dsh_services::content::{Block, calls_of};
use dsh_services::events::{ModelFailure, ModelReply};
use dsh_services::llm::{Complete, Completion, Delta, ErrorKind, ModelError, Route};
use dsh_services::log::Publish;
use futures_util::FutureExt;

use crate::routes::Router;

/// Makes one attempt, which was begun at `started`.
pub async fn run(
    router: &Router,
    complete: Complete,
    started: Instant,
) -> Result<ModelReply, Box<ModelFailure>> {
    let route = complete.route.clone();
    let request = complete.last_event;
    let (completion, first_token_ms) = stream(router, complete, started).await.unwrap_or_else(|fault| {
        let error = Some(adapter_failed(&route.adapter, &fault));
        (Completion { error, ..Completion::default() }, None)
    });
    let cost_usd = cost(router, &route, &completion).await;
    let duration_ms = ms_since(started);
    let Completion { error, mut content, stop, usage, sent, .. } = completion;
    if let Some(error) = error {
        return Err(Box::new(ModelFailure {
            error,
            usage,
            cost_usd,
            duration_ms,
            sent,
            ..ModelFailure::default()
        }));
    }
    mend_ids(&mut content, request);
    let model = route.model.unwrap_or_default();
    Ok(ModelReply {
        content,
        stop,
        adapter: route.adapter,
        model,
        usage,
        cost_usd,
        first_token_ms,
        duration_ms,
        sent,
    })
}

/// By the user's own price, or else by the provider's word, or else by the adapter's price.
async fn cost(router: &Router, route: &Route, completion: &Completion) -> Option<f64> {
    let reported = completion.cost_usd.filter(|dollars| dollars.is_finite() && *dollars >= 0.0);
    if reported.is_some() && !router.has_own_price(route).await {
        return reported;
    }
    let price = route.price.as_ref()?;
    // No request is empty. A gateway that does not count its tokens sends zeros.
    let usage = completion.usage.filter(|usage| usage.input > 0 || price.input == 0.0)?;
    Some(price.cost(&usage))
}

fn ms_since(start: Instant) -> u64 {
    start.elapsed().as_millis() as u64
}

/// Forwards the adapter's deltas. Gives its completion, and the time to the first of them.
async fn stream(
    router: &Router,
    complete: Complete,
    started: Instant,
) -> Result<(Completion, Option<u64>), Fault> {
    let session = complete.session.clone();
    let side = complete.side;
    let mut stream = router.adapter(&complete.route.adapter).await?.stream(complete);
    let mut first_token_ms = None;
    loop {
        // All that came while the last batch was being published goes out as one.
        let mut deltas = Vec::new();
        let mut next = Some(stream.next().await);
        while let Some(Ok(Next::Item(more))) = next {
            merge(&mut deltas, more);
            next = stream.next().now_or_never();
        }
        if !deltas.is_empty() {
            first_token_ms.get_or_insert_with(|| ms_since(started));
            // Deltas are only for show: the reply is whole without them.
            if !side
                && let Err(fault) =
                    router.host.call(Publish { session: session.clone(), deltas, outputs: Vec::new() }).await
            {
                tracing::debug!("cannot publish a reply's deltas: {fault}");
            }
        }
        if let Some(Next::Done(completion)) = next.transpose()? {
            return Ok((completion, first_token_ms));
        }
    }
}

fn merge(deltas: &mut Vec<Delta>, more: Vec<Delta>) {
    for delta in more {
        match (deltas.last_mut(), delta) {
            (Some(Delta::Text { text }), Delta::Text { text: more })
            | (Some(Delta::Reasoning { text }), Delta::Reasoning { text: more }) => text.push_str(&more),
            (_, Delta::Unknown) => {}
            (_, delta) => deltas.push(delta),
        }
    }
}

fn adapter_failed(adapter: &str, fault: &Fault) -> ModelError {
    let (kind, what) = if fault.is_absence() {
        (ErrorKind::Transient, "went away")
    } else {
        (ErrorKind::Permanent, "failed")
    };
    ModelError { kind, message: format!("the adapter `{adapter}` {what}: {fault}"), ..ModelError::default() }
}

/// Replaces empty and repeated call ids with ones that depend only on the reply and its request.
fn mend_ids(content: &mut [Block], request: u64) {
    let given: HashSet<_> = calls_of(content).map(|call| call.id.clone()).collect();
    let mut fresh =
        (0u64..).map(|number| format!("call_{request}_{number}")).filter(|id| !given.contains(id));
    let mut seen = HashSet::new();
    for block in content {
        if let Block::ToolCall(call) = block
            && (call.id.is_empty() || !seen.insert(call.id.clone()))
        {
            call.id = fresh.next().unwrap_or_default();
        }
    }
}

#[cfg(test)]
mod tests {
    use dsh_services::content::ToolCall;

    use super::*;

    #[test]
    fn mended_ids_avoid_those_that_the_server_gave() {
        let call = |id: &str| Block::ToolCall(ToolCall { id: id.into(), ..ToolCall::default() });
        let mut content = ["", "a", "a", "call_7_0"].map(call);
        mend_ids(&mut content, 7);
        assert_eq!(content, ["call_7_1", "a", "call_7_2", "call_7_0"].map(call));
    }

    #[test]
    fn only_neighbours_of_one_kind_are_merged() {
        let text = |text: &str| Delta::Text { text: text.into() };
        let thought = |text: &str| Delta::Reasoning { text: text.into() };
        let mut deltas = vec![thought("a")];
        merge(&mut deltas, vec![thought("b"), text("c"), Delta::Unknown, text("d"), thought("e")]);
        assert_eq!(deltas, [thought("ab"), text("cd"), thought("e")]);
    }
}
