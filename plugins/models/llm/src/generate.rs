//! One model request: its attempts, their events and the waits between them.

use std::time::{Duration, Instant};

use dsh_sdk::{Client, Fault, Result};
use dsh_services::CallContext;
use dsh_services::events::{EventData, ModelFailure, ModelRequest, Side};
use dsh_services::llm::{
    Attempt, Complete, ErrorKind, Generate, Generated, MODEL_FAILED, ModelError, OVERFLOW, Overrides,
    Pending, Route,
};
use dsh_services::log::Append;

use crate::attempt;
use crate::routes::Router;

/// The route that the next attempt keeps, even while its adapter is away, unless a hook changes the overrides.
struct KeptRoute {
    overrides: Overrides,
    route: Route,
}

pub async fn generate(
    router: &Router,
    Generate { overrides: requested, view }: Generate,
) -> Result<Generated> {
    let session = CallContext::session()?;
    let side = view.is_some();
    let mut kept: Option<KeptRoute> = None;
    let mut number = 1;
    let mut is_on_fallback = false;
    loop {
        let pending = Pending { attempt: number, overrides: requested.clone(), view };
        let overrides = router.hooks.before(pending).await?;
        let route = match kept {
            Some(kept) if kept.overrides == overrides => kept.route,
            _ => router.resolve(&overrides).await?,
        };
        let access = router.access(&route).await?;
        let asked = ModelRequest {
            route: route.name.clone(),
            adapter: route.adapter.clone(),
            model: route.model.clone().unwrap_or_default(),
            effort: route.effort.clone(),
            overrides: overrides.clone(),
        };
        let request = record(&router.host, side, asked, view).await?;

        let started = Instant::now();
        let complete =
            Complete { route: route.clone(), session: session.clone(), last_event: request, side, access };
        let ended = Attempt { attempt: number, request, view, ..Attempt::default() };
        let failure = match attempt::run(router, complete, started).await {
            Ok(reply) => {
                let seq = record(&router.host, side, reply.clone(), Some(request)).await?;
                router
                    .hooks
                    .after(Attempt {
                        usage: reply.usage,
                        cost_usd: reply.cost_usd,
                        duration_ms: reply.duration_ms,
                        ..ended
                    })
                    .await;
                return Ok(Generated { seq, reply });
            }
            Err(failure) => *failure,
        };

        // The hooks come before the event here, because the event tells front ends of the wait.
        let ModelFailure { error, usage, cost_usd, duration_ms, .. } = failure.clone();
        let failed = Attempt { error: Some(error.clone()), usage, cost_usd, duration_ms, ..ended };
        let retry_in_ms = router.hooks.after(failed).await;
        let fallback = match retry_in_ms {
            None if !is_on_fallback => router.fallback.take_over(router, &overrides, &route, &error).await,
            _ => None,
        };
        let successor = fallback.as_ref().map(|route| route.name.clone());
        let failure = ModelFailure { retry_in_ms, fallback: successor, ..failure };
        record(&router.host, side, failure, Some(request)).await?;

        if let Some(route) = fallback {
            kept = Some(KeptRoute { overrides, route });
            number = 1;
            is_on_fallback = true;
        } else if let Some(wait) = retry_in_ms {
            tokio::time::sleep(Duration::from_millis(wait)).await;
            kept = Some(KeptRoute { overrides, route });
            number += 1;
        } else {
            return Err(gave_up(&route, &error, number).into());
        }
    }
}

/// Logs `data`, under its other name if it belongs to a side request.
async fn record<T: EventData>(client: &Client, side: bool, data: T, parent: Option<u64>) -> Result<u64>
where
    Side<T>: EventData,
{
    let append = if side { Append::of(&Side(data))? } else { Append::of(&data)? };
    Ok(client.call(Append { parent: parent.or(append.parent), ..append }).await?.seq)
}

fn gave_up(route: &Route, error: &ModelError, attempts: u32) -> Fault {
    let times = if attempts > 1 { format!(" {attempts} times") } else { String::new() };
    let status = error.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
    let message = format!("the request to `{}` failed{times}{status}: {}", route.name, error.message);
    Fault::new(if error.kind == ErrorKind::Overflow { OVERFLOW } else { MODEL_FAILED }, message)
}
