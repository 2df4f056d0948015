//! Programs that run away.

use dsh_tests::{Dsh, Remote, Reply, Session, assert_has, until};
use serde_json::json;

use super::{program, results, running};

#[test]
fn endless_loops_and_hogs_are_stopped_and_the_session_goes_on() {
    let dsh = running([
        "console.log('begun');\nfor (;;) { try { for (;;); } catch {} }",
        "for (;;) await null",
        "const again = () => Promise.resolve().then(again).catch(again); again(); await new Promise(() => {})",
        "return 'fine'",
    ]);
    dsh.configure("plugins.engine.config.busy_ms = 1000");
    let [spun, awaited, chained, after] = results(&dsh);
    assert_has(&spun, &["begun\n", "computing for 1000 ms", "at or after", "program.ts:1:"]);
    assert_has(&awaited, &["computing for 1000 ms"]);
    assert_has(&chained, &["computing for 1000 ms"]);
    assert_eq!(after, "fine");

    let dsh = running([
        "const all = [];\nfor (;;) all.push('x'.repeat(100_000) + all.length, new Array(10_000).fill(0));",
        "globalThis.list = null; for (;;) list = { list };",
        "new ArrayBuffer(1e9)",
        "const down = (n: number): number => down(n + 1) + 1;\ndown(0)",
        "return 'fine'",
    ]);
    dsh.configure("plugins.engine.config = { memory_bytes = 8_000_000, busy_ms = 60_000 }");
    let [large, small, once, deep, after] = results(&dsh);
    for hog in [large, small, once] {
        assert_has(&hog, &["limit of 8 MB of memory"]);
    }
    assert_has(&deep, &["RangeError", "stack", "program.ts:1:"]);
    assert!(deep.len() < 1000, "{deep}");
    assert_eq!(after, "fine");
}

#[test]
fn output_calls_waiting_and_source_have_limits() {
    let dsh = running([
        "for (;;) console.log('x'.repeat(999))",
        "for (;;) await tools.glob({ pattern: '*' })",
        &format!("// {}", "x".repeat(300_000)),
        &format!("return {}1{}", "(".repeat(5000), ")".repeat(5000)),
    ]);
    dsh.configure("plugins.code.config = { max_calls = 5, max_output_bytes = 200_000 }");
    let [flood, calls, long, nested] = results(&dsh);
    assert!(flood.len() <= 50_000 && flood.ends_with("after printing 200000 bytes."), "{}", flood.len());
    assert_has(&calls, &["limit of 5 calls", "Tool calls made: 5."]);
    assert_has(&long, &["the limit is 256000"]);
    assert_eq!(nested, "1");

    let dsh = running(["setInterval(() => {}, 5)"]);
    dsh.configure("plugins.code.config.timeout_ms = 200");
    assert_has(&results::<1>(&dsh)[0], &["limit of 200 ms"]);
}

#[test]
fn a_failure_lets_begun_calls_end_and_begins_no_more() {
    let dsh = running([r#"
        tools.bash({ command: "sleep 0.3; touch begun" });
        tools.bash({ command: "touch queued" });
        throw new Error("early");
    "#]);
    dsh.configure("plugins.code.config.max_parallel = 1");
    assert_has(&results::<1>(&dsh)[0], &["Error: early", "Tool calls made: 1."]);
    assert_eq!(["begun", "queued"].map(|name| dsh.work.join(name).exists()), [true, false]);
}

#[test]
fn a_cancel_stops_an_endless_loop_and_its_calls() {
    let endless = "console.log('so far'); tools.bash({ command: 'touch begun; sleep 1000' }); for (;;);";
    let dsh = Dsh::new([program(endless), program("return 'fine'"), Reply::text("done")]);
    dsh.configure("plugins.engine = { isolation = 'thread', config.busy_ms = 3_600_000 }");
    let remote = Remote::start(&dsh, &["--mode", "code"]);
    let session = Session::create(&remote, json!({}));
    let turn = session.send("run", "go");
    until("the command", || dsh.work.join("begun").exists());
    let threads = || {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", remote.pid())).unwrap().flatten();
        tasks
            .filter(|task| std::fs::read(task.path().join("comm")).is_ok_and(|name| name == b"program\n"))
            .count()
    };
    assert_eq!(threads(), 1);
    session.call("cancel");
    assert_eq!(remote.end(turn).unwrap()["outcome"], "cancelled");
    until("the program's thread to end", || threads() == 0);
    assert_eq!((dsh.events_of("tool.call").len(), dsh.events_of("tool.result").len()), (2, 2));
    assert_eq!(session.run("again")["answer"], "done");
    let [cut, after] = dsh.results().try_into().unwrap();
    assert!(cut.contains("so far") && after == "fine", "{cut}");
    assert_eq!(remote.finish().ok().err, "");
}

#[test]
fn an_operation_that_cannot_be_interrupted_costs_only_the_engines_process() {
    let stuck = "const text = 'a'.repeat(2e7); text.indexOf('a'.repeat(1e7) + 'b')";
    let dsh = Dsh::new([program(stuck), Reply::text("one"), program("return 'fine'"), Reply::text("two")]);
    dsh.configure("plugins.engine.config.busy_ms = 500");
    let remote = Remote::start(&dsh, &["--mode", "code"]);
    let session = Session::create(&remote, json!({}));
    let engine =
        || remote.inspect()["entries"].as_array().unwrap().iter().find(|it| it["row"] == "engine").cloned();
    session.run("go");
    let first = engine();
    assert_has(&dsh.results()[0], &["computing for 500 ms"]);
    until("a new engine", || engine().is_some_and(|now| Some(now) != first));
    session.run("again");
    assert_eq!(dsh.results()[1], "fine");
}

#[test]
fn a_stuck_program_spares_the_others_and_goes_when_they_have_ended() {
    let stuck = "const text = 'a'.repeat(2e7); text.indexOf('a'.repeat(1e7) + 'b')";
    let waiting = "await tools.bash({ command: 'touch began; until test -e go; do sleep 0.02; done' }); return 'spared'";
    let dsh =
        Dsh::new([program(waiting), program(stuck), program(stuck), Reply::text("one"), Reply::text("two")]);
    dsh.configure("plugins.engine.config.busy_ms = 1000");
    let remote = Remote::start(&dsh, &["--mode", "code"]);
    let [other, session] = [(); 2].map(|()| Session::create(&remote, json!({})));
    let running = other.send("run", "wait");
    until("the other program", || dsh.work.join("began").exists());
    // The second takes longer to fail than the first takes to be found stuck.
    session.run("go");
    dsh.file("go", "");
    remote.end(running).unwrap();
    assert_eq!(dsh.results(), ["spared"]);
    until("the restart", || remote.err().contains("starts anew"));
}
