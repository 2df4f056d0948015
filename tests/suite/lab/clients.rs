//! Branches from a script, in the terminal and from the embedder, and what the commands for stored sessions make of them.

use std::fs;

use dsh_embed::Outcome;
use dsh_tests::{Dsh, Model, Reply, assert_has, binary, repository};
use serde_json::{Value, json};

use crate::terminal::pty::Terminal;

/// A scripted model. It answers `Make X.` by writing X to a file, and `Recall N` by reading that event.
/// After `Ask first`, tea needs an approval.
pub fn barista() -> Dsh {
    Dsh::with(Model::new(|request| {
        let order = request.texts("user").pop().unwrap();
        let has_result = request.messages().last().unwrap()["role"] == "tool";
        match order.trim_end_matches('.').split_once(' ') {
            Some(("Make", drink)) if has_result => Reply::text(&format!("Here is your {drink}.")),
            Some(("Make", "tea")) if request.texts("user")[0] == "Ask first" => {
                Reply::call("bash", json!({ "command": "true", "escalate": "needed" }))
            }
            Some(("Make", drink)) => {
                Reply::call("write", json!({ "file_path": "drink.txt", "content": drink }))
            }
            Some(("Recall", seq)) if !has_result => {
                Reply::call("session_search", json!({ "event": seq.parse::<u64>().unwrap() }))
            }
            _ => Reply::text("Fine."),
        }
    }))
}

pub fn with_two_branches(dsh: Dsh) -> Dsh {
    let script = repository().join("tests/fixtures/two-branches.js");
    dsh.configure(&format!(
        "[plugins.loop]\nuse = 'script'\nconfig.provides = ['loop']\nconfig.file = {script:?}\n"
    ));
    dsh
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_script_loop_adopts_one_of_two_branches_and_the_stored_session_reads_well() {
    let dsh = with_two_branches(barista());
    let run = dsh.invoke(&["run", "I am thirsty"]).ok();
    assert_eq!(run.out, "Here is your coffee.\n");
    assert_eq!(fs::read_to_string(dsh.work.join("drink.txt")).unwrap(), "coffee");
    let lines = [
        "Branch \"tea\" started",
        "Branch \"tea\" discarded: it fails the check",
        "Branch \"coffee\" adopted, with 1 file: drink.txt passes",
    ];
    assert_has(&run.err, &lines);

    let session = |args: &[&str]| dsh.invoke(&[&["session"], args].concat()).ok().out;
    let count = |args: &[&str]| serde_json::from_str::<Vec<Value>>(&session(args)).unwrap().len();
    assert_eq!(count(&["list", "--json"]), 1);
    let id = session(&["list"]).split(' ').next().unwrap().to_owned();
    assert_has(&session(&["show", &id]), &lines[1..]);
    for text in [session(&["replay", &id]), session(&["export", &id, "--format", "markdown"])] {
        assert_has(&text, &["I am thirsty", "Make coffee.", "drink.txt", "it fails the check"]);
        assert_eq!(text.matches("Here is your").count(), 1, "{text}");
    }
    assert_eq!(count(&["search", "thirsty", "--json"]), 1);
    assert_eq!(count(&["search", "your coffee", "--here", "--json"]), 1);

    let exported = session(&["export", &id]);
    let events = json_lines(&exported);
    let starts = events.iter().filter(|event| event["type"] == "session.start");
    let ids: Vec<_> = starts.map(|start| start["data"]["id"].as_str().unwrap()).collect();
    assert_eq!(ids.len(), 3);
    assert_has(&session(&["replay", ids[1]]), &["> I am thirsty", "> Make tea.", "Here is your tea."]);
    let file = dsh.file("../export.jsonl", &exported);
    let copy = session(&["import", "--new-id", file.to_str().unwrap()]);
    let copied = session(&["export", copy.trim()]);
    assert_eq!(json_lines(&copied).len(), events.len());
    for event in json_lines(&copied) {
        assert!(ids.iter().all(|id| event["data"]["session"] != *id), "{event}");
    }
    let deleted = dsh.invoke(&["session", "delete", copy.trim()]).ok().err;
    assert_eq!(deleted.matches("Deleted the branch").count(), 2, "{deleted}");

    dsh.configure("");
    let adopted = events.iter().find(|event| event["data"]["message"]["role"] == "assistant").unwrap();
    dsh.invoke(&["run", "--continue", &format!("Recall {}", adopted["seq"])]).ok();
    assert_has(dsh.results().last().unwrap(), &["drink.txt", "coffee"]);

    let fork = session(&["fork", &id, "--turn", "1"]);
    session(&["delete", &id]);
    assert_eq!(count(&["list", "--json"]), 1);
    dsh.invoke(&["run", "--resume", fork.trim(), "Thanks"]).ok();
    assert_eq!(dsh.requests().pop().unwrap().texts("user"), ["I am thirsty", "Make coffee.", "Thanks"]);
}

#[test]
fn an_embedder_runs_two_branches_and_adopts_one() {
    let user = barista();
    let builder = dsh_embed::Dsh::builder().env_clear().env("DSH_BIN", binary().display().to_string());
    let builder =
        user.env.iter().fold(builder.cwd(&user.work), |builder, (name, value)| builder.env(name, value));
    let dsh = builder.boot().unwrap();
    let agent = dsh.create().wait().unwrap();
    let [tea, coffee] = ["tea", "coffee"].map(|name| agent.branch(name, None).wait().unwrap());
    for turn in [tea.run("Make tea."), coffee.run("Make coffee.")] {
        assert_eq!(turn.wait().unwrap().outcome, Outcome::Done);
    }
    assert_eq!(tea.exec("cat drink.txt").wait().unwrap().output, "tea");
    assert_has(&coffee.diff().wait().unwrap().text, &["+coffee"]);
    tea.discard("weak").wait().unwrap();
    assert_eq!(coffee.adopt("strong").wait().unwrap().result.answer, "Here is your coffee.");
    assert_eq!(fs::read_to_string(user.work.join("drink.txt")).unwrap(), "coffee");
    assert!(!tea.cwd().exists());
}

#[test]
fn the_terminal_names_the_branch_that_asks_and_shows_the_answer_again_after_a_resume() {
    let dsh = with_two_branches(barista());
    let mut terminal = Terminal::start(&dsh);
    terminal.press("Ask first\r");
    terminal.wait_for("n) No");
    assert_has(&terminal.text(), &["● Branch \"coffee\" started", "? Branch \"tea\": "]);
    terminal.press("n\r");
    terminal.wait_for("Here is your coffee.");
    terminal.wait_idle();
    terminal.press("/exit\r");
    terminal.exits(0);
    let text = Terminal::with(&dsh, &["--continue"], 80).text();
    assert_has(&text, &["> Ask first", "Branch \"coffee\" adopted"]);
    assert_eq!(text.matches("Here is your").count(), 1, "{text}");
}
