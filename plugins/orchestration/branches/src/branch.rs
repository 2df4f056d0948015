//! An open branch.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use dsh_sdk::Registration;
use dsh_services::agents::{Opened, SessionHold};
use tokio::sync::{
    Mutex, OwnedRwLockWriteGuard, OwnedSemaphorePermit, RwLock, RwLockReadGuard, Semaphore, watch,
};

use crate::copy::PrivateCopy;

/// What the branches of one conversation share, at any depth.
pub struct Family {
    /// A permit for each branch that may still be opened.
    pub room: Arc<Semaphore>,
    /// Held during an adoption, so that the next one is checked against its result.
    pub adopting: Mutex<()>,
}

pub struct Branch {
    pub session: Opened,
    pub description: String,
    /// The id of its parent.
    pub parent: String,
    /// The turn that it ends with, if it was opened in one.
    pub turn: Option<u64>,
    /// 1 for a branch that is in no other.
    pub depth: usize,
    pub family: Rc<Family>,
    /// None once it has ended.
    pub resources: RefCell<Option<Resources>>,
    /// Whether its end has been logged, or is about to be.
    pub has_end: Cell<bool>,
    /// Becomes true when it ends, which stops its commands.
    pub ended: watch::Sender<bool>,
    /// An adoption has it alone. All other uses share it.
    pub access: Arc<RwLock<()>>,
}

/// What a branch gives back at its end.
pub struct Resources {
    pub copy: Arc<PrivateCopy>,
    pub enclosure: Registration,
    /// A server must not close the parent as idle, and so lose the branch's work.
    pub _hold: SessionHold,
    pub _room: OwnedSemaphorePermit,
}

impl Branch {
    pub fn id(&self) -> &str {
        &self.session.session
    }

    pub fn copy(&self) -> Result<Arc<PrivateCopy>> {
        let resources = self.resources.borrow();
        Ok(Arc::clone(&resources.as_ref().context("the branch has been discarded")?.copy))
    }

    pub fn share(&self) -> Result<RwLockReadGuard<'_, ()>> {
        self.access.try_read().ok().context("the branch is being adopted")
    }

    pub fn take_alone(&self) -> Result<OwnedRwLockWriteGuard<()>> {
        let access = Arc::clone(&self.access).try_write_owned();
        access.ok().context("the branch is still at work; wait for its other calls to end")
    }
}
