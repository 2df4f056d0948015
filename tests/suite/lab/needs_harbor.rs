//! The export in ATIF and the agent for Harbor, against Harbor itself. The tests are in `tests/harbor`.

use std::path::Path;
use std::process::Command;

use dsh_tests::{Dsh, binary, repository};

/// Runs the Python that has Harbor and HumanEval, in this user's scratch folders, and gives its stdout.
#[track_caller]
pub fn python(dsh: &Dsh, args: &[&str]) -> String {
    let python =
        std::env::var("DSH_TEST_HARBOR_PYTHON").expect("scripts/harbor-python gives this variable's value");
    let mut command = Command::new(python);
    command.args(args).current_dir(&dsh.work).env_clear().envs(&dsh.env);
    command.env("DSH_BIN", binary()).env("PYTHONPATH", repository().join("python/src"));
    // Compiling Harbor's imports takes seconds, so that is kept, outside the sources.
    command.env("PYTHONPYCACHEPREFIX", Path::new(env!("CARGO_TARGET_TMPDIR")).join("pycache"));
    // Otherwise Harbor reports its use, and LiteLLM fetches a list of prices.
    command.env("HARBOR_TELEMETRY", "off").env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    let output = command.output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{out}\n{err}");
    out.into_owned()
}

#[track_caller]
fn passes(file: &str) {
    let folder = repository().join("tests/harbor");
    python(&Dsh::new([]), &["-m", "unittest", "discover", "-s", folder.to_str().unwrap(), "-p", file]);
}

#[test]
#[ignore = "needs Harbor; scripts/test-all runs it"]
fn exports_pass_the_validator() {
    passes("test_atif.py");
}

#[test]
#[ignore = "needs Harbor; scripts/test-all runs it"]
fn the_agent_does_whole_trials() {
    passes("test_agent.py");
}
