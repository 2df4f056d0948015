//! `--dump-config`: the selected values with their origins, as TOML or as JSON.

use std::fmt::Write;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::merge::Dropped;
use super::node::{MASK, Node, Shape};
use super::selection::{SelectedRow, Selection, Setting};

impl Selection {
    pub fn to_json(&self) -> String {
        format!("{:#}\n", self.to_value())
    }

    pub(super) fn to_value(&self) -> Value {
        let row = |row: &SelectedRow| {
            let mut fields = self.traced_fields(&row.fields);
            fields.insert("config".to_owned(), self.traced_fields(&row.config).into());
            let dropped = |Dropped { key, origin, by }: &Dropped| json!({ "key": key, "origin": origin.to_string(), "by": by.to_string() });
            fields.insert("dropped".to_owned(), row.dropped.iter().map(dropped).collect());
            if let Some(reason) = &row.error {
                fields.insert("error".to_owned(), reason.as_str().into());
            }
            (row.id.clone(), Value::from(fields))
        };
        let host = self.host.as_ref().map(|host| self.traced_fields(&host.fields)).unwrap_or_default();
        let mut dump = json!({ "host": host, "plugins": self.rows.iter().map(row).collect::<Value>() });
        if self.other.is_some() {
            dump["absent_rows"] = self.absent_rows.clone().into();
        }
        dump
    }

    fn traced_fields(&self, fields: &IndexMap<String, Setting>) -> Map<String, Value> {
        let shows_unset = self.is_part || self.other.is_some();
        let shown = fields.iter().filter(|(_, setting)| shows_unset || setting.value.is_some());
        shown.map(|(key, setting)| (key.clone(), self.traced(setting))).collect()
    }

    fn traced(&self, setting: &Setting) -> Value {
        let node = setting.value.as_ref();
        let mut traced = json!({ "value": shown_value(setting), "origin": node.map(Node::origins) });
        if let Some(node) = node.filter(|node| !node.overrode.is_empty()) {
            let old = |old: &Node| json!({ "value": overridden_value(node, old), "origin": old.origin.to_string() });
            traced["overrode"] = node.overrode.iter().map(old).collect();
        }
        if !setting.fields.is_empty() || node.is_some_and(|node| node.table().is_some() && !node.is_masked())
        {
            traced["fields"] = self.traced_fields(&setting.fields).into();
        }
        if let Some(description) = &setting.description {
            traced["description"] = description.as_str().into();
        }
        if self.other.is_some() && setting.fields.is_empty() {
            let other =
                |other: &Node| json!({ "value": other.to_json_with(Some(MASK)), "origin": other.origins() });
            traced["other"] = setting.other.as_ref().map(other).into();
        }
        traced
    }

    pub fn to_toml(&self) -> String {
        let mut text = String::new();
        let is_empty = self.host.is_none() && self.rows.is_empty() && self.absent_rows.is_empty();
        match &self.other {
            Some(other) if is_empty => comment(&mut text, &format!("Nothing differs from {other}.")),
            Some(other) => comment(
                &mut text,
                &format!("What differs from {other}. Each value is followed by its origin."),
            ),
            None if self.is_part => {}
            None => comment(&mut text, "Each value is followed by its origin."),
        }
        if let Some(host) = &self.host {
            header(&mut text, "host");
            self.write_fields(&mut text, "", &host.fields);
        }
        for row in &self.rows {
            self.write_row(&mut text, row);
        }
        if let (Some(other), false) = (&self.other, self.absent_rows.is_empty()) {
            text.push('\n');
            for id in &self.absent_rows {
                comment(&mut text, &format!("[plugins.{id}] is only in {other}"));
            }
        }
        text
    }

    fn write_row(&self, text: &mut String, row: &SelectedRow) {
        let id = &row.id;
        if !row.fields.is_empty() || row.error.is_some() {
            describe(text, row.description.as_deref());
            header(text, &format!("plugins.{id}"));
        }
        self.write_fields(text, "", &row.fields);
        if let Some(reason) = &row.error {
            comment(text, &format!("error: {reason}"));
        }
        if !row.config.is_empty() || !row.dropped.is_empty() {
            header(text, &format!("plugins.{id}.config"));
        }
        self.write_fields(text, "", &row.config);
        for Dropped { key, origin, by } in &row.dropped {
            comment(text, &format!("{key} from {origin} was dropped: {by} replaced the table"));
        }
    }

    /// Nested tables become dotted keys, so that each value has a line and an origin of its own.
    fn write_fields(&self, text: &mut String, prefix: &str, fields: &IndexMap<String, Setting>) {
        for (key, setting) in fields {
            let bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            let key = format!("{prefix}{}", if bare { key.clone() } else { quoted(key) });
            describe(text, setting.description.as_deref());
            let overrode = setting.value.as_ref().map(overridden).unwrap_or_default();
            if !setting.fields.is_empty() {
                if !overrode.is_empty() {
                    comment(text, &format!("{key} overrides {overrode}"));
                }
                self.write_fields(text, &format!("{key}."), &setting.fields);
                continue;
            }
            let mut notes = Vec::new();
            match &setting.value {
                Some(node) => {
                    let _ = write!(text, "{key} = {} ", to_toml(&node.to_json_with(Some(MASK))));
                    notes.push(node.origins());
                }
                None => notes.push(format!("{key} is not set")),
            }
            if !overrode.is_empty() {
                notes.push(format!("overrides {overrode}"));
            }
            if let Some(other) = &self.other {
                notes.push(match &setting.other {
                    Some(node) => format!("{other} has {}", one_line(&node.to_json_with(Some(MASK)))),
                    None => format!("not set in {other}"),
                });
            }
            comment(text, &notes.join("; "));
        }
    }
}

/// A table's value has only its selected keys.
fn shown_value(setting: &Setting) -> Value {
    match &setting.value {
        None => Value::Null,
        Some(node) if setting.fields.is_empty() => node.to_json_with(Some(MASK)),
        Some(_) => {
            let set = setting.fields.iter().filter(|(_, field)| field.value.is_some());
            set.map(|(key, field)| (key.clone(), shown_value(field))).collect()
        }
    }
}

/// The values that `node` replaced, with their origins.
fn overridden(node: &Node) -> String {
    let old = |old: &Node| match overridden_value(node, old) {
        Value::Null => format!("the value from {}", old.origin),
        value => format!("{} from {}", one_line(&value), old.origin),
    };
    node.overrode.iter().map(old).collect::<Vec<_>>().join(", ")
}

/// A replaced list or table was never checked, and so may hold secrets that are not marked.
fn overridden_value(node: &Node, old: &Node) -> Value {
    match &old.shape {
        _ if node.secret => MASK.into(),
        Shape::Scalar(_) => Node { format: node.format, ..old.clone() }.to_json_with(Some(MASK)),
        _ => Value::Null,
    }
}

fn header(text: &mut String, name: &str) {
    let follows_description = text.lines().next_back().is_some_and(|line| line.starts_with("##"));
    let gap = if text.is_empty() || follows_description { "" } else { "\n" };
    let _ = writeln!(text, "{gap}[{name}]");
}

/// `##` tells a description from a note about a key that is not set.
fn describe(text: &mut String, description: Option<&str>) {
    for line in description.into_iter().flat_map(str::lines).filter(|line| !line.trim().is_empty()) {
        text.push('#');
        comment(text, line);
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
