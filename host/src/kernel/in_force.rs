//! The rows as they are in force, for the answers that callers keep until those change.

use std::sync::Arc;

use dsh_abi::control::SecretList;

use super::cached::Source;
use super::{Kernel, Spec};

/// The rows of the plan, each with the spec that it runs with: an earlier one, if the wanted one has failed.
#[derive(Default)]
pub(crate) struct InForce {
    pub rows: Vec<RowInForce>,
}

pub(crate) struct RowInForce {
    pub spec: Spec,
    /// False if it is disabled, or has failed for good.
    pub can_run: bool,
}

impl Kernel {
    /// Ends a call with what `read` makes of the rows. It runs outside the lock, and so again if they have changed.
    pub fn answer_from_rows(&self, call: u64, mut read: impl FnMut(&InForce, &SecretList) -> Vec<u8>) {
        loop {
            let bus = self.bus.lock();
            let rows = Arc::clone(bus.in_force());
            let secrets = bus.secrets().clone();
            drop(bus);
            let reply = read(&rows, &secrets);
            let mut bus = self.bus.lock();
            if Arc::ptr_eq(&rows, bus.in_force()) {
                return bus.finish_cacheable(call, reply, vec![Source::InForce], Vec::new());
            }
        }
    }
}
