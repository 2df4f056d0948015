//! `dsh plugin search`: what the user's indexes have.

use std::collections::BTreeSet;

use anyhow::ensure;
use clap::{Arg, ArgMatches, Command};
use dsh_front_end::FAILED;
use dsh_sdk::{Host, Result};
use semver::{Version, VersionReq};
use serde::Serialize;

use crate::cli_plugin::{fetcher, json_flag, timeout_flag, values};
use crate::index::lookup::{NO_INDEX, choose, index_of};
use crate::index::{Release, known};
use crate::location::Fetcher;
use crate::page::Page;
use crate::store::Store;
use crate::versions::is_older;

pub fn command() -> Command {
    Command::new("search")
        .about("Find plugins in your indexes")
        .arg(
            Arg::new("words")
                .value_name("WORD")
                .num_args(0..)
                .help("Each must be in the name or the description"),
        )
        .args([timeout_flag(), json_flag()])
}

#[derive(Default, Serialize)]
pub struct Results {
    pub plugins: Vec<Hit>,
    /// Why some indexes could not be read.
    pub errors: Vec<String>,
}

#[derive(Serialize)]
pub struct Hit {
    /// The one that an install would take, or else the newest.
    #[serde(flatten)]
    release: Release,
    index: String,
    /// The newest first.
    versions: Vec<Version>,
    /// The version that is installed from this index.
    installed: Option<String>,
    /// Why its name alone installs no version.
    problem: Option<String>,
}

impl Hit {
    /// Whether an update would take it.
    pub fn is_update(&self) -> bool {
        let is_newer = |installed: &String| is_older(installed, &self.release.version.to_string());
        self.problem.is_none() && self.installed.as_ref().is_some_and(is_newer)
    }
}

pub async fn search(fetcher: Fetcher<'_>, words: &[String]) -> Result<Results> {
    let all = known::all(fetcher.environment)?;
    ensure!(!all.is_empty(), NO_INDEX);
    let receipts = Store::receipts(&Store::folder(fetcher.environment))?;
    let matches = |release: &&Release| {
        let text =
            format!("{} {}", release.name, release.description.as_deref().unwrap_or_default()).to_lowercase();
        words.iter().all(|word| text.contains(&word.to_lowercase()))
    };
    let mut results = Results::default();
    for known in &all {
        let index = match known.load(fetcher).await {
            Ok(index) => index,
            Err(error) => {
                results.errors.push(format!("{error:#}"));
                continue;
            }
        };
        let names: BTreeSet<_> = index.releases.iter().filter(matches).map(|release| &release.name).collect();
        for name in names {
            let mut releases: Vec<_> =
                index.releases.iter().filter(|release| release.name == *name).collect();
            releases.sort_by(|one, other| other.version.cmp(&one.version));
            let chosen = choose(&index, name, &VersionReq::STAR);
            let receipt = receipts.iter().find(|receipt| receipt.name == *name);
            let receipt =
                receipt.filter(|receipt| index_of(receipt, &all).is_some_and(|own| own.name == known.name));
            results.plugins.push(Hit {
                problem: chosen.as_ref().err().map(|error| format!("{error:#}")),
                release: chosen.unwrap_or(releases[0]).clone(),
                index: known.name.clone(),
                versions: releases.iter().map(|release| release.version.clone()).collect(),
                installed: receipt.and_then(|receipt| receipt.version.clone()),
            });
        }
    }
    results.plugins.sort_by(|one, other| one.release.name.cmp(&other.release.name));
    Ok(results)
}

pub async fn main(host: &Host, flags: &ArgMatches) -> Result<u8> {
    let results = search(fetcher(host, flags), &values(flags, "words")).await?;
    let mut page = Page::default();
    for Hit { release, index, installed, problem, .. } in &results.plugins {
        let installed =
            installed.as_ref().map(|version| format!("; {version} is installed")).unwrap_or_default();
        page.text(&format!("{} {} (in {index}{installed})", release.name, release.version));
        if let Some(description) = &release.description {
            page.hanging("    ", description);
        }
        if let Some(problem) = problem {
            page.hanging("    problem: ", problem);
        }
    }
    if results.plugins.is_empty() {
        page.text("Nothing was found.");
    }
    for error in &results.errors {
        page.hanging("FAIL  ", error);
    }
    page.print_or(flags, &results)?;
    Ok(if results.errors.is_empty() { 0 } else { FAILED })
}
