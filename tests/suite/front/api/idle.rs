//! Idle sessions are closed, and come back as they were.

use std::fs;
use std::sync::{Arc, Barrier};

use dsh_tests::{Dsh, Model, Reply, assert_has, until};
use serde_json::{Value, json};

use super::{GATED, Web, obedient, said};

/// Closes each session as soon as it is idle.
const AT_ONCE: [&str; 2] = ["--set", "web.idle_seconds=0"];

/// The model makes the call that the last message spells as `TOOL {arguments}`, and answers all else.
fn calling(on_other: impl Fn(&str) + Send + Sync + 'static) -> Dsh {
    Dsh::with(Model::new(move |request| {
        let text = request.texts("user").pop().unwrap();
        let is_asked = request.messages().last().unwrap()["role"] == "user";
        match text.split_once(' ') {
            Some((tool, arguments)) if is_asked && arguments.starts_with('{') => {
                Reply::call(tool, serde_json::from_str(arguments).unwrap())
            }
            _ => {
                on_other(&text);
                Reply::text("done")
            }
        }
    }))
}

fn call(dsh: &Dsh, web: &Web, session: &str, tool: &str, arguments: Value) -> String {
    assert_eq!(web.run(session, &format!("{tool} {arguments}"))["outcome"], "done");
    let mut requests = dsh.requests();
    requests.retain(|request| !request.results().is_empty());
    requests.pop().unwrap().results().pop().unwrap()
}

fn open_sessions(web: &Web) -> Vec<String> {
    web.get("state")["open"].as_object().unwrap().keys().cloned().collect()
}

/// The state is told a moment after it changes, so the session's lock says more.
fn is_open(dsh: &Dsh, session: &str) -> bool {
    dsh.home.join(format!("sessions/{session}.lock")).exists()
}

#[track_caller]
fn until_closed(dsh: &Dsh, session: &str) {
    until("the session to close", || !is_open(dsh, session));
}

/// Lets a later session be closed as idle, which shows that this one has been passed over.
#[track_caller]
fn assert_stays_open(dsh: &Dsh, web: &Web, session: &str) {
    until_closed(dsh, &web.create());
    assert!(is_open(dsh, session));
}

#[test]
#[cfg(target_os = "linux")]
fn only_the_most_recently_used_stay_open_and_descriptors_do_not_grow() {
    let dsh = obedient();
    let web = Web::start(&dsh, &["--set", "web.max_idle_sessions=2"]);
    let descriptors = || fs::read_dir(format!("/proc/{}/fd", web.running.pid())).unwrap().count();
    let converse = |count: usize| {
        let sessions: Vec<_> = (0..count).map(|_| web.create()).collect();
        for session in &sessions {
            assert_eq!(web.run(session, "first")["outcome"], "done");
        }
        web.state_when(|state| state["open"].as_object().unwrap().keys().eq(&sessions[count - 2..]));
        sessions
    };
    let early = converse(3);
    let baseline = descriptors();
    converse(20);
    until("the descriptors to be given back", || descriptors() <= baseline + 2);

    web.run(&early[0], "second");
    assert_eq!(dsh.requests().last().unwrap().texts("user"), ["first", "second"]);
    web.state_when(|state| state["open"].get(&early[0]).is_some());
    until("the bound", || open_sessions(&web).len() == 2);
}

#[test]
fn settings_permissions_and_the_shells_state_come_back() {
    let dsh = obedient();
    let web = Web::start(&dsh, &AT_ONCE);
    let settings = json!({ "mode": "minimal", "permissions": "full-access", "model": "other" });
    let created = web.ok("POST sessions", json!({ "settings": settings }));
    let session = created["id"].as_str().unwrap();
    web.run(session, "$ export KEPT=walrus");
    until_closed(&dsh, session);
    assert_eq!(web.get(&format!("sessions/{session}"))["settings"], created["settings"]);
    until_closed(&dsh, session);
    web.run(session, "$ echo $KEPT > ../outside");
    assert_eq!(fs::read_to_string(dsh.work.join("../outside")).unwrap(), "walrus\n");

    web.post(&format!("sessions/{session}/close"));
    assert_eq!(web.get(&format!("sessions/{session}"))["open"], false);
}

#[test]
fn a_skill_of_the_sessions_own_folder_is_there_at_once() {
    let dsh = obedient();
    dsh.file("other/.dsh/skills/wave/SKILL.md", "---\nname: wave\ndescription: Waves\n---\nWave.");
    let web = Web::start(&dsh, &["--set", "web.max_idle_sessions=1"]);
    let session = web.ok("POST sessions", json!({ "cwd": "other" }))["id"].as_str().unwrap().to_owned();
    until("the command", || web.get(&format!("commands?session={session}")).to_string().contains("wave"));
    web.create();
    until_closed(&dsh, &session);
    web.ok("POST commands/wave", json!({ "session": session }));
}

