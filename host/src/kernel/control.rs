//! The `host` service. Look-ups are answered on the caller's thread, and changes are queued.

use std::sync::atomic::Ordering;

use dsh_abi::control::{
    Check, Describe, List, Mount, Restart, Revert, Survey, Ticket, Trusted, Unmount, Wait, Watch,
};
use dsh_abi::wire::Fault;
use serde::de::DeserializeOwned;

use super::Kernel;
use super::frame::{Frame, json};
use super::supervisor::Message;

/// A change that a plugin has asked for.
pub(crate) enum Wish {
    Mount(Mount),
    Unmount(Unmount),
    Restart(Restart),
    Revert(Revert),
    Reload,
    Survey(Survey),
}

/// Work for a child process, which changes nothing.
pub(crate) enum Errand {
    Describe(Describe),
    Check(Check),
}

/// What the kernel cannot do by itself.
pub(crate) enum Request {
    Change { ticket: u64, by: String, wish: Wish },
    Errand { call: u64, errand: Errand },
    Trusted { call: u64, question: Trusted },
    Dump { call: u64 },
}

pub(super) fn answer(kernel: &Kernel, caller: &str, id: u64, frame: &Frame) {
    if let Some(result) = reply(kernel, caller, id, frame).transpose() {
        kernel.answer(id, result);
    }
}

/// Gives none when the call is answered later.
fn reply(kernel: &Kernel, caller: &str, id: u64, frame: &Frame) -> Result<Option<Vec<u8>>, Fault> {
    let queue = |wish: Wish| {
        let ticket = kernel.new_ticket();
        (kernel.on_request)(Request::Change { ticket, by: caller.to_owned(), wish });
        Some(json(&Ticket { ticket }))
    };
    let send_out = |errand: Errand| {
        (kernel.on_request)(Request::Errand { call: id, errand });
        None
    };
    Ok(match frame.method.as_str() {
        "list" => {
            let List { point, scope } = read(frame)?;
            Some(json(&kernel.bus.lock().registry.list(&point, scope.as_deref())))
        }
        "secrets" => Some(json(&*kernel.secrets.lock())),
        "missing" => Some(json(&*kernel.missing.lock())),
        "mount" => queue(Wish::Mount(read(frame)?)),
        "unmount" => queue(Wish::Unmount(read(frame)?)),
        "restart" => queue(Wish::Restart(read(frame)?)),
        "revert" => queue(Wish::Revert(read(frame)?)),
        "reload" => queue(Wish::Reload),
        "survey" => queue(Wish::Survey(read(frame)?)),
        "describe" => send_out(Errand::Describe(read(frame)?)),
        "check" => send_out(Errand::Check(read(frame)?)),
        "trusted" => {
            (kernel.on_request)(Request::Trusted { call: id, question: read(frame)? });
            None
        }
        "dump" => {
            (kernel.on_request)(Request::Dump { call: id });
            None
        }
        "watch" => {
            let Watch { point } = read(frame)?;
            kernel.bus.lock().watch(id, point);
            None
        }
        "inspect" => {
            kernel.tell(Message::Inspect { call: id });
            None
        }
        "wait" => {
            let Wait { ticket } = read(frame)?;
            if !(1..=kernel.last_ticket.load(Ordering::SeqCst)).contains(&ticket) {
                return Err(Fault::new(Fault::INVALID, format!("there is no ticket {ticket}")));
            }
            kernel.tell(Message::Wait { ticket, call: id });
            None
        }
        method => {
            return Err(Fault::new(Fault::UNKNOWN_METHOD, format!("the host has no method `{method}`")));
        }
    })
}

fn read<T: DeserializeOwned>(frame: &Frame) -> Result<T, Fault> {
    serde_json::from_slice(&frame.payload).map_err(|error| {
        Fault::new(Fault::INVALID, format!("a malformed `{}` request: {error}", frame.method))
    })
}
