//! Takes the host's and the bound flags out of a command line, wherever they stand.
//!
//! A parser for the whole line would have to know each command's flags, and those belong to plugins.

use anyhow::{Context, Result, ensure};

use crate::config::{Located, allows, property};

pub(super) struct Flag {
    pub name: String,
    /// What help calls its value; none for a switch.
    pub value: Option<String>,
    pub help: String,
}

/// Each one's name, the name of its value if it takes one, and its help.
pub(super) const HOST_FLAGS: [[&str; 3]; 7] = [
    ["profile", "NAME|FILE", "The profile to boot [default: default]"],
    ["patch", "FILE", "A layer over the others; may be repeated"],
    ["set", "ROW.KEY=VALUE", "Set one key; may be repeated"],
    ["pin", "FILE", "A layer whose keys win even over variables, flags and --set; may be repeated"],
    ["cwd", "FOLDER", "The workspace [default: the current folder]"],
    ["safe", "", "Boot the bundled profile, with only the restrictions of your config"],
    [
        "dump-config",
        "",
        "Print every setting with its origin, or only a following ROW[.KEY]; takes --changed, --diff PROFILE and --json",
    ],
];

impl From<[&str; 3]> for Flag {
    fn from([name, value, help]: [&str; 3]) -> Self {
        Self {
            name: name.to_owned(),
            value: if value.is_empty() { None } else { Some(value.to_owned()) },
            help: help.to_owned(),
        }
    }
}

/// The flags that the enabled rows' manifests bind to config keys, each once.
pub(super) fn bound_flags(rows: &[Located]) -> Vec<Flag> {
    let mut flags: Vec<Flag> = Vec::new();
    let plugins = rows.iter().filter(|located| located.row.is("enabled")).flat_map(|located| &located.plugin);
    for plugin in plugins {
        for (binding, name) in
            plugin.summary.bindings.iter().filter_map(|binding| Some((binding, binding.flag.as_deref()?)))
        {
            let schema = property(&plugin.manifest().config, &binding.key.split('.').collect::<Vec<_>>());
            let value = if allows(schema, "boolean") { String::new() } else { name.to_uppercase() };
            let description = schema["description"].as_str().unwrap_or_default().replace('\n', " ");
            let mut help = description.trim_end_matches('.').to_owned();
            if allows(schema, "array") {
                help += "; may be repeated";
            }
            let reserved = ["help", "version"].into_iter().chain(HOST_FLAGS.map(|[name, ..]| name));
            if !reserved.chain(flags.iter().map(|flag| flag.name.as_str())).any(|taken| taken == name) {
                flags.push([name, &value, &help].into());
            }
        }
    }
    flags
}

/// Whether a word has the form of a command's or a flag's name.
pub(super) fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}

/// The flags that were given, with their values, and the other arguments.
pub(super) type Extracted = (Vec<(String, String)>, Vec<String>);

/// Nothing after `--` is a flag. A switch has the value `true`.
pub(super) fn extract(args: Vec<String>, flags: &[Flag]) -> Result<Extracted> {
    let mut given = Vec::new();
    let mut rest = Vec::new();
    let mut args = args.into_iter();
    while let Some(arg) = args.next() {
        let (name, attached) =
            arg.split_once('=').map_or((arg.as_str(), None), |(name, value)| (name, Some(value)));
        let Some(flag) = flags.iter().find(|flag| name.strip_prefix("--") == Some(&flag.name)) else {
            let ends_flags = arg == "--";
            rest.push(arg);
            if ends_flags {
                rest.extend(args.by_ref());
            }
            continue;
        };
        let value = match &flag.value {
            Some(what) => attached
                .map(str::to_owned)
                .or_else(|| args.next())
                .with_context(|| format!("{name} needs a {what}"))?,
            None => {
                ensure!(attached.is_none(), "{name} takes no value");
                "true".to_owned()
            }
        };
        given.push((flag.name.clone(), value));
    }
    Ok((given, rest))
}
