//! A server that is to be added, and how each kind of file spells it.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use dsh_child::variables;
use dsh_sdk::control::SecretList;
use reqwest::Url;
use reqwest::header::HeaderName;
use serde_json::{Value, json};

use crate::config::MASK;

pub(super) const SHARED_ADVICE: &str =
    ".mcp.json is shared; put '${NAME}' of a variable in its place, or use --scope user";

type Table = BTreeMap<String, String>;

pub struct NewServer {
    pub transport: Transport,
    pub env: Table,
    pub headers: Table,
    pub client_id: Option<String>,
    pub callback_port: Option<u16>,
}

pub enum Transport {
    Stdio { command: String, args: Vec<String> },
    Http { url: String },
}

impl NewServer {
    pub(super) fn check(&self) -> Result<()> {
        match &self.transport {
            Transport::Stdio { command, .. } => {
                ensure!(!command.trim().is_empty(), "the command is empty");
                let has_oauth = self.client_id.is_some() || self.callback_port.is_some();
                ensure!(
                    self.headers.is_empty() && !has_oauth,
                    "headers and a sign-in are for a server with a URL"
                );
            }
            Transport::Http { url } => {
                let is_web = Url::parse(url).is_ok_and(|url| dsh_http::transfer::is_web(&url));
                ensure!(is_web || has_variable(url), "the URL must start with http:// or https://");
                ensure!(
                    self.env.is_empty(),
                    "variables are for a server with a command; one with a URL takes headers"
                );
            }
        }
        let is_valid = |name: &String| HeaderName::try_from(name).is_ok();
        ensure!(
            self.headers.keys().all(is_valid),
            "a header's name has a character that HTTP does not allow"
        );
        Ok(())
    }

    /// Fails if a shared file would get what looks like a secret.
    pub(super) fn check_shareable(&self) -> Result<()> {
        if let Some(place) = self.secret_place() {
            bail!("{place} looks like a secret, and {SHARED_ADVICE}");
        }
        Ok(())
    }

    fn secret_place(&self) -> Option<String> {
        if let Some((name, _)) = self.env.iter().find(|(name, value)| is_secret(name, value)) {
            return Some(format!("the value of {name}"));
        }
        // dsh takes the value of any header for a secret.
        if let Some((name, _)) = self.headers.iter().find(|(_, value)| !has_variable(value)) {
            return Some(format!("the header {name}"));
        }
        match &self.transport {
            Transport::Http { url } => url_has_secret(url).then(|| "a part of the URL".to_owned()),
            Transport::Stdio { args, .. } => {
                let at = (0..args.len()).find(|at| argument_has_secret(&args[..*at], &args[*at]))?;
                Some(format!("argument {}", at + 1))
            }
        }
    }

    /// An inline table for the config.
    pub(super) fn to_toml(&self) -> Result<String> {
        let (secret_env, env): (Table, Table) =
            self.env.clone().into_iter().partition(|(name, value)| is_secret(name, value));
        let oauth = pruned(json!({ "client_id": self.client_id, "callback_port": self.callback_port }));
        let table = match &self.transport {
            Transport::Stdio { command, args } => {
                json!({ "command": command, "args": args, "env": env, "secret_env": secret_env })
            }
            Transport::Http { url } => json!({ "url": url, "headers": self.headers, "oauth": oauth }),
        };
        Ok(toml::Value::try_from(pruned(table))?.to_string())
    }

    pub(super) fn to_json(&self) -> Value {
        let oauth = pruned(json!({ "clientId": self.client_id, "callbackPort": self.callback_port }));
        pruned(match &self.transport {
            Transport::Stdio { command, args } => {
                json!({ "type": "stdio", "command": command, "args": args, "env": self.env })
            }
            Transport::Http { url } => {
                json!({ "type": "http", "url": url, "headers": self.headers, "oauth": oauth })
            }
        })
    }
}

/// The usual keys of a server in a `.mcp.json`, with a mask for whatever dsh would not write there.
pub(super) fn masked(server: &Value) -> Value {
    let shown = |text: &str, is_secret: bool| Value::from(if is_secret { MASK } else { text });
    let table = |key: &str, is_secret: fn(&str, &str) -> bool| -> Value {
        let fields = server[key].as_object().into_iter().flatten();
        let texts = fields.filter_map(|(name, value)| Some((name, value.as_str()?)));
        texts.map(|(name, text)| (name.clone(), shown(text, is_secret(name, text)))).collect()
    };
    let args: Vec<String> = serde_json::from_value(server["args"].clone()).unwrap_or_default();
    let argument = |(at, arg): (usize, &String)| shown(arg, argument_has_secret(&args[..at], arg));
    json!({
        "command": server["command"].as_str(),
        "args": args.iter().enumerate().map(argument).collect::<Value>(),
        "env": table("env", is_secret),
        "cwd": server["cwd"].as_str(),
        "url": server["url"].as_str().map(|url| shown(url, url_has_secret(url))),
        "headers": table("headers", |_, value| !has_variable(value)),
        "disabled": server["disabled"].as_bool(),
    })
}

/// An object without its empty fields.
fn pruned(mut object: Value) -> Value {
    let empty = [Value::Null, json!([]), json!({})];
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !empty.contains(value));
    }
    object
}

fn has_variable(text: &str) -> bool {
    text.contains("${")
}

/// By the rule that keeps a variable from commands. `name` may also be a flag's or a query parameter's.
fn is_secret(name: &str, value: &str) -> bool {
    let name = format!("_{}", name.replace('-', "_"));
    let alone = Table::from([(name.clone(), value.to_owned())]);
    let is_withheld = !variables::for_commands(&alone, &SecretList::default(), &[]).contains_key(&name);
    is_withheld && !value.is_empty() && !has_variable(value)
}

fn url_has_secret(text: &str) -> bool {
    let in_query = |url: Url| url.query_pairs().any(|(name, value)| is_secret(&name, &value));
    is_secret("", text) || Url::parse(text).is_ok_and(in_query)
}

fn argument_has_secret(earlier: &[String], arg: &str) -> bool {
    let flag = earlier.last().filter(|flag| flag.starts_with('-') && !flag.contains('='));
    let is_flags_value = !arg.starts_with('-') && flag.is_some_and(|flag| is_secret(flag, arg));
    let is_assigned = arg.split_once('=').is_some_and(|(name, value)| is_secret(name, value));
    let is_header = arg.to_lowercase().starts_with("authorization:") && !has_variable(arg);
    is_flags_value || is_assigned || is_header || url_has_secret(arg)
}
