//! The agent in a Rust program: in this test's own process, and in the example's.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};

use dsh_embed::services::content::text_of;
use dsh_embed::services::log::Append;
use dsh_embed::{Agent, Answer, BootError, Builder, Call, Caller, Delta, Event, Events, Outcome, Tool};
use dsh_sdk::anyhow::bail;
use dsh_sdk::control::{Restart, Wait};
use dsh_tests::{Dsh, PATIENCE, Reply, assert_has, binary, chunk, until};
use serde_json::{Value, json};

/// Boots with the scratch folders and the scripted model.
fn builder(user: &Dsh) -> Builder {
    let builder = dsh_embed::Dsh::builder().env_clear().env("DSH_BIN", binary().display().to_string());
    user.env.iter().fold(builder.cwd(&user.work), |builder, (name, value)| builder.env(name, value))
}

fn hanging(text: &str) -> Reply {
    Reply::raw([chunk(json!({ "content": text }), None)]).then_hang()
}

fn tool(name: &str, run: impl Fn(Value, &Caller) -> dsh_sdk::Result<String> + Send + Sync + 'static) -> Tool {
    Tool::new(name, "A test's tool.", json!({ "type": "object" }), run)
}

fn skip_to(events: &mut Events, wanted: impl Fn(&Event) -> bool) -> Event {
    events.map(Result::unwrap).find(wanted).expect("the events have ended")
}

fn executable(user: &Dsh, name: &str, script: &str) -> std::path::PathBuf {
    // Written by a child, so that no other test's fork inherits it open, which would keep it from running.
    let (source, file) = (user.file("script", format!("#!/bin/sh\n{script}\n")), user.work.join(name));
    assert!(Command::new("cp").args([&source, &file]).status().unwrap().success());
    fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
    file
}

#[test]
fn one_thread_steers_and_cancels_what_another_runs() {
    fn shared<T: Send + Sync>() {}
    let _ = (shared::<Agent>, shared::<dsh_embed::Dsh>, shared::<Call<()>>, shared::<Events>);

    let script = [Reply::call("gate", json!({})), Reply::text("one"), hanging("par"), hanging("two")];
    let user = Dsh::new(script.into_iter().chain(["three", "four"].map(Reply::text)));
    let (open, gate) = mpsc::channel::<()>();
    let gate = Mutex::new(gate);
    let gate = tool("gate", move |_, _| Ok(format!("{:?}", gate.lock().unwrap().recv())));
    let dsh = builder(&user).tool(gate).boot().unwrap();
    assert_eq!(dsh.warnings(), [""; 0]);
    let agent = dsh.create().wait().unwrap();
    let mut events = agent.events().wait().unwrap();
    let run = |task: &'static str| {
        let agent = agent.clone();
        std::thread::spawn(move || agent.run(task).wait().unwrap())
    };

    agent.inject("a fact").wait().and_then(|()| agent.when_idle().wait()).unwrap();
    assert!(user.requests().is_empty());
    let turn = run("first");
    skip_to(&mut events, |event| matches!(event, Event::ToolStart(call) if call.data.name == "gate"));
    agent.steer("go left").wait().unwrap();
    open.send(()).unwrap();
    assert_eq!(turn.join().unwrap().answer, "one");
    assert_eq!(user.requests()[1].texts("user"), ["a fact", "first", "go left"]);

    let streamed =
        |piece| move |event: &Event| matches!(event, Event::Delta(Delta::Text { text }) if text == piece);
    let turn = run("second");
    skip_to(&mut events, streamed("par"));
    agent.cancel().wait().unwrap();
    assert_eq!(turn.join().unwrap().outcome, Outcome::Cancelled);

    // A call goes on with nobody waiting for it, until it is dropped.
    let turn = agent.run("third");
    skip_to(&mut events, streamed("two"));
    drop(turn);
    let end = skip_to(&mut events, |event| matches!(event, Event::TurnEnd(_)));
    assert!(
        matches!(end, Event::TurnEnd(end) if end.data.outcome == Outcome::Cancelled && end.turn == Some(3))
    );

    futures_executor::block_on(async {
        agent.clear().await.unwrap();
        agent.steer("afresh").await.unwrap();
        agent.when_idle().await.unwrap();
        assert!(matches!(events.recv().await, Some(Ok(Event::Cleared(_)))));
    });
    assert_eq!(user.requests()[4].texts("user"), ["afresh"]);

    // The handle and the subscription outlast a reload of the row behind them.
    let ticket = dsh.call(Restart { id: "agents".into() }).wait().unwrap().ticket;
    dsh.call(Wait { ticket }).wait().unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(runtime.block_on(agent.run("again")).unwrap().answer, "four");
    agent.close().wait().and_then(|()| agent.close().wait()).unwrap();
    let rest: Vec<_> = events.filter_map(|event| event.unwrap().seq()).collect();
    assert_eq!(rest, Vec::from_iter(rest[0]..user.events().len() as u64));
    assert_has(&agent.run("late").wait().unwrap_err().message, &["has been closed"]);
}

