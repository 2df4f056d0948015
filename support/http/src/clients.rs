//! HTTP clients, built at their first use and kept for their open connections.

use std::cell::RefCell;
use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Proxy, Url};

use crate::tls::{self, Trust};

/// Limit: Connecting to a model or another HTTP server. Past it, the attempt fails.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const NO_CLIENT: &str = "cannot set up an HTTP client";

/// The clients that have been built.
#[derive(Default)]
pub struct Clients(RefCell<HashMap<Key, Client>>);

/// What one client differs in from another.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// None if it needs no TLS.
    trust: Option<Trust>,
    proxy: Option<Url>,
}

impl Clients {
    /// A client that reaches `url` through `proxy`. It follows no redirect.
    pub fn client(&self, url: &Url, proxy: Option<&Url>, trust: &Trust) -> Result<Client> {
        let key = Key { trust: needs_tls(url, proxy).then(|| trust.clone()), proxy: proxy.cloned() };
        let mut clients = self.0.borrow_mut();
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let client = client_builder(url, proxy, trust)?.build().context(NO_CLIENT)?;
        clients.insert(key, client.clone());
        Ok(client)
    }
}

/// A new client like those of [`Clients`], which takes `addresses` for the host of `url` and does not
/// look it up.
pub fn pinned(url: &Url, proxy: Option<&Url>, trust: &Trust, addresses: &[SocketAddr]) -> Result<Client> {
    let builder = client_builder(url, proxy, trust)?;
    builder.resolve_to_addrs(url.host_str().unwrap_or_default(), addresses).build().context(NO_CLIENT)
}

/// The settings of a client like those of [`Clients`]. With TLS, this reads the system's certificates.
pub fn client_builder(url: &Url, proxy: Option<&Url>, trust: &Trust) -> Result<ClientBuilder> {
    let mut builder = Client::builder()
        .user_agent(concat!("dsh/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        // A redirect would take the request to an address that the user did not choose.
        .redirect(Policy::none())
        // Keeps reqwest from reading the process's variables itself.
        .no_proxy();
    if let Some(proxy) = proxy {
        builder = builder.proxy(Proxy::all(proxy.clone()).context(NO_CLIENT)?);
    }
    if !needs_tls(url, proxy) {
        // This fails only when an earlier client of this library has done it already.
        let _ = tls::provider().install_default();
        // Reading the system's certificates is slow.
        return Ok(builder.tls_certs_only([]));
    }
    let mut config = trust.client_config()?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(builder.tls_backend_preconfigured(config))
}

fn needs_tls(url: &Url, proxy: Option<&Url>) -> bool {
    [url].into_iter().chain(proxy).any(|url| url.scheme() == "https")
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_proxy_gets_the_request_and_its_own_credentials() {
        let [server, proxy] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let url: Url = format!("http://{}/v1", server.local_addr().unwrap()).parse().unwrap();
        let through: Url = format!("http://me:pw@{}", proxy.local_addr().unwrap()).parse().unwrap();
        let proxy = std::thread::spawn(move || {
            let (mut stream, _) = proxy.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            stream.write_all(b"HTTP/1.1 204 X\r\n\r\n").unwrap();
            head
        });
        let client = Clients::default().client(&url, Some(&through), &Trust::default()).unwrap();
        let request = client.post(url.clone());
        assert_eq!(request.timeout(Duration::from_secs(60)).send().await.unwrap().status(), 204);
        let head = proxy.join().unwrap();
        assert_eq!(head[0], format!("POST {url} HTTP/1.1"));
        assert!(head.iter().any(|line| line == "proxy-authorization: Basic bWU6cHc="), "{head:?}");
    }
}
