//! The libraries and profiles that come with dsh.
//!
//! A release build carries them (see `build.rs`) and unpacks them once, because `cargo install`
//! copies only executables. A debug build uses the libraries beside it and the checkout's profiles.

use std::path::PathBuf;

use anyhow::Result;

use super::copies::{Copies, Copy};

pub(super) struct Bundled {
    pub profiles: PathBuf,
    pub libraries: Vec<Copy>,
}

#[cfg(embedded)]
pub(super) fn find(copies: &Copies) -> Result<Bundled> {
    use std::fs;
    use std::io::Write;

    use anyhow::Context;
    use dsh_abi::manifest::Manifest;

    use crate::files::{create_private_dir, read_json, write_json};

    type Index = Vec<(String, Vec<Manifest>)>;
    /// A digest of the files, and each one's name and bytes.
    static EMBEDDED: (&str, &[(&str, &[u8])]) = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));
    let (digest, files) = EMBEDDED;

    let parent = copies.folder.with_file_name("bundled");
    let folder = parent.join(digest);
    let unpack = || -> Result<Index> {
        create_private_dir(&parent)?;
        let draft = tempfile::tempdir_in(&parent)?;
        fs::create_dir(draft.path().join("profiles"))?;
        for (name, bytes) in files {
            let mut file = fs::File::create(draft.path().join(name))?;
            file.write_all(bytes).and_then(|()| file.sync_data())?;
        }
        let libraries = files.iter().map(|(name, _)| *name).filter(|name| !name.starts_with("profiles/"));
        let describe = |name: &str| {
            let manifests = super::probe::manifests(&copies.program, &draft.path().join(name));
            Ok((name.to_owned(), manifests.context(name.to_owned())?))
        };
        let index = libraries.map(describe).collect::<Result<Index>>()?;
        write_json(&draft.path().join("index.json"), &index)?;
        // Another process may have won the race, with the same files.
        fs::rename(&draft, &folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
        Ok(index)
    };
    let index = read_json(&folder.join("index.json")).or_else(|_| unpack()).with_context(|| {
        format!(
            "cannot unpack the bundled plugins to {}; set DSH_CACHE_DIR to another folder",
            parent.display()
        )
    })?;
    let libraries = index
        .into_iter()
        .map(|(name, manifests)| Copy { file: folder.join(name), manifests, lease: None })
        .collect();
    Ok(Bundled { profiles: folder.join("profiles"), libraries })
}

#[cfg(not(embedded))]
pub(super) fn find(copies: &Copies) -> Result<Bundled> {
    use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
    use std::path::Path;

    use anyhow::{Context, ensure};

    let checkout =
        Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("the host crate has no parent folder")?;
    // `cargo run` builds only this binary, and would leave the libraries stale or missing.
    if let (Some(cargo), Ok("dsh")) = (std::env::var_os("CARGO"), std::env::var("CARGO_PKG_NAME").as_deref())
    {
        let mut build = std::process::Command::new(cargo);
        build
            .args(["build", "--workspace", "--lib"])
            .current_dir(checkout)
            .stdin(std::process::Stdio::null());
        for (name, _) in std::env::vars()
            .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        {
            build.env_remove(name);
        }
        ensure!(build.status()?.success(), "cannot build the bundled plugins");
    }
    let mut libraries = Vec::new();
    for entry in std::fs::read_dir(checkout.join("plugins"))? {
        let name = entry?.file_name().to_string_lossy().replace('-', "_");
        if name.starts_with('.') {
            continue;
        }
        let source = copies.program.with_file_name(format!("{DLL_PREFIX}dsh_{name}{DLL_SUFFIX}"));
        ensure!(source.exists(), "{} is missing; run `cargo build --workspace`", source.display());
        match copies.get(&source) {
            Ok(library) => libraries.push(library),
            Err(error) => tracing::warn!("{}: {error:#}", source.display()),
        }
    }
    Ok(Bundled { profiles: checkout.join("profiles"), libraries })
}
