//! What a running host is made of, in a form that can be stored, shared, and compared between machines.

use std::path::Path;

use dsh_abi::control::{ComposedRow, Composition, Provider, ProvidingRow, SecretList};
use serde_json::{Map, Value};

use super::Profile;
use super::masking::{Masker, is_secret_name};
use super::node::{Format, MASK, Node, Origin, Shape};
use crate::files::digest;
use crate::kernel::{InForce, Spec};
use crate::library::{Digests, Plugin};

/// Limit: A setting's text in a log's provenance. A longer one, such as a whole script, is given by its digest.
const MAX_TEXT_BYTES: usize = 1000;
/// How many hexadecimal digits of a SHA-256 are kept.
const DIGEST_DIGITS: usize = 32;

impl Profile {
    pub(crate) fn composition(
        &self,
        in_force: &InForce,
        secrets: &SecretList,
        digests: &mut Digests,
    ) -> Composition {
        let in_files = self.file_variables.iter().map(|each| (&each.name, &each.value));
        let masker = Masker::new(secrets, in_files.chain(&self.options.variables));
        let mut rows = Vec::new();
        for spec in in_force.rows.iter().filter(|row| row.can_run).map(|row| &row.spec) {
            let (Ok(plugin), Some(settings)) = (&spec.plugin, &spec.settings) else { continue };
            let mut contents = Vec::from_iter(digests.of_plugin(plugin));
            add_input_files(&settings.config, &spec.config, digests, &mut contents);
            rows.push(ComposedRow {
                id: spec.id.clone(),
                plugin: plugin.summary.name.clone(),
                version: plugin.summary.version.clone(),
                digest: (!contents.is_empty()).then(|| short_digest(&contents.join(" "))),
                config: self.shared_table(&settings.config, &masker),
            });
        }
        Composition { version: env!("CARGO_PKG_VERSION").to_owned(), rows }
    }

    /// The rows that have a service, under a prefix or not, and then the bundled plugins that provide it.
    pub(crate) fn providers(&self, in_force: &InForce, service: &str) -> Vec<Provider> {
        let mut providers = Vec::new();
        for row in &in_force.rows {
            let Spec { id, entry_prefix, plugin, settings, .. } = &row.spec;
            let service = format!("{entry_prefix}{service}");
            let mut provider = match plugin {
                Ok(plugin) if plugin.summary.provides.contains(&service) => described(plugin),
                // Nothing says what it would provide, but the asker may know it by its id.
                Err(_) if !entry_prefix.is_empty() => Provider::default(),
                _ => continue,
            };
            let set = settings.iter().flat_map(|settings| set_fields(&settings.config));
            let plain = set.filter(|(_, node)| !node.has_secret());
            let config: Map<_, _> = plain.map(|(key, node)| (key.clone(), node.to_json())).collect();
            provider.row = Some(ProvidingRow { id: id.clone(), service, can_run: row.can_run, config });
            providers.push(provider);
        }
        let provides = |plugin: &&Plugin| plugin.summary.provides.iter().any(|own| own == service);
        providers.extend(self.catalog.bundled_plugins().iter().filter(provides).map(described));
        providers
    }

    /// The keys are sorted, since their order in a file means nothing.
    fn shared_table(&self, table: &Node, masker: &Masker) -> Map<String, Value> {
        let mut shared = Map::new();
        for (key, node) in set_fields(table) {
            let value = self.shared_value(node, masker);
            shared.insert(masker.known(key), if is_secret_name(key) { masked_texts(value) } else { value });
        }
        shared.sort_keys();
        shared
    }

    fn shared_value(&self, node: &Node, masker: &Masker) -> Value {
        match (&node.shape, node.to_json_with(Some(MASK))) {
            (_, masked) if node.is_masked() => masked,
            (Shape::Table(_), _) => self.shared_table(node, masker).into(),
            (Shape::List(items), _) => {
                let mut shared: Vec<_> = items.iter().map(|item| self.shared_value(item, masker)).collect();
                Masker::arguments(&mut shared);
                shared.into()
            }
            (_, Value::String(text)) => {
                let text = masker.text(&self.portable(node, text));
                if text.len() > MAX_TEXT_BYTES { format!("sha256:{}", short_digest(&text)) } else { text }
                    .into()
            }
            (_, other) => other,
        }
    }

    /// A path without what only this machine has of it. Any other text stays as it is.
    fn portable(&self, node: &Node, text: String) -> String {
        let path = Path::new(&text);
        // The row's digest says which file it is.
        if matches!(node.format, Format::InputFile | Format::FileText) {
            return path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        }
        let base = node.origin.folder().unwrap_or(&self.options.base);
        let starts = [(".", Some(base)), ("~", self.options.home())];
        let shortened = starts.into_iter().find_map(|(start, folder)| {
            let rest = path.strip_prefix(folder.filter(|folder| folder.parent().is_some())?).ok()?;
            Some(format!("{start}/{}", rest.display()))
        });
        shortened.unwrap_or(text)
    }
}

/// The fields that do not just have the plugin's default.
fn set_fields(table: &Node) -> impl Iterator<Item = (&String, &Node)> {
    table.fields().filter(|(_, node)| !matches!(node.origin, Origin::Default))
}

fn masked_texts(value: Value) -> Value {
    match value {
        Value::String(_) => MASK.into(),
        Value::Array(items) => items.into_iter().map(masked_texts).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, masked_texts(value))).collect(),
        other => other,
    }
}

/// Adds the digest of each file that a config names. `handed` is the same config as its plugin got it.
fn add_input_files(node: &Node, handed: &Value, digests: &Digests, contents: &mut Vec<String>) {
    match node.format {
        Format::InputFile => contents.extend(node.as_str().map(|path| digests.of_file(Path::new(path)))),
        // The file may have changed since, and the plugin still has this text.
        Format::FileText => contents.extend(handed["text"].as_str().map(|text| digest(text.as_bytes()))),
        _ => {}
    }
    for (at, item) in node.items().iter().enumerate() {
        add_input_files(item, &handed[at], digests, contents);
    }
    let mut fields: Vec<_> = node.fields().collect();
    fields.sort_by_key(|(key, _)| *key);
    for (key, field) in fields {
        add_input_files(field, &handed[key], digests, contents);
    }
}

fn short_digest(text: &str) -> String {
    digest(text.as_bytes())[..DIGEST_DIGITS].to_owned()
}

fn described(plugin: &Plugin) -> Provider {
    let manifest = plugin.manifest();
    let properties = manifest.config["properties"].as_object();
    Provider {
        plugin: manifest.name.clone(),
        version: manifest.version.clone(),
        description: manifest.description.clone(),
        keys: properties.into_iter().flat_map(Map::keys).cloned().collect(),
        row: None,
    }
}
