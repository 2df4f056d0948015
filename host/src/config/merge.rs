//! The merge of layers. It is one pure function, which boot and the dump share.

use anyhow::{Result, bail, ensure};
use dsh_abi::manifest::KEYWORD_TIED_TO;
use indexmap::IndexMap;
use serde_json::Value;

use super::layer::{Layer, row_defaults};
use super::node::{Node, Origin, Shape};
use crate::library::Plugin;
use crate::spelling::suggestion;

/// Limit: Rows in a profile with all its layers. Past it, dsh exits with 2.
const MAX_ROWS: usize = 4096;

pub(super) struct Merged {
    /// In the order of their first mention.
    pub rows: IndexMap<String, Row>,
    pub host: Node,
}

#[derive(Clone)]
pub(crate) struct Row {
    /// A table of every field but `config`. It always has `use`.
    pub(super) fields: Node,
    pub(super) config: Node,
    pub(super) dropped: Vec<Dropped>,
    /// Whether `isolation` was set for the present plugin, and not for one that the row had before.
    pub(super) has_own_isolation: bool,
    /// The config tables that later ones have replaced, the earliest first.
    replaced: Vec<Node>,
}

/// A config key that went when its table was replaced.
#[derive(Clone)]
pub(super) struct Dropped {
    pub key: String,
    pub origin: Origin,
    pub by: Origin,
}

impl Row {
    pub fn text(&self, field: &str) -> Option<&str> {
        self.fields.get(field)?.as_str()
    }

    pub fn is(&self, field: &str) -> bool {
        self.fields.get(field).is_some_and(|node| matches!(node.shape, Shape::Scalar(Value::Bool(true))))
    }

    /// What was set or granted for one plugin does not pass to the next.
    fn forget_plugin(&mut self, by: &Origin) {
        self.replace_config(Node::empty(by.clone()));
        self.has_own_isolation = false;
        if let Shape::Table(fields) = &mut self.fields.shape {
            fields.shift_remove("grants");
            fields.shift_remove("data_of");
        }
    }

    fn replace_config(&mut self, mut config: Node) {
        let old = std::mem::replace(&mut self.config, Node::empty(Origin::Default));
        for (key, old) in old.fields() {
            match &mut config.shape {
                Shape::Table(table) if table.contains_key(key) => table[key].replaces(old.clone()),
                _ => self.dropped.push(Dropped {
                    key: key.clone(),
                    origin: old.origin.clone(),
                    by: config.origin.clone(),
                }),
            }
        }
        self.config = config;
        if old.fields().next().is_some() {
            self.replaced.push(old);
        }
    }

    /// Drops the keys of the config `from_files` that are [tied](KEYWORD_TIED_TO) to one that has been replaced since.
    pub(super) fn drop_tied_keys(&mut self, from_files: &Node, plugin: &Plugin) {
        let replacement = |config: &Node, key: &str| {
            let (old, new) = (from_files.get(key)?, config.get(key)?);
            (old.to_json() != new.to_json()).then(|| new.origin.clone())
        };
        // Most rows end here, and their schemas are never parsed.
        if from_files.fields().all(|(key, _)| replacement(&self.config, key).is_none()) {
            return;
        }
        let single_keys = self.config.clone();
        for (key, old) in from_files.fields() {
            let anchors = plugin.manifest().config["properties"][key][KEYWORD_TIED_TO].as_array();
            let mut anchors = anchors.into_iter().flatten().filter_map(Value::as_str);
            let Some(by) = anchors.find_map(|anchor| replacement(&single_keys, anchor)) else { continue };
            let Shape::Table(table) = &mut self.config.shape else { return };
            if table.get_mut(key).is_some_and(|new| !new.drop_values_of(old)) {
                table.shift_remove(key);
                self.dropped.push(Dropped { key: key.clone(), origin: old.origin.clone(), by });
            }
        }
    }

