//! The routes of the Packages view.

use dsh_tests::{Dsh, assert_has};
use serde_json::{Value, json};

use super::providers::assert_guarded;
use super::{Web, column, obedient};

/// Writes a script's folder.
fn script(dsh: &Dsh, folder: &str, version: &str, more: &str) {
    let manifest =
        format!("name = 'notes'\nversion = '{version}'\nscript = 'main.ts'\nneeds.points = ['tool']\n{more}");
    dsh.file(format!("{folder}/plugin.toml"), manifest);
    dsh.file(format!("{folder}/main.ts"), "host.tool({ name: 'notes', description: 'Says.' }, () => '');");
}

fn versions(web: &Web) -> Vec<Value> {
    column(&web.get("x/packages")["packages"], "version")
}

#[test]
fn the_routes_are_guarded_and_refuse_what_is_wrong_or_hidden() {
    let dsh = obedient();
    script(&dsh, "private/notes", "1.0.0", "");
    dsh.configure(&format!("plugins.sandbox.config.hidden = ['{}']", dsh.work.join("private").display()));
    let web = Web::start(&dsh, &[]);
    assert_guarded(
        &web,
        &["GET /api/x/packages", "GET /api/x/packages/search", "GET /api/x/packages/updates"],
    );
    assert_guarded(&web, &["POST /api/x/packages/install", "POST /api/x/packages/update"]);
    assert_guarded(&web, &["POST /api/x/packages/remove"]);
    for (line, body, reason) in [
        ("POST x/packages/install", json!({ "source": "./notes", "yes": true }), "unknown field `yes`"),
        ("POST x/packages/install", json!({ "source": "--yes" }), "--yes: "),
        ("POST x/packages/install", json!({ "source": "private/notes" }), "the sandbox hides it"),
        ("POST x/packages/install", json!({ "source": format!("{}/a.ts", dsh.model.url) }), "needs_checksum"),
        ("POST x/packages/install", json!({ "source": "notes" }), "no index"),
        ("POST x/packages/update", json!({ "name": "notes" }), "not installed"),
        ("POST x/packages/remove", json!({ "name": "--help" }), "not installed"),
        ("GET x/packages/search?txet=a", Value::Null, "unknown field"),
    ] {
        assert_has(&web.send(line, body).fails(422), &[reason]);
    }
    web.send("GET x/packages/install", Value::Null).fails(404);
    assert_eq!(web.get("x/packages"), json!({ "packages": [], "indexes": [] }));
}

#[test]
fn only_what_was_agreed_to_is_installed_or_updated() {
    let dsh = obedient();
    let publish = |version: &str, more: &str| {
        script(&dsh, "source", version, more);
        dsh.invoke(&["plugin", "pack", "-o", "site/", "./source"]).ok();
        dsh.invoke(&["plugin", "index", "site"]).ok();
    };
    publish("1.0.0", "");
    dsh.invoke(&["plugin", "indexes", "add", "team", "site"]).ok();
    let web = Web::start(&dsh, &[]);
    assert_eq!(column(&web.get("x/packages/search?text=NOT")["plugins"], "name"), ["notes"]);
    let install =
        |agreed: &[&Value]| web.ok("POST x/packages/install", json!({ "source": "notes", "agreed": agreed }));
    let first = install(&[])["proposal"].take();
    let on_terminal = dsh.invoke(&["plugin", "install", "notes", "--dry-run", "--json"]).ok().out;
    assert_eq!(first, serde_json::from_str::<Value>(&on_terminal).unwrap());

    publish("1.1.0", "");
    let second = install(&[&first["digest"]])["proposal"].take();
    assert_eq!((&second["version"], versions(&web)), (&json!("1.1.0"), Vec::new()));
    assert_eq!(install(&[&second["digest"]])["installed"]["change"], "installed");
    assert_eq!(web.get("x/packages")["packages"][0]["rows"][0]["state"], "active");
    assert_eq!(web.get("x/packages/updates")["plugins"], json!([]));

    publish("2.0.0", "needs.read = [\"/notes/a\\u202Eb\"]\nneeds.services = ['agents']");
    assert_eq!(column(&web.get("x/packages/updates")["plugins"], "version"), ["2.0.0"]);
    let update =
        |agreed: &[&Value]| web.ok("POST x/packages/update", json!({ "name": "notes", "agreed": agreed }));
    let third = update(&[&second["digest"]])["proposal"].take();
    assert_eq!(column(&third["more"], "text"), ["read /notes/a<U+202E>b", "call `agents`"]);
    assert_eq!(column(&third["more"], "full_control"), [false, true]);
    assert_eq!(versions(&web), ["1.1.0"]);
    update(&[&third["digest"]]);
    assert_eq!(versions(&web), ["2.0.0"]);

    web.ok("POST x/packages/remove", json!({ "name": "notes" }));
    assert!(versions(&web).is_empty());
    assert!(!column(&web.get("plugins")["rows"], "id").contains(&json!("notes")));
}

#[test]
fn an_install_is_tried_in_the_profile_that_the_server_runs() {
    let dsh = obedient();
    script(&dsh, "notes", "1.0.0", "");
    dsh.file("patch.toml", "# nothing yet");
    dsh.file("inner/a", "");
    let web = Web::start(&dsh, &["--patch", "patch.toml", "--cwd", "inner"]);
    let install = |agreed: &[&Value]| {
        web.send("POST x/packages/install", json!({ "source": "../notes", "agreed": agreed }))
    };
    let proposal: Value = serde_json::from_str(&install(&[]).text()).unwrap();
    dsh.file("patch.toml", "plugins.loop.config.walrus = 1");
    assert_has(&install(&[&proposal["proposal"]["digest"]]).fails(422), &["would not load", "walrus"]);
    assert!(versions(&web).is_empty());
    dsh.file("patch.toml", "plugins.modes.config.mode = 'minimal'");
    assert_eq!(install(&[&proposal["proposal"]["digest"]]).status, 200);
    assert_eq!(versions(&web), ["1.0.0"]);
}
