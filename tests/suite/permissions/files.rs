//! What the file tools may change.

use dsh_tests::{Dsh, Remote, Reply, Session, assert_has, until};
use serde_json::json;

use super::{calling, content, prepare, results, user, write};

#[test]
fn links_and_dots_lead_nowhere_that_a_plain_path_does_not() {
    let outside =
        ["../out", "up/out", "dangling", "sub/../../out", "absent/../up/out", "deep/../out", "../workshop/a"];
    let guarded = [".git/config", ".git/hooks/pre-commit", "hooks/post-commit"];
    let dsh = calling(
        [&outside[..], &guarded, &["~/config.toml", "loop", "up/work/in", "../tmp/in"]]
            .concat()
            .into_iter()
            .map(write),
    );
    prepare(
        &dsh,
        "git init -q; mkdir sub; ln -s .. up; ln -s ../out dangling; ln -s ../tmp deep; ln -s .git/hooks; ln -s loop loop",
    );
    let results = results::<14>(&dsh, &[]);
    results[..7]
        .iter()
        .for_each(|result| assert_has(result, &["outside the sandbox's writable", "`escalate`"]));
    results[7..10].iter().for_each(|result| assert_has(result, &["git's hooks and config"]));
    assert_has(&results[10], &["dsh's own files"]);
    assert_has(&results[11], &["in a circle"]);
    let found =
        ["../out", ".git/hooks/pre-commit", "in", "../tmp/in"].map(|path| content(&dsh, path).is_some());
    assert_eq!(found, [false, false, true, true]);
}

#[test]
fn a_link_that_is_swapped_in_after_the_check_is_not_followed() {
    let swap = "mkdir d; (while :; do mv d e; ln -s ../outside d; rm d; mv e d; rm -rf e d/e; done) >/dev/null 2>&1 &";
    let writes = Reply::calls((0..150).map(|_| ("write", json!({ "file_path": "d/file", "content": "x" }))));
    let dsh = calling([Reply::bash(swap), writes]);
    dsh.file("../outside/other", "");
    results::<151>(&dsh, &[]);
    assert_eq!(content(&dsh, "../outside/file"), None);
}

#[test]
fn read_only_refuses_every_file_tool_and_says_so_in_the_prompt() {
    let edit = Reply::call("edit", json!({ "file_path": "a", "old_string": "old", "new_string": "new" }));
    let dsh = calling([write("a"), edit, write("../tmp/a")]);
    dsh.file("a", "old");
    dsh.run(&["--sandbox", "read-only"]).ok();
    dsh.results().iter().for_each(|result| assert_has(result, &["the sandbox is read-only"]));
    assert_eq!(content(&dsh, "a").unwrap(), "old");
    assert_has(&dsh.requests()[0].texts("system")[0], &["other files, and change none"]);
    assert_has(&dsh.run(&["--sandbox", "readonly"]).exits(2).err, &["read-only"]);
}

#[test]
fn the_users_own_changes_are_not_asked_about_but_obey_the_sandbox() {
    let dsh = Dsh::new([]);
    dsh.configure(&user(&["no"]));
    dsh.file("../kept", "kept");
    prepare(&dsh, "ln -s ../kept link");
    let remote = Remote::start(&dsh, &["--approval", "always"]);
    let context = json!({ "session": Session::create(&remote, json!({})).id, "cwd": dsh.work });
    let change =
        |method: &str, path: &str| {
            let payload = json!({ "path": path, "data": "" });
            remote.end(remote.request(
                json!({ "service": "files", "method": method, "payload": payload, "context": context }),
            ))
        };
    for (method, path) in [("write", "a"), ("remove", "a"), ("remove", "link")] {
        change(method, path).unwrap();
    }
    for method in ["write", "remove"] {
        assert_has(&change(method, "../kept").unwrap_err(), &["denied: "]);
    }
    assert!(
        dsh.asked().is_empty()
            && content(&dsh, "../kept").unwrap() == "kept"
            && content(&dsh, "link").is_none()
    );
}

#[test]
fn a_layer_in_a_writable_folder_waits_for_the_users_word() {
    let dsh = Dsh::new([]);
    let layer = dsh.file("../tmp/layer.toml", "");
    let remote = Remote::start(&dsh, &["--patch", layer.to_str().unwrap()]);
    dsh.file(&layer, "plugins.sandbox.config.level = 'full-access'");
    until("the warning", || remote.err().contains("layer.toml has changed, and is not applied"));
    let level = || remote.call("sandbox", "current", json!({})).unwrap()["level"].take();
    assert_eq!(level(), "workspace-write");
    remote.change("reload", json!({})).unwrap();
    assert_eq!(level(), "full-access");
}
