//! Turns plugins' requests and changed files into new plans, one at a time.
//!
//! That can mean waiting for a child that reads a library, which the kernel's own thread must not.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use anyhow::{Context, Result};
use dsh_abi::control::{
    Check, Describe, Difference, EXPOSED_POINT, HOST_SERVICE, List, Listed, Mount, Restart, Revert, Review,
    Trust, Unapplied, Unmount,
};
use dsh_abi::wire::Fault;
use serde_json::{Map, to_vec};

use crate::check;
use crate::config::{self, Editing, Options, Profile, Resolved};
use crate::files::lies_in;
use crate::kernel::{Change, ChangeRequest, Deviation, Job, Kernel, Plan, Request, Spec};
use crate::library::{Catalog, Digests};
use crate::watch::{Poller, Watch};

pub(crate) enum Event {
    Request(Request),
    /// The system says that a watched file may have changed.
    FilesTouched,
    ShutDown,
}

pub(crate) struct Reconciler {
    kernel: Arc<Kernel>,
    profile: Profile,
    /// What the user asked for. A standalone command may have had to boot with less.
    options: Options,
    /// The running command's row, which no edit restarts.
    command: Option<Spec>,
    /// Whether the files have that row otherwise.
    is_command_outdated: bool,
    /// The error for which the files, as they were last read, are not in force.
    rejected: Option<String>,
    /// The changed files that wait for a reload.
    held_files: BTreeSet<PathBuf>,
    /// The warnings that the user has had.
    warned: Vec<String>,
    standalone: bool,
    digests: Digests,
}

impl Reconciler {
    pub fn new(kernel: Arc<Kernel>, profile: Profile, options: Options) -> Self {
        let standalone = profile.alone.is_some();
        Self {
            kernel,
            digests: profile.catalog.digests(),
            profile,
            options,
            command: None,
            is_command_outdated: false,
            rejected: None,
            held_files: BTreeSet::new(),
            warned: Vec::new(),
            standalone,
        }
    }

    /// Takes `events` until the shutdown. `sender` is their other end.
    pub fn run(mut self, sender: Sender<Event>, events: &Receiver<Event>) {
        let on_touch = move || drop(sender.send(Event::FilesTouched));
        let mut poller = Poller::new(self.profile.watch().clone(), on_touch);
        loop {
            // A standalone command follows no file.
            let timeout = if self.standalone { None } else { poller.timeout() };
            match events.recv_timeout(timeout.unwrap_or(Duration::MAX)) {
                Ok(Event::Request(request)) => {
                    self.take(request);
                    // It may have led to files that were not watched before.
                    poller.resume();
                }
                Ok(Event::FilesTouched) => poller.resume(),
                Ok(Event::ShutDown) | Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {}
            }
            if !self.standalone {
                self.follow(&poller.poll());
            }
        }
    }

    fn take(&mut self, request: Request) {
        match request {
            Request::Change { ticket, by, request } => match self.grant(ticket, &by, request) {
                Ok(change) => self.kernel.apply(change),
                Err(error) => self.kernel.refuse(ticket, format!("{error:#}")),
            },
            Request::Job { call, job } => self.run_job(call, job),
            Request::Trusted { call, question } => {
                self.answer(call, to_vec(&self.profile.trusted(&question.path)).map_err(Into::into));
            }
            Request::Compare { call, question } => {
                let difference = self.compare(&question.folder);
                self.answer(call, difference.and_then(|it| Ok(to_vec(&it)?)));
            }
            Request::Untrusted { call, question } => {
                self.answer(call, self.profile.untrusted(&question.folder).and_then(|it| Ok(to_vec(&it)?)));
            }
            Request::Invoked { call } => {
                self.answer(call, self.profile.invocation().and_then(|it| Ok(to_vec(&it)?)));
            }
            Request::Composed { call } => self.kernel.answer_from_rows(call, |rows, secrets| {
                to_vec(&self.profile.composition(rows, secrets, &mut self.digests)).unwrap_or_default()
            }),
            Request::Providers { call, service } => self.kernel.answer_from_rows(call, |rows, _| {
                to_vec(&self.profile.providers(rows, &service)).unwrap_or_default()
            }),
            Request::Dump { call } => self.answer(call, self.dump()),
            Request::Schema { call } => {
                self.answer(call, to_vec(&self.profile.editor_schema(&self.options)).map_err(Into::into));
            }
            Request::Propose { call, edit } => {
                let editing = Editing::new(&self.profile, &self.options, &edit.file, edit.text);
                let proposal = editing.propose(&edit.key, edit.value.as_deref());
                self.answer(call, proposal.and_then(|proposal| Ok(to_vec(&proposal)?)));
            }
            Request::Written { call, draft } => {
                let editing = Editing::new(&self.profile, &self.options, &draft.file, draft.text);
                self.answer(call, editing.written().and_then(|written| Ok(to_vec(&written)?)));
            }
            Request::Preview { call, draft } => {
                let editing = Editing::new(&self.profile, &self.options, &draft.file, draft.text);
                self.answer(call, editing.preview(&draft.path).and_then(|effect| Ok(to_vec(&effect)?)));
            }
        }
    }

