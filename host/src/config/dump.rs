//! `--dump-config`: every value with its origin, as TOML or as JSON.

use std::fmt::Write;

use serde_json::{Map, Value, json};

use super::Resolved;
use super::merge::Dropped;
use super::node::{Node, Shape};
use super::resolve::Located;

const MASK: &str = "********";

pub(crate) fn dump_json(resolved: &Resolved) -> String {
    let row = |located: &Located| {
        let mut fields = traced_fields(&located.row.fields);
        fields.insert("config".to_owned(), traced_fields(&shown_config(located)).into());
        let dropped = |Dropped { key, origin, by }: &Dropped| json!({ "key": key, "origin": origin.to_string(), "by": by.to_string() });
        fields.insert("dropped".to_owned(), located.row.dropped.iter().map(dropped).collect());
        if let Err(reason) = &located.plugin {
            fields.insert("error".to_owned(), reason.as_str().into());
        }
        (located.id.clone(), Value::from(fields))
    };
    let plugins: Map<_, _> = resolved.rows.iter().map(row).collect();
    format!("{:#}\n", json!({ "host": traced_fields(&resolved.host), "plugins": plugins }))
}

fn traced_fields(table: &Node) -> Map<String, Value> {
    let traced = |node: &Node| {
        let mut traced = json!({ "value": node.to_json_with(Some(MASK)), "origin": node.origins() });
        if !node.overrode.is_empty() {
            let old = |old: &Node| json!({ "value": overridden_value(node, old), "origin": old.origin.to_string() });
            traced["overrode"] = node.overrode.iter().map(old).collect();
        }
        if node.table().is_some() && !node.secret {
            traced["fields"] = traced_fields(node).into();
        }
        traced
    };
    table.fields().map(|(key, node)| (key.clone(), traced(node))).collect()
}

pub(crate) fn dump_toml(resolved: &Resolved) -> String {
    let mut text = "# Each value is followed by its origin.\n\n[host]\n".to_owned();
    write_fields(&mut text, "", &resolved.host);
    for located in &resolved.rows {
        let Located { id, row, plugin } = located;
        let _ = writeln!(text, "\n[plugins.{id}]");
        write_fields(&mut text, "", &row.fields);
        if let Err(reason) = plugin {
            comment(&mut text, &format!("error: {reason}"));
        }
        let config = shown_config(located);
        let declared = located.manifest().and_then(|manifest| manifest.config["properties"].as_object());
        let unset: Vec<_> =
            declared.into_iter().flat_map(Map::keys).filter(|key| config.get(key).is_none()).collect();
        if config.fields().count() + unset.len() + row.dropped.len() > 0 {
            let _ = writeln!(text, "\n[plugins.{id}.config]");
        }
        write_fields(&mut text, "", &config);
        for key in unset {
            comment(&mut text, &format!("{key} is not set"));
        }
        for Dropped { key, origin, by } in &row.dropped {
            comment(&mut text, &format!("{key} from {origin} was dropped: {by} replaced the table"));
        }
    }
    text
}

/// Nested tables become dotted keys, so that each value has a line and an origin of its own.
fn write_fields(text: &mut String, prefix: &str, table: &Node) {
    for (key, node) in table.fields() {
        let bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let key = format!("{prefix}{}", if bare { key.clone() } else { quoted(key) });
        let old = |old: &Node| match overridden_value(node, old) {
            Value::Null => format!("the value from {}", old.origin),
            value => format!("{} from {}", one_line(&value), old.origin),
        };
        let overrode = node.overrode.iter().map(old).collect::<Vec<_>>().join(", ");
        if node.fields().next().is_some() && !node.secret {
            if !overrode.is_empty() {
                comment(text, &format!("{key} overrides {overrode}"));
            }
            write_fields(text, &format!("{key}."), node);
        } else {
            let _ = write!(text, "{key} = {} ", to_toml(&node.to_json_with(Some(MASK))));
            comment(
                text,
                &if overrode.is_empty() {
                    node.origins()
                } else {
                    format!("{}; overrides {overrode}", node.origins())
                },
            );
        }
    }
}

/// Without its plugin there is no schema to say which of a row's values are secrets.
fn shown_config(located: &Located) -> Node {
    let mut config = located.row.config.clone();
    if let (Err(_), Shape::Table(table)) = (&located.plugin, &mut config.shape) {
        table.values_mut().for_each(|node| node.secret = true);
    }
    config
}

/// A replaced list or table was never checked, and so may hold secrets that are not marked.
fn overridden_value(node: &Node, old: &Node) -> Value {
    match &old.shape {
        _ if node.secret => MASK.into(),
        Shape::Scalar(_) => Node { format: node.format, ..old.clone() }.to_json_with(Some(MASK)),
        _ => Value::Null,
    }
}

fn comment(text: &mut String, words: &str) {
    let _ = writeln!(text, "# {}", words.replace(char::is_control, " "));
}

fn one_line(value: &Value) -> String {
    let text = to_toml(value);
    text.char_indices().nth(60).map_or(text.clone(), |(at, _)| format!("{}…", &text[..at]))
}

fn to_toml(value: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::String(text) => quoted(text),
        Value::Array(items) => {
            format!("[{}]", joined(items.iter().filter(|item| !item.is_null()).map(to_toml).collect()))
        }
        Value::Object(fields) => {
            format!(
                "{{{}}}",
                joined(
                    fields
                        .iter()
                        .map(|(key, value)| format!("{} = {}", quoted(key), to_toml(value)))
                        .collect()
                )
            )
        }
        scalar => scalar.to_string(),
    }
}

/// A one-line TOML string with no control character, whatever a terminal would make of one.
fn quoted(text: &str) -> String {
    let json = Value::from(text).to_string();
    json.chars().map(|c| if c.is_control() { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}
