//! Lays out a release binary so that a launch touches few of its pages. See `README.md` in this folder.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Tells cargo how to link the package that is being built.
pub fn configure() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={}", folder()?.join("link.rs").display());
    if env::var("PROFILE")? != "release" {
        return Ok(());
    }
    strip()?;
    if !has_own_linker()? {
        return Ok(());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // This makes the table of relocations, which the loader reads whole, a thirtieth of the size.
    if glibc_version().is_some_and(|version| version >= (2, 36)) {
        link_with("-zpack-relative-relocs");
    }
    let list = folder()?.join("hot").join(env::var("CARGO_PKG_NAME")?).with_extension("txt");
    if list.exists() {
        println!("cargo::rerun-if-changed={}", list.display());
        let script = out.join("hot.ld");
        fs::write(&script, linker_script(&fs::read_to_string(list)?)?)?;
        link_with(&format!("--script={}", script.display()));
        link_with(&format!("--Map={}", out.join("link.map").display()));
    }
    Ok(())
}

/// Leaves out the symbols and the standard library's debug information. MSVC keeps both in a file of their own.
fn strip() -> Result<(), env::VarError> {
    if env::var("CARGO_CFG_TARGET_VENDOR")? == "apple" {
        link_with("-x");
        link_with("-S");
    } else if env::var("CARGO_CFG_TARGET_ENV")? != "msvc" {
        link_with("--strip-all");
    }
    Ok(())
}

fn folder() -> Result<PathBuf, Box<dyn Error>> {
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let mut folders = package.ancestors().map(|ancestor| ancestor.join("linking"));
    Ok(folders.find(|folder| Path::is_dir(folder)).ok_or("there is no folder `linking`")?)
}

/// Whether the linker is the LLD that comes with Rust, and the result is for this machine. Other linkers
/// take other options.
pub fn has_own_linker() -> Result<bool, env::VarError> {
    let target = env::var("TARGET")?;
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    let is_changed = env::var_os("RUSTC_LINKER").is_some() || flags.contains("link");
    Ok(target == "x86_64-unknown-linux-gnu" && target == env::var("HOST")? && !is_changed)
}

fn glibc_version() -> Option<(u32, u32)> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    let mut numbers = text.trim().strip_prefix("glibc ")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

fn link_with(option: &str) {
    // Unlike `-Wl,`, this leaves a comma in a path alone.
    println!("cargo::rustc-link-arg=-Xlinker");
    println!("cargo::rustc-link-arg={option}");
}

/// A script that puts the listed functions first. In the list, a crate's name stands alone on a line, and the
/// patterns of its sections follow on indented ones.
fn linker_script(list: &str) -> Result<String, std::fmt::Error> {
    let mut crates: Vec<(&str, String)> = Vec::new();
    for line in list.lines().filter(|line| !line.starts_with('#')) {
        match crates.last_mut() {
            Some((_, sections)) if line.starts_with(' ') => write!(sections, " .text.{}", line.trim())?,
            _ => crates.push((line, String::new())),
        }
    }
    let mut script = "SECTIONS { .text.hot : {\n".to_owned();
    for (name, sections) in crates {
        writeln!(script, "*/lib{name}-*.rlib:*({sections} )")?;
    }
    Ok(script + "} } INSERT BEFORE .text;\n")
}
