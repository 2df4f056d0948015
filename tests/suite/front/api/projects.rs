//! Folders, their project config and trust, and the servers of other folders.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use dsh_tests::{Dsh, assert_has, until};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{GATED, Web, column, obedient};

const READ_ONLY: &str = "plugins.sandbox.config.level = 'read-only'\n";

/// A folder beside the workspace, with these files.
fn project(dsh: &Dsh, name: &str, files: &[(&str, &str)]) -> PathBuf {
    let folder = dsh.work.with_file_name(name);
    fs::create_dir_all(&folder).unwrap();
    for (name, content) in files {
        dsh.file(folder.join(name), content);
    }
    folder
}

fn trust(dsh: &Dsh, folder: &Path) {
    dsh.invoke(&["trust", "--cwd", folder.to_str().unwrap()]).ok();
}

fn create_in(web: &Web, folder: &Path) -> String {
    web.ok("POST sessions", json!({ "cwd": folder }))["id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn refused(web: &Web, line: &str, body: Value) -> String {
    let refusal = web.send(line, body).fails(409);
    assert!(refusal.starts_with("other_config: "), "{refusal}");
    refusal
}

/// Follows a visit's link as the page does, and has `web` speak to that server. Gives the link's path.
fn follow(web: &mut Web, visit: Value) -> String {
    let url = web.ok("POST visits", visit)["url"].take();
    let (place, ticket) =
        url.as_str().unwrap().strip_prefix("http://").unwrap().split_once("#token=").unwrap();
    let (address, path) = place.split_once('/').unwrap();
    web.address = address.to_owned();
    web.token = ticket.to_owned();
    let token = web.post("token")["token"].as_str().unwrap().to_owned();
    web.send("POST token", Value::Null).fails(401);
    web.token = token;
    path.to_owned()
}

#[test]
fn a_session_runs_only_under_its_own_folders_config() {
    let dsh = obedient();
    let plain = project(&dsh, "plain", &[(".env", "PORT=1"), (".dsh/config.toml", READ_ONLY)]);
    let web = Web::start(&dsh, &[]);
    let open = create_in(&web, &plain);
    assert_eq!(web.run(&open, "one")["outcome"], "done");
    let fork = web.post(&format!("sessions/{open}/fork"))["id"].as_str().unwrap().to_owned();

    // Trust changes in the middle of a turn, which then takes no further step.
    web.queue(&open, GATED);
    until("the command", || plain.join("began").exists());
    trust(&dsh, &plain);
    let requests = dsh.requests().len();
    dsh.file(plain.join("go"), "");
    web.state_when(|state| state["failed"] == json!([open]));
    assert_has(&web.export(&open).last().unwrap().to_string(), &["another project config"]);
    assert_eq!(dsh.requests().len(), requests);

    let refusal = refused(&web, "POST sessions", json!({ "cwd": plain }));
    assert_has(&refusal, &["plain/.dsh/config.toml", "would be ignored"]);
    for id in [&open, &fork] {
        refused(&web, &format!("POST sessions/{id}/resume"), Value::Null);
        refused(&web, &format!("POST sessions/{id}/messages"), json!({ "text": "a" }));
        refused(&web, "POST commands/compact", json!({ "session": id }));
    }
    let terminal = dsh.invoke(&["run", "--resume", &fork, "go"]);
    assert_has(&terminal.err, &["another project config"]);
    assert_eq!(dsh.requests().len(), requests);
    dsh.invoke(&["trust", "--revoke", "--cwd", plain.to_str().unwrap()]).ok();
    assert_eq!(web.run(&open, "two")["outcome"], "done");
    web.state_when(|state| state["failed"] == json!([]));

    // Even an untrusted `.env` chooses the model.
    let choosy = project(&dsh, "choosy", &[(".env", "DSH_MODEL=other")]);
    assert_has(&refused(&web, "POST sessions", json!({ "cwd": choosy })), &["choosy/.env"]);

    // The start folder's config is for its own repository, and for the worktrees that dsh makes there.
    for file in [".git/HEAD", "inner/a", ".dsh/worktrees/one/.git"] {
        dsh.file(file, "");
    }
    dsh.file(".dsh/config.toml", READ_ONLY);
    trust(&dsh, &dsh.work);
    let refusal = refused(&web, &format!("POST sessions/{open}/messages"), json!({ "text": "a" }));
    assert_has(&refusal, &["work/.dsh/config.toml would apply"]);
    for inside in ["inner", ".dsh/worktrees/one"] {
        create_in(&web, &dsh.work.join(inside));
    }
}

#[test]
fn a_session_follows_its_moved_project_although_the_trust_does_not() {
    let dsh = obedient();
    let old = project(&dsh, "old", &[(".dsh/config.toml", READ_ONLY)]);
    trust(&dsh, &old);
    dsh.run(&["--cwd", old.to_str().unwrap()]).ok();
    let id = dsh.logs()[0].file_stem().unwrap().to_str().unwrap().to_owned();
    let new = old.with_file_name("new");
    fs::rename(&old, &new).unwrap();
    trust(&dsh, &new);
    let resumed = dsh.run(&["--cwd", new.to_str().unwrap(), "--resume", &id]).ok();
    assert_has(&resumed.err, &["the session goes on in"]);
}

#[test]
fn a_child_ends_its_turns_in_order_when_its_parent_is_stopped() {
    let dsh = obedient();
    let strict = project(&dsh, "strict", &[(".dsh/config.toml", READ_ONLY)]);
    trust(&dsh, &strict);
    let mut web = Web::start(&dsh, &[]);
    follow(&mut web, json!({ "cwd": strict }));
    web.queue(&web.create(), "hang");
    until("the request", || !dsh.requests().is_empty());
    web.running.signal(Signal::TERM);
    web.running.wait();
    assert!(TcpStream::connect(&web.address).is_err());
    assert_eq!(dsh.events().last().unwrap()["data"]["outcome"], "cancelled");
}

#[test]
fn editors_and_programs_are_refused_such_a_folder_too() {
    let dsh = obedient();
    let strict = project(&dsh, "strict", &[(".dsh/config.toml", READ_ONLY)]);
    let plain = project(&dsh, "plain", &[]);
    trust(&dsh, &strict);
    for (command, hello, method, mut params) in [
        ("acp", json!({ "protocolVersion": 1 }), "session/new", json!({ "mcpServers": [] })),
        ("sdk", json!({ "protocol": 1 }), "session.create", json!({})),
    ] {
        let pipe = std::process::Stdio::piped;
        let mut server = dsh.command(&[command]).stdin(pipe()).stdout(pipe()).spawn().unwrap();
        let mut input = server.stdin.take().unwrap();
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut ask = |method: &str, params: &Value| {
            writeln!(input, "{}", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
                .unwrap();
            let mut messages =
                lines.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
            messages.find(|message| message["id"] == 1).unwrap()
        };
        ask("initialize", &hello);
        params["cwd"] = json!(strict);
        assert_has(&ask(method, &params)["error"].to_string(), &["strict/.dsh/config.toml would be ignored"]);
        params["cwd"] = json!(plain);
        assert!(ask(method, &params)["result"].is_object());
        drop(input);
        server.wait().unwrap();
    }
}

#[test]
fn a_child_serves_another_folder_with_the_same_flags_and_ends_with_its_parent() {
    let mut dsh = obedient();
    dsh.set("DSH_WEB_TOKEN", "the-first-servers-token");
    let config = format!("{READ_ONLY}plugins.web.config.bind = '0.0.0.0'");
    let strict = project(&dsh, "strict", &[(".dsh/config.toml", &config)]);
    let broken = project(&dsh, "broken", &[(".dsh/config.toml", "plugins.loop.config.walrus = 1")]);
    dsh.file(".env", "DEEPSEEK_API_KEY=key-of-the-start-folder");
    dsh.file("patch.toml", "plugins.modes.config.mode = 'minimal'");
    dsh.file(dsh.home.join(".env"), "DEEPSEEK_API_KEY=key-of-the-user");
    dsh.set("DEEPSEEK_API_KEY", "");
    for folder in [&strict, &broken, &dsh.work] {
        trust(&dsh, folder);
    }
    let mut web = Web::start(&dsh, &["--patch", "patch.toml", "--model", "m", "--plan"]);
    let first = web.address.clone();
    assert_has(&web.send("POST visits", json!({ "cwd": broken })).fails(422), &["server_failed", "walrus"]);
    assert_has(&web.send("POST visits", json!({ "cwd": "absent" })).fails(422), &["not_a_folder"]);
    web.send("POST visits", json!({})).fails(422);
    web.send("POST visits", json!({ "cwd": ".", "walrus": 1 })).fails(422);
    let body = json!({ "cwd": strict }).to_string();
    let tunnelled = web.raw("POST /api/visits", &[("host", "localhost:1")], body.as_bytes());
    assert_has(&tunnelled.fails(409), &["remote: ", &format!("dsh web --cwd '{}'", strict.display())]);

    let write = |web: &Web, text: &str| {
        let draft = json!({ "text": text, "planned": { "cwd": strict } });
        let revision = web.get("drafts/new")["revision"].take();
        web.ok("PUT drafts/new", json!({ "key": text, "revision": revision, "draft": draft }));
    };
    let written = |web: &Web| web.get("drafts/new")["draft"]["text"].take();
    write(&web, "private");
    web.ok("POST visits", json!({ "cwd": ".", "with_draft": true }));
    assert_eq!(written(&web), "private");
    web.ok("POST visits", json!({ "cwd": strict, "with_draft": true }));
    assert_eq!(written(&web), "");
    write(&web, "another");
    let refusal = web.send("POST visits", json!({ "cwd": strict, "with_draft": true })).fails(409);
    assert_has(&refusal, &["other_draft"]);
    assert_eq!(written(&web), "another");

    assert_eq!(follow(&mut web, json!({ "cwd": "../strict/" })), "");
    let child = web.address.clone();
    assert!(child != first && web.token != "the-first-servers-token");
    assert!(!web.running.err().contains("other machines") && !web.running.out().contains(&web.token));
    assert_eq!(written(&web), "private");
    assert_eq!(web.get("project")["parent_url"], format!("http://{first}/"));
    assert_eq!(web.get("project")["parent"], json!(dsh.work));
    let session = web.post("sessions");
    let settings = ["mode", "model", "plan"].map(|name| session["settings"][name].clone());
    assert_eq!(json!(settings), json!(["minimal", "m", true]));
    let id = session["id"].as_str().unwrap();
    let changed = web.ok(&format!("PATCH sessions/{id}"), json!({ "plan": false }));
    assert_eq!(changed["settings"]["permissions"], "read-only");
    web.run(id, "hello");
    assert_eq!(dsh.requests()[0].headers["authorization"], "Bearer key-of-the-user");

    follow(&mut web, json!({ "cwd": dsh.work }));
    assert_eq!(web.address, first);
    refused(&web, &format!("POST sessions/{id}/resume"), Value::Null);
    assert_eq!(follow(&mut web, json!({ "session": id })), format!("sessions/{id}"));
    assert_eq!(web.address, child);

    web.running.signal(Signal::KILL);
    until("the child's end", || TcpStream::connect(&child).is_err());
}

#[test]
fn exactly_what_was_shown_is_trusted_and_counts_at_once() {
    let dsh = obedient();
    dsh.configure("plugins.sandbox.config.hidden = ['private.toml']");
    dsh.file(".env", "PORT=1\nDB_PASSWORD=hunter 2");
    let web = Web::start(&dsh, &[]);
    assert_eq!(web.get("project")["untrusted"], json!([]));
    dsh.file(".dsh/config.toml", "include = ['private.toml']");
    dsh.file(".dsh/private.toml", "# the walrus");
    dsh.file(".mcp.json", r#"{"mcpServers": {}}"#);
    let waiting =
        json!([{ "folder": dsh.work, "files": [".dsh/config.toml", ".mcp.json"], "was_trusted": false }]);
    assert_eq!(web.get("project")["untrusted"], waiting);

    let offer = web.get("trust");
    assert_eq!(
        column(&offer["files"], "name"),
        [".dsh/config.toml", ".dsh/private.toml", ".env", ".mcp.json"]
    );
    assert_eq!(column(&offer["files"], "text")[1..3], [Value::Null, json!("PORT=1\nDB_PASSWORD=••••••")]);
    dsh.file(".dsh/config.toml", format!("{READ_ONLY}plugins.sandbox.config.hidden = []"));
    assert_has(&web.send("POST trust", json!({ "digest": offer["digest"] })).fails(409), &["offer_changed"]);
    assert_eq!(web.get("project")["untrusted"], waiting);
    web.send("POST trust", json!({})).fails(422);

    let accept = || web.send("POST trust", json!({ "digest": web.get("trust")["digest"] }));
    assert_eq!(accept().text(), r#"{"more":false}"#);
    assert_eq!(web.get("options")["settings"]["permissions"], "read-only");
    assert_eq!(web.get("project")["untrusted"], json!([]));
    dsh.file(".dsh/config.toml", "plugins.loop.config.walrus = 1");
    assert_eq!(web.get("project")["untrusted"][0]["was_trusted"], true);
    assert_has(&accept().fails(422), &["not_applied", "walrus"]);
    assert_has(&web.send("POST sessions", Value::Null).fails(422), &["not_applied", "walrus"]);
    dsh.invoke(&["trust", "--revoke"]).ok();
    let session = format!("sessions/{}", web.post("sessions")["id"].as_str().unwrap());
    dsh_tests::until("the rows to restart", || web.get(&session)["settings"]["permissions"] == "default");

    for route in ["GET project", "GET trust", "POST trust", "POST visits", "GET folders"] {
        let line = route.replace(' ', " /api/");
        web.raw(&line, &[("authorization", "")], b"").fails(401);
        web.raw(&line, &[("origin", "http://other.test")], b"").fails(403);
    }
}

#[test]
fn a_review_loads_no_code_so_a_plugins_own_files_come_in_a_second_round() {
    let dsh = obedient();
    fs::copy(dsh_tests::library("dsh-fixture-lean"), dsh.file("lean.so", "")).unwrap();
    dsh.file(".dsh/config.toml", "plugins.sleeper.use = '../lean.so#sleeper'");
    dsh.file("sleeper.txt", "only the library's manifest names this");
    let web = Web::start(&dsh, &[]);
    for (names, more) in [
        (&[".dsh/config.toml", "lean.so"][..], true),
        (&[".dsh/config.toml", "lean.so", "sleeper.txt"], false),
    ] {
        let offer = web.get("trust");
        assert_eq!(column(&offer["files"], "name"), names);
        assert_eq!(web.ok("POST trust", json!({ "digest": offer["digest"] }))["more"], more);
    }
}

#[test]
fn folders_are_listed_by_their_real_paths_without_hidden_ones() {
    let mut dsh = obedient();
    let home =
        project(&dsh, "user", &[(".ssh/inner/key", ""), (".local/a", ""), ("Code/a", ""), ("file", "")]);
    dsh.set("HOME", home.to_str().unwrap());
    symlink(home.join(".ssh"), home.join("keys")).unwrap();
    symlink(home.join("Code"), dsh.work.join("link")).unwrap();
    let web = Web::start(&dsh, &[]);
    let listing = json!({ "path": home, "parent": home.parent(), "folders": ["Code"], "more": false, "other_config": false });
    assert_eq!(web.get("folders?path=~"), listing);
    assert_eq!(web.get("folders?path=~&prefix=c"), listing);
    assert_eq!(web.get("folders?path=~&prefix=.")["folders"], json!([".local"]));
    for spelling in ["~/Code", "link", "link/", "../user/./Code/"] {
        assert_eq!(web.get(&format!("folders?path={spelling}"))["path"], json!(home.join("Code")));
        assert_eq!(web.ok("POST sessions", json!({ "cwd": spelling }))["cwd"], json!(home.join("Code")));
    }
    for (query, code) in [
        ("folders?path=~/file", "not_a_folder"),
        ("folders?path=~/absent", "not_a_folder"),
        ("folders?path=~/keys", "hidden"),
        ("folders?path=~/.ssh/absent", "hidden"),
        ("trust?cwd=~/.ssh", "hidden"),
    ] {
        assert!(web.send(&format!("GET {query}"), Value::Null).fails(422).starts_with(code), "{query}");
    }
    web.send("GET folders?walrus=1", Value::Null).fails(400);
    for number in 0..201 {
        fs::create_dir(home.join(format!("Code/{number}"))).unwrap();
    }
    let many = web.get("folders?path=link");
    assert_eq!((many["folders"].as_array().unwrap().len(), &many["more"]), (200, &json!(true)));
}

#[test]
fn each_store_lists_whole_names_and_a_forks_original() {
    for store in ["session-jsonl", "session-memory", "session-sqlite"] {
        let dsh = obedient();
        dsh.configure(&format!("plugins.sessions.use = '{store}'"));
        let web = Web::start(&dsh, &[]);
        let id = web.create();
        let name = "水".repeat(104);
        web.ok(&format!("PATCH sessions/{id}"), json!({ "title": name }));
        web.queue(&id, GATED);
        until("the command", || dsh.work.join("began").exists());
        let fork = web.post(&format!("sessions/{id}/fork"))["id"].as_str().unwrap().to_owned();
        web.post(&format!("sessions/{fork}/resume"));
        let end = web.export(&fork).pop().unwrap()["data"].take();
        assert_eq!(
            [&end["outcome"], &end["reason"]],
            ["cancelled", "the session was forked during this turn"]
        );
        let listed = web.get("sessions");
        assert_eq!(column(&listed, "title"), [name.as_str(); 2], "{store}");
        assert!(column(&listed, "forked_from").contains(&json!(id)), "{store}");
    }
}

#[test]
fn a_new_chat_is_shown_nothing_of_a_hidden_folder_or_of_one_with_another_config() {
    let dsh = obedient();
    dsh.configure("plugins.sandbox.config.hidden = ['vault', 'secrets/**']");
    let skill = (".dsh/skills/walrus/SKILL.md", "---\nname: walrus\ndescription: Dives.\n---\nDive.");
    let config = (".dsh/config.toml", "plugins.sandbox.config.hidden = ['walrus']");
    for name in ["work/vault", "work/secrets", "strict"] {
        project(&dsh, name, &[("walrus/key", ""), skill]);
    }
    let strict = project(&dsh, "strict", &[config]);
    let web = Web::start(&dsh, &[]);
    let open = create_in(&web, &strict);
    let offers = |mut place: Value, text: &str| {
        place["text"] = text.into();
        web.ok("POST completions", place)["choices"].to_string()
    };
    let commands = || web.get(&format!("commands?session={open}")).to_string();
    for text in ["@wal", "/wal"] {
        assert_has(&offers(json!({ "cwd": strict }), text), &["walrus"]);
    }
    assert_has(&commands(), &["walrus"]);
    assert_eq!(web.get("folders?path=../strict")["folders"], json!(["walrus"]));

    trust(&dsh, &strict);
    for (cwd, status, code) in
        [("../strict", 409, "other_config"), ("vault", 422, "hidden"), ("secrets", 422, "hidden")]
    {
        for route in ["folder?path=.", "file?path=walrus/key"] {
            let refusal =
                web.send(&format!("GET folder/x/panes/{route}&cwd={cwd}"), Value::Null).fails(status);
            assert!(refusal.starts_with(code), "{refusal}");
        }
        for text in ["@wal", "/wal"] {
            assert_eq!(offers(json!({ "cwd": cwd }), text), "[]", "{cwd}");
        }
    }
    assert_eq!(offers(json!({ "session": open }), "@wal"), "[]");
    let listing = web.get("folders?path=../strict");
    assert_eq!([&listing["folders"], &listing["other_config"]], [&json!([]), &json!(true)]);
    assert!(!commands().contains("walrus"));
}

#[test]
fn a_routes_key_counts_only_while_its_file_is_trusted() {
    let dsh = obedient();
    dsh.configure("plugins.llm.config.routes.mine = { adapter = 'deepseek', key_variable = 'ROUTE_KEY' }");
    dsh.file(dsh.home.join(".env"), "ROUTE_KEY=key-of-the-user");
    dsh.file(".env", "ROUTE_KEY=key-of-the-project");
    trust(&dsh, &dsh.work);
    let web = Web::start(&dsh, &["--adapter", "mine"]);
    let key_in = |folder: &Path| {
        assert_eq!(web.run(&create_in(&web, folder), "hello")["outcome"], "done");
        dsh.requests().pop().unwrap().headers["authorization"].clone()
    };
    assert_eq!(key_in(&dsh.work), "Bearer key-of-the-project");
    dsh.invoke(&["trust", "--revoke"]).ok();
    assert_eq!(key_in(&project(&dsh, "plain", &[])), "Bearer key-of-the-user");
    dsh.file(".env", "ROUTE_KEY=key-of-a-later-day");
    trust(&dsh, &dsh.work);
    assert_eq!(key_in(&dsh.work), "Bearer key-of-a-later-day");
}
