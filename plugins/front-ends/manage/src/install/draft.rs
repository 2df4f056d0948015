//! The config as it will be after an install, and its trial.
//!
//! The trial covers only the profile and the workspace that the install runs in.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use dsh_sdk::control::{Dump, Inspection};
use dsh_sdk::{Environment, Host};
use toml::{Table, Value};

use super::baseline::Baseline;
use super::offers::InstallContext;
use super::package::Package;
use super::{script, settings};
use crate::config::Text;
use crate::config::rows::RowChange;
use crate::store::{Receipt, staged};
use crate::survey::{problem, regression, survey};

#[derive(Clone)]
pub struct Draft {
    pub text: Text,
    pub receipt: Receipt,
    /// The rows of the earlier version that go, where they have settings.
    pub dropped: Table,
    script_row: Option<String>,
}

impl Draft {
    /// `settings` are each `KEY=VALUE`.
    pub fn new(context: &InstallContext, settings: &[String], environment: &Environment) -> Result<Self> {
        let Package { receipt, earlier, others, .. } = context.package;
        let offers = context.offers()?;
        let mut text = context.text.clone();

        // The earlier version's rows are undone, but for those that go on with the same plugin.
        let mut kept = Vec::new();
        let mut dropped = Table::new();
        for change in earlier.rows.iter().rev().filter(|change| earlier.holds(change, context.text)) {
            let next = offers.get(&change.id).and_then(|row| row.get("use")?.as_str());
            let same =
                |old: Option<&str>| old.zip(next).is_some_and(|(old, new)| name_in(old) == name_in(new));
            if change.mounts().is_some() && same(text.use_of(&change.id)) {
                kept.push(change);
            } else {
                dropped.extend(change.users_settings(&text));
                change.undo(&mut text)?;
            }
        }

        let mut rows = Vec::new();
        for (id, offered) in offers {
            let mounts = offered.get("use").and_then(Value::as_str);
            let holds = |other: &&Receipt| {
                other
                    .rows
                    .iter()
                    .any(|change| change.id == id && change.mounts().is_some() && other.holds(change, &text))
            };
            if mounts.is_some()
                && let Some(Receipt { name, .. }) = others.iter().find(holds)
            {
                bail!(
                    "it would replace row `{id}`, which `{name}` has; run `dsh plugin remove {name}` first"
                );
            }
            let same = context
                .rows
                .iter()
                .any(|row| row.id == id && Some(&*row.manifest.name) == mounts.map(name_in));
            rows.push(match kept.iter().find(|change| change.id == id) {
                Some(change) => change.upgrade(&mut text, offered)?,
                None => RowChange::apply(&mut text, &id, offered, same)?,
            });
        }
        let script_row = context.package.script_row.clone();
        let mut draft = Self { text, receipt: Receipt { rows, ..receipt.clone() }, dropped, script_row };
        draft.configure(context.package, settings, environment).map(|()| draft)
    }

    /// The id of each row that mounts one of the package's own plugins, and that plugin's name.
    pub fn mounted(&self) -> Vec<(String, String)> {
        let own = |change: &RowChange| {
            Some((change.id.clone(), self.receipt.plugin_of(change.mounts()?)?.to_owned()))
        };
        self.receipt.rows.iter().filter_map(own).collect()
    }

    /// A setting goes to each plugin that has its key.
    fn configure(&mut self, package: &Package, settings: &[String], environment: &Environment) -> Result<()> {
        match package.script.as_ref().zip(self.script_row.as_ref()) {
            Some((own, id)) if own.has_manifest() => {
                return script::configure(&mut self.text, id, &own.manifest, settings, environment);
            }
            Some(_) => return Ok(()),
            None => {}
        }
        let mounted = self.mounted();
        let rows: Vec<_> =
            mounted.iter().filter_map(|(id, name)| Some((id, package.manifest(name)?))).collect();
        for (key, text) in settings.iter().filter_map(|setting| setting.split_once('=')) {
            let path: Vec<_> = key.split('.').map(str::trim).collect();
            let mut taken = false;
            for (id, manifest) in &rows {
                let Some(value) = settings::value(manifest, &path, text)? else { continue };
                let mut row = self.text.row(id).cloned();
                let slot = row.as_mut().and_then(|row| config_slot(row, &path));
                *slot.ok_or_else(|| anyhow!("`{key}` lies below a value that is not a table"))? = value;
                self.text.put_row(id, row)?;
                taken = true;
            }
            let keys =
                rows.iter().filter_map(|(_, manifest)| manifest.config["properties"].as_object()).flatten();
            let keys = keys.map(|(key, _)| key.as_str()).collect::<Vec<_>>().join(", ");
            ensure!(
                taken,
                "no plugin to mount has the key `{key}`; the keys are: {}",
                if keys.is_empty() { "none" } else { &keys }
            );
        }
        for (id, manifest) in rows {
            if self.text.get(&["plugins", id, "enabled"]) != Some(&false.into()) {
                settings::require(manifest, self.text.get(&["plugins", id, "config"]), environment)?;
            }
        }
        Ok(())
    }

    /// The same with the package's commands as plain rows, since only those start in a survey.
    pub fn without_commands(&self) -> Result<Self> {
        let mut text = self.text.clone();
        for (id, _) in self.mounted() {
            text.put(&["plugins", &id, "command"], None)?;
        }
        Ok(Self { text, ..self.clone() })
    }

    /// Boots the profile as it would be. It fails unless the package's rows work, and all that
    /// worked `before`.
    pub async fn try_out(&self, host: &Host, stage: &Path, before: Option<&Baseline>) -> Result<Inspection> {
        let libraries = self.receipt.files().iter().map(|file| staged(stage, file)).collect();
        let after = survey(host, Some(&self.receipt.pinned(&self.text, stage)?), libraries).await;
        let after = after.map_err(|fault| anyhow!("the profile would not load: {fault}"))?;
        let mounted = self.mounted();
        for row in after.rows.iter().filter(|row| mounted.iter().any(|(id, _)| *id == row.id)) {
            if let Some(reason) = problem(&after, row) {
                bail!("row `{}` could not start: {reason}", row.id);
            }
            ensure!(
                !row.bundled && mounted.contains(&(row.id.clone(), row.manifest.name.clone())),
                "row `{}` is set by {}, which wins over your config",
                row.id,
                row.origin
            );
        }
        if let Some(row) = after.rows.iter().find(|row| Some(&row.id) == self.script_row.as_ref())
            && let Some(reason) = problem(&after, row)
        {
            bail!("row `{}` could not start: {reason}", row.id);
        }
        if let Some(before) = before {
            before.check_restrictions(&after, &host.call(Dump {}).await?)?;
        }
        if let Some(problem) = regression(before.map(|before| &before.all), &after) {
            bail!(problem);
        }
        Ok(after)
    }
}

/// The place of a key in a row's config. Tables are made on the way to it.
fn config_slot<'a>(row: &'a mut Value, path: &[&str]) -> Option<&'a mut Value> {
    let mut slot = row;
    for key in ["config"].iter().chain(path) {
        slot = slot.as_table_mut()?.entry(*key).or_insert(Table::new().into());
    }
    Some(slot)
}

/// The plugin's name in a `use` that an install has written.
fn name_in(written: &str) -> &str {
    written.rsplit(['#', '/', '\\']).next().unwrap_or(written)
}
