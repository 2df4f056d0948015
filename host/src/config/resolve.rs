//! From merged rows to a plan: finds each plugin, applies the single keys, and checks each config.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail};
use dsh_abi::control::SecretList;
use dsh_abi::manifest::{Class, Manifest};
use serde_json::{Value, json};

use super::handover::{hand_over, read_files, with_prefix};
use super::layer::{HOST_SCHEMA, read_value};
use super::merge::{Merged, Row, merge};
use super::node::{Format, Node, Origin, Shape};
use super::schema::{Checker, allows, property};
use super::stack::library_of;
use super::texts::Texts;
use super::variables::Variables;
use super::{Profile, isolation};
use crate::files::resolve_path;
use crate::kernel::{Isolation, Plan, Spec, StartWhen, Timeouts};
use crate::library::{Plugin, Summary, check_dsh_version};
use crate::spelling::suggestion;

/// A row with its plugin, or the line that says why it has none.
pub(crate) struct Located {
    pub id: String,
    pub row: Row,
    pub plugin: Result<Plugin, String>,
}

impl Located {
    pub(super) fn new(id: String, mut row: Row, plugin: Result<Plugin, String>) -> Self {
        if let Ok(plugin) = &plugin {
            isolation::apply_default(&mut row, plugin);
        }
        Self { id, row, plugin }
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        self.plugin.as_ref().ok().map(Plugin::manifest)
    }

    /// Whether its plugin binds `flag` as one that takes no value.
    pub(super) fn has_switch(&self, flag: &str) -> bool {
        let Ok(plugin) = &self.plugin else { return false };
        let mut bindings =
            plugin.summary.bindings.iter().filter(|binding| binding.flag.as_deref() == Some(flag));
        bindings.any(|binding| {
            let path: Vec<_> = binding.key.split('.').collect();
            allows(property(&plugin.manifest().config, &path), "boolean")
        })
    }
}

/// The merged layers with their plugins, which is enough to tell the commands and the flags.
pub(crate) struct Draft {
    pub rows: Vec<Located>,
    pub(super) host: Node,
}

pub(crate) struct Resolved {
    pub rows: Vec<Located>,
    pub(super) host: Node,
    pub plan: Plan,
}

/// `--set ROW.command=…` can only mean the config key of that name, if a bundled plugin has one and is no command.
fn move_command_to_config(row: &mut Row, plugin: &Plugin) {
    let is_from_set = |node: &Node| matches!(&node.origin, Origin::Named(name) if name.starts_with("--set "));
    if row.fields.get("command").is_some_and(is_from_set)
        && plugin.bundled
        && !plugin.summary.command
        && plugin.manifest().config["properties"].get("command").is_some()
        && let Some(command) = row.fields.take(&["command"])
    {
        row.config.set(&["command"], command);
    }
}

impl Profile {
    pub(crate) fn locate(&mut self) -> Result<Vec<Located>> {
        Ok(self.draft()?.rows)
    }

    pub(crate) fn draft(&mut self) -> Result<Draft> {
        let Merged { rows, host } =
            merge(self.layers.iter().chain(self.overrides.values().map(|overrides| &overrides.layer)))?;
        let confinement = host.get("confinement").filter(|node| !is_unapproved(&node.origin));
        self.catalog.jailer.backend = confinement.and_then(Node::as_str).unwrap_or("auto").to_owned();
        let locate = |(id, mut row): (String, Row)| {
            let plugin = self.find_plugin(&row);
            if let Ok(plugin) = &plugin {
                move_command_to_config(&mut row, plugin);
            }
            Located::new(id, row, plugin)
        };
        Ok(Draft { rows: rows.into_iter().map(locate).collect(), host })
    }

