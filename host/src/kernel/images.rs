//! Which libraries are mapped, and when each may be closed.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use dsh_abi::control::LibraryStatus;

use crate::library::{Image, Plugin};

/// A library that the first of its instances opens, on that instance's thread.
pub(super) type Mapping = Arc<OnceLock<Result<Image, String>>>;

#[derive(Default)]
struct Usage {
    mapping: Mapping,
    /// Why it can never be closed.
    pinned: Option<String>,
    in_use: bool,
}

#[derive(Default)]
pub(super) struct Images(BTreeMap<PathBuf, Usage>);

impl Images {
    pub fn acquire(&mut self, plugin: &Plugin) -> Mapping {
        if !plugin.manifest.unmappable {
            self.pin(&plugin.file, format!("`{}` is not declared unmappable", plugin.manifest.name));
        }
        Arc::clone(&self.0.entry(plugin.file.clone()).or_default().mapping)
    }

    pub fn pin(&mut self, file: &Path, reason: String) {
        self.0.entry(file.to_owned()).or_default().pinned.get_or_insert(reason);
    }

    /// Gives up the libraries that nothing in `used` names. Each thread that ran their code has been
    /// joined, or they would be pinned.
    pub fn release(&mut self, used: &HashSet<&Path>) -> Vec<Image> {
        for (file, usage) in &mut self.0 {
            usage.in_use = used.contains(file.as_path());
        }
        let never_opened = |usage: &Usage| matches!(usage.mapping.get(), Some(Err(_)));
        let free = self
            .0
            .extract_if(.., |_, usage| !usage.in_use && (usage.pinned.is_none() || never_opened(usage)));
        free.filter_map(|(_, usage)| Arc::into_inner(usage.mapping)?.into_inner()?.ok()).collect()
    }

    pub fn statuses(&self) -> Vec<LibraryStatus> {
        let mapped = self.0.iter().filter(|(_, usage)| matches!(usage.mapping.get(), Some(Ok(_))));
        let status = |(file, usage): (&PathBuf, &Usage)| LibraryStatus {
            path: file.clone(),
            inert: usage.pinned.clone().filter(|_| !usage.in_use),
        };
        mapped.map(status).collect()
    }
}
