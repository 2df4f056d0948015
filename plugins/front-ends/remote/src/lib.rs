//! `remote`: a command through which another program calls any service or entry, with a JSON object
//! on each line of stdin and stdout. `docs/sdk.md` defines the lines, which are frozen.
//!
//! A line that is no request gets the fault `invalid` or `too_large`, and changes nothing. That fault's `id` is null if
//! the line's cannot be read or belongs to an open call. A plugin's stray `println!` lands on the same stdout.

mod lines;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use dsh_front_end::{FrontEnd, USAGE, command, stdin};
use dsh_sdk::{Fault, Host, Next, NoConfig, Plugin, Result, context};
use serde_json::value::RawValue;
use tokio::task::AbortHandle;

use crate::lines::{Answer, Refusal, Request};

/// The code of the fault that ends a call which the client has given up.
const CANCELLED: &str = "cancelled";
const HELP: &str = r#"Usage: dsh remote

Each line of stdin is a call, and each line of stdout an item, a reply or a fault:

  {"id":1,"service":"host","method":"inspect"}

The end of stdin cancels the open calls and ends dsh."#;

/// The plugins of this crate. They are not unmappable: a thread that waits for stdin cannot be joined.
pub fn plugins() -> Vec<Plugin> {
    vec![command("remote", main).description("Call services with JSON lines on stdin").without_io()]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

async fn main(front: &FrontEnd, _: &NoConfig, args: Vec<String>) -> Result<u8> {
    match args.first().map(String::as_str) {
        None => {}
        Some("--help" | "-h") => {
            println!("{HELP}");
            return Ok(0);
        }
        Some(_) => {
            eprintln!("dsh: error: this command takes no arguments\n\n{HELP}");
            return Ok(USAGE);
        }
    }
    let mut input = stdin::line_channel()?;
    let calls = Rc::new(Calls { host: front.host.clone(), open: RefCell::default() });
    lines::greet();
    while let Some(line) = input.recv().await {
        calls.handle(lines::request(line));
    }
    let open: Vec<_> = calls.open.borrow().keys().copied().collect();
    open.into_iter().for_each(|id| calls.cancel(id));
    Ok(0)
}

struct Calls {
    host: Host,
    open: RefCell<HashMap<u64, AbortHandle>>,
}

impl Calls {
    fn handle(self: &Rc<Self>, request: Result<Request, Refusal>) {
        let is_open = |id: &u64| self.open.borrow().contains_key(id);
        // A refusal never bears the id of an open call, since it would read as that call's end.
        let refuse = |id: Option<u64>, fault| Answer::Fault(fault).write(id.filter(|id| !is_open(id)));
        match request {
            Err(Refusal { id, fault }) => refuse(id, fault),
            Ok(Request { id, cancel: true, .. }) => self.cancel(id),
            Ok(Request { id, .. }) if is_open(&id) => {
                refuse(None, Fault::new(Fault::INVALID, format!("call {id} is still open")));
            }
            Ok(mut request) => {
                let id = request.id;
                let context = request.context.take();
                let task = self.host.spawn(context::with(context, Rc::clone(self).call(request)));
                self.open.borrow_mut().insert(id, task);
            }
        }
    }

    async fn call(self: Rc<Self>, Request { id, service, entry, method, payload, stall, .. }: Request) {
        let mut call = self.host.send::<Box<RawValue>, Box<RawValue>>(&service, entry, &method, &payload);
        if stall {
            std::future::pending::<()>().await;
        }
        let end = loop {
            match call.next().await {
                Ok(Next::Item(item)) => Answer::Item(item).write(Some(id)),
                Ok(Next::Done(reply)) => break Answer::Done(reply),
                Err(fault) => break Answer::Fault(fault),
            }
        };
        self.open.borrow_mut().remove(&id);
        end.write(Some(id));
    }

    /// A call that has ended meanwhile is no error.
    fn cancel(&self, id: u64) {
        if let Some(task) = self.open.borrow_mut().remove(&id) {
            task.abort();
            Answer::Fault(Fault::new(CANCELLED, "the call was cancelled")).write(Some(id));
        }
    }
}
