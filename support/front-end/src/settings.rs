//! What a user can set for a session, as front ends with pickers or parameters read and change it.

use anyhow::Context;
use dsh_sdk::{Client, Fault, Result};
use dsh_services::llm::{self, Overrides};
use dsh_services::modes::{self, Mode};
use dsh_services::{CallContext, agents, approval, archive, plan, slash};
use serde::{Deserialize, Serialize};

/// A session's settings. In a change, those that are absent stay as they are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Its mode.
    pub mode: Option<String>,
    /// The name of its loop.
    #[serde(rename = "loop")]
    pub loop_name: Option<String>,
    /// Whether it is in plan mode.
    pub plan: Option<bool>,
    /// Its route or adapter.
    pub route: Option<String>,
    /// Its model.
    pub model: Option<String>,
    /// How hard its model thinks. In a change, `default` takes the session's own choice back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// The preset of its permissions.
    pub permissions: Option<String>,
}

impl Settings {
    /// The settings of the session in the call's context, or with none there, those that a new session would get.
    /// The title is left out, and so is a setting whose plugin is absent or fails.
    pub async fn current(client: &Client) -> Self {
        let route = client.call(llm::Resolve::default()).await.ok();
        let presets = client.call(approval::Presets {}).await.unwrap_or_default();
        Self {
            title: None,
            mode: client.call(modes::Current {}).await.ok().map(|Mode { name, .. }| name),
            loop_name: client.call(agents::ListLoops {}).await.ok().map(|loops| loops.current),
            plan: client.call(plan::Current {}).await.ok().map(|planning| planning.on),
            model: route.as_ref().and_then(|route| route.model.clone()),
            effort: route.as_ref().and_then(|route| route.effort.clone()),
            route: route.map(|route| route.name),
            permissions: presets.into_iter().find(|preset| preset.current).map(|preset| preset.name),
        }
    }

    /// Changes the running handler's session, as the user has asked. It stops at the first that is refused.
    pub async fn apply(self, client: &Client) -> Result<()> {
        let Self { title, mode, loop_name, plan, route, model, effort, permissions } = self;
        if let Some(name) = permissions {
            client.call(approval::Choose { name }).await?;
        }
        if let Some(on) = plan {
            match client.call(plan::Choose { on }).await {
                Err(fault) if !on && fault.code == Fault::UNAVAILABLE => {}
                chosen => chosen?,
            }
        }
        if let Some(name) = mode {
            client.call(modes::Choose { name }).await?;
        }
        if let Some(name) = loop_name {
            client.call(agents::ChooseLoop { name }).await?;
        }
        if route.is_some() || model.is_some() {
            client
                .call(llm::Choose { overrides: Overrides { route, model, ..Overrides::default() } })
                .await?;
        }
        if let Some(effort) = effort {
            choose_effort(client, effort).await?;
        }
        match title {
            Some(title) => archive::rename(client, &title).await,
            None => Ok(()),
        }
    }
}

/// It goes through `/effort`, which checks the word, and whose choice outlasts a change of the model.
async fn choose_effort(client: &Client, effort: String) -> Result<()> {
    let commands = crate::slash::list(client, CallContext::current().session.as_deref()).await?;
    let command = commands.iter().find(|command| command.name == "effort");
    command.context("no plugin sets the effort")?.call(slash::Run { args: effort }).await?;
    Ok(())
}
