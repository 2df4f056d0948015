//! Installs, updates and removals. Each runs `dsh plugin` in a process of its own, because it boots the profile on
//! trial, which a dsh that is serving sessions cannot do.

use std::path::PathBuf;

use anyhow::{Context, bail};
use dsh_child::{Child, Pipes};
use dsh_front_end::relaunch;
use dsh_front_end::terminal::revealed;
use dsh_sdk::control::{self, Invoked};
use dsh_sdk::{Fault, Host, Result};
use dsh_services::CallContext;
use dsh_services::sandbox::check_read;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use crate::bundle::check_name;

/// The fault for a URL without its checksum.
const NEEDS_CHECKSUM: &str = "needs_checksum";
/// The server's flags that make up the profile to try a plugin in. `--safe` is none: it would leave the plugin out.
const PROFILE_FLAGS: [&str; 3] = ["--profile=", "--patch=", "--set="];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Install {
    /// A name, a path or a URL.
    source: String,
    index: Option<String>,
    sha256: Option<String>,
    /// Each `KEY=VALUE`.
    #[serde(default)]
    config: Vec<String>,
    /// The digests of the proposals that the user has agreed to.
    #[serde(default)]
    agreed: Vec<String>,
}

/// Gives the `proposal` that still needs a yes, or else what was `installed`.
pub async fn install(host: &Host, request: Install) -> Result<Value> {
    let Install { mut source, index, sha256, config, agreed } = request;
    let is_name = check_name(source.split('@').next().unwrap_or_default()).is_ok();
    if source.contains("://") {
        if sha256.is_none() {
            bail!(Fault::new(NEEDS_CHECKSUM, "a URL needs the `sha256` that its publisher gives"));
        }
    } else if !is_name {
        source = readable_path(host, &source).await?.display().to_string();
    }
    let mut flags = consent_flags(&agreed);
    flags.extend(index.map(|index| format!("--index={index}")));
    flags.extend(sha256.map(|sha256| format!("--sha256={sha256}")));
    flags.extend(config.iter().map(|setting| format!("--config={setting}")));
    conclude(host, run(host, "install", &flags, &source).await?).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Update {
    name: String,
    #[serde(default)]
    agreed: Vec<String>,
}

/// Answers as [`install`] does.
pub async fn update(host: &Host, Update { name, agreed }: Update) -> Result<Value> {
    let batch = run(host, "update", &consent_flags(&agreed), &name).await?;
    let first = |list: &str| batch[list].get(0).cloned();
    if let Some(remark) = first("failed").or(first("unchanged")) {
        bail!("`{name}` is not updated: {}", remark["reason"].as_str().unwrap_or_default());
    }
    conclude(host, first("proposed").or(first("installed")).context("nothing was updated")?).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remove {
    name: String,
}

pub async fn remove(host: &Host, Remove { name }: Remove) -> Result<Value> {
    let removal = run(host, "remove", &[], &name).await?;
    wait_until_applied(host).await?;
    Ok(removal)
}

/// A path starts in the workspace, or with `~`. What the sandbox hides is not copied out of its place.
async fn readable_path(host: &Host, written: &str) -> Result<PathBuf> {
    let environment = host.environment();
    let home = environment.variable("HOME").or(environment.variable("USERPROFILE"));
    let path = match written.strip_prefix("~/").zip(home) {
        Some((rest, home)) => PathBuf::from(home).join(rest),
        None => environment.cwd.join(written),
    };
    let context = CallContext { cwd: Some(environment.cwd.clone()), ..CallContext::default() };
    context.scope(check_read(host, &path)).await?;
    Ok(path)
}

fn consent_flags(agreed: &[String]) -> Vec<String> {
    if agreed.is_empty() {
        return vec!["--dry-run".to_owned()];
    }
    agreed.iter().map(|digest| format!("--agree={digest}")).collect()
}

async fn conclude(host: &Host, mut printed: Value) -> Result<Value> {
    if printed.get("digest").is_some() {
        reveal(&mut printed);
        return Ok(json!({ "proposal": printed }));
    }
    wait_until_applied(host).await?;
    Ok(json!({ "installed": printed }))
}

/// Spells out the invisible characters in each text, as the terminal does where it asks for a yes.
pub fn reveal(value: &mut Value) {
    match value {
        Value::String(text) => *text = revealed(text),
        Value::Array(items) => items.iter_mut().for_each(reveal),
        Value::Object(fields) => fields.values_mut().for_each(reveal),
        _ => {}
    }
}

async fn wait_until_applied(host: &Host) -> Result<()> {
    control::reread(host).await.context("it is saved, but this dsh has not applied it")
}

/// Gives the JSON that `dsh plugin COMMAND` prints. The child is killed if the client leaves, which leaves the old
/// state or the new.
async fn run(host: &Host, command: &str, flags: &[String], subject: &str) -> Result<Value> {
    let environment = host.environment();
    let mut invocation = host.call(Invoked {}).await?;
    invocation.args.retain(|arg| PROFILE_FLAGS.iter().any(|flag| arg.starts_with(flag)));
    let mut dsh = relaunch::command(environment, invocation, &environment.cwd);
    dsh.args(["plugin", command, "--json"]).args(flags).args(["--", subject]);
    let (mut child, Pipes { mut stdout, mut stderr, .. }) = Child::spawn(dsh).context("cannot start dsh")?;
    let mut printed = Vec::new();
    let mut complaints = Vec::new();
    tokio::try_join!(stdout.read_to_end(&mut printed), stderr.read_to_end(&mut complaints))?;
    let status = child.wait().await?;
    if let Ok(json) = serde_json::from_slice(&printed) {
        return Ok(json);
    }
    match String::from_utf8_lossy(&complaints).trim() {
        "" => bail!("`dsh plugin {command}` ended with {status}"),
        complaint => bail!("{}", complaint.trim_start_matches("dsh: ")),
    }
}
