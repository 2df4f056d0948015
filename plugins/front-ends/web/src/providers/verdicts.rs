//! Whether each provider takes its key, as a check or a turn has last shown.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::rc::Rc;
use std::sync::Arc;

use dsh_sdk::{Fault, Host, Result};
use dsh_services::CallContext;
use dsh_services::events::{EventData, ModelRequest, Side};
use dsh_services::llm::{Adapters, Advice, AfterModel, Attempt, ListModels, ModelInfo, Models, Route};
use dsh_services::log::Latest;
use dsh_services::storage::{Get, Scope, Set};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::overview::{Overview, Provider};
use crate::app::App;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Accepted,
    Refused,
}

/// Kept in `storage`, so that it outlasts dsh.
#[derive(Serialize, Deserialize)]
struct Record {
    /// That of the key and the address which it is about.
    fingerprint: String,
    verdict: Verdict,
    in_turn: bool,
}

/// What came of asking a provider for its models, which costs no tokens.
#[derive(Default, Serialize)]
pub struct Check {
    verdict: Option<Verdict>,
    models: Vec<ModelInfo>,
    /// Why there is no list: the key is `refused`, the provider is `unconfigured`, there is `no_list` at its
    /// address, or it is `unreachable`.
    problem: Option<Fault>,
}

/// None unless the present key has been tried at the present address.
pub async fn of(app: &App, provider: &Provider) -> Option<Verdict> {
    Some(recall(app, provider).await?.verdict)
}

pub async fn check(app: &App, provider: &Provider) -> Check {
    let mut check = Check::default();
    let mut found = None;
    match app.client.call(Models { route: provider.name().to_owned(), ask: true }).await {
        Ok(models) => {
            check.models = models;
            if provider.key.setting.is_none() || list_needs_key(provider).await {
                found = Some(Verdict::Accepted);
            }
        }
        Err(fault) => {
            let code = match status_of(&fault) {
                Some(status) if refuses_key(status, &fault.message) => "refused",
                Some(_) => "no_list",
                None if fault.code == dsh_services::llm::UNCONFIGURED => "unconfigured",
                None => "unreachable",
            };
            found = (code == "refused").then_some(Verdict::Refused);
            check.problem = Some(Fault::new(code, fault.message));
        }
    }
    // A key that may list models may still be refused in a turn, so only a turn undoes that.
    let is_refused_in_turn =
        recall(app, provider).await.is_some_and(|it| it.in_turn && it.verdict == Verdict::Refused);
    if let Some(verdict) = found.filter(|_| !is_refused_in_turn) {
        remember(app, provider, verdict, false).await;
    }
    check.verdict = of(app, provider).await;
    check
}

/// Some providers give their list to anybody, which then says nothing of the key.
async fn list_needs_key(provider: &Provider) -> bool {
    let name = provider.name().to_owned();
    // A route with an address of its own is sent no key.
    let base_url = provider.address_in_force().map(str::to_owned);
    let route = Route { adapter: name.clone(), name, base_url, ..Route::default() };
    let listed = provider.adapter.call(ListModels { route, ask: true, ..ListModels::default() }).await;
    listed.is_err_and(|fault| matches!(status_of(&fault), Some(400..=404)))
}

fn status_of(fault: &Fault) -> Option<u16> {
    fault.code.strip_prefix("http_")?.parse().ok()
}

/// Gemini and xAI answer a wrong key with 400.
fn refuses_key(status: u16, message: &str) -> bool {
    let message = message.to_lowercase();
    let calls_it_wrong =
        ["invalid", "not valid", "incorrect", "expired"].iter().any(|word| message.contains(word));
    status == 401 || matches!(status, 400 | 403) && message.contains("api key") && calls_it_wrong
}

