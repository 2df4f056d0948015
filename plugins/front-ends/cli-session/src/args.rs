//! The command line of `dsh session`.

use clap::{Arg, ArgAction, Command, value_parser};

pub fn command() -> Command {
    let switch = |name: &'static str, help| Arg::new(name).long(name).action(ArgAction::SetTrue).help(help);
    let number = |name: &'static str, help| Arg::new(name).long(name).value_name("N").help(help);
    let most = |name, default: &'static str, help| {
        number(name, help).value_parser(value_parser!(u32).range(1..)).default_value(default)
    };
    let id =
        || Arg::new("id").value_name("ID").required(true).help("A session's id, or a unique start of it");
    let json = || switch("json", "Print JSON");
    let here = || switch("here", "Only this workspace's sessions");
    let action = |name: &'static str, about: &'static str| Command::new(name).about(about);
    Command::new("dsh session")
        .bin_name("dsh session")
        .no_binary_name(true)
        .about("Work with stored sessions. No model is needed.")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([
            action("list", "List the sessions, the one last written first").args([here(), json()]),
            action("show", "Show a session's folder, models, tokens and turns").args([id(), json()]),
            action("search", "Find what users, models and tools said").args([
                Arg::new("text")
                    .value_name("WORD")
                    .required(true)
                    .num_args(1..)
                    .help("All must be in one message"),
                here(),
                most("limit", "50", "The most hits"),
                most("per-session", "5", "The most hits of one session"),
                json(),
            ]),
            action("fork", "Copy a session, and print the copy's id")
                .args([id(), number("turn", "Keep only the first N turns").value_parser(value_parser!(u64))]),
            action("replay", "Show a conversation again; nothing runs").arg(id()),
            action("export", "Print the events of a session and of its subagents as JSON Lines").args([
                id(),
                switch("no-subagents", "Print only the session's own"),
                Arg::new("format")
                    .long("format")
                    .value_name("FORMAT")
                    .value_parser(["jsonl", "markdown", "atif"])
                    .default_value("jsonl")
                    .help("Markdown is for people, and ATIF for Harbor; only JSON Lines can be imported"),
            ]),
            action("import", "Store an exported session, and print its id").args([
                Arg::new("file").value_name("FILE").help("The export; stdin if this is absent or -"),
                switch("new-id", "Store it under a new id"),
                switch("here", "Make this workspace its folder, which is the default"),
                switch("keep-folder", "Let it work, and write, in the folder that the log names")
                    .conflicts_with("here"),
            ]),
            action("delete", "Remove sessions for good, with their subagents and files")
                .arg(id().num_args(1..)),
            action("migrate", "Move the sessions of earlier stores into the present one").arg(switch(
                "all",
                "From a shared database, also those whose folders are not on this machine",
            )),
            action("stores", "List the present store and the earlier ones").arg(json()),
            action("forget", "Stop looking in an earlier store; nothing is deleted").arg(
                Arg::new("store").value_name("STORE").required(true).help("Its id, as `stores` lists it"),
            ),
        ])
}
