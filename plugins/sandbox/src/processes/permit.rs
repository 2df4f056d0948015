//! Whether a command may run, and within what.

use std::cell::RefCell;
use std::collections::HashSet;

use anyhow::{Context, Result};
use dsh_sdk::{Environment, Fault};
use dsh_services::approval::Decide;
use dsh_services::processes::{DENIED, Run};
use dsh_services::user::{Detail, DetailKind};

use super::Launch;
use crate::backends::{Backend, REMEDY};
use crate::fence::Fence;
use crate::gate::Gate;

/// The reasons for running unconfined that the user has been warned of.
pub type Warned = RefCell<HashSet<String>>;

/// Gives what must confine the command, or nothing if it may run as it is.
pub async fn check<'a>(
    gate: &'a Gate,
    warned: &Warned,
    request: &Run,
    launch: &Launch,
) -> Result<Option<(&'a Backend, Fence)>> {
    let reason = request.escalate.clone().filter(|reason| !reason.trim().is_empty());
    let asking = |beyond: bool| {
        let shown = request.shown.clone().filter(|_| !beyond);
        let subject = shown.unwrap_or_else(|| spell(request, gate.host.environment()));
        let (details, reason) =
            (vec![Detail { kind: DetailKind::Command, text: subject.clone() }], reason.clone());
        let (action, folder) = ("run".to_owned(), launch.cwd.canonicalize().ok());
        Decide { action, subject, folder, details, beyond, reason, ..Decide::default() }
    };
    let mut fence = gate.fence().await?;
    if let Some(frozen) = fence.take_if(|fence| fence.frozen.is_some()) {
        let backend = confine_frozen(gate, &frozen, reason.is_some()).await?;
        if gate.is_overseen().await? {
            gate.approve(asking(false)).await?;
        }
        return Ok(Some((backend, frozen)));
    }
    if fence.is_some() && reason.is_some() {
        return Ok(gate.approve_change(asking(true)).await.map(|()| None)?);
    }
    let backend = match &fence {
        Some(fence) => Some(gate.finder.find(gate).await?.for_fence(fence)),
        None => None,
    };
    if let Some(Err(why)) = &backend {
        if warned.borrow_mut().insert(why.clone()) {
            tracing::warn!("each command needs approval, since {why}. {REMEDY}");
        }
        let (mut request, text) = (asking(true), format!("It cannot be confined, since {why}"));
        request.details.push(Detail { kind: DetailKind::Text, text: text.clone() });
        return gate.approve_change(request).await.map(|()| None).context(text);
    }
    if gate.is_overseen().await? {
        gate.approve_change(asking(false)).await?;
        // The files may have changed while the user thought about it.
        if fence.is_some() {
            fence = gate.fence().await?.or(fence);
        }
    }
    Ok(backend.and_then(Result::ok).zip(fence))
}

/// In a frozen session a command runs read-only, or not at all.
async fn confine_frozen<'a>(gate: &'a Gate, fence: &Fence, escalates: bool) -> Result<&'a Backend> {
    let backend = if escalates {
        Err("it asks to `escalate`".to_owned())
    } else if gate.levels.is_none() {
        Err("`sandbox-none` cannot keep it from making changes".to_owned())
    } else {
        gate.finder.find(gate).await?.for_fence(fence)
    };
    let frozen = fence.frozen.as_deref().unwrap_or_default();
    Ok(backend.map_err(|why| Fault::new(DENIED, format!("{frozen}. The command is refused, since {why}")))?)
}

/// The whole request as a shell command. Two requests that read alike do the same.
fn spell(Run { program, args, variables, .. }: &Run, environment: &Environment) -> String {
    if let ("bash", [flag, script], true) = (program.as_str(), &args[..], variables.is_empty())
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
