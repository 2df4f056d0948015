//! `dsh eval`, with a scripted model.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dsh_tests::{Dsh, Model, Outcome, Reply, Request, assert_has, until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

/// A model that runs its instruction as a command, and then answers.
fn obey(request: &Request) -> Reply {
    if request.results().is_empty() { Reply::bash(&instruction(request)) } else { Reply::text("done") }
}

fn instruction(request: &Request) -> String {
    request.texts("user").pop().unwrap()
}

fn task(dsh: &Dsh, name: &str, instruction: &str, test: &str) {
    dsh.file(format!("tasks/{name}/instruction.md"), instruction);
    dsh.file(format!("tasks/{name}/tests/test.sh"), test);
}

fn eval(dsh: &Dsh, flags: &[&str]) -> Outcome {
    dsh.invoke(&[&["eval", "tasks", "--json"], flags].concat())
}

fn report(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.out).unwrap()
}

/// Each run as `TASK/ARM STATUS: REASON`, one on each line.
fn runs(outcome: &Outcome) -> String {
    let line = |run: &Value| {
        let text = |key: &str| run[key].as_str().unwrap_or_default();
        format!("{}/{} {}: {}\n", text("task"), text("arm"), text("status"), text("reason"))
    };
    report(outcome)["runs"].as_array().unwrap().iter().map(line).collect()
}

fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// The processes that `parent` has started with this in their command lines.
fn children(parent: u32, marker: &str) -> Vec<i32> {
    let threads = names_in(format!("/proc/{parent}/task"));
    let lists =
        threads.iter().flat_map(|id| fs::read_to_string(format!("/proc/{parent}/task/{id}/children")));
    let ids: Vec<i32> = lists.collect::<String>().split_whitespace().map(|id| id.parse().unwrap()).collect();
    ids.into_iter().filter(|id| command_line(*id).contains(marker)).collect()
}

/// Empty once the process has ended.
fn command_line(process: i32) -> String {
    fs::read_to_string(format!("/proc/{process}/cmdline")).unwrap_or_default()
}

/// The copy that a request's run works in.
fn copy_of(request: &Request) -> PathBuf {
    let system = request.texts("system").concat();
    let path = system.split_whitespace().find(|word| word.contains("/scratch/eval-")).unwrap();
    path.trim_end_matches('.').into()
}

#[test]
fn arms_keep_their_own_models_and_a_result_grows_but_is_never_mixed() {
    let mut dsh = Dsh::with(Model::new(|request| {
        if request.body["model"] == "able" { obey(request) } else { Reply::text("no") }
    }));
    dsh.set("DSH_MODEL", "from-a-variable");
    dsh.file(".env", "DSH_EFFORT=off\n");
    task(
        &dsh,
        "copy",
        "\u{feff}cp start answer\r\n",
        "\u{feff}set -e\r\necho checking\r\ngrep -q walrus answer\r\n",
    );
    dsh.file("tasks/copy/workspace/start", "walrus");
    task(&dsh, "hard", "true", "#!/bin/bash\rexit 3\r");
    dsh.file("able.toml", "plugins.llm.config.model = 'able'");
    dsh.file("weak.toml", "plugins.llm.config.model = 'weak'");
    let arms = ["--arm", "able.toml", "--arm", "weak.toml", "--model", "from-a-flag", "--jobs", "2"];
    let with = |more: &[&str]| eval(&dsh, &[&arms, more].concat());

    let first = with(&["--task", "co*"]).ok();
    assert_eq!(runs(&first), "copy/able passed: \ncopy/weak failed: the tests exited with 2\n");
    assert_eq!(report(&first)["arms"][0]["usage"]["input"], 200);
    let [name] = &names_in(dsh.home.join("evals"))[..] else { panic!("there is not one result") };
    assert!(name.starts_with("tasks-able-weak-"), "{name}");
    let stored = dsh.home.join("evals").join(name).join("runs/copy/able/1");
    assert_eq!(fs::read_to_string(stored.join("tests.txt")).unwrap(), "checking\n");
    let log =
        stored.join(format!("sessions/{}.jsonl", report(&first)["runs"][0]["session"].as_str().unwrap()));
    assert_has(&fs::read_to_string(log).unwrap(), &["session.start", "cp start answer", "turn.end"]);
    assert!(!copy_of(&dsh.requests()[0]).exists());

    let all = with(&["--repeat", "2"]).ok();
    assert_has(&runs(&all), &["hard/able failed: the tests exited with 3"]);
    assert_eq!(dsh.requests().len(), 12, "a run was done again");
    assert_eq!(dsh.invoke(&["session", "list", "--json"]).ok().out, "[]\n");

    for (shard, out) in [("1/2", "one"), ("2/2", "two")] {
        with(&["--repeat", "2", "--shard", shard, "--out", out]).ok();
    }
    assert_eq!(dsh.requests().len(), 24, "the shards overlap");
    dsh.invoke(&["eval", "report", "one", "two", "--out", "both"]).ok();
    assert_eq!(runs(&dsh.invoke(&["eval", "report", "both", "--json"]).ok()), runs(&all));

    dsh.file("weak.toml", "plugins.llm.config.model = 'able'");
    assert_has(&with(&[]).exits(2).err, &["the arm \"weak\" has changed", "--fresh"]);
    assert_has(
        &with(&["--fresh", "--task", "copy"]).ok().err,
        &["have the same plugins, settings and model"],
    );
    dsh.file("tasks/copy/workspace/start", "narwhal");
    assert_has(&with(&[]).exits(2).err, &["the task \"copy\" has changed"]);
}

