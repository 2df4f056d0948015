//! A tool's schema in a form that every provider takes. It may allow more, since the server still checks.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

/// Limit: A tool's schema. Past it, the tool is left out with a warning.
pub const MAX_SCHEMA_BYTES: usize = 64_000;

/// The keywords whose values are schemas by name.
const NAMED: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];
/// Those whose values are a schema, or a list of them.
const NESTED: [&str; 13] = [
    "items",
    "prefixItems",
    "additionalItems",
    "contains",
    "additionalProperties",
    "propertyNames",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
];

/// Providers refuse a whole request for one schema that is not a plain object with `properties`.
pub fn parameters(schema: &Value) -> Result<Value> {
    let mut schema = if schema.is_null() { json!({}) } else { schema.clone() };
    ensure!(schema.to_string().len() <= MAX_SCHEMA_BYTES, "its schema is past {MAX_SCHEMA_BYTES} bytes");
    modernise(&mut schema);
    let whole = schema.clone();
    let fields = schema.as_object_mut().context("its schema is not an object")?;
    fields.retain(|key, value| key != "$schema" && !value.is_null());
    ensure!(*fields.entry("type").or_insert(json!("object")) == "object", "its arguments are not an object");
    ensure!(fields.get("required").is_none_or(Value::is_array), "its `required` is not a list");
    // Nor do they take alternatives at the top. The server still checks those.
    let alternatives = ["allOf", "anyOf", "oneOf"].map(|key| fields.shift_remove(key).unwrap_or_default());
    let properties = fields.entry("properties").or_insert(json!({}));
    let properties = properties.as_object_mut().context("its `properties` are not an object")?;
    let mut merged = serde_json::Map::new();
    for part in alternatives.iter().filter_map(Value::as_array).flatten() {
        let named = part["$ref"].as_str().and_then(|pointer| whole.pointer(pointer.strip_prefix('#')?));
        for (key, own) in
            named.into_iter().chain([part]).filter_map(|it| it["properties"].as_object()).flatten()
        {
            let known = merged.entry(key).or_insert(own.clone());
            if known != own {
                *known = json!({ "anyOf": [known.take(), own] });
            }
        }
    }
    for (key, property) in merged {
        properties.entry(key).or_insert(property);
    }
    Ok(schema)
}

/// Providers read each schema as draft 2020-12, while many servers write an older one.
fn modernise(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    if let Some(places) = fields.get_mut("items").filter(|items| items.is_array()).map(Value::take) {
        fields.entry("prefixItems").or_insert(places);
    }
    // OpenAI wants `items` on each array, and dsh's own check would hold a tuple's first places to it.
    let is_bare = fields.get("type").is_some_and(|kind| kind == "array") && !fields.contains_key("items");
    if is_bare || fields.contains_key("prefixItems") {
        fields.insert("items".to_owned(), json!({}));
    }
    if let Some(Value::String(pointer)) = fields.get_mut("$ref") {
        for digit in 0..10 {
            *pointer = pointer.replace(&format!("/items/{digit}"), &format!("/prefixItems/{digit}"));
        }
    }
    // The oldest drafts have these as flags.
    for flag in ["exclusiveMinimum", "exclusiveMaximum", "required"] {
        if fields.get(flag).is_some_and(Value::is_boolean) {
            fields.shift_remove(flag);
        }
    }
    for (key, value) in fields {
        let inner: Vec<_> = match value {
            Value::Object(named) if NAMED.contains(&&**key) => named.values_mut().collect(),
            _ if !NESTED.contains(&&**key) => continue,
            Value::Array(list) => list.iter_mut().collect(),
            Value::Bool(_) => continue,
            one => vec![one],
        };
        for schema in inner {
            // Ollama reads a property or an alternative only as an object.
            if let Value::Bool(allows) = *schema {
                *schema = if allows { json!({}) } else { json!({ "not": {} }) };
            }
            modernise(schema);
        }
    }
}
