//! `tool_search`: past a threshold, the model is sent only those searchable tools that it has found.
//!
//! Each find changes the tool list, and so costs the provider's cache.

use std::collections::BTreeMap;

use dsh_sdk::{Entry, Result};
use dsh_services::CallContext;
use dsh_services::content::ToolSpec;
use dsh_services::events::EventData;
use dsh_services::log::{self, Append};
use dsh_services::tools::Registry;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Runner;

pub const NAME: &str = "tool_search";
pub const DESCRIPTION: &str =
    "Finds more tools by keywords or by name. You can call them from your next step on.";
/// Limit: Tools that one `tool_search` finds.
const MAX_HITS: usize = 5;
const MAX_QUERY_WORDS: usize = 32;
/// How many families of tools the description names.
const MAX_FAMILIES: usize = 20;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// What the tool should do, or its name.
    query: String,
}

/// The tools that a session has found, the latest last.
#[derive(Default, Serialize, Deserialize)]
struct Found {
    names: Vec<String>,
}

impl EventData for Found {
    const TYPE: &'static str = "tools.found";
}

impl Runner {
    pub(crate) fn is_search(&self, tool: &Entry<Registry>) -> bool {
        tool.name == NAME && tool.row == self.host.row()
    }

    /// What the model is told of `tools`. It may still call the rest.
    pub(crate) async fn specs(&self, tools: &[Entry<Registry>]) -> Result<Vec<ToolSpec>> {
        let searching = tools.iter().any(|tool| self.is_search(tool));
        let found = if searching { self.found().await? } else { Vec::new() };
        let for_program = CallContext::current().program;
        let spec = |tool: &Entry<Registry>| {
            let mut description = match &tool.meta.program_description {
                Some(description) if for_program => description.clone(),
                _ => tool.meta.description.clone(),
            };
            if self.is_search(tool) {
                description += &format!(" There are: {}.", families(tools));
            }
            let returns = if for_program { tool.meta.returns.clone() } else { None };
            ToolSpec {
                name: tool.name.clone(),
                description,
                parameters: tool.meta.parameters.clone(),
                returns,
            }
        };
        let is_sent =
            |tool: &&Entry<Registry>| !(searching && tool.meta.searchable) || found.contains(&tool.name);
        Ok(tools.iter().filter(is_sent).map(spec).collect())
    }

    pub(crate) async fn search(&self, Args { query }: Args) -> Result<String> {
        let mut tools = self.tools().await?;
        tools.retain(|tool| tool.meta.searchable);
        let hits = best(&tools, &query);
        if hits.is_empty() {
            return Ok(format!("No tool fits. Try other words; there are: {}.", families(&tools)));
        }
        let mut names = self.found().await?;
        names.retain(|name| !hits.iter().any(|hit| hit.name == *name));
        names.extend(hits.iter().rev().map(|hit| hit.name.clone()));
        names.drain(..names.len().saturating_sub(self.config.search_threshold.max(MAX_HITS)));
        self.host.call(Append { if_changed: true, ..Append::of(&Found { names })? }).await?;
        let line = |hit: &&Entry<Registry>| {
            let summary = hit.meta.description.lines().next().unwrap_or_default();
            format!("{}: {}", hit.name, &summary[..summary.floor_char_boundary(200)])
        };
        Ok(hits.iter().map(line).collect::<Vec<_>>().join("\n"))
    }

    async fn found(&self) -> Result<Vec<String>> {
        Ok(log::latest::<Found>(&self.host).await?.unwrap_or_default().0.names)
    }
}

/// A word counts for more in a name than in a description, and for more the fewer tools have it.
fn best<'a>(tools: &'a [Entry<Registry>], query: &str) -> Vec<&'a Entry<Registry>> {
    if let Some(named) = tools.iter().find(|tool| tool.name == query.trim()) {
        return vec![named];
    }
    let texts: Vec<_> =
        tools.iter().map(|tool| (tool.name.to_lowercase(), tool.meta.description.to_lowercase())).collect();
    let mut scored: Vec<_> = tools.iter().map(|tool| (0.0, tool)).collect();
    let query = query.to_lowercase();
    let words = query.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1);
    for word in words.take(MAX_QUERY_WORDS) {
        // A plural finds the singular too.
        let word = word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word);
        let weight = |(name, text): &(String, String)| {
            3 * u32::from(name.contains(word)) + u32::from(text.contains(word))
        };
        let weights: Vec<_> = texts.iter().map(weight).collect();
        let rarity = 1.0 / weights.iter().filter(|weight| **weight > 0).count().max(1) as f64;
        for ((score, _), weight) in scored.iter_mut().zip(weights) {
            *score += f64::from(weight) * rarity;
        }
    }
    scored.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    scored.into_iter().filter(|(score, _)| *score > 0.0).take(MAX_HITS).map(|(_, tool)| tool).collect()
}

/// The searchable tools by the starts of their names, such as `12 mcp__git__*`.
fn families(tools: &[Entry<Registry>]) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for tool in tools.iter().filter(|tool| tool.meta.searchable) {
        let end = tool.name.match_indices("__").take(2).last().map_or(0, |(at, _)| at + 2);
        *counts.entry(&tool.name[..end]).or_default() += 1;
    }
    let named = counts.iter().take(MAX_FAMILIES).map(|(start, count)| format!("{count} {start}*"));
    let mut named: Vec<_> = named.collect();
    if counts.len() > MAX_FAMILIES {
        named.push("and more".to_owned());
    }
    named.join(", ")
}
