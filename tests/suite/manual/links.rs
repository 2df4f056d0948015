//! Every relative link leads to a file of the checkout, and every anchor to a heading.

use std::collections::HashMap;
use std::path::Path;

use dsh_tests::repository;

use super::page::{GENERATED, Page};

#[test]
fn every_link_resolves() {
    let mut pages = Page::hand_written();
    pages.extend(GENERATED.map(Page::read));
    pages.push(Page::read("CHANGELOG.md"));
    let broken = Vec::from_iter(pages.iter().flat_map(broken_links));
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn a_missing_file_or_heading_is_found() {
    let text = "# A `b.c`\n# A `b.c`\n[1](#a-bc-1) [2](../LICENSE) [3](reference.md#limits) `[4](code.md)`\n\
        [5](#a-bc-2) ![6](gone.png)\n[7](reference.md#gone)";
    let broken = broken_links(&Page { path: "docs/x.md".into(), text: text.into() });
    let expected = [
        "docs/x.md:4: #a-bc-2 leads to no heading",
        "docs/x.md:4: gone.png leads to no file",
        "docs/x.md:5: reference.md#gone leads to no heading",
    ];
    assert_eq!(broken, expected);
}

fn broken_links(page: &Page) -> Vec<String> {
    let mut anchors = HashMap::from([(String::new(), page.anchors())]);
    let mut broken = Vec::new();
    for (line, target) in page.links() {
        if target.contains("://") || target.starts_with("mailto:") {
            continue;
        }
        let (file, anchor) = target.split_once('#').unwrap_or((&target, ""));
        let path = Path::new(&page.path).with_file_name(file);
        if !file.is_empty() && !repository().join(&path).exists() {
            broken.push(format!("{}:{line}: {target} leads to no file", page.path));
        } else if !anchor.is_empty() {
            let read = || Page::read(path.to_str().unwrap()).anchors();
            if !anchors.entry(file.to_owned()).or_insert_with(read).iter().any(|known| known == anchor) {
                broken.push(format!("{}:{line}: {target} leads to no heading", page.path));
            }
        }
    }
    broken
}
