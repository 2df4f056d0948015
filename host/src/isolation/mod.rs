//! `isolation = "process"`: an instance in a child host, with the same frames over a socket.
//!
//! A crash or a hang there fails that instance alone. It is not a sandbox: the child has the user's
//! rights, and all of a plugin's powers over the host.

mod channel;
mod child;
mod codec;
mod parent;

use dsh_abi::Kind;

pub(crate) use self::child::{CHILD_FLAG, serve};
pub(crate) use self::parent::Isolated;

/// Goes to the child, which returns it when the plugin next asks for a frame. Plugins never see it.
const PING: Kind = Kind(u32::MAX);
