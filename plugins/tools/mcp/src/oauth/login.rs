//! One sign-in: discovery, registration, the user's visit, and the exchange of its code for tokens.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use dsh_sdk::{Environment, Host};
use dsh_text::one_line;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthorizationCallback, AuthorizationManager, CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
};
use tokio::time::{sleep, timeout};

use super::callback::{Callback, parameter};
use super::client::check_secure;
use super::store::{Grant, Record};
use super::{SignIn, Store, new_manager};

/// Limit: The wait for you to sign in to a server. Then the sign-in fails.
const TIMEOUT_MINUTES: u64 = 10;
const MAX_ERROR_CHARS: usize = 1000;

/// A sign-in that waits for the user. Earlier tokens stay until it has succeeded.
pub struct Pending {
    /// Where the user signs in.
    pub address: String,
    state: String,
    manager: AuthorizationManager,
    /// Where `manager` puts the tokens.
    received: InMemoryCredentialStore,
    callback: Callback,
    grant: Grant,
    store: Store,
}

impl Pending {
    pub async fn begin(sign_in: &SignIn, environment: &Environment) -> Result<Self> {
        Self::prepare(sign_in, environment).await.map_err(printable)
    }

    async fn prepare(sign_in: &SignIn, environment: &Environment) -> Result<Self> {
        let SignIn { url, store, .. } = sign_in;
        check_secure(url, url)?;
        let mut manager = new_manager(url, environment).await?;
        let metadata = manager.resolve_metadata().await?.metadata;
        manager.set_metadata(metadata.clone());
        let received = InMemoryCredentialStore::new();
        manager.set_credential_store(received.clone());

        let callback = Callback::listen(sign_in.callback_port).await?;
        let redirect_uri = callback.url.to_string();
        let scopes =
            if sign_in.scopes.is_empty() { manager.select_scopes(None, &[]) } else { sign_in.scopes.clone() };
        let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
        let client = match &sign_in.client_id {
            Some(id) => {
                let mut client = OAuthClientConfig::new(id, &redirect_uri);
                client.client_secret = sign_in.client_secret.clone();
                client
            }
            None => manager.register_client("dsh", &redirect_uri, &scopes).await.context(
                "it does not let dsh register; give it an `oauth.client_id`, or a token in `headers`",
            )?,
        };
        let client_secret = client.client_secret.clone();
        manager.configure_client(client)?;

        let address = Url::parse(&manager.get_authorization_url(&scopes).await?)?;
        // The server chose it, and the system's opener would also run a file or another program's scheme.
        check_secure(&address, url)?;
        let state = parameter(&address, "state").context("the address has no state")?;
        let resource = parameter(&address, "resource").unwrap_or_default();
        let grant = Grant { resource, metadata, redirect_uri, client_secret };
        Ok(Self { address: address.into(), state, manager, received, callback, grant, store: store.clone() })
    }

    /// A failure is no error, since the user is shown the address too.
    ///
    /// Variable `BROWSER`: The program that opens the sign-in to an MCP server; by default, the system's.
    pub async fn open_browser(&self, host: &Host) {
        let chosen = host.environment().variables.get("BROWSER").filter(|program| !program.is_empty());
        let chosen = Vec::from_iter(chosen.cloned());
        if let Ok(mut opener) = dsh_child::browser::open(host, &chosen, &self.address).await {
            // A thread that waited for it would keep this library from being closed.
            host.spawn(async move {
                while let Ok(None) = opener.try_wait() {
                    sleep(Duration::from_secs(5)).await;
                }
            });
        }
    }

    pub async fn finish(self) -> Result<()> {
        let visit =
            timeout(Duration::from_secs(60 * TIMEOUT_MINUTES), self.callback.visit(&self.state)).await;
        let visit = visit
            .map_err(|_| anyhow!("the browser did not come back within {TIMEOUT_MINUTES} minutes"))??;
        let outcome = self.exchange(&visit.url).await;
        match &outcome {
            Ok(()) => visit.answer("200 OK", "You are signed in. Close this tab, and go back to dsh.").await,
            Err(_) => visit.answer("400 Bad Request", "The sign-in has failed. dsh says why.").await,
        }
        outcome.map_err(printable)
    }

    async fn exchange(&self, visited: &Url) -> Result<()> {
        if let Some(error) = parameter(visited, "error") {
            bail!("the sign-in was refused: {}", parameter(visited, "error_description").unwrap_or(error));
        }
        let answer = AuthorizationCallback::from_redirect_url(visited.as_str())?;
        self.manager
            .exchange_code_for_token_with_issuer(&answer.code, &self.state, answer.issuer.as_deref())
            .await?;
        let credentials = self.received.load().await?.context("the server gave no tokens")?;
        let _lock = self.store.lock().await?;
        self.store.write(&Record { grant: self.grant.clone(), credentials })
    }
}

/// An error may quote a server's page.
fn printable(error: anyhow::Error) -> anyhow::Error {
    anyhow!(one_line(&format!("{error:#}").replace(char::is_control, " "), MAX_ERROR_CHARS))
}
