//! In a release build, builds the bundled libraries and embeds them and the profiles in the binary.
//!
//! They stay shared libraries, loaded through the ABI; see `src/library/bundled.rs`.

#[path = "../linking/link.rs"]
mod link;

use std::error::Error;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// All that the libraries and the profiles are made from.
const INPUTS: [&str; 9] = [
    "Cargo.toml",
    "Cargo.lock",
    "libraries",
    "linking",
    "plugin-api",
    "plugins",
    "profiles",
    "support",
    "LICENSE",
];

/// Higher levels take several times as long, and save little.
const COMPRESSION_LEVEL: u8 = 3;

fn main() -> Result<()> {
    println!("cargo::rustc-check-cfg=cfg(embedded)");
    println!("cargo::rerun-if-changed=build.rs");
    refuse_static_linking()?;
    if env::var("PROFILE")? != "release" || env::var_os("CARGO_FEATURE_BUNDLE").is_none() {
        return Ok(());
    }
    println!("cargo::rustc-cfg=embedded");
    link::configure()?;
    let checkout = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("..");
    for input in INPUTS {
        println!("cargo::rerun-if-changed={}", checkout.join(input).display());
    }

    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut files = build_libraries(&checkout, &out)?;
    for profile in names_in(&checkout.join("profiles"))? {
        let name = format!("profiles/{profile}");
        files.push((checkout.join(&name), name));
    }
    embed(&files, &out)
}

/// Targets with musl link statically unless they are told otherwise, and such a program cannot load a library.
fn refuse_static_linking() -> Result<()> {
    let features = env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    if env::var("CARGO_CFG_TARGET_OS")? == "linux" && features.split(',').any(|name| name == "crt-static") {
        println!(
            "cargo::error=a static dsh cannot load plugins; build with RUSTFLAGS=\"-C target-feature=-crt-static\""
        );
        std::process::exit(1);
    }
    Ok(())
}

/// Runs a second cargo. Gives each library's path and name.
fn build_libraries(checkout: &Path, out: &Path) -> Result<Vec<(PathBuf, String)>> {
    let target = env::var("TARGET")?;
    // The outer cargo holds the lock on its own target folder, so this one needs another.
    let target_dir = out.ancestors().nth(3).ok_or("OUT_DIR is too shallow")?.join("bundled");
    let crates = names_in(&checkout.join("libraries"))?;
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--release", "--locked", "--target", &target, "--target-dir"]).arg(&target_dir);
    cargo.args(crates.iter().map(|name| format!("--package=dsh-lib-{name}")));
    if link::has_own_linker()? {
        // With these names, the lists of hot functions can tell one instance of a generic function from another.
        let flags = env::var("CARGO_ENCODED_RUSTFLAGS")?;
        let flags =
            flags.split('\x1f').filter(|flag| !flag.is_empty()).chain(["-Csymbol-mangling-version=v0"]);
        cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.collect::<Vec<_>>().join("\x1f"));
    }
    cargo.current_dir(checkout).env_remove("RUSTC_WORKSPACE_WRAPPER").stdout(io::stderr());
    if !cargo.status()?.success() {
        return Err("the bundled plugins did not build".into());
    }

    let (prefix, suffix) = match env::var("CARGO_CFG_TARGET_OS")?.as_str() {
        "windows" => ("", "dll"),
        "macos" => ("lib", "dylib"),
        _ => ("lib", "so"),
    };
    let names = crates.iter().map(|name| format!("{prefix}dsh_lib_{}.{suffix}", name.replace('-', "_")));
    Ok(names.map(|name| (target_dir.join(&target).join("release").join(&name), name)).collect())
}

/// Writes the files, compressed, to `embedded.bin`, and their digest and table to `embedded.rs`.
fn embed(files: &[(PathBuf, String)], out: &Path) -> Result<()> {
    // One block for all the bytes: with names between them, reading the names would bring them into memory.
    let mut block = Vec::new();
    let mut table = String::new();
    for (path, name) in files {
        let bytes = fs::read(path)?;
        let start = block.len();
        block.extend(miniz_oxide::deflate::compress_to_vec(&bytes, COMPRESSION_LEVEL));
        write!(table, "({name:?}, {}, {start}..{}),", bytes.len(), block.len())?;
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(table.as_bytes());
    hasher.write(&block);
    fs::write(out.join("embedded.bin"), block)?;
    Ok(fs::write(out.join("embedded.rs"), format!("(\"{:016x}\", &[{table}])", hasher.finish()))?)
}

/// The names in a folder, in order, without those that systems and editors leave there.
fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    Ok(names)
}
