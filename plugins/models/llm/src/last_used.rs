//! The route and the model that a session has been using. It keeps them when the default changes.

use dsh_sdk::{Client, Host, Next, Result};
use dsh_services::SessionMap;
use dsh_services::events::{Event, EventData, ModelFailure, ModelRequest, Side};
use dsh_services::llm::Overrides;
use dsh_services::log::{Latest, Read};

/// Finds them in the session's requests, so every log has them, and nothing more is written.
pub struct LastUsed {
    client: Client,
    scans: SessionMap<Scan>,
}

/// What a session's requests from `start` on have shown.
#[derive(Clone, Default)]
struct Scan {
    start: u64,
    /// The first event that has not been looked at.
    next: u64,
    route: Option<String>,
    model: Option<String>,
    /// The last turn that a fallback took over. Its later requests were not on the session's own route.
    fallback_turn: Option<u64>,
}

impl LastUsed {
    pub fn new(host: &Host) -> Self {
        Self { client: Client::clone(host), scans: SessionMap::new(host) }
    }

    /// The route and the model of the session's last request from the event `start` on, if it has made one.
    pub async fn since(&self, session: &str, start: u64) -> Result<Overrides> {
        let known = self.scans.get(session).filter(|scan| scan.start == start);
        let mut scan = known.unwrap_or(Scan { start, next: start, ..Scan::default() });
        // Once both are known, the later requests only repeat them.
        if scan.model.is_none() {
            self.advance(session, &mut scan).await?;
            self.scans.insert(session, scan.clone());
        }
        Ok(Overrides { route: scan.route, model: scan.model, ..Overrides::default() })
    }

    async fn advance(&self, session: &str, scan: &mut Scan) -> Result<()> {
        let latest =
            |kind: &str| self.client.call(Latest { session: session.to_owned(), kind: kind.to_owned() });
        let Some(request) = latest(ModelRequest::TYPE).await?.filter(|event| event.seq >= scan.next) else {
            return Ok(());
        };

        // The last request usually tells it all, and a long log need not be read.
        let failures = tokio::try_join!(latest(ModelFailure::TYPE), latest(Side::<ModelFailure>::TYPE))?;
        let has_failed = [failures.0, failures.1].iter().flatten().any(|event| event.turn >= request.turn);
        let is_plain = |it: ModelRequest| it.overrides.route.is_none() && it.overrides.model.is_none();
        if !has_failed && request.read().is_some_and(is_plain) {
            scan.take(&request);
            return Ok(());
        }

        let types = [ModelRequest::TYPE, ModelFailure::TYPE, Side::<ModelFailure>::TYPE].map(str::to_owned);
        let read = Read { session: session.to_owned(), from: scan.next, types: types.into() };
        let mut batches = self.client.stream(read);
        while let Next::Item(events) = batches.next().await? {
            events.iter().for_each(|event| scan.take(event));
        }
        Ok(())
    }
}

impl Scan {
    fn take(&mut self, event: &Event) {
        self.next = event.seq + 1;
        let failure = event.read::<ModelFailure>().or_else(|| Some(event.read::<Side<ModelFailure>>()?.0));
        if failure.is_some_and(|failure| failure.fallback.is_some()) {
            self.fallback_turn = event.turn;
        }
        let Some(ModelRequest { route, model, overrides, .. }) = event.read() else { return };
        let is_on_fallback = self.fallback_turn.is_some() && self.fallback_turn == event.turn;
        // What a hook or the loop has asked for was for that request alone.
        if is_on_fallback || overrides.route.is_some() || route.is_empty() {
            return;
        }
        if self.route.as_ref() != Some(&route) {
            self.model = None;
        }
        self.route = Some(route);
        if overrides.model.is_none() && !model.is_empty() {
            self.model = Some(model);
        }
    }
}