    /// Fails if a restriction of an earlier table is gone only because every later table leaves its key out.
    pub(super) fn check_restrictions(&self, id: &str, plugin: &Plugin) -> Result<()> {
        if self.replaced.is_empty() {
            return Ok(());
        }
        let tables: Vec<_> = self.replaced.iter().chain([&self.config]).map(Node::to_json).collect();
        for (at, old) in self.replaced.iter().enumerate().rev() {
            let lost_by = |later| plugin.manifest().lost_restrictions(&tables[at], later);
            let is_lost =
                |path: &Vec<String>| tables[at + 1..].iter().all(|later| lost_by(later).contains(path));
            let Some(path) = lost_by(&tables[at + 1]).into_iter().find(is_lost) else { continue };
            let set_at = path.iter().try_fold(old, |node, key| node.get(key)).unwrap_or(old);
            bail!(
                "{}: this replaces `plugins.{id}.config` whole and leaves out `{}`, which would lift the restriction \
                 at {}; repeat that key here, or set it to the value that you want",
                self.config.origin,
                path.join("."),
                set_at.origin
            );
        }
        Ok(())
    }
}

pub(super) fn merge<'a>(layers: impl IntoIterator<Item = &'a Layer>) -> Result<Merged> {
    let mut merged = Merged { rows: IndexMap::new(), host: Node::empty(Origin::Default) };
    for layer in layers {
        for (key, value) in layer.host() {
            merged.host.set(&[key], value.clone());
        }
        for (id, named) in layer.rows() {
            let plugin = named.get("use");
            if plugin.is_none() && !merged.rows.contains_key(id) {
                let hint = suggestion(id, merged.rows.keys().map(String::as_str));
                bail!("{}: there is no row `{id}` yet, and a new row needs `use`{hint}", named.origin);
            }
            let new = || Row {
                fields: Node::empty(named.origin.clone()),
                config: Node::empty(Origin::Default),
                dropped: Vec::new(),
                has_own_isolation: false,
                replaced: Vec::new(),
            };
            let fits = merged.rows.len() < MAX_ROWS || merged.rows.contains_key(id);
            ensure!(fits, "{}: with `{id}`, the profile has more than {MAX_ROWS} rows", named.origin);
            let row = merged.rows.entry(id.clone()).or_insert_with(new);
            if let Some(plugin) = plugin.filter(|plugin| plugin.as_str() != row.text("use")) {
                row.forget_plugin(&plugin.origin);
            }
            row.has_own_isolation |= named.get("isolation").is_some();
            for (field, value) in named.fields() {
                match field.as_str() {
                    "config" => row.replace_config(value.clone()),
                    _ => row.fields.set(&[field], value.clone()),
                }
            }
        }
    }
    for row in merged.rows.values_mut() {
        for (field, default) in row_defaults() {
            if row.fields.get(field).is_none() {
                row.fields.set(&[field], Node::from_json(&default, &Origin::Default));
            }
        }
    }
    Ok(merged)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const BASE: &str = "[plugins.a]\nuse = 'x'\nconfig = { n = 1, deep = { list = [1.5, 'b'] } }\n";
    const LATER: &str = "include = ['c']\nhost.max_restarts = 0x3\nplugins.b.use = 'y'\n\
        [plugins.a]\nuse = 'z'\nenabled = false\n[plugins.a.config]\nwhen = 2026-01-02\ntext = \"\"\"\n1\"\"\"\n";

    fn merged(layers: &[&Layer]) -> Option<Value> {
        let Merged { rows, host } = merge(layers.iter().copied()).ok()?;
        let rows = rows.iter().map(|(id, row)| json!([id, row.fields.to_json(), row.config.to_json()]));
        Some(json!([host.to_json(), rows.collect::<Value>()]))
    }

    #[test]
    fn fuzz_a_layer_changes_nothing_the_second_time() {
        let base = Layer::parse(BASE, Default::default()).unwrap();
        dsh_fuzz::check(dsh_fuzz::text_like(&[BASE, LATER]), |text| {
            let Ok(layer) = Layer::parse(&text, Default::default()) else { return };
            assert_eq!(merged(&[&base, &layer, &layer]), merged(&[&base, &layer]));
        });
    }
}
