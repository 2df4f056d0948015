//! Finds the facts that only the source knows, in the doc comments of its Rust and JavaScript.
//!
//! A paragraph that begins with `Limit:` describes the constant below it. One that begins with
//! ``Variable `NAME`:`` describes an environment variable that no setting is bound to.

use std::path::Path;

use dsh_tests::repository;

use crate::generated::read;
use crate::manual::page::files_in;

/// The folders with the product's own code.
const FOLDERS: [&str; 5] = ["host", "embed", "plugin-api", "plugins", "support"];

/// The marks of one crate.
#[derive(Default)]
pub struct Marks {
    /// From the root of the checkout.
    pub folder: String,
    /// The names of the plugins that it defines.
    pub plugins: Vec<String>,
    /// Each limit's description, and its constant's declaration.
    pub limits: Vec<(String, String)>,
    /// The names of variables, and their meaning.
    pub variables: Vec<(String, String)>,
}

pub fn all() -> Vec<Marks> {
    let mut crates: Vec<Marks> = Vec::new();
    for file in FOLDERS.into_iter().flat_map(files_in) {
        let is_code = file.ends_with(".rs") || file.ends_with(".js");
        let folder =
            Path::new(&file).ancestors().find(|it| repository().join(it).join("Cargo.toml").exists());
        let Some(folder) = folder.and_then(Path::to_str).filter(|it| is_code && !it.is_empty()) else {
            continue;
        };
        if crates.last().is_none_or(|last| last.folder != folder) {
            crates.push(Marks { folder: folder.to_owned(), ..Marks::default() });
        }
        crates.last_mut().unwrap().add(&read(&file));
    }
    crates.sort_by_key(|it| it.name().to_owned());
    crates
}

impl Marks {
    /// A plugin's crate goes by its folder's name alone, so that it can move to another role.
    pub fn name(&self) -> &str {
        if self.folder.starts_with("plugins/") {
            self.folder.rsplit('/').next().unwrap()
        } else {
            &self.folder
        }
    }

    fn add(&mut self, source: &str) {
        let named =
            source.split("Plugin::new(").skip(1).filter_map(|rest| rest.trim_start().strip_prefix('"'));
        self.plugins.extend(named.map(|rest| rest.split('"').next().unwrap().to_owned()));

        let lines = Vec::from_iter(source.lines().map(str::trim));
        let mut comment = Vec::new();
        for (at, line) in lines.iter().enumerate() {
            if let Some(text) = comment_text(line) {
                comment.push(text);
            } else if !line.starts_with("#[") {
                for paragraph in comment.split(|text| text.is_empty()) {
                    self.add_paragraph(&paragraph.join(" "), &lines[at..]);
                }
                comment.clear();
            }
        }
    }

    fn add_paragraph(&mut self, paragraph: &str, code_below: &[&str]) {
        if let Some(description) = paragraph.strip_prefix("Limit: ") {
            let declaration = code_below.join(" ").split(';').next().unwrap().to_owned();
            self.limits.push((description.to_owned(), declaration));
        } else if let Some((names, meaning)) =
            paragraph.strip_prefix("Variable `").and_then(|it| it.split_once("`: "))
        {
            self.variables.push((format!("`{names}`"), meaning.to_owned()));
        }
    }
}

/// The text of a line of a doc comment.
fn comment_text(line: &str) -> Option<&str> {
    let text = ["///", "/**", "*/", "* "].iter().find_map(|start| line.strip_prefix(start));
    let text = text.or((line == "*").then_some(""))?;
    Some(text.trim_end_matches("*/").trim())
}
