//! A session's own choice of route and model, and `/model`.

use anyhow::bail;
use dsh_sdk::Result;
use dsh_services::CallContext;
use dsh_services::events::{Event, EventData};
use dsh_services::llm::{Choose, ModelInfo, Models, Offer, Overrides, Route};
use dsh_services::log::{self, Latest};
use dsh_services::slash::{self, Effect};
use dsh_services::user::Choice;
use serde::{Deserialize, Serialize};

use crate::routes::{Router, plain_name};

pub const USAGE: &str = "[ROUTE] [MODEL]";

/// The word that takes a session's choice back.
pub const DEFAULT: &str = "default";

#[derive(Serialize, Deserialize)]
pub struct Chosen(Overrides);

impl EventData for Chosen {
    const TYPE: &'static str = "model.choice";
}

impl Router {
    /// What the running handler's session has chosen, or else has been using. The config is only for a session
    /// that has done neither.
    pub async fn chosen(&self) -> Result<Overrides> {
        let Some(session) = CallContext::try_current()?.session else { return Ok(Overrides::default()) };
        let latest = Latest { session: session.clone(), kind: Chosen::TYPE.to_owned() };
        let (event, effort) = tokio::join!(self.host.call(latest), self.effort.get());
        let event = event?;
        let mut chosen = event.as_ref().and_then(Event::read).map(|Chosen(it)| it).unwrap_or_default();

        // `--effort` is meant for whichever route the session has, unless that was chosen since the start.
        let started_at = self.host.environment().started_at;
        if chosen.route.is_none() || event.as_ref().is_some_and(|event| event.time < started_at) {
            chosen.effort = self.config.settings.effort.clone().or(chosen.effort);
        }
        chosen.effort = effort?.and_then(|choice| choice.effort).or(chosen.effort);

        if chosen.model.is_none() {
            let used = self.last_used.since(&session, event.map_or(0, |event| event.seq)).await?;
            if chosen.route.is_none() || chosen.route == used.route {
                chosen = chosen.or(used);
            }
        }
        Ok(chosen)
    }

    pub async fn choose(&self, Choose { mut overrides }: Choose) -> Result<Route> {
        if overrides.route.is_none() && overrides != Overrides::default() {
            // The route is logged too, since a model's name would mean nothing to another.
            let present = self.resolve(&overrides).await?;
            overrides = Overrides { route: Some(present.name), model: present.model, ..overrides };
        }
        let route = self.route(&overrides).await?;
        if overrides.route.is_some() {
            // The route's default model may change later.
            overrides.model.clone_from(&route.model);
        }
        log::append_unnested(&self.host, &Chosen(overrides)).await?;
        Ok(route)
    }

    pub async fn command(&self, slash::Run { args }: slash::Run) -> Result<Effect> {
        let offers = self.offers().await?;
        let route_named = |written: &str| {
            let find = |name: &str| offers.iter().find(|offer| offer.route.name == name);
            find(written).or_else(|| find(&plain_name(written))).map(|offer| offer.route.name.clone())
        };
        let (route, model) = match args.split_whitespace().collect::<Vec<_>>()[..] {
            [] => return Ok(table(self.resolve(&Overrides::default()).await, offers).into()),
            [name] if route_named(name).is_some() => (route_named(name), None),
            [DEFAULT] => (None, None),
            [model] => (None, Some(model)),
            [name, model] => (Some(route_named(name).unwrap_or_else(|| name.to_owned())), Some(model)),
            _ => bail!("give a route, a model or both: /model {USAGE}"),
        };
        let overrides = Overrides { route, model: model.map(str::to_owned), ..Overrides::default() };
        let route = self.choose(Choose { overrides }).await?;
        let name = route.model.as_deref().unwrap_or_default();
        let mut text = format!("The model is now {name}, on {}.", route.name);
        if model.is_some() {
            text += &warning_if_unknown(name, &self.known_models(&route.name).await);
        }
        Ok(text.into())
    }

    pub async fn complete(&self, slash::Complete { args }: slash::Complete) -> Result<Vec<Choice>> {
        let offers = self.offers().await?;
        let as_choice = |model: ModelInfo| Choice::new(&model.name, model.summary());
        if let Some((name, _)) = args.trim_start().split_once(' ') {
            let mut choices: Vec<_> = self.known_models(name).await.into_iter().map(as_choice).collect();
            // Other routes through the same adapter may name more.
            let adapter =
                offers.iter().find(|offer| offer.route.name == name).map(|offer| &offer.route.adapter);
            let alike = offers.iter().filter(|offer| Some(&offer.route.adapter) == adapter);
            for model in alike.filter_map(|offer| offer.route.model.as_deref()) {
                if !choices.iter().any(|choice| choice.value == model) {
                    choices.push(Choice::new(model, ""));
                }
            }
            return Ok(choices);
        }
        let (usable, others): (Vec<_>, Vec<_>) = offers.iter().partition(|offer| offer.lacks.is_none());
        let as_route = |offer: &Offer| Choice::new(&offer.route.name, describe(offer));
        let mut choices: Vec<_> = usable.into_iter().map(as_route).collect();
        if let Ok(present) = self.resolve(&Overrides::default()).await {
            choices.extend(self.known_models(&present.name).await.into_iter().map(as_choice));
        }
        choices.extend(others.into_iter().map(as_route));
        choices.push(Choice::new(DEFAULT, "The profile's choice"));
        Ok(choices)
    }

    async fn known_models(&self, route: &str) -> Vec<ModelInfo> {
        self.models(Models { route: route.to_owned(), ask: false }).await.unwrap_or_default()
    }
}

/// The name is still used, since the provider may have a model that is newer than the catalogue.
fn warning_if_unknown(name: &str, known: &[ModelInfo]) -> String {
    if known.iter().any(|model| model.name == name) {
        return String::new();
    }
    let likeness = |model: &&ModelInfo| strsim::normalized_damerau_levenshtein(name, &model.name);
    let nearest = known.iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
    let hint = match nearest.filter(|model| likeness(model) > 0.7) {
        Some(model) => format!("Did you mean {}?", model.name),
        None => "`dsh models --ask` lists those that the server has.".to_owned(),
    };
    format!("\nWarning: dsh does not know that model. {hint}")
}

fn describe(Offer { route, lacks }: &Offer) -> String {
    if let Some(lacks) = lacks {
        return format!("({})", lacks.trim_start_matches(&format!("`{}` ", route.name)));
    }
    let mut facts = Vec::from_iter(route.model.clone());
    if route.adapter != route.name {
        facts.push(format!("through {}", route.adapter));
    }
    if let Some(tokens) = route.context_window {
        facts.push(format!("{tokens} tokens"));
    }
    if route.images == Some(false) {
        facts.push("text only".to_owned());
    }
    facts.join(", ")
}

fn table(present: Result<Route>, offers: Vec<Offer>) -> String {
    let width = offers.iter().map(|offer| offer.route.name.len()).max().unwrap_or(0);
    let line = |offer: Offer| {
        let (mark, offer) = match &present {
            Ok(route) if route.name == offer.route.name => ('*', Offer { route: route.clone(), lacks: None }),
            _ => (' ', offer),
        };
        format!("{mark} {:width$}  {}\n", offer.route.name, describe(&offer))
    };
    let lines: String = offers.into_iter().map(line).collect();
    lines + &present.map_or_else(|error| format!("{error:#}"), |_| format!("To change: /model {USAGE}"))
}
