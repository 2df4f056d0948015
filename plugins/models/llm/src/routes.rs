//! From the profile and a request's overrides to a route and its adapter.

use std::cell::RefCell;
use std::collections::HashMap;

use dsh_sdk::{Entry, Fault, Host, Result};
use dsh_services::Roster;
use dsh_services::llm::{
    Access, Adapters, Check, ListModels, ModelInfo, Models, Offer, Overrides, Probe, Route, UNCONFIGURED,
};
use dsh_services::settings::SessionSetting;

use crate::advice;
use crate::config::Config;
use crate::effort::ChosenEffort;
use crate::fallback::Fallback;
use crate::hooks::Hooks;
use crate::last_used::LastUsed;

/// The state of the `llm` service.
pub struct Router {
    pub host: Host,
    pub hooks: Hooks,
    pub config: Config,
    pub fallback: Fallback,
    pub last_used: LastUsed,
    pub effort: SessionSetting<ChosenEffort>,
    adapters: Roster<Adapters>,
    probes: RefCell<HashMap<ProbeKey, Probed>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ProbeKey {
    /// The id of the adapter's entry.
    adapter: u64,
    route: String,
}

/// What came of asking an adapter's server for a model.
#[derive(Clone)]
enum Probed {
    Found(String),
    /// It had none, and a later adapter was picked.
    PassedOver,
}

impl Router {
    pub fn new(host: Host, config: Config) -> Self {
        Self {
            hooks: Hooks::new(&host),
            fallback: Fallback::new(&host),
            last_used: LastUsed::new(&host),
            effort: SessionSetting::new(&host, config.settings.effort.as_ref()),
            adapters: Roster::new(&host),
            probes: RefCell::default(),
            host,
            config,
        }
    }

    /// The route of a request in the running handler's session, completed by its adapter.
    pub async fn resolve(&self, overrides: &Overrides) -> Result<Route> {
        if let Some(overrides) = self.fallback.in_force(self, overrides).await {
            return Ok(self.route(&overrides).await?);
        }
        // The listing is needed next, and at the first request neither is cached.
        let (chosen, _) = tokio::join!(self.chosen(), self.adapters.prime());
        let chosen = chosen?;
        if overrides.route.is_some() && overrides.route != chosen.route {
            return Ok(self.route(overrides).await?);
        }
        let merged = overrides.clone().or(chosen);
        let Some(name) = &merged.route else { return Ok(self.route(&merged).await?) };
        self.learn_whether_usual(name).await;
        Ok(self.route(&merged).await.map_err(|fault| {
            let advice = "This session keeps its model until you change it, with /model or --adapter";
            Fault::new(&fault.code, format!("{fault}. {advice}"))
        })?)
    }

    /// The settings of `llm` are for the usual route. Whether a local server is that, only a probe tells.
    async fn learn_whether_usual(&self, name: &str) {
        let Ok(adapters) = self.adapters.list().await else { return };
        let is_unprobed =
            |it: &Entry<Adapters>| it.name == name && it.meta.probes && self.found(it, name).is_none();
        if self.config.adapter.is_none() && adapters.iter().any(is_unprobed) {
            let _ = self.pick(&Overrides::default(), &adapters).await;
        }
    }

    /// The same, whatever the session has chosen.
    pub async fn route(&self, overrides: &Overrides) -> Result<Route, Fault> {
        match self.route_once(overrides).await {
            // The adapter went between the listing and the check.
            Err(fault) if fault.is_absence() => self.route_once(overrides).await,
            route => route,
        }
    }

    /// The adapter that has this name now.
    pub async fn adapter(&self, name: &str) -> Result<Entry<Adapters>, Fault> {
        let found = self.adapters.list().await?.into_iter().find(|adapter| adapter.name == name);
        found.ok_or_else(|| Fault::new(Fault::UNAVAILABLE, "it is no longer loaded"))
    }

