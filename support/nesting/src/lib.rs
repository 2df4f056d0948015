//! What the plugins share that open a session within another.

use anyhow::Result;
use dsh_sdk::{Client, Fault, context};
use dsh_services::CallContext;
use dsh_services::agents::{Close, Opened};
use dsh_services::lineage::Lineage;
use dsh_services::llm::{self, Overrides, Route};
use dsh_services::modes::{self, Adapt};
use dsh_services::sandbox::{Enclosure, Enclosures};
use dsh_services::sessions::NOT_OPEN;

/// What a nested session gets from the one that opens it. Permissions and plan mode follow by themselves.
pub struct Inheritance {
    /// Its [`route`].
    pub route: Option<Overrides>,
    /// The name of its mode; empty if the profile has no modes.
    pub mode: String,
    /// The parts of that mode that are replaced for it.
    pub adapt: Adapt,
    /// Whether it must not run without those. Otherwise it has all tools in a profile without modes.
    pub must_adapt: bool,
}

impl Inheritance {
    /// Gives all of it to the running handler's session.
    pub async fn apply(self, client: &Client) -> Result<()> {
        if let Some(overrides) = self.route {
            client.call(llm::Choose { overrides }).await?;
        }
        if !self.mode.is_empty() {
            client.call(modes::Choose { name: self.mode }).await?;
        }
        match client.call(self.adapt).await {
            Err(fault)
                if !self.must_adapt
                    && [Fault::UNAVAILABLE, Fault::UNKNOWN_METHOD].contains(&&*fault.code) =>
            {
                Ok(())
            }
            adapted => Ok(adapted?),
        }
    }
}

/// The route of the running handler's session with these changes, as a choice for another session. None if there
/// is no `llm` to ask.
pub async fn route(client: &Client, overrides: Overrides) -> Result<Option<Overrides>> {
    match client.call(llm::Resolve { overrides }).await {
        Err(fault) if fault.code == Fault::UNAVAILABLE => Ok(None),
        route => {
            let Route { name, model, max_tokens, effort, .. } = route?;
            Ok(Some(Overrides { route: Some(name), model, max_tokens, effort, ..Overrides::default() }))
        }
    }
}

/// Runs `work` on behalf of `child` alone, since the parent's turn and call mean nothing in the child's log.
pub async fn within<T>(child: &Opened, work: impl Future<Output = T>) -> T {
    let session = Some(child.session.clone());
    let context = CallContext { session, cwd: Some(child.cwd.clone()), ..CallContext::default() };
    context::detached(context.scope(work)).await
}

/// Cancels and closes a session, unless it is closed already. A failure is only warned of.
pub async fn close(client: &Client, session: &str) {
    match client.call(Close { session: session.to_owned() }).await {
        // `agents` closes all sessions when it stops.
        Err(fault) if !fault.is_absence() && fault.code != NOT_OPEN => {
            tracing::warn!("session {session}: {fault}");
        }
        _ => {}
    }
}

/// The enclosure of the nearest branch that the lineage's session is, or is nested in.
pub async fn branch_around(client: &Client, lineage: &Lineage) -> Result<Option<Enclosure>> {
    if !lineage.is_nested() {
        return Ok(None);
    }
    let enclosures = client.list::<Enclosures>(None).await?;
    let mut nested = lineage.sessions.iter().filter(|member| member.start.parent.is_some());
    let nearest = nested.find_map(|member| enclosures.iter().find(|entry| entry.name == member.id));
    Ok(nearest.map(|entry| entry.meta.clone()))
}

/// Makes `text` name the folder `to` wherever it names the folder `from`, or a path in it.
pub fn relocate(text: &str, from: &str, to: &str) -> String {
    let mut relocated = String::with_capacity(text.len());
    let mut copied = 0;
    for (start, _) in text.match_indices(from) {
        let end = start + from.len();
        // After a full stop, as at the end of a sentence, the name goes on only if more of it follows.
        let after = text[end..].trim_start_matches('.');
        if !text[..start].ends_with(is_in_name) && !after.starts_with(is_in_name) {
            relocated += &text[copied..start];
            relocated += to;
            copied = end;
        }
    }
    relocated + &text[copied..]
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || "-_.~".contains(character)
}