    fn dump(&self) -> Result<Vec<u8>> {
        let mut deviations = self.kernel.deviations();
        if let Some(running) = self.command.as_ref().filter(|_| self.is_command_outdated) {
            let id = running.id.clone();
            deviations.push(Deviation { reason: outdated_warning(&id), id, kept: Some(running.clone()) });
        }
        Ok(to_vec(&self.profile.dump_in_force(&deviations)?)?)
    }

    fn answer(&self, call: u64, reply: Result<Vec<u8>>) {
        self.kernel.answer(call, reply.map_err(|error| Fault::new(Fault::FAILED, format!("{error:#}"))));
    }

    /// A plugin's request about a row is one more layer, so it is checked and resolved as any other.
    fn grant(&mut self, ticket: u64, by: &str, request: ChangeRequest) -> Result<Change> {
        let restart = matches!(request, ChangeRequest::Restart(_));
        let (id, mut fields, enabled) = match request {
            ChangeRequest::Mount(Mount { id, fields }) => (id, fields, true),
            ChangeRequest::Restart(Restart { id }) => (id, Map::new(), true),
            ChangeRequest::Unmount(Unmount { id }) => (id, Map::new(), false),
            ChangeRequest::Revert(Revert { id }) => {
                let (resolved, error) = self.profile.revert(&id, &self.held()?)?;
                // The files have been read, so the watch will not report their last change.
                self.note_reading(error.as_ref());
                let plan = self.adopt(resolved, None);
                return Ok(Change { ticket, plan, about: Some(id), ..Change::default() });
            }
            ChangeRequest::Reload | ChangeRequest::Survey(_) => {
                let resolved = match request {
                    ChangeRequest::Survey(draft) if self.standalone => {
                        self.profile.survey(self.options.clone(), draft)
                    }
                    _ => self.reload_all(),
                };
                let plan = self.adopt(resolved?, None);
                return Ok(Change { ticket, plan, announce: !self.standalone, ..Change::default() });
            }
        };
        fields.entry("enabled").or_insert(enabled.into());
        let resolved = self.profile.amend(&id, by, fields, &self.held()?)?;
        let plan = self.adopt(resolved, Some(&id));
        Ok(Change { ticket, plan, about: Some(id), restart, announce: false })
    }

    fn reload_all(&mut self) -> Result<Resolved> {
        let resolved = self.profile.reload(&|_| false);
        if resolved.is_ok() {
            self.held_files.clear();
        }
        self.note_reading(resolved.as_ref().err());
        resolved
    }

    /// Records that the files have been read, and were refused for `error` if there is one.
    fn note_reading(&mut self, error: Option<&anyhow::Error>) {
        self.rejected = error.map(|error| format!("{error:#}"));
        self.report_unapplied();
    }

    fn report_unapplied(&self) {
        let held = self.held_files.iter().cloned().collect();
        self.kernel.set_unapplied(Unapplied { rejected: self.rejected.clone(), held });
    }

    /// Tells the files that sandboxed code could have written.
    fn held(&self) -> Result<impl Fn(&Path) -> bool + use<>> {
        let listing = List { point: EXPOSED_POINT.to_owned(), scope: None };
        let exposed: Vec<Listed> = self.kernel.call(HOST_SERVICE, 0, "list", &listing).wait()?;
        let own = self.profile.own_folders();
        Ok(move |path: &Path| {
            // A link in dsh's own folders can still lead to a place that others write.
            let real = dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
            let protected = own.iter().any(|folder| lies_in(path, folder) && lies_in(&real, folder));
            !protected && exposed.iter().any(|folder| lies_in(path, Path::new(&folder.name)))
        })
    }

    /// Applies changed files, but for those that are held.
    fn follow(&mut self, changed: &[PathBuf]) {
        if changed.is_empty() {
            return;
        }
        let Ok(held) = self.held() else { return };
        for path in changed.iter().filter(|path| held(path)) {
            tracing::warn!("{} has changed, and is not applied until you ask for a reload", path.display());
            if !self.profile.counts_by_trust(path) {
                self.held_files.insert(path.clone());
            }
        }
        if changed.iter().all(|path| held(path)) {
            return self.report_unapplied();
        }
        let reloaded = self.profile.reload(&held);
        self.note_reading(reloaded.as_ref().err());
        match reloaded {
            Ok(resolved) => {
                let plan = self.adopt(resolved, None);
                self.kernel.apply(Change {
                    ticket: self.kernel.new_ticket(),
                    plan,
                    announce: true,
                    ..Change::default()
                });
            }
            Err(error) => tracing::warn!("the change is not applied: {error:#}"),
        }
    }

