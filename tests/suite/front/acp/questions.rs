//! Approvals and questions.

use dsh_tests::Model;

use super::*;
use crate::lab::clients::{barista, with_two_branches};

#[test]
fn an_approval_is_tied_to_its_call_and_only_an_offered_yes_allows_it() {
    let write = json!({ "file_path": "../note", "content": "new\n", "escalate": "it must" });
    let commands =
        ["touch ../yes", "touch ../no", "touch ../unknown", "touch ../dismissed", "touch ../broken"];
    let dsh =
        Dsh::new(commands.map(escalated).into_iter().chain([Reply::call("write", write), Reply::text("ok")]));
    let note = dsh.work.with_file_name("note");
    dsh.file(&note, "old\n");
    let mut editor = Editor::open(&dsh, &[]);
    let id = editor.begin("go");
    let first = editor.pick("once");
    assert_eq!(first["toolCall"]["status"], "pending");
    assert_eq!(
        each(first["options"].as_array().unwrap(), "kind"),
        ["allow_once", "allow_always", "reject_once"]
    );
    assert_has(first["toolCall"]["title"].as_str().unwrap(), &["outside the sandbox", "touch ../yes"]);
    assert_has(
        &first["toolCall"]["content"].to_string(),
        &["outside the sandbox", "touch ../yes", "it must"],
    );
    editor.pick("no");
    editor.pick("yes");
    let request = editor.question(PERMISSION);
    editor.answer(&request, json!({ "outcome": { "outcome": "cancelled" } }));
    let request = editor.question(PERMISSION);
    editor.answer(&request, json!({ "outcome": "once" }));
    let diff = json!({ "type": "diff", "path": note, "oldText": "old\n", "newText": "new\n" });
    assert!(editor.pick("once")["toolCall"]["content"].as_array().unwrap().contains(&diff));

    let calls = calls(&editor.ends(id, "end_turn"));
    assert_eq!(calls[0]["toolCallId"], first["toolCall"]["toolCallId"]);
    assert_eq!(each(&calls, "status"), ["completed", "failed", "failed", "failed", "failed", "completed"]);
    assert_has(&calls[1]["content"].to_string(), &["The call was refused."]);
    let made = ["yes", "no", "unknown", "dismissed", "broken"].map(|it| dsh.work.with_file_name(it).exists());
    assert_eq!(made, [true, false, false, false, false]);
    editor.finish();
}

#[test]
fn a_cancel_withdraws_a_permission_request_and_a_late_yes_does_nothing() {
    let dsh = Dsh::new([escalated("touch ../late"), escalated("touch ../next"), Reply::text("ok")]);
    let mut editor = Editor::open(&dsh, &[]);
    let first = editor.begin("one");
    let request = editor.question(PERMISSION);
    editor.cancel();
    let second = editor.begin("two");
    editor.ends(first, "cancelled");
    let withdraws =
        |it: &Value| it["method"] == "$/cancel_request" && it["params"]["requestId"] == request["id"];
    editor.wait_for("the withdrawal", |heard| heard.into_iter().find(withdraws));
    editor.answer(&request, json!({ "outcome": { "outcome": "selected", "optionId": "once" } }));
    assert!(editor.pick("once")["toolCall"]["title"].as_str().unwrap().ends_with(" touch ../next"));
    editor.ends(second, "end_turn");
    let calls = calls(&editor.updates(&editor.heard()));
    assert_eq!(each(&calls, "status"), ["failed", "completed"]);
    assert_has(&calls[0]["content"].to_string(), &["The call was stopped."]);
    assert_eq!(["late", "next"].map(|it| dsh.work.with_file_name(it).exists()), [false, true]);
    editor.finish();
}

#[test]
fn a_subagent_asks_in_the_session_that_started_it() {
    let delegate = Reply::call("subagent", json!({ "description": "Touch", "prompt": "touch it" }));
    let dsh = Dsh::new([delegate, escalated("touch ../nested"), Reply::text("touched"), Reply::text("ok")]);
    let mut editor = Editor::open(&dsh, &[]);
    let id = editor.begin("go");
    let asked = &editor.pick("once")["toolCall"];
    assert_has(asked["title"].as_str().unwrap(), &["Subagent", "touch ../nested"]);
    let updates = editor.ends(id, "end_turn");
    assert_eq!((&calls(&updates)[0]["toolCallId"], &*said(&updates)), (&asked["toolCallId"], "ok"));
    assert!(dsh.work.with_file_name("nested").exists());
    assert_eq!(editor.call("session/list", json!({}))["sessions"].as_array().unwrap().len(), 1);
    editor.finish();
}

