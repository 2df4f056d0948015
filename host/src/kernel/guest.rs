//! A place on the bus for the program around the host.

use std::sync::Arc;

use dsh_abi::{MAX_FRAME_BYTES, Status};

use super::bus::Identity;
use super::{Frame, Kernel, Port};
use crate::library::Link;

/// Makes calls, adds entries and answers for them in the frames of the ABI, as an instance does. It
/// has no row, so it provides no service and is never restarted. Dropping it leaves the bus.
pub struct Guest(Arc<Port>);

impl Guest {
    pub(crate) fn attach(kernel: &Arc<Kernel>, name: &str, follows: &[&str]) -> Self {
        let follows = follows.iter().map(|service| (*service).to_owned()).collect();
        let port = Port::attach(kernel, Identity { row: name.to_owned(), follows, ..Identity::default() });
        // Only one that provides a service can be refused.
        let _ = kernel.bus.lock().activate(port.peer);
        Self(port)
    }

    /// Routes a frame, without waiting for anybody.
    pub fn send(&self, frame: Frame) -> Status {
        let size = frame.service.len() + frame.method.len() + frame.context.len() + frame.payload.len();
        if size > MAX_FRAME_BYTES { Status::TOO_LARGE } else { self.0.send(frame) }
    }

    /// Waits for a frame. Gives none once it has left.
    pub fn receive(&self) -> Option<Frame> {
        self.0.next()
    }

    /// Removes its entries, and ends the calls to it and from it.
    pub fn leave(&self) {
        self.0.kernel.bus.lock().detach(self.0.peer);
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        self.leave();
    }
}
