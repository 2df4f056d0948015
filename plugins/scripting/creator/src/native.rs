//! Rust plugins: their scaffold, their build and their check. The first two run in the sandbox.

use std::env::consts::DLL_SUFFIX;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use dsh_sdk::control::{Check, Grade, Manifest};
use dsh_sdk::{Host, Next};
use dsh_services::events::now;
use dsh_services::processes::Run;
use serde::Deserialize;
use serde_json::{Map, Value};

/// Limit: The build of a Rust plugin in creator mode. Then it is ended.
const BUILD_TIMEOUT_MS: u64 = 20 * 60_000;
/// A build script can print without end.
const MAX_OUTPUT_BYTES: usize = 16_000_000;

/// A crate that cargo has built, or has found fresh.
#[derive(Deserialize)]
pub struct Artifact {
    pub package_id: String,
    pub manifest_path: PathBuf,
    pub target: Target,
    filenames: Vec<PathBuf>,
}

#[derive(Deserialize)]
pub struct Target {
    pub name: String,
    kind: Vec<String>,
}

pub struct Built {
    pub library: PathBuf,
    pub artifacts: Vec<Artifact>,
}

pub async fn scaffold(host: &Host, name: &str, kind: &str) -> Result<()> {
    // The sandbox lets nothing write to the real one.
    let cache = tempfile::tempdir().context("cannot make a temporary folder")?;
    let variables = [("DSH_CACHE_DIR".to_owned(), cache.path().display().to_string())].into();
    let args = ["plugin", "new", "--kind", kind, "--", name].map(str::to_owned).into();
    let program = host.environment().program.to_string_lossy().into_owned();
    let (output, failure) = run(host, Run { program, args, variables, ..Run::default() }).await?;
    failure.map_or(Ok(()), |failure| bail!("{output}{failure}"))
}

pub async fn build(host: &Host, folder: &Path, escalate: Option<String>) -> Result<Built> {
    // Cargo goes by the files' times. A new flag makes it compile the crate from the text that is shown.
    let args =
        format!("rustc --lib --quiet --message-format=json-render-diagnostics -- --cfg built_at_{}", now());
    let (output, failure) = run(
        host,
        Run {
            program: "cargo".to_owned(),
            args: args.split(' ').map(str::to_owned).collect(),
            cwd: Some(folder.to_owned()),
            timeout_ms: Some(BUILD_TIMEOUT_MS),
            escalate,
            ..Run::default()
        },
    )
    .await?;
    let (records, words): (Vec<_>, Vec<_>) =
        output.lines().partition(|line| line.starts_with("{\"reason\":"));
    if let Some(failure) = failure {
        bail!("the build failed:\n{}\n{failure}", words.join("\n"));
    }
    let artifacts: Vec<Artifact> = records.into_iter().flat_map(serde_json::from_str).collect();
    let is_library = |file: &&PathBuf| file.to_string_lossy().ends_with(DLL_SUFFIX);
    let libraries =
        artifacts.iter().filter(|artifact| artifact.target.kind.iter().any(|kind| kind == "cdylib"));
    let libraries = libraries.filter(|artifact| artifact.package_id.starts_with("path+"));
    match libraries.filter_map(|artifact| artifact.filenames.iter().find(is_library)).collect::<Vec<_>>()[..]
    {
        [library] => Ok(Built { library: library.clone(), artifacts }),
        ref others => bail!("the build must give one `cdylib`, and gave {}", others.len()),
    }
}

/// Runs the library in a child process, so the user must have approved it. Gives its one plugin.
pub async fn check(host: &Host, library: &Path, config: &Map<String, Value>) -> Result<Manifest> {
    let setting = |(key, value): (&String, &Value)| {
        let text = match value {
            Value::String(text) => text.clone(),
            other => toml::Value::try_from(other).ok()?.to_string(),
        };
        Some(format!("{key}={text}"))
    };
    let report = host.call(Check {
        path: library.to_owned(),
        settings: config.iter().filter_map(setting).collect(),
        sandboxed: false,
    });
    let report = report.await?;
    let failed = report.findings.iter().filter(|finding| finding.grade == Grade::Fail);
    let failed: Vec<_> = failed.map(|finding| format!("{}: {}", finding.subject, finding.detail)).collect();
    ensure!(failed.is_empty(), "it fails `dsh plugin check`:\n{}", failed.join("\n"));
    let [manifest] = report.manifests.try_into().ok().context("a library on trial must export one plugin")?;
    Ok(manifest)
}

/// Gives a program's output, and how it failed if it did.
async fn run(host: &Host, request: Run) -> Result<(String, Option<String>)> {
    let mut running = host.stream(request);
    let mut output = String::new();
    let exit = loop {
        match running.next().await? {
            Next::Item(text) => output += &text,
            Next::Done(exit) => break exit,
        }
        ensure!(output.len() <= MAX_OUTPUT_BYTES, "it was ended after {MAX_OUTPUT_BYTES} bytes of output");
    };
    let note = if exit.timed_out { "It ran out of time.".to_owned() } else { exit.note.unwrap_or_default() };
    Ok((output, (exit.code != Some(0)).then_some(note)))
}
