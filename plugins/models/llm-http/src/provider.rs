//! A provider as the user has set it up, and what the providers' plugins share.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use dsh_sdk::config::{Address, Secret};
use dsh_sdk::{Class, Fault, Plugin};
use dsh_services::llm::{self, ModelInfo, Route};
use dsh_services::log::Log;
use dsh_services::price::Price;
use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::catalog::{self, Family, Row};
use crate::dialect::Protocol;
use crate::effort;
use crate::endpoint::{trimmed, unconfigured};
use crate::messages::Cache;

/// Has a provider's variables feed the keys of its config, each of which begins with `prefix`.
pub fn bind(mut plugin: Plugin, row: &Row, prefix: &str) -> Plugin {
    let lists = [
        ("api_key", &row.key_variables, Class::Secret),
        ("base_url", &row.url_variables, Class::Sensitive),
        ("model", &row.model_variables, Class::Plain),
    ];
    for (key, variables, class) in lists {
        // The last binding of a key wins.
        for variable in variables.iter().rev() {
            plugin = plugin.variable(&format!("{prefix}{key}"), variable, class);
        }
    }
    for (header, variable) in &row.header_variables {
        plugin = plugin.variable(&format!("{prefix}headers.{header}"), variable, Class::Sensitive);
    }
    plugin
}

/// Completes the manifest of a plugin that has adapters.
pub fn declare(plugin: Plugin) -> Plugin {
    plugin.uses::<Log>().starts("a route's `key_command`").dormant().unmappable()
}

// The keys that mean the same for every provider, and have the same defaults.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CommonConfig {
    /// Whether the model takes images, unless a route says. By default, its name or its server tells.
    pub images: Option<bool>,
    /// How long the server may send nothing before the attempt fails. That holds before its first byte too.
    pub silence_seconds: NonZeroU32,
    /// Headers for each request to this provider's address. Their values are secrets.
    pub headers: Option<BTreeMap<String, Secret>>,
    /// Models that the catalogue lacks or has wrong, by name.
    pub models: Option<BTreeMap<String, ModelConfig>>,
}

impl Default for CommonConfig {
    fn default() -> Self {
        Self { images: None, silence_seconds: NonZeroU32::new(300).unwrap(), headers: None, models: None }
    }
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ModelConfig {
    /// The most tokens that it takes, input and output together.
    context_window: Option<u64>,
    /// The most tokens in one reply.
    max_output: Option<u64>,
    /// Whether it takes images.
    images: Option<bool>,
    /// The efforts that it takes.
    efforts: Option<Vec<String>>,
    /// What it costs, in dollars a million tokens.
    price: Option<Price>,
}

/// What makes a provider the one to use when the user has chosen none.
#[derive(Clone, Copy, PartialEq)]
pub enum Pick {
    ByKey,
    ByKeyOrAddress,
    /// Its key, once no provider with a row of its own is set up. Such keys are often there for other programs.
    ByKeyLater,
    /// Its server answers.
    ByProbe,
    Never,
}

/// One provider, as the user has set it up.
#[derive(Clone)]
pub struct Provider {
    pub row: Row,
    /// The adapter's name.
    pub name: String,
    /// One line for a user who has no model yet.
    pub hint: Option<&'static str>,
    pub pick: Pick,
    /// Whether the adapter is meant for any server that speaks its dialect, and not for the row's alone.
    pub is_generic: bool,
    /// The dialect that the user insists on.
    pub dialect: Option<Protocol>,
    pub key: Option<Secret>,
    /// The address that the user has set.
    pub base_url: Option<String>,
    /// The model that the user has set.
    pub model: Option<String>,
    pub max_tokens: Option<u64>,
    pub context_window: Option<u64>,
    pub cache: Cache,
    pub common: CommonConfig,
}

impl Provider {
    pub fn new(row: &Row, key: Option<Secret>, base_url: Option<Address>, common: CommonConfig) -> Self {
        Self {
            row: row.clone(),
            name: row.name.clone(),
            hint: None,
            pick: Pick::ByKey,
            is_generic: false,
            dialect: None,
            key,
            base_url: base_url.map(|address| address.0),
            model: None,
            max_tokens: row.max_tokens,
            context_window: None,
            cache: Cache::Minutes,
            common,
        }
    }

    pub fn meta(&self) -> llm::Adapter {
        let has_address = self.pick == Pick::ByKeyOrAddress && self.base_url.is_some();
        let url = self.address().and_then(|address| Url::parse(address.trim()).ok());
        llm::Adapter {
            configured: self.is_keyed() || has_address,
            hint: self.hint.map(str::to_owned),
            probes: self.pick == Pick::ByProbe,
            origin: url.map(|url| url.origin().ascii_serialization()),
            finds_model: self.row.local,
            key_variable: self.row.key_variables.first().cloned(),
            url_variable: self.row.url_variables.first().cloned(),
            default_url: self.row.base_url.clone(),
        }
    }

