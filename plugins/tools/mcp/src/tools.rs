//! Turns a server's list of tools into ones that every provider takes.

use anyhow::{Context, Result};
use dsh_services::tools::ToolMeta;
use dsh_text::clip;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::catalog::Listing;
use crate::schema::{MAX_SCHEMA_BYTES, parameters};
use crate::spec::Spec;

/// Limit: Characters in the name `mcp__SERVER__TOOL`. A longer one is shortened, and ends in a hash.
const MAX_NAME: usize = 64;
/// Limit: A tool's description, and a server's instructions. The rest is cut.
pub const MAX_DESCRIPTION_CHARS: usize = 2000;

#[derive(PartialEq)]
pub struct Offer {
    /// What the model calls it.
    pub name: String,
    /// What the server calls it.
    pub original: String,
    description: String,
    parameters: Value,
    returns: Option<Value>,
    read_only: bool,
}

impl Offer {
    pub fn meta(&self) -> ToolMeta {
        ToolMeta {
            description: self.description.clone(),
            parameters: self.parameters.clone(),
            returns: self.returns.clone(),
            read_only: self.read_only,
            searchable: true,
            ..ToolMeta::default()
        }
    }
}

/// The tools to offer, and what the user should know of the others.
pub fn offers(server: &str, spec: &Spec, listing: &Listing) -> (Vec<Offer>, Vec<String>) {
    let mut offers: Vec<Offer> = Vec::new();
    let mut warnings =
        Vec::from_iter(listing.cut.iter().map(|why| format!("its list of tools is cut short: {why}")));
    for tool in listing.items.iter().filter(|tool| tool["name"].as_str().is_none_or(|name| spec.offers(name)))
    {
        let left_out = |why| format!("the tool {} is left out: {why}", clip(&tool["name"].to_string(), 140));
        match offer(server, spec, tool) {
            Ok(new) => match offers.iter().find(|old| old.name == new.name) {
                None => offers.push(new),
                Some(old) if *old == new => {}
                Some(_) => warnings.push(left_out("an earlier one has that name".to_owned())),
            },
            Err(error) => warnings.push(left_out(error.to_string())),
        }
    }
    // A misspelt name would leave on offer the very tool that the user meant to keep out.
    for pattern in spec.allow.iter().flatten().chain(&spec.deny) {
        if !listing.items.iter().filter_map(|tool| tool["name"].as_str()).any(|name| pattern.matches(name)) {
            warnings.push(format!("it has no tool that fits `{pattern}`"));
        }
    }
    (offers, warnings)
}

fn offer(server: &str, spec: &Spec, tool: &Value) -> Result<Offer> {
    let original = tool["name"].as_str().filter(|name| !name.is_empty()).context("it has no name")?;
    let described = [&tool["description"], &tool["title"]].into_iter().filter_map(Value::as_str);
    let description = described.map(str::trim).find(|text| !text.is_empty()).unwrap_or(original);
    Ok(Offer {
        name: name(server, original),
        original: original.to_owned(),
        description: clip(description, MAX_DESCRIPTION_CHARS),
        parameters: parameters(&tool["inputSchema"])?,
        returns: tool
            .get("outputSchema")
            .filter(|schema| schema.to_string().len() <= MAX_SCHEMA_BYTES)
            .cloned(),
        read_only: spec.trust_read_only && tool["annotations"]["readOnlyHint"] == true,
    })
}

/// It depends on these two names alone, so that saved rules and logs keep their meaning.
pub fn name(server: &str, tool: &str) -> String {
    let plain = |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let whole = format!("mcp__{server}__{tool}");
    // With these, two servers' names could read alike.
    let ambiguous = server.contains("__") || server.ends_with('_');
    if whole.len() <= MAX_NAME && whole == plain(&whole) && !ambiguous {
        return whole;
    }
    let digest = Sha256::digest(format!("{server}\0{tool}"));
    let hash: String = digest[..4].iter().map(|byte| format!("{byte:02x}")).collect();
    // A long name of a server must leave room for what tells its tools apart.
    let start = format!("mcp__{:.24}__{}", plain(server), plain(tool));
    format!("{start:.0$}_{hash}", MAX_NAME - hash.len() - 1)
}
