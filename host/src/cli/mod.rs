//! The `dsh` program: its flags, the dump, trust, and running the row that is the chosen command.

mod args;
mod child;
mod command;
mod completions;
#[cfg(unix)]
mod crash;
mod dump;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
mod help;
mod prepare;
mod report;
mod signals;
mod trust;

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Result, anyhow};

use self::args::{Flag, HOST_FLAGS, extract};
use self::prepare::Prepared;
use crate::config::Options;

/// The exit code for an error of usage or configuration.
const USAGE: u8 = 2;

/// Runs dsh with this process's arguments and environment.
pub fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    heap::configure();
    report::install();
    ExitCode::from(run().unwrap_or_else(|error| {
        tracing::error!("{error:#}");
        USAGE
    }))
}

fn run() -> Result<u8> {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    if let Some(code) = child::run(&args)? {
        return Ok(code);
    }
    let text = |arg: std::ffi::OsString| {
        arg.into_string().map_err(|arg| anyhow!("the argument {arg:?} is not UTF-8"))
    };
    let args: Vec<_> = args.into_iter().map(text).collect::<Result<_>>()?;

    let (given, mut rest) = extract(args.clone(), &HOST_FLAGS.map(Flag::from))?;
    let values = |name: &str| {
        given.iter().filter(|(flag, _)| flag == name).map(|(_, value)| value.clone()).collect::<Vec<_>>()
    };
    let has = |name: &str| !values(name).is_empty();
    let options = Options {
        profile: values("profile").pop(),
        patches: values("patch"),
        sets: values("set"),
        pins: values("pin"),
        safe: has("safe"),
        cwd: values("cwd").pop(),
        ..Options::of_process()?
    };
    match rest.first().map(String::as_str) {
        Some("--version" | "-V") => return print(concat!("dsh ", env!("CARGO_PKG_VERSION"), "\n")),
        Some("trust") => return trust::run(&options, &rest[1..]),
        _ => {}
    }

    let dumping = has("dump-config");
    if dumping {
        rest = dump::arguments(args)?;
    }
    let mut prepared = prepare::or_rescue(&options, &rest, dumping);
    // It must outlast the command, whose libraries lie in it.
    let spare_cache;
    if prepared.is_err() && !prepare::has_writable_cache(&options) {
        spare_cache = tempfile::tempdir().ok();
        if let Some(folder) = &spare_cache {
            let options = Options { spare_cache: Some(folder.path().to_owned()), ..options };
            prepared = prepare::without_cache(&options, &rest, dumping).map_or(prepared, Ok);
        }
    }
    match prepared? {
        Prepared::Done(code) => Ok(code),
        Prepared::Booted(command) => command.run(),
    }
}

/// A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Result<u8> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(0),
    }
}
