//! Rows, their settings, and what they add to the server.

use dsh_tests::{KEY, assert_has};
use serde_json::{Value, json};

use super::{Web, column, obedient, pages, said};

#[test]
fn routes_and_panels_come_and_go_with_their_plugin() {
    let dsh = obedient();
    dsh.configure(&format!("{}\n[plugins.web-evals]\nenabled = false\n", pages()));
    let web = Web::start(&dsh, &[]);
    let script = || web.raw("GET /panel-scripts/clock", &[], b"");
    let panel = web.state_when(|state| state["panels"][0]["title"] == "Clock")["panels"][0].take();
    assert!(web.get("x/clock").is_u64() && script().text().contains("function mount"));
    let echoed =
        json!({ "method": "PUT", "path": "a/b c", "query": { "q": "水" }, "headers": {}, "body": "[1]" });
    assert_eq!(web.ok("PUT x/echo/a/b%20c?q=%E6%B0%B4", json!([1])), echoed);
    assert_eq!(web.get("x/echo/")["path"], "");
    let own = web.send("GET x/echo?status=418&type=text/plain", Value::Null);
    assert_eq!((own.status, &*own.headers["content-type"]), (418, "text/plain"));
    assert_has(&web.send("GET x/echo?status=tea", Value::Null).fails(422), &["invalid digit"]);

    web.post("plugins/pages/disable");
    web.state_when(|state| state["panels"] == json!([]));
    web.send("GET x/clock", Value::Null).fails(404);
    script().fails(404);
    web.post("plugins/pages/enable");
    web.post("plugins/pages/restart");
    assert_ne!(web.state_when(|state| state["panels"][0].is_object())["panels"][0]["id"], panel["id"]);
    assert!(web.get("x/clock").is_u64());

    web.send("POST plugins/walrus/enable", Value::Null).fails(404);
    web.send("POST plugins/pages/tickle", Value::Null).fails(400);
    for row in ["web", "run"] {
        assert_has(&web.send(&format!("POST plugins/{row}/disable"), Value::Null).fails(422), &["a command"]);
    }
}

#[test]
fn a_session_goes_on_with_another_loop_and_store_and_secrets_stay_masked() {
    let mut dsh = obedient();
    dsh.set("DSH_WEB_TOKEN", "walrus-0123456789abcdef");
    let web = Web::start(&dsh, &[]);
    let id = web.create();
    let mut stream = web.follow(&id);
    web.run(&id, "one");
    dsh.configure(
        "plugins.loop.use = 'loop-reflect'\nplugins.sessions.use = 'session-sqlite'\n\
         plugins.openai.config.api_key = 'hunter2'\nhost.successor_wait_ms = 2000",
    );
    web.post("reload");
    web.run(&id, "two");
    web.post("plugins/agents/restart");
    web.run(&id, "three");
    let events = stream.turns(3);
    assert_eq!(events, web.export(&id));
    assert_has(&said(&events).join("|"), &["one|two|", "check your work", "|three|"]);
    assert!(dsh.home.join("sessions/sessions.db").exists());

    let (config, plugins) = (web.get("config"), web.get("plugins"));
    assert_has(&config["plugins"]["loop"]["use"].to_string(), &["loop-reflect", "config.toml:1"]);
    assert_eq!(config["plugins"]["deepseek"]["config"]["api_key"]["origin"], "$DEEPSEEK_API_KEY");
    assert!(column(&plugins["rows"], "id").contains(&json!("loop")));
    let shown = json!([config, plugins, web.get("setup"), web.get("options")]).to_string();
    for secret in [KEY, "hunter2", &web.token] {
        assert!(!shown.contains(secret), "{secret} is shown");
    }

    web.post("plugins/sessions/disable");
    web.send("GET sessions", Value::Null).fails(503);
    web.post("plugins/sessions/enable");
    assert_eq!(web.run(&id, "four")["outcome"], "done");
    dsh.configure("plugins.loop.use =");
    assert_has(&web.send("POST reload", Value::Null).fails(422), &["config.toml:1"]);
}
