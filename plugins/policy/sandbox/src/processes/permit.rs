//! Whether a command may run, within what, and whether it may be given input.

use std::sync::Arc;

use anyhow::{Context, Result};
use dsh_sdk::{Environment, Fault};
use dsh_services::approval::Decide;
use dsh_services::processes::{DENIED, Run, Write};
use dsh_services::user::{Detail, DetailKind};
use dsh_text::WarnOnce;

use super::Launch;
use super::spawned::Process;
use crate::backends::{Confinement, REMEDY};
use crate::fence::Fence;
use crate::gate::{Gate, Purpose};
use crate::grants;
use crate::paths::{self, Base};

/// How a command would run, if it is approved.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Confined,
    Unconfined,
}

/// The leave to run a command.
pub struct Permit {
    /// None if it may run as it is.
    pub confinement: Option<Confinement>,
    pub rights: Rights,
}

/// What a process was started with. It keeps that, however the session's limits change.
#[derive(Clone)]
pub struct Rights {
    /// The session's limits at that time; none with full access.
    fence: Option<Arc<Fence>>,
    /// Whether it is held to them.
    reach: Reach,
}

impl Permit {
    fn confined(confinement: Confinement) -> Self {
        let rights = Rights { fence: Some(Arc::clone(&confinement.fence)), reach: Reach::Confined };
        Self { confinement: Some(confinement), rights }
    }

    fn unconfined(fence: Option<Arc<Fence>>) -> Self {
        Self { confinement: None, rights: Rights { fence, reach: Reach::Unconfined } }
    }
}

pub async fn check(gate: &Gate, warnings: &WarnOnce, request: &Run, launch: &Launch) -> Result<Permit> {
    let reason = request.escalate.clone().filter(|reason| !reason.trim().is_empty());
    let asking = |reach: Reach| {
        let beyond = reach == Reach::Unconfined;
        let subject = match &request.shown {
            Some(shown) if !beyond => shown.clone(),
            _ => as_shell_command(request, gate.host.environment()),
        };
        Decide {
            action: "run".to_owned(),
            details: vec![Detail { kind: DetailKind::Command, text: subject.clone() }],
            subject,
            folder: launch.cwd.canonicalize().ok(),
            beyond,
            reason: reason.clone(),
            ..Decide::default()
        }
    };
    let mut is_overseen = gate.is_overseen().await?;
    if let Some(path) = &request.grant {
        // A command that is forbidden anyway must not leave a grant behind.
        if is_overseen {
            gate.approve(asking(Reach::Confined)).await?;
            is_overseen = false;
        }
        let base = Base { cwd: launch.cwd.clone(), home: paths::home(gate.host.environment()) };
        let command = Detail { kind: DetailKind::Command, text: asking(Reach::Confined).subject };
        grants::ask(gate, &base.resolve(path)?, command, reason.clone()).await?;
    }
    let escalates = reason.is_some() && request.grant.is_none();

    let Some(fence) = gate.fence(Purpose::Command(request)).await? else {
        if is_overseen {
            gate.approve_change(asking(Reach::Confined)).await?;
        }
        return Ok(Permit::unconfined(None));
    };
    if fence.frozen.is_some() {
        let confinement = confine_frozen(gate, &fence, escalates).await?;
        if is_overseen {
            gate.approve(asking(Reach::Confined)).await?;
        }
        return Ok(Permit::confined(confinement));
    }
    if escalates {
        gate.approve_change(asking(Reach::Unconfined)).await?;
        return Ok(Permit::unconfined(Some(fence)));
    }
    let confinement = match gate.backends.confine(gate, &fence).await {
        Ok(confinement) => confinement,
        Err(why) => {
            let fate = if fence.is_sealed() { "is refused" } else { "needs approval" };
            warnings.warn(format!("each command {fate}, since {why}. {REMEDY}"));
            let text = format!("It cannot be confined, since {why}");
            let mut request = asking(Reach::Unconfined);
            request.details.push(Detail { kind: DetailKind::Text, text: text.clone() });
            gate.approve_change(request).await.context(text)?;
            return Ok(Permit::unconfined(Some(fence)));
        }
    };
    if !is_overseen {
        return Ok(Permit::confined(confinement));
    }
    drop(confinement);
    gate.approve_change(asking(Reach::Confined)).await?;
    // The files may have changed while the user thought about it.
    let fence = gate.fence(Purpose::Command(request)).await?.unwrap_or(fence);
    let confinement = gate.backends.confine(gate, &fence).await;
    Ok(Permit::confined(
        confinement.map_err(|why| Fault::new(DENIED, format!("it cannot be confined, since {why}")))?,
    ))
}

