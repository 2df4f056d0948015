//! Changing the profile of a running host. A change is made to a copy, so a bad one changes nothing.

use std::path::Path;

use anyhow::{Error, Result, bail};
use dsh_abi::control::Survey;
use serde_json::{Map, Value, json};

use super::layer::Layer;
use super::merge::{Merged, merge};
use super::node::{Node, Origin};
use super::{Options, Profile, Resolved};
use crate::watch::Watch;

/// What plugins have asked of one row.
#[derive(Clone)]
pub(super) struct Overrides {
    fields: Map<String, Value>,
    pub layer: Layer,
}

impl Profile {
    /// Lays `fields` over a row, as the row `by` asks. A row that is to run gets its library anew,
    /// unless that is `held` and the fields do not name it.
    pub(crate) fn amend(
        &mut self,
        id: &str,
        by: &str,
        fields: Map<String, Value>,
        held: &dyn Fn(&Path) -> bool,
    ) -> Result<Resolved> {
        let named = fields.contains_key("use");
        let mut next = self.clone();
        let earlier = if named { None } else { self.overrides.get(id) };
        let mut all = earlier.map(|earlier| earlier.fields.clone()).unwrap_or_default();
        all.extend(fields);
        let origin = Origin::Named(format!("a request of row `{by}`"));
        let layer = Layer::new(Node::from_json(&json!({ "plugins": { id: all } }), &origin))?;
        next.overrides.insert(id.to_owned(), Overrides { fields: all, layer });
        if let Some(row) = next.locate()?.into_iter().find(|row| row.id == id && row.row.is("enabled")) {
            next.catalog.retain(&|source, loaded| {
                !named && held(source) || row.plugin.as_ref().map_or(loaded, |plugin| plugin.source != source)
            });
        }
        let resolved = next.resolve()?;
        *self = next;
        Ok(resolved)
    }

    /// Drops what plugins have asked of a row. The files are read first, so that a row that has just
    /// been written there takes over at once. An error in them does not stop it, and is given too.
    pub(crate) fn revert(
        &mut self,
        id: &str,
        held: &dyn Fn(&Path) -> bool,
    ) -> Result<(Resolved, Option<Error>)> {
        let mut next = self.clone();
        let error = next.reload(held).err();
        next.overrides.shift_remove(id);
        let resolved = next.resolve()?;
        *self = next;
        Ok((resolved, error))
    }

    /// Reads every file and library again, but for those that `held` names.
    pub(crate) fn reload(&mut self, held: &dyn Fn(&Path) -> bool) -> Result<Resolved> {
        let mut next = self.clone();
        next.texts.retain(held);
        next.catalog.retain(&|source, _| held(source));
        next.catalog.restore_profiles()?;
        next.read()?;
        // The user's edit of a row takes precedence over what a plugin has asked of it.
        let old = merge(&self.layers);
        let new = merge(&next.layers);
        next.overrides.retain(|id, _| row_as_json(&old, id) == row_as_json(&new, id));

        let resolved = next.resolve()?;
        for spec in resolved.plan.rows.iter().filter(|spec| spec.enabled && spec.required && !self.surveying)
        {
            if let Err(reason) = &spec.plugin {
                bail!("row `{}` is required: {reason}", spec.id);
            }
        }
        *self = next;
        Ok(resolved)
    }

    /// Goes from a standalone command's row to all the rows that `options` lead to.
    pub(crate) fn survey(&mut self, options: Options, draft: Survey) -> Result<Resolved> {
        let mut next = Self { options, alone: None, surveying: true, bare: false, ..self.clone() };
        let file = next.user_config();
        let drafted = draft.config.is_some();
        next.options.safe &= !drafted;
        next.texts.assume(&file, draft.config);
        next.catalog.drafts = draft.libraries;
        let resolved = next.reload(&|path| drafted && path == file)?;
        *self = next;
        Ok(resolved)
    }

    pub(crate) fn watch(&self) -> &Watch {
        &self.texts.watch
    }
}

/// A row's fields and its config. None if the layers do not merge, or have no such row.
fn row_as_json(merged: &Result<Merged>, id: &str) -> Option<(Value, Value)> {
    let row = merged.as_ref().ok()?.rows.get(id)?;
    Some((row.fields.to_json(), row.config.to_json()))
}
