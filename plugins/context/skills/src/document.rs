//! The text of a skill, a command or a subagent: front matter, as people really type it, and a body.

use anyhow::{Context, Result, bail, ensure};
use dsh_text::clip;
use serde_json::{Map, Value};

/// Limit: The front matter of a skill or a subagent. Past it, the file is left out with a warning.
const MAX_FRONT_BYTES: usize = 16_384;
/// Limit: The description of a skill or a subagent. The rest is cut.
const MAX_DESCRIPTION_CHARS: usize = 1_024;
const MAX_HINT_CHARS: usize = 60;
/// The keys that mean something here, as [`plain_key`] spells them.
const KEYS: [&str; 10] = [
    "name",
    "description",
    "whentouse",
    "argumenthint",
    "disablemodelinvocation",
    "userinvocable",
    "arguments",
    "tools",
    "disallowedtools",
    "model",
];

type Fields = Map<String, Value>;

/// What a skill says about itself. Each text is one line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    pub name: String,
    pub description: String,
    pub hint: String,
    pub for_model: bool,
    pub for_user: bool,
    /// The names of its arguments.
    pub arguments: Vec<String>,
    /// A subagent's tools and model.
    pub tools: Option<Vec<String>>,
    pub denied_tools: Vec<String>,
    pub model: String,
}

/// Gives the header and the body of a text whose lines end in `\n`.
pub fn parse(text: &str) -> Result<(Header, &str)> {
    let (front, body) = split(text)?;
    let fields = fields(front)?;
    let text = |key: &str| match fields.get(key) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => one_line(text),
        Some(other) => other.to_string(),
    };
    let flag = |key: &str, default| match text(&plain_key(key)).to_lowercase().as_str() {
        "" => Ok(default),
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        other => bail!("`{key}` must be true or false, not `{}`", clip(other, 20)),
    };
    let list = |key: &str| fields.get(key).and_then(Value::as_str).filter(|text| !text.is_empty()).map(items);
    let mut description = one_line(&format!("{} {}", text("description"), text("whentouse")));
    if description.is_empty() {
        let mut lines = body.lines().map(|line| one_line(line.trim_start_matches('#')));
        description = lines.find(|line| !line.is_empty()).context("it has no description and no text")?;
    }
    let header = Header {
        name: text("name"),
        description: clip(&description, MAX_DESCRIPTION_CHARS),
        hint: clip(&text("argumenthint"), MAX_HINT_CHARS),
        for_model: !flag("disable-model-invocation", false)?,
        for_user: flag("user-invocable", true)?,
        arguments: list("arguments").unwrap_or_default(),
        tools: list("tools"),
        denied_tools: list("disallowedtools").unwrap_or_default(),
        model: text("model"),
    };
    Ok((header, body))
}

/// The items of a list, whether it is YAML's or words with commas. Parentheses stay with their word.
fn items(text: &str) -> Vec<String> {
    let mut items = Vec::new();
    for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
        let mut depth = 0;
        let is_separator = |c: char| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth <= 0 && (c.is_whitespace() || ",[]\"'".contains(c))
        };
        let words = line.split(" #").next().unwrap_or_default().split(is_separator);
        items.extend(words.filter(|word| !["", "-"].contains(word)).map(str::to_owned));
    }
    items
}

fn split(text: &str) -> Result<(&str, &str)> {
    let is_rule = |line: &str| line.trim().len() >= 3 && line.trim().chars().all(|c| c == '-');
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').trim_end();
    let Some((_, rest)) = text.split_once('\n').filter(|(first, _)| is_rule(first)) else {
        return Ok(("", text));
    };
    let indent = |line: &str| line.len() - line.trim_start().len();
    let margin = rest.lines().next().map_or(0, indent);
    let mut end = 0;
    for line in rest.split_inclusive('\n') {
        // A rule that is further in belongs to a value.
        if indent(line) <= margin + 1 && (is_rule(line) || line.trim() == "...") {
            return Ok((&rest[..end], rest[end + line.len()..].trim_start_matches('\n')));
        }
        end += line.len();
        ensure!(end <= MAX_FRONT_BYTES, "no `---` line ends its front matter within {MAX_FRONT_BYTES} bytes");
    }
    bail!("no `---` line ends its front matter")
}

