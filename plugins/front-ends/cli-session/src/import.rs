//! `dsh session import`.
//!
//! The session gets the present workspace by default, since its folder is where its agent may write.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use clap::ArgMatches;
use dsh_archive::Draft;
use dsh_front_end::stdin;
use dsh_front_end::terminal::note;
use dsh_sdk::{Fault, Host, Result};
use dsh_services::archive::Store;
use dsh_services::events::{Parent, SessionStart};
use dsh_services::sessions::{CONFLICT, RawEvent, new_id};
use serde_json::value::RawValue;
use serde_json::{Map, json};

use super::export_file::{ExportFile, Log};
use super::print_line;

pub async fn import(host: &Host, flags: &ArgMatches) -> Result<()> {
    let file = flags.get_one::<String>("file").filter(|file| *file != "-").cloned();
    let name = file.clone().unwrap_or_else(|| "stdin".to_owned());
    ensure!(
        file.is_some() || !io::stdin().is_terminal(),
        "give a file, or pipe `dsh session export` into this"
    );
    let import = async { store(host, read(file).await?, flags).await };
    print_line(&import.await.with_context(|| format!("nothing was imported from {name}"))?)
}

async fn read(file: Option<String>) -> Result<ExportFile> {
    let read = move || match file {
        Some(file) => ExportFile::check(File::open(file)?),
        None => ExportFile::check(io::stdin()),
    };
    // A plain message, since an I/O error would get the exit code of a failed write.
    stdin::on_thread(read)?.await?.map_err(|error| anyhow!("{error:#}"))
}

/// How the logs change on their way in.
struct Changes<'a> {
    /// The new ids, by the old ones.
    ids: HashMap<String, String>,
    /// The old id of the exported session.
    first: &'a str,
    /// The folder that they get, which is where their agent may write.
    folder: Option<&'a Path>,
}

/// Gives the id of the first session.
async fn store(host: &Host, mut export: ExportFile, flags: &ArgMatches) -> Result<String> {
    let logs = std::mem::take(&mut export.logs);
    let mut old_ids = HashSet::new();
    for (at, Log { start, .. }) in logs.iter().enumerate() {
        ensure!(old_ids.insert(&start.id), "it has session {} twice", start.id);
        ensure!(at == 0 || start.parent.is_some(), "session {} is no subagent of the first", start.id);
    }
    let mut changes = Changes { ids: HashMap::new(), first: &logs[0].start.id, folder: None };
    if flags.get_flag("new-id") {
        changes.ids = old_ids.iter().map(|id| ((*id).clone(), new_id())).collect();
    }
    if !flags.get_flag("keep-folder") {
        changes.folder = Some(&host.environment().cwd);
    }

    let mut present = HashSet::new();
    for (at, Log { start, .. }) in logs.iter().enumerate() {
        let Err(error) = dsh_archive::ensure_free(host, changes.id(&start.id)).await else { continue };
        let Some(conflict) = error.downcast_ref::<Fault>().filter(|fault| fault.code == CONFLICT) else {
            return Err(error);
        };
        // A fork shares the subagents of its first turns with its original, which may be here already.
        if at == 0 || start.parent.as_ref().is_some_and(|parent| old_ids.contains(&parent.session)) {
            bail!("{}; --new-id stores a copy", conflict.message);
        }
        present.insert(&start.id);
    }

    let mut drafts = Vec::new();
    let write = async {
        for log in &logs {
            if present.contains(&log.start.id) {
                (0..log.events).try_for_each(|_| export.next_event().map(drop))?;
                continue;
            }
            drafts.push(Draft::new(host, Store::default(), changes.id(&log.start.id)).await?);
            let draft = drafts.last_mut().expect("it was just added");
            if logs.len() > 1 {
                draft.hide().await?;
            }
            draft.push(changes.first_event(log, export.next_event()?)?).await?;
            for _ in 1..log.events {
                draft.push(changes.later_event(export.next_event()?)?).await?;
            }
            draft.finish().await?;
        }
        for draft in drafts.iter().rev() {
            draft.publish().await?;
        }
        anyhow::Ok(())
    };
    if let Err(error) = write.await {
        for draft in drafts {
            draft.abandon().await;
        }
        return Err(error);
    }

    let start = &logs[0].start;
    if let Some(folder) = changes.folder
        && folder != start.cwd
        && !flags.get_flag("here")
    {
        note(&format!(
            "dsh: the session now works in {}, not in {}; --keep-folder keeps the log's own",
            folder.display(),
            start.cwd.display()
        ));
    }
    Ok(changes.id(&start.id).to_owned())
}

impl Changes<'_> {
    fn id<'a>(&'a self, old: &'a str) -> &'a str {
        self.ids.get(old).map_or(old, String::as_str)
    }

    /// A copy is nested in no session outside the import, or it would be exported and deleted with that.
    fn parent_of_copy(&self, start: &SessionStart) -> Option<Parent> {
        if start.id == self.first {
            return None;
        }
        let parent = start.parent.as_ref()?;
        // The subagents of a fork's first turns are nested in its original.
        let session = self.ids.get(&parent.session).unwrap_or(&self.ids[self.first]);
        Some(Parent { session: session.clone(), event: parent.event })
    }

    fn first_event(&self, Log { start, events }: &Log, raw: RawEvent) -> Result<RawEvent> {
        let mut fields = Map::new();
        if start.branch.is_some() && start.id == self.first {
            // Or no list would have it.
            fields.insert("branch".to_owned(), json!(null));
        }
        if let Some(id) = self.ids.get(&start.id) {
            fields.insert("id".to_owned(), json!(id));
            fields.insert("parent".to_owned(), json!(self.parent_of_copy(start)));
        }
        if let Some(folder) = self.folder.filter(|folder| *folder != start.cwd) {
            fields.insert("cwd".to_owned(), serde_json::to_value(folder)?);
            fields.insert("imported_events".to_owned(), json!(events));
        }
        if fields.is_empty() { Ok(raw) } else { dsh_services::archive::amend(&raw, None, fields.into()) }
    }

    /// Any plugin's event may name a subagent, as the `session` of its data.
    fn later_event(&self, raw: RawEvent) -> Result<RawEvent> {
        if self.ids.len() < 2 || !raw.get().contains("\"session\"") {
            return Ok(raw);
        }
        let mut json = raw.get().to_owned();
        for (old, new) in &self.ids {
            json =
                json.replace(&format!("\"session\":{}", json!(old)), &format!("\"session\":{}", json!(new)));
        }
        Ok(RawValue::from_string(json)?)
    }
}
