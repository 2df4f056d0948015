//! An index: a static `index.json` that lists the bundles beside it, and may be signed.
//!
//! The format is frozen. It grows by keys that readers pass over, or by a new `format`.
//!
//! A signature does not expire, so whoever serves an index can hold new versions back.

mod build;
pub mod commands;
mod keys;
pub mod known;
pub mod lookup;

use anyhow::{Context, Result, ensure};
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use self::keys::SecretKey;
use crate::bundle::{ANY_PLATFORM, check_name, platform};
use crate::versions::check_dsh;

pub const FILE: &str = "index.json";
const FORMAT: u64 = 1;
/// Limit: An index of plugins. A larger one is refused.
const MAX_BYTES: u64 = 16 << 20;
/// Begins what is signed, so that no signature for another purpose can pass for an index's.
const SIGNED_PREFIX: &str = "dsh plugin index\n";

pub struct Index {
    pub releases: Vec<Release>,
    /// The public key whose signature it has been found to bear.
    pub key: Option<String>,
}

/// One version of one package.
#[derive(Clone, Serialize, Deserialize)]
pub struct Release {
    pub name: String,
    pub version: Version,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The versions of dsh that it works with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dsh: Option<String>,
    /// None if it has no code.
    #[serde(default)]
    pub platforms: Vec<String>,
    /// The name of its bundle, which lies beside the index.
    pub file: String,
    pub sha256: String,
}

impl Release {
    /// Fails if it is not for this dsh or this platform.
    pub fn check_fit(&self) -> Result<()> {
        check_dsh(self.dsh.as_deref())?;
        let current = platform::current();
        let fits = self.platforms.is_empty()
            || self.platforms.iter().any(|own| own == ANY_PLATFORM || *own == current);
        ensure!(fits, "it is for {}, and this is {current}", self.platforms.join(", "));
        Ok(())
    }
}

impl Index {
    /// Checks the signature, if it has one.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let mut fields: Map<String, Value> = serde_json::from_str(&text).context("it is not an index")?;
        let format =
            fields.get("format").and_then(Value::as_u64).context("it is not an index: it has no `format`")?;
        ensure!(format == FORMAT, "it is an index of format {format}, and this dsh reads format {FORMAT}");
        let signature = fields.shift_remove("signature");
        let key = fields.get("key").and_then(Value::as_str).map(str::to_owned);
        let mut fields = Value::Object(fields);
        if key.is_some() || signature.is_some() {
            let signature = signature.as_ref().and_then(Value::as_str).unwrap_or_default();
            ensure!(
                keys::verify(key.as_deref().unwrap_or_default(), &signed_part(&fields), signature),
                "its signature is wrong, so it has been changed since it was signed"
            );
        }
        let releases: Vec<Release> =
            serde_json::from_value(fields["plugins"].take()).context("it is malformed")?;
        for Release { name, file, .. } in &releases {
            check_name(name)?;
            let is_plain = !file.is_empty() && !file.starts_with('.') && !file.contains(['/', '\\', ':']);
            ensure!(is_plain, "the file {file:?} of `{name}` does not lie beside it");
        }
        Ok(Self { releases, key })
    }
}

fn write(releases: &[Release], key: Option<&SecretKey>) -> String {
    let mut fields = json!({ "format": FORMAT, "plugins": releases });
    if let Some(key) = key {
        fields["key"] = key.public().into();
        fields["signature"] = key.sign(&signed_part(&fields)).into();
    }
    format!("{fields:#}\n")
}

/// The JSON without white space, so that other line ends do not break the signature.
fn signed_part(fields: &Value) -> Vec<u8> {
    format!("{SIGNED_PREFIX}{fields}").into_bytes()
}
