//! Each provider with its key, address and model, from the adapters' entries, their manifests and the config in force.

use dsh_front_end::restarts::{call_when_up, provides};
use dsh_sdk::control::{Dump, RowStatus};
use dsh_sdk::{Class, Entry, Fault};
use dsh_services::llm::{self, Adapters, Offer, Overrides, Resolve};
use serde::Serialize;
use serde_json::Value;

use super::restarts::rows_and_adapters;
use super::setting::{Setting, Source};
use crate::api::{Error, Reply};
use crate::app::App;
use crate::env_file;

/// The plugin that has a table for each of its providers, and takes further ones.
const MANY_PROVIDERS: &str = "llm-providers";

/// The keys of a provider, or of `llm`, that may hold credentials beside the key itself.
const OTHER_CREDENTIALS: [&str; 4] = ["auth_token", "headers", "custom_headers", "key_command"];

pub struct Overview {
    pub providers: Vec<Provider>,
    /// The row that provides `llm`.
    pub llm: Table,
    /// The row to which providers can be added.
    pub many: Option<Table>,
    /// The route that the settings of `llm` are for, as far as that is known without a probe.
    pub usual: Option<String>,
    /// The names of all routes and adapters.
    pub names: Vec<String>,
}

/// A row's config, or a table in it.
#[derive(Clone, Default)]
pub struct Table {
    pub row: RowStatus,
    /// The row's part of the dump.
    pub dump: Value,
    path: Vec<String>,
}

pub struct Provider {
    pub adapter: Entry<Adapters>,
    pub table: Table,
    pub key: Field,
    pub address: Field,
    pub model: Field,
    /// Whether the user has added it.
    pub is_custom: bool,
    pub offer: Offer,
}

/// One thing that can be set for a provider.
#[derive(Default)]
pub struct Field {
    pub setting: Option<Setting>,
    /// Its key, as `dsh config set` takes it.
    pub config_key: Option<String>,
    /// The variables that feed it, the strongest first.
    pub variables: Vec<String>,
}

/// What keeps a provider from being used.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Lack {
    Key,
    Address,
    Model,
    Other,
}

impl Overview {
    /// Contacts nobody.
    pub async fn take(app: &App) -> Result<Self, Fault> {
        let client = &app.client;
        let (rows, adapters) = rows_and_adapters(client).await?;
        let dump = client.call(Dump {}).await?;
        let offers = call_when_up(client, llm::List {}).await?;
        let table = |is_wanted: &dyn Fn(&RowStatus) -> bool| {
            let is_enabled = |row: &&RowStatus| dump["plugins"][&row.id]["enabled"]["value"] != false;
            let row = rows.iter().filter(is_enabled).find(|row| is_wanted(row))?;
            Some(Table { row: row.clone(), dump: dump["plugins"][&row.id].clone(), path: Vec::new() })
        };
        let llm = table(&provides::<llm::Llm>).unwrap_or_default();
        let many = table(&|row| row.manifest.name == MANY_PROVIDERS);
        let first_configured = adapters.iter().find(|adapter| adapter.meta.configured);
        let chosen = llm.setting(app, "adapter").and_then(|setting| setting.value);
        let usual = chosen.or(first_configured.map(|adapter| adapter.name.clone()));

        let mut providers = Vec::new();
        for adapter in adapters {
            let Some(own) = table(&|row| row.id == adapter.row) else { continue };
            let offer = offers.iter().find(|offer| offer.route.name == adapter.name).cloned();
            let provider = Provider::new(app, adapter, own, offer.unwrap_or_default()).await;
            if provider.is_custom
                || !provider.key.variables.is_empty()
                || !provider.address.variables.is_empty()
            {
                providers.push(provider);
            }
        }
        let names = offers.into_iter().map(|offer| offer.route.name).collect();
        Ok(Self { providers, llm, many, usual, names })
    }

    pub fn find(&self, name: &str) -> Reply<&Provider> {
        self.providers
            .iter()
            .find(|provider| provider.name() == name)
            .ok_or_else(|| Error::missing("adapter"))
    }

    pub fn is_usual(&self, provider: &Provider) -> bool {
        self.usual.as_deref() == Some(provider.name())
    }

    /// The model of a new session on this provider. For the usual one, that of `llm` beats its own.
    pub fn model_of(&self, app: &App, provider: &Provider) -> Option<Setting> {
        let of_llm = self.llm.setting(app, "model").filter(|_| self.is_usual(provider));
        of_llm.or(provider.model.setting.clone())
    }

    /// Whether a secret other than its key goes to its address.
    pub fn has_other_credentials(&self, app: &App, provider: &Provider) -> bool {
        let has_one = |table: &Table| OTHER_CREDENTIALS.iter().any(|key| table.setting(app, key).is_some());
        has_one(&provider.table) || self.is_usual(provider) && has_one(&self.llm)
    }

