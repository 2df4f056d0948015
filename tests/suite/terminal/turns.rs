//! Steering, cancelling, resuming, and what others do to the session.

use dsh_tests::{Dsh, Model, Reply, assert_has, until};
use rustix::process::Signal;

use super::{Terminal, directed, held, parrot, said, stalling};

#[test]
fn typing_steers_the_turn_and_a_command_waits_for_its_end() {
    let (dsh, reply) = held();
    let terminal = Terminal::start(&dsh);
    terminal.press("first\r");
    until("the request", || dsh.requests().len() == 1);
    terminal.press("/mode minimal\rand this\rhalf");
    terminal.wait_for("  sent: and this\n  next: /mode minimal\n> half");
    reply.send(Reply::text("One.")).and(reply.send(Reply::text("Two."))).unwrap();
    terminal.wait_for(
        "> first\n\nOne.\n\n> and this\n\nTwo.\n\n> /mode minimal\n\nThe mode is now minimal.\n\n> half",
    );
    assert_eq!((said(&dsh), dsh.events_of("turn.start").len()), (vec!["first".into(), "and this".into()], 1));
}

#[test]
fn ctrl_c_cancels_the_turn_and_what_waits_for_it_and_twice_exits() {
    for term in ["xterm", "dumb"] {
        let mut dsh = Dsh::new([stalling("one\n"), Reply::text("Done."), stalling("two\n")]);
        dsh.set("TERM", term);
        let mut terminal = Terminal::start(&dsh);
        terminal.press("first\r/clear\r/exit\r");
        terminal.wait_for("one");
        terminal.press("\x03");
        terminal.wait_for("the turn was cancelled");
        terminal.enter("second", "Done.");
        assert_eq!(said(&dsh), ["first", "second"]);
        terminal.press("third\r");
        terminal.wait_for("two");
        terminal.press("\x03");
        terminal.wait_until("the cancel", |text| text.matches("was cancelled").count() == 2);
        terminal.press("\x03");
        assert_has(&terminal.exits(130), &["not run: /clear", "not run: /exit", "dsh --resume"]);
    }
}

#[test]
fn term_and_hup_restore_the_terminal_and_close_the_turn() {
    for (signal, code) in [(Signal::TERM, 143), (Signal::HUP, 129)] {
        let dsh = Dsh::new([stalling("half")]);
        let mut terminal = Terminal::start(&dsh);
        terminal.press("go\r");
        terminal.wait_for("half");
        terminal.signal(signal);
        assert!(!terminal.exits(code).contains("Ctrl+C cancels"));
        assert_eq!(dsh.events().last().unwrap()["data"]["outcome"], "cancelled");
    }
}