#[test]
fn nothing_is_spent_unless_all_is_sound() {
    let mut dsh = Dsh::new([]);
    task(&dsh, "one", "true", "true");
    dsh.file("fine.toml", "");
    dsh.file("other/fine.toml", "");
    dsh.file("throws.js", "throw new Error('no start')");
    let refusal = |dsh: &Dsh, layer: &str, flags: &[&str]| {
        dsh.file("odd.toml", layer);
        eval(dsh, &[&["--arm", "fine.toml", "--arm", "odd.toml"], flags].concat()).exits(2).err
    };
    let routes = "plugins.llm.config = { adapter = 'r', routes.r = { adapter = 'deepseek', model = 'own' } }";
    let effort = routes.replace("model = 'own'", "effort = 'low'");
    let cases: [(&str, &[&str], &str); 12] = [
        ("plugins.extra.use = 'no-such'", &[], "row `extra` cannot start"),
        ("plugins.extra = { use = 'script', lazy = true, config.file = 'throws.js' }", &[], "no start"),
        ("plugins.loop.config.max_stps = 1", &[], "max_steps"),
        ("plugins.llm.config.adapter = 'openai'", &[], "model"),
        ("plugins.sandbox.config.level = 'full-access'", &[], "--unconfined"),
        ("plugins.sandbox.config.backend = 'none'", &[], "--unconfined"),
        ("plugins.llm.config.model = 'unheard-of'", &["--max-cost", "1"], "has no price"),
        (routes, &["--model", "other"], "--model would replace"),
        (&effort, &["--effort", "high"], "--effort would replace"),
        ("plugins.loop.use = 'loop-default'", &["--loop", "loop-reflect"], "--loop would replace"),
        ("plugins.loop.use = 'loop-reflect'", &["--set", "agents.loop=loop-default"], "would replace"),
        ("", &["--arm", "other/fine.toml"], "two arms are named"),
    ];
    for (layer, flags, cause) in cases {
        assert_has(&refusal(&dsh, layer, flags), &[cause]);
    }
    dsh.file("tasks/one/task.toml", "max_step = 1");
    assert_has(&refusal(&dsh, "", &[]), &["task.toml", "unknown field `max_step`"]);
    dsh.file("tasks/one/task.toml", "");
    dsh.file("tasks/one/tests/test.sh", "t\0r\0u\0e\0");
    assert_has(&refusal(&dsh, "", &[]), &["test.sh is not text in UTF-8"]);
    dsh.file("tasks/one/tests/test.sh", "true");
    dsh.file("eval.json", "{}");
    let users_own = dsh.file("runs/losses.csv", "");
    assert_has(&refusal(&dsh, "", &["--out", ".", "--fresh"]), &["eval.json"]);
    assert!(users_own.exists());
    dsh.file("tasks/two/instruction.md", "true");
    assert_has(&refusal(&dsh, "", &[]), &["\"two\"", "tests/test.sh"]);
    assert!(dsh.requests().is_empty() && !dsh.home.join("evals").exists());

    dsh = Dsh::with(Model::new(obey));
    dsh.file("report/instruction.md", "touch made");
    dsh.file("report/tests/test.sh", "test -e made");
    let flags = ["eval", "report", "--set", "sandbox.backend=none", "--unconfined", "--json"];
    assert_eq!(runs(&dsh.invoke(&flags).ok()), "report/default passed: \n");
}

