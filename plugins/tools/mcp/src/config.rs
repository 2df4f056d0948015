//! The row's settings.

use std::collections::BTreeMap;

use dsh_sdk::config::{Address, Secret, SecretVariable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// The servers, by the name that their tools get.
    pub servers: BTreeMap<String, Settings>,
    /// Whether a trusted workspace's `.mcp.json` adds servers.
    #[schemars(extend("x-restricts" = [false]))]
    pub mcp_json: bool,
    /// How long a server may take to start and list its tools.
    #[schemars(range(min = 1))]
    pub start_timeout_ms: u64,
    /// How long a call may take. Reports of progress do not prolong it.
    #[schemars(range(min = 1))]
    pub timeout_ms: u64,
    /// The size of the largest message from a server. A larger answer fails its call.
    #[schemars(range(min = 1000))]
    pub max_message_bytes: usize,
    /// Variables that hold the servers' secrets. Commands do not get them, and results hide their values.
    pub secret_variables: Vec<SecretVariable>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            servers: BTreeMap::new(),
            mcp_json: true,
            start_timeout_ms: 30_000,
            timeout_ms: 60_000,
            max_message_bytes: 16_000_000,
            secret_variables: Vec::new(),
        }
    }
}

/// One server, with either a `command` or a `url`.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// Whether it is used. False also turns off the server of this name in `.mcp.json`.
    #[schemars(extend("x-restricts" = [false]))]
    pub enabled: bool,
    /// A program that speaks MCP on stdio. It runs outside the sandbox. A server has either this or a `url`.
    pub command: Option<String>,
    /// The program's arguments. No shell reads them.
    pub args: Vec<String>,
    /// Variables for the program, beside those that commands get. Dumps mask their values.
    #[schemars(extend("additionalProperties" = { "type": "string", "writeOnly": true }))]
    pub env: BTreeMap<String, String>,
    // Apart from `env`, since a secret is hidden wherever it occurs, and a path or a `1` must not be.
    /// More variables, whose values are secrets.
    pub secret_env: BTreeMap<String, Secret>,
    /// Its folder, from the workspace; by default, dsh's config folder.
    pub cwd: Option<String>,
    /// A streamable HTTP endpoint. Only a 307 or 308 within its origin is followed.
    pub url: Option<Address>,
    /// Headers for each request to it. Their values are secrets.
    pub headers: BTreeMap<String, Secret>,
    /// How to sign in to it, where the defaults do not do.
    pub oauth: OAuth,
    /// The only tools to offer, by the server's names for them. `*` stands for any text.
    #[schemars(extend("x-restricts" = true))]
    pub allow_tools: Option<Vec<String>>,
    /// Tools to leave out. A name here or in `allow_tools` that fits no tool gives a warning.
    #[schemars(extend("x-restricts" = true))]
    pub deny_tools: Vec<String>,
    /// Whether to believe the server's `readOnlyHint`. Such a tool is then never asked about.
    pub trust_read_only: bool,
    /// In place of the row's.
    #[schemars(range(min = 1))]
    pub start_timeout_ms: Option<u64>,
    /// In place of the row's.
    #[schemars(range(min = 1))]
    pub timeout_ms: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: true,
            command: None,
            args: Vec::new(),
            env: BTreeMap::new(),
            secret_env: BTreeMap::new(),
            cwd: None,
            url: None,
            headers: BTreeMap::new(),
            oauth: OAuth::default(),
            allow_tools: None,
            deny_tools: Vec::new(),
            trust_read_only: false,
            start_timeout_ms: None,
            timeout_ms: None,
        }
    }
}

/// The settings of an OAuth sign-in.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OAuth {
    /// A client that you have registered, for a server that lets none register itself.
    pub client_id: Option<String>,
    /// That client's secret.
    pub client_secret: Option<Secret>,
    /// The port of the redirect address `http://localhost:PORT/callback`; by default, any free one.
    #[schemars(range(min = 1))]
    pub callback_port: Option<u16>,
    /// The scopes to ask for; by default, those that the server names.
    pub scopes: Vec<String>,
}

/// Marks each value of a table as a secret.
pub fn secrets(table: BTreeMap<String, String>) -> BTreeMap<String, Secret> {
    table.into_iter().map(|(name, value)| (name, Secret(value))).collect()
}
