//! `dsh plugin list`: the profile's rows as they fare when started, and what is installed beside them.

use std::path::Path;

use clap::{ArgMatches, Command};
use dsh_sdk::control::{Inspection, Manifest, Needs, RowStatus};
use dsh_sdk::{Environment, Host, Result};
use serde::Serialize;

use crate::access::{Access, Confinement, Right};
use crate::cli_plugin::switch;
use crate::page::{Page, print_json};
use crate::store::{Receipt, Source, Store};
use crate::survey::{installed, is_disabled, problem, survey, waits_for};
use dsh_front_end::FAILED;

pub fn command() -> Command {
    Command::new("list")
        .about("Show each row with its plugin, its state and its grants, and where each install is from")
        .arg(switch("json", "Print the list as JSON"))
}

#[derive(Serialize)]
struct Listing<'a> {
    /// Why the profile does not load.
    error: Option<&'a str>,
    warnings: Vec<String>,
    rows: Vec<Line<'a>>,
    /// The plugins in the user's folder that no row has.
    unmounted: Vec<Line<'a>>,
    /// What has been installed.
    packages: Vec<Package<'a>>,
}

#[derive(Serialize)]
pub struct Package<'a> {
    name: &'a str,
    version: Option<&'a str>,
    source: Option<&'a Source>,
    sha256: Option<&'a str>,
    confinement: Confinement,
    /// What the user has agreed to.
    rights: Vec<Right>,
    skills: &'a [String],
}

impl<'a> Package<'a> {
    pub fn new(receipt: &'a Receipt, environment: &Environment) -> Self {
        Self {
            name: &receipt.name,
            version: receipt.version.as_deref(),
            source: receipt.source.as_ref(),
            sha256: receipt.sha256.as_deref(),
            confinement: receipt.access.confinement,
            rights: receipt.access.rights(environment),
            skills: &receipt.access.skills,
        }
    }
}

#[derive(Serialize)]
struct Line<'a> {
    id: Option<&'a str>,
    state: String,
    reason: Option<String>,
    waits_for: Vec<&'a str>,
    required: bool,
    command: Option<&'a str>,
    origin: Option<&'a str>,
    bundled: bool,
    library: &'a Path,
    /// What `dsh plugin remove` takes.
    package: Option<&'a str>,
    /// All that it gets, if it is sandboxed.
    grants: Option<&'a Needs>,
    /// The same in words, with the services that it provides.
    rights: Vec<Right>,
    #[serde(flatten)]
    manifest: &'a Manifest,
}

pub async fn main(host: &Host, flags: &ArgMatches) -> Result<u8> {
    let surveyed = survey(host, None, Vec::new()).await;
    let nothing = Inspection::default();
    let all = surveyed.as_ref().unwrap_or(&nothing);
    let libraries = installed(host).await;
    let folder = Store::folder(host.environment());
    let receipts = Store::receipts(&folder);
    let package = |library: &Path| {
        receipts
            .iter()
            .flatten()
            .find(|receipt| receipt.has_file(&folder, library))
            .map(|receipt| receipt.name.as_str())
    };
    let rows = all.rows.iter().map(|row| Line {
        id: Some(&row.id),
        state: state(all, row),
        reason: problem(all, row),
        waits_for: waits_for(all, row),
        required: row.required,
        command: row.command.as_deref(),
        origin: Some(&row.origin),
        bundled: row.bundled,
        library: &row.library,
        package: receipts
            .iter()
            .flatten()
            .find(|receipt| receipt.runs_in(row, &folder))
            .map(|receipt| &*receipt.name),
        grants: row.grants.as_ref(),
        rights: rights(row, host.environment()),
        manifest: &row.manifest,
    });
    let mut warnings = all.warnings.clone();
    if let Err(error) = &receipts {
        warnings.push(format!("{error:#}"));
    }
    let mut unmounted = Vec::new();
    for (library, manifests) in &libraries {
        if let Err(fault) = manifests {
            warnings.push(fault.to_string());
        }
        let has_row = |manifest: &&Manifest| {
            all.rows.iter().any(|row| row.library == *library && row.manifest.name == manifest.name)
        };
        unmounted.extend(manifests.iter().flatten().filter(|manifest| !has_row(manifest)).map(|manifest| {
            Line {
                id: None,
                state: if surveyed.is_ok() { "unmounted" } else { "unknown" }.to_owned(),
                reason: None,
                waits_for: Vec::new(),
                required: false,
                command: None,
                origin: None,
                bundled: false,
                library,
                package: package(library),
                grants: None,
                rights: Vec::new(),
                manifest,
            }
        }));
    }
    let error = surveyed.as_ref().err().map(|fault| fault.message.as_str());
    let packages =
        receipts.iter().flatten().map(|receipt| Package::new(receipt, host.environment())).collect();
    let listing = Listing { error, warnings, rows: rows.collect(), unmounted, packages };
    if flags.get_flag("json") {
        print_json(&serde_json::to_value(&listing)?)?;
    } else {
        page(&listing, &folder).print()?;
    }
    Ok(if error.is_some() { FAILED } else { 0 })
}

