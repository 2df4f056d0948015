//! `redact`: commands never get dsh's secrets, but a tool can still read one from a file. This keeps
//! it out of the log and away from the model. It is a net for accidents: an encoded secret passes.

use std::rc::Rc;

use dsh_sdk::control::{SecretList, Secrets};
use dsh_sdk::{Host, NoConfig, Plugin, Result};
use dsh_services::content::Block;
use dsh_services::filter::{Filter, Only};
use dsh_services::order;
use dsh_services::tools::{After, AfterTool, Guard, Guards, Output, Preview, PreviewTool, Ruling};
use dsh_text::{SECRET_MARKER_END, secret_marker};
use serde_json::Value;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("redact", start)
            .description("Keeps dsh's secrets out of tool results")
            .without_io()
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

/// What the cap and the tools put where they have left text out.
const CUT: &str = "…";
/// Limit: The least part of a key, beside a cut in a result, that is hidden. A shorter one tells nothing, and stays.
const MIN_PART_BYTES: usize = 5;

async fn start(host: Host, _: NoConfig) -> Result<()> {
    let state = Rc::new(host.clone());
    // First, so that no other hook is shown a secret.
    host.entry::<AfterTool>("redact", ()).priority(order::FIRST).state(Rc::clone(&state)).on(hide).add();
    host.entry::<PreviewTool>("redact", ()).priority(order::FIRST).state(Rc::clone(&state)).on(preview).add();
    host.entry::<Guards>("redact", ())
        .only(Filter::default().not_read_only().arguments_contain(SECRET_MARKER_END))
        .priority(order::FIRST)
        .state(state)
        .on(protect)
        .add();
    Ok(())
}

/// One secret, and what stands in for it.
struct Marker {
    secret: String,
    text: String,
    /// Whether the secret can be told from ordinary text, and so is hidden wherever it occurs.
    is_distinctive: bool,
}

/// The longest secret comes first, since one may contain another.
fn all_markers(secrets: &SecretList) -> Vec<Marker> {
    let distinctive = secrets.distinctive();
    let values = secrets.values.iter().map(|value| value.trim());
    let others = values.filter(|value| !value.is_empty() && !distinctive.contains(value));
    let marker = |(at, secret): (usize, &str)| Marker {
        secret: secret.to_owned(),
        text: secret_marker(at),
        is_distinctive: at < distinctive.len(),
    };
    distinctive.iter().copied().chain(others).enumerate().map(marker).collect()
}

async fn hide(host: &Host, After { mut output, .. }: After) -> Result<Option<Output>> {
    let secrets = host.call(Secrets {}).await?;
    let markers = all_markers(&secrets);
    let mut texts = Vec::new();
    for block in &mut output.content {
        if let Block::Text { text } = block {
            texts.push(text);
        }
    }
    if let Some(data) = &mut output.data {
        strings_of(data, &mut texts);
    }
    if let Some(view) = &mut output.view {
        texts.extend(view.texts_mut());
    }
    let mut changed = false;
    for text in texts {
        changed |= hide_in(text, &markers, &secrets.variables);
    }
    Ok(if changed { Some(output) } else { None })
}

async fn preview(host: &Host, Preview { mut text, .. }: Preview) -> Result<String> {
    let secrets = host.call(Secrets {}).await?;
    let markers = all_markers(&secrets);
    hide_in(&mut text, &markers, &secrets.variables);
    // A secret of several lines may come one line at a time.
    for marker in markers.iter().filter(|marker| marker.secret.contains('\n')) {
        for line in marker.secret.lines().map(str::trim).filter(|line| line.len() >= MIN_PART_BYTES) {
            text = text.replace(line, &marker.text);
        }
    }
    Ok(text)
}

/// Gives whether the text had a secret.
fn hide_in(text: &mut String, markers: &[Marker], variables: &[String]) -> bool {
    let mut changed = false;
    for Marker { secret, text: marker, is_distinctive } in markers {
        let hidden = if *is_distinctive {
            hide_parts(&text.replace(secret, marker), secret, marker)
        } else {
            hide_assigned(text, secret, marker, variables)
        };
        changed |= hidden != *text;
        *text = hidden;
    }
    changed
}

/// Hides `secret` where it is the whole value of one of `variables`, as in a `.env` file.
fn hide_assigned(text: &str, secret: &str, marker: &str, variables: &[String]) -> String {
    let mut hidden = String::new();
    let mut copied = 0;
    for (at, _) in text.match_indices(secret) {
        let end = at + secret.len();
        let ends_value = text[end..].chars().next().is_none_or(|c| c.is_whitespace() || "\"',;".contains(c));
        let name = text[..at].trim_end_matches(['"', '\'', ' ']).strip_suffix(['=', ':']);
        let name = name.unwrap_or_default().trim_end_matches(['"', '\'', ' ']);
        if ends_value && variables.iter().any(|variable| name.ends_with(variable)) {
            hidden.extend([&text[copied..at], marker]);
            copied = end;
        }
    }
    hidden + &text[copied..]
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
    if call.read_only {
        return Ok(Ruling::default());
    }
    let arguments = call.arguments.to_string();
    let markers = all_markers(&host.call(Secrets {}).await?);
    let found = markers.into_iter().find(|marker| arguments.contains(&marker.text));
    let reason = |Marker { text, .. }| {
        format!("{text} is not the real text, and must not replace it. Edit around that place instead.")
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
