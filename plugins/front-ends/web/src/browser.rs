//! Showing the page: in the user's browser, or in a window of its own.

use std::env::split_paths;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use dsh_child::programs::{in_folder, on_path};
use dsh_child::{Child, Pipes};
use dsh_sdk::{Environment, Host};
use tokio::io::{self, AsyncReadExt};

/// The program of the folder `desktop`, which is installed apart from dsh.
const NATIVE_WINDOW: &str = "dsh-window";
const ON_PATH: [&str; 7] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "microsoft-edge",
    "brave-browser",
    "vivaldi",
];
const ON_MACOS: [&str; 4] = ["Google Chrome", "Chromium", "Microsoft Edge", "Brave Browser"];
const ON_WINDOWS: [&str; 3] = [
    "Google/Chrome/Application/chrome.exe",
    "Microsoft/Edge/Application/msedge.exe",
    "BraveSoftware/Brave-Browser/Application/brave.exe",
];

async fn command(host: &Host, words: &[String]) -> Result<Command> {
    let mut command = dsh_child::command(host, &words[0], &[]).await?;
    command.args(&words[1..]);
    Ok(command)
}

/// The browser goes on after dsh has ended.
pub async fn open(host: &Host, chosen: &[String], link: &str) -> Result<()> {
    let mut opener = dsh_child::browser::open(host, chosen, link).await?;
    std::thread::Builder::new().spawn(move || opener.wait())?;
    Ok(())
}

/// Lasts until the window is closed.
pub async fn window(host: &Host, chosen: &[String], link: &str) -> Result<()> {
    if !chosen.is_empty() {
        return chromium_window(host, chosen, link).await;
    }
    let environment = host.environment();
    let word = |path: PathBuf| path.to_string_lossy().into_owned();
    let beside_dsh = environment.program.parent().and_then(|folder| in_folder(NATIVE_WINDOW, folder));
    if let Some(native) = beside_dsh.or_else(|| on_path(NATIVE_WINDOW, &environment.variables)) {
        return run(command(host, &[word(native), link.to_owned()]).await?).await;
    }
    let advice = "there is no `dsh-window`, and no Chromium, Chrome, Edge or Brave; install one, name one in \
        `desktop.browser`, or use `dsh web`";
    chromium_window(host, &[word(chromium(environment).context(advice)?)], link).await
}

async fn chromium_window(host: &Host, words: &[String], link: &str) -> Result<()> {
    // With a profile that is in use, the program would hand the window to that process, and exit.
    let profile = tempfile::Builder::new()
        .prefix("dsh-desktop-")
        .tempdir()
        .map_err(|error| anyhow!(error.to_string()))?;
    let mut command = command(host, words).await?;
    command.arg(format!("--app={link}")).arg(format!("--user-data-dir={}", profile.path().display()));
    // The page's storage holds the token, and this keeps that off the disk.
    command.arg("--incognito");
    command.args(["--no-first-run", "--no-default-browser-check", "--window-size=1280,860"]);
    command.args(["--disable-background-networking", "--disable-component-update", "--disable-sync"]);
    #[cfg(unix)]
    if rustix::process::geteuid().is_root() {
        command.arg("--no-sandbox");
    }
    run(command).await
}

/// Runs a window's program to its end.
async fn run(command: Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let (mut child, Pipes { mut stdout, mut stderr, .. }) =
        Child::spawn(command).map_err(|error| anyhow!("cannot start {program}: {error}"))?;
    let mut error_output = Vec::new();
    let drain = async {
        let errors = async {
            (&mut stderr).take(2000).read_to_end(&mut error_output).await?;
            io::copy(&mut stderr, &mut io::sink()).await
        };
        let mut nowhere = io::sink();
        let _ = tokio::join!(io::copy(&mut stdout, &mut nowhere), errors);
        std::future::pending().await
    };
    let status = tokio::select! { biased; never = drain => never, status = child.wait() => status? };
    ensure!(
        status.success(),
        "{program} ended with {status}: {}",
        String::from_utf8_lossy(&error_output).trim()
    );
    Ok(())
}

fn chromium(environment: &Environment) -> Option<PathBuf> {
    let folders = |variable| environment.variables.get(variable).into_iter().flat_map(split_paths);
    let on_path = ON_PATH.iter().flat_map(|name| folders("PATH").map(move |folder| folder.join(name)));
    let on_macos =
        ON_MACOS.iter().map(|name| format!("/Applications/{name}.app/Contents/MacOS/{name}").into());
    let roots = || ["ProgramFiles", "ProgramFiles(x86)", "LOCALAPPDATA"].into_iter().flat_map(folders);
    let on_windows = ON_WINDOWS.iter().flat_map(|below| roots().map(move |root| root.join(below)));
    on_path.chain(on_macos).chain(on_windows).find(|path| path.is_absolute() && path.is_file())
}
