//! The profile's routes, and how its settings and a request's overrides rank.

use std::collections::BTreeMap;

use dsh_sdk::config::{Address, InputFile, Secret, SecretVariable};
use dsh_services::llm::{Access, Overrides, Route};
use dsh_services::price::Price;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

const SHELL: [&str; 2] = if cfg!(windows) { ["cmd", "/C"] } else { ["/bin/sh", "-c"] };

#[derive(Default, Deserialize, JsonSchema)]
pub struct Config {
    /// The adapter or route to use; by default, the first adapter that is set up.
    pub adapter: Option<String>,
    #[serde(flatten)]
    pub settings: Settings,
    /// The route or adapter that takes over a turn when retries or the quota are spent.
    pub fallback: Option<String>,
    /// Whether it also takes a conversation that must be compacted, for good, to fit its smaller window.
    #[serde(default)]
    pub fallback_may_compact: bool,
    /// Named endpoints, which `--adapter` can choose.
    #[serde(default)]
    pub routes: BTreeMap<String, RouteConfig>,
}

#[derive(Deserialize, JsonSchema)]
pub struct RouteConfig {
    /// The adapter that speaks to it.
    adapter: String,
    /// Its address. With this set, the adapter's own key and headers are not sent.
    base_url: Option<Address>,
    /// The variable that holds its key.
    key_variable: Option<SecretVariable>,
    #[serde(flatten)]
    settings: Settings,
    /// The most tokens that its model takes, input and output together.
    context_window: Option<u64>,
    /// Whether its model takes images.
    images: Option<bool>,
}

// The keys that both `llm` and a route have.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Settings {
    /// The model; by default, that of the route or the adapter.
    pub model: Option<String>,
    /// The most tokens in one reply.
    max_tokens: Option<u64>,
    /// How hard the model thinks: off, minimal, low, medium, high, xhigh or max.
    pub effort: Option<String>,
    /// How freely the model picks its tokens. If the model refuses this or `top_p`, dsh leaves it out and warns.
    #[schemars(range(min = 0))]
    temperature: Option<f64>,
    /// The share of the likeliest tokens that the model picks from.
    #[schemars(range(min = 0, max = 1))]
    top_p: Option<f64>,
    /// The seed of the sampling, where the provider has one. Elsewhere dsh leaves it out and warns.
    seed: Option<i64>,
    /// Fields that are merged into each request's body, object by object, over dsh's own.
    #[schemars(extend("x-tied-to" = ["adapter"]))]
    extra_body: Option<Map<String, Value>>,
    /// Headers for each request. Their values are secrets.
    #[schemars(extend("x-tied-to" = ["adapter"]))]
    headers: Option<BTreeMap<String, Secret>>,
    /// A shell command, or a program and its arguments, whose first line of output is the key. It runs outside the
    /// sandbox, in your config folder.
    #[schemars(extend("x-tied-to" = ["adapter"]))]
    key_command: Option<CommandLine>,
    /// What the model costs, in dollars a million tokens. It beats what the provider reports, which beats the
    /// catalogue. Beside a `model`, it is for that model alone.
    #[schemars(extend("x-tied-to" = ["adapter", "model"]))]
    price: Option<Price>,
    /// A PEM file of certificate authorities to trust, beside the system's.
    ca_file: Option<InputFile>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum CommandLine {
    Shell(String),
    Program(Vec<String>),
}

impl Settings {
    fn overrides(&self) -> Overrides {
        Overrides {
            route: None,
            model: self.model.clone(),
            max_tokens: self.max_tokens,
            effort: self.effort.clone(),
            temperature: self.temperature,
            top_p: self.top_p,
            seed: self.seed,
            extra_body: self.extra_body.clone().unwrap_or_default(),
        }
    }

    /// Puts these over what `access` has.
    fn apply_to(&self, access: &mut Access) {
        for (name, value) in self.headers.iter().flatten() {
            access.headers.insert(name.to_ascii_lowercase(), value.0.clone());
        }
        match &self.key_command {
            Some(CommandLine::Shell(line)) => {
                access.key_command = [SHELL[0], SHELL[1], line].map(str::to_owned).into()
            }
            Some(CommandLine::Program(words)) => access.key_command = words.clone(),
            None => {}
        }
        if let Some(file) = &self.ca_file {
            access.ca_file = Some(file.0.clone());
        }
    }
}

impl Config {
    /// The settings for the route or adapter `name`, the weakest first. Those of `llm` itself were made for the
    /// usual route: its model would mean nothing to another, and its secrets must not go there.
    fn settings_of(&self, name: &str, first_configured: Option<&str>) -> impl Iterator<Item = &Settings> {
        let is_usual = self.adapter.as_deref().or(first_configured) == Some(name);
        let of_route = self.routes.get(name).map(|route| &route.settings);
        of_route.into_iter().chain(is_usual.then_some(&self.settings))
    }

    /// The route of a request, given the first adapter that is set up.
    pub fn route(&self, overrides: &Overrides, first_configured: Option<&str>) -> Option<Route> {
        let name = overrides.route.as_deref().or(self.adapter.as_deref()).or(first_configured)?;
        let layers = self.settings_of(name, first_configured);
        let configured = layers.fold(Overrides::default(), |weaker, layer| layer.overrides().or(weaker));
        let Overrides { route: _, model, max_tokens, effort, temperature, top_p, seed, extra_body } =
            overrides.clone().or(configured);
        let mut route =
            Route { model, max_tokens, effort, temperature, top_p, seed, extra_body, ..bare(name) };
        route.price = self.price(&route, first_configured);
        if let Some(named) = self.routes.get(name) {
            route.adapter = named.adapter.clone();
            route.base_url = named.base_url.as_ref().map(|address| address.0.clone());
            route.key_variable = named.key_variable.as_ref().map(|variable| variable.0.clone());
            route.context_window = named.context_window;
            route.images = named.images;
        }
        Some(route)
    }

    /// The price that the user has set. One that stands beside a model is for that model alone.
    pub fn price(&self, route: &Route, first_configured: Option<&str>) -> Option<Price> {
        let mut model = None;
        let mut price = None;
        for layer in self.settings_of(&route.name, first_configured) {
            model = layer.model.as_ref().or(model);
            if layer.price.is_some() && (model.is_none() || model == route.model.as_ref()) {
                price = layer.price.as_ref();
            }
        }
        price.cloned()
    }

    /// How the server of the route or adapter `name` is reached.
    pub fn access(&self, name: &str, first_configured: Option<&str>) -> Access {
        // A company's authority stands before every server, and is no secret.
        let ca_file = self.settings.ca_file.as_ref().map(|file| file.0.clone());
        let mut access = Access { ca_file, ..Access::default() };
        self.settings_of(name, first_configured).for_each(|layer| layer.apply_to(&mut access));
        access
    }
}

fn bare(adapter: &str) -> Route {
    Route { name: adapter.to_owned(), adapter: adapter.to_owned(), ..Route::default() }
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
