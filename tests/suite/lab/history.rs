//! Sessions that begin with their parent's conversation, and the merging of their messages.

use dsh_tests::{Dsh, Model, Remote, Reply, assert_has};
use serde_json::json;

#[test]
fn a_subagent_with_history_reads_the_conversation_and_only_its_answer_comes_back() {
    let dsh = Dsh::with(Model::new(|request| {
        let is_subagent = request.texts("user").last().is_some_and(|text| text == "name it");
        match (is_subagent, request.results().len()) {
            (true, _) => Reply::text("a walrus"),
            (false, 0) => Reply::calls([("bash", json!({ "command": "echo walrus" }))]),
            (false, 1) => Reply::calls([(
                "subagent",
                json!({ "description": "", "prompt": "name it", "history": true }),
            )]),
            _ => Reply::text("done"),
        }
    }));
    assert_eq!(dsh.run(&[]).ok().out, "done\n");
    let [_, _, child, parent] = dsh.requests().try_into().unwrap();
    assert_eq!(child.texts("user"), ["go", "name it"]);
    assert_has(&child.results()[0], &["walrus"]);
    assert_has(&child.results()[1], &["still running"]);
    assert_has(&child.text, &["The conversation so far is that of the agent"]);
    assert_eq!(parent.texts("user"), ["go"]);
    assert_eq!(parent.results()[1], "a walrus");
}

/// The tool `aside` has a nested session go on in the folder `copy`, and merges its messages during the call.
const ASIDE: &str = r#"
host.tool({ name: "aside", description: "" }, async (_, ctx) => {
    const parent = { session: ctx.context.session };
    const { session } = await ctx.call("agents", "create", { cwd: "copy", parent, history: true });
    await ctx.call("agents", "run", { session, prepared: true });
    await ctx.call("agents", "merge", { session });
    return "merged";
});
host.add("turn.action", "note", null, { perform: () => ({ outcome: "done", answer: "noted" }) });
"#;

fn with_aside(model: Model) -> Dsh {
    let dsh = Dsh::with(model);
    dsh.file("copy/file", "");
    dsh.configure(&format!("[plugins.aside]\nuse = 'script'\nconfig.source = '''{ASIDE}'''"));
    dsh
}

#[test]
fn messages_that_are_merged_during_a_call_follow_its_result_and_name_the_parents_folder() {
    let dsh = with_aside(Model::new(|request| match request.results().len() {
        0 => Reply::calls([("aside", json!({}))]),
        1 => Reply::calls([("bash", json!({ "command": "pwd" }))]),
        _ => Reply::text("done"),
    }));
    let folder = dsh.file("file", "").parent().unwrap().canonicalize().unwrap().display().to_string();
    dsh.invoke(&["run", &format!("look in {folder}/file")]).ok();
    let [_, _, nested, parent] = dsh.requests().try_into().unwrap();
    assert_eq!(nested.texts("user"), [format!("look in {folder}/copy/file")]);
    assert_eq!(nested.results()[1].trim(), format!("{folder}/copy"));
    assert_eq!(parent.results()[0], "merged");
    assert_eq!(parent.results()[1].trim(), folder);
    let [task, note] = parent.texts("user").try_into().unwrap();
    assert_eq!(task, format!("look in {folder}/file"));
    assert_has(&note, &["a branch that was adopted"]);
}

#[test]
fn an_action_is_a_turn_without_a_model_and_a_turn_needs_something_to_answer() {
    let dsh = with_aside(Model::new(|_| Reply::text("hello")));
    let remote = Remote::start(&dsh, &[]);
    let session = remote.call("agents", "create", json!({})).unwrap()["session"].clone();
    let act = |action| remote.call("agents", "act", json!({ "session": session, "action": action }));
    assert_eq!(act("note").unwrap()["answer"], "noted");
    assert_has(&act("other").unwrap_err(), &["there is no action `other`"]);
    let empty = remote.call("agents", "run", json!({ "session": session, "prepared": true })).unwrap();
    assert_has(empty["reason"].as_str().unwrap(), &["nothing to answer"]);
    assert_eq!((dsh.requests().len(), dsh.events_of("turn.end").len()), (0, 2));
}
