//! What the sandbox says of itself: to plugins, to the model and to `dsh doctor`.

use std::rc::Rc;

use anyhow::{Context, Result};
use dsh_services::doctor::{Checks, Diagnosis, Examine, Grade};
use dsh_services::prompt::{Render, Section, Sections};
use dsh_services::sandbox::{Choose, Current, Explain, Level, Limits, Sandbox};

use crate::backends::REMEDY;
use crate::gate::Gate;
use crate::standing::name;

pub fn provide(gate: &Rc<Gate>) {
    let current = async |gate: &Gate, _: Current| {
        let offline = !gate.network && gate.level().await?.0 != Level::FullAccess;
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
    gate.host.provide::<Sandbox>().state(Rc::clone(gate)).on(current).on(choose).on(explain).add();
    let examine = async |gate: &Gate, _: Examine| gate.findings().await;
    gate.host.entry::<Checks>("sandbox", ()).state(Rc::clone(gate)).on(examine).add();
}

/// Adds the prompt's section. It names no back end, so the first request waits for no probe.
pub fn describe(gate: &Rc<Gate>) {
    let render = async |gate: &Gate, _: Render| {
        let limit = match gate.level().await?.0 {
            Level::FullAccess => return Ok(String::new()),
            Level::ReadOnly => "change none".to_owned(),
            Level::WorkspaceWrite => {
                let more: String =
                    gate.more[1..].iter().map(|path| format!(", {}", path.display())).collect();
                format!("change only the working folder{more} and ${{TMPDIR:-/tmp}}")
            }
        };
        let network = if gate.network { "" } else { " Commands have no network." };
        Ok(format!(
            "Sandbox: you can read any file and {limit}.{network} A command cannot signal an earlier one's \
             processes, so run a server as a background job. If the sandbox refuses something that the task \
             needs, repeat that call with `escalate`; do not work around it."
        ))
    };
    gate.host.entry::<Sections>("sandbox", Section::default()).state(Rc::clone(gate)).on(render).add();
}

impl Gate {
    async fn level_in_force(&self) -> Result<Level> {
        Ok(if self.freezer.reason().await.is_some() { Level::ReadOnly } else { self.level().await?.0 })
    }

    async fn findings(&self) -> Result<Vec<Diagnosis>> {
        let found = |grade, detail: String| Diagnosis { grade, detail, remedy: None };
        let Some(fence) = self.fence().await? else {
            return Ok(vec![found(Grade::Note, "full-access: nothing is confined".to_owned())]);
        };
        let folders: Vec<_> = fence.writable.iter().map(|folder| folder.to_string_lossy()).collect();
        let folders = if folders.is_empty() { "nothing".to_owned() } else { folders.join(", ") };
        let mut all =
            vec![found(Grade::Pass, format!("{}: tools may change {folders}", name(self.level().await?.0)))];
        all.extend(fence.frozen.clone().map(|frozen| found(Grade::Note, frozen)));
        if self.levels.is_none() {
            return Ok(all);
        }
        let probed = self.finder.find(self).await?;
        all.extend(probed.failures.iter().map(|failure| found(Grade::Note, failure.clone())));
        match probed.for_fence(&fence) {
            Ok(backend) => {
                let (enforced, not) = backend.enforces(fence.network);
                all.push(found(Grade::Pass, format!("{} enforces: {enforced}", backend.name())));
                all.push(found(Grade::Note, format!("not enforced: {not}")));
            }
            Err(why) => {
                let fate = if fence.frozen.is_some() { "is refused" } else { "needs approval" };
                let failure = found(Grade::Fail, format!("each command {fate}, since {why}"));
                all.push(Diagnosis { remedy: Some(REMEDY.to_owned()), ..failure });
            }
        }
        Ok(all)
    }
}