fn fields(front: &str) -> Result<Fields> {
    ensure!(
        !front.contains(|c: char| c.is_control() && !c.is_whitespace()),
        "its front matter has control characters, such as a terminal's colour codes"
    );
    match yaml(front) {
        Ok(fields) if is_as_meant(front, &fields) => Ok(fields),
        Err(error) if matches!(*error, serde_saphyr::Error::Budget { .. }) => {
            bail!("its front matter has too many aliases, or is nested too deeply")
        }
        _ => Ok(entries(front)?.into_iter().map(|(key, text)| (key, value(&text))).collect()),
    }
}

/// The fields of [`KEYS`]. The budget bounds what aliases can make of a small text.
fn yaml(text: &str) -> Result<Fields, Box<serde_saphyr::Error>> {
    let budget = serde_saphyr::budget! { max_aliases: 12, max_depth: 16 };
    let options = serde_saphyr::options! { budget: budget, strict_booleans: true, with_snippet: false };
    let fields: Fields = serde_saphyr::from_str_with_options(text, options)?;
    let fields = fields.into_iter().map(|(key, value)| (plain_key(&key), value));
    Ok(fields.filter(|(key, _)| KEYS.contains(&key.as_str())).collect())
}

/// To YAML, `[file]` is a list, `007` is 7, and `fixes #12` ends in a comment. The writer meant text.
fn is_as_meant(text: &str, fields: &Fields) -> bool {
    fields.values().all(|value| match value {
        Value::String(read) => read.split_whitespace().next_back().is_none_or(|last| {
            let cut = format!("{last} #");
            text.split(&cut).skip(1).all(|rest| rest.starts_with(char::is_whitespace))
        }),
        other => other.is_null() || other.is_boolean(),
    })
}

/// Each key with all that follows its colon, for front matter that is not good YAML as a whole.
fn entries(front: &str) -> Result<Vec<(String, String)>> {
    let mut entries = Vec::<(String, String)>::new();
    let mut margin = usize::MAX;
    for (at, line) in front.lines().enumerate() {
        let words = line.trim_start();
        let indent = line.chars().count() - words.chars().count();
        let is_key =
            |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        let entry = words.split_once([':', '：']).map(|(key, rest)| (key.trim_end(), rest));
        // One stray space does not make a known key part of the value above it.
        let starts = |key: &str| {
            indent <= margin
                || indent == 1 && line.starts_with(' ') && KEYS.contains(&plain_key(key).as_str())
        };
        match (
            entry.filter(|(key, rest)| is_key(key) && starts(key) && !rest.starts_with("//")),
            entries.last_mut(),
        ) {
            (Some((key, rest)), _) => {
                margin = margin.min(indent);
                entries.push((plain_key(key), rest.trim().to_owned()));
            }
            _ if words.is_empty() || words.starts_with('#') && indent <= margin => {}
            // Prose may wrap without an indent, but a name does not.
            (None, Some((key, text))) if indent > margin || key != "name" => *text += &format!("\n  {words}"),
            (None, _) => bail!("line {} of its front matter is not `key: value`", at + 1),
        }
    }
    entries.retain(|(key, _)| KEYS.contains(&key.as_str()));
    Ok(entries)
}

/// One value as YAML or, failing that, as it stands.
fn value(text: &str) -> Value {
    let entry = format!("name: {text}\n");
    let read = yaml(&entry).ok().filter(|fields| is_as_meant(&entry, fields));
    read.and_then(|mut fields| fields.remove("name")).unwrap_or_else(|| {
        let text = text.trim();
        let quoted = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
        quoted.unwrap_or(text).into()
    })
}

/// `whenToUse`, `when_to_use` and `When-to-use` are one key.
fn plain_key(key: &str) -> String {
    key.trim().to_lowercase().replace(['-', '_'], "")
}

pub fn one_line(text: &str) -> String {
    dsh_text::one_line(text, usize::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_a_header_is_short_single_lines_and_the_body_is_the_rest() {
        let samples = [
            "---\nname: release\ndescription: Cuts it: fixes #12\nargument-hint: [file]\n---\n# Steps\n\nGo.\n",
            "---\n name: &a 'x'\ndescription: >\n  one\n  ---\nwhen_to_use: *a\nuser-invocable: no\nmore:\n  - {b: 1}\n...\nGo.",
            "# Only a title\n",
        ];
        dsh_fuzz::check(dsh_fuzz::text_like(&samples), |text| {
            let text = text.as_str();
            let Ok((Header { name, description, hint, .. }, body)) = parse(text) else { return };
            assert!(text.trim_end().ends_with(body) && !description.is_empty());
            assert!(description.chars().count() <= MAX_DESCRIPTION_CHARS + 1);
            assert!(![name, description, hint].concat().contains(char::is_control));
        });
    }
}
