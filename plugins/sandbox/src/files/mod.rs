//! The `files` service.

mod glob;
mod grep;
mod hooks;
mod regular;
mod walk;
mod write;

use std::io::Read as _;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use dsh_sdk::{Host, Items, blocking};
use dsh_services::Roster;
use dsh_services::files::{
    Data, FileHooks, Files, Found, Glob, Grep, Matches, Read, Remove, Version, Write, Written,
};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::paths::Base;
use walk::Cancel;

const CHUNK_BYTES: usize = 64 << 10;

pub fn provide(host: &Host) {
    host.provide::<Files>()
        .state(Rc::new(Service { host: host.clone(), writing: Arc::default(), hooks: Roster::new(host) }))
        .on_stream(Service::read)
        .on(Service::write)
        .on(Service::remove)
        .on(Service::glob)
        .on(Service::grep)
        .add();
}

struct Service {
    host: Host,
    /// Held by the thread that writes, because a write goes on when its call is cancelled.
    writing: Arc<Mutex<()>>,
    hooks: Roster<FileHooks>,
}

impl Service {
    fn base(&self) -> Result<Base> {
        Base::current(self.host.environment())
    }

    async fn read(&self, request: Read, chunks: Items<Data>) -> Result<Version> {
        let path = self.base()?.resolve(&request.path)?;
        let failure = format!("cannot read {}", path.display());
        let file = Arc::new(blocking(move || regular::open(&path)).await.context(failure.clone())?);
        let mut content = Sha256::new();
        loop {
            let file = Arc::clone(&file);
            let next = blocking(move || {
                let mut chunk = Vec::with_capacity(CHUNK_BYTES);
                file.take(CHUNK_BYTES as u64).read_to_end(&mut chunk)?;
                Ok(chunk)
            });
            let chunk = next.await.with_context(|| failure.clone())?;
            let last = chunk.len() < CHUNK_BYTES;
            content.update(&chunk);
            chunks.send(Data(chunk)).await?;
            if last {
                return Ok(version(content));
            }
        }
    }

    async fn write(&self, Write { path, data, expect, .. }: Write) -> Result<Written> {
        let path = self.base()?.resolve(&path)?;
        self.change(path, "write", move |path| write::write(path, &data.0, expect.as_ref())).await
    }

    async fn remove(&self, Remove { path, expect }: Remove) -> Result<()> {
        let path = self.base()?.resolve(&path)?;
        self.change(path, "remove", move |path| write::remove(path, expect.as_ref())).await
    }

    async fn change<T: Send + 'static>(
        &self,
        path: PathBuf,
        verb: &str,
        work: impl FnOnce(&Path) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (writing, file) = (Arc::clone(&self.writing), path.clone());
        let change = blocking(move || {
            let _alone = writing.lock();
            work(&file)
        });
        hooks::around(&self.hooks, &path, change)
            .await
            .with_context(|| format!("cannot {verb} {}", path.display()))
    }

    async fn glob(&self, request: Glob) -> Result<Found> {
        let (base, (cancel, _on_drop)) = (self.base()?, Cancel::new());
        blocking(move || glob::glob(&base, &request, &cancel)).await
    }

    async fn grep(&self, request: Grep) -> Result<Matches> {
        let (base, (cancel, _on_drop)) = (self.base()?, Cancel::new());
        blocking(move || grep::grep(&base, &request, &cancel)).await
    }
}

/// A version is a hash of the content: two writes can share a size and a time stamp.
fn version(content: Sha256) -> Version {
    Version { token: format!("{:x}", content.finalize()) }
}