    /// For the workspace itself, it fails while what is trusted there cannot be put in force.
    fn compare(&mut self, folder: &Path) -> Result<Difference> {
        if self.is_in_cache(folder) {
            return Ok(Difference::default());
        }
        // The watch may not have told of a `dsh trust` yet, and the other folder is read afresh.
        if !self.standalone && self.profile.has_stale_trust() {
            match self.profile.clone().reload(&self.held()?) {
                Ok(_) => {
                    let [_, data, _] = self.profile.own_folders();
                    self.follow(&[data]);
                }
                Err(error) if folder == self.profile.workspace => return Err(error),
                Err(_) => {}
            }
        }
        self.profile.compare(folder)
    }

    /// Only plugins make folders in the cache, such as copies of a project. One has no config of its own, whatever
    /// files it holds, and goes with this process.
    fn is_in_cache(&self, folder: &Path) -> bool {
        let [_, _, cache] = self.profile.own_folders();
        let real = |path: &Path| dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        folder != self.profile.workspace && real(folder).starts_with(real(&cache))
    }

    /// Keeps the command's row as it runs, unless the change is `about` it, and gives new warnings.
    pub fn adopt(&mut self, Resolved { mut plan, rows, .. }: Resolved, about: Option<&str>) -> Plan {
        for (spec, located) in plan.rows.iter_mut().zip(rows) {
            spec.settings = Some(Arc::new(located.row));
        }
        self.is_command_outdated = false;
        match self.command.take() {
            Some(running) if about != Some(&running.id) => self.keep_running(running, &mut plan),
            _ => self.command = plan.rows.iter().find(|spec| spec.enabled && spec.command.is_some()).cloned(),
        }
        for warning in
            plan.warnings.iter().filter(|warning| !self.standalone && !self.warned.contains(warning))
        {
            tracing::warn!("{warning}");
        }
        self.warned.clone_from(&plan.warnings);
        plan
    }

    /// Puts the running command's row into `plan` as it is, in the place of any other command's.
    fn keep_running(&mut self, running: Spec, plan: &mut Plan) {
        if !plan.rows.contains(&running) && !self.standalone {
            self.is_command_outdated = true;
            plan.warnings.push(outdated_warning(&running.id));
        }
        plan.rows.retain(|spec| spec.id == running.id || !spec.enabled || spec.command.is_none());
        match plan.rows.iter_mut().find(|spec| spec.id == running.id) {
            Some(spec) => spec.clone_from(&running),
            None => plan.rows.push(running.clone()),
        }
        self.command = Some(running);
    }

    /// On a thread of its own, since it changes no row and may take seconds.
    fn run_job(&self, call: u64, job: Job) {
        let kernel = Arc::clone(&self.kernel);
        let catalog = self.profile.catalog.clone();
        let workspace = self.profile.workspace.clone();
        let options = self.profile.options.clone();
        let work = move || {
            let fault = |error: anyhow::Error| {
                error.downcast().unwrap_or_else(|error| Fault::new(Fault::FAILED, format!("{error:#}")))
            };
            kernel.answer(call, do_job(&job, &catalog, &workspace, &options).map_err(fault));
        };
        if let Err(error) = std::thread::Builder::new().spawn(work) {
            self.kernel
                .answer(call, Err(Fault::new(Fault::FAILED, format!("cannot start a thread: {error}"))));
        }
    }
}

fn outdated_warning(id: &str) -> String {
    format!("row `{id}` is the running command, and changes at its next start")
}

fn do_job(job: &Job, catalog: &Catalog, workspace: &Path, options: &Options) -> Result<Vec<u8>> {
    let options_in = |folder: &Path| Options {
        cwd: Some(workspace.join(folder).display().to_string()),
        ..options.clone()
    };
    let read = |path: &Path, sandboxed: bool| {
        let shown = path.display().to_string();
        catalog.read(&workspace.join(path), &shown, sandboxed, &Watch::default()).context(shown)
    };
    match job {
        Job::Review(Review { folder }) => Ok(to_vec(&config::review(&options_in(folder))?)?),
        Job::Trust(Trust { folder, digest }) => {
            config::trust_as_offered(&options_in(folder), digest)?;
            Ok(to_vec(&())?)
        }
        Job::Confinement => Ok(to_vec(&catalog.jailer.working_backend()?)?),
        Job::Describe(Describe { path, sandboxed }) => {
            let plugins = read(path, *sandboxed)?;
            Ok(to_vec(&plugins.iter().map(|plugin| &plugin.description).collect::<Vec<_>>())?)
        }
        Job::Check(Check { path, settings, sandboxed }) => {
            let report = check::check(&read(path, *sandboxed)?, &catalog.jailer, settings, *sandboxed);
            Ok(to_vec(&report.with_context(|| path.display().to_string())?)?)
        }
    }
}
