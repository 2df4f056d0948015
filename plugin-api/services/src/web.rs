//! `web.search`: the back ends of the `web_search` tool.

use serde::{Deserialize, Serialize};

dsh_sdk::contract! {
    /// The search engines. A back end adds its entry only if it is set up, and the first is used.
    point Engines<()> = "web.search" {
        "search": Search => Vec<Found>;
    }
}

/// Searches the web once.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Search {
    /// What to look for.
    pub query: String,
    /// The most pages wanted; by default, 10.
    pub limit: usize,
}

impl Default for Search {
    fn default() -> Self {
        Self { query: String::new(), limit: 10 }
    }
}

/// One page. The best comes first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Found {
    /// Its address.
    pub url: String,
    /// Its title.
    pub title: String,
    /// Some of its text.
    pub snippet: String,
    /// Its date or age, in the engine's words.
    pub published: Option<String>,
}
