//! Where the server is, and how the way there is protected.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use dsh_http::{Trust, tls_problem};
use dsh_services::sessions::Description;
use serde_json::json;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Client, Config, Error};
use tokio_postgres_rustls::MakeRustlsConnect;

/// Limit: Silence of the network to PostgreSQL. Then the connection counts as lost.
const NETWORK_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Server {
    pub config: Config,
    ca_file: Option<PathBuf>,
}

impl Server {
    pub fn new(url: &str, ca_file: Option<PathBuf>) -> Result<Self> {
        // Every certificate is verified in full, so these mean the same here.
        let url = url.trim().replace("sslmode=verify-full", "sslmode=require");
        // The parser's own message can quote the password.
        let mut config: Config =
            url.replace("sslmode=verify-ca", "sslmode=require").parse().map_err(|_| {
                anyhow!(
                    "its `url` must be like postgres://USER:PASSWORD@HOST/DATABASE, with special characters \
                 percent-encoded; name a certificate with `ca_file`, not with `sslrootcert`"
                )
            })?;
        if config.get_ssl_mode() == SslMode::Prefer {
            config.ssl_mode(if is_local(&config) { SslMode::Disable } else { SslMode::Require });
        }
        config
            .keepalives_idle(NETWORK_TIMEOUT / 2)
            .keepalives_interval(NETWORK_TIMEOUT / 6)
            .tcp_user_timeout(NETWORK_TIMEOUT);
        config.application_name(format!(
            "process {} on {}",
            std::process::id(),
            whoami::hostname().unwrap_or_default()
        ));
        Ok(Self { config, ca_file })
    }

    /// It leaves the password out. So to open the database again, the URL comes from the variable, or else the
    /// server must ask for none.
    pub fn describe(&self) -> Description {
        let config = &self.config;
        let name_of = |host: &Host| match host {
            Host::Tcp(name) => name.clone(),
            #[cfg(unix)]
            Host::Unix(folder) => folder.display().to_string(),
        };
        let hosts = config.get_hosts().iter().map(name_of).collect::<Vec<_>>().join(",");
        let mut ports = config.get_ports().iter().map(u16::to_string).collect::<Vec<_>>().join(",");
        if ports.is_empty() {
            ports = "5432".to_owned();
        }
        let user = config.get_user().unwrap_or_default();
        let database = config.get_dbname().unwrap_or(user);
        let options = config.get_options().unwrap_or_default();
        let ssl_mode = if config.get_ssl_mode() == SslMode::Disable { "disable" } else { "require" };

        let settings = [
            ("host", hosts.as_str()),
            ("port", &ports),
            ("user", user),
            ("dbname", database),
            ("options", options),
            ("sslmode", ssl_mode),
        ];
        let mut url = String::new();
        for (key, value) in settings.into_iter().filter(|(_, value)| !value.is_empty()) {
            url += &format!("{key}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"));
        }
        let mut by_variable = json!({});
        if let Some(file) = &self.ca_file {
            by_variable["ca_file"] = file.display().to_string().into();
        }
        let mut without_password = by_variable.clone();
        without_password["url"] = url.into();

        let location = format!("{hosts}:{ports}/{database} {options}").trim_end().to_owned();
        Description {
            shared: true,
            ..Description::of("session-postgres", location, [by_variable, without_password])
        }
    }

    /// `row` is the store's, for an error that names its setting.
    pub async fn connect(
        &self,
        row: &str,
    ) -> Result<(Client, impl Future<Output = Result<(), Error>> + use<>)> {
        let trust = match &self.ca_file {
            Some(file) => Trust::only(file),
            None if self.config.get_ssl_mode() == SslMode::Disable => Trust::nobody(),
            None => Trust::default(),
        };
        let tls = MakeRustlsConnect::new(trust.client_config()?);
        let setting = format!("`{row}.ca_file`");
        self.config.connect(tls).await.map_err(|error| match tls_problem(&error, &setting) {
            Some(problem) => {
                anyhow!("{problem}. Unlike psql, dsh verifies the certificate with sslmode=require too")
            }
            None => error.into(),
        })
    }
}

fn is_local(config: &Config) -> bool {
    let local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing connects here.
    #[test]
    fn tls_is_required_off_this_machine_unless_the_url_says_otherwise() {
        for (url, mode) in [
            ("postgres://u@localhost/d", SslMode::Disable),
            ("postgres://u@[::1]:5/d", SslMode::Disable),
            ("postgres://u@127.0.0.1/d?sslmode=verify-full", SslMode::Require),
            ("postgres://u@db.invalid/d", SslMode::Require),
            ("postgres://u@db.invalid/d?sslmode=prefer", SslMode::Require),
            ("postgres://u@localhost,db.invalid/d", SslMode::Require),
            ("host=localhost hostaddr=192.0.2.1", SslMode::Require),
            ("postgres://u@db.invalid/d?sslmode=disable", SslMode::Disable),
        ] {
            assert_eq!(Server::new(url, None).unwrap().config.get_ssl_mode(), mode, "{url}");
        }
    }
}