#[test]
fn a_turn_a_queue_a_question_and_a_stream_keep_it_open() {
    let dsh = obedient();
    let web = Web::start(&dsh, &AT_ONCE);
    let session = web.create();
    web.queue(&session, GATED);
    web.queue(&session, "! touch asked");
    until("the command", || dsh.work.join("began").exists());
    assert_stays_open(&dsh, &web, &session);
    dsh.file("go", "");
    let question = web.state_when(|state| state["questions"][0].is_object())["questions"][0]["id"].take();
    assert_stays_open(&dsh, &web, &session);
    web.ok(&format!("POST questions/{question}"), json!({ "chosen": ["once"] }));
    until_closed(&dsh, &session);
    assert!(dsh.work.join("asked").exists());

    let mut stream = web.follow(&session);
    stream.turns(2);
    web.run(&session, "again");
    assert_eq!(said(&stream.turns(1)), ["again"]);
    assert_stays_open(&dsh, &web, &session);
    drop(stream);
    until_closed(&dsh, &session);
}

#[test]
fn a_job_keeps_it_open_and_its_output_outlasts_the_close() {
    let dsh = calling(|_| ());
    let web = Web::start(&dsh, &AT_ONCE);
    let session = web.create();
    let job =
        json!({ "command": "until test -e go; do sleep 0.02; done; echo walrus", "run_in_background": true });
    call(&dsh, &web, &session, "bash", job);
    assert_stays_open(&dsh, &web, &session);
    dsh.file("go", "");
    until_closed(&dsh, &session);
    assert_has(&call(&dsh, &web, &session, "job_output", json!({ "job_id": 1 })), &["walrus", "exit code 0"]);
    assert_has(&dsh.requests().last().unwrap().text, &["Background job 1 has ended"]);
}

#[test]
fn a_background_subagent_keeps_it_open_and_its_report_outlasts_the_close() {
    let gate = Arc::new(Barrier::new(2));
    let held = Arc::clone(&gate);
    let dsh = calling(move |text| {
        if text == "count" {
            held.wait();
        }
    });
    let web = Web::start(&dsh, &AT_ONCE);
    let session = web.create();
    let task = json!({ "description": "seals", "prompt": "count", "run_in_background": true });
    call(&dsh, &web, &session, "subagent", task);
    assert_stays_open(&dsh, &web, &session);
    gate.wait();
    until_closed(&dsh, &session);
    assert_has(&dsh.requests().last().unwrap().text, &["Subagent 1 (seals) has ended"]);
    assert_eq!(call(&dsh, &web, &session, "subagent_control", json!({ "action": "list" })), "1 [done] seals");
}

#[test]
fn a_schedule_keeps_it_open() {
    let dsh = calling(|_| ());
    dsh.configure("plugins.schedule.enabled = true");
    let web = Web::start(&dsh, &AT_ONCE);
    let session = web.create();
    call(&dsh, &web, &session, "schedule_create", json!({ "prompt": "later", "after_seconds": 9000 }));
    assert_stays_open(&dsh, &web, &session);
    call(&dsh, &web, &session, "schedule_delete", json!({ "id": 1 }));
    until_closed(&dsh, &session);
}

#[test]
fn another_process_can_take_it_and_a_stream_follows_what_that_adds() {
    let dsh = obedient();
    let web = Web::start(&dsh, &AT_ONCE);
    let session = web.create();
    web.run(&session, "here");
    until_closed(&dsh, &session);
    let mut stream = web.follow(&session);
    stream.turns(1);

    let mut other = dsh.start(&["--resume", &session]);
    other.write("elsewhere\n");
    assert_eq!(said(&stream.turns(1)), ["elsewhere"]);
    web.send(&format!("POST sessions/{session}/messages"), json!({ "text": "refused" })).fails(409);
    other.finish().ok();
    web.run(&session, "back");
    assert_eq!(dsh.requests().last().unwrap().texts("user"), ["here", "elsewhere", "back"]);
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_memory_of_large_sessions_is_given_back() {
    let dsh = calling(|_| {});
    let web = Web::start(&dsh, &AT_ONCE);
    let resident_kib = || {
        let status = fs::read_to_string(format!("/proc/{}/status", web.running.pid())).unwrap();
        let amount = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        amount.trim_end_matches("kB").trim().parse::<usize>().unwrap()
    };
    web.run(&web.create(), "small");
    let baseline = resident_kib();
    for _ in 0..3 {
        web.run(&web.create(), &"x".repeat(6 << 20));
        until("the memory to be given back", || resident_kib() < baseline + (10 << 10));
    }
}

#[test]
fn a_swap_away_from_the_memory_store_loses_no_idle_session() {
    let dsh = obedient();
    dsh.configure("plugins.sessions.use = 'session-memory'");
    let web = Web::start(&dsh, &AT_ONCE);
    let session = web.create();
    web.run(&session, "first");
    // Each new session waits for a sweep.
    for _ in 0..2 {
        web.run(&web.create(), "other");
    }
    dsh.configure("");
    web.post("reload");
    web.run(&session, "second");
    assert_eq!(dsh.requests().last().unwrap().texts("user"), ["first", "second"]);
    until_closed(&dsh, &session);
}
