//! Which servers' certificates are trusted, and what to tell the user about one that is not.

mod advice;
mod verifier;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use dsh_sdk::Environment;
use rustls::ClientConfig;

pub use self::advice::tls_problem;
use self::verifier::Verifier;

/// The variables in which other programs are told of a company's certificate authority.
///
/// Variable `SSL_CERT_FILE`, `NODE_EXTRA_CA_CERTS`, `REQUESTS_CA_BUNDLE`, `CURL_CA_BUNDLE`: PEM files of certificate
/// authorities to trust, beside the system's.
///
/// Variable `SSL_CERT_DIR`: On Linux, a folder of certificates that replaces the system's store.
const VARIABLES: [&str; 4] = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];

/// Where the trusted certificate authorities are. The default is the system's store alone.
///
/// Making one reads no file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Trust {
    ca_file: Option<PathBuf>,
    /// Each file that a variable names, with the first such variable.
    variables: Vec<(&'static str, PathBuf)>,
    system: System,
}

/// How the system's store counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum System {
    #[default]
    Trusted,
    /// The platform's verifier reads the process's `SSL_CERT_FILE` in place of the store, which still counts.
    Shadowed,
    Excluded,
}

impl Trust {
    /// The system's store, the PEM files that the usual variables name, and `ca_file`.
    pub fn new(environment: &Environment, ca_file: Option<&Path>) -> Self {
        let mut variables = Vec::new();
        for name in VARIABLES {
            if let Some(file) = file_in(environment, name)
                && variables.iter().all(|(_, known)| *known != file)
            {
                variables.push((name, file));
            }
        }
        let is_set = |name| environment.variables.contains_key(name);
        // As in OpenSSL, it is `SSL_CERT_DIR` that replaces the system's folders.
        let is_shadowed = is_set("SSL_CERT_FILE") && !is_set("SSL_CERT_DIR");
        let system = if is_shadowed { System::Shadowed } else { System::Trusted };
        Self { ca_file: ca_file.map(Path::to_owned), variables, system }
    }

    /// The authorities in `ca_file`, and no others.
    pub fn only(ca_file: &Path) -> Self {
        Self { ca_file: Some(ca_file.to_owned()), ..Self::nobody() }
    }

    /// No authority, for a client that will not use TLS.
    pub fn nobody() -> Self {
        Self { system: System::Excluded, ..Self::default() }
    }

    /// The settings of a TLS client. This reads the system's store, and fails if `ca_file` cannot be used.
    pub fn client_config(&self) -> Result<ClientConfig> {
        let provider = Arc::new(provider());
        let verifier = Verifier::new(self, Arc::clone(&provider))?;
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is far lighter than aws-lc")]
pub(crate) fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// The file that a variable names. A relative path in a `.env` starts at the workspace.
fn file_in(environment: &Environment, name: &str) -> Option<PathBuf> {
    if environment.untrusted_variables.contains(name) {
        return None;
    }
    let value = environment.variable(name)?;
    let is_from_process = environment.variables.get(name).is_some_and(|own| own == value);
    Some(if is_from_process { value.into() } else { environment.cwd.join(value) })
}
