//! What one file sets, whether or not that is in force, for those who show the file in a form.

use std::path::Path;

use anyhow::Result;
use dsh_abi::manifest::Class;
use serde_json::{Map, Value};

use super::editing::Editing;
use super::layer::{Layer, parse_root};
use super::node::{Format, MASK, Node, Shape, Source};
use super::outline::Outline;
use super::proposal::merged_row;

impl Editing {
    /// The file's `host` and `plugins` tables, with the secrets masked. It fails only if the file is not TOML.
    pub fn written(mut self) -> Result<Value> {
        let text = self.profile.texts.get(&self.file)?.unwrap_or_default();
        let root = parse_root(&text, Source::plain(self.file.clone()).into())?;
        let layers = self.profile.salvage().layers;
        let mut rows = Map::new();
        for (id, row) in root.get("plugins").into_iter().flat_map(Node::fields) {
            rows.insert(id.clone(), self.written_row(&layers, id, row));
        }
        let host = root.get("host").map(|host| self.shown_fields(host, &Outline::of_host()));
        Ok(serde_json::json!({ "host": host.unwrap_or_default(), "plugins": rows }))
    }

    fn written_row(&mut self, layers: &[Layer], id: &str, row: &Node) -> Value {
        // The plugin that counts is the one that the row has in this file, which a later layer may replace.
        let own = layers.iter().rposition(|layer| layer.file() == Some(&self.file));
        let merged = own.and_then(|own| merged_row(&layers[..=own], id));
        let located = merged.map(|merged| self.locate(id.to_owned(), merged));
        let manifest = located.as_ref().and_then(|located| located.manifest());
        let outline = Outline::of_row(manifest);

        let mut row = row.clone();
        let mut config = row.take(&["config"]);
        let mut shown = self.shown_fields(&row, &outline);
        if let Some(config) = &mut config {
            let bindings = manifest.into_iter().flat_map(|manifest| &manifest.bindings);
            for binding in bindings.filter(|binding| binding.class == Class::Secret) {
                config.mark_secret(&binding.key.split('.').collect::<Vec<_>>());
            }
            let fields = match outline.child("config").filter(|_| manifest.is_some()) {
                Some(outline) => self.shown_config(config, &outline),
                None => config.fields().map(|(key, _)| (key.clone(), MASK.into())).collect(),
            };
            shown.insert("config".to_owned(), fields.into());
        }
        shown.into()
    }

    /// A config is checked whole if it can be, since only that tells which of several alternatives it means.
    fn shown_config(&self, config: &Node, outline: &Outline) -> Map<String, Value> {
        match self.shown(config, outline) {
            Value::Object(fields) => fields,
            _ => self.shown_fields(config, outline),
        }
    }

    fn shown_fields(&self, table: &Node, outline: &Outline) -> Map<String, Value> {
        let field = |(key, node): (&String, &Node)| {
            let shown = outline.child(key).map_or(MASK.into(), |outline| self.shown(node, &outline));
            (key.clone(), shown)
        };
        table.fields().map(field).collect()
    }

    /// Only a check finds the secrets, so a value that fails it is masked whole.
    fn shown(&self, written: &Node, outline: &Outline) -> Value {
        let options = &self.profile.options;
        let mut checked = written.clone();
        match outline.check(&mut checked, "", &options.base, options.home()) {
            Ok(()) => as_typed(written, &checked, &options.base),
            Err(_) => MASK.into(),
        }
    }
}

/// A value as the user would type it in the folder `base`. Unlike `checked`, it has no defaults filled in.
fn as_typed(written: &Node, checked: &Node, base: &Path) -> Value {
    if checked.is_masked() || checked.format == Format::Address {
        return checked.to_json_with(Some(MASK));
    }
    match &written.shape {
        Shape::List(items) => {
            items.iter().zip(checked.items()).map(|(item, checked)| as_typed(item, checked, base)).collect()
        }
        Shape::Table(table) => {
            let field =
                |(key, node): (&String, &Node)| Some((key.clone(), as_typed(node, checked.get(key)?, base)));
            table.iter().filter_map(field).collect()
        }
        Shape::Scalar(value) => match (value.as_str(), checked.as_str()) {
            // In the file, a relative path starts at the file.
            (Some(text), Some(path)) if text != path && !text.starts_with('~') => {
                let within = Path::new(path).strip_prefix(base).map(|within| Path::new(".").join(within));
                within.map_or(path.into(), |within| within.display().to_string().into())
            }
            _ => value.clone(),
        },
    }
}
