//! Builds fences, and keeps each for as long as the files that it was worked out from are unchanged.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use dsh_lock::private_folder;
use dsh_sdk::cache::Topic;
use dsh_sdk::{Client, blocking};

use crate::caches;
use crate::disk::{self, entries, is_socket};
use crate::fence::{Fence, FenceSpec};
use crate::hidden::Finder;
use crate::observations::{self, Observations};
use crate::resolve::real;

/// For each [owner](Inputs::owner). A session needs two: one for commands, and one for file tools.
const MAX_KEPT: usize = 8;

/// All that a fence depends on, beside the disk and the plugin's config.
#[derive(Clone, PartialEq)]
pub struct Inputs {
    /// The enclosed session that it is kept for. The other sessions share theirs.
    pub owner: Option<String>,
    pub spec: FenceSpec,
    pub frozen: Option<String>,
    /// What may be read although it lies in a hidden folder.
    pub exceptions: Vec<PathBuf>,
    /// The folders that are made if they are missing. Only commands need them.
    pub for_command: Option<CommandFolders>,
}

#[derive(Clone, PartialEq)]
pub struct CommandFolders {
    /// Becomes [`Fence::private`]. Without it, that is the enclosure's temp folder.
    pub private: Option<PathBuf>,
    /// dsh's config, data and cache folders.
    pub own: [PathBuf; 3],
}

struct Kept {
    inputs: Inputs,
    fence: Arc<Fence>,
    observations: Observations,
}

pub struct Fences {
    /// The most recently used first.
    kept: RefCell<VecDeque<Kept>>,
    /// Changes when a workspace turns out to be in another repository than before.
    pub repositories: Topic,
}

impl Fences {
    pub fn new(client: &Client) -> Self {
        Self { kept: RefCell::default(), repositories: Topic::new(client) }
    }

    /// The fence as the disk is now. If it is the same `Arc` as before, nothing in it has changed.
    pub async fn get(&self, inputs: Inputs, finder: &Arc<Finder>) -> Result<Arc<Fence>> {
        let Some(mut kept) = self.take(&inputs) else {
            return Ok(self.put_first(Kept::build(inputs, finder).await?));
        };
        if !kept.observations.still_hold() {
            let fresh = Kept::build(inputs, finder).await?;
            if fresh.fence.repository != kept.fence.repository {
                self.repositories.changed();
            }
            kept = fresh;
        }
        Ok(self.put_first(kept))
    }

    fn take(&self, inputs: &Inputs) -> Option<Kept> {
        let mut all = self.kept.borrow_mut();
        let index = all.iter().position(|kept| kept.inputs == *inputs)?;
        all.remove(index)
    }

    fn put_first(&self, kept: Kept) -> Arc<Fence> {
        let fence = Arc::clone(&kept.fence);
        let mut all = self.kept.borrow_mut();
        let is_alike = |other: &Kept| other.inputs.owner == kept.inputs.owner;
        if all.iter().filter(|other| is_alike(other)).count() == MAX_KEPT
            && let Some(oldest) = all.iter().rposition(is_alike)
        {
            all.remove(oldest);
        }
        all.push_front(kept);
        fence
    }

    pub fn release(&self, session: &str) {
        self.kept.borrow_mut().retain(|kept| kept.inputs.owner.as_deref() != Some(session));
    }
}

impl Kept {
    async fn build(inputs: Inputs, finder: &Arc<Finder>) -> Result<Self> {
        let may_be_slow = finder.may_be_slow();
        let finder = Arc::clone(finder);
        let work = move || {
            let (fence, observations) = observations::record(|| build(&inputs, &finder));
            Ok(Self { inputs, fence: Arc::new(fence?), observations })
        };
        if may_be_slow { blocking(work).await } else { work() }
    }
}

fn build(inputs: &Inputs, finder: &Finder) -> Result<Fence> {
    let mut fence = Fence { frozen: inputs.frozen.clone(), ..Fence::new(&inputs.spec)? };
    if let Some(CommandFolders { private, own }) = &inputs.for_command {
        // Only what exists can be hidden, and a command could make what does not.
        for missing in own.iter().filter(|own| fence.encloses(&real(own)) && !disk::is_dir(own)) {
            observations::skip();
            private_folder(missing)?;
        }
        fence.private = match private {
            Some(folder) => caches::make(folder).ok(),
            None => fence.enclosure.as_ref().map(|enclosure| enclosure.temp.clone()),
        };
    }
    // A listed socket may lie in a hidden folder, and must not open the files beside it.
    let socket_folders = fence.sockets.iter().filter(|path| disk::is_dir(path));
    let in_folders = socket_folders.flat_map(|folder| entries(folder)).map(|entry| entry.path());
    let listed = in_folders.chain(fence.sockets.iter().cloned());
    let mut exceptions = inputs.exceptions.clone();
    exceptions.extend(listed.filter(|path| is_socket(path) && !disk::is_symlink(path)));
    fence.hidden = finder.find(&fence, &exceptions)?;
    Ok(fence)
}
