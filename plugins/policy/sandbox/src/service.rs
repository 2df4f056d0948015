//! What the sandbox says of itself: to plugins, to the model and to `dsh doctor`.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};
use dsh_permission::name;
use dsh_sdk::Fault;
use dsh_services::approval::Attended;
use dsh_services::doctor::{Checks, Diagnosis, Examine, Grade};
use dsh_services::processes::Run;
use dsh_services::prompt::{Render, Section, Sections};
use dsh_services::sandbox::{
    CheckRead, CheckWrite, CheckWrites, Choose, Current, Explain, Hidden, Level, Limits, ListHidden, Sandbox,
};
use dunce::simplified;

use crate::backends::REMEDY;
use crate::files::permit;
use crate::gate::{Gate, Purpose, SessionLimits};
use crate::git::Repository;
use crate::paths;
use crate::resolve::real;

pub fn provide(gate: &Rc<Gate>) {
    let current = async |gate: &Gate, _: Current| {
        let offline = !gate.network && gate.limits().await?.level != Level::FullAccess;
        Ok(Limits { level: gate.level_in_force().await?, offline })
    };
    let choose = async |gate: &Gate, Choose { level }| match &gate.levels {
        None if level == Level::FullAccess => Ok(()),
        levels => levels.as_ref().context("`sandbox-none` has only full-access")?.choose(level).await,
    };
    let explain = async |gate: &Gate, _: Explain| {
        let lines = gate.findings().await?.into_iter().flat_map(|found| [Some(found.detail), found.remedy]);
        Ok(lines.flatten().collect::<Vec<_>>().join("\n"))
    };
    let check_read = async |gate: &Gate, CheckRead { path }| {
        Ok(gate.fence_for_reading().await?.hidden.check(&real(&path))?)
    };
    let check_write = async |gate: &Gate, CheckWrite { path }| permit::check_any_changes(gate, &[path]).await;
    let check_writes =
        async |gate: &Gate, CheckWrites { paths }| permit::check_any_changes(gate, &paths).await;
    let list_hidden = async |gate: &Gate, _: ListHidden| {
        let mut hidden = Hidden::default();
        for (path, is_hidden) in gate.fence_for_reading().await?.hidden.marks() {
            let list = if is_hidden { &mut hidden.paths } else { &mut hidden.exceptions };
            list.push(path.clone());
        }
        Ok(hidden)
    };
    gate.host
        .provide::<Sandbox>()
        .state(Rc::clone(gate))
        .on(current)
        .on(choose)
        .on(explain)
        .on(check_read)
        .on(check_write)
        .on(check_writes)
        .on(list_hidden)
        .add();
    let examine = async |gate: &Gate, _: Examine| gate.findings().await;
    gate.host.entry::<Checks>("sandbox", ()).state(Rc::clone(gate)).on(examine).add();
}

/// Adds the prompt's section. It names no back end, so the first request waits for no probe.
pub fn describe(gate: &Rc<Gate>) {
    let render = async |gate: &Gate, _: Render| gate.prompt().await;
    let section = gate.host.entry::<Sections>("sandbox", Section::default());
    // It also depends on the repository on disk, which is looked at anew in each turn.
    section.state(Rc::clone(gate)).on_cached(&["session", "cwd", "turn"], render).add();
}

impl Gate {
    async fn level_in_force(&self) -> Result<Level> {
        Ok(if self.freezer.reason().await.is_some() { Level::ReadOnly } else { self.limits().await?.level })
    }