#[test]
fn continuing_shows_the_tail_and_an_effect_changes_the_session() {
    let dsh = parrot();
    let mut piped = dsh.start(&[]);
    piped.write((0..30).map(|at| format!("line{at}\n")).collect::<String>());
    piped.finish().ok();
    let id = dsh.events()[0]["data"]["id"].clone();
    let tail = ["earlier messages are not shown", "> line28\n\ngot line28.\n\n> line29\n\ngot line29.\n"];
    let mut terminal = Terminal::with(&dsh, &["--continue"], 80);
    terminal.wait_for("110/1M tokens");
    terminal.press("\x04");
    let text = terminal.exits(0);
    assert_has(&text, &tail);
    assert!(!text.contains("line0"));

    let terminal = Terminal::start(&dsh);
    terminal.enter("elsewhere", "got elsewhere.");
    terminal
        .enter(&format!(r#"/effect {{"session":{id},"prompt":"onward","draft":"edit me"}}"#), "got onward.");
    assert_has(&terminal.text(), &[tail[1], "> onward\n\ngot onward.\n\n> edit me\n"]);
    assert_eq!(said(&dsh)[29..], ["line29", "onward"]);
}

#[test]
fn notices_and_the_messages_and_turns_of_others_show_above_the_input() {
    let dsh = parrot();
    let terminal = Terminal::start(&dsh);
    terminal.enter("/meddle", "armed");
    terminal.press("half");
    dsh.file("gate", "");
    terminal.wait_for("take note\n\n● director: injected\n\n● director: wake up\n\ngot wake up.\n\n> half\n");
}

#[test]
fn the_conversation_outlasts_agents_the_loop_and_the_store() {
    let (dsh, reply) = held();
    let terminal = Terminal::start(&dsh);
    reply.send(stalling("so far")).unwrap();
    terminal.press("first\r");
    terminal.wait_for("so far");
    dsh.configure("plugins.agents.isolation = 'process'");
    terminal.wait_for("dsh: the agent was stopped");
    for row in ["loop", "sessions", "agents"] {
        terminal.enter(&format!("/plugins restart {row}"), &format!("Row `{row}` is active."));
        reply.send(Reply::text(&format!("Past {row}."))).unwrap();
        terminal.enter(row, &format!("Past {row}."));
    }
    assert_eq!(said(&dsh), ["first", "loop", "sessions", "agents"]);
    assert_eq!(["so far", "> first", "Past loop"].map(|part| terminal.text().matches(part).count()), [1; 3]);
}

#[test]
fn a_failed_turn_and_a_cancelled_command_give_the_prompt_back() {
    let dsh = directed(Dsh::new([Reply::refusal(401, "revoked"), Reply::text("Fine.")]));
    let terminal = Terminal::start(&dsh);
    terminal.enter("first", "revoked");
    terminal.press("/stall\r");
    terminal.wait_for("Working");
    terminal.enter("\x03", "dsh: cancelled");
    terminal.enter("second", "Fine.");
    assert_eq!(terminal.text().matches("revoked").count(), 1);
}

#[test]
fn a_message_typed_just_before_ctrl_c_is_sent_or_comes_back() {
    let dsh = Dsh::with(Model::new(|_| stalling("so far")));
    let terminal = Terminal::start(&dsh);
    for round in 0..5 {
        let message = format!("walrus{round}");
        terminal.press(&format!("{message}\r\x03"));
        // In the input or in the conversation, it follows the prompt's mark.
        terminal.wait_until("the message", |text| {
            text.contains(&format!("> {message}\n"))
                && text.contains("again exits")
                && !text.contains("C cancels")
        });
        let is_logged = dsh.events_of("user.message").iter().any(|it| it.to_string().contains(&message));
        let is_in_input = terminal.text().contains(&format!("> {message}\n  Ctrl+C again"));
        assert_ne!(is_logged, is_in_input);
        terminal.press("\x15");
    }
}

#[test]
fn messages_that_wait_for_a_cancelled_command_come_back_and_are_shown_at_the_exit() {
    let dsh = parrot();
    let mut terminal = Terminal::start(&dsh);
    terminal.press("/stall\rone\r/clear\rtwo\rhalf");
    terminal.wait_for("> half");
    terminal.press("\x03");
    terminal.wait_for("> one\n  two\n  half");
    terminal.enter("", "got one+two+half.");

    terminal.press("/stall\rlast\r");
    terminal.wait_for("next: last");
    terminal.press("\x03\x03");
    assert_has(&terminal.exits(130), &["not run: /clear", "Not sent: last"]);
}

#[test]
fn a_message_whose_turn_cannot_start_comes_back() {
    let dsh = Dsh::new([]);
    dsh.configure("plugins.agents.config.max_session_bytes = 1");
    let terminal = Terminal::start(&dsh);
    terminal.enter("this fills the conversation", "past the limit");
    terminal.press("walrus\r");
    terminal.wait_for("max_session_bytes`\n\n> walrus\n  deepseek");
}

#[test]
fn a_steering_message_that_the_model_has_not_had_comes_back_at_ctrl_c() {
    let dsh = Dsh::new([stalling("so far"), Reply::text("Done.")]);
    let terminal = Terminal::start(&dsh);
    terminal.press("first\r");
    terminal.wait_for("so far");
    terminal.press("one\rtwo\r");
    terminal.wait_for("sent: two");
    terminal.press("\x03");
    terminal.wait_for("> one\n  two\n  Ctrl+C again");
    terminal.enter("", "Done.");
    assert_eq!(said(&dsh), ["first", "one\ntwo"]);
}
