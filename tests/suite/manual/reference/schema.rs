//! A JSON Schema as a flat list of keys, for settings and for tools' parameters.

use serde_json::Value;

use super::{escaped, grouped};

/// A longer default, such as a prompt, would swamp its table.
const MAX_DEFAULT_CHARS: usize = 200;

pub struct Key<'a> {
    /// Such as `routes.NAME.model`.
    pub path: String,
    pub schema: &'a Value,
    pub is_required: bool,
}

/// The keys right below a table, or below the tables in a list. `NAME` stands for a key that the user chooses.
pub fn children<'a>(path: &str, schema: &'a Value) -> Vec<Key<'a>> {
    let join = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    let mut keys = Vec::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let is_required = list(&schema["required"]).iter().any(|it| it == name);
        keys.push(Key { path: join(name), schema: property, is_required });
    }
    if schema["additionalProperties"]["properties"].is_object() {
        keys.push(Key { path: join("NAME"), schema: &schema["additionalProperties"], is_required: false });
    }
    if schema["items"].is_object() {
        keys.extend(children(&format!("{path}[]"), &schema["items"]));
    }
    keys.extend(alternatives(schema).iter().flat_map(|it| children(path, it)));
    keys
}

/// The keys at every depth.
pub fn descendants<'a>(path: &str, schema: &'a Value) -> Vec<Key<'a>> {
    let mut keys = Vec::new();
    for key in children(path, schema) {
        let below = descendants(&key.path, key.schema);
        keys.push(key);
        keys.extend(below);
    }
    keys
}

impl Key<'_> {
    pub fn kind(&self) -> String {
        let required = if self.is_required { ", required" } else { "" };
        format!("{}{required}", kind(self.schema))
    }

    pub fn default(&self) -> String {
        let default = &self.schema["default"];
        let mut shown = default.clone();
        if let Some(table) = shown.as_object_mut() {
            table.retain(|_, value| !value.is_null());
        }
        let text = toml::Value::try_from(&shown).map(|value| value.to_string()).unwrap_or_default();
        match default.as_u64() {
            Some(number) => grouped(number),
            None if ["", "\"\"", "[]", "{}"].contains(&text.as_str()) => String::new(),
            None if text.len() > MAX_DEFAULT_CHARS || text.contains(['\n', '`']) => {
                "See `--dump-config`".to_owned()
            }
            None => format!("`{text}`"),
        }
    }

    pub fn meaning(&self) -> String {
        let mut meaning = escaped(self.schema["description"].as_str().unwrap_or_default());
        for choice in alternatives(self.schema) {
            if let (Some(value), Some(about)) = (choice["const"].as_str(), choice["description"].as_str()) {
                meaning += &format!(" `{value}`: {}", escaped(about));
            }
        }
        meaning
    }
}

fn kind(schema: &Value) -> String {
    let values = list(&schema["enum"]).iter().chain(schema.get("const")).filter_map(Value::as_str);
    let mut kinds = Vec::from_iter(values.map(|value| format!("`{value}`")));
    kinds.extend(alternatives(schema).iter().filter(|it| it["type"] != "null").map(kind));
    if !kinds.is_empty() {
        return kinds.join(" or ");
    }
    let name = schema["type"].as_str().or(list(&schema["type"]).first().and_then(Value::as_str));
    match (name.unwrap_or("any"), schema["format"].as_str().unwrap_or_default()) {
        ("string", "secret") => "secret".to_owned(),
        ("string", "address") => "URL".to_owned(),
        ("string", "path" | "input-file" | "file-text") => "path".to_owned(),
        ("array", _) => format!("list of {}", kind(&schema["items"])),
        ("object", _) => "table".to_owned(),
        (name, _) => format!("{name}{}", range(schema)),
    }
}

/// A minimum of zero goes without saying.
fn range(schema: &Value) -> String {
    let bound = |name: &str| schema.get(name).map(|it| it.as_u64().map_or(it.to_string(), grouped));
    match (bound("minimum"), bound("maximum")) {
        (Some(least), Some(most)) => format!(", {least} to {most}"),
        (None, Some(most)) => format!(", up to {most}"),
        (Some(least), None) if least != "0" => format!(", from {least}"),
        _ => String::new(),
    }
}

fn alternatives(schema: &Value) -> &[Value] {
    list(schema.get("anyOf").unwrap_or(&schema["oneOf"]))
}

/// Nothing, if it is no array.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