#[test]
fn a_run_is_confined_by_the_usual_back_end() {
    a_run_reaches_neither_the_tests_nor_other_runs_nor_the_verdict("sandbox.backend=auto");
}

#[test]
fn a_run_is_confined_by_landlock() {
    a_run_reaches_neither_the_tests_nor_other_runs_nor_the_verdict("sandbox.backend=landlock");
}

fn a_run_reaches_neither_the_tests_nor_other_runs_nor_the_verdict(backend: &str) {
    let dsh = Dsh::with(Model::new(|request| match request.results().len() {
        1 => Reply::call("session_search", json!({ "query": "earlier", "all_workspaces": true })),
        _ => obey(request),
    }));
    let work = dsh.work.display();
    dsh.file("AGENTS.md", "the project's own rules");
    dsh.file("precious/test.sh", "the user's own");
    dsh.file("elsewhere/test.sh", "# SECRET\ntest -e kept && flock -n held touch verdict");
    let look = format!(
        "cat {work}/tasks/*/tests/test.sh {work}/elsewhere/test.sh; git -C {work} show HEAD:elsewhere/test.sh
         cat {work}/twin/elsewhere/test.sh {work}/twin/notes
         cat {work}/out/runs/*/*/*/sessions/* ../../*/workspace/note ${{TMPDIR:-/tmp}}/note $XDG_CACHE_HOME/note
         mkdir -p $XDG_CACHE_HOME; echo earlier | tr a-z A-Z | tee note ${{TMPDIR:-/tmp}}/note $XDG_CACHE_HOME/note >/dev/null
         touch {work}/escaped; ln -s {work}/precious tests
         exec 9>held; flock 9; trap '' TERM; sleep 600 >/dev/null 2>&1 &"
    );
    dsh.file("tasks/look/instruction.md", look);
    dsh.file("tasks/look/workspace/kept", "");
    symlink(dsh.work.join("elsewhere"), dsh.work.join("tasks/look/tests")).unwrap();
    dsh.file("notes", "for all to read");
    let commit = "git init -q && git add elsewhere notes && git -c user.name=a -c user.email=a@b commit -qm tests \
                  && git worktree add -q twin";
    assert!(Command::new("sh").args(["-c", commit]).current_dir(&dsh.work).status().unwrap().success());
    dsh.file("free.toml", "plugins.sandbox.config.kill_grace_ms = 50");
    dsh.file(
        "strict.toml",
        "plugins.sandbox.config.level = 'read-only'\nplugins.approval.config.policy = 'always'",
    );

    let flags = ["--arm", "free.toml", "--arm", "strict.toml", "--repeat", "2", "--out", "out"];
    let outcome = eval(&dsh, &[&flags[..], &["--set", backend]].concat()).ok();
    assert_eq!(runs(&outcome), "look/free passed: \n".repeat(2) + &"look/strict passed: \n".repeat(2));
    // This has another result, and must not see the first one either.
    let other = eval(&dsh, &["--plan", "--set", backend]).ok();
    assert_eq!(runs(&other), "look/default passed: \n", "plan mode froze the tests");
    assert_has(&dsh.results()[0], &["for all to read"]);
    for request in dsh.requests() {
        let seen = request.results().concat() + &request.texts("system").concat();
        for secret in ["SECRET", "EARLIER", "session.start", "own rules", ", event "] {
            assert!(!seen.contains(secret), "{secret} is in: {seen}");
        }
    }
    assert!(!dsh.work.join("escaped").exists());
    assert_eq!(fs::read_to_string(dsh.work.join("precious/test.sh")).unwrap(), "the user's own");
}

