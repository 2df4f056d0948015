//! The prompt's section on the git repository, as it was at the session's start.

use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use dsh_sdk::blocking;
use dsh_services::events::{EventData, Setup};
use dsh_services::lineage::Lineage;
use dsh_services::log;
use dsh_services::prompt::{Render, Section, Sections};
use dsh_text::clip;
use serde::{Deserialize, Serialize};

use crate::gate::Gate;
use crate::git::Repository;
use crate::git::status::{Change, Checkout, Head};
use crate::paths::Base;
use crate::resolve::real;

const MAX_BRANCH_CHARS: usize = 80;
/// Limit: The prompt's list of uncommitted files. Further ones are left out.
const MAX_LIST_BYTES: usize = 360;
const RULES: &str = "Commit or push only if asked, and stage only your own changes. Unless told to, never discard \
    uncommitted work, amend, force-push or skip hooks.";
/// A nested session cannot tell the user's files from those that its parent has changed.
const NESTED_RULES: &str =
    "Others have uncommitted work here. Do not commit, stash or discard changes unless told to.";

/// `sandbox.repository`: logged once, so that the section stays the same after a resume.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Snapshot {
    branch: Option<String>,
    /// The commit, if no branch is checked out.
    detached: Option<String>,
    /// How many files were uncommitted, if git has told.
    changed: Option<usize>,
    /// The first of them, each as its state and its path.
    files: Vec<(String, String)>,
}

impl EventData for Snapshot {
    const TYPE: &'static str = "sandbox.repository";
}

pub fn describe(gate: &Rc<Gate>) {
    let section = gate.host.entry::<Sections>("git", Section::default());
    section.state(Rc::clone(gate)).on_cached(&["session", "cwd"], render).add();
}

async fn render(gate: &Gate, _: Render) -> Result<String> {
    let host = &gate.host;
    let base = Base::current(host.environment())?;
    let home = base.home.as_deref().map(real);
    let cwd = real(&base.cwd);
    let Some(repository) = Repository::around(&cwd, home.as_deref()) else {
        return Ok(String::new());
    };
    // A folder in dsh's cache is no part of a repository around that.
    if repository.top != cwd && dsh_project::root(&cwd, host.environment()) == cwd {
        return Ok(String::new());
    }
    let root = format!("Git root: {:?}", repository.top);
    if Lineage::current(host).await?.depth() > 0 {
        return Ok(format!("{root}\n{NESTED_RULES}"));
    }
    let snapshot = match log::latest::<Snapshot>(host).await? {
        Some((snapshot, _)) => snapshot,
        // The session began outside a repository, and the files that are there now may be its own.
        None if log::latest_event::<Setup>(host).await?.is_some() => return Ok(String::new()),
        None => {
            let snapshot = Snapshot::take(gate, repository, home.as_deref()).await?;
            log::append_unnested(host, &snapshot).await?;
            snapshot
        }
    };
    Ok(format!(
        "{root}\nAt the session's start: {}{}\n{RULES}",
        snapshot.about_head(),
        snapshot.about_files()
    ))
}

impl Snapshot {
    async fn take(
        gate: &Gate,
        Repository { top, git_folder }: Repository,
        home: Option<&Path>,
    ) -> Result<Self> {
        let Some(common) = git_folder else { return Ok(Self::default()) };
        let private = gate.host.environment().folders.cache.clone();
        let checkout = Checkout { top: top.clone(), common, home: home.map(Path::to_owned), private };
        let (head, changes) = blocking(move || Ok((checkout.head(), checkout.changes()))).await?;
        let mut snapshot = Self::default();
        match head {
            Some(Head::Branch(name)) => snapshot.branch = Some(clip(&name, MAX_BRANCH_CHARS)),
            Some(Head::Detached(id)) => snapshot.detached = Some(id),
            None => {}
        }
        let Some(mut changes) = changes else { return Ok(snapshot) };
        if !changes.is_empty() {
            let fence = gate.fence_for_reading().await?;
            changes.retain(|change| !fence.hidden.covers(&top.join(&change.path)));
        }
        snapshot.changed = Some(changes.len());
        let mut bytes = 0;
        for Change { state, path } in changes {
            bytes += line(&state, &path).len();
            if bytes > MAX_LIST_BYTES {
                break;
            }
            snapshot.files.push((state, path));
        }
        Ok(snapshot)
    }

    fn about_head(&self) -> String {
        match (&self.branch, &self.detached) {
            (Some(branch), _) => format!("branch {branch:?}, "),
            (None, Some(id)) => format!("detached at {}, ", id.escape_debug()),
            (None, None) => String::new(),
        }
    }

    fn about_files(&self) -> String {
        let changed = match self.changed {
            None => return "the uncommitted files are unknown; ask git status.".to_owned(),
            Some(0) => return "nothing uncommitted.".to_owned(),
            Some(changed) => changed,
        };
        let lines: String = self.files.iter().map(|(state, path)| line(state, path)).collect();
        let rest = changed.saturating_sub(self.files.len());
        let rest = if rest > 0 { format!("\nand {rest} more") } else { String::new() };
        format!("with the user's uncommitted files:{lines}{rest}")
    }
}

/// The quotes keep a name with a line break from reading as more of the prompt.
fn line(state: &str, path: &str) -> String {
    format!("\n{} {path:?}", state.escape_debug())
}