    /// The limits that hold now.
    async fn prompt(&self) -> Result<String> {
        const READING: &str = "Sandbox: secrets such as keys and logins are hidden; you can read other files";

        if self.freezer.reason().await.is_some() {
            return Ok(format!(
                "{READING}, and for now change none. Commands can write only to $TMPDIR, and have no network. \
                 No approval lifts this."
            ));
        }
        let limits = self.limits().await?;
        let granted = self.grants.of(limits.root.as_deref());
        let list = |paths: &mut dyn Iterator<Item = &PathBuf>| -> String {
            paths.map(|path| format!(", {}", simplified(path).display())).collect()
        };
        let configured = if limits.enclosure.is_some() { &[] } else { &self.writable[..] };
        let writing = match limits.level {
            Level::FullAccess => return Ok(String::new()),
            Level::ReadOnly => "change none. Commands can write only to $TMPDIR.".to_owned(),
            Level::WorkspaceWrite => format!(
                "change only the working folder{} and ${{TMPDIR:-/tmp}}. Package managers and git commits work; \
                 git's hooks are read-only.{}",
                list(&mut configured.iter().chain(&granted.folders)),
                self.about_the_repository(&limits)?,
            ),
        };
        let sockets = list(&mut self.sockets.iter().chain(&granted.sockets));
        let sockets = if sockets.is_empty() { sockets } else { format!(" but{}", &sockets[1..]) };
        let network = if self.network { "" } else { "no network and " };
        let signals = if cfg!(target_os = "linux") { "" } else { " Run a server as a background job." };
        // An approval row of another make may not have this method, and may well approve.
        let has_approver = match self.host.call(Attended {}).await {
            Ok(is_attended) => is_attended,
            Err(fault) => fault.code != Fault::UNAVAILABLE,
        };
        let is_sealed = limits.enclosure.is_some_and(|enclosure| enclosure.sealed);
        let approval = if has_approver && !is_sealed {
            "If it refuses something that the task needs, repeat that call with `grant` or `escalate`"
        } else {
            "Nobody can approve more, so if it refuses something that the task needs, say so"
        };
        Ok(format!(
            "{READING}, and {writing} Commands have {network}no Unix socket from outside{sockets}.{signals} \
             {approval}; do not work around it."
        ))
    }

    /// From a subfolder, git would switch branches half way and report success.
    fn about_the_repository(&self, limits: &SessionLimits) -> Result<String> {
        if limits.enclosure.is_some() {
            return Ok(String::new());
        }
        self.fences.repositories.read();
        let workspace = real(&limits.workspace);
        let home = paths::home(self.host.environment()).map(|home| real(&home));
        // Most sessions start at the top, or in no repository. The first request then waits for no fence.
        if Repository::around(&workspace, home.as_deref()).is_none_or(|found| found.top == workspace) {
            return Ok(String::new());
        }
        let fence = self.widest_fence(limits)?;
        Ok(match &fence.repository {
            Some(top) if !fence.encloses(top) => {
                format!(" Do not checkout, merge or stash unless {} is granted.", simplified(top).display())
            }
            _ => String::new(),
        })
    }

    async fn findings(&self) -> Result<Vec<Diagnosis>> {
        let found = |grade, detail: String| Diagnosis { grade, detail, remedy: None };
        let Some(fence) = self.fence(Purpose::Command(&Run::default())).await? else {
            return Ok(vec![found(Grade::Note, "full-access: nothing is confined".to_owned())]);
        };
        let folders: Vec<_> =
            fence.writable.iter().map(|folder| simplified(folder).to_string_lossy()).collect();
        let folders = if folders.is_empty() { "nothing".to_owned() } else { folders.join(", ") };
        let level = name(self.limits().await?.level);
        let mut all = vec![found(Grade::Pass, format!("{level}: tools may change {folders}"))];
        all.extend(fence.frozen.clone().map(|frozen| found(Grade::Note, frozen)));
        for folder in self.writable.iter().filter(|folder| !folder.is_dir()) {
            all.push(found(Grade::Note, format!("{} is to be writable, and is no folder", folder.display())));
        }
        if self.levels.is_none() {
            return Ok(all);
        }
        match self.backends.confine(self, &fence).await {
            Ok(confinement) => {
                all.extend(self.backends.failures().into_iter().map(|failure| found(Grade::Note, failure)));
                let report = confinement.report();
                let backend = confinement.backend.name();
                all.push(found(Grade::Pass, format!("{backend} enforces: {}", report.enforced.join("; "))));
                if !report.not_enforced.is_empty() {
                    all.push(found(Grade::Note, format!("not enforced: {}", report.not_enforced.join("; "))));
                }
            }
            Err(why) => {
                let is_final = fence.frozen.is_some() || fence.is_sealed();
                let fate = if is_final { "is refused" } else { "needs approval" };
                let failure = found(Grade::Fail, format!("each command {fate}, since {why}"));
                all.push(Diagnosis { remedy: Some(REMEDY.to_owned()), ..failure });
            }
        }
        Ok(all)
    }
}
