//! The bundled plugins with their rows, settings and variables, and the keys of a profile itself.

use std::collections::BTreeMap;

use dsh_tests::{Dsh, Remote, library};
use serde_json::{Value, json};

use super::marks::Marks;
use super::schema::{Key, children, descendants, list};
use super::{escaped, limits, link};
use crate::generated::{read, table};
use crate::manual::page::files_in;

pub struct Bundled {
    /// In the order of their names.
    manifests: Vec<Value>,
    /// The rows of the default profile.
    pub rows: Vec<Row>,
}

pub struct Row {
    pub id: String,
    pub plugin: String,
    pub is_enabled: bool,
}

impl Bundled {
    pub fn ask() -> Self {
        let dsh = Dsh::new([]);
        let remote = Remote::bare(&dsh, "");
        let mut manifests = Vec::new();
        for file in files_in("libraries").iter().filter_map(|file| file.strip_suffix("/Cargo.toml")) {
            let path = library(&file.replace("libraries/", "dsh-lib-"));
            manifests
                .extend_from_slice(list(&remote.call("host", "describe", json!({ "path": path })).unwrap()));
        }
        manifests.sort_by_key(|manifest| text(&manifest["name"]).to_owned());
        assert_eq!(manifests.len(), list(&remote.inspect()["bundled"]).len());

        let dump: Value = serde_json::from_str(&dsh.invoke(&["--dump-config", "--json"]).ok().out).unwrap();
        let row = |(id, row): (&String, &Value)| Row {
            id: id.clone(),
            plugin: text(&row["use"]["value"]).to_owned(),
            is_enabled: row["enabled"]["value"] == true,
        };
        Self { manifests, rows: dump["plugins"].as_object().unwrap().iter().map(row).collect() }
    }

    fn row_of(&self, manifest: &Value) -> Option<&Row> {
        self.rows.iter().find(|row| manifest["name"] == row.plugin)
    }

    /// What goes before a plugin's keys, as `--set` takes them.
    fn prefix(&self, manifest: &Value) -> &str {
        self.row_of(manifest).map_or("ROW", |row| &row.id)
    }
}

pub fn plugin_link(shown: &str, plugin: &str) -> String {
    link(&format!("`{shown}`"), &format!("Plugin {plugin}"))
}

pub fn section(bundled: &Bundled, crates: &[Marks]) -> Vec<String> {
    let index_row = |manifest: &Value| {
        let name = text(&manifest["name"]);
        let (row, state) = match bundled.row_of(manifest) {
            Some(row) => (format!("`{}`", row.id), if row.is_enabled { "on" } else { "off" }),
            None => (String::new(), "no row"),
        };
        vec![plugin_link(name, name), row, state.to_owned(), escaped(text(&manifest["description"]))]
    };
    let mut blocks = vec![
        "A setting is named `ROW.KEY`, as `--set`, `dsh config set` and `--dump-config` take it. In a file it is \
        `KEY` under `[plugins.ROW.config]`. `NAME` stands for a name that you choose. Turn a row on with \
        `dsh config set ROW.enabled true`, and give a row another plugin with `dsh config set ROW.use PLUGIN`."
            .to_owned(),
        table(&["Plugin", "Row", "By default", "What it is"], bundled.manifests.iter().map(index_row)),
    ];
    let mut tables = Tables::default();
    for manifest in &bundled.manifests {
        let name = text(&manifest["name"]);
        let mut sentences = vec![format!("{}.", escaped(text(&manifest["description"])))];
        sentences.extend(profile_rows(name));
        let own_crate = crates.iter().find(|it| it.plugins.iter().any(|plugin| plugin == name));
        if let Some(marks) = own_crate.filter(|it| !it.limits.is_empty()) {
            sentences.push(format!("See its {}.", link("limits", &limits::heading(marks))));
        }
        blocks.extend([format!("### Plugin `{name}`"), sentences.join("\n")]);
        let rows = tables.rows(manifest, bundled.prefix(manifest), "", &manifest["config"]);
        blocks.push(table(&["Setting", "Type", "Default", "Meaning"], rows));
    }
    blocks
}

/// A sentence for each row that a bundled profile gives this plugin.
fn profile_rows(plugin: &str) -> Vec<String> {
    let mut sentences = Vec::new();
    for file in files_in("profiles") {
        let Some(profile) = file.trim_start_matches("profiles/").strip_suffix(".toml") else { continue };
        let layer: toml::Table = read(&file).parse().unwrap();
        let rows = layer.get("plugins").and_then(toml::Value::as_table).into_iter().flatten();
        for (id, row) in rows.filter(|(_, row)| row.get("use").and_then(toml::Value::as_str) == Some(plugin))
        {
            let fields = row.as_table().unwrap().iter().filter(|(name, _)| *name != "use");
            let fields = Vec::from_iter(fields.map(|(name, value)| format!("`{name} = {value}`")));
            let with =
                if fields.is_empty() { String::new() } else { format!(", with {}", fields.join(", ")) };
            sentences.push(format!("It is the row `{id}` of the profile `{profile}`{with}."));
        }
    }
    sentences
}

