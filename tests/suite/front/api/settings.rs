//! What is in force, and editing settings, MCP servers and saved rules.

use std::fs;

use dsh_tests::{Dsh, assert_has};
use serde_json::{Value, json};

use super::{Web, column, obedient};

const EDIT: &str = "POST x/settings/edit";

/// The body that sets a key of a row's config, such as `loop.max_steps`.
fn setting(scope: &str, key: &str, value: Option<&str>) -> Value {
    let mut path: Vec<_> = key.split('.').collect();
    path.insert(0, "plugins");
    path.insert(2, "config");
    json!({ "scope": scope, "path": path, "value": value })
}

fn config_of(dsh: &Dsh) -> String {
    fs::read_to_string(dsh.home.join("config.toml")).unwrap()
}

fn notice(web: &Web, kind: &str, part: &str) -> Value {
    let fits = |notice: &&Value| notice["kind"] == kind && notice.to_string().contains(part);
    let find = |state: &Value| state["notices"].as_array().unwrap().iter().find(fits).cloned();
    find(&web.state_when(|state| find(state).is_some())).unwrap()
}

#[test]
fn a_refused_edit_is_an_event_and_the_config_stays_the_one_in_force() {
    let dsh = obedient();
    let good = "plugins.loop.config.max_steps = 7\n";
    dsh.configure(good);
    let web = Web::start(&dsh, &[]);
    for (mistake, kind, reason) in [
        ("plugins.tools.use =", "rejected", "not valid TOML"),
        ("plugins.loop.config.max_stepz = 1", "rejected", "did you mean `max_steps`"),
        ("plugins.loop.use = 'loop-defualt'", "row_kept", "loop-defualt"),
    ] {
        dsh.configure(&format!("plugins.loop.config.max_steps = 8\n{mistake}"));
        assert_has(&notice(&web, kind, reason).to_string(), &["config.toml:2"]);
        assert_has(&web.send("POST reload", Value::Null).fails(422), &["config.toml:2", reason]);
        let row = &web.get("config")["plugins"]["loop"];
        assert_eq!(row["use"]["value"], "loop-default");
        assert_eq!(row["config"]["max_steps"]["value"], 7);
        assert_eq!(row["rejected"].is_string(), kind == "row_kept");
        dsh.configure(good);
        web.state_when(|state| state["notices"] == json!([]));
    }

    // Only the plugin can tell that this pattern is wrong, and the port is that of the running command.
    dsh.configure(
        "plugins.approval.config.deny = ['a | b']\nplugins.web.config.port = 1\nplugins.new.use = 'none'",
    );
    notice(&web, "row_kept", "approval");
    notice(&web, "row_failed", "config.toml:3");
    notice(&web, "warning", "next start");
    let rows = &web.get("config")["plugins"];
    assert_eq!(rows["approval"]["config"]["deny"], json!({ "value": [], "origin": "default" }));
    assert_eq!(rows["web"]["config"]["port"], Value::Null);
    assert!(rows["new"]["error"].is_string());

    dsh.configure(good);
    dsh.file(".env", "DSH_MODEL=other");
    notice(&web, "held", ".env");
    web.post("reload");
    web.state_when(|state| !column(&state["notices"], "kind").contains(&json!("held")));
}

