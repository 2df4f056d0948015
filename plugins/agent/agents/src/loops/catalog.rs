//! The loops that a session can choose, by name.
//!
//! A name comes from a log, which anyone can write. So it is only ever compared with what the host lists: the
//! profile's rows, and the bundled plugins.

use anyhow::{Context, ensure};
use dsh_sdk::control::{Provider, Providers, ProvidingRow};
use dsh_sdk::{Client, Result, Service};
use dsh_services::agents::LoopInfo;
use dsh_services::turn::Loop;

/// What the ids of the rows begin with that are mounted for a choice.
pub const ON_DEMAND: &str = "on-demand-";

/// Where a name leads.
pub enum Target {
    /// To the loop of the profile.
    Profile,
    /// To a row that runs beside that one.
    Row(ProvidingRow),
    Bundled(OnDemand),
}

/// A bundled loop that has no row in the profile, and the row that it gets.
pub struct OnDemand {
    pub plugin: String,
    pub version: String,
    pub row: ProvidingRow,
    /// The id of the profile's row, whose config it shares.
    pub config_of: Option<String>,
}

pub struct Catalog {
    providers: Vec<Provider>,
}

impl Catalog {
    /// The reply is cached until a row changes.
    pub async fn read(client: &Client) -> Result<Self> {
        let providers = client.call(Providers { service: Loop::NAME.to_owned() }).await?;
        Ok(Self { providers })
    }

    /// A row's id comes first, so a row can give a bundled loop other settings under the same name.
    pub fn find(&self, name: &str) -> Result<Target> {
        if let Some((_, row)) = self.beside().find(|(_, row)| row.id == name) {
            ensure!(row.can_run, "the row of the loop `{name}` is disabled or has failed");
            return Ok(Target::Row(row.clone()));
        }
        if self.profile().is_some_and(|(provider, row)| provider.plugin == name || row.id == name) {
            return Ok(Target::Profile);
        }
        let bundled = self.bundled().find(|provider| provider.plugin == name);
        let bundled = bundled.with_context(|| format!("there is no loop {name:?}"))?;
        Ok(Target::Bundled(self.on_demand(bundled)))
    }

    /// The profile's loop first.
    pub fn list(&self) -> Vec<LoopInfo> {
        let profile = self.profile().map(|(provider, _)| (self.profile_name(), provider));
        let beside = self.beside().map(|(provider, row)| (row.id.clone(), provider));
        let bundled = self.bundled().map(|provider| (provider.plugin.clone(), provider));
        let mut loops: Vec<LoopInfo> = Vec::new();
        for (name, provider) in profile.into_iter().chain(beside).chain(bundled) {
            if self.find(&name).is_ok() && loops.iter().all(|listed| listed.name != name) {
                loops.push(LoopInfo { name, description: provider.description.clone() });
            }
        }
        loops
    }

    /// The names, for a message.
    pub fn names(&self) -> String {
        self.list().into_iter().map(|info| info.name).collect::<Vec<_>>().join(", ")
    }

    /// What the profile's loop is listed as: its plugin, unless another row has that name.
    pub fn profile_name(&self) -> String {
        match self.profile() {
            Some((provider, row)) if self.beside().any(|(_, other)| other.id == provider.plugin) => {
                row.id.clone()
            }
            Some((provider, _)) => provider.plugin.clone(),
            None => String::new(),
        }
    }

    /// Whether the row is in force already, with these settings.
    pub fn has(&self, wanted: &ProvidingRow) -> bool {
        self.rows().any(|(_, row)| row.id == wanted.id && row.can_run && row.config == wanted.config)
    }

    /// It gets each key of the profile's loop that it knows, so that a choice lifts no limit.
    fn on_demand(&self, provider: &Provider) -> OnDemand {
        let profile = self.profile().map(|(_, row)| row);
        let mut config = profile.map(|row| row.config.clone()).unwrap_or_default();
        config.retain(|key, _| provider.keys.contains(key));
        let id = format!("{ON_DEMAND}{}", provider.plugin);
        OnDemand {
            plugin: provider.plugin.clone(),
            version: provider.version.clone(),
            row: ProvidingRow { service: format!("{id}/{}", Loop::NAME), id, can_run: true, config },
            config_of: profile.map(|row| row.id.clone()),
        }
    }

    fn rows(&self) -> impl Iterator<Item = (&Provider, &ProvidingRow)> {
        self.providers.iter().filter_map(|provider| Some((provider, provider.row.as_ref()?)))
    }

    fn profile(&self) -> Option<(&Provider, &ProvidingRow)> {
        self.rows().filter(|(_, row)| row.service == Loop::NAME).min_by_key(|(_, row)| !row.can_run)
    }

    /// The user's rows with a prefix.
    fn beside(&self) -> impl Iterator<Item = (&Provider, &ProvidingRow)> {
        self.rows().filter(|(_, row)| row.service != Loop::NAME && !row.id.starts_with(ON_DEMAND))
    }

    fn bundled(&self) -> impl Iterator<Item = &Provider> {
        self.providers.iter().filter(|provider| provider.row.is_none())
    }
}
