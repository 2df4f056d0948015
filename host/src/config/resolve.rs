//! From merged rows to a plan: finds each plugin, applies the single keys, and checks each config.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use dsh_abi::control::SecretList;
use dsh_abi::manifest::{Binding, Class, Manifest};
use dsh_abi::wire::Environment;
use serde_json::{Value, json};

use super::Profile;
use super::layer::{HOST_SCHEMA, read_value};
use super::merge::{Merged, Row, merge};
use super::node::{Node, Origin};
use super::profile::FileVariable;
use super::schema::{Checker, property};
use super::stack::library_of;
use crate::files::resolve_path;
use crate::kernel::{Plan, Spec, Timeouts};
use crate::library::Plugin;
use crate::spelling::suggestion;

/// A row with its plugin, or the line that says why it has none.
pub(crate) struct Located {
    pub id: String,
    pub row: Row,
    pub plugin: Result<Plugin, String>,
}

impl Located {
    pub fn manifest(&self) -> Option<&Manifest> {
        self.plugin.as_ref().ok().map(|plugin| &*plugin.manifest)
    }

    fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.manifest().into_iter().flat_map(|manifest| &manifest.bindings)
    }
}

pub(crate) struct Resolved {
    pub rows: Vec<Located>,
    pub(super) host: Node,
    pub plan: Plan,
}

impl Profile {
    /// The merged rows, which is enough to tell the commands and the flags.
    pub(crate) fn locate(&mut self) -> Result<Vec<Located>> {
        Ok(self.merge_and_locate()?.0)
    }

    fn merge_and_locate(&mut self) -> Result<(Vec<Located>, Node)> {
        let Merged { rows, host } =
            merge(self.layers.iter().chain(self.wishes.values().map(|wishes| &wishes.layer)))?;
        let located = rows.into_iter().map(|(id, row)| Located { plugin: self.find_plugin(&row), id, row });
        Ok((located.collect(), host))
    }

    fn find_plugin(&mut self, row: &Row) -> Result<Plugin, String> {
        let written = row.text("use").unwrap_or_default();
        let origin = row.fields.get("use").map(|node| node.origin.clone()).unwrap_or_default();
        let found = match library_of(written) {
            None => self.catalog.by_name(written),
            Some((shown, name)) => {
                let path =
                    resolve_path(shown, origin.folder().unwrap_or(&self.options.base), self.options.home());
                let file = origin.source().map_or(Ok(path.clone()), |source| source.locate(&path));
                file.map_err(|error| error.to_string())
                    .and_then(|file| self.catalog.by_path(&file, shown, name))
            }
        };
        found.map_err(|reason| format!("{origin}: {reason}"))
    }

    pub(crate) fn resolve(&mut self) -> Result<Resolved> {
        let (mut rows, mut host) = self.merge_and_locate()?;
        let (base, home) = (&self.options.base, self.options.home());
        Checker::new(&HOST_SCHEMA, base, home).check(&mut host, "host")?;
        if let Some(key) = self.config_keys.iter().find(|key| rows.iter().all(|row| row.id != key.row)) {
            let hint = suggestion(&key.row, rows.iter().map(|row| row.id.as_str()));
            bail!("{}: there is no row `{}`{hint}", key.origin, key.row);
        }

        let mut classes = classes(&rows);
        let mut secret_values = BTreeSet::new();
        for located in &mut rows {
            let Ok(Plugin { manifest, .. }) = &located.plugin else { continue };
            let (id, row) = (&located.id, &mut located.row);
            self.set_single_keys(id, manifest, &classes, &mut row.config);
            let mut checker = Checker::new(config_schema(manifest), base, home);
            let checked = checker.check(&mut row.config, &format!("plugins.{id}.config"));
            // Switching a row off must get past its errors. Its secrets may then be unmarked.
            if checked.is_err() && !row.is("enabled") {
                row.config = Node::empty(Origin::Default);
                continue;
            }
            checked?;
            for name in checker.secret_variables {
                classes.entry(name).or_insert(Class::Secret);
            }
            collect_secrets(&row.config, &mut secret_values);
        }

        let (environment, warnings) = self.environment(&classes);
        let secret_variables =
            classes.into_iter().filter(|(_, class)| *class == Class::Secret).map(|(name, _)| name);
        let variables: Vec<_> = secret_variables.collect();
        let in_files = self.file_variables.iter().filter(|variable| variables.contains(&variable.name));
        secret_values.extend(in_files.map(|variable| variable.value.clone()));
        secret_values
            .extend(variables.iter().filter_map(|name| self.options.variable(name)).map(str::to_owned));
        let plan = Plan {
            rows: rows.iter().map(|located| self.spec(located)).collect(),
            timeouts: serde_json::from_value(host.to_json())?,
            secrets: SecretList { variables, values: secret_values.into_iter().collect() },
            environment,
            warnings: [self.warnings.clone(), warnings].concat(),
        };
        Ok(Resolved { rows, host, plan })
    }

    /// Variables, then flags, then each `--set`.
    fn set_single_keys(&self, id: &str, manifest: &Manifest, classes: &Classes, config: &mut Node) {
        let mut set = |key: &str, text: &str, origin: &Origin| set_key(config, manifest, key, text, origin);
        for binding in &manifest.bindings {
            if let Some((text, origin)) =
                binding.variable.as_deref().and_then(|name| self.variable(name, classes))
            {
                set(&binding.key, text, &origin);
            }
        }
        for (flag, text) in &self.flags {
            for binding in manifest.bindings.iter().filter(|binding| binding.flag.as_ref() == Some(flag)) {
                set(&binding.key, text, &Origin::Named(format!("--{flag}")));
            }
        }
        for given in self.config_keys.iter().filter(|given| given.row == id) {
            set(&given.key, &given.text, &given.origin);
        }
        // A key that a secret variable can feed is a secret wherever it was set.
        for binding in manifest.bindings.iter().filter(|binding| binding.class == Class::Secret) {
            config.mark_secret(&binding.key.split('.').collect::<Vec<_>>());
        }
    }

