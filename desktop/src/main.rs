//! `dsh-window ADDRESS` shows dsh's web app on the system's web view, until the window is closed.
//!
//! `dsh desktop` starts it. It is a program of its own because the web view needs the main thread, and on Linux
//! system libraries that dsh does without.

#![cfg_attr(windows, windows_subsystem = "windows")]

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tao::dpi::LogicalSize;
use tao::event::{Event, WindowEvent};
use tao::event_loop::{ControlFlow, EventLoopBuilder};
use tao::window::{Window, WindowBuilder};
use url::Url;
use wry::{NewWindowResponse, WebView, WebViewBuilder};

/// The page has a new title.
struct Retitled(String);

fn main() -> Result<()> {
    let address = std::env::args().nth(1).and_then(|address| Url::parse(&address).ok());
    let address = address.context("this is the window of `dsh desktop`; run that")?;
    // Where the system names no folder for downloads, they go to the present one.
    if let Some(home) = std::env::home_dir() {
        std::env::set_current_dir(home)?;
    }
    let events = EventLoopBuilder::<Retitled>::with_user_event().build();
    let window =
        WindowBuilder::new().with_title("dsh").with_inner_size(LogicalSize::new(1280, 860)).build(&events)?;

    let titles = events.create_proxy();
    let view = WebViewBuilder::new()
        .with_url(address.as_str())
        // The page's storage holds the token, and this keeps that off the disk.
        .with_incognito(true)
        .with_clipboard(true)
        .with_hotkeys_zoom(true)
        .with_document_title_changed_handler(move |title| drop(titles.send_event(Retitled(title))))
        .with_navigation_handler(move |target| is_of_app(&address, &target))
        .with_download_completed_handler(|_, file, _| show_download(file))
        .with_new_window_req_handler(|target, _| {
            open_in_browser(&target);
            NewWindowResponse::Deny
        });
    let _view = attach(view, &window).context("the system's web view does not start")?;

    events.run(move |event, _, flow| {
        *flow = ControlFlow::Wait;
        match event {
            Event::UserEvent(Retitled(title)) => window.set_title(&title),
            Event::WindowEvent { event: WindowEvent::CloseRequested, .. } => *flow = ControlFlow::Exit,
            _ => {}
        }
    })
}

/// The dsh of another project has another port, and an export is a `blob:` of the page's.
fn is_of_app(app: &Url, target: &str) -> bool {
    let target = Url::parse(target.strip_prefix("blob:").unwrap_or(target));
    target.is_ok_and(|target| target.scheme() == app.scheme() && target.host() == app.host())
}

/// The window has no list of downloads, so their folder is opened.
fn show_download(file: Option<PathBuf>) {
    if let Some(folder) = file.as_deref().and_then(Path::parent)
        && let Err(error) = open::that_detached(folder)
    {
        eprintln!("cannot open {}: {error}", folder.display());
    }
}

/// Links come from models, and the system would hand any other scheme to some program.
fn open_in_browser(target: &str) {
    if let Ok(target) = Url::parse(target)
        && ["http", "https", "mailto"].contains(&target.scheme())
        && let Err(error) = open::that_detached(target.as_str())
    {
        eprintln!("cannot open {target}: {error}");
    }
}

#[cfg(any(windows, target_os = "macos"))]
fn attach(view: WebViewBuilder, window: &Window) -> Result<WebView> {
    Ok(view.build(window)?)
}

/// As a GTK widget it works under Wayland too.
#[cfg(not(any(windows, target_os = "macos")))]
fn attach(view: WebViewBuilder, window: &Window) -> Result<WebView> {
    use tao::platform::unix::WindowExtUnix;
    use wry::WebViewBuilderExtUnix;

    Ok(view.build_gtk(window.default_vbox().context("the window has no room for a widget")?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_stays_on_the_apps_host() {
        let app = Url::parse("http://127.0.0.1:4000/#token=x").unwrap();
        for own in ["http://127.0.0.1:4000/chat", "http://127.0.0.1:4001/", "blob:http://127.0.0.1:4000/1"] {
            assert!(is_of_app(&app, own), "{own}");
        }
        for other in
            ["http://127.0.0.1.example.test/", "http://127.0.0.1@example.test/", "file:///etc", "data:,"]
        {
            assert!(!is_of_app(&app, other), "{other}");
        }
    }
}
