//! `files.stat`.

use std::fs::{self, Metadata};
use std::time::UNIX_EPOCH;

use anyhow::Result;
use dsh_sdk::blocking;
use dsh_services::files::{Stat, Status};

use super::{Access, Service};
use crate::resolve::Resolved;

impl Service {
    pub(super) async fn stat(&self, request: Stat) -> Result<Status> {
        let path = self.locate(&request.path, Access::Read).await?;
        blocking(move || {
            let real_path = Resolved::of(&path)?.real;
            let metadata = fs::metadata(&real_path).ok();
            let size = metadata.as_ref().map(Metadata::len);
            let modified_us = metadata.as_ref().and_then(modified_us);
            Ok(Status { real_path, size, modified_us })
        })
        .await
    }
}

fn modified_us(metadata: &Metadata) -> Option<u64> {
    let since_1970 = metadata.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default();
    since_1970.as_micros().try_into().ok()
}