/// The nested tables that have been listed, such as a price. Each is listed once, and linked to from then on.
#[derive(Default)]
struct Tables {
    links: BTreeMap<String, String>,
}

impl Tables {
    fn rows(&mut self, manifest: &Value, prefix: &str, path: &str, schema: &Value) -> Vec<Vec<String>> {
        let mut rows = Vec::new();
        for key in children(path, schema) {
            let name = format!("{prefix}.{}", key.path);
            let mut meaning = key.meaning();
            let bindings = list(&manifest["bindings"]).iter().filter(|it| it["key"] == key.path);
            let sources = Vec::from_iter(bindings.flat_map(|it| [flag(it), variable(it)]).flatten());
            if !sources.is_empty() {
                meaning += &format!(" Also {}.", sources.join(", "));
            }
            if let Some(properties) = key.schema.get("properties").map(Value::to_string) {
                if let Some(link) = self.links.get(&properties) {
                    meaning += &format!(" It has the keys of {link}.");
                    rows.push(setting_row(&name, &key, &meaning));
                    continue;
                }
                self.links.insert(properties, plugin_link(&name, text(&manifest["name"])));
            }
            // The key above such a table says what it is.
            if !(key.path.ends_with("NAME") && meaning.is_empty()) {
                rows.push(setting_row(&name, &key, &meaning));
            }
            rows.extend(self.rows(manifest, prefix, &key.path, key.schema));
        }
        rows
    }
}

fn setting_row(name: &str, key: &Key, meaning: &str) -> Vec<String> {
    vec![format!("`{name}`"), key.kind(), key.default(), meaning.trim().to_owned()]
}

fn flag(binding: &Value) -> Option<String> {
    Some(format!("`--{}`", binding["flag"].as_str()?))
}

fn variable(binding: &Value) -> Option<String> {
    Some(format!("`{}`", binding["variable"].as_str()?))
}

pub fn variables(bundled: &Bundled, crates: &[Marks]) -> Vec<String> {
    let mut general = Vec::from_iter(crates.iter().flat_map(|it| &it.variables));
    general.sort_by_key(|(names, _)| names.to_lowercase());

    let mut bound: BTreeMap<String, (Vec<String>, &str)> = BTreeMap::new();
    for manifest in &bundled.manifests {
        for binding in list(&manifest["bindings"]) {
            let Some(variable) = variable(binding) else { continue };
            let setting = format!("{}.{}", bundled.prefix(manifest), text(&binding["key"]));
            let (settings, _) = bound.entry(variable).or_insert((Vec::new(), text(&binding["class"])));
            settings.push(plugin_link(&setting, text(&manifest["name"])));
        }
    }
    let bound_row = |(variable, (settings, class)): (String, (Vec<String>, &str))| {
        vec![variable, settings.join(", "), if class == "plain" { "yes" } else { "" }.to_owned()]
    };
    vec![
        table(
            &["Variable", "Meaning"],
            general.iter().map(|(names, meaning)| vec![names.clone(), escaped(meaning)]),
        ),
        "### Variables for settings".to_owned(),
        table(&["Variable", "Setting", "An untrusted `.env` can set it"], bound.into_iter().map(bound_row)),
    ]
}

/// The keys that the host itself reads, from the schema that it gives to editors.
pub fn profile_keys() -> Vec<String> {
    let schema: Value = serde_json::from_str(&Dsh::new([]).invoke(&["config", "schema"]).ok().out).unwrap();
    let mut row = schema["definitions"]["row"].clone();
    // That lists every plugin's name, for completion.
    row["properties"]["use"]["anyOf"] = Value::Null;
    let fields = descendants("", &row)
        .into_iter()
        .map(|key| vec![format!("`{}`", key.path), key.kind(), key.meaning()]);
    let host = descendants("host", &schema["properties"]["host"]);
    vec![
        "### Fields of a row".to_owned(),
        "These go under `[plugins.ROW]`.".to_owned(),
        table(&["Field", "Type", "Meaning"], fields),
        "### Host settings".to_owned(),
        "These go under `[host]`.".to_owned(),
        table(
            &["Setting", "Type", "Default", "Meaning"],
            host.iter().map(|key| setting_row(&key.path, key, &key.meaning())),
        ),
    ]
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
