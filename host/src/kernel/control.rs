//! The `host` service. Look-ups are answered on the caller's thread, and changes are queued.

use std::sync::atomic::Ordering;

use dsh_abi::control::{
    Caller, Check, Compare, Describe, List, Mount, Preview, Propose, Providers, Restart, Revert, Review,
    Survey, Ticket, Trust, Trusted, Unmount, Untrusted, Wait, Watch, Written,
};
use dsh_abi::wire::Fault;
use serde::de::DeserializeOwned;

use super::Kernel;
use super::bus::Bus;
use super::cached::Source;
use super::frame::{Frame, json};
use super::supervisor::Message;

/// A change that a plugin has asked for.
pub(crate) enum ChangeRequest {
    Mount(Mount),
    Unmount(Unmount),
    Restart(Restart),
    Revert(Revert),
    Reload,
    Survey(Survey),
}

/// Work that may take seconds, and changes no row.
pub(crate) enum Job {
    Describe(Describe),
    Check(Check),
    Confinement,
    Review(Review),
    Trust(Trust),
}

/// What the kernel cannot do by itself.
pub(crate) enum Request {
    Change { ticket: u64, by: String, request: ChangeRequest },
    Job { call: u64, job: Job },
    Trusted { call: u64, question: Trusted },
    Compare { call: u64, question: Compare },
    Untrusted { call: u64, question: Untrusted },
    Invoked { call: u64 },
    Composed { call: u64 },
    Providers { call: u64, service: String },
    Dump { call: u64 },
    Schema { call: u64 },
    Propose { call: u64, edit: Propose },
    Preview { call: u64, draft: Preview },
    Written { call: u64, draft: Written },
}

pub(super) fn answer(kernel: &Kernel, caller: &str, id: u64, frame: &Frame) {
    if let Some(result) = reply(kernel, caller, id, frame).transpose() {
        kernel.answer(id, result);
    }
}

/// Gives none when the call has been answered already, or will be later.
fn reply(kernel: &Kernel, caller: &str, id: u64, frame: &Frame) -> Result<Option<Vec<u8>>, Fault> {
    let queue = |request: ChangeRequest| {
        let ticket = kernel.new_ticket();
        (kernel.on_request)(Request::Change { ticket, by: caller.to_owned(), request });
        Some(json(&Ticket { ticket }))
    };
    let send_out = |job: Job| {
        (kernel.on_request)(Request::Job { call: id, job });
        None
    };
    // Read and answered under one lock, so that no change can come between the two.
    let look_up = |source: Source, read: &dyn Fn(&Bus) -> Vec<u8>| {
        let mut bus = kernel.bus.lock();
        let reply = read(&bus);
        bus.finish_cacheable(id, reply, vec![source], Vec::new());
        None
    };
    Ok(match frame.method.as_str() {
        "list" => {
            let List { point, scope } = read(frame)?;
            look_up(Source::Point(point.clone()), &|bus| json(&bus.registry.list(&point, scope.as_deref())))
        }
        "caller" => {
            let Caller { call } = read(frame)?;
            let identity = kernel.bus.lock().caller_of(call, id);
            let unknown = || Fault::new(Fault::INVALID, format!("you are not answering a call {call}"));
            Some(json(&identity.ok_or_else(unknown)?))
        }
        "secrets" => look_up(Source::Secrets, &|bus| json(bus.secrets())),
        "missing" => look_up(Source::Missing, &|bus| json(&bus.missing())),
        "mount" => queue(ChangeRequest::Mount(read(frame)?)),
        "unmount" => queue(ChangeRequest::Unmount(read(frame)?)),
        "restart" => queue(ChangeRequest::Restart(read(frame)?)),
        "revert" => queue(ChangeRequest::Revert(read(frame)?)),
        "reload" => queue(ChangeRequest::Reload),
        "survey" => queue(ChangeRequest::Survey(read(frame)?)),
        "describe" => send_out(Job::Describe(read(frame)?)),
        "check" => send_out(Job::Check(read(frame)?)),
        "confinement" => send_out(Job::Confinement),
        "trusted" => {
            (kernel.on_request)(Request::Trusted { call: id, question: read(frame)? });
            None
        }
        "review" => send_out(Job::Review(read(frame)?)),
        "trust" => send_out(Job::Trust(read(frame)?)),
        "compare" => {
            (kernel.on_request)(Request::Compare { call: id, question: read(frame)? });
            None
        }
        "untrusted" => {
            (kernel.on_request)(Request::Untrusted { call: id, question: read(frame)? });
            None
        }
        "invoked" => {
            (kernel.on_request)(Request::Invoked { call: id });
            None
        }
        "composed" => {
            (kernel.on_request)(Request::Composed { call: id });
            None
        }
        "providers" => {
            (kernel.on_request)(Request::Providers { call: id, service: read::<Providers>(frame)?.service });
            None
        }
        "dump" => {
            (kernel.on_request)(Request::Dump { call: id });
            None
        }
        "schema" => {
            (kernel.on_request)(Request::Schema { call: id });
            None
        }
        "propose" => {
            (kernel.on_request)(Request::Propose { call: id, edit: read(frame)? });
            None
        }
        "preview" => {
            (kernel.on_request)(Request::Preview { call: id, draft: read(frame)? });
            None
        }
        "written" => {
            (kernel.on_request)(Request::Written { call: id, draft: read(frame)? });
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
