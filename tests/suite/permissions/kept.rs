//! A sandbox lasts from one command to the next, while its limits do.

use dsh_tests::{Dsh, Machine, Model, Remote, Reply, Session, assert_has, until};
use serde_json::json;

use super::{calling, content, decisions, prepare, results, user, with_own_home};

dsh_tests::on_both_back_ends!(
    a_command_stops_an_earlier_ones_server,
    new_limits_hold_from_the_next_command,
    a_change_on_disk_holds_from_the_next_command,
    commands_that_overlap_end_apart,
    a_sandbox_that_a_command_has_broken_is_replaced,
    idle_sandboxes_do_not_pile_up,
    an_approval_can_grant_one_folder,
);

/// A dsh whose model runs each user message as a command, and answers with its result.
fn shell() -> Dsh {
    Dsh::with(Model::new(|request| match request.messages().last().unwrap() {
        last if last["role"] == "user" => Reply::bash(last["content"].as_str().unwrap()),
        _ => Reply::text(&format!("={}", request.results().last().unwrap())),
    }))
}

fn run(session: &Session, command: &str) -> String {
    session.run(command)["answer"].as_str().unwrap()[1..].trim().to_owned()
}

fn a_command_stops_an_earlier_ones_server(backend: &str) {
    let dsh = shell();
    let remote = Remote::start(&dsh, &["--set", backend]);
    let [session, other] = [(); 2].map(|()| Session::create(&remote, json!({})));
    let server = run(&session, "sleep 600 > log & echo $!");
    if Machine::current() != Machine::OldKernel {
        assert_has(
            &run(&other, &format!("grep -q sleep /proc/{server}/comm && kill {server}")),
            &["[exit code"],
        );
    }
    let stop = format!("kill {server} && while kill -0 {server} 2>/dev/null; do sleep 0.01; done");
    assert_eq!(run(&session, &format!("{stop} && echo stopped")), "stopped");
}

fn new_limits_hold_from_the_next_command(backend: &str) {
    let dsh = shell();
    dsh.file("../side dish/file", "");
    let remote = Remote::start(&dsh, &["--set", backend]);
    let [session, other] = [(); 2].map(|()| Session::create(&remote, json!({})));
    let reach = |session: &Session| {
        run(session, "for at in . '../side dish'; do true 2>/dev/null > \"$at/a\"; echo -n $?; done")
    };
    run(&session, "sleep 600 &");
    assert_eq!(reach(&session), "01");
    assert_has(&session.slash("/add-dir ../absent").unwrap_err(), &["there is no folder"]);
    assert_has(&session.slash("/add-dir ../home").unwrap_err(), &["cannot be made writable"]);
    session.slash("/add-dir '../side dish'").unwrap();
    assert_eq!([reach(&session), reach(&other)], ["00", "01"]);
    assert_has(&dsh.requests().iter().rev().nth(2).unwrap().texts("system")[0], &["side dish"]);
    session.slash("/permissions read-only").unwrap();
    assert_eq!(reach(&session), "11");
    assert_has(&run(&session, "kill -0 99999"), &["commands cannot reach those"]);
}

fn a_change_on_disk_holds_from_the_next_command(backend: &str) {
    let dsh = with_own_home(shell());
    prepare(
        &dsh,
        "mkdir -p ~/.config/other ../one ../two; ln -s one ../added; echo 4242 | tee ../token plain",
    );
    let added = dsh.work.with_file_name("added");
    let remote = Remote::start(&dsh, &["--set", backend, "--add-dir", added.to_str().unwrap()]);
    let session = Session::create(&remote, json!({}));
    let after = |change: &str, command: &str| {
        // From the second command on, the limits are those that have been kept.
        for _ in 0..3 {
            assert_eq!(run(&session, "echo ready"), "ready");
        }
        prepare(&dsh, change);
        run(&session, &format!("({command}) >/dev/null 2>&1 && echo allowed || echo refused"))
    };
    for (change, command, expected) in [
        ("true", "grep 4242 ../token && grep 4242 plain && touch ../one/a", "allowed"),
        ("echo 4242 > ~/.netrc", "grep 4242 ~/.netrc", "refused"),
        ("mkdir ~/.config/gh; echo 4242 > ~/.config/gh/hosts.yml", "grep 4242 ~/.config/gh/*", "refused"),
        ("ln -s ../../../token ~/.config/gh/linked", "grep 4242 ../token", "refused"),
        ("rm ~/.config/gh/linked", "grep 4242 ../token", "allowed"),
        ("echo 4242 > ~/new", "grep 4242 ~/new", "allowed"),
        ("ln -sfn two ../added", "touch ../one/b", "refused"),
        ("true", "touch ../two/a", "allowed"),
        ("ln ~/.netrc copy", "grep 4242 copy", "refused"),
    ] {
        assert_eq!(after(change, command), expected, "{change}; {command}");
    }
}

fn commands_that_overlap_end_apart(backend: &str) {
    let job = |name: &str| {
        let command = format!("setsid sleep 600 & echo $! > {name}.new; mv {name}.new {name}; wait");
        Reply::call("bash", json!({ "command": command, "run_in_background": true }))
    };
    let kill = |id: u32| Reply::call("job_kill", json!({ "job_id": id }));
    let look = || Reply::bash("for job in a b c; do kill -0 $(cat $job) 2>/dev/null; echo -n $?; done");
    let dsh = calling([
        job("a"),
        job("b"),
        job("c"),
        Reply::bash("until [ -e a -a -e b -a -e c ]; do sleep 0.01; done"),
        kill(2),
        look(),
        kill(1),
        look(),
    ]);
    let [.., without_second, _, without_first] = results::<8>(&dsh, &[backend]);
    assert_eq!([without_second, without_first], ["010", "110"]);
}

