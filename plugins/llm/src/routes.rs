//! From the profile and a request's overrides to a route and its adapter.

use std::collections::BTreeMap;

use dsh_sdk::config::{Address, SecretVariable};
use dsh_sdk::{Entry, Fault, Host, Result};
use dsh_services::Roster;
use dsh_services::llm::{Adapters, Check, Overrides, Route, UNCONFIGURED};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::hooks::Hooks;

#[derive(Default, Deserialize, JsonSchema)]
pub struct Config {
    /// The adapter or route to use; by default, the first adapter that is set up.
    adapter: Option<String>,
    /// The model; by default, that of the route or the adapter.
    model: Option<String>,
    /// The most tokens in one reply.
    max_tokens: Option<u64>,
    /// How hard the model thinks, in its provider's words, or `off`.
    effort: Option<String>,
    /// Named endpoints, which `--adapter` can choose.
    #[serde(default)]
    routes: BTreeMap<String, RouteConfig>,
}

#[derive(Deserialize, JsonSchema)]
struct RouteConfig {
    /// The adapter that speaks to it.
    adapter: String,
    /// Its address. With this set, the adapter's own key is not sent.
    base_url: Option<Address>,
    /// The variable that holds its key.
    key_variable: Option<SecretVariable>,
    /// Its model.
    model: Option<String>,
    /// The most tokens in one reply.
    max_tokens: Option<u64>,
    /// How hard the model thinks, in its provider's words, or `off`.
    effort: Option<String>,
    /// The most tokens that its model takes, input and output together.
    context_window: Option<u64>,
}

impl Config {
    /// The route that is called `name`, or else the bare adapter of that name.
    fn named(&self, name: &str) -> Route {
        let Some(route) = self.routes.get(name) else { return bare(name) };
        Route {
            name: name.to_owned(),
            adapter: route.adapter.clone(),
            model: route.model.clone(),
            base_url: route.base_url.as_ref().map(|address| address.0.clone()),
            key_variable: route.key_variable.as_ref().map(|variable| variable.0.clone()),
            max_tokens: route.max_tokens,
            effort: route.effort.clone(),
            context_window: route.context_window,
        }
    }

    /// The route of a request, given the first adapter that is set up.
    fn route(&self, overrides: &Overrides, first_configured: Option<&str>) -> Option<Route> {
        let usual = self.adapter.as_deref().or(first_configured);
        let name = overrides.route.as_deref().or(usual)?;
        let mut route = self.named(name);
        // The profile's model was chosen for the profile's route, and would mean nothing to another.
        if Some(name) == usual {
            route.model = self.model.clone().or(route.model);
            route.max_tokens = self.max_tokens.or(route.max_tokens);
            route.effort = self.effort.clone().or(route.effort);
        }
        route.model = overrides.model.clone().or(route.model);
        route.max_tokens = overrides.max_tokens.or(route.max_tokens);
        route.effort = overrides.effort.clone().or(route.effort);
        Some(route)
    }
}

fn bare(adapter: &str) -> Route {
    Route { name: adapter.to_owned(), adapter: adapter.to_owned(), ..Route::default() }
}

/// The state of the `llm` service.
pub struct Router {
    pub host: Host,
    pub hooks: Hooks,
    config: Config,
    adapters: Roster<Adapters>,
}

impl Router {
    pub fn new(host: Host, config: Config) -> Self {
        Self { hooks: Hooks::new(&host), adapters: Roster::new(&host), host, config }
    }

    /// The route of a request, completed by its adapter. Nobody is contacted.
    pub async fn resolve(&self, overrides: &Overrides) -> Result<Route> {
        match self.resolve_once(overrides).await {
            // The adapter went between the listing and the check.
            Err(fault) if fault.is_absence() => Ok(self.resolve_once(overrides).await?),
            route => Ok(route?),
        }
    }

    /// The adapter that has this name now.
    pub async fn adapter(&self, name: &str) -> Result<Entry<Adapters>, Fault> {
        let found = self.adapters.list().await?.into_iter().find(|adapter| adapter.name == name);
        found.ok_or_else(|| Fault::new(Fault::UNAVAILABLE, "it is no longer loaded"))
    }

    async fn resolve_once(&self, overrides: &Overrides) -> Result<Route, Fault> {
        let adapters = self.adapters.list().await?;
        let first_configured = adapters.iter().find(|adapter| adapter.meta.configured);
        let route = self.config.route(overrides, first_configured.map(|adapter| adapter.name.as_str()));
        let route = route.ok_or_else(|| Fault::new(UNCONFIGURED, self.first_steps(&adapters)))?;
        let adapter = adapters.iter().find(|adapter| adapter.name == route.adapter);
        let adapter = adapter.ok_or_else(|| Fault::new(UNCONFIGURED, self.unknown(&route, &adapters)))?;
        adapter.call(Check { route }).await
    }

    fn first_steps(&self, adapters: &[Entry<Adapters>]) -> String {
        let mut ways: Vec<_> = adapters.iter().filter_map(|adapter| adapter.meta.hint.clone()).collect();
        if !self.config.routes.is_empty() {
            ways.push(format!(
                "One of your routes: pass --adapter with {}",
                names(self.config.routes.keys())
            ));
        }
        if ways.is_empty() {
            return "no model adapter is loaded. Add one to the profile, such as `llm-deepseek`".to_owned();
        }
        format!("no model is set up yet. Any one of these gets you going:\n  - {}", ways.join("\n  - "))
    }

    fn unknown(&self, route: &Route, adapters: &[Entry<Adapters>]) -> String {
        let Route { name, adapter, .. } = route;
        let loaded = names(adapters.iter().map(|adapter| &adapter.name));
        if self.config.routes.contains_key(name) {
            return format!(
                "the route `{name}` needs the adapter `{adapter}`, which is not loaded. Adapters: {loaded}"
            );
        }
        let routes = names(self.config.routes.keys());
        format!("there is no adapter or route `{name}`. Adapters: {loaded}. Routes: {routes}")
    }
}

fn names<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let names: Vec<_> = names.map(String::as_str).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn config() -> Config {
        let routes = json!({
            "local": { "adapter": "openai", "model": "small", "max_tokens": 7 },
            "spare": { "adapter": "openai", "model": "other" },
        });
        serde_json::from_value(json!({ "adapter": "local", "model": "big", "routes": routes })).unwrap()
    }

    #[test]
    fn overrides_beat_the_profile_which_beats_the_route() {
        let route = config().route(&Overrides::default(), Some("deepseek")).unwrap();
        assert_eq!(
            (&*route.adapter, route.model.as_deref(), route.max_tokens),
            ("openai", Some("big"), Some(7))
        );

        let overrides = Overrides { model: Some("huge".into()), max_tokens: Some(9), ..Overrides::default() };
        let route = config().route(&overrides, None).unwrap();
        assert_eq!((route.model.as_deref(), route.max_tokens), (Some("huge"), Some(9)));
    }

    #[test]
    fn another_route_keeps_its_own_model() {
        let overrides = Overrides { route: Some("spare".into()), ..Overrides::default() };
        assert_eq!(config().route(&overrides, None).unwrap().model.as_deref(), Some("other"));
    }

    #[test]
    fn with_no_choice_the_first_adapter_that_is_set_up_is_used() {
        assert_eq!(Config::default().route(&Overrides::default(), Some("deepseek")), Some(bare("deepseek")));
        assert_eq!(Config::default().route(&Overrides::default(), None), None);
    }
}