    /// How the route's server is reached.
    pub async fn access(&self, route: &Route) -> Result<Access, Fault> {
        Ok(self.config.access(&route.name, self.usual(&self.adapters.list().await?)))
    }

    /// Whether the user has set the route's price, which then beats what the provider reports.
    pub async fn has_own_price(&self, route: &Route) -> bool {
        let adapters = self.adapters.list().await.unwrap_or_default();
        self.config.price(route, self.usual(&adapters)).is_some()
    }

    /// A route's models: those that its adapter lists, and its own.
    pub async fn models(&self, Models { route: name, ask }: Models) -> Result<Vec<ModelInfo>> {
        let adapters = self.adapters.list().await?;
        let overrides = Overrides { route: Some(name), ..Overrides::default() };
        let route = self.configured(&overrides, &adapters);
        let adapter = self.adapter_of(&route, &adapters)?;
        let access = self.access(&route).await?;
        let mut models = match adapter.call(ListModels { route: route.clone(), access, ask }).await {
            Err(fault) if fault.code == Fault::UNKNOWN_METHOD => Vec::new(),
            listed => listed?,
        };
        if let Ok(Route { model: Some(name), context_window, images, efforts, price, .. }) =
            self.check(adapter, route).await
        {
            let own = ModelInfo { name, context_window, images, efforts, price, max_output: None };
            let is_servers_list = ask && !models.is_empty();
            match models.iter_mut().find(|model| model.name == own.name) {
                Some(listed) => {
                    let context_window = own.context_window.or(listed.context_window);
                    *listed = ModelInfo { max_output: listed.max_output, context_window, ..own };
                }
                None if is_servers_list => {}
                None => models.insert(0, own),
            }
        }
        Ok(models)
    }

    /// All that can be chosen. Nobody is probed.
    pub async fn offers(&self) -> Result<Vec<Offer>> {
        let adapters = self.adapters.list().await?;
        let mut bare: Vec<_> = adapters.iter().map(|adapter| &adapter.name).collect();
        bare.retain(|name| !self.config.routes.contains_key(*name));
        bare.sort();
        let mut offers = Vec::new();
        for name in self.config.routes.keys().chain(bare) {
            offers.push(self.offer(name, &adapters).await);
        }
        Ok(offers)
    }

    /// One of the [`offers`](Self::offers). No other adapter is called for it.
    pub async fn offer_named(&self, name: &str) -> Option<Offer> {
        let adapters = self.adapters.list().await.ok()?;
        if !self.config.routes.contains_key(name) && !adapters.iter().any(|adapter| adapter.name == name) {
            return None;
        }
        Some(self.offer(name, &adapters).await)
    }

    async fn offer(&self, name: &str, adapters: &[Entry<Adapters>]) -> Offer {
        let overrides = Overrides { route: Some(name.to_owned()), ..Overrides::default() };
        let route = self.configured(&overrides, adapters);
        let checked = async { self.check(self.adapter_of(&route, adapters)?, route.clone()).await };
        match checked.await {
            Ok(route) => Offer { route, lacks: None },
            Err(fault) => Offer { route, lacks: Some(fault.message) },
        }
    }

    async fn route_once(&self, overrides: &Overrides) -> Result<Route, Fault> {
        let adapters = self.adapters.list().await?;
        let is_chosen = overrides.route.is_some() || self.config.adapter.is_some();
        if !is_chosen {
            return Ok(Route { automatic: true, ..self.pick(overrides, &adapters).await? });
        }
        let route = self.configured(overrides, &adapters);
        let adapter = self.adapter_of(&route, &adapters)?;
        let can_find_model = adapter.meta.probes || adapter.meta.finds_model;
        match self.check(adapter, route.clone()).await {
            Err(fault) if fault.code == UNCONFIGURED && can_find_model && route.model.is_none() => {
                self.probe(adapter, route).await
            }
            checked => checked,
        }
    }