#[test]
fn a_branch_asks_under_its_name_and_the_adopted_answer_is_said_once() {
    let dsh = with_two_branches(barista());
    let mut editor = Editor::open(&dsh, &[]);
    let id = editor.begin("Ask first");
    assert!(editor.pick("no")["toolCall"]["title"].as_str().unwrap().starts_with("Branch \"tea\": "));
    let live = editor.ends(id, "end_turn");
    let load = editor.send("session/load", json!({ "cwd": dsh.work, "mcpServers": [] }));
    editor.response(load);
    for updates in [live, editor.updates_for(load)] {
        assert_eq!(said(&updates).trim(), "Here is your coffee.");
        assert_has(&joined(&updates, "agent_thought_chunk"), &["\"tea\" discarded", "\"coffee\" adopted"]);
    }
    editor.finish();
}

#[test]
fn a_subagent_in_the_background_asks_on_a_call_of_its_own() {
    let dsh = Dsh::with(Model::new(|request| match (&request.texts("user")[..], request.results().len()) {
        ([task], 0) if task == "wait" => Reply::bash("until [ -e open ]; do sleep 0.01; done"),
        ([task], 1) if task == "wait" => escalated("touch ../later"),
        ([_], 0) => Reply::call(
            "subagent",
            json!({ "description": "Wait", "prompt": "wait", "run_in_background": true }),
        ),
        ([_], _) => Reply::text("ok"),
        _ => Reply::text("It has reported."),
    }));
    let mut editor = Editor::open(&dsh, &[]);
    editor.prompt("go");
    dsh.file("open", "");
    let asked = &editor.pick("once")["toolCall"];
    editor.sees("It has reported.");
    let calls = calls(&editor.updates(&editor.heard()));
    assert_eq!(each(&calls, "status"), ["completed", "completed"]);
    assert_eq!(calls[1]["toolCallId"], asked["toolCallId"]);
    assert!(dsh.work.with_file_name("later").exists());
    editor.finish();
}

fn asking() -> Dsh {
    let options = json!([{ "label": "Red" }, { "label": "Blue", "description": "calm" }]);
    let colours =
        json!({ "questions": [{ "question": "Colour?", "options": options, "multi_select": true }] });
    let name = json!({ "questions": [{ "question": "Name?" }] });
    Dsh::new([Reply::calls([("ask_user_question", colours), ("ask_user_question", name)]), Reply::text("ok")])
}

#[test]
fn a_question_is_a_form_where_the_editor_has_them() {
    let dsh = asking();
    let mut editor = Editor::start(&dsh, &[], json!({ "elicitation": { "form": {} } }));
    editor.new_session(&dsh.work, json!([]));
    let id = editor.begin("go");
    for content in [json!({ "choice": ["Red", "Green", "Blue"] }), json!({ "text": "dsh" })] {
        let request = editor.question("elicitation/create");
        let field = content.as_object().unwrap().keys().next().unwrap();
        assert!(request["params"]["requestedSchema"]["properties"][field].is_object(), "{request}");
        editor.answer(&request, json!({ "action": "accept", "content": content }));
    }
    editor.ends(id, "end_turn");
    assert_eq!(dsh.results(), ["Colour?\n→ Red; Blue", "Name?\n→ dsh"]);
    editor.finish();
}

#[test]
fn elsewhere_a_question_is_a_permission_request() {
    let dsh = asking();
    let mut editor = Editor::open(&dsh, &[]);
    let id = editor.begin("go");
    let asked = editor.pick("2");
    assert_eq!(asked["toolCall"]["title"], "Colour?");
    assert_eq!(each(asked["options"].as_array().unwrap(), "name"), ["Red", "Blue: calm", "Skip"]);
    editor.ends(id, "end_turn");
    assert_eq!(dsh.results()[0], "Colour?\n→ Blue");
    assert_has(&dsh.results()[1], &["ask this in your reply"]);
    editor.finish();
}

#[test]
fn an_accepted_plan_ends_plan_mode() {
    let dsh = Dsh::new([Reply::call("exit_plan_mode", json!({ "plan": "# Do it" })), Reply::text("ok")]);
    let mut editor = Editor::open(&dsh, &[]);
    editor.call("session/set_mode", json!({ "modeId": "plan" }));
    let id = editor.begin("go");
    assert_eq!(editor.pick("once")["toolCall"]["content"][1]["content"]["text"], "# Do it");
    editor.ends(id, "end_turn");
    let modes = of(&editor.updates(&editor.heard()), "current_mode_update");
    assert_eq!(each(&modes, "currentModeId"), ["plan", "standard"]);
    editor.finish();
}

#[test]
fn an_approval_names_the_characters_that_would_hide_a_part_of_it() {
    let dsh = Dsh::new([escalated("echo a\u{202e}b\rc"), Reply::text("ok")]);
    let mut editor = Editor::open(&dsh, &[]);
    let id = editor.begin("go");
    let asked = editor.pick("no");
    for shown in [&asked["toolCall"]["title"], &asked["toolCall"]["content"]] {
        assert_has(&shown.to_string(), &["echo a<U+202E>b<U+000D>c"]);
    }
    editor.ends(id, "end_turn");
}