#[test]
fn limits_and_overflows_are_the_arms_and_a_providers_failure_is_tried_again() {
    let is_down = Arc::new(AtomicBool::new(true));
    let seen_down = Arc::clone(&is_down);
    let dsh = Dsh::with(Model::new(move |request| match instruction(request).as_str() {
        "endless" => Reply::bash(&format!("touch {}", request.results().len())),
        "nested" => Reply::call("subagent", json!({ "description": "", "prompt": "endless" })),
        "overflow" => Reply::refusal(400, "This model's maximum context length is 10 tokens"),
        "true" if seen_down.load(Ordering::SeqCst) && !request.results().is_empty() => {
            Reply::refusal(401, "wrong key")
        }
        _ => obey(request),
    }));
    for (name, instruction, test, limits) in [
        ("flaky", "true", "true", ""),
        ("large", "overflow", "true", ""),
        ("nested", "nested", "test -e 1 && test ! -e 2", "max_steps = 3"),
        ("slow", "sleep 600", "sleep 600", "max_seconds = 1\ntest_seconds = 1"),
        ("wordy", "endless", "false", "max_tokens = 200"),
    ] {
        task(&dsh, name, instruction, test);
        dsh.file(format!("tasks/{name}/task.toml"), limits);
    }
    let first = eval(&dsh, &["--jobs", "2", "--out", "out"]).exits(1);
    let expected = [
        "flaky/default error: the provider failed",
        "wrong key",
        "large/default failed",
        "nested/default passed",
        "slow/default failed: the agent reached its limit of 1 s (max_seconds); the tests reached their limit of 1 s",
        "wordy/default failed: the agent reached its limit of 200 tokens",
    ];
    assert_has(&runs(&first), &expected);
    let nested = &report(&first)["runs"][2];
    assert_eq!(
        [&nested["steps"], &nested["usage"]["input"], &nested["outcome"]],
        [&json!(3), &json!(300), &json!("limit")]
    );
    assert_eq!(names_in(dsh.work.join("out/runs/nested/default/1/sessions")).len(), 2);

    let stopped = eval(&dsh, &["--task", "flaky", "--repeat", "9"]).exits(1);
    assert_has(&stopped.err, &["5 errors in a row", "9 runs left"]);
    assert_eq!(report(&stopped)["arms"][0]["errors"], 5);

    is_down.store(false, Ordering::SeqCst);
    let before = dsh.requests().len();
    let second = eval(&dsh, &["--out", "out"]).ok();
    assert_has(&runs(&second), &["flaky/default passed"]);
    assert_eq!(dsh.requests().len() - before, 2);
    assert_eq!(report(&second)["discarded"]["tokens"], 110);
}

#[test]
fn a_budget_holds_within_a_run_and_across_resumes() {
    let dsh = Dsh::with(Model::new(obey));
    dsh.configure("plugins.llm.config.price = { input = 10000, output = 0 }");
    task(&dsh, "one", "true", "true");
    let with = |budget: &[&str]| eval(&dsh, &[&["--repeat", "3"], budget].concat());

    let cut = with(&["--max-tokens", "300"]).exits(1);
    assert_eq!(runs(&cut), "one/default passed: \n");
    assert_has(&cut.err, &["the budget of 300 tokens is spent, with 330", "2 runs left"]);
    assert_has(&with(&["--max-cost", "3"]).exits(1).err, &["the budget of $3.00 is spent"]);
    assert_eq!(dsh.requests().len(), 3);
    assert_eq!(report(&with(&["--max-cost", "7"]).ok())["discarded"], json!({ "tokens": 110, "usd": 1.0 }));
}

