//! `dsh web` and `dsh desktop`: a JSON API over `agents` and the log, and the page that uses it.
//!
//! The server's tasks run on the runtime's own thread, and reach the host through a `Client`.

mod api;
mod app;
mod assets;
mod browser;
mod drafts;
mod env_file;
mod failed_turns;
mod guard;
mod markdown;
mod masking;
mod notices;
mod private_files;
mod providers;
mod questions;
mod queue;
mod servers;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};
use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::serve::ListenerExt;
use clap::{Arg, ArgAction, value_parser};
use dsh_front_end::idle::IdleLimits;
use dsh_front_end::{FrontEnd, agent_command, terminal};
use dsh_sdk::config::Secret;
use dsh_sdk::{Class, Host, Plugin, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::net::TcpListener;

use self::app::App;
use self::guard::Guard;
use self::servers::{Parent, Servers};

const PORT: u16 = 3080;
const TOKEN_VARIABLE: &str = "DSH_WEB_TOKEN";
/// Makes this the child of the server in the given folder; see [`servers`].
const PARENT_FLAG: &str = "child-of";
const PARENT_ADDRESS_FLAG: &str = "parent-address";

/// The plugins of this crate. They are not unmappable: a thread waits for the browser's opener.
pub fn plugins() -> Vec<Plugin> {
    vec![
        server("web", Window::Tab).description("Serve the web app, and open it in the browser"),
        server("web-desktop", Window::Own).description("Open the web app in a window of its own"),
        drafts::cleaner(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(Clone, Copy, PartialEq)]
enum Window {
    Tab,
    Own,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// The address to listen on; by default, 127.0.0.1.
    bind: Option<IpAddr>,
    /// The port: by default 3080 for `dsh web`, and any free one for `dsh desktop`. 0 is any free one. If it is
    /// taken, dsh says so and ends.
    port: Option<u16>,
    /// The names and addresses, beside those of loopback, by which the page may be reached.
    hosts: Vec<String>,
    /// The API's token; by default, a new one at each start. It needs at least 16 ASCII letters, digits, `-`, `_`,
    /// `.` or `~`.
    token: Option<Secret>,
    /// The browser's program and any arguments; by default, the system's opener. For `dsh desktop` it must be of
    /// Chromium's family, and takes the place of `dsh-window`.
    browser: Vec<String>,
    #[serde(flatten)]
    idle: IdleLimits,
}

fn server(name: &str, window: Window) -> Plugin {
    let main = async move |front: &FrontEnd, config: &Config, args| {
        serve(&front.host, config, window, args).await?;
        Ok(0)
    };
    agent_command(name, main)
        .variable("token", TOKEN_VARIABLE, Class::Sensitive)
        .starts("a browser")
        .starts("another dsh, for a folder with a project config of its own")
        .writes("what you have not sent yet, in the data folder")
        .writes("your .env file and config.toml, when the page sets up a model")
}

fn flags(window: Window) -> clap::Command {
    let flag = |name: &'static str, help: &'static str| Arg::new(name).long(name).help(help);
    let (name, about) = match window {
        Window::Tab => ("dsh web", "Serve the web app, and open it in the browser."),
        Window::Own => ("dsh desktop", "Open the web app in a window of its own, and end with that window."),
    };
    clap::Command::new(name).no_binary_name(true).about(about).args([
        flag("port", "The port, or 0 for any free one").value_name("PORT").value_parser(value_parser!(u16)),
        flag("bind", "The address to listen on [default: 127.0.0.1]")
            .value_name("ADDRESS")
            .value_parser(value_parser!(IpAddr)),
        flag("allow-host", "Another name by which the page may be reached; may be repeated")
            .value_name("NAME")
            .action(ArgAction::Append),
        flag("no-open", "Only print the address").action(ArgAction::SetTrue).hide(window == Window::Own),
        flag(PARENT_FLAG, "").value_parser(value_parser!(PathBuf)).hide(true).requires(PARENT_ADDRESS_FLAG),
        flag(PARENT_ADDRESS_FLAG, "").value_parser(value_parser!(SocketAddr)).hide(true),
    ])
}

async fn serve(host: &Host, config: &Config, window: Window, args: Vec<String>) -> Result<()> {
    let flags = flags(window).try_get_matches_from(args)?;
    let parent_folder = flags.get_one::<PathBuf>(PARENT_FLAG).cloned();
    let parent_address = flags.get_one::<SocketAddr>(PARENT_ADDRESS_FLAG).copied();
    let parent = parent_folder.zip(parent_address).map(|(folder, address)| Parent { folder, address });
    // A child is for this machine's browser alone, whatever its config says.
    let child_config = Config { port: Some(0), idle: config.idle, ..Config::default() };
    let config = if parent.is_some() { &child_config } else { config };
    let bind = flags.get_one("bind").copied().or(config.bind).unwrap_or(Ipv4Addr::LOCALHOST.into());
    let default_port = if window == Window::Tab { PORT } else { 0 };
    let address =
        SocketAddr::new(bind, flags.get_one("port").copied().or(config.port).unwrap_or(default_port));
    let token = config.token.as_ref().map(|token| token.trim().to_owned());
    ensure!(
        token.as_ref().is_none_or(|token| guard::is_valid_token(token)),
        "the token needs at least 16 characters: ASCII letters, digits, `-`, `_`, `.` or `~`"
    );
    let listener = TcpListener::bind(address)
        .await
        .map_err(|error| anyhow::anyhow!("cannot listen on {address}: {error}; --port chooses another"))?;
    let mut address = listener.local_addr()?;
    if !bind.is_loopback() {
        terminal::note(&format!(
            "dsh: {address} can be reached from other machines, without encryption. Whoever sees the token can run commands as you"
        ));
    }
    if bind.is_unspecified() {
        address.set_ip(if bind.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            std::net::Ipv6Addr::LOCALHOST.into()
        });
    }
    let mut other_hosts = config.hosts.clone();
    other_hosts.extend(flags.get_many::<String>("allow-host").into_iter().flatten().cloned());
    let is_local = bind.is_loopback() && other_hosts.is_empty();
    let guard = Arc::new(Guard::new(other_hosts.into_iter().chain([address.to_string()]), token)?);

    let app = App::start(host, config.idle, is_local);
    providers::verdicts::watch_turns(host, &app);
    host.spawn(failed_turns::follow(Arc::clone(&app)));
    let (servers, parent_gone) = Servers::start(host, &app, &guard, address, parent)?;
    let api = api::router(&guard).layer(from_fn_with_state(Arc::clone(&guard), guard::check_token));
    let router = Router::new()
        .nest("/api", api)
        .nest("/public", api::public_router())
        .merge(assets::router())
        .layer(axum::Extension(Arc::clone(&guard)))
        .layer(axum::Extension(servers))
        .layer(from_fn_with_state(Arc::clone(&guard), guard::check_origin))
        .with_state(app);
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let service = router.into_make_service_with_connect_info::<SocketAddr>();
    let serving = async { axum::serve(listener, service).await.context("the server has failed") };

    if let Some(parent_gone) = parent_gone {
        return tokio::select! { ended = serving => ended, _ = parent_gone => Ok(()) };
    }
    // A desktop launcher keeps stdout in a log, which the agent's commands can read.
    if window == Window::Tab || flags.get_flag("no-open") {
        terminal::out(&format!("http://{address}/#token={}\n", guard.token()))?;
    }
    // Other programs can read a command line, so the browser gets a ticket that works only once.
    let link = || anyhow::Ok(format!("http://{address}/#token={}", guard.ticket()?));
    if flags.get_flag("no-open") {
        return serving.await;
    }
    if window == Window::Own {
        let link = link()?;
        return tokio::select! { ended = serving => ended, closed = browser::window(host, &config.browser, &link) => closed };
    }
    if let Err(error) = browser::open(host, &config.browser, &link()?).await {
        terminal::note(&format!("dsh: {error:#}; open the address yourself"));
    }
    serving.await
}
