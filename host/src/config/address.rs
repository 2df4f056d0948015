//! The secrets inside a URL. The text need not be a valid URL, since a mistyped one is shown too.

use std::ops::Range;

/// A parameter of the query is a secret if its name has one of these.
const TELLING: [&str; 7] = ["key", "token", "secret", "sig", "pass", "auth", "code"];

/// Where the credentials and the values of telling parameters are, in order.
fn places(url: &str) -> Vec<Range<usize>> {
    let query = url.find('?').unwrap_or(url.len());
    let start = url[..query].find("://").map_or(0, |at| at + 3);
    let mut places: Vec<_> = url[..query].rfind('@').map(|at| start..at).into_iter().collect();
    let mut at = query + 1;
    for parameter in url.get(at..).unwrap_or_default().split('&') {
        if let Some((name, _)) = parameter.split_once('=')
            && TELLING.iter().any(|word| name.to_lowercase().contains(word))
        {
            places.push(at + name.len() + 1..at + parameter.len());
        }
        at += parameter.len() + 1;
    }
    places.retain(|place| !place.is_empty());
    places
}

pub(super) fn masked(url: &str, mask: &str) -> String {
    let mut text = url.to_owned();
    places(url).into_iter().rev().for_each(|place| text.replace_range(place, mask));
    text
}

/// The secrets and, if there are any, the whole URL, by which a variable that holds it is known.
pub(super) fn secrets(url: &str) -> Vec<&str> {
    let password =
        |place| url.get(place).map(|part: &str| part.split_once(':').map_or(part, |(_, rest)| rest));
    let parts: Vec<_> = places(url).into_iter().filter_map(password).collect();
    if parts.is_empty() { parts } else { [&parts[..], &[url]].concat() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_credentials_and_telling_parameters_are_secret() {
        for (url, shown, secret) in [
            ("https://a.test/v1?api-version=2", "https://a.test/v1?api-version=2", &[][..]),
            ("https://me:p@s/s@a.test/v1", "https://*@a.test/v1", &["p@s/s"]),
            ("me:水@a.test?v=1&API_KEY=k&sig=", "*@a.test?v=1&API_KEY=*&sig=", &["水", "k"]),
            ("b?x=://&to=a@b", "b?x=://&to=a@b", &[]),
            ("", "", &[]),
        ] {
            assert_eq!(masked(url, "*"), shown);
            assert_eq!(secrets(url).split_last().map_or(&[][..], |(_, parts)| parts), secret);
        }
    }
}