#[test]
fn an_edit_is_checked_keeps_the_rest_of_the_file_and_is_in_force_when_answered() {
    let dsh = obedient();
    let original = "# Mine.\n[plugins.loop.config]\nmax_steps = 7 # few\n";
    dsh.configure(original);
    let web = Web::start(&dsh, &[]);
    for (key, value, reason) in [
        ("loop.max_steps", "many", "must be a whole number"),
        ("loop.max_stepz", "1", "did you mean"),
        ("approval.deny", "['a | b']", "does not start with that"),
        ("openai.api_key", "********", "masked"),
    ] {
        assert_has(&web.send(EDIT, setting("user", key, Some(value))).fails(422), &[reason]);
        assert_eq!(config_of(&dsh), original);
    }
    web.state_when(|state| state["notices"] == json!([]));
    let path = ["plugins", "loop", "config", "max_steps"];
    for malformed in [
        json!({ "scope": "user", "path": path }),
        json!({ "scope": "user", "path": path, "value": "1", "file": "a.toml" }),
        json!({ "scope": "elsewhere", "path": path, "value": "1" }),
        json!({ "scope": "user", "path": ["include"], "value": "[]" }),
    ] {
        assert_has(&web.send(EDIT, malformed).fails(422), &["invalid"]);
    }
    web.send("GET x/settings/edit", Value::Null).fails(404);

    let steps = || web.get("config")["plugins"]["loop"]["config"]["max_steps"].take();
    web.ok(EDIT, setting("user", "loop.max_steps", Some("9")));
    assert_eq!(config_of(&dsh), original.replace('7', "9"));
    assert_eq!(steps()["value"], 9);
    assert_eq!(web.ok(EDIT, setting("project", "loop.max_steps", Some("3")))["needs_trust"], true);
    assert_eq!(steps()["value"], 9);
    let project = web.get("x/settings/files")["project"].take();
    assert_eq!(project["values"]["plugins"], json!({ "loop": { "config": { "max_steps": 3 } } }));
    assert_eq!(project["trusted"], Value::Null);
    web.ok(EDIT, setting("user", "loop.max_steps", None));
    assert_eq!(steps()["origin"], "default");

    dsh.configure("plugins.loop.config.max_steps = 'many'");
    notice(&web, "rejected", "whole number");
    web.ok(EDIT, setting("user", "loop.max_steps", Some("4")));
    web.state_when(|state| !column(&state["notices"], "kind").contains(&json!("rejected")));

    // It takes a text or a list.
    web.ok(EDIT, setting("user", "llm.key_command", Some("['pass', 'show']")));
    assert_has(&config_of(&dsh), &[r#"key_command = ["pass", "show"]"#]);
    assert_eq!(web.get("x/settings/host-schema")["properties"]["max_restarts"]["default"], 5);
}

#[test]
fn no_secret_of_a_file_is_sent_even_if_the_file_is_wrong() {
    let dsh = obedient();
    let web = Web::start(&dsh, &[]);
    dsh.configure(
        "[plugins.openai.config]\napi_key = 'hunter1'\nbase_url = 'http://me:hunter2@a.test'\nmodel = 'shown'\n\
         api_kye = 'hunter3'\nheaders.A = 'hunter4'\n[plugins.new]\nuse = 'none'\nconfig.a = 'hunter5'\n\
         [plugins.mcp.config.servers.a]\ncommand = 'a'\nenv.B = 'hunter6'\n[plugins.lost.config]\nb = 'hunter7'",
    );
    dsh.file(
        ".mcp.json",
        r#"{"mcpServers": {"b": {"command": "b", "args": ["-v", "--token", "hunter8"], "env": {"API_KEY": "hunter9"}},
            "c": {"url": "https://a.test/?api_key=hunter10", "headers": {"A": "hunter11"}, "other": "hunter12"}}}"#,
    );
    let shown = json!([web.get("x/settings/files"), web.get("x/settings/mcp")]).to_string();
    assert!(!shown.contains("hunter"), "{shown}");
    assert_has(&shown, &["shown", "********@a.test", r#"["-v","--token","********"]"#]);
}

#[test]
fn servers_are_added_changed_and_removed_in_either_file() {
    let dsh = obedient();
    let web = Web::start(&dsh, &[]);
    let post = |action: &str, body: Value| web.send(&format!("POST x/settings/mcp/{action}"), body);
    let server = |scope: &str| json!({ "scope": scope, "name": scope, "command": "no-such-program" });
    assert_eq!(post("add", server("user")).status, 200);
    assert_has(&post("add", server("user")).fails(422), &["already"]);
    assert_has(&post("add", json!({ "scope": "user", "name": "a" })).fails(422), &["either"]);
    let down = web.get("x/settings/mcp/settled")["servers"][0].take();
    assert_eq!(down["state"], "down");
    assert_has(down["problem"].as_str().unwrap(), &["no-such-program"]);

    assert_eq!(post("add", server("project")).status, 200);
    let edit =
        |path: Value, value: Value| post("edit", json!({ "name": "project", "path": path, "value": value }));
    assert_eq!(edit(json!(["env", "LEVEL"]), json!("2")).status, 200);
    assert_has(&edit(json!(["env", "API_KEY"]), json!("hunter2")).fails(422), &["looks like a secret"]);
    assert_has(&edit(json!(["args"]), json!(["********"])).fails(422), &["masked"]);
    assert_has(&edit(json!(["command"]), Value::Null).fails(422), &["not empty"]);
    let shared = || serde_json::from_slice::<Value>(&fs::read(dsh.work.join(".mcp.json")).unwrap()).unwrap();
    let saved = json!({ "type": "stdio", "command": "no-such-program", "env": { "LEVEL": "2" } });
    assert_eq!(shared()["mcpServers"]["project"], saved);
    let listing = web.get("x/settings/mcp");
    assert_eq!(column(&listing["servers"], "name"), ["user"]);
    assert_eq!(listing["shared"][0]["needs_trust"], true);

    for scope in ["user", "project"] {
        assert_eq!(post("remove", json!({ "scope": scope, "name": scope })).status, 200);
    }
    assert_eq!(shared()["mcpServers"], json!({}));
    assert_eq!(web.get("x/settings/mcp")["servers"], json!([]));
}

#[test]
fn a_saved_rule_is_listed_and_dropped() {
    let dsh = obedient();
    let web = Web::start(&dsh, &[]);
    let id = web.create();
    let mut stream = web.follow(&id);
    web.queue(&id, "! echo hello");
    let question = web.state_when(|state| state["questions"][0].is_object())["questions"][0]["id"].take();
    web.ok(&format!("POST questions/{question}"), json!({ "chosen": ["always"] }));
    stream.turns(1);
    let rule = web.get("x/saved-rules")[0].take();
    assert_has(rule["subject"].as_str().unwrap(), &["echo"]);
    let drop = format!("DELETE x/saved-rules/{}", rule["id"].as_str().unwrap());
    assert_eq!(web.ok(&drop, Value::Null), json!([]));
    web.send(&drop, Value::Null).fails(404);
}

#[test]
fn each_route_needs_the_token_and_the_own_origin() {
    let dsh = obedient();
    dsh.configure("");
    let web = Web::start(&dsh, &[]);
    let body = setting("user", "loop.max_steps", Some("1")).to_string();
    for line in [
        "GET settings/files",
        "GET settings/host-schema",
        "POST settings/edit",
        "GET settings/mcp",
        "GET settings/mcp/settled",
        "POST settings/mcp/add",
        "POST settings/mcp/edit",
        "POST settings/mcp/remove",
        "GET saved-rules",
        "DELETE saved-rules/a",
    ] {
        let line = line.replacen(' ', " /api/x/", 1);
        web.raw(&line, &[("authorization", "")], body.as_bytes()).fails(401);
        web.raw(&line, &[("origin", "http://other.test")], body.as_bytes()).fails(403);
    }
    assert_eq!(config_of(&dsh), "");
}

#[test]
fn the_servers_are_listed_while_their_row_restarts() {
    let dsh = obedient();
    dsh.configure("plugins.mcp.config.servers.mine.command = 'no-such-program'");
    let web = Web::start(&dsh, &[]);
    std::thread::scope(|scope| {
        let restarts = scope.spawn(|| (0..20).for_each(|_| drop(web.post("plugins/mcp/restart"))));
        while !restarts.is_finished() {
            assert_eq!(column(&web.get("x/settings/mcp")["servers"], "name"), ["mine"]);
        }
    });
    web.post("plugins/mcp/disable");
    web.send("GET x/settings/mcp", Value::Null).fails(503);
}
