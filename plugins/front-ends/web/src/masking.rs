//! Masks the secrets in a file that the user reads before trusting it.
//!
//! The file's author may be hostile, so a mask must not be able to hide a command. Outside a `.env`, it covers
//! one word without any of the shell's operators.

use std::ops::Range;
use std::sync::LazyLock;

use dsh_child::variables::looks_secret;
use dsh_sdk::control::SecretList;
use regex_lite::Regex;

const MASK: &str = "••••••";
const WORD: &str = r#"([^\s"'`$;|&<>(){}\\]+)"#;

fn regex(pattern: &str) -> Regex {
    Regex::new(&pattern.replace("WORD", WORD)).expect("the patterns are fixed")
}

static NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"[\w-]+"));
/// What follows a name: `=x`, ` = "x"`, `": "x"` or `: Bearer x`.
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"^(?:=\\?["']?|["']? +=\s*["']|["']? *: *["']?)(?:(?:Bearer|Basic) )?WORD"#));
/// What follows a flag: ` x` or `", "x"`.
static ARGUMENT: LazyLock<Regex> = LazyLock::new(|| regex(r#"^(?: |["'],\s*["'])WORD"#));
/// What follows a name in a `.env`, where nothing runs. It takes in no further line that could set a variable.
static DOTENV_VALUE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"^ *= *("[^"\r\n]*[\r\n][^"=]*"|'[^'\r\n]*[\r\n][^'=]*'|[^\r\n]+)"#));
/// Secrets that are told by their own form: a URL's password, a well-known key, and a private key's lines.
static FORMS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r#"://[^\s:/@"']*:([^\s"'`$;|&<>()/@]+)@"#,
        r"\b((?:sk[-_]|gh[pousr]_|github_pat_|xox[abprs]-|AKIA)[\w-]{12,})",
        r"(?:\n|\\n)([A-Za-z0-9+/=]{64,})",
        r"(?:\n|\\n)([A-Za-z0-9+/=]+)(?:\s|\\n)+-----END",
    ]
    .map(regex)
});

/// `text` is the content of the file `name`.
pub fn masked(name: &str, text: &str, known: &SecretList) -> String {
    let mut secrets = named_secrets(text, name == ".env");
    for secret in known.distinctive() {
        secrets.extend(text.match_indices(secret).map(|(at, _)| at..at + secret.len()));
    }
    for form in FORMS.iter() {
        secrets.extend(form.captures_iter(text).filter_map(|found| Some(found.get(1)?.range())));
    }
    secrets.sort_by_key(|secret| secret.start);

    let mut shown = String::new();
    let mut end = 0;
    for secret in secrets {
        if secret.start >= end {
            shown += &text[end..secret.start];
            shown += MASK;
        }
        end = end.max(secret.end);
    }
    shown + &text[end..]
}

/// Where the values of names such as `API_KEY` and `--token` are.
fn named_secrets(text: &str, is_dotenv: bool) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    for name in NAME.find_iter(text).filter(|name| is_secret_name(name.as_str())) {
        let rest = &text[name.end()..];
        let mut found = VALUE.captures(rest);
        if is_dotenv && is_assigned_name(&text[..name.start()]) {
            found = DOTENV_VALUE.captures(rest);
        } else if found.is_none() && name.as_str().starts_with("--") {
            found = ARGUMENT.captures(rest);
        }
        if let Some(value) = found.and_then(|found| found.get(1)) {
            secrets.push(name.end() + value.start()..name.end() + value.end());
        }
    }
    secrets
}

/// Whether a name that follows `before` is the one that its line of a `.env` sets.
fn is_assigned_name(before: &str) -> bool {
    let before = before.trim_end_matches([' ', '\t']);
    let before = before.strip_suffix("export").unwrap_or(before);
    before.is_empty() || before.ends_with(['\n', '\r'])
}

fn is_secret_name(name: &str) -> bool {
    name.eq_ignore_ascii_case("authorization") || looks_secret(&name.replace('-', "_"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_and_commands_stay_in_sight() {
        let known = SecretList { values: vec!["walrus-123".into()], ..SecretList::default() };
        for (name, text, shown) in [
            (".env", "ODD=walrus-123", "ODD=*"),
            (".env", "A_KEY=\"x\nURL=far\n\" junk", "A_KEY=*\nURL=far\n\" junk"),
            (".env", "A_KEY=a b$c\nURL=https://a.test\n", "A_KEY=*\nURL=https://a.test\n"),
            (".env", "export A_TOKEN=\"one\ntwo\"\nB=1", "export A_TOKEN=*\nB=1"),
            (".env", "DB=postgres://me:pw@db.test/x", "DB=postgres://me:*@db.test/x"),
            (".env", "PAY=sk_live_0123456789abcdef", "PAY=*"),
            ("a.toml", "api_key = \"abc\"\nmax_tokens = 9", "api_key = \"*\"\nmax_tokens = 9"),
            ("a.json", r#"{"Authorization": "Bearer abc"}"#, r#"{"Authorization": "Bearer *"}"#),
            ("a.json", r#"["--token", "abc", "--api-key=d"]"#, r#"["--token", "*", "--api-key=*"]"#),
            ("a.json", r#"{"A_KEY": "${A_KEY}"}"#, r#"{"A_KEY": "${A_KEY}"}"#),
            (
                "a.sh",
                "TOKEN=a;./run TOKEN=$(./run) TOKEN= ./run",
                "TOKEN=*;./run TOKEN=$(./run) TOKEN= ./run",
            ),
        ] {
            assert_eq!(masked(name, text, &known), shown.replace('*', MASK));
        }
    }
}
