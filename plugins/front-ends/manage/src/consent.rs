//! Gets the user's yes for an install: from `--yes` or `--agree`, or at the terminal.

use std::fmt;
use std::io::{self, IsTerminal};

use anyhow::{Result, bail, ensure};
use clap::{Arg, ArgAction, ArgMatches};
use dsh_front_end::{FrontEnd, terminal};

use crate::access::Confinement;
use crate::cli_plugin::{option, switch, values};
use crate::files::sha256;
use crate::install::{Approver, Proposal};
use crate::page::Page;

pub fn flags() -> [Arg; 3] {
    [
        switch("yes", "Agree to what it may do, also to running without a sandbox where none works")
            .short('y'),
        switch("dry-run", "Only show what it may do").conflicts_with("yes"),
        option(
            "agree",
            "DIGEST",
            "Agree to the dry run with this digest, and only show any other; may be repeated",
        )
        .action(ArgAction::Append)
        .conflicts_with_all(["yes", "dry-run"]),
    ]
}

/// When the user is asked, beyond the proposals that always need a yes.
#[derive(Clone, Copy, PartialEq)]
pub enum Asking {
    Never,
    OnTerminal,
    /// Without a terminal, that takes `--yes`.
    Always,
}

pub struct Consent<'a> {
    front: &'a FrontEnd,
    asking: Asking,
    yes: bool,
    dry_run: bool,
    /// The digests of the proposals that the user has agreed to beforehand.
    agreed: Vec<String>,
}

/// The error that ends an install with `--dry-run`, before any of the plugin's code has had a right.
#[derive(Debug)]
pub struct DryRun {
    pub json: serde_json::Value,
    pub text: String,
}

impl fmt::Display for DryRun {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl std::error::Error for DryRun {}

impl<'a> Consent<'a> {
    pub fn new(front: &'a FrontEnd, flags: &ArgMatches, asking: Asking) -> Self {
        let agreed = values(flags, "agree");
        let dry_run = flags.get_flag("dry-run") || !agreed.is_empty();
        Self { front, asking, yes: flags.get_flag("yes"), dry_run, agreed }
    }
}

pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

impl Approver for Consent<'_> {
    async fn approve(&self, proposal: &Proposal) -> Result<()> {
        if self.dry_run {
            // It covers all that is shown: the content's checksum, the source and each right.
            let digest = sha256(&serde_json::to_vec(proposal)?);
            if self.agreed.contains(&digest) {
                return Ok(());
            }
            let mut json = serde_json::to_value(proposal)?;
            json["digest"] = digest.into();
            bail!(DryRun { json, text: page(proposal).into_text() });
        }
        let reason = why_a_yes_is_needed(proposal, self.asking);
        if self.yes || reason.is_none() && !(self.asking == Asking::OnTerminal && has_terminal()) {
            return Ok(());
        }
        ensure!(
            has_terminal(),
            "{}; to agree, run this on a terminal or pass --yes",
            reason.unwrap_or_default()
        );
        terminal::note(page(proposal).into_text().trim_end());
        ensure!(self.front.confirm("Install it? Type yes or no: ").await?, "you did not say yes");
        Ok(())
    }
}

fn why_a_yes_is_needed(proposal: &Proposal, asking: Asking) -> Option<String> {
    let more: Vec<_> = proposal.more.iter().map(|right| right.text.as_str()).collect();
    match &proposal.unconfined_because {
        Some(cause) => Some(format!("it would run with all your rights, because {cause}")),
        None if !more.is_empty() => {
            Some(format!("it wants more than the installed version: {}", more.join("; ")))
        }
        None if asking == Asking::Always => {
            Some("the lock file is the project's word, and not yours".to_owned())
        }
        None => None,
    }
}

fn page(proposal: &Proposal) -> Page {
    let Proposal { name, version, source, rights, .. } = proposal;
    let mut page = Page::default();
    let version = version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
    page.text(&format!("`{name}`{version}, from {}", source.location));
    match &proposal.installed_version {
        Some(installed) if proposal.is_downgrade => {
            page.text(&format!("This is a downgrade from {installed}."))
        }
        Some(installed) => page.text(&format!("Version {installed} is installed.")),
        None => {}
    }
    if let Some(cause) = &proposal.unconfined_because {
        page.text(&format!("It cannot run in the sandbox, because {cause}."));
    }
    page.text(heading(proposal.confinement, rights.is_empty()));
    page.rights("  ", rights);
    if !proposal.more.is_empty() {
        page.text("Of that, the installed version may not:");
        page.rights("  ", &proposal.more);
    }
    page
}

/// The line above a package's rights.
pub fn heading(confinement: Confinement, has_none: bool) -> &'static str {
    match confinement {
        Confinement::Sandbox if has_none => "It runs in the sandbox, with only a data folder of its own.",
        Confinement::Sandbox => "It runs in the sandbox, with a data folder of its own, and may:",
        _ if has_none => "It has no code.",
        _ => "It may:",
    }
}
