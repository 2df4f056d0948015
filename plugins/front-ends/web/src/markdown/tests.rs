use super::tree::{Kind, MAX_DEPTH};
use super::*;

fn kinds<'a>(nodes: &'a [Node], found: &mut Vec<&'a Kind>, depth: usize) {
    // Each item may have added a paragraph, and a bare address a link.
    assert!(depth <= MAX_DEPTH + 3);
    for node in nodes {
        if let Node::Element(element) = node {
            found.push(&element.kind);
            if let Kind::Table { head } = &element.kind {
                kinds(head, found, depth + 2);
            }
            kinds(&element.children, found, depth + 1);
        }
    }
}

fn collect(text: &str, pick: fn(&Kind) -> Option<String>) -> Vec<String> {
    let nodes = render(text);
    let mut found = Vec::new();
    kinds(&nodes, &mut found, 0);
    found.into_iter().filter_map(pick).collect()
}

fn links(text: &str) -> Vec<String> {
    collect(text, |kind| match kind {
        Kind::Link(target) | Kind::Image(target) if target.allowed => Some(target.address.clone()),
        _ => None,
    })
}

fn code(text: &str) -> Vec<String> {
    collect(text, |kind| match kind {
        Kind::Line { text, .. } | Kind::Code { text } => Some(text.clone()),
        _ => None,
    })
}

#[test]
fn a_bare_address_ends_where_a_reader_would_end_it() {
    for (text, path) in [
        ("请参考https://example.com/docs了解更多", "docs"),
        ("(see https://example.com/a_(b))", "a_(b)"),
        ("见https://example.com/wiki/水。再见", "wiki/水"),
        ("https://example.com/Köln, then", "Köln"),
        ("https://example.com/__init__.py", "__init__.py"),
        ("_https://example.com/a_b_ and **more**", "a_b"),
        ("https://example.com/?a=1&b=2.", "?a=1&b=2"),
    ] {
        assert_eq!(links(text), [format!("https://example.com/{path}")], "{text}");
    }
    assert_eq!(links("https://a.example，https://b.example"), ["https://a.example", "https://b.example"]);
    assert!(links("file:///etc/hosts [a](javascript:1) <ftp://a.example> `https://a.example`").is_empty());
}

#[test]
fn code_in_a_list_keeps_its_indentation() {
    for text in [
        "- a\n\t```make\n\tall:\n\t\tcc\n\t```\n- b",
        "1. a\n   ```make\n   all:\n   \tcc\n   ```\n2. b",
        "1. a\n   ```make\n   all:\n\tcc\n   ```\n2. b",
        "1. a\n   ```make\nall:\n\tcc\n   ```\n2. b",
        "- ```make\nall:\n\tcc\n```\n- b",
        "- a\n  - b\n    ```make\nall:\n\tcc",
    ] {
        assert_eq!(code(text), ["all:", "\tcc"], "{text}");
        assert_eq!(render(text).len(), 1, "{text}");
    }
}

#[test]
fn a_pipe_in_code_splits_a_cell_only_if_the_row_needs_that() {
    assert_eq!(code("| `a|b` | c |\n|-|-|\n| `int | None` | `d\\|e` |"), ["a|b", "int | None", "d|e"]);
    assert_eq!(code("```\na|b\n-|-\n`c|d`|`e\\|f`\n```")[2], "`c|d`|`e\\|f`");
    assert!(code("| a | b |\n|-|-|\n| ` | ` |").is_empty());
}

#[test]
fn a_text_that_asks_for_too_much_is_shown_as_it_is() {
    let table = format!("{}\n{}\n{}", "a|".repeat(1000), "-|".repeat(1000), "a\n".repeat(1000));
    assert!(collect(&table, |kind| matches!(kind, Kind::Table { .. }).then(String::new)).is_empty());
    let rules = "***\n".repeat(300_001);
    assert_eq!(render(&rules), [Node::verbatim(rules)]);
}

#[test]
fn each_side_of_a_diff_is_coloured_by_its_file() {
    let colors = color_diff("--- a/x.rs\n+++ b/x.rs\n@@ -1 +1 @@\n-/* 🙂\n+let", "");
    assert_eq!(colors[3..], [[Color(1, 6, "comment")], [Color(1, 4, "keyword")]]);
}

#[test]
fn the_unsettled_end_of_a_huge_block_stays_short() {
    for (opening, unit) in [
        ("", "A paragraph.\n\n"),
        ("", "A *long* paragraph. "),
        ("", "很长的段落。"),
        ("```text\n", "a line\n\n"),
        ("", "1. an item\n   - within\n"),
        ("a|b\n-|-\n", "|c|d|\n"),
    ] {
        let mut rest = opening.to_owned();
        let text = unit.repeat(1000).chars().collect::<Vec<_>>();
        for piece in text.chunks(97) {
            rest.extend(piece);
            rest = render_partial(&rest).rest;
            assert!(rest.len() < 1500, "{unit}");
        }
    }
}

#[test]
fn fuzz_any_text_is_shallow_and_has_harmless_links_and_no_mask() {
    let long = format!("{}\n```\n{}", "- a. b\n".repeat(160), "c\n".repeat(600));
    let samples = [
        "1. a\n\t```rs\nb\n\t```\n> - [x] **水：**水 https://a.example/_b_ ![c](javascript:1)\r\n",
        "|`a|b`|c|\n|-|:-:|\n|<br>|[d]|\n\n[d]: <mailto:e> 'f'\n<div>\n\n~~~diff\n+++ a.py\n@@\n+水",
        &long,
    ];
    dsh_fuzz::check(dsh_fuzz::text_like(&samples), |text| {
        assert!(links(&text).iter().all(|address| super::links::is_allowed(address)));
        let partial = render_partial(&text);
        assert!(partial.settled_blocks <= partial.nodes.len());
        let shown = serde_json::to_string(&partial).unwrap();
        assert_eq!(repair::can_mask(&shown), repair::can_mask(&text));
    });
}
