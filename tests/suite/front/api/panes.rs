//! The routes of the side panes, and the code of slots.

use std::fs;
use std::os::unix::fs::symlink;

use dsh_tests::{Dsh, KEY, Model, Reply, assert_has, until};
use serde_json::{Value, json};

use super::{Web, column, obedient};
use crate::points::script_row;

fn slot_id(web: &Web, name: &str) -> Option<u64> {
    let slots = web.get("state")["slots"].take();
    slots.as_array().unwrap().iter().find(|slot| slot["name"] == name).and_then(|slot| slot["id"].as_u64())
}

#[test]
fn each_route_needs_the_token_and_the_pages_origin_and_refuses_unknown_fields() {
    let dsh = obedient();
    let web = Web::start(&dsh, &[]);
    let id = web.create();
    let routes =
        ["GET changes", "GET diff", "GET folder", "GET file", "GET jobs", "POST revert", "POST stop"];
    for (method, route) in routes.map(|line| line.split_once(' ').unwrap()) {
        for place in [String::new(), "folder/".to_owned(), format!("sessions/{id}/")] {
            let line = format!("{method} /api/{place}x/panes/{route}?cwd=.");
            web.raw(&line, &[("authorization", "")], b"").fails(401);
            web.raw(&line, &[("origin", "http://other.test")], b"").fails(403);
        }
        let line = format!("{method} sessions/{id}/x/panes/{route}?walrus=1");
        assert_has(&web.send(&line, json!({ "walrus": 1 })).fails(422), &["invalid", "walrus"]);
    }
    web.send(&format!("GET sessions/{id}/x/panes/revert"), Value::Null).fails(404);
    web.send("GET sessions/nobody/x/panes/folder", Value::Null).fails(404);
    assert_has(&web.send("GET folder/x/panes/folder", Value::Null).fails(422), &["cwd"]);
}

#[test]
fn hidden_files_are_neither_listed_nor_read_by_any_way_to_them() {
    let dsh = obedient();
    dsh.configure("[plugins.sandbox.config]\nhidden = ['**/vault', '**/*.secret']\n");
    for name in ["vault/key", "src/a.secret"] {
        dsh.file(name, "walrus");
    }
    dsh.file("src/main.rs", "fn main() {}");
    symlink("vault", dsh.work.join("to-folder")).unwrap();
    symlink("vault/key", dsh.work.join("to-file")).unwrap();
    symlink("src", dsh.work.join("to-src")).unwrap();
    let web = Web::start(&dsh, &["--set", "web.idle_seconds=0"]);
    let id = web.create();
    web.run(&id, "> hello");
    let start = web.export(&id).into_iter().find(|event| event["type"] == "subagent.start").unwrap();
    let subagent = start["data"]["session"].as_str().unwrap();

    let places = [
        (format!("sessions/{id}"), ""),
        (format!("sessions/{subagent}"), ""),
        ("folder".to_owned(), "&cwd=."),
    ];
    for (place, more) in places {
        web.state_when(|state| state["open"] == json!({}));
        let address = |route: &str, path: &str| format!("{place}/x/panes/{route}?path={path}{more}");
        let names = |path: &str| column(&web.get(&address("folder", path))["entries"], "name");
        assert_eq!(names("."), ["src", "to-src"], "{place}");
        assert_eq!(names("to-src"), ["main.rs"]);
        assert_eq!(
            web.get(&address("file", "src/main.rs")),
            json!({ "kind": "text", "text": "fn main() {}" })
        );

        let home = dsh.home.to_str().unwrap();
        let files =
            ["vault/key", "src/a.secret", "to-file", "to-folder/key", "src/../vault/key", "to-src/a.secret"];
        let hidden_files = files.map(|path| address("file", path));
        let hidden_folders = ["vault", "to-folder", "src/../vault"].map(|path| address("folder", path));
        let config = address("file", &format!("{home}/config.toml"));
        for address in hidden_files.iter().chain(&hidden_folders).chain([&config]) {
            assert_has(&web.send(&format!("GET {address}"), Value::Null).fails(422), &["denied"]);
        }
    }

    // It is the session's own permissions that count, also after it was closed as idle.
    web.ok(&format!("PATCH sessions/{id}"), json!({ "permissions": "full-access" }));
    web.run(&id, "$ echo seal >> vault/key; echo seal > shown");
    web.state_when(|state| state["open"] == json!({}));
    assert_eq!(web.get(&format!("sessions/{id}/x/panes/file?path=to-file"))["text"], "walrusseal\n");
    web.ok(&format!("PATCH sessions/{id}"), json!({ "permissions": "read-only" }));
    assert_eq!(column(&web.get(&format!("sessions/{id}/x/panes/changes"))["files"], "path"), ["shown"]);
    web.send(&format!("GET sessions/{id}/x/panes/diff?path=vault/key"), Value::Null).fails(404);
    let revert = web.send(&format!("POST sessions/{id}/x/panes/revert"), json!({ "path": "shown" }));
    assert_has(&revert.fails(422), &["read-only"]);
}

