//! Stored results of evaluations: reading, merging and reporting them. Their runs are made up, but for the sample's.

use std::fs;
use std::path::Path;

use dsh_eval_results::format::{Named, Plan, Run, Status};
use dsh_eval_results::{Folder, Merged, Report};
use dsh_services::content::Usage;
use dsh_tests::assert_has;
use serde_json::json;

fn plan(tasks: &[&str], repeat: u32) -> Plan {
    let named = |name: &&str| Named { name: (*name).to_owned(), digest: format!("of {name}") };
    let arms = ["old", "new"].iter().map(named).collect();
    Plan { tasks: tasks.iter().map(named).collect(), arms, repeat, ..Plan::default() }
}

fn run(task: &str, arm: &str, repeat: u32, status: Status) -> Run {
    Run {
        task: task.to_owned(),
        arm: arm.to_owned(),
        repeat,
        status,
        outcome: None,
        reason: (status == Status::Error).then(|| "the provider\x1b[2J\nis down".to_owned()),
        session: Some("root".to_owned()),
        steps: 2,
        usage: Usage { input: 100, output: 10, ..Usage::default() },
        cost_usd: Some(0.0003),
        duration_ms: 1500,
        tests_ms: 10,
    }
}

/// Each run's log and tests' output say which folder they were written in.
fn store(path: &Path, plan: Plan, runs: &[Run]) -> Folder {
    let folder = Folder::create(path, plan).unwrap();
    for run in runs {
        let own = folder.begin_run(&run.id()).unwrap();
        for file in ["sessions/root.jsonl", "tests.txt"] {
            fs::write(own.join(file), path.file_name().unwrap().as_encoded_bytes()).unwrap();
        }
        folder.save(run).unwrap();
    }
    folder
}

#[track_caller]
fn fails<T: std::fmt::Debug, E: std::fmt::Display>(result: Result<T, E>, parts: &[&str]) {
    assert_has(&format!("{:#}", result.unwrap_err()), parts);
}

#[test]
fn a_report_leaves_out_errors_and_says_only_what_the_tasks_show() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let wins = |tasks: &[&str], repeat| {
        let plan = plan(tasks, repeat);
        let status = |arm: &str| if arm == "new" { Status::Passed } else { Status::Failed };
        let runs = plan.run_ids().map(|id| run(&id.task, &id.arm, id.repeat, status(&id.arm))).collect();
        Report::new(&plan, runs)
    };
    assert_eq!(wins(&names, 1).pairs[0].better.as_deref(), Some("new"));
    assert_has(&wins(&names, 1).to_string(), &["new against old: +100.0 points", "8 tasks). new is better."]);
    // However often two tasks are repeated, they are two.
    assert_has(&wins(&names[..2], 50).pairs[0].verdict, &["too wide to tell"]);
    assert_eq!(wins(&names[..2], 50).arms[1].interval, wins(&names[..2], 1).arms[1].interval);

    let runs = vec![
        run("a", "old", 1, Status::Passed),
        run("a", "old", 2, Status::Passed),
        run("b", "old", 1, Status::Failed),
        Run { cost_usd: None, ..run("a", "new", 1, Status::Error) },
        run("a", "new", 2, Status::Error),
    ];
    let report = Report::new(&plan(&["a", "b"], 2), runs);
    let value = json!(report);
    let figures = |arm: usize| {
        ["runs", "passed", "errors", "steps", "pass_rate", "cost_usd"].map(|key| &value["arms"][arm][key])
    };
    assert_eq!(json!(figures(0)), json!([3, 2, 0, 6, 0.5, 0.0009]));
    assert_eq!(json!(figures(1)), json!([2, 0, 2, 4, null, null]));
    let text = "\
2 tasks, 2 runs of each by each arm. Steps, tokens, cost and time are totals.

arm  pass rate   95% interval  passed  errors  steps  tokens in  tokens out     cost  time
old      50.0%  9.5% to 90.5%     2/3       0      6        300          30  $0.0009  4.5s
new          -              -     0/0       2      4        200          20  unknown  3.0s

