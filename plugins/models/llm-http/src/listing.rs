//! Asking a server which models it has.

use std::time::Duration;

use anyhow::{Context, ensure};
use dsh_sdk::{Fault, Result};
use dsh_services::llm::{ListModels, ModelError, ModelInfo, Probe, Route};
use reqwest::Method;
use serde_json::Value;

use crate::adapter::Adapter;
use crate::dialect::{MAX_REPLY_BYTES, Protocol, text};
use crate::endpoint::{Endpoint, unconfigured};
use crate::{exchange, failure};

/// Limit: A local server's answer when dsh looks for a model at its start. Past it, the server counts as absent.
const BRIEF_TIMEOUT: Duration = Duration::from_secs(2);
/// Limit: A server's list of models, as for `dsh models --ask`. Past it, the listing fails.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Where servers put a model's window.
const WINDOW_FIELDS: [&str; 5] =
    ["context_length", "context_window", "max_model_len", "max_context_length", "max_input_tokens"];

pub async fn models(
    adapter: &Adapter,
    ListModels { route, access, ask }: ListModels,
) -> Result<Vec<ModelInfo>> {
    let provider = &adapter.provider;
    if !ask {
        return Ok(provider.known_models(&route));
    }
    let endpoint = adapter.endpoint(&route, &access).await?;
    let protocol = provider.protocol(&route);
    let answer = fetch(adapter, &endpoint, protocol, protocol.models_path(), None, TIMEOUT).await?;
    let describe = |model: &Value| {
        let known = provider.model_info(&route, name_of(model));
        let window = WINDOW_FIELDS.iter().find_map(|field| model[field].as_u64());
        ModelInfo { context_window: window.or(known.context_window), ..known }
    };
    let listed =
        items(&answer).with_context(|| format!("{} gave no list", endpoint.shown(protocol.models_path())))?;
    Ok(listed.iter().filter(|model| !name_of(model).is_empty()).map(describe).collect())
}

/// Has a local server name a model.
pub async fn probe(adapter: &Adapter, Probe { route, access }: Probe) -> Result<Route> {
    let provider = &adapter.provider;
    let endpoint = adapter.endpoint(&route, &access).await?;
    let protocol = provider.protocol(&route);
    let title = if provider.row.title.is_empty() { &provider.name } else { &provider.row.title };
    let failed = |what: &str| unconfigured(format!("{title} at {} {what}", endpoint.shown("")));
    let answer =
        inquire(adapter, &endpoint, protocol, protocol.models_path(), None).await.map_err(|error| {
            tracing::debug!("no list of models from {title}: {error:#}");
            failed("does not answer")
        })?;
    let wanted = route.model.clone().or_else(|| provider.model.clone()).filter(|name| !name.is_empty());
    let Some(model) = choose(items(&answer).unwrap_or_default(), wanted.as_deref()) else {
        return Err(failed(&match (&wanted, protocol) {
            (Some(name), Protocol::Ollama) => {
                format!("has no model `{name}`; `ollama list` shows those that it has")
            }
            (Some(name), _) => format!("has no model `{name}`"),
            (None, Protocol::Ollama) => "has no local model that can talk; `ollama pull` gets one".to_owned(),
            (None, _) => "has no model that can talk".to_owned(),
        })
        .into());
    };
    Ok(provider.fill(Route { model: Some(model.to_owned()), ..route })?)
}

/// Asks a server something that it should know at once: a GET, or a POST of `question`.
pub async fn inquire(
    adapter: &Adapter,
    endpoint: &Endpoint,
    protocol: Protocol,
    path: &str,
    question: Option<Value>,
) -> Result<Value> {
    fetch(adapter, endpoint, protocol, path, question, BRIEF_TIMEOUT).await
}

async fn fetch(
    adapter: &Adapter,
    endpoint: &Endpoint,
    protocol: Protocol,
    path: &str,
    question: Option<Value>,
    timeout: Duration,
) -> Result<Value> {
    let method = if question.is_some() { Method::POST } else { Method::GET };
    let mut request =
        endpoint.request(&adapter.shared.clients, method, path, protocol.dialect().headers(None))?;
    if let Some(question) = question {
        request = request.body(question.to_string());
    }
    let sent = exchange::send(request.timeout(timeout), endpoint, path, timeout).await;
    let mut response = sent.map_err(|error| as_fault(failure::presentable(error, endpoint)))?;
    let mut body = Vec::new();
    while let Some(bytes) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        body.extend_from_slice(&bytes);
        ensure!(body.len() <= MAX_REPLY_BYTES, "the answer is too long");
    }
    serde_json::from_slice(&body).with_context(|| format!("{} did not answer in JSON", endpoint.shown(path)))
}

/// A refusal has its status as the code, such as `http_401`, so that a caller can tell a bad key from a bad address.
fn as_fault(ModelError { status, message, .. }: ModelError) -> Fault {
    match status {
        Some(status) => Fault::new(&format!("http_{status}"), message),
        None => Fault::new(Fault::FAILED, message),
    }
}

fn items(answer: &Value) -> Option<&[Value]> {
    [&answer["data"], &answer["models"], answer].into_iter().find_map(Value::as_array).map(Vec::as_slice)
}

fn name_of(model: &Value) -> &str {
    let name = model["id"].as_str().unwrap_or(text(&model["name"]));
    // Gemini lists its models under this prefix, and takes them without.
    name.strip_prefix("models/").filter(|rest| rest.starts_with("gem")).unwrap_or(name)
}

/// The `wanted` model, or else the first one that may hold a conversation without leaving the machine.
fn choose<'a>(models: &'a [Value], wanted: Option<&'a str>) -> Option<&'a str> {
    if let Some(wanted) = wanted {
        let is_it = |name: &str| {
            [name, name.trim_end_matches(":latest")].iter().any(|it| it.eq_ignore_ascii_case(wanted))
        };
        return models.iter().any(|model| is_it(name_of(model))).then_some(wanted);
    }
    let is_fit = |model: &&Value| {
        let name = name_of(model);
        let family = text(&model["details"]["family"]);
        let is_remote = !text(&model["remote_host"]).is_empty() || name.ends_with("cloud");
        !(name.is_empty() || is_remote || name.contains("embed") || family.contains("bert"))
    };
    let lacks_tools =
        |model: &&Value| model["capabilities"].as_array().is_some_and(|all| !all.contains(&"tools".into()));
    models.iter().filter(is_fit).min_by_key(lacks_tools).map(name_of)
}
