//! Whether a file may be changed, and what whoever approves that is shown.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use dsh_sdk::{Fault, blocking};
use dsh_services::CallContext;
use dsh_services::approval::Decide;
use dsh_services::files::{DENIED, Version};
use dsh_services::user::{Detail, DetailKind};
use sha2::{Digest, Sha256};
use similar::TextDiff;

use super::{regular, version};
use crate::fence::{Fence, Objection};
use crate::gate::{Gate, Purpose};
use crate::{grants, resolve};

/// Limit: A file whose diff an approval shows. A write past the sandbox without a diff needs your own yes each time.
const MAX_DIFF_BYTES: usize = 1 << 20;
/// After this long the diff is still right, but may not be the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

/// Fails as denied unless `real` may get the `new` content, or be removed if there is none. If a diff
/// was approved, it gives the version that the diff began at.
pub async fn check(
    gate: &Gate,
    real: &Path,
    new: Option<&[u8]>,
    reason: Option<String>,
) -> Result<Option<Version>> {
    check_as(gate, if new.is_some() { "write" } else { "remove" }, real, new, reason).await
}

/// The same for changes that a plugin makes by itself, and that may be of any kind. A link means itself.
pub async fn check_any_changes(gate: &Gate, paths: &[PathBuf]) -> Result<()> {
    // There may be thousands, so what holds for all is asked once.
    let fence = gate.fence(Purpose::Files).await?;
    let is_overseen = gate.is_overseen().await?;
    let mut real_folders = HashMap::new();
    for path in paths {
        let (folder, name) = path.parent().zip(path.file_name()).context("the path has no name")?;
        let real = real_folders.entry(folder).or_insert_with(|| resolve::real(folder)).join(name);
        let objects = |fence: &Fence| fence.frozen.is_some() || fence.objection(&real).is_some();
        if is_overseen || fence.as_deref().is_some_and(objects) {
            let checked = check_as(gate, "write", &real, None, None).await;
            checked.with_context(|| format!("cannot change {}", path.display()))?;
        }
    }
    Ok(())
}

async fn check_as(
    gate: &Gate,
    action: &str,
    real: &Path,
    new: Option<&[u8]>,
    reason: Option<String>,
) -> Result<Option<Version>> {
    let reason = reason.filter(|reason| !reason.trim().is_empty());
    let mut fence = gate.fence(Purpose::Files).await?;
    if let Some(folder) = fence.as_ref().and_then(|fence| folder_to_grant(fence, real)) {
        let why = format!("it is outside the workspace; `--add-dir {}` would allow it", folder.display());
        let occasion = Detail { kind: DetailKind::Text, text: format!("For a change of {}", real.display()) };
        grants::ask(gate, folder, occasion, reason.clone()).await.context(why)?;
        fence = gate.fence(Purpose::Files).await?;
    }
    if let Some(frozen) = fence.as_ref().and_then(|fence| fence.frozen.clone()) {
        bail!(Fault::new(DENIED, frozen));
    }
    let objection = fence.as_ref().and_then(|fence| fence.objection(real));
    // Outside a turn it is the user who reads the refusal, and who has no call to repeat.
    let is_in_turn = CallContext::current().turn.is_some();
    let mut warning = None;
    if let Some((fence, objection)) = fence.as_ref().zip(objection) {
        ensure!(!is_in_lost_workspace(fence, real), "the workspace has been deleted or moved");
        let why = fence.reason(objection);
        if reason.is_none() && (new.is_none() || !is_in_turn) {
            bail!(Fault::new(DENIED, why));
        }
        if reason.is_none() || fence.is_sealed() {
            bail!(Fault::new(DENIED, format!("{why}. {}", fence.how_to_ask())));
        }
        warning = grants::warning_about_original(fence, real);
    } else if !gate.is_overseen().await? {
        return Ok(None);
    }
    let subject = real.to_string_lossy().into_owned();
    let mut details = vec![Detail { kind: DetailKind::Text, text: subject.clone() }];
    let mut shown_version = None;
    let mut is_shown_whole = true;
    if let Some(new) = new {
        let file = real.to_owned();
        let new = new.to_owned();
        let (change, version) = blocking(move || describe(&file, &new)).await?;
        shown_version = version;
        is_shown_whole = change.kind == DetailKind::Diff;
        details.push(change);
    }
    let is_secret = matches!(objection, Some(Objection::Own | Objection::Hidden));
    let sensitive = !is_shown_whole || is_secret || warning.is_some();
    details.extend(warning);
    let request = Decide {
        action: action.to_owned(),
        subject,
        details,
        beyond: objection.is_some(),
        reason,
        sensitive,
        ..Decide::default()
    };
    gate.approve_change(request).await?;
    Ok(shown_version)
}

/// For a file elsewhere in the workspace's repository, the folder to ask for.
fn folder_to_grant<'a>(fence: &Fence, real: &'a Path) -> Option<&'a Path> {
    let is_in_repository = real.starts_with(fence.repository.as_ref()?);
    if !is_in_repository
        || fence.objection(real) != Some(Objection::Outside)
        || is_in_lost_workspace(fence, real)
    {
        return None;
    }
    real.ancestors().skip(1).find(|folder| folder.is_dir())
}

fn is_in_lost_workspace(fence: &Fence, real: &Path) -> bool {
    real.starts_with(&fence.workspace) && !fence.workspace.exists()
}

/// The diff, or a text if there can be none, and the version of the file that it begins at.
fn describe(real: &Path, new: &[u8]) -> Result<(Detail, Option<Version>)> {
    let exists = real.try_exists()?;
    let mut old = Vec::new();
    if exists {
        regular::open(real)?.take(MAX_DIFF_BYTES as u64 + 1).read_to_end(&mut old)?;
    }
    if [&old, new].iter().any(|bytes| bytes.len() > MAX_DIFF_BYTES || bytes.contains(&0)) {
        let text = format!("It would get {} bytes. A binary or very large file has no diff.", new.len());
        return Ok((Detail { kind: DetailKind::Text, text }, None));
    }
    let [before, after] = [&old, new].map(String::from_utf8_lossy);
    let text =
        TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(&*before, &*after).unified_diff().to_string();
    let old_version = if exists { Some(version(Sha256::new_with_prefix(&old))) } else { None };
    Ok((Detail { kind: DetailKind::Diff, text }, old_version))
}
