//! Approvals and the model's questions.

use dsh_tests::{Dsh, Reply, assert_has, until};
use serde_json::{Value, json};

use super::{Terminal, directed, held, said};

fn approval(title: &str, kind: &str, text: &str) -> (&'static str, Value) {
    let choices = ["once", "always", "no"].map(|value| json!({ "value": value }));
    let details = [json!({ "kind": kind, "text": text })];
    let ask = json!({ "title": title, "details": details, "choices": choices, "approval": true, "free_text": true });
    ("put", json!({ "ask": ask.to_string() }))
}

fn answers(dsh: &Dsh) -> Vec<Value> {
    dsh.results().iter().map(|result| serde_json::from_str(result).unwrap()).collect()
}

#[test]
fn approvals_come_one_at_a_time_and_take_each_answer() {
    let calls = (0..4).map(|_| approval("May it?", "command", "ls"));
    let dsh = directed(Dsh::new([Reply::calls(calls), Reply::text("Over.")]));
    let terminal = Terminal::start(&dsh);
    terminal.press("go\r");
    // A bare Enter chooses nothing.
    for (at, keys) in ["\ry\r", "\x1b[B\x1b[B\r", "n\r", "use git\r"].into_iter().enumerate() {
        terminal.wait_until("the question", |text| text.matches("? May it?").count() == at + 1);
        terminal.press(keys);
    }
    terminal.wait_for("Over.");
    for (chosen, text) in [("once", None), ("always", None), ("no", None), ("no", Some("use git"))] {
        assert!(answers(&dsh).contains(&json!({ "chosen": [chosen], "text": text })), "{:?}", answers(&dsh));
    }
}

#[test]
fn the_screen_keeps_what_an_approval_has_allowed() {
    let arguments = json!({ "command": "echo hi", "description": "greet", "escalate": "needed" });
    let dsh = Dsh::new([Reply::call("bash", arguments), Reply::text("Over.")]);
    let terminal = Terminal::start(&dsh);
    terminal.press("go\r");
    terminal.wait_for("n) No");
    terminal.press("a\r");
    terminal.wait_for("Over.");
    assert_has(&terminal.text(), &["→ Yes, and always for commands that fit `echo *`"]);
}

#[test]
fn a_call_is_said_to_be_refused_or_stopped() {
    let escalated = Reply::call("bash", json!({ "command": "true", "escalate": "needed" }));
    let dsh = Dsh::new([escalated, Reply::bash("touch began; sleep 600")]);
    let terminal = Terminal::start(&dsh);
    terminal.press("go\r");
    terminal.wait_for("n) No");
    terminal.press("n\r");
    terminal.wait_for("│ (refused)");
    until("the command", || dsh.work.join("began").exists());
    terminal.press("\x03");
    terminal.wait_for("│ (stopped)");
}

#[test]
fn an_approval_shows_all_of_a_command_and_hides_nothing() {
    let long: String = (0..60).map(|at| format!("\necho {at}")).collect();
    let command = format!("rm x\r\x1b[2Kls \u{202e}a\u{200b}b{}{long}", "c".repeat(60));
    let dsh = directed(Dsh::new([Reply::calls([approval("Run?", "command", &command)])]));
    let terminal = Terminal::start(&dsh);
    terminal.press("go\r");
    terminal.wait_for("Scroll up: this has 63 rows.");
    let lines = long.replace('\n', "\n  │ ");
    assert_has(&terminal.text(), &["  │ rm x␍␛[2Kls <U+202E>a<U+200B>bccc", "c\n  ┆ ccc", &lines]);
}

#[test]
fn what_was_typed_ahead_answers_no_approval() {
    for term in ["xterm", "dumb"] {
        let (mut dsh, reply) = held();
        dsh.set("TERM", term);
        let terminal = Terminal::start(&dsh);
        terminal.press("go\r");
        until("the request", || dsh.requests().len() == 1);
        terminal.press("yes\ry");
        terminal.wait_until("the typing", |text| text.contains("yes\ny") || text.contains("yes\n> y"));
        reply
            .send(Reply::calls([approval("Write?", "diff", "-a\n+b\n")]))
            .and(reply.send(Reply::text("Over.")))
            .unwrap();
        terminal.wait_for("? Write?\n  │ -a\n  │ +b\n  y) once");
        terminal.press("\rn\r");
        terminal.wait_for("Over.");
        assert_eq!(answers(&dsh), [json!({ "chosen": ["no"], "text": null })]);
        assert_eq!(said(&dsh), ["go", "yes"]);
        assert_eq!(terminal.text().contains("\n> y\n"), term == "xterm");
    }
}

