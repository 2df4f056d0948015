//! The merge of layers. It is one pure function, which boot and the dump share.

use anyhow::{Result, bail};
use indexmap::IndexMap;

use super::layer::{Layer, row_defaults};
use super::node::{Node, Origin, Shape};
use crate::spelling::suggestion;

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
        self.fields.get(field).is_some_and(|node| node.to_json() == true)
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
            };
            let row = merged.rows.entry(id.clone()).or_insert_with(new);
            if let Some(plugin) = plugin.filter(|plugin| plugin.as_str() != row.text("use")) {
                row.replace_config(Node::empty(plugin.origin.clone()));
            }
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
