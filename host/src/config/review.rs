//! Shows a user what trusting a workspace would put in force, and then trusts exactly that.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use dsh_abi::control::{OFFER_CHANGED, OfferedFile, TrustOffer};
use dsh_abi::wire::Fault;

use super::Options;
use super::trust::{Snapshot, shown};
use crate::files::digest;
use crate::library::program_sources;
use crate::watch::Watch;

/// Limit: A file whose text the web app shows before you trust a folder. A larger one is only named.
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_BYTES: u64 = 16 << 20;

pub(crate) fn review(options: &Options) -> Result<TrustOffer> {
    let trusted = Snapshot::in_force(options)?;
    let draft = draft(options, trusted.as_ref())?;
    let mut offer = TrustOffer { digest: digest_of(&draft), ..TrustOffer::default() };
    let mut room = MAX_BYTES;
    for (path, hash) in &draft.files {
        let is_trusted = trusted.as_ref().is_some_and(|trusted| trusted.files.get(path) == Some(hash));
        let is_program = path.is_dir();
        let files = if is_program {
            program_sources(path, &Watch::default())?.iter().map(|file| path.join(file)).collect()
        } else {
            vec![path.clone()]
        };
        for file in files.iter().filter(|file| file.is_file()) {
            let size = file.metadata()?.len();
            let mut text = None;
            if size <= MAX_FILE_BYTES.min(room) {
                room -= size;
                text = text_of(file, if is_program { None } else { Some(hash) })?;
            }
            offer.files.push(OfferedFile { name: shown(file, &draft.workspace), size, text, is_trusted });
        }
    }
    if let Some(trusted) = trusted {
        let dropped = trusted.originals().filter(|path| !draft.has(path));
        offer.dropped = dropped.map(|path| shown(path, &draft.workspace)).collect();
        offer.is_trusted = trusted.files == draft.files;
    }
    Ok(offer)
}

pub(crate) fn trust_as_offered(options: &Options, digest: &str) -> Result<()> {
    let draft = draft(options, Snapshot::in_force(options)?.as_ref())?;
    let changed = Fault::new(OFFER_CHANGED, "the files have changed since they were shown; read them again");
    ensure!(digest_of(&draft) == digest, changed);
    draft.keep().map(drop)
}

/// Loading a library runs its code, so that is done only for a config that is trusted as it is.
fn draft(options: &Options, trusted: Option<&Snapshot>) -> Result<Snapshot> {
    Snapshot::draft(options, |draft| {
        trusted.is_some_and(|trusted| {
            draft.files.iter().all(|(path, hash)| trusted.files.get(path) == Some(hash))
        })
    })
}

fn digest_of(draft: &Snapshot) -> String {
    digest(format!("{:?} {:?}", draft.workspace, draft.files).as_bytes())
}

/// None for a binary file. The text is decoded as a config's is, and must be that of `hash`.
fn text_of(file: &Path, hash: Option<&String>) -> Result<Option<String>> {
    let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(hash.is_none_or(|hash| *hash == digest(&bytes)), "{} changed while it was read", file.display());
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    // One odd byte must not hide a file that still works as text.
    let is_binary = is_malformed && text.contains('\0');
    Ok(if is_binary { None } else { Some(text.into_owned()) })
}
