//! A plugin's manifest, parsed only as far as it is needed.
//!
//! Most of a manifest is its config's schema and its entries' metadata. A launch needs neither for most rows.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use dsh_abi::manifest::{Binding, Manifest};
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

use crate::kernel::RawEntry;

/// The fields of a [`Manifest`] that each launch reads.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Summary {
    pub name: String,
    pub version: String,
    pub dsh: Option<String>,
    pub command: bool,
    pub provides: Vec<String>,
    pub injects: Vec<String>,
    pub follows: Vec<String>,
    pub bindings: Vec<Binding>,
    pub trusts: Vec<String>,
    pub unmappable: bool,
    pub entries: Option<Vec<RawEntry>>,
    /// False if no key of its config must be set. That is told without parsing the schema.
    #[serde(rename = "config", deserialize_with = "may_require_keys")]
    pub may_require_config: bool,
}

fn may_require_keys<'de, D: Deserializer<'de>>(schema: D) -> Result<bool, D::Error> {
    let schema = <&RawValue>::deserialize(schema)?.get();
    if !schema.contains(r#""required":"#) {
        return Ok(false);
    }
    // What a property's own schema requires counts only once that property is set.
    let Ok(keywords) = serde_json::from_str::<BTreeMap<&str, IgnoredAny>>(schema) else { return Ok(true) };
    Ok(["required", "$ref", "allOf", "anyOf", "oneOf"].iter().any(|keyword| keywords.contains_key(keyword)))
}

/// In JSON, it is the manifest.
#[derive(Debug, Default)]
pub(crate) struct Description {
    pub summary: Arc<Summary>,
    json: Box<RawValue>,
    manifest: OnceLock<Manifest>,
}

impl Description {
    pub fn of(manifest: &Manifest) -> serde_json::Result<Self> {
        Self::from_json(to_raw_value(manifest)?)
    }

    fn from_json(json: Box<RawValue>) -> serde_json::Result<Self> {
        Ok(Self { summary: serde_json::from_str(json.get())?, json, manifest: OnceLock::new() })
    }

    pub fn manifest(&self) -> &Manifest {
        // The JSON was written from a manifest, so it reads as one.
        self.manifest.get_or_init(|| serde_json::from_str(self.json.get()).unwrap_or_default())
    }
}

impl Serialize for Description {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Description {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Box::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_config_itself_requires_calls_for_its_schema() {
        for (config, is_required) in [
            (json!(null), false),
            (json!({ "required": ["a"] }), true),
            (json!({ "allOf": [{ "required": ["a"] }] }), true),
            (json!({ "properties": { "a": { "required": ["b"] } } }), false),
        ] {
            let description = Description::of(&Manifest { config, ..Manifest::default() }).unwrap();
            assert_eq!(description.summary.may_require_config, is_required, "{}", description.json);
        }
    }
}
