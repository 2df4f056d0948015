//! The hooks that add the new problems to an edit's result.
//!
//! A file's text is noted before it changes. After the tool, the server checks that text and then the new one, so a
//! problem that was there already, whoever caused it, is not laid to the edit.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use dsh_sdk::Fault;
use dsh_sdk::control::Secrets;
use dsh_services::content::Block;
use dsh_services::files::{self, Changed, Changing, FileHooks};
use dsh_services::filter::{Filter, Only};
use dsh_services::tools::{After, AfterTool, Call, Output, Registry, ToolKind};
use dsh_services::{CallContext, SessionMap};

use crate::config::Spec;
use crate::pool::{Occasion, Pool};
use crate::report::{self, Problem, shown_path};
use crate::server::Server;
use crate::{diagnostics, text};

/// Limit: Files of one call or program that are checked. Further ones are not.
const MAX_EDITED: usize = 20;
/// Limit: Other open files that are checked for what an edit has broken: those that were used last.
const MAX_OTHERS: usize = 15;

struct Edits {
    pool: Rc<Pool>,
    sessions: SessionMap<Noted>,
}

#[derive(Default)]
struct Noted {
    /// The files that the running call has set out to change.
    edited: Vec<Edit>,
    /// The files that the model has read last, which count as open.
    read: Vec<PathBuf>,
}

struct Edit {
    path: PathBuf,
    /// None for a new file.
    old_text: Option<String>,
}

pub fn add_hooks(pool: Rc<Pool>) {
    let host = pool.host.clone();
    let edits = Rc::new(Edits { pool, sessions: SessionMap::new(&host) });
    let changed = async |_: &Edits, _: Changed| Ok(());
    host.entry::<FileHooks>("lsp", ()).state(Rc::clone(&edits)).on(Edits::changing).on(changed).add();
    // A program gets its tools' results as they are. What it has changed is checked when it ends.
    let filter = Filter::default().outside_programs();
    host.entry::<AfterTool>("lsp", ()).only(filter).state(edits).on(Edits::after_tool).add();
}

impl Edits {
    async fn changing(&self, Changing { path, .. }: Changing) -> Result<()> {
        // A change from outside a tool, such as a rewind, has no result to add to.
        let CallContext { session: Some(session), parent: Some(_), .. } = CallContext::current() else {
            return Ok(());
        };
        let Some(path) = self.source_in_workspace(&path).await else { return Ok(()) };
        let old_text = match text::read(&self.pool.host, &path).await {
            Ok(text) => Some(text),
            Err(error)
                if error.downcast_ref::<Fault>().is_some_and(|fault| fault.code == files::NOT_FOUND) =>
            {
                None
            }
            Err(_) => return Ok(()),
        };
        self.sessions.update(&session, |noted| {
            if noted.edited.len() < MAX_EDITED && noted.edited.iter().all(|edit| edit.path != path) {
                noted.edited.push(Edit { path, old_text });
            }
        });
        Ok(())
    }

    /// The real path of a file that lies in the session's folder and has a server.
    async fn source_in_workspace(&self, path: &Path) -> Option<PathBuf> {
        self.pool.spec_for(path)?;
        let root = self.pool.real_path(Path::new(".")).await.ok()?;
        let real = self.pool.real_path(path).await.ok()?;
        if real.starts_with(root) && self.pool.spec_for(&real).is_some() { Some(real) } else { None }
    }

    async fn after_tool(&self, After { call, mut output, .. }: After) -> Result<Option<Output>> {
        let CallContext { session: Some(session), program: false, .. } = CallContext::current() else {
            return Ok(None);
        };
        let tools = self.pool.host.list::<Registry>(Some(&session)).await?;
        let kind = tools.iter().find(|tool| tool.name == call.name).map(|tool| tool.meta.kind);
        if kind == Some(ToolKind::Read) && !output.is_error {
            self.note_read(&session, &call).await;
        }
        let edited = self.sessions.update(&session, |noted| std::mem::take(&mut noted.edited));
        if edited.is_empty() || !matches!(kind, Some(ToolKind::Edit | ToolKind::Program)) {
            return Ok(None);
        }
        let read = self.sessions.update(&session, |noted| noted.read.clone());
        let notes = self.check(edited, &read).await?;
        if notes.is_empty() {
            return Ok(None);
        }
        output.content.push(Block::text(format!("\n{}", notes.join("\n"))));
        Ok(Some(output))
    }

