//! The offer to trust a workspace that has the only key.

use dsh_tests::{Dsh, KEY, assert_has};

use super::{Terminal, parrot};

fn with_only_the_workspaces_key() -> Dsh {
    let mut dsh = parrot();
    dsh.env.remove("DEEPSEEK_API_KEY");
    dsh.env.remove("OPENAI_BASE_URL");
    dsh.file(".env", format!("DEEPSEEK_API_KEY={KEY}\nROUTE_KEY={KEY}"));
    dsh
}

fn answer(dsh: &Dsh, args: &[&str], keys: &str) -> Terminal {
    let terminal = Terminal::spawn(dsh, args, 200);
    terminal.wait_for("Trust this workspace?");
    terminal.press(keys);
    terminal
}

#[test]
fn a_yes_trusts_the_workspace_and_its_key_counts_at_once() {
    let route = "llm.routes.mine={ adapter = 'deepseek', key_variable = 'ROUTE_KEY' }";
    for args in [&[][..], &["--adapter", "mine", "--set", route]] {
        let dsh = with_only_the_workspaces_key();
        let terminal = answer(&dsh, args, "yes\r");
        terminal.wait_idle();
        terminal.enter("hi", "got hi.");
        assert_eq!(dsh.requests()[0].headers["authorization"], format!("Bearer {KEY}"));
    }
}

#[test]
fn anything_else_trusts_nothing() {
    let dsh = with_only_the_workspaces_key();
    assert_has(&answer(&dsh, &[], "\r").exits(2), &["run `dsh trust`"]);
    answer(&dsh, &[], "\x03").exits(2);
    assert!(!dsh.home.join("trust").exists() && dsh.requests().is_empty());
}