fn rights(row: &RowStatus, environment: &Environment) -> Vec<Right> {
    let Some(grants) = row.grants.clone() else { return Vec::new() };
    let provides = row.manifest.provides.clone();
    Access { confinement: Confinement::Sandbox, grants, provides, ..Access::default() }.rights(environment)
}

pub fn state(all: &Inspection, row: &RowStatus) -> String {
    match (&row.command, problem(all, row)) {
        _ if is_disabled(row) => "disabled".to_owned(),
        (None, _) => format!("{:?}", row.state).to_lowercase(),
        (Some(_), None) => "ready".to_owned(),
        (Some(_), Some(_)) if waits_for(all, row).is_empty() => "failed".to_owned(),
        (Some(_), Some(_)) => "pending".to_owned(),
    }
}

/// Rows stand under the layer that gave them their plugin.
fn page(listing: &Listing, folder: &Path) -> Page {
    let lines: Vec<_> = listing.rows.iter().chain(&listing.unmounted).collect();
    let heading = |line: &Line| match line.origin {
        Some(origin) => format!("From {}", origin.rsplit_once(':').map_or(origin, |(file, _)| file)),
        None => format!("In {}", folder.display()),
    };
    let width =
        |text: fn(&Line) -> usize| lines.iter().map(|line| text(line)).max().unwrap_or_default().min(28);
    let ids = width(|line| line.id.map_or(1, str::len));
    let plugins = width(|line| line.manifest.name.len() + 1 + line.manifest.version.len());

    let mut page = Page::default();
    let mut headings = Vec::new();
    for heading in lines.iter().map(|line| heading(line)) {
        if !headings.contains(&heading) {
            headings.push(heading);
        }
    }
    for title in &headings {
        page.paragraph(title);
        for line in lines.iter().filter(|line| heading(line) == *title) {
            let Line { id, manifest, .. } = line;
            let plugin = format!("{} {}", manifest.name, manifest.version);
            page.hanging(&format!("  {:ids$}  {plugin:plugins$}  ", id.unwrap_or("-")), &facts(line));
            if let Some(reason) = &line.reason {
                page.hanging("    problem: ", reason);
            }
            let services = [
                ("provides", &manifest.provides),
                ("injects", &manifest.injects),
                ("follows", &manifest.follows),
                ("uses", &manifest.uses),
            ];
            let named = services.iter().filter(|(_, names)| !names.is_empty());
            let named: Vec<_> = named.map(|(verb, names)| format!("{verb} {}", names.join(", "))).collect();
            if !named.is_empty() {
                page.hanging("    ", &named.join("; "));
            }
            disclosures(&mut page, manifest);
            page.rights("    ", &line.rights);
        }
    }
    if !listing.packages.is_empty() {
        page.paragraph("Installed");
    }
    for Package { name, version, source, sha256, skills, .. } in &listing.packages {
        let from = source.map(|source| format!(", from {}", source.location)).unwrap_or_default();
        let version = version.map(|version| format!(" {version}")).unwrap_or_default();
        page.hanging("  ", &format!("{name}{version}{from}"));
        if let Some(sha256) = sha256 {
            page.hanging("    SHA-256 ", sha256);
        }
        if !skills.is_empty() {
            page.hanging("    skills ", &skills.join(", "));
        }
    }
    listing.warnings.iter().for_each(|warning| page.paragraph(&format!("Warning: {warning}")));
    if let Some(error) = listing.error {
        page.paragraph(&format!("The profile does not load, so there are no rows: {error}"));
        page.text("Mend that, or see the bundled rows with `dsh --safe plugin list`.");
    }
    page
}

/// A row's state, and what else is said on its line.
fn facts(line: &Line) -> String {
    let mut facts = line.state.clone();
    if let Some(word) = line.command {
        facts += &format!(" as `{}`", format!("dsh {word}").trim_end());
    }
    if line.grants.is_some() {
        facts += " (sandboxed)";
    }
    if line.required {
        facts += " (required)";
    }
    if let Some(package) = line.package
        && package != line.manifest.name
    {
        facts += &format!(" (part of {package})");
    }
    facts
}

/// Adds what a plugin discloses to the page. Gives whether there is anything.
pub fn disclosures(page: &mut Page, Manifest { discloses, .. }: &Manifest) -> bool {
    let all =
        [("contacts", &discloses.contacts), ("writes", &discloses.writes), ("starts", &discloses.starts)];
    let given: Vec<_> = all.iter().filter(|(_, things)| !things.is_empty()).collect();
    for (verb, things) in &given {
        page.hanging(&format!("    {verb} "), &things.join("; "));
    }
    !given.is_empty()
}
