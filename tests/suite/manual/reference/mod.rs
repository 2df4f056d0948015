//! Writes `docs/reference.md`, the users' reference, from the built product and from marks in its source.

mod entries;
mod limits;
mod marks;
mod plugins;
mod schema;

use std::collections::BTreeSet;

use self::plugins::Bundled;
use super::help::{CHAT, Help, ROOT};
use super::page::{Page, anchor};
use crate::generated::{keep_fresh, table};

const PAGE: &str = "docs/reference.md";
const UPDATE: &str = "DSH_UPDATE=1 cargo test --workspace --test suite manual::reference";

#[test]
fn the_reference_is_up_to_date() {
    let page = Page { path: PAGE.to_owned(), text: text() };
    // A heading that repeats would have a numbered anchor, which moves when another is added.
    let headings = page.text.lines().filter(|line| line.starts_with("##")).map(anchor);
    let mut seen = BTreeSet::new();
    let repeated = Vec::from_iter(headings.filter(|heading| !seen.insert(heading.clone())));
    assert!(repeated.is_empty(), "{repeated:?}");
    keep_fresh(&page.path, &page.text, UPDATE);
}

fn text() -> String {
    let bundled = Bundled::ask();
    let entries = entries::ask(&bundled);
    let marks = marks::all();
    let sections = [
        ("Commands", commands()),
        ("Slash commands", entries::slash_commands(&entries)),
        ("Variables", plugins::variables(&bundled, &marks)),
        ("Profiles", plugins::profile_keys()),
        ("Plugins", plugins::section(&bundled, &marks)),
        ("Tools", entries::tools(&entries)),
        ("Limits", limits::section(&marks)),
    ];
    let contents = Vec::from_iter(sections.iter().map(|(title, _)| link(title, title)));
    let mut blocks = vec![
        "# Reference".to_owned(),
        format!("<!-- Generated from dsh itself. To bring it up to date, run: {UPDATE} -->"),
        contents.join(" · "),
        "The services, points and events that plugins use are in [the contracts](contracts.md).".to_owned(),
    ];
    for (title, section) in sections {
        blocks.push(format!("## {title}"));
        blocks.extend(section);
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn commands() -> Vec<String> {
    let row = |command: &Help| {
        let short = |it: &Help| link(&format!("`{}`", it.words.last().unwrap()), &it.name());
        let subcommands = Vec::from_iter(command.subcommands.iter().map(short));
        vec![link(&format!("`{}`", command.name()), &command.name()), subcommands.join(", ")]
    };
    let mut blocks = vec![table(&["Command", "Its subcommands"], ROOT.subcommands.iter().map(row))];
    blocks.extend(["### `dsh`".to_owned(), help_block(&ROOT)]);
    blocks.extend(["### `dsh` without a command".to_owned(), help_block(&CHAT)]);
    let mut waiting = Vec::from_iter(ROOT.subcommands.iter().rev());
    while let Some(command) = waiting.pop() {
        blocks.extend([format!("### `{}`", command.name()), help_block(command)]);
        waiting.extend(command.subcommands.iter().rev());
    }
    blocks
}

fn help_block(command: &Help) -> String {
    let lines = Vec::from_iter(command.text.trim().lines().map(str::trim_end));
    format!("```text\n{}\n```", lines.join("\n"))
}

/// A link to a heading of this page.
fn link(text: &str, heading: &str) -> String {
    format!("[{text}](#{})", anchor(heading))
}

/// With commas between the thousands.
fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// A description as Markdown: `<` and `*` outside code stay text.
fn escaped(description: &str) -> String {
    let escape = |(at, part): (usize, &str)| match at % 2 {
        0 => part.replace('<', "\\<").replace('*', "\\*"),
        _ => part.to_owned(),
    };
    Vec::from_iter(description.split('`').enumerate().map(escape)).join("`")
}
