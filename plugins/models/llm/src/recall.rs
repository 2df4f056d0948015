//! The body of an earlier request, for those who want to see what a model got.

use anyhow::Context;
use dsh_sdk::Result;
use dsh_services::CallContext;
use dsh_services::attempts::{self, LoggedAttempt};
use dsh_services::events::ModelRequest;
use dsh_services::llm::{Complete, Overrides, Recall, Render};

use crate::routes::Router;

pub async fn recall(router: &Router, Recall { event }: Recall) -> Result<String> {
    let session = CallContext::session()?;
    let logged = attempts::find(&router.host, &session, event).await?;
    let LoggedAttempt { request, side, sent } =
        logged.with_context(|| format!("event {event} is no request to a model"))?;
    let ModelRequest { route, model, effort, overrides, .. } = request;
    // A request that names its route does not get the session's settings.
    let is_present = router.resolve(&Overrides::default()).await.is_ok_and(|present| present.name == route);
    let route = if is_present { None } else { Some(route) };
    let mut route = router.resolve(&Overrides { route, model: Some(model), ..overrides }).await?;
    // Logs from before the checksums have no efforts either. For those, the present one is the best guess.
    if effort.is_some() || sent.is_some() {
        route.effort = effort;
    }
    let adapter = router.adapter(&route.adapter).await?;
    let access = router.access(&route).await?;
    let attempt = Complete { route, session, last_event: event, side, access };
    Ok(adapter.call(Render { attempt }).await?)
}
