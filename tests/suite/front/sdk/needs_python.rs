//! The Python package: its own tests, and its README in a fresh virtual environment.

use std::process::Command;

use dsh_tests::{Dsh, Reply, binary, repository};
use serde_json::json;

fn python() -> String {
    std::env::var("DSH_TEST_PYTHON").expect("DSH_TEST_PYTHON must name a Python, 3.10 or later")
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{out}\n{err}");
    out.into_owned()
}

fn as_user<'a>(command: &'a mut Command, dsh: &Dsh) -> &'a mut Command {
    command.env_clear().envs(&dsh.env).env("DSH_BIN", binary()).current_dir(&dsh.work)
}

#[test]
#[ignore = "needs Python; scripts/test-all runs it"]
fn the_package_passes_its_own_tests() {
    succeed(
        as_user(&mut Command::new(python()), &Dsh::new([]))
            .env("PYTHONPATH", repository().join("python/src"))
            .args(["-B", "-m", "unittest", "discover", "-s"])
            .arg(repository().join("tests/python")),
    );
}

#[test]
#[ignore = "needs Python and a package index; scripts/test-all runs it"]
fn the_readme_examples_run_after_a_fresh_install() {
    let dsh = Dsh::new([
        Reply::call("stock", json!({ "item": "tea" })),
        Reply::text("We have 12."),
        Reply::text("Hello."),
        Reply::text("Hello."),
    ]);
    let (venv, package) = (dsh.home.join("venv"), repository().join("python"));
    succeed(Command::new(python()).args(["-m", "venv"]).arg(&venv));
    let python = venv.join("bin/python");
    succeed(Command::new(&python).args(["-m", "pip", "install"]).arg(&package));
    let run = |code: &str| succeed(as_user(&mut Command::new(&python), &dsh).args(["-c", code]));
    run("import dsh, pathlib; pathlib.Path(dsh.__file__).with_name('py.typed').stat()");

    let readme = std::fs::read_to_string(package.join("README.md")).unwrap();
    let examples = readme.split("```python\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let printed: Vec<_> = examples.map(run).collect();
    assert_eq!(printed, ["[stock]\nWe have 12.\ndone\n", "Hello.\nHello.\n"]);
    assert_eq!(dsh.requests()[1].results(), ["12"]);
}
