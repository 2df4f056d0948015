//! The `files` service.

mod glob;
mod grep;
mod hooks;
mod ignores;
mod list;
mod near_miss;
pub mod path_at;
pub mod permit;
mod private_tmp;
pub mod regular;
mod stat;
pub mod walk;
mod write;

use std::io::Read as _;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use dsh_sdk::{Items, blocking};
use dsh_services::Roster;
use dsh_services::files::{
    Changing, Data, FileHooks, Files, Found, Glob, Grep, Matches, Read, Remove, Version, Write, Written,
};
use sha2::{Digest, Sha256};

use crate::gate::Gate;
use crate::paths::Base;
use crate::resolve::Resolved;
use private_tmp::Access;
use walk::Cancel;
use write::{Expect, Writer};

const CHUNK_BYTES: usize = 64 << 10;

pub fn provide(gate: &Rc<Gate>) {
    let host = &gate.host;
    let writer = Arc::new(Writer::new(&host.environment().folders.data));
    host.provide::<Files>()
        .state(Rc::new(Service { gate: Rc::clone(gate), writer, hooks: Roster::new(host) }))
        .on_stream(Service::read)
        .on(Service::stat)
        .on(Service::write)
        .on(Service::remove)
        .on(Service::glob)
        .on(Service::grep)
        .on(Service::list)
        .add();
}

struct Service {
    gate: Rc<Gate>,
    writer: Arc<Writer>,
    hooks: Roster<FileHooks>,
}

impl Service {
    fn base(&self) -> Result<Base> {
        Base::current(self.gate.host.environment())
    }

    async fn read(&self, request: Read, chunks: Items<Data>) -> Result<Version> {
        let base = self.base()?;
        let path = self.locate(&request.path, Access::Read).await?;
        let failure = format!("cannot read {}", path.display());
        let fence = self.gate.fence_for_reading().await?;
        let opening = blocking(move || {
            fence.hidden.open(&path).map_err(|error| near_miss::explain(error, &path, &base, &fence.hidden))
        });
        let file = Arc::new(opening.await.context(failure.clone())?);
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

    async fn write(&self, Write { path, data, expect, expect_absent, escalate }: Write) -> Result<Written> {
        let path = self.locate(&path, Access::Change).await?;
        let writing = async {
            let real = Resolved::of(&path)?.real;
            let approved = permit::check(&self.gate, &real, Some(&data.0), escalate).await?;
            let expect = match expect.or(approved) {
                _ if expect_absent => Expect::Absent,
                Some(version) => Expect::Version(version),
                None => Expect::Anything,
            };
            let (sha256, data) = blocking(move || Ok((write::sha256(&data.0), data))).await?;
            let changing = Changing { path: path.clone(), sha256: Some(sha256), removal: false };
            self.change(changing, move |writer, cancel| writer.write(&real, &data.0, &expect, cancel)).await
        };
        writing.await.with_context(|| format!("cannot write {}", path.display()))
    }

    async fn remove(&self, Remove { path, expect, escalate }: Remove) -> Result<()> {
        let path = self.locate(&path, Access::Change).await?;
        let removing = async {
            // Of a link, it is the link that goes.
            let (folder, name) = path.parent().zip(path.file_name()).context("it is a folder, not a file")?;
            let real = Resolved::of(folder)?.real.join(name);
            permit::check(&self.gate, &real, None, escalate).await?;
            let changing = Changing { path: path.clone(), sha256: None, removal: true };
            self.change(changing, move |writer, cancel| writer.remove(&real, expect.as_ref(), cancel)).await
        };
        removing.await.with_context(|| format!("cannot remove {}", path.display()))
    }

    async fn change<T: Send + 'static>(
        &self,
        changing: Changing,
        work: impl FnOnce(&Writer, &Cancel) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let writer = Arc::clone(&self.writer);
        let (cancel, _on_drop) = Cancel::new();
        let real = crate::resolve::real(&changing.path);
        let change = async {
            let outcome = blocking(move || work(&writer, &cancel)).await?;
            self.gate.guards.accept(&real).await?;
            Ok(outcome)
        };
        hooks::around(&self.hooks, changing, change).await
    }

    async fn glob(&self, mut request: Glob) -> Result<Found> {
        request.path = self.locate_start(request.path).await?;
        let base = self.base()?;
        let (cancel, _on_drop) = Cancel::new();
        let fence = self.gate.fence_for_reading().await?;
        blocking(move || glob::glob(&base, &request, &fence.hidden, &cancel)).await
    }

    async fn grep(&self, mut request: Grep) -> Result<Matches> {
        request.path = self.locate_start(request.path).await?;
        let base = self.base()?;
        let (cancel, _on_drop) = Cancel::new();
        let fence = self.gate.fence_for_reading().await?;
        blocking(move || grep::grep(&base, &request, &fence.hidden, &cancel)).await
    }
}

/// A version is a hash of the content: two writes can share a size and a time stamp.
fn version(content: Sha256) -> Version {
    Version { token: format!("{:x}", content.finalize()) }
}
