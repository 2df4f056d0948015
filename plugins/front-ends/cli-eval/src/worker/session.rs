//! A session that is enclosed in a run's copy.

use anyhow::Result;
use dsh_front_end::context_of;
use dsh_sdk::{Host, Registration};
use dsh_services::CallContext;
use dsh_services::agents::{Close, Create};
use dsh_services::sandbox::{Choose, Current, Enclosures, Level};
use dsh_services::sessions::Delete;

use crate::protocol::{Role, Site};

pub struct Session {
    host: Host,
    pub id: String,
    pub context: CallContext,
    is_unconfined: bool,
    enclosure: Registration,
}

impl Session {
    pub async fn open(host: &Host, Site { enclosure, is_unconfined }: Site) -> Result<Self> {
        let opened = host.call(Create { cwd: Some(enclosure.folder.clone()), ..Create::default() }).await?;
        Ok(Self {
            host: host.clone(),
            context: context_of(&opened),
            enclosure: host.entry::<Enclosures>(&opened.session, enclosure).add(),
            id: opened.session,
            is_unconfined,
        })
    }

    /// Lets the tests write, whatever the profile says. Where no sandbox works, it takes full access to run anything.
    pub async fn choose_level(&self, role: Role) -> Result<()> {
        let level = match (role, self.is_unconfined) {
            (Role::Grader, false) => Level::WorkspaceWrite,
            (Role::Grader, true) => Level::FullAccess,
            (Role::Agent, true) if self.level().await == Some(Level::WorkspaceWrite) => Level::FullAccess,
            (Role::Agent, _) => return Ok(()),
        };
        Ok(self.context.clone().scope(self.host.call(Choose { level })).await?)
    }

    /// None if there is no sandbox to ask.
    pub async fn level(&self) -> Option<Level> {
        let limits = self.context.clone().scope(self.host.call(Current {})).await;
        limits.ok().map(|limits| limits.level)
    }

    /// Closes it. Its log stays in the store.
    pub async fn close(self) -> Result<String> {
        self.host.call(Close { session: self.id.clone() }).await?;
        self.enclosure.remove();
        Ok(self.id)
    }

    /// Closes it, and drops its log.
    pub async fn discard(self) -> Result<()> {
        let host = self.host.clone();
        let session = self.close().await?;
        Ok(host.call(Delete { session }).await?)
    }
}
