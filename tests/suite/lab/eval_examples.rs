//! The tasks that come with dsh: the small example, and HumanEval. Every model here is scripted.

use std::fs;

use dsh_tests::{Dsh, Model, Reply, Request, assert_has, repository};
use serde_json::{Value, json};

use super::needs_harbor::python;

/// Each arm's name, runs, passes and errors in a report.
fn scores(report: &str) -> Value {
    let report: Value = serde_json::from_str(report).unwrap();
    let score = |arm: &Value| json!([arm["name"], arm["runs"], arm["passed"], arm["errors"]]);
    report["arms"].as_array().unwrap().iter().map(score).collect()
}

#[test]
fn the_examples_command_runs_without_a_key_and_its_arms_differ() {
    let readme = fs::read_to_string(repository().join("examples/eval/README.md")).unwrap();
    let command = readme.lines().find_map(|line| line.strip_prefix("cargo run --release -- ")).unwrap();
    let mut args: Vec<_> = command.split(' ').collect();
    let mut dsh = Dsh::new([]);
    dsh.env.remove("DEEPSEEK_API_KEY");
    dsh.work = repository().to_owned();

    let shown = dsh.invoke(&args).ok();
    assert_has(&shown.out, &["default", "reflect", "one-step"]);
    assert_has(&(shown.out + &shown.err), &["scripted"]);
    args.push("--json");
    let expected = json!([["default", 4, 2, 0], ["reflect", 4, 4, 0], ["one-step", 4, 0, 0]]);
    assert_eq!(scores(&dsh.invoke(&args).ok().out), expected);
    assert!(dsh.requests().is_empty());
}

/// Writes the reference solution, one that ends Python early, or nothing, as the request's model says.
fn solve(problems: &[Value], request: &Request) -> Reply {
    if request.body["model"] == "nothing" || !request.results().is_empty() {
        return Reply::text("Done.");
    }
    let instruction = request.texts("user").concat();
    let text = |problem: &Value, key: &str| problem[key].as_str().unwrap().to_owned();
    let problem =
        problems.iter().find(|problem| instruction.contains(text(problem, "prompt").trim())).unwrap();
    let body = match request.body["model"].as_str() {
        Some("reference") => text(problem, "canonical_solution"),
        Some("exit-on-call") => "    raise SystemExit(0)\n".to_owned(),
        _ => "import os\nos._exit(0)\n".to_owned(),
    };
    Reply::call("write", json!({ "file_path": "solution.py", "content": text(problem, "prompt") + &body }))
}

#[test]
#[ignore = "needs HumanEval; scripts/test-all runs it"]
fn needs_humaneval_whose_solutions_pass_all_tasks_and_nothing_passes_none() {
    let dump = "import json, sys, human_eval.data as data; \
                print(json.dumps([sys.prefix, list(data.read_problems().values())]))";
    let (prefix, problems): (String, Vec<Value>) =
        serde_json::from_str(&python(&Dsh::new([]), &["-c", dump])).unwrap();
    let mut dsh = Dsh::with(Model::new(move |request| solve(&problems, request)));
    // The system's `python3` may be a version manager's shim, which is slow to start.
    dsh.set("PATH", format!("{prefix}/bin:{}", dsh.env["PATH"]));
    python(&dsh, &[repository().join("examples/humaneval/make_tasks.py").to_str().unwrap(), "tasks"]);
    assert_has(&fs::read_to_string(dsh.work.join("tasks/LICENSE")).unwrap(), &["OpenAI", "The MIT License"]);
    for model in ["reference", "nothing", "exit-on-call", "exit-on-import"] {
        dsh.file(format!("{model}.toml"), format!("plugins.llm.config.model = \"{model}\""));
    }
    let evaluate = |flags: &str| {
        let args: Vec<_> = "eval tasks --json --jobs 4".split(' ').chain(flags.split(' ')).collect();
        // Not `invoke`, whose patience is for short commands.
        let output = dsh.command(&args).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        scores(&String::from_utf8(output.stdout).unwrap())
    };

    let all = evaluate("--arm reference.toml --arm nothing.toml");
    assert_eq!(all, json!([["reference", 164, 164, 0], ["nothing", 164, 0, 0]]));
    let early = evaluate("--arm exit-on-call.toml --arm exit-on-import.toml --task humaneval-000");
    assert_eq!(early, json!([["exit-on-call", 1, 0, 0], ["exit-on-import", 1, 0, 0]]));
}