    /// The route as the profile has it, before its adapter has filled it in.
    fn configured(&self, overrides: &Overrides, adapters: &[Entry<Adapters>]) -> Route {
        let mut route = self.config.route(overrides, self.usual(adapters)).unwrap_or_default();
        if !adapters.iter().any(|adapter| adapter.name == route.adapter) {
            let plain = plain_name(&route.adapter);
            if adapters.iter().any(|adapter| adapter.name == plain) {
                route.adapter = plain;
            }
        }
        route
    }

    /// With nothing chosen: the first adapter that is set up, or whose server answers.
    async fn pick(&self, overrides: &Overrides, adapters: &[Entry<Adapters>]) -> Result<Route, Fault> {
        let mut unanswered = Vec::new();
        let mut reasons = String::new();
        for candidate in adapters.iter().filter(|adapter| adapter.meta.configured || adapter.meta.probes) {
            let route = self.config.route(overrides, Some(&candidate.name)).unwrap_or_default();
            let key = ProbeKey { adapter: candidate.id, route: route.name.clone() };
            let adapter = self.adapter_of(&route, adapters)?;
            let probed = self.probes.borrow().get(&key).cloned();
            if !adapter.meta.probes || adapter.meta.configured || matches!(probed, Some(Probed::Found(_))) {
                // The conversation stays here, even if one of those answers later.
                self.probes.borrow_mut().extend(unanswered.into_iter().map(|key| (key, Probed::PassedOver)));
                return self.check(adapter, route).await;
            }
            if probed.is_none() {
                match self.probe(adapter, route).await {
                    Ok(route) => return Ok(route),
                    Err(fault) => {
                        unanswered.push(key);
                        reasons += &format!(" ({})", fault.message);
                    }
                }
            }
        }
        Err(Fault::new(UNCONFIGURED, advice::how_to_set_up(self, adapters, &reasons)))
    }

    /// The adapter that `pick` gives, as far as that is known without a probe.
    fn usual<'a>(&self, adapters: &'a [Entry<Adapters>]) -> Option<&'a str> {
        let is_picked = |adapter: &&Entry<Adapters>| {
            adapter.meta.configured || self.found(adapter, &adapter.name).is_some()
        };
        adapters.iter().find(is_picked).map(|adapter| adapter.name.as_str())
    }

    /// The model that a probe has found.
    fn found(&self, adapter: &Entry<Adapters>, route: &str) -> Option<String> {
        match self.probes.borrow().get(&ProbeKey { adapter: adapter.id, route: route.to_owned() }) {
            Some(Probed::Found(model)) => Some(model.clone()),
            _ => None,
        }
    }

    async fn check(&self, adapter: &Entry<Adapters>, route: Route) -> Result<Route, Fault> {
        let model = route.model.clone().or_else(|| self.found(adapter, &route.name));
        let Access { headers, key_command, .. } = self.access(&route).await?;
        let has_credentials = !headers.is_empty() || !key_command.is_empty();
        adapter.call(Check { route: Route { model, ..route }, has_credentials }).await
    }

    async fn probe(&self, adapter: &Entry<Adapters>, route: Route) -> Result<Route, Fault> {
        let access = self.access(&route).await?;
        let route = adapter.call(Probe { route, access }).await?;
        let probed = route.model.clone().map_or(Probed::PassedOver, Probed::Found);
        self.probes.borrow_mut().insert(ProbeKey { adapter: adapter.id, route: route.name.clone() }, probed);
        Ok(route)
    }

    fn adapter_of<'a>(
        &self,
        route: &Route,
        all: &'a [Entry<Adapters>],
    ) -> Result<&'a Entry<Adapters>, Fault> {
        let adapter = all.iter().find(|adapter| adapter.name == route.adapter);
        adapter.ok_or_else(|| Fault::new(UNCONFIGURED, advice::unknown_route(self, route, all)))
    }
}

/// An adapter's name, from one such as `llama.cpp` or `lm-studio`. People write them as the products do.
pub fn plain_name(written: &str) -> String {
    written.to_lowercase().replace(['.', '-', '_', ' '], "")
}
