//! Checking that nothing from outside an arm replaces what the arm has chosen.
//!
//! An arm's keys win over flags and variables. But some things can be chosen by two keys, of which one counts. If a
//! flag sets that one, arms that differ in the other would all be the same.

use anyhow::{Result, ensure};
use dsh_sdk::control::{Dump, Inspect, RowStatus, State};
use dsh_sdk::{Host, Service};
use dsh_services::agents::{Agents, ListLoops};
use dsh_services::llm::{Llm, Route};
use dsh_services::turn::Loop;
use serde_json::Value;

/// The config with and without the arm, as [`Dump`] gives it.
struct Configs<'a> {
    with_arm: Value,
    without_arm: &'a Value,
    rows: Vec<RowStatus>,
}

pub async fn ensure_kept(host: &Host, route: Option<&Route>, without_arm: &Value) -> Result<()> {
    let rows = host.call(Inspect {}).await?.rows;
    let configs = Configs { with_arm: host.call(Dump {}).await?, without_arm, rows };
    configs.ensure_own_loop(host).await?;
    route.map_or(Ok(()), |route| configs.ensure_own_route(route))
}

impl Configs<'_> {
    async fn ensure_own_loop(&self, host: &Host) -> Result<()> {
        let Some(own) = self.set_by_arm(Loop::NAME, &["use"]) else { return Ok(()) };
        let Some(other) = self.set_elsewhere(Agents::NAME, &["config", "loop"]) else { return Ok(()) };
        let loops = host.call(ListLoops {}).await?;
        ensure!(
            loops.loops.first().is_some_and(|of_profile| of_profile.name == loops.current),
            "it has the loop {}, which {} would replace. Leave that out, or set plugins.agents.config.loop in the arm",
            own["value"],
            origin(other)
        );
        Ok(())
    }

    fn ensure_own_route(&self, route: &Route) -> Result<()> {
        let Some(routes) = self.set_by_arm(Llm::NAME, &["config", "routes"]) else { return Ok(()) };
        for (key, own) in routes["value"][&route.name].as_object().into_iter().flatten() {
            let Some(other) = self.set_elsewhere(Llm::NAME, &["config", key]) else { continue };
            // Beside the routes, `adapter` says which of them is used.
            ensure!(
                key == "adapter" || own.is_null() || *own == other["value"],
                "its route `{}` has the {key} {own}, which {} would replace. Leave that out, or set {key} = {own} \
                 beside `routes`",
                route.name,
                origin(other)
            );
        }
        Ok(())
    }

    fn set_by_arm(&self, service: &str, path: &[&str]) -> Option<&Value> {
        let (with_arm, without_arm) = self.setting(service, path)?;
        (with_arm["origin"] != without_arm["origin"]).then_some(with_arm)
    }

    fn set_elsewhere(&self, service: &str, path: &[&str]) -> Option<&Value> {
        let (with_arm, without_arm) = self.setting(service, path)?;
        (with_arm["origin"] == without_arm["origin"]).then_some(with_arm)
    }

    /// A setting of the row that provides `service`, with the arm and without. None if it has no value with the arm.
    fn setting<'a>(&'a self, service: &str, path: &[&str]) -> Option<(&'a Value, &'a Value)> {
        let provides = |row: &&RowStatus| row.manifest.provides.iter().any(|provided| provided == service);
        let row = self.rows.iter().filter(provides).find(|row| row.state != State::Stopped)?;
        let look_up = |dump: &'a Value| path.iter().fold(&dump["plugins"][&row.id], |table, key| &table[key]);
        let with_arm = look_up(&self.with_arm);
        (!with_arm["value"].is_null()).then(|| (with_arm, look_up(self.without_arm)))
    }
}

fn origin(setting: &Value) -> &str {
    setting["origin"].as_str().unwrap_or_default()
}