#[test]
fn large_folders_files_and_diffs_are_cut() {
    let dsh = obedient();
    for number in 0..2001 {
        dsh.file(format!("elsewhere/{number}"), "");
    }
    fs::write(dsh.work.join(".gitignore"), "elsewhere").unwrap();
    let web = Web::start(&dsh, &[]);
    let folder = web.get("folder/x/panes/folder?cwd=elsewhere");
    assert_eq!((folder["entries"].as_array().unwrap().len(), &folder["total"]), (2000, &json!(2001)));

    let id = web.create();
    web.run(&id, "$ yes $(seq -s水 300) | head -n 1000 > large");
    assert_eq!(web.get(&format!("sessions/{id}/x/panes/file?path=large")), json!({ "kind": "too_large" }));
    let diff = web.get(&format!("sessions/{id}/x/panes/diff?path=large&turn=1"));
    assert_eq!([&diff["cut"], &diff["file"]["added"]], [&json!(true), &json!(1000)]);
    assert!(diff["text"].as_str().unwrap().len() <= 1 << 20);
}

#[test]
fn a_jobs_output_has_no_secret_and_stays_unread_and_only_its_own_session_stops_it() {
    let job = json!({ "command": "cat note; sleep 600", "run_in_background": true });
    let read = Reply::call("job_output", json!({ "job_id": 1 }));
    let dsh = Dsh::new([Reply::call("bash", job), Reply::text("done"), read, Reply::text("done")]);
    dsh.file("note", format!("walrus {KEY}\n"));
    let web = Web::start(&dsh, &[]);
    let [id, other] = [web.create(), web.create()];
    web.run(&id, "start");
    let jobs = |session: &str| web.get(&format!("sessions/{session}/x/panes/jobs"))["jobs"].take();
    until("the output", || jobs(&id)[0]["output"] != "");
    assert_eq!(jobs(&id)[0]["output"], "walrus [secret 1 hidden by dsh]\n");
    web.run(&id, "read");
    assert_has(&dsh.requests().pop().unwrap().results().pop().unwrap(), &["walrus"]);

    assert_eq!(jobs(&other), json!([]));
    web.send(&format!("POST sessions/{other}/x/panes/stop"), json!({ "job": "job 1" })).fails(404);
    web.send(&format!("POST sessions/{other}/x/panes/stop"), json!({ "subagent": id })).fails(404);
    web.ok(&format!("POST sessions/{id}/x/panes/stop"), json!({ "job": "job 1" }));
    until("the job to end", || jobs(&id) == json!([]));
}

#[test]
fn a_background_subagent_is_known_by_its_call_and_stops_as_a_job() {
    let dsh = Dsh::with(Model::new(|request| match request.texts("user")[0].as_str() {
        "count" => Reply::bash("sleep 600"),
        _ if request.results().is_empty() => Reply::call(
            "subagent",
            json!({ "description": "seals", "prompt": "count", "run_in_background": true }),
        ),
        _ => Reply::text("done"),
    }));
    let web = Web::start(&dsh, &[]);
    let id = web.create();
    web.queue(&id, "start");
    let work = || web.get(&format!("sessions/{id}/x/panes/jobs"));
    until("the subagent", || work()["subagents"] != json!([]));
    let running = work();
    assert!(running["jobs"][0]["call"].is_u64());
    assert_eq!(running["jobs"][0]["call"], running["subagents"][0]["call"]);
    web.ok(&format!("POST sessions/{id}/x/panes/stop"), json!({ "job": "subagent 1" }));
    until("its end", || work() == json!({ "jobs": [], "subagents": [] }));
}

#[test]
fn a_slot_is_served_only_while_it_is_there_for_all_and_never_under_an_earlier_id() {
    let dsh = obedient();
    let source = "host.slot('mine', { kind: 'pane', script: 'one', modules: { 'b.js': 'two' } });
        host.add('http.slot', 'scoped', { kind: 'theme' }, { source: () => ({ style: 'three' }) }, { scope: 's' });";
    dsh.configure(&script_row("demo", source));
    let web = Web::start(&dsh, &[]);
    until("the slot", || slot_id(&web, "mine").is_some());
    let id = slot_id(&web, "mine").unwrap();
    let code = |web: &Web, file: &str| {
        web.raw(&format!("GET /slot-code/{id}/{file}"), &[("authorization", "")], b"")
    };
    assert_eq!(["script.js", "b.js"].map(|file| code(&web, file).text()), ["one", "two"]);
    code(&web, "c.js").fails(404);
    web.raw(&format!("GET /slot-code/{id}/script.js"), &[("origin", "http://other.test")], b"").fails(403);
    assert_eq!(slot_id(&web, "scoped"), None);
    assert_eq!(web.raw("GET /slot-themes/scoped", &[], b"").text(), "");

    code(&Web::start(&dsh, &[]), "script.js").fails(404);
    web.post("plugins/demo/disable");
    code(&web, "script.js").fails(404);
}

#[test]
fn a_malformed_slot_and_one_that_a_sandboxed_row_was_not_granted_fail_their_rows() {
    let dsh = obedient();
    let pane = "host.slot('mine', { kind: 'pane', script: 'code' })";
    let rows = [
        script_row("confined", pane) + "isolation = 'sandbox'\ngrants.points = ['http.route']\n",
        script_row("unknown", "host.slot('a', { kind: 'banner', script: 'code' })"),
        script_row("toolless", "host.slot('b', { kind: 'card', script: 'code' })"),
    ];
    dsh.configure(&rows.concat());
    let web = Web::start(&dsh, &[]);
    let rows = web.get("plugins")["rows"].take();
    for (row, reason) in
        [("confined", "entry to `http.slot`"), ("unknown", "kind is one of"), ("toolless", "`tools`")]
    {
        let row = rows.as_array().unwrap().iter().find(|found| found["id"] == row).unwrap();
        assert_eq!(row["state"], "failed");
        assert_has(&row.to_string(), &[reason]);
    }
    assert_eq!(slot_id(&web, "mine"), None);
}