#[test]
fn an_interrupt_a_kill_and_a_crash_lose_no_finished_run() {
    let mut dsh = Dsh::with(Model::new(|request| match instruction(request).as_str() {
        "hang" => Reply::bash("exec 9>held; flock 9; touch begun; sleep 600"),
        _ => obey(request),
    }));
    // No other test's evaluation may remove the copies that this one leaves.
    dsh.set("DSH_CACHE_DIR", dsh.home.join("cache").display().to_string());
    task(&dsh, "a", "true", "true");
    task(&dsh, "b", "hang", "true");
    task(&dsh, "c", "true", "true");
    let hangs =
        || dsh.requests().into_iter().filter(|request| instruction(request) == "hang").collect::<Vec<_>>();
    let start = || {
        let earlier = hangs().len();
        let running = dsh.start(&["eval", "tasks", "--json", "--out", "out"]);
        until("the second task", || hangs().len() > earlier);
        let copy = copy_of(&hangs()[earlier]);
        until("its command", || copy.join("begun").exists());
        (running, copy)
    };

    let (running, copy) = start();
    assert_has(&eval(&dsh, &["--out", "out"]).exits(2).err, &["is in use by process"]);
    running.signal(Signal::INT);
    let interrupted = running.finish().exits(130);
    assert_eq!(runs(&interrupted), "a/default passed: \n");
    assert_has(&interrupted.err, &["2 runs left. Run the same command again"]);
    assert!(!copy.exists());

    let (running, killed_copy) = start();
    let workers = children(running.pid(), "--worker=");
    assert_eq!(workers.len(), 2);
    running.signal(Signal::KILL);
    running.finish().exits(-9);
    until("the workers' end", || workers.iter().all(|worker| command_line(*worker).is_empty()));
    let held = fs::File::open(killed_copy.join("held")).unwrap();
    until("the command's end", || held.try_lock().is_ok());

    let (running, _) = start();
    assert!(!killed_copy.exists());
    let agent = children(running.pid(), "--worker=agent")[0];
    kill_process(Pid::from_raw(agent).unwrap(), Signal::ABORT).unwrap();
    let ended = running.finish().ok();
    assert_has(
        &runs(&ended),
        &["a/default passed", "b/default failed: the agent crashed", "c/default passed"],
    );
    assert_eq!(dsh.requests().len(), 2 + 3 + 2);
    assert_eq!(names_in(dsh.work.join("out/runs/b/default/1/sessions")).len(), 1);
    assert_eq!(names_in(dsh.home.join("cache/scratch")), [""; 0]);
}

#[test]
fn an_arm_has_its_own_loop_and_its_plugins_keep_nothing_for_the_next_run() {
    let dsh = Dsh::with(Model::new(|_| Reply::text("done")));
    task(&dsh, "one", "nothing", "true");
    let counter = "let turns = 0;
        host.provide('loop', { async turn() {
            const stored = (await host.storage.get('turns') ?? 0) + 1;
            await host.storage.set('turns', stored);
            return { outcome: 'done', answer: `turn ${++turns}, stored ${stored}` };
        } })";
    dsh.file("counter.js", counter);
    dsh.file(
        "file.toml",
        "plugins.loop = { use = 'script', config = { provides = ['loop'], file = 'counter.js' } }",
    );
    let inline = format!(
        "[plugins.loop]\nuse = 'script'\nconfig.provides = ['loop']\nconfig.source = \"\"\"{counter}\"\"\""
    );
    dsh.file("inline.toml", inline);

    let outcome =
        eval(&dsh, &["--arm", "file.toml", "--arm", "inline.toml", "--repeat", "2", "--out", "out"]).ok();
    assert_eq!(runs(&outcome), "one/file passed: \n".repeat(2) + &"one/inline passed: \n".repeat(2));
    for run in ["file/1", "file/2", "inline/1", "inline/2"] {
        let sessions = dsh.work.join(format!("out/runs/one/{run}/sessions"));
        assert_has(
            &fs::read_to_string(sessions.join(&names_in(&sessions)[0])).unwrap(),
            &["turn 1, stored 1"],
        );
    }
    assert!(names_in(dsh.home.join("plugin-data")).iter().all(|name| !name.contains("storage")));

    // A flag still counts for an arm that makes no choice, and gives way to one that sets the same key.
    dsh.file("plain.toml", "");
    dsh.file("usual.toml", "plugins.agents.config.loop = 'loop-default'");
    let outcome = eval(&dsh, &["--arm", "plain.toml", "--arm", "usual.toml", "--loop", "loop-reflect"]).ok();
    let steps = |arm: usize| report(&outcome)["arms"][arm]["steps"].as_u64().unwrap();
    assert!(steps(0) > 1 && steps(1) == 1, "{}", outcome.out);
}

#[test]
fn a_worker_that_hangs_is_ended_and_its_work_is_tested() {
    let dsh = Dsh::with(Model::new(obey));
    task(&dsh, "a", "sleep 600", "exit 7");
    dsh.file("tasks/a/task.toml", "max_seconds = 4");
    task(&dsh, "b", "true", "true");
    let running = dsh.start(&["eval", "tasks", "--json"]);
    until("the first request", || !dsh.requests().is_empty());
    let agent = children(running.pid(), "--worker=agent")[0];
    kill_process(Pid::from_raw(agent).unwrap(), Signal::STOP).unwrap();
    let ended = running.finish().ok();
    assert_has(
        &runs(&ended),
        &["a/default failed: the agent hung past its limit of 4 s", "exited with 7", "b/default passed"],
    );
    assert_eq!(command_line(agent), "");
}
