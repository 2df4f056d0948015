//! The headless front ends, and the slash commands that every front end offers.

mod commands;
mod demo;
mod history;
mod run;
mod session;

use dsh_front_end::{FrontEnd, conversation, front_end, progress, terminal};
use dsh_sdk::Plugin;

// Not unmappable: a thread that waits for stdin cannot be joined.
dsh_sdk::export!(
    front_end("cli-run", run::main).description("Do one task, and print the answer"),
    front_end("cli-demo", demo::main)
        .description("Watch the agent mend a test, with scripted model replies")
        .writes("a scratch folder in the temp folder"),
    Plugin::new("slash-commands", commands::start)
        .description("/help, /clear and /plugins")
        .writes("the terminal's history, to remove a deleted session's prompts")
        .without_io(),
    session::plugin(),
);
