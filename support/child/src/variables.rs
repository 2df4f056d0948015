//! The environment that commands get.

use std::collections::BTreeMap;

use dsh_sdk::control::SecretList;

/// Names and values.
pub type Variables = BTreeMap<String, String>;

/// Nobody is there to close an editor or a pager, or to type a password.
const UNATTENDED: [(&str, &str); 12] = [
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GPG_TTY", ""),
    ("TERM", "dumb"),
];

/// `inherited` without its secrets, but for those in `keep`, and with nothing set to wait for a person.
pub fn for_commands(inherited: &Variables, secrets: &SecretList, keep: &[String]) -> Variables {
    let (mut variables, values) = (inherited.clone(), secrets.distinctive());
    variables.retain(|name, value| {
        let among = |names: &[String]| names.iter().any(|other| same_name(name, other));
        let copy_of_secret = values.contains(&value.trim());
        among(keep) || !(among(&secrets.variables) || copy_of_secret || looks_secret(name))
    });
    variables.extend(UNATTENDED.map(|(name, value)| (name.to_owned(), value.to_owned())));
    variables
}

/// The value of a variable, by the platform's rule for names.
pub fn get<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    variables.iter().find(|(other, _)| same_name(name, other)).map(|(_, value)| value.as_str())
}

fn same_name(one: &str, other: &str) -> bool {
    if cfg!(windows) { one.eq_ignore_ascii_case(other) } else { one == other }
}

fn looks_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    ["_KEY", "TOKEN", "SECRET", "PASSWORD"].iter().any(|ending| name.ends_with(ending))
        || ["API_KEY", "APIKEY", "ACCESS_KEY", "SECRET_KEY"].iter().any(|part| name.contains(part))
}

#[cfg(test)]
mod tests {
    use super::looks_secret;

    #[test]
    fn keys_are_told_from_settings() {
        for name in
            ["GROQ_API_KEY", "api_key_2", "GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "FAL_KEY"]
        {
            assert!(looks_secret(name), "{name}");
        }
        for name in
            ["PATH", "SSH_AUTH_SOCK", "TOKENIZERS_PARALLELISM", "GIT_CONFIG_KEY_0", "MAX_TOKENS", "MONKEY"]
        {
            assert!(!looks_secret(name), "{name}");
        }
    }
}