/// Input can make a program do all that its rights allow, so it is held against the limits of this moment.
pub async fn check_input(gate: &Gate, process: &Process, input: &Write) -> Result<()> {
    let Process { request, rights, .. } = process;
    let fence = gate.fence(Purpose::Command(request)).await?;
    let has_narrowed = match (&fence, &rights.fence) {
        (None, _) => false,
        (Some(_), None) => true,
        (Some(now), Some(then)) => !now.allows_all_of(then),
    };
    let is_unconfined = fence.is_some() && rights.reach == Reach::Unconfined;
    let beyond = has_narrowed || is_unconfined;
    let frozen = fence.as_ref().and_then(|fence| fence.frozen.as_deref());
    if beyond && let Some(frozen) = frozen {
        let message =
            format!("{frozen}. The input is refused, since the process was started with more rights");
        return Err(Fault::new(DENIED, message).into());
    }
    if request.helper && has_narrowed {
        return Err(Fault::new(DENIED, "the sandbox allows less than when the process started").into());
    }
    if request.helper || !(beyond || gate.is_overseen().await?) {
        return Ok(());
    }

    let command = as_shell_command(request, gate.host.environment());
    let ending = if input.close { ", and the end of input" } else { "" };
    let question = Decide {
        action: "type".to_owned(),
        subject: format!("{:?}{ending} into {command:?}", input.text),
        details: vec![
            Detail { kind: DetailKind::Command, text: with_visible_keys(&input.text) },
            Detail { kind: DetailKind::Text, text: format!("That is the input{ending}, for: {command}") },
        ],
        beyond,
        ..Decide::default()
    };
    if frozen.is_some() {
        gate.approve(question).await?
    } else {
        gate.approve_change(question).await?
    }
    Ok(())
}

/// Shows each control character as its picture, such as `␃` for Ctrl+C.
fn with_visible_keys(text: &str) -> String {
    const FIRST_PICTURE: u32 = 0x2400;
    let show = |key: char| match key {
        '\n' | '\r' => '\n',
        '\0'..' ' => char::from_u32(FIRST_PICTURE + u32::from(key)).unwrap_or(key),
        '\x7f' => '␡',
        _ => key,
    };
    text.chars().map(show).collect()
}

/// In a frozen session a command runs read-only, or not at all.
async fn confine_frozen(gate: &Gate, fence: &Arc<Fence>, escalates: bool) -> Result<Confinement, Fault> {
    let confinement = if escalates {
        Err("it asks to `escalate`".to_owned())
    } else if gate.levels.is_none() {
        Err("`sandbox-none` cannot keep it from making changes".to_owned())
    } else {
        gate.backends.confine(gate, fence).await
    };
    let frozen = fence.frozen.as_deref().unwrap_or_default();
    confinement.map_err(|why| Fault::new(DENIED, format!("{frozen}. The command is refused, since {why}")))
}

/// The whole request as a shell command. Two requests that read alike do the same.
fn as_shell_command(Run { program, args, variables, .. }: &Run, environment: &Environment) -> String {
    if program == "bash"
        && variables.is_empty()
        && let [flag, script] = &args[..]
        && flag == "-c"
    {
        return script.clone();
    }
    let quote = |word: &String| {
        let plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        if plain { word.clone() } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    // One of dsh's own variables may be a key, and this text is shown and logged.
    let settings = variables.iter().map(|(name, value)| match environment.variable(name) {
        Some(own) if own == value => format!("{0}=\"${0}\"", quote(name)),
        _ => format!("{}={}", quote(name), quote(value)),
    });
    settings.chain([program].into_iter().chain(args).map(quote)).collect::<Vec<_>>().join(" ")
}
