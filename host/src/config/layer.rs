//! One layer: a TOML file, or the like from a flag or a plugin, with its fields checked.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use dsh_abi::control::HOST_SERVICE;
use serde_json::{Number, Value, json};
use toml::de::{DeTable, DeValue};

use super::node::{Node, Origin, Shape, Source};
use super::schema::{Checker, allows};
use crate::files::read_text;

/// A manifest's `needs`, and a row's `grants`.
pub(crate) static NEEDS_SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let texts = |description: &str| json!({ "type": "array", "items": { "type": "string" }, "description": description });
    json!({ "type": "object", "description": "What a sandboxed row gets beyond its plugin's needs. They go when a later layer changes `use`.", "properties": {
        "read": texts("Files and folders to read."),
        "write": texts("Files and folders to change."),
        "network": { "type": "boolean", "description": "Whether it can connect to any address." },
        "variables": texts("Environment variables."),
        "services": texts("The services and points to call, or single methods of them."),
        "points": texts("The points to add entries to."),
    } })
});

/// The fields of a row. Their defaults apply once all layers are merged.
pub(super) static ROW_SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    json!({ "type": "object", "properties": {
        "use": { "type": "string", "description": "A plugin's name, or a path relative to this file. `PATH#NAME` picks one plugin of a library." },
        "enabled": { "type": "boolean", "description": "Whether the row runs; by default it does." },
        "required": { "type": "boolean", "description": "Whether dsh exits with 2 if the row cannot start, and its hooks fail closed. By default it only warns." },
        "isolation": { "type": "string", "enum": ["thread", "process", "sandbox"],
            "description": "Where the plugin's code runs: in dsh, in a child process, or in one that has only what it is granted. The last is the default for a program, for what was installed by name, and for a row with `grants`." },
        "grants": *NEEDS_SCHEMA,
        "command": { "type": "string", "description": "The row starts only for `dsh COMMAND`, and gets the remaining arguments. An empty one is plain `dsh`." },
        "standalone": { "type": "boolean", "description": "Whether its command starts with no other row. A bundled one then runs even when your profile is broken." },
        "lazy": { "type": "boolean", "description": "With true, its library stays unopened until one of its services is wanted; that does not count for a required row, a command, or a plugin that provides nothing. With false, a plugin that could stay dormant starts at once." },
        "entry_prefix": { "type": "string", "description": "Goes before the names of its services and points, so that a second instance can run beside the first. Its own `config` then wins over variables." },
        "data_of": { "type": "string", "description": "The row whose data folder and stored keys its plugin gets, if not its own. So a renamed row keeps its data." },
        "config": { "type": "object", "description": "The plugin's settings. They replace an earlier layer's. A path there may start with `~`, or be relative to this file." },
    } })
});

pub(super) fn row_defaults() -> [(&'static str, Value); 3] {
    [("enabled", true.into()), ("required", false.into()), ("isolation", "thread".into())]
}

/// The `[host]` table, whose keys are replaced one by one.
pub(super) static HOST_SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let milliseconds = |default: u64, description: &str| {
        json!({ "type": "integer", "minimum": 0, "maximum": 86_400_000, "default": default,
            "description": description })
    };
    json!({ "type": "object", "properties": {
        "start_timeout_ms": milliseconds(10_000, "A row that has not started by then has failed."),
        "stop_timeout_ms": milliseconds(5_000, "A row that has not stopped by then is given up on."),
        "successor_wait_ms": milliseconds(5_000, "How long a call waits for a service that is being replaced."),
        "hang_timeout_ms": { "type": "integer", "minimum": 20, "maximum": 86_400_000, "default": 30_000,
            "description": "An isolated row that takes no frame for this long is killed." },
        "max_restarts": { "type": "integer", "minimum": 0, "maximum": 1_000, "default": 5,
            "description": "How often in a row an isolated row is restarted after a crash." },
        "max_mappings": { "type": "integer", "minimum": 0, "maximum": 400, "default": 256,
            "description": "How many libraries one process maps. Later ones are isolated." },
        "confinement": { "type": "string", "enum": ["auto", "bubblewrap", "landlock", "seatbelt", "none"],
            "default": "auto", "description": "The back end of sandboxed rows." },
    } })
});

pub(super) static LAYER_SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    json!({ "type": "object", "properties": {
        "include": { "type": "array", "items": { "type": "string" }, "description": "Bundles to apply first, by name or path." },
        "host": { "type": "object" },
        "plugins": { "type": "object", "additionalProperties": *ROW_SCHEMA },
    } })
});

#[derive(Clone, Debug)]
pub(super) struct Layer(Node);

impl Layer {
    pub fn new(mut root: Node) -> Result<Self> {
        Checker::new(&LAYER_SCHEMA, Path::new(""), None).check(&mut root, "")?;
        let layer = Self(root);
        for (id, Node { origin, .. }) in layer.rows() {
            let plain = !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            ensure!(plain, "{origin}: the row id {id:?} may have only ASCII letters, digits, `-` and `_`");
            ensure!(
                id != HOST_SERVICE,
                "{origin}: the row id `{id}` is reserved; the host's settings go under [host]"
            );
        }
        Ok(layer)
    }

    pub fn parse(text: &str, source: Arc<Source>) -> Result<Self> {
        Self::new(parse_root(text, source)?)
    }

