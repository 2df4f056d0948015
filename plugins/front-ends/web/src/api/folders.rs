//! Finding the folder to work in.

use std::fs;
use std::path::{Path, PathBuf};

use axum::Json;
use axum::extract::{Query, State};
use axum::routing::get;
use dsh_sdk::Fault;
use dsh_services::files::Stat;
use dsh_services::project;
use dsh_services::sandbox::check_read;
use serde::{Deserialize, Serialize};

use super::{Reply, Routes, Shared};
use crate::app::App;

const NOT_A_FOLDER: &str = "not_a_folder";
const HIDDEN: &str = "hidden";
/// Limit: Folders that `GET /folders` lists. `more` says that there are others.
const MAX_LISTED: usize = 200;

pub fn routes() -> Routes {
    Routes::new().route("/folders", get(list))
}

/// The one spelling of a path: absolute, with `~` expanded, and without links or `..`.
pub async fn real_path(app: &App, path: PathBuf) -> Result<PathBuf, Fault> {
    let path = if path.as_os_str().is_empty() { PathBuf::from(".") } else { path };
    match app.client.call(Stat { path: path.clone() }).await {
        Ok(status) => Ok(status.real_path),
        // A profile need not have `files`, nor its provider this method. It may also be restarting.
        Err(fault) if fault.is_absence() || fault.code == Fault::UNKNOWN_METHOD => {
            dunce::canonicalize(app.environment.cwd.join(&path)).map_err(|_| not_a_folder(&path))
        }
        Err(_) => Err(not_a_folder(&path)),
    }
}

/// As [`real_path`], for a folder that must exist.
pub async fn real_folder(app: &App, path: PathBuf) -> Result<PathBuf, Fault> {
    let real = real_path(app, path).await?;
    if real.is_dir() { Ok(real) } else { Err(not_a_folder(&real)) }
}

/// As [`real_folder`], for one that is to be looked into.
pub async fn visible_folder(app: &App, path: PathBuf) -> Result<PathBuf, Fault> {
    // First, so that the answer does not tell what a hidden folder has in it.
    let real = visible_path(app, path).await?;
    real_folder(app, real).await
}

async fn visible_path(app: &App, path: PathBuf) -> Result<PathBuf, Fault> {
    let real = real_path(app, path).await?;
    check_read(&app.client, &real).await.map_err(|fault| Fault::new(HIDDEN, fault.message))?;
    Ok(real)
}

/// The real path of a folder for which plugins may be called before it has a session.
///
/// It must not be hidden, since the sandbox's patterns would then start inside it. And it must have this server's
/// config, since another may hide more.
pub async fn new_chats_folder(app: &App, path: PathBuf) -> Result<PathBuf, Fault> {
    let real = visible_path(app, path).await?;
    app.sessions.check_config(&real).await?;
    Ok(real)
}

/// Whether the folder has trusted settings that this server lacks, and that may hide some of what is in it.
async fn has_other_settings(app: &App, folder: &Path) -> Result<bool, Fault> {
    let mismatch = project::mismatch(&app.client, &app.environment.cwd, folder).await?;
    Ok(mismatch.is_some_and(|it| it.difference.there.iter().any(|file| !file.ends_with(".env"))))
}

fn not_a_folder(path: &Path) -> Fault {
    Fault::new(NOT_A_FOLDER, format!("{} is not a folder", path.display()))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ListParams {
    path: PathBuf,
    /// How the names begin, in any case. Names with a leading dot are listed only if this has one.
    prefix: String,
}

#[derive(Serialize)]
struct Listing {
    path: PathBuf,
    parent: Option<PathBuf>,
    folders: Vec<String>,
    more: bool,
    /// Whether `folders` is empty because only the folder's own dsh knows which are hidden.
    other_config: bool,
}

async fn list(State(app): Shared, Query(params): Query<ListParams>) -> Reply<Json<Listing>> {
    let path = visible_folder(&app, params.path).await?;
    let mut listing = Listing {
        parent: path.parent().map(Path::to_owned),
        other_config: has_other_settings(&app, &path).await?,
        path: path.clone(),
        folders: Vec::new(),
        more: false,
    };
    if listing.other_config {
        return Ok(Json(listing));
    }
    let names = tokio::task::spawn_blocking(move || subfolders(&path, &params.prefix)).await??;
    for name in names {
        if check_read(&app.client, &listing.path.join(&name)).await.is_err() {
            continue;
        }
        if listing.folders.len() == MAX_LISTED {
            listing.more = true;
            break;
        }
        listing.folders.push(name);
    }
    Ok(Json(listing))
}

fn subfolders(folder: &Path, prefix: &str) -> Result<Vec<String>, Fault> {
    let entries = fs::read_dir(folder)
        .map_err(|error| Fault::new(Fault::FAILED, format!("cannot list {}: {error}", folder.display())))?;
    let prefix = prefix.to_lowercase();
    let is_wanted = |name: &String| {
        name.to_lowercase().starts_with(&prefix) && name.starts_with('.') == prefix.starts_with('.')
    };
    let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(is_wanted).filter(|name| folder.join(name).is_dir()).collect();
    names.sort_by_cached_key(|name| name.to_lowercase());
    Ok(names)
}