    pub(super) fn find_plugin(&mut self, row: &Row) -> Result<Plugin, String> {
        let written = row.text("use").unwrap_or_default();
        let origin = row.fields.get("use").map(|node| node.origin.clone()).unwrap_or_default();
        let found = match library_of(written) {
            None => self.catalog.by_name(written),
            Some((shown, _)) if is_unapproved(&origin) => Err(format!("{shown} is not trusted yet")),
            Some((shown, name)) => {
                let path =
                    resolve_path(shown, origin.folder().unwrap_or(&self.options.base), self.options.home());
                let file = origin.source().map_or(Ok(path.clone()), |source| source.locate(&path));
                file.map_err(|error| error.to_string())
                    .and_then(|file| self.catalog.by_path(&file, shown, name))
            }
        };
        let fitting = found.and_then(|plugin| {
            check_dsh_version(plugin.summary.dsh.as_deref())
                .map_err(|why| format!("`{}` {why}", plugin.summary.name))?;
            Ok(plugin)
        });
        fitting.map_err(|reason| format!("{origin}: {reason}"))
    }

    pub(crate) fn resolve(&mut self) -> Result<Resolved> {
        let draft = self.draft()?;
        self.resolve_draft(draft)
    }

    /// Applies the variables, the flags and each `--set`, and checks each row's config.
    pub(crate) fn resolve_draft(&self, Draft { mut rows, mut host }: Draft) -> Result<Resolved> {
        let base = &self.options.base;
        let home = self.options.home();
        Checker::new(&HOST_SCHEMA, base, home).check(&mut host, "host")?;
        if let Some(key) = self.config_keys.iter().find(|key| rows.iter().all(|row| row.id != key.row)) {
            let hint = suggestion(&key.row, rows.iter().map(|row| row.id.as_str()));
            bail!("{}: there is no row `{}`{hint}", key.origin, key.row);
        }

        super::slips::check(&rows)?;

        let plugins: Vec<_> = rows.iter().filter_map(|located| located.plugin.as_ref().ok()).collect();
        let mut variables = Variables::new(self, &plugins);
        let mut secret_values = BTreeSet::new();
        for located in &mut rows {
            let Ok(plugin) = &located.plugin else { continue };
            let id = &located.id;
            let row = &mut located.row;
            if row.is("enabled") {
                row.check_restrictions(id, plugin)?;
            }
            self.set_single_keys(id, plugin, &variables, row);
            if self.leaves_defaults_to(plugin, row) {
                continue;
            }
            let mut checker = Checker::new(config_schema(plugin.manifest()), base, home);
            let checked = checker.check(&mut row.config, &format!("plugins.{id}.config"));
            let checked = checked.and_then(|()| use_trusted_copies(&mut row.config));
            // Switching a row off must get past its errors. Its secrets may then be unmarked.
            if checked.is_err() && !row.is("enabled") {
                row.config = Node::empty(Origin::Default);
                continue;
            }
            checked?;
            checker.secret_variables.into_iter().for_each(|name| variables.add_secret(name));
            row.config.walk(&mut |node| secret_values.extend(node.secrets().map(str::to_owned)));
        }

        secret_values.extend(variables.secret_values());
        let plan = Plan {
            rows: rows.iter().map(|located| self.spec(located, &variables)).collect(),
            timeouts: serde_json::from_value(host.to_json())?,
            secrets: SecretList {
                variables: variables.secret_names(),
                values: secret_values.into_iter().collect(),
            },
            environment: variables.environment(),
            warnings: self.warnings.iter().cloned().chain(variables.warnings()).collect(),
            bundled: self.catalog.bundled_names(),
            jailer: self.catalog.jailer.clone(),
        };
        Ok(Resolved { rows, host, plan })
    }

    /// Whether a row can start with an empty config, which spares a launch from reading most schemas. A bundled
    /// plugin fills in its own defaults, and none of those is a path, a secret or a service.
    fn leaves_defaults_to(&self, plugin: &Plugin, row: &Row) -> bool {
        let is_empty = row.config.fields().next().is_none();
        is_empty && plugin.bundled && !self.shows_defaults && !plugin.summary.may_require_config
    }

    /// The same with every default filled in, to be shown.
    pub(crate) fn resolve_for_dump(&self) -> Result<Resolved> {
        Self { shows_defaults: true, ..self.clone() }.resolve()
    }

