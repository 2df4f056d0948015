//! A connection that is made again when it is lost.
//!
//! Advisory locks belong to a connection, and so does the list of open sessions. Whatever is written
//! goes through the connection that holds its lock, so a process that has lost a lock cannot write.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use dsh_sdk::Host;
use tokio::sync::Mutex;
use tokio_postgres::Client;
use tokio_postgres::error::Severity;

use crate::URL_VARIABLE;
use crate::server::Server;

/// The schema that this version reads and writes.
const VERSION: i32 = 1;
/// Limit: Connecting to PostgreSQL, and connecting again after a loss. Past it, the call fails.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The server then frees the locks of a machine that has vanished within a minute, and keeps ours.
const SETTINGS: &str = "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; \
                        SET tcp_keepalives_count = 3; SET client_min_messages = warning";

pub struct Link {
    pub client: Client,
    /// The keys of the sessions whose locks it holds.
    pub open: RefCell<HashMap<String, i32>>,
    /// The server's process for it, and when that began.
    backend: (i32, SystemTime),
}

pub struct Connector {
    host: Host,
    server: Option<Rc<Server>>,
    link: Mutex<Option<Rc<Link>>>,
}

/// Whether the connection has ended, so that the call may or may not have had its effect.
pub fn is_lost(error: &anyhow::Error) -> bool {
    error.downcast_ref::<tokio_postgres::Error>().is_some_and(|error| match error.as_db_error() {
        Some(error) => matches!(error.parsed_severity(), Some(Severity::Fatal | Severity::Panic)),
        None => {
            error.is_closed() || std::error::Error::source(error).is_some_and(|it| it.is::<std::io::Error>())
        }
    })
}

impl Connector {
    pub fn new(host: &Host, server: Option<Rc<Server>>) -> Self {
        Self { host: host.clone(), server, link: Mutex::default() }
    }

    pub fn server(&self) -> Result<&Server> {
        let missing =
            || format!("session-postgres needs a server: set {URL_VARIABLE}, or `url` in its config");
        self.server.as_deref().with_context(missing)
    }

    /// The connection, unless there is none or it is known to be lost.
    pub async fn present(&self) -> Option<Rc<Link>> {
        self.link.lock().await.clone().filter(|link| !link.client.is_closed())
    }

    /// Does work that may be done twice, and does it again if the connection is lost under it.
    pub async fn run<T>(&self, work: impl AsyncFn(&Link) -> Result<T>) -> Result<T> {
        let link = self.get(None).await?;
        match work(&link).await {
            Err(error) if is_lost(&error) => work(&*self.get(Some(&link)).await?).await,
            done => done,
        }
    }

    async fn get(&self, lost: Option<&Rc<Link>>) -> Result<Rc<Link>> {
        let mut link = self.link.lock().await;
        let is_good =
            |link: &&Rc<Link>| !link.client.is_closed() && lost.is_none_or(|it| !Rc::ptr_eq(it, link));
        if let Some(link) = link.as_ref().filter(is_good) {
            return Ok(Rc::clone(link));
        }
        let server = self.server()?;
        let began = Instant::now();
        let new = loop {
            let attempt = tokio::time::timeout(CONNECT_TIMEOUT, self.connect(server, link.as_deref())).await;
            match attempt.context("the server does not answer").flatten() {
                // The server may be restarting.
                Err(error) if link.is_some() && is_lost(&error) && began.elapsed() < CONNECT_TIMEOUT => {
                    tokio::time::sleep(CONNECT_TIMEOUT / 50).await
                }
                new => break new.context("cannot use the PostgreSQL store")?,
            }
        };
        Ok(Rc::clone(link.insert(Rc::new(new))))
    }

    async fn connect(&self, server: &Server, last: Option<&Link>) -> Result<Link> {
        let (client, connection) = server.connect(self.host.row()).await?;
        self.host.spawn(async move {
            if let Err(error) = connection.await {
                tracing::debug!("the connection to PostgreSQL has ended: {error}");
            }
        });
        client.batch_execute(SETTINGS).await?;
        if let Some(Link { backend: (pid, began), .. }) = last {
            // The server may not know that the last connection is lost, and keep its locks for it.
            let end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = $1 AND backend_start = $2";
            client.execute(end, &[pid, began]).await?;
        }
        let about =
            "SELECT pid, backend_start, current_setting('server_encoding'), to_regclass('dsh_schema') IS NULL
                     FROM pg_stat_activity WHERE pid = pg_backend_pid()";
        let about = client.query_one(about, &[]).await?;
        let encoding: &str = about.try_get(2)?;
        ensure!(encoding == "UTF8", "the database's encoding is {encoding}; make one with ENCODING 'UTF8'");
        if about.try_get(3)? {
            client.batch_execute(include_str!("schema.sql")).await.context("cannot make its tables")?;
        }
        let version: i32 = client.query_one("SELECT max(version) FROM dsh_schema", &[]).await?.try_get(0)?;
        ensure!(
            version <= VERSION,
            "it has schema {version}, from a later dsh; this one reads up to {VERSION}"
        );
        Ok(Link { client, open: RefCell::default(), backend: (about.try_get(0)?, about.try_get(1)?) })
    }
}