    /// What is sound in a file: its includes, and each field of a row that is valid by itself.
    pub fn salvage(text: &str, source: Arc<Source>) -> Result<Self> {
        let root = parse_root(text, source)?;
        let rows = root.get("plugins").into_iter().flat_map(Node::fields);
        let fields =
            rows.flat_map(|(id, row)| row.fields().map(move |(field, _)| vec!["plugins", id, field]));
        let mut sound = Node::empty(root.origin.clone());
        for path in fields.chain([vec!["include"]]) {
            let Some(value) = root.at(&path) else { continue };
            let mut alone = Node::empty(root.origin.clone());
            alone.set(&path, value.clone());
            if Self::new(alone).is_ok() {
                sound.set(&path, value.clone());
            }
        }
        Ok(Self(sound))
    }

    pub fn root(&self) -> &Node {
        &self.0
    }

    /// None unless it was read from a file.
    pub fn file(&self) -> Option<&Path> {
        self.0.origin.source().map(|source| source.path.as_path())
    }

    pub fn includes(&self) -> &[Node] {
        self.0.get("include").map_or(&[], Node::items)
    }

    pub fn rows(&self) -> impl Iterator<Item = (&String, &Node)> {
        self.0.get("plugins").into_iter().flat_map(Node::fields)
    }

    /// The same layer with only some of its rows.
    pub fn with_rows(&self, is_kept: impl Fn(&str) -> bool) -> Self {
        let mut root = self.0.clone();
        if let Some(Node { shape: Shape::Table(rows), .. }) = root.at_mut(&["plugins"]) {
            rows.retain(|id, _| is_kept(id));
        }
        Self(root)
    }

    pub fn host(&self) -> impl Iterator<Item = (&String, &Node)> {
        self.0.get("host").into_iter().flat_map(Node::fields)
    }
}

/// A TOML file as it is written, unchecked.
pub(super) fn parse_root(text: &str, source: Arc<Source>) -> Result<Node> {
    let breaks: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let origin_at =
        |offset: usize| Origin::Line(Arc::clone(&source), breaks.partition_point(|at| *at < offset) + 1);
    // The parser's own rendering quotes the line, which may hold a secret.
    let root = DeTable::parse(text).map_err(|error| {
        let at = error.span().unwrap_or_default().start;
        let line = text.split('\n').nth(breaks.partition_point(|end| *end < at)).unwrap_or_default();
        // Text from a web page can have them, and they look like any other.
        let space = line.chars().find(|c| c.is_whitespace() && !c.is_ascii());
        let hint = space.map(|c| format!("; the line has the special space U+{:04X}", u32::from(c)));
        anyhow!("{}: this is not valid TOML: {}{}", origin_at(at), error.message(), hint.unwrap_or_default())
    })?;
    convert(DeValue::Table(root.into_inner()), origin_at(0), &origin_at)
}

/// Reads a TOML file that is no layer, and checks it as one is checked. Messages call it `shown`.
pub(crate) fn read_checked(path: &Path, shown: &str, schema: &Value) -> Result<Value> {
    let text = read_text(path).with_context(|| format!("cannot read {shown}"))?;
    let mut root =
        parse_root(&text, Arc::new(Source { shown: shown.to_owned(), ..Source::plain(path.to_owned()) }))?;
    Checker::new(schema, Path::new(""), None).check(&mut root, "")?;
    Ok(root.to_json())
}

/// People who know TOML quote a string, on top of their shell's quotes.
pub(super) fn unquoted(text: &str) -> String {
    let quoted = read_value(text, &Value::Null, &Origin::Default);
    quoted.as_str().filter(|_| text.starts_with(['"', '\''])).unwrap_or(text).to_owned()
}

/// Reads the text of a variable or a flag: as it is where `schema` takes a string, else as TOML.
pub(super) fn read_value(text: &str, schema: &Value, origin: &Origin) -> Node {
    let parsed = if allows(schema, "string") { None } else { DeValue::parse(text.trim()).ok() };
    let converted =
        parsed.and_then(|value| convert(value.into_inner(), origin.clone(), &|_| origin.clone()).ok());
    converted.unwrap_or_else(|| Node::from_json(&text.into(), origin))
}

/// A field's origin is the line of its key.
fn convert(value: DeValue<'_>, origin: Origin, origin_at: &dyn Fn(usize) -> Origin) -> Result<Node> {
    let shape = match value {
        DeValue::String(text) => Shape::Scalar(text.replace("\r\n", "\n").into()),
        DeValue::Boolean(flag) => Shape::Scalar(flag.into()),
        DeValue::Datetime(time) => Shape::Scalar(time.to_string().into()),
        DeValue::Integer(number) => {
            let number = i64::from_str_radix(number.as_str(), number.radix());
            Shape::Scalar(number.ok().with_context(|| format!("{origin}: the number is too large"))?.into())
        }
        DeValue::Float(number) => match number.as_str().parse().ok().and_then(Number::from_f64) {
            Some(number) => Shape::Scalar(number.into()),
            None => bail!("{origin}: the number must be finite"),
        },
        DeValue::Array(items) => {
            let items = items.into_iter().map(|item| (origin_at(item.span().start), item.into_inner()));
            Shape::List(items.map(|(origin, item)| convert(item, origin, origin_at)).collect::<Result<_>>()?)
        }
        DeValue::Table(table) => {
            let fields = table.into_iter().map(|(key, value)| {
                let node = convert(value.into_inner(), origin_at(key.span().start), origin_at)?;
                Ok((key.into_inner().into_owned(), node))
            });
            Shape::Table(fields.collect::<Result<_>>()?)
        }
    };
    Ok(Node::new(shape, origin))
}