    /// The input files that the workspace's config names. Errors in it are for a boot to report.
    pub(super) fn input_files(&mut self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for Located { mut row, plugin, .. } in self.locate().unwrap_or_default() {
            let Ok(plugin) = &plugin else { continue };
            let _ = Checker::new(config_schema(plugin.manifest()), &self.options.base, self.options.home())
                .check(&mut row.config, "");
            row.config.walk(&mut |node| {
                let of_workspace = node.origin.source().is_some_and(|source| source.snapshot.is_some());
                if of_workspace && matches!(node.format, Format::InputFile | Format::FileText) {
                    files.extend(node.as_str().map(PathBuf::from));
                }
            });
        }
        files
    }

    /// Variables, then flags, then each `--set`.
    fn set_single_keys(&self, id: &str, plugin: &Plugin, variables: &Variables, row: &mut Row) {
        // A row with a prefix runs beside another of its plugin, for which the variables are meant.
        let has_prefix = row.text("entry_prefix").is_some();
        let from_files = row.config.clone();
        let config = &mut row.config;
        let has_pins = self.has_pinned_config(id);
        let is_pinned = |key: &str| has_pins && from_files.at(&key.split('.').collect::<Vec<_>>()).is_some();
        let mut bindings: Vec<_> = plugin.summary.bindings.iter().collect();
        bindings.retain(|binding| !is_pinned(&binding.key));
        let mut fed = bindings.clone();
        fed.retain(|binding| !has_prefix || config.get(&binding.key).is_none());
        for binding in fed {
            if let Some((text, origin)) = binding.variable.as_deref().and_then(|name| variables.get(name)) {
                set_key(config, plugin.manifest(), &binding.key, text, &origin);
            }
        }
        for (flag, text) in &self.flags {
            for binding in bindings.iter().filter(|binding| binding.flag.as_ref() == Some(flag)) {
                apply_flag(
                    config,
                    plugin.manifest(),
                    &binding.key,
                    text,
                    &Origin::Named(format!("--{flag}")),
                );
            }
        }
        for given in self.config_keys.iter().filter(|given| given.row == id && !is_pinned(&given.key)) {
            set_key(config, plugin.manifest(), &given.key, &given.text, &given.origin);
        }
        // A key that a secret variable can feed is a secret wherever it was set.
        for binding in plugin.summary.bindings.iter().filter(|binding| binding.class == Class::Secret) {
            config.mark_secret(&binding.key.split('.').collect::<Vec<_>>());
        }
        row.drop_tied_keys(&from_files, plugin);
    }

    fn spec(&self, Located { id, row, plugin }: &Located, variables: &Variables) -> Spec {
        let command = row.text("command").map(str::to_owned);
        let chosen = (command.is_none() || command == self.command)
            && self.alone.as_ref().is_none_or(|alone| alone == id);
        let enabled = row.is("enabled") && chosen;
        let origin = row.fields.get("use").map(|node| node.origin.to_string()).unwrap_or_default();
        let (plugin, isolation) = match plugin.as_ref().map(|plugin| isolation::of_row(row, plugin)) {
            Ok(Ok(isolation)) => (plugin.clone(), isolation),
            Ok(Err(error)) => (Err(format!("{origin}: {error:#}")), Isolation::Thread),
            Err(reason) => (Err(reason.clone()), Isolation::Thread),
        };
        let handed = plugin.and_then(|plugin| hand_over(plugin, &row.config, &self.texts, enabled));
        let entry_prefix = row.text("entry_prefix").unwrap_or_default().to_owned();
        let (plugin, config) = match handed {
            Ok((plugin, config)) => (Ok(with_prefix(plugin, &entry_prefix)), config),
            Err(reason) => (Err(reason), Value::Null),
        };
        let start = plugin.as_ref().map_or(StartWhen::Ready, |plugin| self.start_when(row, &plugin.summary));
        let foreign = plugin.as_ref().is_ok_and(|plugin| !plugin.bundled);
        let file_variables =
            plugin.as_ref().map(|plugin| variables.read_directly_by(plugin)).unwrap_or_default();
        Spec {
            id: id.clone(),
            enabled,
            required: row.is("required"),
            isolation: match isolation {
                Isolation::Thread if self.surveying && foreign => Isolation::Process,
                isolation => isolation,
            },
            start,
            command: if row.is("enabled") { command } else { None },
            entry_prefix,
            data_of: row.text("data_of").map(str::to_owned),
            origin,
            plugin,
            config: Arc::new(config),
            file_variables,
            settings: None,
        }
    }

