//! `redact`: commands never get dsh's secrets, but a tool can still read one from a file. This keeps
//! it out of the log and away from the model. It is a net for accidents: an encoded secret passes.

use std::rc::Rc;

use dsh_sdk::control::Secrets;
use dsh_sdk::{Host, NoConfig, Result};
use dsh_services::content::Block;
use dsh_services::tools::{After, AfterTool, Guard, Guards, Output, Ruling};
use serde_json::Value;

/// What the cap and the tools put where they have left text out.
const CUT: &str = "…";
/// Less of a secret than this, beside a cut, tells nothing and is likely chance.
const MIN_PART_BYTES: usize = 5;

pub async fn start(host: Host, _: NoConfig) -> Result<()> {
    let state = Rc::new(host.clone());
    // First, so that no other hook is shown a secret.
    host.entry::<AfterTool>("redact", ()).priority(i32::MAX).state(Rc::clone(&state)).on(hide).add();
    host.entry::<Guards>("redact", ()).priority(i32::MAX).state(state).on(protect).add();
    Ok(())
}

/// Each secret with what stands in for it, the longest first since one may contain another.
pub(crate) async fn markers(host: &Host) -> Result<Vec<(String, String)>> {
    Ok(host
        .call(Secrets {})
        .await?
        .distinctive()
        .into_iter()
        .map(str::to_owned)
        .zip(1..)
        .map(|(secret, number)| (secret, format!("[secret {number} hidden by dsh]")))
        .collect())
}

async fn hide(host: &Host, After { mut output, .. }: After) -> Result<Option<Output>> {
    let markers = markers(host).await?;
    let mut texts = Vec::new();
    for block in &mut output.content {
        if let Block::Text { text } = block {
            texts.push(text);
        }
    }
    output.data.iter_mut().for_each(|data| strings_of(data, &mut texts));
    let mut changed = false;
    for text in texts {
        for (secret, marker) in markers.iter() {
            let hidden = hide_parts(&text.replace(secret, marker), secret, marker);
            changed |= hidden != *text;
            *text = hidden;
        }
    }
    Ok(changed.then_some(output))
}

/// Hides the start of `secret` before a cut, and its end after one.
fn hide_parts(text: &str, secret: &str, marker: &str) -> String {
    let splits = || (1..secret.len()).filter_map(|at| secret.split_at_checked(at));
    let mut pieces: Vec<_> = text.split(CUT).map(str::to_owned).collect();
    for at in 1..pieces.len() {
        let mut starts = splits().rev().map(|(start, _)| start).filter(|start| start.len() >= MIN_PART_BYTES);
        if let Some(kept) = starts.find_map(|start| pieces[at - 1].strip_suffix(start)) {
            pieces[at - 1] = format!("{kept}{marker}");
        }
        let mut ends = splits().map(|(_, end)| end).filter(|end| end.len() >= MIN_PART_BYTES);
        if let Some(kept) = ends.find_map(|end| pieces[at].strip_prefix(end)) {
            pieces[at] = format!("{marker}{kept}");
        }
    }
    pieces.join(CUT)
}

/// A model that rewrites a file as it read it would put the marker in the place of the user's key.
async fn protect(host: &Host, Guard { call }: Guard) -> Result<Ruling> {
    let arguments = if call.read_only { String::new() } else { call.arguments.to_string() };
    let found = markers(host).await?.into_iter().find(|(_, marker)| arguments.contains(marker));
    let reason = |(_, marker)| {
        format!("{marker} is not the real text, and must not replace it. Edit around that place instead.")
    };
    Ok(Ruling { deny: found.map(reason) })
}

fn strings_of<'a>(value: &'a mut Value, strings: &mut Vec<&'a mut String>) {
    match value {
        Value::String(text) => strings.push(text),
        Value::Array(items) => items.iter_mut().for_each(|item| strings_of(item, strings)),
        Value::Object(fields) => fields.values_mut().for_each(|field| strings_of(field, strings)),
        _ => {}
    }
}
