//! Which elements a page hides, by their attributes and by its own `<style>` sheets.
//!
//! This is no full cascade. Where it cannot tell, it keeps the element: one that any rule may show, as on a
//! wide screen or when a tab is chosen, does not count as hidden.
//!
//! Linked style sheets are not fetched, so a result can have text that a reader would not see.

use std::collections::{HashMap, HashSet};

use htmd::node::Node;

/// Bound the work for one element. Rules and classes past them are passed over.
const MAX_RULES_PER_NAME: usize = 16;
const MAX_RULES_PER_ELEMENT: usize = 64;
const MAX_CLASSES: usize = 64;
const MAX_SELECTOR_BYTES: usize = 256;

#[derive(Default)]
pub struct Styles {
    /// The selectors that hide, each under one name that its subject must have.
    hiding: HashMap<String, Vec<Selector>>,
    /// The classes and ids that some rule shows, as `.name` and `#name`.
    shown: HashSet<String>,
}

/// The names that one element must have: a tag, `.class`es and an `#id`.
type Compound = Vec<String>;

/// The subject's compound, and then those of its ancestors from the inside out.
type Selector = Vec<Compound>;

#[derive(PartialEq)]
enum Effect {
    Hides,
    Shows,
}

impl Styles {
    /// Reads a `<style>` element.
    pub fn add(&mut self, style: &Node) {
        let Some(sheet) = style.first_child().and_then(|text| Some(without_comments(&text.text()?))) else {
            return;
        };
        let is_conditional =
            style.attr("media").is_some_and(|media| !matches!(media.trim(), "" | "all" | "screen"));
        // What stands before each block that is open, and whether its rules apply only sometimes.
        let mut open: Vec<(&str, bool)> = Vec::new();
        for piece in sheet.split_inclusive(['{', '}']) {
            if let Some(before) = piece.strip_suffix('{') {
                let prelude = before.rsplit(';').next().unwrap_or_default().trim();
                let inherited = open.last().map_or(is_conditional, |(outer, conditional)| {
                    *conditional || !outer.starts_with("@layer")
                });
                open.push((prelude, inherited));
            } else if let Some(declarations) = piece.strip_suffix('}')
                && let Some((selectors, conditional)) = open.pop()
            {
                match effect(declarations) {
                    Some(Effect::Hides) if !conditional => self.add_hiding(selectors),
                    Some(Effect::Shows) => self.add_showing(selectors),
                    _ => {}
                }
            }
        }
    }

    fn add_hiding(&mut self, selectors: &str) {
        // A comma in brackets separates no selectors.
        let plain = selectors.split(',').take_while(|selector| !selector.contains('('));
        for selector in plain.filter_map(parse) {
            let name = selector[0].last().cloned().unwrap_or_default();
            let rules = self.hiding.entry(name).or_default();
            if rules.len() < MAX_RULES_PER_NAME {
                rules.push(selector);
            }
        }
    }

    fn add_showing(&mut self, selectors: &str) {
        for selector in selectors.split(',') {
            let subject = selector.trim().rsplit([' ', '>', '+', '~']).next().unwrap_or_default();
            self.shown.extend(names_in(subject).0.into_iter().filter(|name| name.starts_with(['.', '#'])));
        }
    }

    pub fn hides(&self, node: &Node) -> bool {
        if node.attr("hidden").is_some_and(|value| &*value != "until-found") {
            return true;
        }
        if let Some(effect) = node.attr("style").and_then(|style| effect(&style)) {
            return effect == Effect::Hides;
        }
        if self.hiding.is_empty() {
            return false;
        }
        let names = names_of(node);
        if names.iter().any(|name| self.shown.contains(name)) {
            return false;
        }
        let mut candidates =
            names.iter().filter_map(|name| self.hiding.get(name)).flatten().take(MAX_RULES_PER_ELEMENT);
        candidates.any(|selector| has_all(&names, &selector[0]) && has_ancestors(node, &selector[1..]))
    }
}

fn without_comments(sheet: &str) -> String {
    let mut kept = String::new();
    let mut rest = sheet;
    while let Some((before, comment)) = rest.split_once("/*") {
        kept += before;
        rest = comment.split_once("*/").map_or("", |(_, after)| after);
    }
    kept + rest
}

/// What a block of declarations does to its element, if it says.
fn effect(declarations: &str) -> Option<Effect> {
    let mut display = None;
    let mut visibility = None;
    for (property, value) in declarations.split(';').filter_map(|declaration| declaration.split_once(':')) {
        let value = value.split('!').next().unwrap_or_default().trim().to_ascii_lowercase();
        match property.trim().to_ascii_lowercase().as_str() {
            "display" => display = Some(value != "none"),
            "visibility" => visibility = Some(value != "hidden" && value != "collapse"),
            _ => {}
        }
    }
    match (display, visibility) {
        (Some(false), _) | (_, Some(false)) => Some(Effect::Hides),
        (None, None) => None,
        _ => Some(Effect::Shows),
    }
}

/// None for a selector with more than tags, classes, ids and descendants.
fn parse(selector: &str) -> Option<Selector> {
    if selector.len() > MAX_SELECTOR_BYTES || selector.trim().is_empty() {
        return None;
    }
    let compound = |text: &str| match names_in(text) {
        (names, true) => Some(names),
        _ => None,
    };
    selector.split_whitespace().rev().map(compound).collect()
}

/// The names that a compound selector begins with, and whether they are all of it.
fn names_in(compound: &str) -> (Compound, bool) {
    let mut names: Compound = Vec::new();
    let mut characters = compound.chars();
    while let Some(character) = characters.next() {
        let literal = match character {
            '.' | '#' => {
                names.push(character.to_string());
                continue;
            }
            '\\' => characters.next().unwrap_or_default(),
            _ if character.is_alphanumeric() || matches!(character, '-' | '_') => character,
            _ => return (names, false),
        };
        match names.last_mut() {
            Some(name) => name.push(literal),
            None => names.push(literal.to_string()),
        }
    }
    (names, true)
}

fn names_of(node: &Node) -> HashSet<String> {
    let mut names = HashSet::new();
    names.extend(node.tag_name().map(str::to_owned));
    names.extend(node.attr("id").map(|id| format!("#{}", &*id)));
    if let Some(classes) = node.attr("class") {
        names.extend(classes.split_whitespace().take(MAX_CLASSES).map(|class| format!(".{class}")));
    }
    names
}

fn has_all(names: &HashSet<String>, compound: &Compound) -> bool {
    compound.iter().all(|name| names.contains(name))
}

fn has_ancestors(node: &Node, compounds: &[Compound]) -> bool {
    let mut ancestors = std::iter::successors(node.parent(), Node::parent);
    compounds.iter().all(|compound| ancestors.any(|ancestor| has_all(&names_of(&ancestor), compound)))
}