    async fn note_read(&self, session: &str, call: &Call) {
        let Some(path) = call.arguments["file_path"].as_str() else { return };
        let Some(path) = self.source_in_workspace(Path::new(path)).await else { return };
        self.sessions.update(session, |noted| {
            noted.read.retain(|other| *other != path);
            noted.read.push(path);
            noted.read.drain(..noted.read.len().saturating_sub(MAX_OTHERS));
        });
    }

    /// What the model is told: the new problems, and each server that could not tell.
    async fn check(&self, edited: Vec<Edit>, read: &[PathBuf]) -> Result<Vec<String>> {
        let mut by_server: Vec<(&Rc<Spec>, Vec<Edit>)> = Vec::new();
        for edit in edited {
            let Some(spec) = self.pool.spec_for(&edit.path) else { continue };
            // The write may have failed.
            if text::read(&self.pool.host, &edit.path).await.ok() == edit.old_text {
                continue;
            }
            match by_server.iter_mut().find(|(other, _)| other.name == spec.name) {
                Some((_, edits)) => edits.push(edit),
                None => by_server.push((spec, vec![edit])),
            }
        }
        // The hook that hides secrets has already run.
        let secrets = self.pool.host.call(Secrets {}).await?;
        let mut problems = Vec::new();
        let mut notes = Vec::new();
        for (spec, edits) in by_server {
            let is_own = |path: &&PathBuf| self.pool.spec_for(path).is_some_and(|own| own.name == spec.name);
            let read: Vec<_> = read.iter().filter(is_own).collect();
            let work = async |server: &mut Server| new_problems(server, &edits, &read).await;
            match self.pool.with_server(spec, Occasion::Edit, work).await {
                Ok(found) => problems.extend(found.into_iter().flatten()),
                Err(error) => notes.push(secrets.hide(format!("[Not checked by {}: {error:#}]", spec.name))),
            }
        }
        if !problems.is_empty() {
            notes.insert(
                0,
                report::describe(problems, self.pool.config.max_problems, |text| secrets.hide(text)),
            );
        }
        Ok(notes)
    }
}

async fn new_problems(server: &mut Server, edits: &[Edit], read: &[&PathBuf]) -> Result<Vec<Problem>> {
    let edited: Vec<_> = edits.iter().map(|edit| edit.path.as_path()).collect();
    server.catch_up(&edited).await?;
    for path in read {
        if !edited.contains(&path.as_path()) {
            server.open_from_disk(path).await?;
        }
    }
    for edit in edits {
        server.set_text(&edit.path, edit.old_text.as_deref())?;
    }
    let open = server.documents.iter().rev().map(|document| document.path.as_path());
    let others = open.filter(|path| !edited.contains(path)).take(MAX_OTHERS);
    let checked: Vec<_> = edited.iter().copied().chain(others).map(Path::to_owned).collect();
    let mut before = problems(server, &checked, &edited).await?;

    for edit in edits {
        if edit.old_text.is_none() {
            before.insert(edit.path.clone(), Vec::new());
        }
        server.open_from_disk(&edit.path).await?;
        server.saved(&edit.path)?;
    }
    let mut after = problems(server, &checked, &edited).await?;
    // Without both, nothing is known to be new.
    let new_in = |path: &PathBuf| Some(report::only_new(before.remove(path)?, after.remove(path)?));
    Ok(checked.iter().filter_map(new_in).flatten().collect())
}

/// The problems in those of the files that are open, and that the server has checked.
async fn problems(
    server: &Server,
    paths: &[PathBuf],
    edited: &[&Path],
) -> Result<HashMap<PathBuf, Vec<Problem>>> {
    let (open, texts): (Vec<_>, Vec<_>) =
        paths.iter().filter_map(|path| Some((path.clone(), server.text_of(path)?))).unzip();
    let found = diagnostics::collect(&server.connection, &open, edited).await?;
    let mut problems = HashMap::new();
    for ((path, text), diagnostics) in open.into_iter().zip(texts).zip(found) {
        if let Some(diagnostics) = diagnostics {
            let located = Problem::all_in(&shown_path(&path, &server.root), &text, diagnostics);
            problems.insert(path, located);
        }
    }
    Ok(problems)
}