    /// The other providers whose key is in one of this one's variables.
    pub fn sharing_key<'a>(&'a self, provider: &'a Provider) -> impl Iterator<Item = &'a Provider> {
        self.providers.iter().filter(move |other| {
            let shares = other.key.variables.iter().any(|name| provider.key.variables.contains(name));
            shares && other.name() != provider.name()
        })
    }
}

impl Table {
    pub fn child(&self, name: &str) -> Self {
        Self { path: self.path_of(name), ..self.clone() }
    }

    pub fn setting(&self, app: &App, key: &str) -> Option<Setting> {
        Setting::dumped(app, &self.dump["config"], &self.path_of(key))
    }

    /// One of its keys, as `dsh config set` takes it.
    pub fn config_key(&self, key: &str) -> String {
        let quoted = |part: &String| Value::from(part.as_str()).to_string();
        let path: Vec<_> = self.path_of(key).iter().map(quoted).collect();
        format!("plugins.{}.config.{}", quoted(&self.row.id), path.join("."))
    }

    /// The variables that feed one of its keys, the strongest first.
    pub fn variables(&self, key: &str) -> Vec<String> {
        let key = self.path_of(key).join(".");
        let bindings = self.row.manifest.bindings.iter().rev().filter(|binding| binding.key == key);
        bindings.filter_map(|binding| binding.variable.clone()).collect()
    }

    fn path_of(&self, key: &str) -> Vec<String> {
        self.path.iter().cloned().chain([key.to_owned()]).collect()
    }

    /// The field that `key` is, or `alternative` where only that is set.
    fn field(&self, app: &App, key: &str, alternative: &str) -> Field {
        let is_set = |key: &str| self.setting(app, key).is_some_and(|it| it.source != Source::Default);
        let in_force = if !is_set(key) && is_set(alternative) { alternative } else { key };
        Field {
            setting: self.setting(app, in_force),
            config_key: Some(self.config_key(in_force)),
            variables: [self.variables(key), self.variables(alternative)].concat(),
        }
    }
}

impl Provider {
    async fn new(app: &App, adapter: Entry<Adapters>, row: Table, offer: Offer) -> Self {
        let manifest = &row.row.manifest;
        let is_one_of_many = manifest.name == MANY_PROVIDERS;
        let table = if is_one_of_many { row.child(&adapter.name) } else { row.clone() };

        // A plugin with one provider need not say which of its secrets is the key.
        let meta = &adapter.meta;
        let mut secrets = manifest.bindings.iter().filter(|binding| binding.class == Class::Secret);
        let secret = secrets.find(|it| meta.key_variable.is_none() || it.variable == meta.key_variable);
        let key_name = secret.filter(|_| !is_one_of_many).map_or("api_key", |binding| &binding.key);
        let mut key = table.field(app, key_name, "auth_token");
        let is_custom = is_one_of_many && key.variables.is_empty();
        if let Some(variable) = meta.key_variable.as_ref().filter(|name| !key.variables.contains(name)) {
            // The config names this variable, so the dump does not tell of it.
            key.variables.push(variable.clone());
            if key.setting.is_none() {
                let origin = env_file::origin_of(app, variable).await;
                key.setting = origin.map(|origin| Setting::new(app, None, origin));
            }
        }
        if let Some(setting) = &mut key.setting {
            setting.value = None;
        }

        let address = table.field(app, "base_url", "host");
        let mut model = Field::default();
        if is_one_of_many || manifest.config["properties"]["model"].is_object() {
            model.setting = table.setting(app, "model");
            model.config_key = Some(table.config_key("model"));
            model.variables = table.variables("model");
        }
        Self { adapter, table, key, address, model, is_custom, offer }
    }

    pub fn name(&self) -> &str {
        &self.adapter.name
    }

    pub fn default_address(&self) -> Option<&str> {
        let in_schema = self.table.row.manifest.config["properties"]["base_url"]["default"].as_str();
        self.adapter.meta.default_url.as_deref().or(in_schema)
    }

    /// Where its requests go, with any credentials masked.
    pub fn address_in_force(&self) -> Option<&str> {
        self.address.value().or(self.default_address())
    }

    pub async fn lack(&self, app: &App) -> Option<Lack> {
        self.offer.lacks.as_ref()?;
        if self.address_in_force().is_none() {
            return Some(Lack::Address);
        }
        let route = Some(self.name().to_owned());
        let overrides = Overrides { route, model: Some("any".to_owned()), ..Overrides::default() };
        Some(match call_when_up(&app.client, Resolve { overrides }).await {
            Ok(_) => Lack::Model,
            Err(_) if self.key.setting.is_none() => Lack::Key,
            Err(_) => Lack::Other,
        })
    }
}

impl Field {
    pub fn value(&self) -> Option<&str> {
        self.setting.as_ref()?.value.as_deref()
    }

    pub fn source(&self) -> Source {
        self.setting.as_ref().map_or(Source::Default, |setting| setting.source)
    }

    pub fn is_saved(&self) -> bool {
        self.setting.as_ref().is_some_and(Setting::is_saved)
    }
}
