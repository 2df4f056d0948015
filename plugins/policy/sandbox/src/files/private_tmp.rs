//! Where an enclosed session's commands have a `/tmp` of their own, its file tools mean the same files.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use dsh_services::processes::Run;

use super::Service;
use crate::gate::Purpose;
use crate::paths::SHARED_TEMP;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Change,
}

impl Service {
    /// The absolute path that a tool means.
    pub(super) async fn locate(&self, path: &Path, access: Access) -> Result<PathBuf> {
        let path = self.base()?.resolve(path)?;
        let Ok(below) = path.strip_prefix(SHARED_TEMP) else { return Ok(path) };
        let Some(name) = below.iter().next() else { return Ok(path) };
        let Some(enclosure) = self.gate.limits().await?.enclosure else { return Ok(path) };

        let private = enclosure.temp.join(below);
        // The common cases need no sandbox to be started.
        let is_own = path.starts_with(&enclosure.folder) || path.starts_with(&enclosure.temp);
        if is_own || access == Access::Read && !private.exists() {
            return Ok(path);
        }
        if self.is_private_in_tmp(name).await? { Ok(private) } else { Ok(path) }
    }

    /// The same for the folder or the file that a search starts at.
    pub(super) async fn locate_start(&self, path: Option<PathBuf>) -> Result<Option<PathBuf>> {
        match path {
            Some(path) if path.starts_with(SHARED_TEMP) => Ok(Some(self.locate(&path, Access::Read).await?)),
            other => Ok(other),
        }
    }

    async fn is_private_in_tmp(&self, name: &OsStr) -> Result<bool> {
        let Some(fence) = self.gate.fence(Purpose::Command(&Run::default())).await? else { return Ok(false) };
        let confinement = self.gate.backends.confine(&self.gate, &fence).await;
        Ok(confinement.is_ok_and(|confinement| confinement.is_private_in_tmp(name)))
    }
}
