//! Removes the copies and the checkpoint stores that only deleted sessions refer to.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Context;
use dsh_sdk::{Host, Result, blocking};
use dsh_services::cleanup::{Clean, Cleaner, Cleaners, References};
use dsh_services::events::Event;
use dsh_snapshot::Content;

use super::checkpoint::store::Store;
use super::checkpoint::{Checkpoint, Compared};
use super::record::Before;

/// The types of this plugin's events all begin so.
const MARKER: &str = "\"rewind.";
/// Tells the name of a store from that of a copy.
const STORE: &str = "store:";

#[derive(Clone)]
pub struct Folders {
    pub copies: PathBuf,
    pub stores: PathBuf,
}

pub fn add_cleaner(host: &Host, folders: Folders) {
    host.entry::<Cleaners>("rewind", Cleaner { marker: Some(MARKER.to_owned()) })
        .state(Rc::new(folders))
        .on(async |_: &Folders, References { events }| Ok(events.iter().flat_map(names_in).collect()))
        .on(async |folders: &Folders, request| clean(folders.clone(), request).await)
        .add();
}

/// The names of what an event refers to. The log may be anybody's, so they must be no paths.
fn names_in(event: &Event) -> Vec<String> {
    let is_hash = |name: &&String| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    if let Some(Checkpoint { store, .. }) = event.read() {
        return Some(&store).filter(is_hash).map(|store| format!("{STORE}{store}")).into_iter().collect();
    }
    let mut contents = Vec::from_iter(event.read::<Before>().map(|before| before.content));
    let files = event.read::<Compared>().into_iter().flat_map(|compared| compared.files);
    contents.extend(files.flat_map(|file| [file.before, file.after]));
    contents.iter().filter_map(Content::copy).filter(is_hash).cloned().collect()
}

async fn clean(folders: Folders, Clean { unused, read_at, .. }: Clean) -> Result<()> {
    let since = UNIX_EPOCH + Duration::from_millis(read_at + 1);
    blocking(move || {
        for name in unused {
            let removed = match name.strip_prefix(STORE) {
                Some(store) => Store::new(&folders.stores, store)?.remove_unless_used_since(since),
                None => remove_unless_renewed(&folders.copies.join(&name), since),
            };
            match removed {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => {
                    removed.with_context(|| format!("cannot remove {name}, which /rewind has kept"))?
                }
            }
        }
        Ok(())
    })
    .await
}

/// A running session renews a copy when it comes to need it.
fn remove_unless_renewed(path: &Path, since: SystemTime) -> io::Result<()> {
    if fs::metadata(path)?.modified()? > since {
        return Ok(());
    }
    fs::remove_file(path)
}
