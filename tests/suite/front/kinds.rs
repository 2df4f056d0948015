//! Front ends show a call by its tool's kind. The terminal's, the editor's and the web app's tests use these tools too.

use std::fs;

use dsh_tests::{Dsh, Remote, Reply, assert_has, fixture_row, repository};
use serde_json::json;

/// A dsh whose model calls a third party's tool of four kinds, one after another.
pub fn with_third_party_tools() -> Dsh {
    let dsh = Dsh::new([
        Reply::call("zsh", json!({ "command": "make all" })),
        Reply::call("peek", json!({ "path": "notes.txt" })),
        Reply::call("tick", json!({})),
        Reply::call("hire", json!({ "description": "Fix it", "effort": 3 })),
        Reply::text("Finished."),
    ]);
    dsh.configure(&fixture_row("kinds", "agent", "kinds", ""));
    dsh
}

/// Makes the only log one of version 0.1.0, which has no kinds. Gives the session's id.
pub fn remove_logged_kinds(dsh: &Dsh) -> String {
    let mut events = dsh.events();
    for call in events.iter_mut().filter(|event| event["type"] == "tool.call") {
        call["data"].as_object_mut().unwrap().remove("kind").expect("the kind is logged");
    }
    fs::write(&dsh.logs()[0], events.iter().map(|event| format!("{event}\n")).collect::<String>()).unwrap();
    events[0]["data"]["id"].as_str().unwrap().to_owned()
}

#[test]
fn progress_names_what_a_third_partys_call_is_about() {
    let progress = with_third_party_tools().run(&[]).ok().err;
    assert_has(&progress, &["● zsh make all\n", "● peek notes.txt\n", "● hire Fix it\n"]);
}

#[test]
fn no_front_end_names_a_bundled_tool() {
    let dsh = Dsh::new([]);
    dsh.configure("plugins.team.enabled = true\nplugins.schedule.enabled = true\n");
    let tools = Remote::start(&dsh, &[]).call("host", "list", json!({ "point": "tool" })).unwrap();
    let names: Vec<_> = tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert!(names.contains(&"bash") && names.contains(&"todo_write"), "{names:?}");

    // The same words in another sense: a language, the program of a task's tests, kinds, an icon and a style.
    let homonyms = [
        ", \"bash\")",
        "program: \"bash\"",
        "else { \"subagent\" }",
        "edit: \"edit\"",
        "icon: \"edit\"",
        "icon(\"edit\")",
        "class: \"subagent\"",
    ];
    // The hooks that guard a job's output know it by this name, and the jobs' pane must consult them.
    let homonyms = [&homonyms[..], &["Call { name: \"job_output\""]].concat();
    let mut paths = vec![repository().join("plugins/front-ends"), repository().join("support/front-end")];
    while let Some(path) = paths.pop() {
        // `dsh plugin new` keeps new plugins from taking a bundled tool's name, and `dsh doctor` runs the shell.
        if path.is_dir() && !path.ends_with("manage") {
            paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs" || extension == "js") {
            let source = fs::read_to_string(&path).unwrap();
            let source = homonyms.iter().fold(source, |source, homonym| source.replace(homonym, ""));
            for name in &names {
                let is_named =
                    source.contains(&format!("\"{name}\"")) || name.contains('_') && source.contains(name);
                assert!(!is_named, "{} names the tool `{name}`", path.display());
            }
        }
    }
}
