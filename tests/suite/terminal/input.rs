//! Editing, history and completion.

use std::os::unix::fs::PermissionsExt;

use dsh_tests::{Dsh, Reply};

use super::{Terminal, parrot, said};

#[test]
fn pasted_and_continued_lines_are_one_message() {
    let dsh = parrot();
    let terminal = Terminal::start(&dsh);
    assert!(terminal.screen().bracketed_paste());
    terminal.press("\x1b[200~one\r\n\ttwo\x1b[2J\r\x1b[201~");
    terminal.wait_for("> one\n      two␛[2J");
    assert!(dsh.requests().is_empty());
    terminal.enter("three\\\rfour\x1b\rfive", "got one");
    assert_eq!(said(&dsh), ["one\n\ttwo\x1b[2J\nthree\nfour\nfive"]);
}

#[test]
fn wide_characters_wrap_and_keep_the_cursor_in_place() {
    let dsh = parrot();
    let terminal = Terminal::with(&dsh, &[], 20);
    terminal.press("水水水水水水水水火🙂木\x1b[D\x7fx");
    terminal.wait_for("> 水水水水水水水水\n  火x木");
    assert_eq!(terminal.screen().cursor_position().1, 5);
    terminal.enter("\x01a\x05 junk\x17", "got a");
    assert_eq!(said(&dsh), ["a水水水水水水水水火x木"]);
}

#[test]
fn the_history_is_private_and_lasts() {
    let dsh = parrot();
    let mut terminal = Terminal::start(&dsh);
    terminal.enter("first\\\rline", "got first+line.");
    terminal.enter("second", "got second.");
    terminal.press("\x04");
    terminal.exits(0);
    assert_eq!(dsh.home.join("history").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let terminal = Terminal::start(&dsh);
    terminal.press("draft\x1b[A");
    terminal.wait_for("> second");
    terminal.enter("\x1b[B", "got draft.");
    terminal.enter("irs\x12", "got first+line.");
}

#[test]
fn tab_completes_commands_and_their_arguments() {
    let dsh = parrot();
    let terminal = Terminal::start(&dsh);
    terminal.press("/plu");
    terminal.wait_for("/plugins  List, reload");
    terminal.press("\tre\t\t");
    terminal.wait_for("> /plugins restart\n");
    terminal.enter(" direc\t", "Row `director` is active.");
    terminal.enter("/mode mi\t", "The mode is now minimal.");
    terminal.enter("/mode every\t", "The mode is now standard.");
}

#[test]
fn ctrl_c_clears_the_line_and_leaving_at_once_stores_nothing() {
    for (keys, code) in [("\x04", 0), ("/exit\r", 0), ("/quit\r", 0), ("\x03\x03", 130)] {
        let dsh = parrot();
        let mut terminal = Terminal::start(&dsh);
        terminal.press("never mind\x03");
        terminal.enter("/mode", "* standard");
        terminal.enter("/context", "Context: about");
        terminal.press(keys);
        assert!(!terminal.exits(code).contains("never mind"));
        assert!(dsh.logs().is_empty() && dsh.requests().is_empty());
    }
}

#[test]
fn the_path_of_an_image_attaches_it() {
    let dsh = Dsh::new([Reply::text("Seen.")]);
    for name in ["a.png", "my shot.PNG", "b (1).png", "named.png"] {
        dsh.file(name, b"\x89PNG\r\n\x1a\n");
    }
    dsh.file("fake.png", "text");
    let terminal = Terminal::start(&dsh);
    terminal.enter("see fake.png", "cannot attach");
    terminal.wait_for("> see fake.png");
    terminal.enter("\x03it's a.png, 'my shot.PNG' b\\ \\(1\\).png `named.png` gone.png a.png", "Seen.");
    let [message] = &dsh.events_of("user.message")[..] else { panic!("expected one message") };
    let kinds: Vec<_> = message["data"]["content"].as_array().unwrap().iter().map(|it| &it["type"]).collect();
    assert_eq!(kinds, ["image", "image", "image", "text"]);
}
