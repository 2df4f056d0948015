//! The user's `.env`: changing its variables, and finding where one is set.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dsh_lock::private_file;
use dsh_sdk::control::Trusted;

use crate::app::App;
use crate::private_files;

/// A variable and its new value, which has no `'` and no line break. None takes the variable out.
type Assignment = (String, Option<String>);

pub fn path(app: &App) -> PathBuf {
    app.environment.folders.config.join(".env")
}

/// Where a secret variable gets its value, in the form of a setting's origin.
pub async fn origin_of(app: &App, variable: &str) -> Option<String> {
    if app.environment.variables.get(variable).is_some_and(|value| !value.is_empty()) {
        return Some(format!("${variable}"));
    }
    let snapshot = app.client.call(Trusted { path: ".env".into() }).await.ok().flatten();
    if let Some(line) = snapshot.and_then(|snapshot| line_of(&snapshot, variable)) {
        return Some(format!("{}:{line}", app.environment.cwd.join(".env").display()));
    }
    let file = path(app);
    Some(format!("{}:{}", file.display(), line_of(&file, variable)?))
}

/// The number of the line that sets the variable.
fn line_of(file: &Path, variable: &str) -> Option<usize> {
    let text = with_plain_line_ends(&read(file).ok()?);
    let mut line = 1;
    let mut found = None;
    for (name, statement) in statements(&text) {
        if name == Some(variable) {
            found = Some(line);
        }
        line += statement.matches('\n').count();
    }
    found
}

/// Replaces the file whole, with one that only the user can read. Its other lines stay, in UTF-8.
pub fn amend(app: &App, assignments: &[Assignment]) -> Result<()> {
    let file = path(app);
    let is_change = |(name, value): &Assignment| value.is_some() || line_of(&file, name).is_some();
    if !assignments.iter().any(is_change) {
        return Ok(());
    }
    replace(&file, assignments).with_context(|| format!("cannot write {}", file.display()))
}

fn replace(file: &Path, assignments: &[Assignment]) -> Result<()> {
    if fs::metadata(file).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        private_file(file)?;
    }
    let text = with_assignments(&read(file)?, assignments);
    // It may be a link into a folder of dotfiles.
    Ok(private_files::write(&fs::canonicalize(file)?, text.as_bytes())?)
}

fn read(file: &Path) -> Result<String> {
    let bytes = fs::read(file)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "it is not UTF-8; save it as that");
    Ok(text.into_owned())
}

/// Takes out the earlier assignments of these variables, and adds the new ones at the end.
fn with_assignments(old: &str, assignments: &[Assignment]) -> String {
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let mut text = String::new();
    for (name, statement) in statements(&with_plain_line_ends(old)) {
        if !assignments.iter().any(|(new, _)| Some(new.as_str()) == name) {
            text += statement;
        }
    }
    for (name, value) in assignments {
        if let Some(value) = value {
            text += &format!("{name}='{value}'\n");
        }
    }
    text.replace('\n', line_end)
}

/// With `\n` after each line, the last too.
fn with_plain_line_ends(text: &str) -> String {
    let mut text = text.replace("\r\n", "\n").replace('\r', "\n");
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

/// Each statement, after the variable that it sets, if any.
fn statements(mut text: &str) -> Vec<(Option<&str>, &str)> {
    let mut all = Vec::new();
    while !text.is_empty() {
        let (name, length) = first_statement(text);
        all.push((name, &text[..length]));
        text = &text[length..];
    }
    all
}

/// The variable that the first statement sets, if any, and the statement's length with its line end.
///
/// A statement is one line, unless a quoted value goes on in later ones. The host's `config::dotenv` has the same rule.
fn first_statement(text: &str) -> (Option<&str>, usize) {
    let line = text.split_inclusive('\n').next().unwrap_or(text);
    let Some((left, right)) = line.split_once('=') else { return (None, line.len()) };
    let name = match left.split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["export", name] => name,
        _ => return (None, line.len()),
    };
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) {
        return (None, line.len());
    }
    let value = &text[line.len() - right.trim_start_matches([' ', '\t']).len()..];
    let length = after_quoted_value(value).map_or(line.len(), |rest| text.len() - rest.len());
    (Some(name), length)
}

/// The lines after a quoted value. None if it is not quoted, is not closed, or is followed by more than a comment.
fn after_quoted_value(value: &str) -> Option<&str> {
    let mut chars = value.chars();
    let quote = chars.next().filter(|c| ['"', '\''].contains(c))?;
    loop {
        let c = chars.next()?;
        if c == quote {
            break;
        }
        if c == '\\' && quote == '"' {
            chars.next();
        }
    }
    let (tail, rest) = chars.as_str().split_once('\n')?;
    if tail.trim().is_empty() || tail.trim().starts_with('#') { Some(rest) } else { None }
}