/// Learns from each model request of this dsh.
pub fn watch_turns(host: &Host, app: &Arc<App>) {
    let watcher = Watcher { app: Arc::clone(app), seen: RefCell::default() };
    host.entry::<AfterModel>("web", ()).state(Rc::new(watcher)).on(Watcher::after).add();
}

struct Watcher {
    app: Arc<App>,
    /// The last verdict by the id of the adapter's entry, which a new key or address replaces.
    seen: RefCell<HashMap<u64, Verdict>>,
}

impl Watcher {
    async fn after(&self, attempt: Attempt) -> Result<Advice> {
        let verdict = match &attempt.error {
            None => Verdict::Accepted,
            Some(error) if error.status.is_some_and(|status| refuses_key(status, &error.message)) => {
                Verdict::Refused
            }
            Some(_) => return Ok(Advice::default()),
        };
        if let Some(name) = self.provider_of(&attempt).await? {
            self.note(&name, verdict).await?;
        }
        Ok(Advice::default())
    }

    /// None for a named route, which may have a key of its own.
    async fn provider_of(&self, attempt: &Attempt) -> Result<Option<String>> {
        let kind = if attempt.view.is_some() { Side::<ModelRequest>::TYPE } else { ModelRequest::TYPE };
        let latest = Latest { session: CallContext::session()?, kind: kind.to_owned() };
        let event = self.app.client.call(latest).await?.filter(|event| event.seq == attempt.request);
        let request = event.and_then(|event| serde_json::from_str::<ModelRequest>(event.data.get()).ok());
        Ok(request.filter(|request| request.route == request.adapter).map(|request| request.adapter))
    }

    async fn note(&self, name: &str, verdict: Verdict) -> Result<()> {
        let adapters = self.app.client.list::<Adapters>(None).await?;
        let Some(adapter) = adapters.iter().find(|adapter| adapter.name == name) else { return Ok(()) };
        if self.seen.borrow_mut().insert(adapter.id, verdict) == Some(verdict) {
            return Ok(());
        }
        if let Ok(provider) = Overview::take(&self.app).await?.find(name) {
            remember(&self.app, provider, verdict, true).await;
            self.app.bump_revision();
        }
        Ok(())
    }
}

async fn recall(app: &App, provider: &Provider) -> Option<Record> {
    let stored = app.client.call(Get { scope: Scope::Global, key: storage_key(provider) }).await.ok()?;
    serde_json::from_value::<Record>(stored).ok().filter(|it| it.fingerprint == fingerprint(app, provider))
}

async fn remember(app: &App, provider: &Provider, verdict: Verdict, in_turn: bool) {
    let value = json!(Record { fingerprint: fingerprint(app, provider), verdict, in_turn });
    let stored = app.client.call(Set { scope: Scope::Global, key: storage_key(provider), value }).await;
    // In a profile without `storage`, every key counts as untried.
    if let Err(fault) = stored.or_else(|fault| if fault.is_absence() { Ok(()) } else { Err(fault) }) {
        tracing::warn!("cannot note whether `{}` takes its key: {fault}", provider.name());
    }
}

fn storage_key(provider: &Provider) -> String {
    format!("provider-verdict/{}", provider.name())
}

/// It changes with the key and with the address. The host gives no key by name, so this goes by the text that sets it.
fn fingerprint(app: &App, provider: &Provider) -> String {
    let origin = provider.key.setting.as_ref().map_or("", |key| &key.origin);
    let key = match origin.strip_prefix('$') {
        Some(variable) => app.environment.variables.get(variable).cloned(),
        None => line_at(origin),
    };
    let both = json!([key.as_deref().unwrap_or(origin), provider.address_in_force()]);
    format!("{:x}", Sha256::digest(both.to_string()))
}

fn line_at(origin: &str) -> Option<String> {
    let (file, number) = origin.rsplit_once(':')?;
    let bytes = fs::read(file).ok()?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    text.lines().nth(number.parse::<usize>().ok()?.checked_sub(1)?).map(str::to_owned)
}