    /// Its place in the choice: a key, an address alone, a local server that the user has set up, the key of
    /// one of the other providers, and last a local server that merely answers.
    pub fn priority(&self) -> i32 {
        match self.pick {
            Pick::ByKeyOrAddress if self.base_url.is_some() && !self.is_keyed() => -1,
            Pick::ByProbe if self.model.is_some() || self.base_url.is_some() => -2,
            Pick::ByKeyLater => -3,
            Pick::ByProbe => -4,
            Pick::Never if self.row.local => -5,
            _ => 0,
        }
    }

    fn is_keyed(&self) -> bool {
        !matches!(self.pick, Pick::ByProbe | Pick::Never) && self.has_credentials()
    }

    pub fn has_credentials(&self) -> bool {
        let is_credential = |name: &String| name.eq_ignore_ascii_case("authorization");
        self.own_key().is_some() || self.common.headers.iter().flatten().any(|(name, _)| is_credential(name))
    }

    pub fn own_key(&self) -> Option<&str> {
        trimmed(self.key.as_ref()?)
    }

    pub fn address(&self) -> Option<&str> {
        self.base_url.as_deref().or(self.row.base_url.as_deref())
    }

    /// The provider that serves a route, if that is known. A generic adapter may be pointed at any.
    pub fn server(&self, route: &Route) -> Option<&Row> {
        match route.base_url.as_ref().or(self.base_url.as_ref()) {
            Some(address) if self.is_generic => catalog::row_at(&Url::parse(address.trim()).ok()?),
            _ => Some(&self.row),
        }
    }

    /// The provider whose models a route has. An unknown address that gets the provider's key is taken for a proxy.
    fn catalog_of(&self, route: &Route) -> Option<&Row> {
        let is_proxy = route.base_url.is_none() && self.has_credentials();
        self.server(route).or(is_proxy.then_some(&self.row))
    }

    /// What is known of a model on a route: from the config, or else the catalogue, or else its name.
    pub fn model_info(&self, route: &Route, name: &str) -> ModelInfo {
        let row = self.server(route).unwrap_or(&self.row);
        let listed = catalog::model(&row.name, name).or_else(|| catalog::model_by_name(name));
        let listed = listed.unwrap_or_default();
        let own =
            self.common.models.as_ref().and_then(|models| models.get(name)).cloned().unwrap_or_default();
        let family = Family::of(name);
        ModelInfo {
            name: name.to_owned(),
            context_window: own.context_window.or(listed.context_window).or(family.context_window),
            max_output: own.max_output.or(listed.max_output),
            images: own.images.or(listed.images).or(family.images),
            efforts: own.efforts.or(listed.efforts).or(family.efforts),
            price: own.price.or(listed.price.map(|price| self.cache.priced(price))),
        }
    }

    /// The models that a route is known to have.
    pub fn known_models(&self, route: &Route) -> Vec<ModelInfo> {
        let own: Vec<_> = self.common.models.iter().flatten().map(|(name, _)| name).collect();
        let listed = self.catalog_of(route).into_iter().flat_map(|row| catalog::models_of(&row.name));
        let listed = listed.filter(|model| !own.contains(&&model.name));
        own.iter().map(|name| self.model_info(route, name)).chain(listed).collect()
    }

    /// Fills in what the route leaves open.
    pub fn fill(&self, route: Route) -> Result<Route, Fault> {
        let default = || self.catalog_of(&route)?.default_model.clone();
        let model = route.model.clone().or_else(|| self.model.clone()).or_else(default);
        let Some(model) = model.filter(|model| !model.is_empty()) else {
            return Err(unconfigured(format!(
                "`{0}` needs a model: pass --model NAME, set DSH_MODEL, or type /model {0} NAME",
                route.name
            )));
        };
        let info = self.model_info(&route, &model);
        let effort = match (&route.effort, &info.efforts) {
            (Some(effort), Some(efforts)) => effort::nearest(effort, efforts, &model)?,
            (effort, _) => effort.clone(),
        };
        let default_output = self.max_tokens.map(|tokens| tokens.min(info.max_output.unwrap_or(tokens)));
        Ok(Route {
            max_tokens: route.max_tokens.or(default_output),
            context_window: route.context_window.or(self.context_window).or(info.context_window),
            images: route.images.or(self.common.images).or(info.images),
            price: route.price.or(info.price),
            model: Some(model),
            effort,
            efforts: info.efforts,
            ..route
        })
    }
}