new against old: no task has been judged for both.

The rates leave out 2 errors. The first, in a/new/1: the provider [2J is down
Still missing: 3 of 8 runs (b/old/2, b/new/1, b/new/2).
";
    assert_eq!(report.to_string(), text);
}

#[test]
fn merging_takes_each_run_once_with_its_logs_and_refuses_what_has_changed() {
    let root = tempfile::tempdir().unwrap();
    let at = |name: &str| root.path().join(name);
    let first = [run("a", "old", 1, Status::Failed), run("a", "new", 1, Status::Error)];
    let second = [
        run("a", "old", 1, Status::Passed),
        run("a", "new", 1, Status::Passed),
        run("b", "new", 1, Status::Failed),
    ];
    let shards =
        [store(&at("one"), plan(&["a", "b"], 1), &first), store(&at("two"), plan(&["a", "b"], 1), &second)];

    let expected = [first[0].clone(), second[1].clone(), second[2].clone()];
    assert_has(
        &Merged::of(&shards).unwrap().report().to_string(),
        &["missing: 1 of 4 runs (b/old/1)", "Left out: 2 runs"],
    );
    // The target may be new, merged into already, or one of the sources.
    for target in ["both", "both", "one"] {
        Merged::into_folder(&shards, &at(target)).unwrap();
        assert_eq!(Folder::open(&at(target)).unwrap().runs().unwrap(), expected);
        let files = ["a/old/1/tests.txt", "a/new/1/sessions/root.jsonl"];
        assert_eq!(
            files.map(|file| fs::read_to_string(at(target).join("runs").join(file)).unwrap()),
            ["one", "two"]
        );
    }

    let mut changed = [plan(&["a"], 1), plan(&["a"], 1)];
    changed[0].tasks[0].digest.push('!');
    changed[1].arms[1].digest.push('!');
    for (plan, name) in changed.into_iter().zip(["task \"a\"", "arm \"new\""]) {
        let other = store(&at(&name[..3]), plan, &[]);
        fails(
            Merged::into_folder(&[shards[0].clone(), other.clone()], &at("none")),
            &[name, &other.path().to_string_lossy()],
        );
        assert!(!at("none").exists());
    }
}

#[test]
fn a_result_that_cannot_be_read_names_its_file() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path();
    fails(Folder::open(path), &["has no eval.json"]);
    fails(Folder::create(path, plan(&["../a"], 1)), &["not a plain folder name"]);
    let folder = store(path, plan(&["a"], 1), &[run("a", "old", 1, Status::Passed)]);
    fails(Folder::create(path, plan(&["a"], 1)), &["already holds a result"]);
    // A kill leaves logs without a run.json.
    folder.begin_run(&run("a", "new", 1, Status::Passed).id()).unwrap();
    assert_eq!(folder.runs().unwrap().len(), 1);

    for text in ["{\"task\":".to_owned(), json!(run("b", "old", 1, Status::Passed)).to_string()] {
        fs::write(path.join("runs/a/old/1/run.json"), text).unwrap();
        fails(folder.runs(), &["run.json is damaged"]);
    }

    let sound = fs::read_to_string(path.join("eval.json")).unwrap();
    let open = |text: &str| {
        fs::write(path.join("eval.json"), text).unwrap();
        Folder::open(path)
    };
    fails(open(r#"{"format": 2}"#), &["eval.json", "format 2", "newer dsh"]);
    fails(open(&sound[..40]), &["eval.json", "damaged"]);
    fails(open(&sound.replace("\"a\"", "\"..\"")), &["eval.json", "\"..\" is not a plain folder name"]);
    fails(open(&sound.replace("\"repeat\": 1", "\"repeat\": 4000000000")), &["eval.json", "at most 1000000"]);
    assert_eq!(open(&format!("\u{feff}{}", sound.replace('\n', "\r\n"))).unwrap().plan(), folder.plan());
}
