//! Sessions as JSON Lines, out and in.

use std::fs::File;
use std::io::{self, IsTerminal, Read as _};

use anyhow::{Context, anyhow, bail, ensure};
use clap::ArgMatches;
use dsh_sdk::{Fault, Host, Next, Result};
use dsh_services::archive;
use dsh_services::sessions::{CONFLICT, DAMAGED, RawEvent, Read, new_id};
use serde_json::json;
use tokio::sync::oneshot;

use super::{partial, say};
use crate::terminal::out;

/// An import is one append, which must fit in a frame.
const MAX_IMPORT_BYTES: u64 = 250 << 20;

/// It reads no event, so it serves a session from a later dsh too.
pub async fn export(host: &Host, session: String) -> Result<u8> {
    let mut batches = host.stream(Read { session });
    loop {
        match batches.next().await {
            Ok(Next::Item(batch)) => {
                out(&batch.iter().map(|raw| raw.get().replace(['\n', '\r'], " ") + "\n").collect::<String>())?
            }
            Ok(Next::Done(())) => return Ok(0),
            Err(fault) if fault.code == DAMAGED => return Ok(partial(&fault.message)),
            Err(fault) => bail!(fault),
        }
    }
}

pub async fn import(host: &Host, flags: &ArgMatches) -> Result<()> {
    let file = flags.get_one::<String>("file").filter(|file| *file != "-").cloned();
    let name = file.clone().unwrap_or_else(|| "stdin".to_owned());
    ensure!(
        file.is_some() || !io::stdin().is_terminal(),
        "give a file, or pipe `dsh session export` into this"
    );
    let import = async {
        let mut events = parse(&read(file).await?)?;
        if flags.get_flag("new-id") {
            events[0] = archive::amend(&events[0], None, json!({ "id": new_id() }))?;
        }
        if flags.get_flag("here") {
            let cwd = serde_json::to_value(&host.environment().cwd)?;
            events[0] = archive::amend(&events[0], None, json!({ "cwd": cwd }))?;
        }
        archive::import(host, events).await.map_err(|error| match error.downcast_ref::<Fault>() {
            Some(fault) if fault.code == CONFLICT => anyhow!("{}; --new-id stores a copy", fault.message),
            _ => error,
        })
    };
    say(&import.await.with_context(|| format!("nothing was imported from {name}"))?)
}

/// On a plain thread, because the plugin's stop would wait for one of the runtime's.
async fn read(file: Option<String>) -> Result<Vec<u8>> {
    let read = move || {
        let mut bytes = Vec::new();
        match file {
            Some(file) => File::open(file)?.take(MAX_IMPORT_BYTES + 1).read_to_end(&mut bytes)?,
            None => io::stdin().take(MAX_IMPORT_BYTES + 1).read_to_end(&mut bytes)?,
        };
        io::Result::Ok(bytes)
    };
    let (done, bytes) = oneshot::channel();
    std::thread::Builder::new().spawn(move || drop(done.send(read())))?;
    let bytes = bytes.await?.map_err(|error| anyhow!("{error}"))?;
    ensure!(bytes.len() as u64 <= MAX_IMPORT_BYTES, "it is larger than {} MiB", MAX_IMPORT_BYTES >> 20);
    Ok(bytes)
}

/// At least one event. A shell may have saved them with a byte-order mark, as UTF-16, or with CRLF.
fn parse(bytes: &[u8]) -> Result<Vec<RawEvent>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!malformed, "it is not UTF-8, nor UTF-16 with a byte-order mark");
    let mut events = Vec::new();
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let raw: RawEvent = serde_json::from_str(line)
            .map_err(|error| anyhow!("line {number} is not whole JSON (column {})", error.column()))?;
        archive::examine(events.len() as u64, &raw).with_context(|| format!("line {number}"))?;
        events.push(raw);
    }
    ensure!(!events.is_empty(), "it is empty");
    Ok(events)
}
