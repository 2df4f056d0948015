//! One run of a row, and the thread that carries it.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use dsh_abi::Kind;
use dsh_abi::control::State;
use dsh_abi::wire::Start;

use super::bus::Identity;
use super::frame::{Frame, json};
use super::images::Mapping;
use super::supervisor::Message;
use super::{Kernel, PeerId, Plan, Port, Spec};
use crate::isolation::Isolated;
use crate::library::{Image, Plugin};

/// As much as a main thread has. Only the part that is used costs memory.
const STACK_BYTES: usize = 8 << 20;

pub(super) struct Instance {
    pub peer: PeerId,
    pub spec: Spec,
    pub plugin: Plugin,
    /// Starting, active or stopping.
    pub state: State,
    /// When the start or the stop has taken too long.
    pub deadline: Option<Instant>,
    /// It stops as soon as its dependents have.
    pub doomed: bool,
    pub isolated: bool,
    pub started: Instant,
    thread: Option<JoinHandle<()>>,
}

impl Instance {
    /// Without a mapping, it runs in a child process.
    pub fn start(
        kernel: &Arc<Kernel>,
        plan: &Plan,
        spec: &Spec,
        plugin: &Plugin,
        mapping: Option<Mapping>,
    ) -> std::io::Result<Self> {
        let (row, manifest) = (spec.id.clone(), &plugin.manifest);
        let (provides, follows) = (manifest.provides.clone(), manifest.follows.clone());
        let entry_prefix = spec.entry_prefix.clone();
        let identity =
            Identity { row: row.clone(), required: spec.required, provides, follows, entry_prefix };
        let port = Port::attach(kernel, identity);
        let peer = port.peer;
        let environment = plan.environment.clone();
        let start = Start { plugin: manifest.name.clone(), row, config: spec.config.clone(), environment };
        kernel.bus.lock().post(peer, Frame::new(Kind::START, 0, json(&start)));

        let supervisor = Arc::clone(kernel);
        let library = plugin.clone();
        let child = Isolated {
            program: plan.environment.program.clone(),
            library: plugin.file.clone(),
            is_command: spec.command.is_some(),
            hang_timeout: Duration::from_millis(plan.timeouts.hang_timeout_ms),
        };
        let isolated = mapping.is_none();
        let run = move || {
            let open = || {
                library.restore_file()?;
                Image::open(&library.file).map_err(|reason| format!("{}: {reason}", library.shown))
            };
            let ran = match mapping.as_ref().map(|mapping| mapping.get_or_init(open)) {
                Some(image) => {
                    image.as_ref().map(|image| image.run(Arc::clone(&port) as _)).map_err(String::clone)
                }
                None => library.restore_file().and_then(|()| child.run(&port)),
            };
            port.exit(ran.err());
            drop(mapping);
            supervisor.tell(Message::Returned(peer));
        };
        let thread = thread::Builder::new().name(spec.id.clone()).stack_size(STACK_BYTES).spawn(run);
        let thread = thread.inspect_err(|_| kernel.bus.lock().detach(peer))?;
        Ok(Self {
            peer,
            spec: spec.clone(),
            plugin: plugin.clone(),
            state: State::Starting,
            deadline: Some(Instant::now() + plan.timeouts.start()),
            doomed: false,
            isolated,
            started: Instant::now(),
            thread: Some(thread),
        })
    }

    /// Joins the thread from another one, because its thread-local destructors are plugin code.
    /// If that one cannot be started, the stop times out.
    pub fn join(&mut self, kernel: &Arc<Kernel>) {
        let (thread, kernel, peer) = (self.thread.take(), Arc::clone(kernel), self.peer);
        let _ = thread::Builder::new().spawn(move || {
            let _ = thread.map(JoinHandle::join);
            kernel.tell(Message::Joined(peer));
        });
    }

    pub fn provides(&self, service: &String) -> bool {
        self.plugin.manifest.provides.contains(service)
    }

    /// Whether dependents can start on it, and stay.
    pub fn is_dependable(&self) -> bool {
        self.state == State::Active && !self.doomed
    }
}
