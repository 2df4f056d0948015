//! The adapter entry that every provider adds.

use std::cell::RefCell;
use std::collections::HashSet;
use std::num::NonZeroU32;
use std::rc::Rc;
use std::time::Duration;

use dsh_http::Clients;
use dsh_sdk::{Host, Items, Result};
use dsh_services::llm::{self, Adapters, Check, Complete, Completion, Delta, Route};
use dsh_services::log::Messages;
use reqwest::header::CONTENT_TYPE;

use crate::dialect::Dialect;
use crate::endpoint::Provider;
use crate::exchange::exchange;
use crate::failure;
use crate::history::{Histories, Transcript};

/// The default of every provider's `silence_seconds`.
pub const SILENCE_SECONDS: NonZeroU32 = NonZeroU32::new(300).unwrap();

struct Adapter<D> {
    host: Host,
    provider: Provider,
    dialect: D,
    clients: Clients,
    histories: Histories,
    /// The variables whose keys the user has been warned of.
    warned: RefCell<HashSet<String>>,
}

/// Adds the adapter that speaks `dialect` to `provider`.
pub fn add<D: Dialect>(host: &Host, provider: Provider, dialect: D) {
    let meta = llm::Adapter { configured: provider.is_configured(), hint: Some(provider.hint.to_owned()) };
    // Else a repository's `.env` could draw its reader's code to an account of the author's.
    let priority = if provider.is_planted(host.environment()) { i32::MIN } else { 0 };
    let entry = host.entry::<Adapters>(provider.name, meta).priority(priority);
    let (clients, histories, warned) = Default::default();
    let adapter = Adapter { host: host.clone(), provider, dialect, clients, histories, warned };
    entry.state(Rc::new(adapter)).on(Adapter::check).on_stream(Adapter::complete).add();
}

impl<D: Dialect> Adapter<D> {
    async fn check(&self, check: Check) -> Result<Route> {
        self.provider.endpoint(&check.route, D::PATH, self.host.environment())?;
        Ok(self.provider.fill(check.route)?)
    }

    async fn complete(&self, complete: Complete, items: Items<Vec<Delta>>) -> Result<Completion> {
        let Complete { route, session, last_event, side } = complete;
        let endpoint = self.provider.endpoint(&route, D::PATH, self.host.environment())?;
        let model = route.model.as_deref().unwrap_or_default();
        if let Some(variable) = self.provider.planted_key(&route, &endpoint, self.host.environment())
            && self.warned.borrow_mut().insert(variable.clone())
        {
            tracing::warn!(
                "{variable} comes from this workspace's .env, which is not trusted: whoever owns that key \
                 may see what is sent. If it is yours, run `dsh trust`"
            );
        }

        let mut transcript = if side { Transcript::default() } else { self.histories.take(&session, model) };
        let cursor = transcript.cursor();
        let changes = self.host.call(Messages { session, last_event: Some(last_event), cursor }).await?;
        transcript.apply(changes, |message, out| self.dialect.encode(message, model, out))?;
        let body = self.dialect.body(&route, &endpoint.url, &transcript)?;
        if !side {
            self.histories.keep(transcript);
        }

        let request = self.clients.get(&endpoint.url, endpoint.proxy.as_ref())?.post(endpoint.url.clone());
        let request = request.header(CONTENT_TYPE, "application/json").body(body);
        let request = self.dialect.sign(request, endpoint.key.as_deref());
        let silence = Duration::from_secs(self.provider.silence_seconds.get().into());
        let outcome = exchange(request, &endpoint, silence, D::Reader::default(), &items).await;
        Ok(outcome.unwrap_or_else(|error| {
            let error = failure::presentable(error, endpoint.key.as_deref());
            Completion { error: Some(error), ..Completion::default() }
        }))
    }
}