#[test]
fn a_drop_shuts_down_in_order_and_the_next_boot_resumes_with_the_settings() {
    let user = Dsh::new([Reply::call("slow", json!({})), Reply::text("back")]);
    let (tell, told) = mpsc::channel();
    let slow = tool("slow", move |_, caller| {
        tell.send("begun")?;
        until("the call to be cancelled", || caller.is_cancelled());
        Ok(tell.send("cancelled").map(|()| String::new())?)
    });
    let dsh = builder(&user).tool(slow.read_only()).boot().unwrap();
    let agent = dsh.create().wait().unwrap();
    agent.set_permissions("read-only").wait().unwrap();
    agent.set_model(None, Some("scripted-other")).wait().unwrap();
    assert_has(&agent.set_mode("nonesuch").wait().unwrap_err().message, &["nonesuch"]);
    let data = serde_json::value::to_raw_value(&json!({ "n": 1 })).unwrap();
    let note = Append { session: agent.id().into(), kind: "app.note".into(), data, ..Append::default() };
    agent.call(note).wait().unwrap();
    let (events, turn) = (agent.events_from(0), agent.run("first"));
    assert_eq!(told.recv_timeout(PATIENCE), Ok("begun"));

    drop(dsh);
    assert_eq!(user.events().last().unwrap()["type"], "turn.end");
    assert_eq!(told.recv_timeout(PATIENCE), Ok("cancelled"));
    assert_eq!(turn.wait().unwrap_err().message, "dsh has shut down");
    assert_eq!(agent.cancel().wait().unwrap_err().message, "dsh has shut down");
    assert!(!events.collect::<Result<Vec<_>, _>>().unwrap().is_empty());

    let dsh = builder(&user).boot().unwrap();
    assert_eq!(dsh.resume("nonesuch").wait().unwrap_err().code, "not_found");
    let agent = dsh.resume(agent.id()).wait().unwrap();
    agent.set_mode("minimal").wait().and_then(|()| agent.set_plan(true).wait()).unwrap();
    agent.set_loop("loop-reflect").wait().unwrap();
    assert_eq!(agent.settings().wait().unwrap().loop_name, "loop-reflect");
    agent.set_loop("loop").wait().unwrap();
    let settings = agent.settings().wait().unwrap();
    assert_eq!((settings.mode.as_deref(), settings.plan), (Some("minimal"), true));
    assert_eq!(settings.route.unwrap().model.as_deref(), Some("scripted-other"));
    agent.set_plan(false).wait().unwrap();
    assert_eq!(agent.settings().wait().unwrap().permissions.as_deref(), Some("read-only"));
    assert_eq!(agent.run("second").wait().unwrap().answer, "back");
    assert_eq!(user.requests()[1].texts("user")[0], "first");
    assert_eq!(user.requests()[1].body["model"], "scripted-other");

    let mut history = agent.events_from(0);
    assert!(matches!(history.next(), Some(Ok(Event::SessionStart(start))) if start.data.cwd == user.work));
    let kept =
        skip_to(&mut history, |event| matches!(event, Event::Other(event) if event.kind == "app.note"));
    assert!(matches!(kept, Event::Other(event) if event.data.get() == r#"{"n":1}"#));
    let result = skip_to(&mut history, |event| matches!(event, Event::ToolResult(_)));
    assert!(matches!(result, Event::ToolResult(result) if text_of(&result.data.content).contains("unknown")));
}

#[test]
fn the_embedder_answers_and_with_nobody_to_ask_the_answer_is_no() {
    let write = |name: &str| ("write", json!({ "file_path": name, "content": "x" }));
    let own = ["whose", "glob", "panics"].map(|name| (name, json!({})));
    let question = ("ask_user_question", json!({ "questions": [{ "question": "Which colour?" }] }));
    let calls = ["yes.txt", "no.txt", "panic.txt"].map(write).into_iter().chain(own).chain([question]);
    let done = || Reply::text("done");
    let user = Dsh::new([Reply::calls(calls), done(), Reply::calls([write("alone.txt")]), done()]);
    let asked = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&asked);
    let dsh = builder(&user)
        .set("approval.policy", "always")
        .tool(tool("whose", |_, caller| Ok(format!("{:?} {:?}", caller.session(), caller.cwd()))))
        // This one takes a bundled tool's place.
        .tool(tool("glob", |_, _| bail!("out of paper")).read_only())
        .tool(tool("panics", |_, _| panic!("on purpose")).read_only())
        .on_question(|ask, _| Answer { text: Some(format!("{} Blue.", ask.title)), ..Answer::default() })
        .on_approval(move |ask, caller| {
            noted.lock().unwrap().push(caller.session().map(str::to_owned));
            let about = format!("{ask:?}");
            assert!(!about.contains("panic.txt"), "on purpose");
            !about.contains("no.txt")
        });
    let dsh = dsh.boot().unwrap();
    let folder = user.file("sub/keep", "").parent().unwrap().to_owned();
    let agent = dsh.create_in("sub").wait().unwrap();
    assert_eq!(agent.run("go").wait().unwrap().outcome, Outcome::Done);
    assert_eq!(
        ["yes.txt", "no.txt", "panic.txt"].map(|name| folder.join(name).exists()),
        [true, false, false]
    );
    assert_eq!(*asked.lock().unwrap(), vec![Some(agent.id().to_owned()); 4]);
    let whose = format!("{:?} {:?}", Some(agent.id()), Some(&folder));
    let expected =
        ["said no", "could not be asked", &whose, "out of paper", "panicked", "Which colour? Blue."];
    assert_eq!(user.results().len(), 7);
    user.results()[1..].iter().zip(expected).for_each(|(result, part)| assert_has(result, &[part]));
    drop(dsh);

    let dsh = builder(&user).set("approval.policy", "always").boot().unwrap();
    dsh.create().wait().unwrap().run("go").wait().unwrap();
    assert_has(&user.results()[0], &["nobody is there to ask"]);
    assert!(!user.work.join("alone.txt").exists());
}

#[test]
fn a_boot_that_fails_says_why() {
    let user = Dsh::new([]);
    let setup = |builder: Builder, parts: &[&str]| match builder.boot().err() {
        Some(BootError::Setup(text)) => assert_has(&text, parts),
        other => panic!("{other:?} for {parts:?}"),
    };
    let on_path = || builder(&user).env("DSH_BIN", "").env("PATH", user.work.display().to_string());
    setup(on_path(), &["no `dsh` on the PATH", "DSH_BIN"]);
    setup(builder(&user).env("DSH_BIN", "/nonesuch/dsh"), &["DSH_BIN is /nonesuch/dsh", "not a file"]);
    setup(builder(&user).program(std::env::current_exe().unwrap()), &["this program and not dsh"]);
    setup(builder(&user).program(executable(&user, "other", "exit 3")), &["other is not dsh", "3"]);
    executable(&user, "dsh", r#"echo '{"version": "99.0.0", "found": 1}' > "$3""#);
    setup(on_path(), &["is dsh 99.0.0", concat!("needs dsh ", env!("CARGO_PKG_VERSION"))]);

    let idle = |name| tool(name, |_, _| Ok(String::new()));
    setup(builder(&user).tool(idle("a b")), &["\"a b\" needs a name"]);
    setup(builder(&user).tool(idle("a")).tool(idle("a")), &["two tools are named `a`"]);
    setup(builder(&user).profile("nonesuch"), &["nonesuch"]);
    let typo = user.file("typo.toml", "[plugins.loop.config]\nmax_step = 1\n");
    setup(builder(&user).patch(typo), &["typo.toml:2", "max_steps"]);
    setup(builder(&user).profile(user.file("empty.toml", "")), &["provides `agents`"]);

    let down = |builder: Builder| match builder.profile("base").boot().err() {
        Some(BootError::RowDown { row, reason, .. }) => format!("{row}: {reason}"),
        other => panic!("{other:?}"),
    };
    let policy = user.file("policy.toml", "[plugins.policy]\nuse = \"nonesuch\"\n");
    assert_has(&down(builder(&user).patch(&policy).set("policy.required", true)), &["policy: ", "nonesuch"]);
    assert_has(&down(builder(&user).set("loop.enabled", false)), &["agents: ", "loop"]);
    let optional = builder(&user).profile("base").patch(policy).boot().unwrap();
    assert_has(&optional.warnings().join("\n"), &["row `policy` cannot start"]);

    let keyless = builder(&user).profile("base").env("DEEPSEEK_API_KEY", "").set("llm.adapter", "deepseek");
    assert!(
        matches!(keyless.boot().err(), Some(BootError::NoModel(text)) if text.contains("DEEPSEEK_API_KEY"))
    );
}

/// The dynamic loader has each program that starts write down how it was started.
#[cfg(target_os = "linux")]
#[test]
fn the_example_starts_once_and_its_child_hosts_are_dsh() {
    use std::io::Write;
    use std::process::Stdio;

    const WITNESS: &str = r#"
        #include <stdio.h>
        __attribute__((constructor)) static void note(int count, char **args) {
            FILE *file = fopen(STARTS, "a");
            if (file) { fprintf(file, "%s %s\n", args[0], count > 1 ? args[1] : ""); fclose(file); }
        }"#;
    let calls = [
        ("greet", json!({ "name": "you" })),
        ("count_words", json!({ "text": "a b c" })),
        ("write", json!({ "file_path": "made.txt", "content": "x" })),
    ];
    let user = Dsh::new([Reply::calls(calls), Reply::text("All done.")]);
    let (starts, witness) = (user.work.join("starts"), user.work.join("witness.so"));
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", &format!("-DSTARTS={starts:?}"), "-o"]).arg(&witness);
    assert!(cc.arg(user.file("witness.c", WITNESS)).status().unwrap().success());
    // No cache has a library with this ending, so it is probed.
    let greet = fs::read(dsh_tests::library("dsh-example-greet")).unwrap();
    let greet = user.file("greet.so", [&greet, user.work.as_os_str().as_encoded_bytes()].concat());
    user.configure(&format!(
        "[plugins.greet]\nuse = {greet:?}\nisolation = \"process\"\nconfig.greeting = \"Hello\"\n\
         [plugins.approval.config]\npolicy = \"always\"\n"
    ));

    let (example, progress) = (binary().with_file_name("dsh-example-embed"), user.work.join("progress"));
    let mut command = Command::new(&example);
    command.arg("go").current_dir(&user.work).env_clear().envs(&user.env);
    command.env("DSH_BIN", binary()).env("LD_PRELOAD", witness);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(fs::File::create(&progress).unwrap());
    let mut child = command.spawn().unwrap();
    let shown = || fs::read_to_string(&progress).unwrap();
    until("the question", || shown().contains("Allow it?") || child.try_wait().unwrap().is_some());
    assert!(shown().starts_with("[greet]\n"), "{}", shown());

    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    // Of the standard signals, only the two with which Rust reports a stack overflow.
    assert_eq!(u64::from_str_radix(caught.trim(), 16).unwrap() & 0x7fff_ffff & !(1 << 6 | 1 << 10), 0);

    child.stdin.take().unwrap().write_all(b"y\n").unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), &ended.stdout[..]), (Some(0), &b"All done.\n"[..]), "{}", shown());
    assert_eq!(user.results()[..2], ["Hello, you!", "3"]);
    assert!(user.work.join("made.txt").exists());

    let starts = fs::read_to_string(starts).unwrap();
    assert_eq!(starts.matches(&format!("{} ", example.display())).count(), 1, "{starts}");
    for flag in ["--list-bundled", "--describe-library", "--run-library"] {
        assert_has(&starts, &[&format!("{} {flag}\n", binary().display())]);
    }
}