    fn start_when(&self, row: &Row, summary: &Summary) -> StartWhen {
        // A survey is to show how every row fares.
        if row.is("required") || row.text("command").is_some() || self.surveying {
            return StartWhen::Ready;
        }
        let has_lazy = row.fields.get("lazy").is_some();
        // Nothing would ever ask for a lazy row that has no service.
        if row.is("lazy") && !summary.provides.is_empty() {
            return StartWhen::ServiceWanted;
        }
        if has_lazy && !row.is("lazy") {
            return StartWhen::Ready;
        }
        // The manifest's entries are those of a plugin that nobody has told anything.
        let is_configured = row.config.fields().any(|(_, node)| !matches!(node.origin, Origin::Default));
        let has_file = |file: &String| self.has_project_file(file);
        if summary.entries.is_none() || is_configured || summary.trusts.iter().any(has_file) {
            return StartWhen::Ready;
        }
        StartWhen::EntryCalled
    }
}

/// Whether a value comes from a workspace's config that is read only to be shown to the user.
fn is_unapproved(origin: &Origin) -> bool {
    origin
        .source()
        .and_then(|source| source.snapshot.as_ref())
        .is_some_and(|snapshot| snapshot.is_unapproved())
}

/// A schema that names no key takes none.
pub(super) fn config_schema(manifest: &Manifest) -> &Value {
    static CLOSED: LazyLock<Value> = LazyLock::new(|| json!({ "type": "object", "properties": {} }));
    let naming = ["properties", "additionalProperties", "anyOf", "oneOf", "allOf", "$ref"];
    if naming.iter().any(|key| manifest.config.get(key).is_some()) { &manifest.config } else { &CLOSED }
}

/// A plugin's config from its defaults and from `keys`, each with its value as `--set` takes it.
pub(crate) fn check_config(
    manifest: &Manifest,
    keys: &[(&str, &str)],
    base: &Path,
    is_sandboxed: bool,
) -> Result<Value> {
    let mut config = Node::empty(Origin::Default);
    for (key, text) in keys {
        set_key(&mut config, manifest, key, text, &Origin::Named("--config".to_owned()));
    }
    Checker::new(config_schema(manifest), base, None).check(&mut config, "")?;
    if is_sandboxed {
        isolation::refuse_own_choices(&config, manifest)?;
    }
    read_files(&mut config, &Texts::default())?;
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

/// A flag sets its key, or adds to it if it is a list.
fn apply_flag(config: &mut Node, manifest: &Manifest, key: &str, text: &str, origin: &Origin) {
    let path: Vec<_> = key.split('.').collect();
    let schema = property(&manifest.config, &path);
    if !allows(schema, "array") || allows(schema, "string") {
        return set_key(config, manifest, key, text, origin);
    }
    // The value is one item, unless it is written as a whole list.
    let items = match read_value(text, schema, origin).shape {
        Shape::List(items) => items,
        _ => vec![read_value(text, &schema["items"], origin)],
    };
    if config.at_mut(&path).is_none() {
        let defaults = Node::from_json(&schema["default"], &Origin::Default).items().to_vec();
        config.set(&path, Node::new(Shape::List(defaults), origin.clone()));
    }
    // A value of another type stays, for the check to report.
    if let Some(Node { shape: Shape::List(list), .. }) = config.at_mut(&path) {
        list.extend(items);
    }
}

fn use_trusted_copies(config: &mut Node) -> Result<()> {
    let mut outcome = Ok(());
    config.walk(&mut |Node { shape, origin, format, .. }| {
        if let (Shape::Scalar(path), Some(source), Format::InputFile) = (shape, origin.source(), format) {
            match source.locate(Path::new(path.as_str().unwrap_or_default())) {
                Ok(copy) => *path = copy.to_string_lossy().into(),
                error => outcome = error.map(drop).context(origin.to_string()),
            }
        }
    });
    outcome
}
