//! What plugin binaries rely on: the tables, the C header, and the contracts' wire forms.

mod c;
mod contracts;
mod data;
mod header;
mod page;
mod python;
mod samples;
mod source;
mod typescript;
mod wire;

use std::process::Command;

use dsh_tests::{Dsh, Reply, fixture_row, repository};
use serde_json::json;

use crate::generated::{self, read, updating};

/// Rewrites `docs/contracts.md` and the contracts of `creator` and of the SDKs, and pins what is new in the contracts.
const UPDATE: &str = "DSH_UPDATE=1 cargo test --workspace --test suite abi::";

/// Asserts that a file which is generated from the contracts has this text.
#[track_caller]
fn keep_fresh(path: &str, text: &str) {
    generated::keep_fresh(path, text, UPDATE);
}

/// Runs a compiler in the workspace, with the header in reach and warnings denied.
#[track_caller]
fn compile(dsh: &Dsh, compiler: &str, args: &[&str]) {
    let mut command = Command::new(compiler);
    command.args(["-Wall", "-Wextra", "-Werror", "-pedantic"]).current_dir(&dsh.work);
    for folder in ["plugin-api/abi/include", "examples/c"] {
        command.arg("-I").arg(repository().join(folder));
    }
    let output = command.args(args).output().unwrap_or_else(|error| panic!("cannot run {compiler}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn a_rust_library_with_the_tables_of_version_1_loads_and_answers() {
    let dsh = Dsh::new([Reply::call("old", json!({})), Reply::text("done")]);
    dsh.configure(&fixture_row("old", "version-1", "version-1", "required = true"));
    dsh.run(&[]).ok();
    assert_eq!(dsh.results(), ["from version 1"]);
}