    fn variable(&self, name: &str, classes: &Classes) -> Option<(&str, Origin)> {
        if let Some(text) = self.options.variable(name) {
            return Some((text, Origin::Named(format!("${name}"))));
        }
        let found =
            self.file_variables.iter().find(|variable| variable.name == name && counts(variable, classes))?;
        Some((&found.value, found.origin.clone()))
    }

    fn environment(&self, classes: &Classes) -> (Environment, Vec<String>) {
        let (counted, ignored): (Vec<_>, Vec<_>) =
            self.file_variables.iter().partition(|variable| counts(variable, classes));
        let file_variables =
            counted.iter().rev().map(|variable| (variable.name.clone(), variable.value.clone())).collect();
        let missed = |variable: &&&FileVariable| {
            classes.contains_key(&variable.name) && self.options.variable(&variable.name).is_none()
        };
        let warnings = ignored.iter().rev().filter(missed).map(|FileVariable { name, origin, .. }| {
            format!("{origin}: {name} is ignored, because this workspace is not trusted; read the file, then run `dsh trust`")
        });
        let (cwd, folders, variables) =
            (self.workspace.clone(), self.folders.clone(), self.options.variables.clone());
        let program = self.options.program.clone();
        let untrusted = counted
            .iter()
            .filter(|variable| !variable.trusted && self.options.variable(&variable.name).is_none());
        let untrusted_variables = untrusted.map(|variable| variable.name.clone()).collect();
        (
            Environment { cwd, program, folders, variables, file_variables, untrusted_variables },
            warnings.collect(),
        )
    }

    fn spec(&self, Located { id, row, plugin }: &Located) -> Spec {
        let command = row.text("command").map(str::to_owned);
        let chosen = (command.is_none() || command == self.command)
            && self.alone.as_ref().is_none_or(|alone| alone == id);
        let foreign = plugin.as_ref().is_ok_and(|plugin| !plugin.bundled);
        Spec {
            id: id.clone(),
            enabled: row.is("enabled") && chosen,
            required: row.is("required"),
            isolated: row.text("isolation") == Some("process") || self.surveying && foreign,
            command,
            origin: row.fields.get("use").map(|node| node.origin.to_string()).unwrap_or_default(),
            plugin: plugin.clone(),
            config: if plugin.is_ok() { row.config.to_json() } else { Value::Null },
        }
    }
}

/// A schema that names no key takes none.
fn config_schema(manifest: &Manifest) -> &Value {
    static CLOSED: LazyLock<Value> = LazyLock::new(|| json!({ "type": "object", "properties": {} }));
    let naming = ["properties", "additionalProperties", "anyOf", "oneOf", "allOf", "$ref"];
    if naming.iter().any(|key| manifest.config.get(key).is_some()) { &manifest.config } else { &CLOSED }
}

/// A plugin's config from its defaults and from `keys`, each with its value as `--set` takes it.
pub(crate) fn check_config(manifest: &Manifest, keys: &[(&str, &str)], base: &Path) -> Result<Value> {
    let mut config = Node::empty(Origin::Default);
    for (key, text) in keys {
        set_key(&mut config, manifest, key, text, &Origin::Named("--config".to_owned()));
    }
    Checker::new(config_schema(manifest), base, None).check(&mut config, "")?;
    Ok(config.to_json())
}

pub(crate) fn default_timeouts() -> Result<Timeouts> {
    let mut host = Node::empty(Origin::Default);
    Checker::new(&HOST_SCHEMA, Path::new(""), None).check(&mut host, "host")?;
    Ok(serde_json::from_value(host.to_json())?)
}

fn set_key(config: &mut Node, manifest: &Manifest, key: &str, text: &str, origin: &Origin) {
    let path: Vec<_> = key.split('.').collect();
    config.set(&path, read_value(text, property(&manifest.config, &path), origin));
}

/// The class of each variable that some row reads.
type Classes = BTreeMap<String, Class>;

/// Where two plugins disagree on a variable, the more careful one is believed.
fn classes(rows: &[Located]) -> Classes {
    let mut classes = Classes::new();
    for class in [Class::Sensitive, Class::Secret, Class::Plain] {
        let bindings = rows.iter().flat_map(Located::bindings).filter(|binding| binding.class == class);
        for name in bindings.filter_map(|binding| binding.variable.clone()) {
            classes.entry(name).or_insert(class);
        }
    }
    classes
}

/// An untrusted file sets only what a manifest has classed as harmless to set. So it cannot, say,
/// name a proxy.
fn counts(variable: &FileVariable, classes: &Classes) -> bool {
    variable.trusted || matches!(classes.get(&variable.name), Some(Class::Plain | Class::Secret))
}

fn collect_secrets(node: &Node, values: &mut BTreeSet<String>) {
    if node.secret {
        values.extend([node].into_iter().chain(&node.overrode).filter_map(Node::as_str).map(str::to_owned));
    }
    node.fields().map(|(_, node)| node).chain(node.items()).for_each(|node| collect_secrets(node, values));
}
