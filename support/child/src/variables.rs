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
    let values = secrets.distinctive();
    let mut variables = inherited.clone();
    variables.retain(|name, value| {
        let among = |names: &[String]| names.iter().any(|other| same_name(name, other));
        let is_secret = among(&secrets.variables)
            || values.iter().any(|secret| is_copy_of(value, secret))
            || looks_secret(name)
            || holds_credentials(value) && !is_needed_for_downloads(name);
        among(keep) || !is_secret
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

/// Within other text, as in `Bearer KEY`, only a long secret counts, and none that could be part of a path.
fn is_copy_of(value: &str, secret: &str) -> bool {
    value.trim() == secret || secret.len() >= 20 && !secret.contains('/') && value.contains(secret)
}

/// Whether a variable's name is one that secrets usually have.
pub fn looks_secret(name: &str) -> bool {
    const ENDINGS: [&str; 11] = [
        "_KEY",
        "TOKEN",
        "SECRET",
        "PASSWORD",
        "PASSWD",
        "PASSPHRASE",
        "_PASS",
        "_PWD",
        "_PAT",
        "WEBHOOK",
        "WEBHOOK_URL",
    ];
    const PARTS: [&str; 5] = ["API_KEY", "APIKEY", "ACCESS_KEY", "SECRET_KEY", "PRIVATE_KEY"];
    let name = name.to_ascii_uppercase();
    ENDINGS.iter().any(|ending| name.ends_with(ending)) || PARTS.iter().any(|part| name.contains(part))
}

/// Whether `value` has a URL with a password, a connection string with one, or a private key.
fn holds_credentials(value: &str) -> bool {
    const FIELDS: [&str; 10] = [
        "password",
        "passwd",
        "pwd",
        "token",
        "access_token",
        "api_key",
        "apikey",
        "secret",
        "accountkey",
        "sharedaccesskey",
    ];
    let is_secret_field = |field: &str| {
        let (name, value) = field.split_once('=').unwrap_or_default();
        !value.is_empty() && FIELDS.iter().any(|known| name.eq_ignore_ascii_case(known))
    };
    value.split("://").skip(1).any(has_secret_user_info)
        || value.split([';', '?', '&', ' ']).any(is_secret_field)
        || value.contains("PRIVATE KEY-----")
}

/// `address` is a URL after its scheme. A long user name with no password is a token.
fn has_secret_user_info(address: &str) -> bool {
    let address = address.split([' ', '?']).next().unwrap_or_default();
    let Some((user_info, _host)) = address.split_once('@') else { return false };
    match user_info.split_once(':') {
        // A `/` may be part of a careless password, but after a port it begins the path.
        Some((user, password)) => {
            let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
            !password.is_empty() && !user.contains('/') && !is_port
        }
        None => user_info.len() >= 20 && !user_info.contains('/'),
    }
}

/// Package managers cannot work without the address of their proxy or registry, password and all. Git fails
/// if one of its numbered settings is missing.
fn is_needed_for_downloads(name: &str) -> bool {
    const PARTS: [&str; 8] =
        ["PROXY", "INDEX_URL", "REGISTRY", "REGISTRIES", "MIRROR", "FIND_LINKS", "GOSUMDB", "GIT_CONFIG_"];
    const STARTS: [&str; 8] =
        ["PIP_", "UV_", "NPM_CONFIG_", "YARN_", "CONDA_", "MAMBA_", "RUSTUP_", "HF_ENDPOINT"];
    let name = name.to_ascii_uppercase();
    PARTS.iter().any(|part| name.contains(part)) || STARTS.iter().any(|start| name.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_in_a_value_are_withheld_unless_downloads_need_them() {
        let secrets =
            SecretList { values: vec!["key-0123456789-0123456789".into()], ..SecretList::default() };
        for (name, value, is_passed) in [
            ("DATABASE_URL", "postgres://me:pw@db.test/app", false),
            ("REDIS_URL", "redis://:p/w@db.test:6379", false),
            ("JDBC_URL", "jdbc:postgresql://db.test/app?user=me&password=pw", false),
            ("CONNECTION", "Server=db.test;User Id=me;Password=pw;", false),
            ("SENTRY_DSN", "https://0123456789abcdef0123456789abcdef@sentry.test/1", false),
            ("SIGNING", "-----BEGIN EC PRIVATE KEY-----", false),
            ("HEADER", "Bearer key-0123456789-0123456789", false),
            ("MYSQL_PWD", "pw", false),
            ("DATABASE_URL", "postgres://me@localhost:5432/app", true),
            ("PACKAGE", "https://packages.test:8443/@scope/name", true),
            ("OLDPWD", "/home/me", true),
            ("https_proxy", "http://me:pw@proxy.test:3128", true),
            ("PIP_INDEX_URL", "https://me:pw@packages.test/simple", true),
            ("npm_config_registry", "https://me:pw@packages.test/", true),
            ("CARGO_REGISTRIES_OWN_INDEX", "sparse+https://me:pw@packages.test/", true),
        ] {
            let inherited = Variables::from([(name.to_owned(), value.to_owned())]);
            assert_eq!(
                for_commands(&inherited, &secrets, &[]).contains_key(name),
                is_passed,
                "{name}={value}"
            );
            assert!(for_commands(&inherited, &secrets, &[name.to_owned()]).contains_key(name));
        }
    }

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