#[test]
fn a_cancelled_question_is_withdrawn() {
    let dsh = directed(Dsh::new([Reply::calls([approval("Run?", "command", "ls")]), Reply::text("Over.")]));
    let terminal = Terminal::start(&dsh);
    terminal.press("go\r");
    terminal.wait_for("y) once");
    terminal.press("\x03");
    terminal.wait_for("(withdrawn)");
    terminal.enter("y", "Over.");
    assert_eq!(said(&dsh), ["go", "y"]);
    assert!(!terminal.text().contains("y) once"));
}

#[test]
fn the_models_questions_take_choices_or_words_and_a_pipe_has_nobody() {
    let options = ["red", "green", "blue"].map(|label| json!({ "label": label }));
    let ask =
        |question, multiple| json!({ "question": question, "options": options, "multi_select": multiple });
    let questions = [ask("One?", false), ask("Some?", true), ask("Ticks?", true), ask("Other?", false)];
    let script =
        || [Reply::call("ask_user_question", json!({ "questions": questions })), Reply::text("Over.")];
    let dsh = Dsh::new(script());
    let terminal = Terminal::start(&dsh);
    terminal.press("go\r");
    for (title, keys) in
        [("One", "2\r"), ("Some", "1, 3\r"), ("Ticks", "\x1b[A \x1b[A \r"), ("Other", "teal\r")]
    {
        terminal.wait_for(&format!("? {title}?"));
        terminal.press(keys);
    }
    terminal.wait_for("→ teal\n\nOver.");
    // Keys still come one by one.
    terminal.press("/cl");
    terminal.wait_for("/clear");
    assert_eq!(dsh.results(), ["One?\n→ green\nSome?\n→ red; blue\nTicks?\n→ green; blue\nOther?\n→ teal"]);

    let dsh = Dsh::new(script());
    let mut piped = dsh.start(&[]);
    piped.write("go\n");
    piped.finish().ok();
    assert_has(&dsh.results()[0], &["Nobody is there"]);
}

#[test]
fn one_key_answers_an_approval_and_a_word_that_begins_with_it_is_a_note() {
    let calls = (0..5).map(|_| approval("May it?", "command", "ls"));
    let dsh = directed(Dsh::new([Reply::calls(calls), Reply::text("Over.")]));
    let terminal = Terminal::start(&dsh);
    terminal.press("go\r");
    // Ctrl+E makes the first letter a key of its own.
    for (at, keys) in ["y", "N", "a\x05dd tests\r", "\ty\r", "a"].into_iter().enumerate() {
        terminal.wait_until("the question", |text| text.matches("? May it?").count() == at + 1);
        terminal.press(keys);
    }
    terminal.wait_for("Over.");
    let expected =
        [("once", None), ("no", None), ("no", Some("add tests")), ("no", Some("y")), ("always", None)];
    for (chosen, text) in expected {
        assert!(answers(&dsh).contains(&json!({ "chosen": [chosen], "text": text })), "{:?}", answers(&dsh));
    }
}

#[test]
fn a_question_waits_for_the_pager_whose_keys_do_not_answer_it() {
    let (dsh, reply) = held();
    let terminal = Terminal::start(&dsh);
    reply.send(Reply::bash("echo seal")).unwrap();
    terminal.press("go\r");
    until("the second request", || dsh.requests().len() == 2);
    terminal.wait_for("│ seal");
    terminal.press("\x0f");
    terminal.wait_for("q closes");
    reply.send(Reply::calls([approval("Run?", "command", "ls")])).unwrap();
    terminal.wait_for("A question waits");
    terminal.press("y\rq");
    terminal.wait_for("y) once");
    reply.send(Reply::text("Over.")).unwrap();
    terminal.enter("n", "Over.");
    assert_has(&dsh.results()[1], &[r#""chosen":["no"]"#]);
}
