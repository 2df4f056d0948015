//! Sessions, their settings, and slash commands.

use dsh_tests::assert_has;
use serde_json::{Value, json};

use super::{Web, column, obedient, said};

#[test]
fn each_store_lists_renames_searches_forks_exports_and_deletes() {
    for store in ["session-jsonl", "session-memory", "session-sqlite"] {
        let dsh = obedient();
        dsh.configure(&format!("plugins.sessions.use = '{store}'"));
        let web = Web::start(&dsh, &[]);
        let titles = || column(&web.get("sessions"), "title");
        let id = web.create();
        web.run(&id, "the 海象");
        assert_eq!(titles(), ["the 海象"]);
        web.ok(&format!("PATCH sessions/{id}"), json!({ "title": " A long\nname " }));
        web.run(&id, "the seal");
        assert_eq!(titles(), ["A long name"], "{store}");
        web.post(&format!("sessions/{id}/close"));
        web.ok("POST commands/rename", json!({ "session": id, "args": "短" }));
        web.send(&format!("PATCH sessions/{id}"), json!({ "title": " " })).fails(422);
        assert_eq!(titles(), ["短"], "{store}");
        assert_eq!(column(&web.get("search?text=%E6%B5%B7%E8%B1%A1&limit=1"), "session"), [id.as_str()]);

        let fork = web.ok(&format!("POST sessions/{id}/fork"), json!({ "turn": 1 }));
        let copy = fork["id"].as_str().unwrap();
        web.run(copy, "the orca");
        assert_eq!(said(&web.export(copy)), ["the 海象", "the orca"]);
        assert_eq!(said(&web.export(&id)), ["the 海象", "the seal"]);
        let beyond = web.send(&format!("POST sessions/{id}/fork"), json!({ "turn": 3 }));
        assert_has(&beyond.fails(422), &["no turn 3"]);

        web.ok(&format!("DELETE sessions/{id}"), Value::Null);
        assert_eq!(titles(), ["the 海象"]);
        for gone in [&id, "..%2Fconfig"] {
            let routes = ["GET ", "DELETE ", "POST /resume", "POST /fork", "GET /export", "GET /events"];
            for route in routes.into_iter().chain(["GET /requests/1"]) {
                web.send(&route.replace(' ', &format!(" sessions/{gone}")), Value::Null).fails(404);
            }
            web.send(&format!("PATCH sessions/{gone}"), json!({})).fails(404);
            web.send(&format!("POST sessions/{gone}/messages"), json!({ "text": "a" })).fails(404);
        }
    }
}

#[test]
fn settings_and_commands_change_one_session() {
    let dsh = obedient();
    dsh.file("inner/file", "");
    let web = Web::start(&dsh, &[]);
    let options = web.get("options");
    assert_eq!((&options["cwd"], &options["settings"]["route"]), (&json!(dsh.work), &json!("deepseek")));
    assert!(column(&options["modes"], "name").contains(&json!("minimal")));
    assert!(column(&options["permissions"], "name").contains(&json!("read-only")));
    for name in ["mode", "permissions", "route"] {
        let refused = web.send("POST sessions", json!({ "settings": { name: "walrus" } }));
        assert_has(&refused.fails(422), &["walrus"]);
    }
    assert_has(&web.send("POST sessions", json!({ "cwd": "absent" })).fails(422), &["not a folder"]);
    assert_eq!(web.get("sessions"), json!([]));

    let settings = json!({ "mode": "standard", "loop": "loop-default", "plan": false, "route": "openai", "model": "m", "permissions": "read-only" });
    let session = web.ok("POST sessions", json!({ "cwd": "inner", "settings": settings }));
    assert_eq!((&session["settings"], &session["cwd"]), (&settings, &json!(dsh.work.join("inner"))));
    let id = session["id"].as_str().unwrap();
    web.run(id, "$ touch made");
    assert!(!dsh.work.join("inner/made").exists() && dsh.requests()[0].body["model"] == "m");
    let changed = web.ok(&format!("PATCH sessions/{id}"), json!({ "plan": true, "model": "n" }));
    let now = ["plan", "route", "model"].map(|name| changed["settings"][name].clone());
    assert_eq!((json!(now), &changed["size"]["counted"]), (json!([true, "openai", "n"]), &json!(true)));
    assert_eq!(web.get(&format!("sessions/{id}")), changed);
    assert_eq!(web.post("sessions")["settings"], options["settings"]);

    let names = json!(column(&web.get(&format!("commands?session={id}")), "name")).to_string();
    assert_has(&names, &["\"rewind\"", "\"rename\"", "\"compact\""]);
    assert!(column(&web.get("commands/mode?args=m"), "value").contains(&json!("minimal")));
    assert_eq!(web.get("commands/rename"), json!([]));
    web.send("POST commands/walrus", json!({})).fails(404);
    web.send("POST commands/rename", json!({ "args": "no session" })).fails(422);
    let effect = web.ok("POST commands/rewind", json!({ "session": id, "args": "1" }));
    assert_eq!(effect["draft"], "$ touch made");
}

#[test]
fn a_request_is_shown_byte_for_byte_as_the_model_got_it() {
    let dsh = obedient();
    let web = Web::start(&dsh, &[]);
    let id = web.create();
    for text in [&"the \"海象\"\n".repeat(200), "$ echo hi", "the seal"] {
        web.run(&id, text);
    }
    web.ok("POST commands/compact", json!({ "session": id }));
    web.run(&id, "after");
    web.ok(&format!("PATCH sessions/{id}"), json!({ "route": "openai", "model": "m", "mode": "minimal" }));
    web.run(&id, "elsewhere");
    web.post(&format!("sessions/{id}/close"));

    let mut events = web.export(&id);
    assert_has(&json!(events).to_string(), &["\"side.request\"", "\"context.summary\""]);
    events.retain(|event| event["type"].as_str().unwrap().ends_with(".request"));
    assert_eq!(events.len(), dsh.requests().len());
    let path = |event: &Value| format!("sessions/{id}/requests/{}", event["seq"]);
    for (event, request) in events.iter().zip(dsh.requests()) {
        assert_eq!(web.get(&path(event)), json!({ "exact": true, "body": request.text }));
    }
    for seq in [0, 9999] {
        web.send(&format!("GET sessions/{id}/requests/{seq}"), Value::Null).fails(404);
    }
    web.post("plugins/openai/disable");
    let rough = web.get(&path(events.last().unwrap()));
    assert!(rough["exact"] == false && rough["body"].as_str().unwrap().contains("elsewhere"), "{rough}");
}
