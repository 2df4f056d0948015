//! Setting up a model: the variables that an adapter's manifest binds go into the user's `.env`.

use std::io::{ErrorKind, Write};
use std::time::{Duration, Instant};
use std::{fs, path};

use anyhow::{Context, Result, ensure};
use axum::Json;
use axum::extract::State;
use dsh_sdk::control::{Inspect, Secrets};
use dsh_sdk::{Class, Fault};
use dsh_services::claim::private_file;
use dsh_services::llm::{self, Adapters, Overrides, Resolve, Route};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Error, Reply, Shared};
use crate::app::App;

/// How long the host may take to apply the file, and how often it is asked meanwhile.
const PATIENCE: Duration = Duration::from_secs(10);
const CHECK: Duration = Duration::from_millis(50);

#[derive(Serialize)]
struct Provider {
    name: String,
    hint: Option<String>,
    configured: bool,
    model: Option<String>,
    key_variable: Option<String>,
    url_variable: Option<String>,
    base_url: Option<String>,
}

async fn providers(app: &App) -> Result<Vec<Provider>, Fault> {
    let client = &app.client;
    let (rows, offers) = (client.call(Inspect {}).await?.rows, client.call(llm::List {}).await?);
    let mut providers = Vec::new();
    for adapter in client.list::<Adapters>(None).await? {
        let Some(manifest) = rows.iter().find(|row| row.id == adapter.row).map(|row| &row.manifest) else {
            continue;
        };
        let mut bindings = manifest.bindings.iter();
        let key = bindings.clone().find(|binding| binding.class == Class::Secret);
        let url = bindings.find(|binding| binding.key == "base_url");
        let offer = offers.iter().find(|offer| offer.route.name == adapter.name);
        providers.extend(key.or(url).map(|_| Provider {
            name: adapter.name.clone(),
            hint: adapter.meta.hint.clone(),
            configured: adapter.meta.configured,
            model: offer.and_then(|offer| offer.route.model.clone()),
            key_variable: key.and_then(|key| key.variable.clone()),
            url_variable: url.and_then(|url| url.variable.clone()),
            base_url: manifest.config["properties"]["base_url"]["default"].as_str().map(str::to_owned),
        }));
    }
    Ok(providers)
}

pub async fn show(State(app): Shared) -> Reply<Json<Value>> {
    // A loop need not use `llm` at all, so only this one fault counts.
    let lacks =
        app.client.call(Resolve::default()).await.err().filter(|fault| fault.code == llm::UNCONFIGURED);
    let (file, providers) =
        (app.environment.folders.config.join(".env"), providers(&app).await.unwrap_or_default());
    Ok(Json(
        json!({ "ready": lacks.is_none(), "reason": lacks.map(|it| it.message), "file": file, "providers": providers }),
    ))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    adapter: String,
    key: Option<String>,
    base_url: Option<String>,
    model: Option<String>,
}

pub async fn save(State(app): Shared, Json(choice): Json<Choice>) -> Reply<Json<Route>> {
    let given = |text: Option<String>| Some(text?.trim().to_owned()).filter(|text| !text.is_empty());
    let (adapter, key, url, model) =
        (choice.adapter, given(choice.key), given(choice.base_url), given(choice.model));
    let provider = providers(&app).await?.into_iter().find(|provider| provider.name == adapter);
    let Provider { key_variable, url_variable, .. } = provider.ok_or_else(|| Error::missing("adapter"))?;
    let is_web = |url: &String| url.starts_with("http://") || url.starts_with("https://");
    if !url.as_ref().is_none_or(is_web) {
        return Err(Error::invalid("the address must begin with http:// or https://"));
    }
    let mut values: Vec<_> =
        [key_variable.zip(key.clone()), url_variable.zip(url)].into_iter().flatten().collect();
    let chosen = || ("DSH_ADAPTER".to_owned(), adapter.clone());
    values.extend(model.clone().into_iter().flat_map(|model| [chosen(), ("DSH_MODEL".to_owned(), model)]));
    write(&app, &values)?;
    let wanted = Overrides { route: Some(adapter.clone()), model, ..Overrides::default() };
    let route = applied(&app, key.as_ref(), &wanted, None).await?;
    // A configured adapter outranks each session's earlier choice, so it is named only if it must be.
    if app.client.call(Resolve::default()).await.ok().is_none_or(|usual| usual.name != adapter) {
        write(&app, &[chosen(), ("DSH_MODEL".to_owned(), route.model.clone().unwrap_or_default())])?;
        applied(&app, None, &Overrides::default(), Some(&adapter)).await?;
    }
    app.revise();
    Ok(Json(route))
}

/// Waits until the host has `key`, and `overrides` lead to a route: the one `named`, if that is given.
async fn applied(
    app: &App,
    key: Option<&String>,
    overrides: &Overrides,
    named: Option<&str>,
) -> Result<Route> {
    let began = Instant::now();
    loop {
        let attempt = async {
            let secrets = app.client.call(Secrets {}).await?.values;
            ensure!(
                key.is_none_or(|key| secrets.contains(key)),
                "the key is saved, but another setting outranks it"
            );
            let route = app.client.call(Resolve { overrides: overrides.clone() }).await?;
            ensure!(
                named.is_none_or(|name| name == route.name),
                "it is saved, but a flag or a setting chooses `{}`",
                route.name
            );
            Ok(route)
        };
        match attempt.await {
            Err(_) if began.elapsed() < PATIENCE => tokio::time::sleep(CHECK).await,
            outcome => return outcome,
        }
    }
}

fn write(app: &App, values: &[(String, String)]) -> Reply<()> {
    for (name, value) in values {
        if value.contains(|c: char| !c.is_ascii_graphic() || c == '\'') {
            return Err(Error::invalid(format!(
                "{name} may have only ASCII letters, digits and punctuation, and no `'`"
            )));
        }
        if app.environment.variables.get(name).is_some_and(|set| !set.is_empty() && set != value) {
            return Err(Error::invalid(format!(
                "dsh was started with {name} set, which outranks a saved value"
            )));
        }
    }
    let file = app.environment.folders.config.join(".env");
    Ok(amend(&file, values).with_context(|| format!("cannot write {}", file.display()))?)
}

/// Replaces the file whole, with one that only the user can read. Its other lines stay.
fn amend(file: &path::Path, values: &[(String, String)]) -> Result<()> {
    let old = match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => private_file(file).map(|_| String::new())?,
        old => old?,
    };
    let is_replaced = |line: &&str| {
        let name = line.split_once('=').and_then(|(left, _)| left.split_whitespace().last());
        !line.trim_start().starts_with('#') && values.iter().any(|(new, _)| Some(&**new) == name)
    };
    let mut text: String =
        old.trim_start_matches('\u{feff}').split_inclusive('\n').filter(|line| !is_replaced(line)).collect();
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.extend(values.iter().map(|(name, value)| format!("{name}='{value}'\n")));
    // It may be a link into a folder of dotfiles.
    let real = fs::canonicalize(file)?;
    let mut new = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
    new.write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    Ok(new.persist(&real).map(drop)?)
}
