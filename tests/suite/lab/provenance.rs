//! What the host says that it is made of, and how a log records that.

use std::fs::File;
use std::sync::{Mutex, mpsc};
use std::time::UNIX_EPOCH;

use dsh_tests::{Dsh, Model, Remote, Reply, Session, assert_has, fixture_row, until};
use serde_json::{Value, json};

const CONFIG: &str = r#"
plugins.loop.config.max_steps = 7
plugins.hook = { use = "hook-command", config = { on = "tool.after", file = "hook.sh", command = "TOKEN=hunter2 sh $DSH_HOOK_FILE" } }
plugins.program = { use = "./program", lazy = true }
[plugins.mine]
use = "script"
config.file = "mine.ts"
config.settings = { note = "it is sk-known-1234", db = "postgres://me:hunter2@127.0.0.1/x", api_key = "hunter2", tone = "dry" }
[plugins.mcp.config.servers.off]
enabled = false
command = "server"
args = ["--token", "hunter2", "--verbose"]
env = { ANY = "hunter2" }
headers = { Any = "hunter2" }
"#;

fn row<'a>(composition: &'a Value, id: &str) -> &'a Value {
    composition["rows"].as_array().unwrap().iter().find(|row| row["id"] == id).unwrap_or(&Value::Null)
}

#[test]
fn the_composition_has_no_secrets_and_follows_content_and_not_places() {
    let mut dsh = Dsh::new([]);
    dsh.set("OPENAI_API_KEY", "sk-known-1234");
    let composed = |folder: &str, script: &str, hook: &str| {
        let library = fixture_row("notes", "agent", "notes", "");
        dsh.file(format!("{folder}/arm.toml"), format!("{CONFIG}{library}"));
        dsh.file(format!("{folder}/mine.ts"), script);
        dsh.file(format!("{folder}/program/plugin.toml"), "name = 'p'\ncommand = ['node']\nprovides = ['p']");
        dsh.file(format!("{folder}/program/main.js"), script);
        // The digest of a file this large and this old is kept between launches.
        let hook = dsh.file(format!("{folder}/hook.sh"), format!("{hook}{}", "\n".repeat(100_000)));
        File::options().write(true).open(hook).unwrap().set_modified(UNIX_EPOCH).unwrap();
        let remote = Remote::start(&dsh, &["--patch", &format!("{folder}/arm.toml")]);
        remote.call("host", "composed", json!({})).unwrap()
    };
    let first = composed("a", "// one", "true");
    for secret in ["hunter2", "sk-known-1234"] {
        assert!(!first.to_string().contains(secret), "{first}");
    }
    let version = &first["version"];
    let expected =
        json!({ "id": "loop", "plugin": "loop-default", "version": version, "config": { "max_steps": 7 } });
    assert_eq!(*row(&first, "loop"), expected);
    assert_eq!(row(&first, "mine")["config"]["settings"]["tone"], "dry");
    assert_eq!(
        row(&first, "mcp")["config"]["servers"]["off"]["args"],
        json!(["--token", "********", "--verbose"])
    );
    assert!(row(&first, "notes")["digest"].is_string() && row(&first, "lsp").is_null());

    assert_eq!(composed("b", "// one", "true"), first);
    let edited = composed("a", "// two", "exit");
    for id in ["mine", "hook", "program"] {
        assert_ne!(row(&edited, id)["digest"], row(&first, id)["digest"]);
    }
}

#[test]
fn a_log_has_it_before_the_first_turn_and_after_each_change_alone() {
    let (replies, held) = mpsc::channel();
    let held = Mutex::new(held);
    let dsh = Dsh::with(Model::new(move |_| held.lock().unwrap().recv().unwrap()));
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    let turn = || {
        replies.send(Reply::text("done")).unwrap();
        assert_eq!(session.run("go")["outcome"], "done");
    };
    turn();
    remote.change("reload", json!({})).unwrap();
    turn();
    let kinds =
        || dsh.events().iter().map(|event| event["type"].as_str().unwrap().to_owned()).collect::<Vec<_>>();
    assert_eq!(kinds()[..3], ["session.start", "session.provenance", "turn.start"]);
    assert_eq!(dsh.events_of("session.provenance").len(), 1);

    let running = session.send("run", "go");
    until("the third request", || dsh.requests().len() == 3);
    dsh.configure("plugins.goal.enabled = false");
    remote.change("reload", json!({})).unwrap();
    replies.send(Reply::bash("true")).unwrap();
    replies.send(Reply::text("done")).unwrap();
    remote.end(running).unwrap();
    let [_, second] = dsh.events_of("session.provenance").try_into().unwrap();
    let at = second["seq"].as_u64().unwrap() as usize;
    assert!(row(&second["data"], "goal").is_null() && kinds()[at..].contains(&"model.request".to_owned()));

    // Neither a rewind past it nor another session's loop changes what runs this one.
    session.slash("/rewind 3").unwrap();
    let other = Session::create(&remote, json!({}));
    other.slash("/loop loop-reflect").unwrap();
    turn();
    let id = session.id.as_str().unwrap().to_owned();
    drop((session, other));
    remote.finish();

    for _ in 0..2 {
        replies.send(Reply::text("done")).unwrap();
        dsh.run(&["--resume", &id, "--set", "loop.max_steps=9"]).ok();
    }
    let shown: Value =
        serde_json::from_str(&dsh.invoke(&["session", "show", &id, "--json"]).ok().out).unwrap();
    let turns: Vec<_> =
        shown["provenance"].as_array().unwrap().iter().map(|period| &period["turn"]).collect();
    assert_eq!(turns, [1, 3, 5]);
    let parts = ["From turn 1\n  dsh ", "From turn 3\n  goal removed", "loop.max_steps: its default → 9"];
    assert_has(&dsh.invoke(&["session", "show", &id]).ok().out, &parts);
}
