//! The `processes` service.

mod environment;
mod group;
mod input;
mod job;
mod jobs;
mod launch;
mod leases;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
mod permit;
mod spawned;
mod streams;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use dsh_sdk::Items;
use dsh_sdk::control::Secrets;
use dsh_services::processes::{Activity, Exit, Lease, Processes, Resize, Run, Spawn, Write};
use dsh_text::WarnOnce;

use crate::backends::refusals::{Attempt, Tail};
use crate::gate::Gate;
pub use group::Group;
pub use job::{Job, Piece};
use jobs::{Jobs, Lifetime};
pub use launch::Launch;
use launch::Launcher;
use leases::Leases;
#[cfg(target_os = "linux")]
pub use os::{ChildEnds, in_new_session, in_new_terminal};
use permit::{Permit, Rights};
use spawned::{Process, Spawned};
pub use streams::{Ends, Streams};

pub fn provide(gate: &Rc<Gate>, keep_variables: Vec<String>, grace: Duration) {
    let host = &gate.host;
    let service = Service {
        gate: Rc::clone(gate),
        launcher: Launcher::new(keep_variables),
        jobs: Jobs::new(gate, grace),
        leases: Leases::default(),
        spawned: Spawned::default(),
        warnings: WarnOnce::default(),
    };
    let lease = async |service: &Service, _: Lease, ids| service.leases.hold(ids).await;
    host.provide::<Processes>()
        .state(Rc::new(service))
        .on_stream(Service::run)
        .on_stream(lease)
        .on_stream(Service::spawn)
        .on(Service::write)
        .on(Service::resize)
        .add();
}

struct Service {
    gate: Rc<Gate>,
    launcher: Launcher,
    jobs: Rc<Jobs>,
    leases: Leases,
    spawned: Spawned,
    warnings: WarnOnce,
}

impl Service {
    async fn run(&self, request: Run, output: Items<String>) -> Result<Exit> {
        let emit = async |piece: Piece, _: &Rights| {
            let text = match piece {
                Piece::Started(_) => String::new(),
                Piece::Stdout(text) | Piece::Stderr(text) => text,
            };
            Ok(output.send(text).await?)
        };
        self.execute(&request, Streams::default(), emit).await
    }

    async fn spawn(&self, request: Spawn, output: Items<Activity>) -> Result<Exit> {
        let slot = self.spawned.reserve()?;
        let emit = async |piece: Piece, rights: &Rights| {
            let activity = match piece {
                Piece::Started(input) => {
                    if let Some(input) = input {
                        slot.fill(Process { request: request.run.clone(), rights: rights.clone(), input });
                    }
                    Activity::Started { process: slot.id() }
                }
                Piece::Stdout(text) => Activity::Stdout { text },
                Piece::Stderr(text) => Activity::Stderr { text },
            };
            Ok(output.send(activity).await?)
        };
        self.execute(&request.run, Streams::of(&request), emit).await
    }

    async fn write(&self, request: Write) -> Result<()> {
        let process = self.spawned.get(&request.process)?;
        // Nobody is asked about input that could not be written.
        process.input.check_room(&request.text)?;
        permit::check_input(&self.gate, &process, &request).await?;
        Ok(process.input.write(&request.text, request.close)?)
    }

    async fn resize(&self, Resize { process, size }: Resize) -> Result<()> {
        self.spawned.get(&process)?.input.resize(size)
    }

    async fn execute(
        &self,
        request: &Run,
        streams: Streams,
        emit: impl AsyncFn(Piece, &Rights) -> Result<()>,
    ) -> Result<Exit> {
        // Asked each time, because a row with a new secret may have been mounted since.
        let secrets = self.gate.host.call(Secrets {}).await?;
        let mut launch = self.launcher.prepare(request, self.gate.host.environment(), secrets)?;
        launch.streams = streams;
        if let Some(enclosure) = self.gate.limits().await?.enclosure {
            launch.enclose(&enclosure);
        }
        let Permit { confinement, rights } =
            permit::check(&self.gate, &self.warnings, request, &launch).await?;
        let lifetime = Lifetime {
            timeout: request.timeout_ms.map(Duration::from_millis),
            lease: request.lease.as_deref().map(|id| self.leases.get(id)).transpose()?,
        };
        let tail = RefCell::new(Tail::default());
        let emit = async |piece: Piece| {
            tail.borrow_mut().push(piece.text());
            emit(piece, &rights).await
        };
        let environment = self.gate.host.environment();
        let Some(confinement) = confinement else {
            let mut exit = self.jobs.run_unconfined(&launch, lifetime, emit).await?;
            let lack = environment::what_lacked(environment, request, &launch, &exit, tail.take().text());
            exit.note = joined([exit.note.take(), lack]);
            return Ok(exit);
        };
        let caches = self.gate.caches.prepare(&mut launch, &request.variables, &confinement.fence).await?;
        let launch = Rc::new(launch);
        let confinement = Rc::new(confinement);
        let running =
            self.jobs.run_confined(Rc::clone(&launch), Rc::clone(&confinement), caches, lifetime, emit);
        let mut exit = running.await?;
        let attempt = Attempt { confinement: &confinement, launch: &launch };
        let tail = tail.take();
        exit.note = joined([
            exit.note.take(),
            attempt.refusal(&exit, &tail),
            attempt.about_unreachable_processes(),
            environment::what_lacked(environment, request, &launch, &exit, tail.text()),
        ]);
        Ok(exit)
    }
}

fn joined(notes: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    notes.into_iter().flatten().reduce(|earlier, later| format!("{earlier}. {later}"))
}
