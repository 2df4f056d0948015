//! Which proxy an address is reached through, by the usual variables.

use std::net::IpAddr;

use dsh_sdk::Environment;
use ipnet::IpNet;
use reqwest::Url;

const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

/// The proxy for `url`, if any. One that cannot be used is an error, never a direct connection.
///
/// Variable `https_proxy`, `http_proxy`, `all_proxy`: The proxy for an address of that scheme, or else for any. It is
/// an `http`, `https`, `socks4`, `socks4a`, `socks5` or `socks5h` address, with `user:password@` if it needs that.
/// Capitals work too; lower case wins.
///
/// Variable `no_proxy`: What goes direct, with commas between: domains with their subdomains, and addresses, each
/// with an optional `:port`; networks such as `10.0.0.0/8`; or `*`. Loopback always goes direct.
pub fn proxy_for(url: &Url, environment: &Environment) -> Result<Option<Url>, String> {
    let variable = |name: &str| {
        let value = |name: String| Some((environment.variable(&name)?.trim(), name));
        value(name.to_owned()).or_else(|| value(name.to_uppercase()))
    };
    let Some((proxy, name)) = variable(&format!("{}_proxy", url.scheme())).or_else(|| variable("all_proxy"))
    else {
        return Ok(None);
    };
    let host = Host::of(url);
    let exceptions = variable("no_proxy").map_or("", |(list, _)| list);
    if host.is_local() || exceptions.split([',', ' ']).any(|pattern| host.matches(pattern)) {
        return Ok(None);
    }
    let parsed =
        if proxy.contains("://") { Url::parse(proxy) } else { Url::parse(&format!("http://{proxy}")) };
    match parsed {
        Ok(proxy) if proxy.has_host() && SCHEMES.contains(&proxy.scheme()) => Ok(Some(proxy)),
        // The value is not shown, since it may hold a password.
        _ => Err(format!("{name} is not a proxy's address, such as http://HOST:PORT or socks5://HOST:PORT")),
    }
}

struct Host<'a> {
    name: &'a str,
    address: Option<IpAddr>,
    port: Option<u16>,
}

impl<'a> Host<'a> {
    fn of(url: &'a Url) -> Self {
        let name = url.host_str().unwrap_or_default().trim_end_matches('.');
        Self { name, address: address(name), port: url.port_or_known_default() }
    }

    /// `0.0.0.0` counts too: servers print it as their address, and people copy that.
    fn is_local(&self) -> bool {
        self.is_under("localhost") || self.address.is_some_and(|ip| ip.is_loopback() || ip.is_unspecified())
    }

    /// Whether one item of `NO_PROXY` covers this host.
    fn matches(&self, pattern: &str) -> bool {
        if let Ok(network) = pattern.parse::<IpNet>() {
            return self.address.is_some_and(|ip| network.contains(&ip));
        }
        if let Some(ip) = address(pattern) {
            return self.address == Some(ip);
        }
        match pattern.rsplit_once(':') {
            Some((host, port)) => port.parse().ok() == self.port && self.matches(host),
            None => pattern == "*" || self.is_under(&pattern.trim_matches(['*', '.']).to_ascii_lowercase()),
        }
    }

    fn is_under(&self, domain: &str) -> bool {
        let rest = self.name.strip_suffix(domain);
        self.address.is_none() && rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok().map(|ip: IpAddr| ip.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host of the proxy that is chosen. Nothing is contacted.
    fn chosen(url: &str, variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let proxy = proxy_for(&url.parse().unwrap(), &Environment { variables, ..Environment::default() })?;
        Ok(proxy.map(|proxy| proxy.host_str().unwrap().to_owned()))
    }

    #[test]
    fn each_scheme_has_its_variable_in_both_spellings() {
        for (url, variables, proxy) in [
            ("https://a.test", &[("HTTPS_PROXY", "http://p:1")][..], Some("p")),
            ("https://a.test", &[("https_proxy", "p:1")], Some("p")),
            ("http://a.test", &[("HTTP_PROXY", "http://p")], Some("p")),
            ("http://a.test", &[("http_proxy", "http://p"), ("HTTP_PROXY", "http://q")], Some("p")),
            ("https://a.test", &[("https_proxy", ""), ("HTTPS_PROXY", "http://q")], Some("q")),
            ("https://a.test", &[("ALL_PROXY", "socks5h://p:1")], Some("p")),
            ("https://a.test", &[("all_proxy", "http://p"), ("HTTPS_PROXY", "http://q")], Some("q")),
            ("https://a.test", &[("HTTP_PROXY", "http://p")], None),
        ] {
            assert_eq!(chosen(url, variables).unwrap().as_deref(), proxy, "{variables:?}");
        }
    }

    #[test]
    fn loopback_goes_direct() {
        for host in
            ["localhost", "LOCALHOST.", "a.localhost", "127.0.0.2", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"]
        {
            assert_eq!(chosen(&format!("http://{host}:1"), &[("ALL_PROXY", "http://p")]), Ok(None), "{host}");
        }
        assert!(chosen("http://localhost.test", &[("ALL_PROXY", "http://p")]).unwrap().is_some());
    }

    #[test]
    fn no_proxy_takes_names_addresses_and_networks() {
        for (host, list, direct) in [
            ("api.a.test", "b.test, A.test", true),
            ("api.a.test", ".a.test", true),
            ("api.a.test", "*.a.test", true),
            ("data.test", "a.test,,", false),
            ("a.test", "a.test:443", true),
            ("a.test", "a.test:80", false),
            ("192.0.2.7", "*", true),
            ("192.0.2.7", "192.0.2.0/24", true),
            ("192.0.2.7", "192.0.2.7:443", true),
            ("192.0.2.7", "2.7,192.0.2.8", false),
            ("[2001:db8::1]", "2001:db8::1", true),
            ("[2001:db8::1]", "[2001:db8::1]:443", true),
        ] {
            for name in ["NO_PROXY", "no_proxy"] {
                let proxy = chosen(&format!("https://{host}"), &[("ALL_PROXY", "http://p"), (name, list)]);
                assert_eq!(proxy.unwrap().is_none(), direct, "{host} with {name}={list}");
            }
        }
    }

    #[test]
    fn an_unusable_proxy_is_named_but_not_shown() {
        let error = chosen("https://a.test", &[("HTTPS_PROXY", "ftp://me:secret@p")]).unwrap_err();
        assert!(error.starts_with("HTTPS_PROXY is not") && !error.contains("secret"), "{error}");
    }
}
