//! `ask_user_question`.

use dsh_tests::{Reply, assert_has, fixture_row};
use serde_json::{Value, json};

use super::{calling, results};

fn ask(questions: Value) -> Reply {
    Reply::call("ask_user_question", json!({ "questions": questions }))
}

#[test]
fn the_model_reads_choices_words_and_silence() {
    let options = json!([{ "label": "red", "description": "warm" }, { "label": "blue" }]);
    let colours = json!({ "question": "Which?", "options": options, "multi_select": true });
    let dsh =
        calling([ask(json!([colours, { "question": "Why?" }, { "question": "Sure?" }])), ask(json!([]))]);
    dsh.configure(&fixture_row("user", "agent", "user", "config.answers = ['red,blue', ':just so', '']"));
    let [answers, none] = results(&dsh, &[]);
    assert_eq!(answers, "Which?\n→ red; blue\nWhy?\n→ just so\nSure?\n→ (no answer)");
    assert_has(&none, &["ask 1 to 8 questions"]);
    let first = &dsh.asked()[0];
    assert_eq!((&first["choices"][0]["description"], &first["multiple"]), (&json!("warm"), &json!(true)));
}

#[test]
fn with_nobody_there_the_model_is_told_at_once() {
    let [result] = results(&calling([ask(json!([{ "question": "Which?" }]))]), &[]);
    assert_has(&result, &["Nobody is there to answer"]);
}
