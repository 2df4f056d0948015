//! From a page's bytes to Markdown, in bounded stack, memory and time.

mod gauge;
mod markdown;
mod styles;

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use anyhow::{Result, anyhow, ensure};
use dsh_http::transfer::is_web;
use encoding_rs::{Encoding, UTF_8};
use htmd::HtmlToMarkdown;
use htmd::node::{Node, Tree};
use reqwest::Url;

use self::markdown::Scope;
use self::styles::Styles;
use crate::one_line;

/// Limit: How far into a page its `<meta>` may name the charset. A later one does not count.
const META_BYTES: usize = 4096;
/// The converter calls itself for each level. This is generous for a debug build too.
const STACK_PER_LEVEL: usize = 32 << 10;

pub struct Page {
    pub title: Option<String>,
    pub markdown: String,
}

/// A conversion goes on only while this lives.
pub type Waiter = Arc<()>;

#[derive(Clone)]
pub struct Limits {
    depth: usize,
    waiter: Weak<()>,
}

impl Limits {
    pub fn new(depth: usize, waiter: &Waiter) -> Self {
        Self { depth, waiter: Arc::downgrade(waiter) }
    }

    fn is_wanted(&self) -> bool {
        self.waiter.strong_count() > 0
    }

    fn check(&self, depth: usize) -> Result<()> {
        ensure!(self.is_wanted(), "nobody waits for the page");
        let limit = self.depth;
        ensure!(depth <= limit, "the page is nested more than {limit} elements deep (tool-web.max_depth)");
        Ok(())
    }
}

/// Blocks. `charset` is the header's, which yields to a byte order mark and beats a `<meta>`.
pub fn convert(bytes: &[u8], charset: Option<&'static Encoding>, url: &Url, limits: &Limits) -> Result<Page> {
    let work = || {
        let html = charset.or_else(|| declared(bytes)).unwrap_or(UTF_8).decode(bytes).0;
        gauge::check(&html, limits)?;
        let tree = parse(&html)?;
        let mut tags = HashSet::new();
        let mut title = None;
        let mut base = None;
        let mut mains = Vec::new();
        let mut styles = Styles::default();
        for (node, depth) in nodes(&tree) {
            let Some(tag) = node.tag_name() else { continue };
            // The gauge does not follow each move by which the parser mends a page.
            limits.check(depth)?;
            match tag {
                "title"
                    if title.is_none() && node.parent().is_some_and(|up| up.tag_name() != Some("svg")) =>
                {
                    title = node.first_child().and_then(|text| Some(one_line(&text.text()?, 300)));
                }
                "base" if base.is_none() => base = node.attr("href").and_then(|href| url.join(&href).ok()),
                "style" => styles.add(&node),
                _ => {}
            }
            tags.insert(tag.to_owned());
            if tag == "main" {
                mains.push(node);
            }
        }
        let base = base.filter(is_web).unwrap_or_else(|| url.clone());
        let styles = Arc::new(styles);
        let write = |part: &Node, scope: Scope| {
            markdown::write(part, scope, &tags, Arc::clone(&styles), base.clone(), html.len(), limits)
        };
        mains.retain(|main| !styles.hides(main));
        // The page's own choice of content comes first, since a long result is cut.
        let main = if let [main] = &mains[..] { write(main, Scope::All)? } else { String::new() };
        let markdown = if main.trim().is_empty() {
            write(&tree.root(), Scope::All)?
        } else {
            match write(&tree.root(), Scope::OutsideMain)?.trim() {
                "" => main,
                rest => format!("{main}\n\n---\nThe rest of the page:\n\n{rest}"),
            }
        };
        Ok(Page { title: title.filter(|title| !title.is_empty()), markdown })
    };
    let thread = std::thread::Builder::new().stack_size((limits.depth + 64) * STACK_PER_LEVEL);
    std::thread::scope(|scope| {
        thread.spawn_scoped(scope, work)?.join().map_err(|_| anyhow!("the page could not be converted"))?
    })
}

/// The charset that a value such as `text/html; charset="gbk"` names.
pub fn charset_in(content_type: &str) -> Option<&'static Encoding> {
    let (_, rest) = content_type.split_once("charset")?;
    let label = rest.trim_start_matches([' ', '=', '"', '\'']).split([';', ' ', '"', '\'']).next()?;
    Encoding::for_label_no_replacement(label.as_bytes())
}

fn declared(bytes: &[u8]) -> Option<&'static Encoding> {
    let tree = parse(&String::from_utf8_lossy(&bytes[..bytes.len().min(META_BYTES)])).ok()?;
    let mut metas = nodes(&tree).map(|(node, _)| node).filter(|node| node.tag_name() == Some("meta"));
    let named = metas.find_map(|meta| match meta.attr("charset") {
        Some(label) => Encoding::for_label_no_replacement(label.as_bytes()),
        None => meta.attr("http-equiv").and(charset_in(&meta.attr("content")?.to_lowercase())),
    });
    // A page that could be read as ASCII this far is not UTF-16, whatever it says.
    named.map(Encoding::output_encoding)
}

/// No script is run, so `<noscript>` holds content.
fn parse(html: &str) -> Result<Tree> {
    Ok(HtmlToMarkdown::builder().scripting_enabled(false).build().html_to_tree(html)?)
}

/// Each node with its depth, in the page's order and without recursion.
fn nodes(tree: &Tree) -> impl Iterator<Item = (Node<'_>, usize)> {
    let mut next = vec![(tree.root(), 0)];
    std::iter::from_fn(move || {
        let (node, depth) = next.pop()?;
        next.extend(node.next_sibling().map(|sibling| (sibling, depth)));
        next.extend(node.first_child().map(|child| (child, depth + 1)));
        Some((node, depth))
    })
}
