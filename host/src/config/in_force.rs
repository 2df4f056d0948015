//! The dump of a running host, whose rows do not all run with what the files say.

use anyhow::Result;
use serde_json::Value;

use super::resolve::config_schema;
use super::schema::Checker;
use super::{Located, Profile, Selection};
use crate::kernel::Deviation;

impl Profile {
    /// A row that goes on with earlier settings is shown with those, and says why it has `rejected` the new ones.
    /// A row that does not run has an `error`.
    pub(crate) fn dump_in_force(&self, deviations: &[Deviation]) -> Result<Value> {
        let mut resolved = self.resolve_for_dump()?;
        for Deviation { id, kept, .. } in deviations {
            let Some(spec) = kept else { continue };
            let Some(row) = spec.settings.as_deref() else { continue };
            let mut located = Located { id: id.clone(), row: row.clone(), plugin: spec.plugin.clone() };
            self.fill_defaults(&mut located)?;
            match resolved.rows.iter_mut().find(|other| other.id == *id) {
                Some(other) => *other = located,
                None => resolved.rows.push(located),
            }
        }
        let mut dump = Selection::all(&resolved).to_value();
        for Deviation { id, reason, kept } in deviations {
            if let Some(row) = dump["plugins"].get_mut(id) {
                row[if kept.is_some() { "rejected" } else { "error" }] = reason.as_str().into();
            }
        }
        Ok(dump)
    }

    /// A launch leaves an empty config as it is.
    fn fill_defaults(&self, Located { row, plugin, .. }: &mut Located) -> Result<()> {
        match plugin {
            Ok(plugin) if row.config.fields().next().is_none() => {
                let schema = config_schema(plugin.manifest());
                Checker::new(schema, &self.options.base, self.options.home()).check(&mut row.config, "")
            }
            _ => Ok(()),
        }
    }
}
