//! Writes `docs/contracts.md` from the contracts.

use super::contracts::{Body, CONTRACTS, Contract, Field, Shape, Type};
use super::{UPDATE, keep_fresh};
use crate::generated::table;

const PAGE: &str = "docs/contracts.md";

const PREFACE: &str = "\
A **service** is called by its name. A **point** is a list of entries, each with a name and a `meta`,
which are listed and then called by id. All messages are JSON, with the field names given here. The
Rust types have the names of the headings, in `dsh_services`, or in `dsh_abi` for the host's own.

A field marked `?` may be left out, which gives its default. Readers ignore fields that they do not
know. A `path` is a string; `u64` and the like are integers of that range. Any call may end with a
[fault](#wirefault). [`dsh.h`](../plugin-api/abi/include/dsh.h) describes the frames that carry all this.";

#[test]
fn the_page_of_contracts_is_up_to_date() {
    keep_fresh(PAGE, &page());
}

fn page() -> String {
    let mut blocks = vec![
        "# Contracts".to_owned(),
        format!(
            "This page is generated from the contracts in `plugin-api`. To bring it up to date, run\n`{UPDATE}`."
        ),
        PREFACE.to_owned(),
    ];
    for (kind, title) in [("service", "Service"), ("point", "Point")] {
        let row = |it: &Contract| {
            let link = format!("[`{}`](#{kind}-{})", it.name, anchor(&it.name));
            vec![link, prose(it.doc.split("\n\n").next().unwrap())]
        };
        blocks.push(table(
            &[title, "What it is"],
            CONTRACTS.contracts.iter().filter(|it| it.kind() == kind).map(row),
        ));
    }
    let events = CONTRACTS.events.iter().map(|(name, data)| vec![format!("`{name}`"), shape(data)]);
    blocks.push(table(&["[Event](#eventsevent)", "Its `data`"], events));

    let has_messages = |module: &str| CONTRACTS.types.iter().any(|it| it.module == module);
    for (module, doc) in CONTRACTS.modules.iter().filter(|(name, _)| has_messages(name)) {
        blocks.extend([format!("## {module}"), prose(doc)]);
        blocks.extend(CONTRACTS.contracts.iter().filter(|it| it.module == *module).flat_map(contract));
        blocks.push(constants(module, module));
        blocks.extend(CONTRACTS.types.iter().filter(|it| it.module == *module).flat_map(definition));
    }
    blocks.retain(|block| !block.is_empty());
    let page = blocks.join("\n\n") + "\n";
    for heading in
        CONTRACTS.contracts.iter().flat_map(contract).chain(CONTRACTS.types.iter().flat_map(definition))
    {
        assert!(page.contains(&heading), "this is in a file that the page passes over:\n{heading}");
    }
    page
}

fn contract(it: &Contract) -> Vec<String> {
    let title = if it.meta.is_some() { "Point" } else { "Service" };
    let methods = it.methods.iter().map(|method| {
        let item = method.item.as_ref().map(shape).unwrap_or_default();
        vec![format!("`{}`", method.name), shape(&method.request), shape(&method.reply), item]
    });
    vec![
        format!("### {title} `{}`", it.name),
        prose(&it.doc),
        it.meta.as_ref().map(|meta| format!("An entry's `meta`: {}.", shape(meta))).unwrap_or_default(),
        table(&["Method", "Request", "Reply", "Streams"], methods),
    ]
}

fn constants(module: &str, owner: &str) -> String {
    let owned = CONTRACTS.constants.iter().filter(|it| it.module == module && it.owner == owner);
    let row = |it: &super::contracts::Constant| {
        vec![format!("`{}`", it.name), format!("`{}`", it.value), prose(&it.doc)]
    };
    table(&["Constant", "Value", "Meaning"], owned.map(row))
}

fn definition(it: &Type) -> Vec<String> {
    let body = match &it.body {
        Body::Alias(inner) => format!("On the wire: {}.", shape(inner)),
        Body::Object(fields) if fields.is_empty() => "An object with no fields.".to_owned(),
        Body::Object(fields) => table(&["Field", "Type", "Meaning"], fields.iter().map(field)),
        Body::Choice { tag, variants } => {
            let mut rows = Vec::new();
            for variant in variants {
                let name =
                    format!("`\"{}\"`{}", variant.name, if variant.fallback { ", or any other" } else { "" });
                let gap = vec![String::new(); if tag.is_some() { 2 } else { 0 }];
                rows.push([vec![name], gap, vec![prose(&variant.doc)]].concat());
                rows.extend(variant.fields.iter().map(|each| [vec![String::new()], field(each)].concat()));
            }
            match tag {
                Some(tag) => table(&[&format!("`{tag}`"), "Field", "Type", "Meaning"], rows),
                None => table(&["Value", "Meaning"], rows),
            }
        }
    };
    vec![format!("#### {}", it.path()), prose(&it.doc), body, constants(&it.module, &it.name)]
}

fn field(it: &Field) -> Vec<String> {
    let name = if it.flattened {
        "the fields of".to_owned()
    } else {
        format!("`{}`{}", it.name, if it.optional { "?" } else { "" })
    };
    vec![name, shape(&it.shape), prose(&it.doc)]
}

fn shape(it: &Shape) -> String {
    it.describe(&mut |path| format!("[{}](#{})", CONTRACTS.named(path).name, anchor(path)))
}

fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace([':', '.'], "")
}

/// A doc comment without its examples, and with rustdoc's links as plain text.
pub fn prose(doc: &str) -> String {
    let mut text = String::new();
    let mut in_code = false;
    let mut chars = doc.split("```").next().unwrap().trim().chars().peekable();
    while let Some(c) = chars.next() {
        in_code ^= c == '`';
        match c {
            ']' if !in_code && chars.peek() == Some(&'(') => _ = chars.find(|c| *c == ')'),
            '[' | ']' if !in_code => {}
            _ => text.push(c),
        }
    }
    text
}
