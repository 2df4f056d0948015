//! Which loop drives a session's turns: the profile's, unless the session or one around it has chosen another.

mod catalog;
mod start;

use std::rc::Rc;

use anyhow::{Context, anyhow};
use dsh_sdk::{Host, Method, Result};
use dsh_services::agents::Loops;
use dsh_services::events::EventData;
use dsh_services::settings::{Choice, SessionSetting};
use dsh_services::turn::{LoopChoice, Turn, TurnResult};

use self::catalog::Catalog;
pub use self::catalog::{ON_DEMAND, OnDemand, Target};
use self::start::Starter;
use crate::agent::Agent;
use crate::log::OpenLog;

/// The loop of one turn.
pub struct Chosen {
    name: String,
    pub target: Target,
}

pub struct LoopChooser {
    host: Host,
    configured: Option<String>,
    setting: SessionSetting<LoopChoice>,
    starter: Starter,
}

impl LoopChooser {
    /// Fails if the config names a loop that there is not.
    pub async fn new(host: &Host, configured: Option<String>) -> Result<Self> {
        if let Some(name) = &configured {
            find(&Catalog::read(host).await?, name)?;
        }
        let setting = SessionSetting::new(host, configured.as_ref());
        Ok(Self { host: host.clone(), configured, setting, starter: Starter::new(host) })
    }

    /// `lineage` is the session and the open ones around it, from the inside out. It is empty for no session.
    pub async fn list(&self, lineage: &[Rc<Agent>]) -> Result<Loops> {
        let catalog = Catalog::read(&self.host).await?;
        let logs: Vec<_> = lineage.iter().map(|agent| &agent.log).collect();
        let name = self.choice(&logs).await?.map(|choice| choice.name);
        let other = name.filter(|name| !matches!(catalog.find(name), Ok(Target::Profile)));
        Ok(Loops { current: other.unwrap_or_else(|| catalog.profile_name()), loops: catalog.list() })
    }

    pub async fn choose(&self, log: &OpenLog, name: String) -> Result<()> {
        let target = find(&Catalog::read(&self.host).await?, &name)?;
        self.starter.start(&target).await.with_context(|| format!("the loop `{name}` cannot start"))?;
        log.push(&LoopChoice { name, inherited: false })?;
        log.flush(false).await
    }

    /// The loop for the turn that is about to begin; none if nobody has chosen one. A choice that comes from the
    /// config or from an `outer` session is logged, so that it holds after a resume without either.
    pub async fn for_turn(&self, log: &OpenLog, outer: &[Rc<Agent>]) -> Result<Option<Chosen>> {
        let logs: Vec<_> = [log].into_iter().chain(outer.iter().map(|agent| &agent.log)).collect();
        let Some(choice) = self.choice(&logs).await? else { return Ok(None) };
        if log.latest(LoopChoice::TYPE)?.and_then(|event| event.read::<LoopChoice>()).as_ref()
            != Some(&choice)
        {
            log.push(&choice)?;
        }
        let catalog = Catalog::read(&self.host).await?;
        let target = catalog.find(&choice.name).map_err(|error| with_remedy(&error, &catalog))?;
        Ok(Some(Chosen { name: choice.name, target }))
    }

    /// Runs the turn of the call's context.
    pub async fn run(&self, chosen: Option<Chosen>) -> Result<TurnResult> {
        let Some(Chosen { name, target }) = chosen else { return Ok(self.host.call(Turn {}).await?) };
        let service = match self.starter.start(&target).await {
            Ok(service) => service,
            Err(error) => {
                let error = error.context(format!("the loop `{name}` cannot start"));
                return Err(with_remedy(&error, &Catalog::read(&self.host).await?));
            }
        };
        Ok(self.host.send::<(), _>(service, 0, Turn::NAME, &Turn {}).reply().await?)
    }

    /// The nearest choice that applies, or else the config's, as the first of `logs` would record it.
    async fn choice(&self, logs: &[&OpenLog]) -> Result<Option<LoopChoice>> {
        for (at, log) in logs.iter().enumerate() {
            // Most sessions have none, and are spared a call.
            if log.latest(LoopChoice::TYPE)?.is_none() {
                continue;
            }
            let is_outermost = at + 1 == logs.len();
            if let Some(Choice { value, applies: true, .. }) = self.setting.choice_of(&log.id).await?
                && (is_outermost || !value.inherited)
            {
                return Ok(Some(LoopChoice { name: value.name, inherited: value.inherited || at > 0 }));
            }
        }
        Ok(self.configured.clone().map(|name| LoopChoice { name, inherited: logs.len() > 1 }))
    }
}

fn find(catalog: &Catalog, name: &str) -> Result<Target> {
    catalog.find(name).map_err(|error| anyhow!("{error}; the loops are {}", catalog.names()))
}

fn with_remedy(error: &anyhow::Error, catalog: &Catalog) -> anyhow::Error {
    anyhow!(
        "{error:#}. Choose another for this session with `/loop NAME` or `--loop NAME`; the loops are {}",
        catalog.names()
    )
}