fn a_sandbox_that_a_command_has_broken_is_replaced(backend: &str) {
    // Once its parent sleeps, that has reported the command's start.
    let command = "setsid sleep 600 & until grep -q 'S (sleeping)' /proc/$PPID/status; do :; done; kill -KILL $PPID; wait";
    let dsh = calling([command, "echo fine"].map(Reply::bash));
    assert_eq!(results(&dsh, &[backend]), ["[killed by signal 9 (KILL)]", "fine\n"]);
}

fn idle_sandboxes_do_not_pile_up(backend: &str) {
    let dsh = shell();
    let remote = Remote::start(&dsh, &["--set", backend]);
    for _ in 0..8 {
        assert_eq!(run(&Session::create(&remote, json!({})), "echo up"), "up");
    }
    let children = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", remote.pid())).unwrap();
        let lists =
            threads.flat_map(|thread| std::fs::read_to_string(thread.unwrap().path().join("children")));
        lists.map(|list| list.split_whitespace().count()).sum::<usize>()
    };
    until("the oldest to go", || children() == 4);
}

fn an_approval_can_grant_one_folder(backend: &str) {
    let granting = |folder: &str| json!({ "command": format!("touch {folder}/a ../out"), "grant": folder, "escalate": "why" });
    let dsh = calling([
        Reply::bash("touch ../side/a"),
        Reply::call("bash", granting("../side")),
        Reply::call("bash", granting("../side")),
        Reply::call("bash", granting("../home")),
    ]);
    dsh.file("../side/file", "");
    dsh.configure(&user(&["once"]));
    let [refused, .., own] = results::<4>(&dsh, &[backend]);
    let side = dsh.work.with_file_name("side");
    assert_has(&refused, &["`sandbox.writable`", &format!("`grant` set to {},", side.display())]);
    assert_has(&own, &["cannot be made writable"]);
    assert_eq!(["../side/a", "../out"].map(|path| content(&dsh, path).is_some()), [true, false]);
    assert_eq!(decisions(&dsh), ["user true"]);
}

#[test]
fn a_new_policy_holds_from_the_next_command_and_is_in_the_next_prompt() {
    let dsh = shell();
    let remote = Remote::start(&dsh, &["--approval", "auto"]);
    let session = Session::create(&remote, json!({}));
    let prompt = || dsh.requests().last().unwrap().texts("system").concat();
    assert_eq!([run(&session, "echo 1"), run(&session, "echo 2")], ["1", "2"]);
    assert_has(&prompt(), &["change only the working folder", "repeat that call"]);
    session.slash("/permissions approval always").unwrap();
    assert_has(&run(&session, "echo 3"), &["nobody is there to ask"]);
    assert_has(&prompt(), &["Nobody can approve"]);
    session.slash("/permissions read-only").unwrap();
    assert_has(&run(&session, "touch file"), &["read-only"]);
    assert_has(&prompt(), &["change none"]);
}

#[test]
fn commands_start_no_other_tool() {
    let dsh = shell();
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    assert_eq!(remote.row("tool-bash")["state"], "idle");
    assert_eq!(run(&session, "echo 1"), "1");
    for row in ["tool-shell", "tool-fs", "tool-search"] {
        assert_eq!(remote.row(row)["state"], "idle", "{row}");
    }
}

#[test]
fn a_forbidden_command_gets_no_grant_and_a_new_file_means_its_folder() {
    let granting =
        |command: &str, path: &str| Reply::call("bash", json!({ "command": command, "grant": path }));
    let dsh = calling([granting("rm ../new/a", "../new"), granting("touch ../side/a.txt", "../side/a.txt")]);
    dsh.file("../side/file", "");
    dsh.configure(&user(&["once"]));
    results::<2>(&dsh, &["approval.deny=['rm']"]);
    assert!(!dsh.work.with_file_name("new").exists() && content(&dsh, "../side/a.txt").is_some());
    let [question] = &dsh.asked()[..] else { panic!("{:?}", dsh.asked()) };
    assert_has(&question.to_string(), &["touch ../side/a.txt"]);
}

#[test]
fn the_prompt_says_whether_anybody_can_approve() {
    for (config, flags, expected) in [
        (String::new(), &[][..], "Nobody can approve"),
        (user(&[]), &[], "repeat that call with `grant`"),
        (user(&[]), &["--approval", "never"], "Nobody can approve"),
        (user(&[]), &["--plan"], "for now change none"),
    ] {
        let dsh = calling([]);
        dsh.configure(&config);
        dsh.run(flags).ok();
        assert_has(&dsh.requests()[0].texts("system")[0], &[expected]);
    }
}

#[test]
fn a_command_asks_no_other_plugin_while_nothing_changes() {
    let dsh = shell();
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    assert_eq!(run(&session, "echo 1"), "1");
    let context = json!({ "session": session.id, "turn": 1 });
    let call = json!({ "service": "processes", "method": "run", "payload": { "program": "true" }, "context": context });
    let calls_made = || remote.inspect()["calls_made"].as_u64().unwrap();
    // What plugins still do after the turn's end is counted too.
    until("no calls but the command and the inspection", || {
        let before = calls_made();
        remote.end(remote.request(call.clone())).unwrap();
        calls_made() - before == 2
    });
}
