//! Which sessions a process may run.
//!
//! A process has one config, that of its workspace. So it runs a session of another folder only where that
//! folder's project config comes to the same, as it does when neither has any.

use std::path::{Path, PathBuf};

use dsh_sdk::control::{Compare, Difference};
use dsh_sdk::{Client, Fault};

use crate::worktrees;

/// The fault for a session whose folder has another project config than this process.
pub const OTHER_CONFIG: &str = "other_config";

/// Why this process cannot run the sessions of a folder.
#[derive(Clone, Debug)]
pub struct Mismatch {
    /// The workspace of a dsh that can.
    pub folder: PathBuf,
    /// The files in which the two configs differ.
    pub difference: Difference,
}

impl From<Mismatch> for Fault {
    fn from(Mismatch { folder, difference }: Mismatch) -> Self {
        let list = |files: &[PathBuf]| {
            files.iter().map(|file| file.display().to_string()).collect::<Vec<_>>().join(", ")
        };
        let effect = if difference.there.is_empty() {
            format!("{} would apply to it", list(&difference.here))
        } else {
            format!("{} would be ignored", list(&difference.there))
        };
        let folder = folder.display();
        let message =
            format!("{folder} has another project config than this dsh: {effect}. Start dsh in that folder");
        Self::new(OTHER_CONFIG, message)
    }
}

/// None if a process in `workspace`, which is this one's, may run a session in `folder`.
pub async fn mismatch(client: &Client, workspace: &Path, folder: &Path) -> Result<Option<Mismatch>, Fault> {
    let mut folder = folder;
    while folder != workspace {
        let difference = client.call(Compare { folder: folder.to_owned() }).await?;
        match origin_of_worktree(folder) {
            // A worktree that dsh has made works for the folder that it lies in, unless it has its own config.
            Some(origin) if difference.there.is_empty() => folder = origin,
            _ if difference.there.is_empty() && difference.here.is_empty() => break,
            _ => return Ok(Some(Mismatch { folder: folder.to_owned(), difference })),
        }
    }
    Ok(None)
}

/// Fails as [`OTHER_CONFIG`] if there is a [`mismatch`].
pub async fn check(client: &Client, workspace: &Path, folder: &Path) -> Result<(), Fault> {
    mismatch(client, workspace, folder).await?.map_or(Ok(()), |mismatch| Err(mismatch.into()))
}

fn origin_of_worktree(folder: &Path) -> Option<&Path> {
    let place = folder.ancestors().skip(1).find(|above| above.ends_with(worktrees::FOLDER))?;
    place.ancestors().nth(Path::new(worktrees::FOLDER).components().count())
}
