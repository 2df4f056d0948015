//! A project's root, its trusted files, and asking git about it.

mod files;
pub mod git;

use std::path::Path;

use dsh_sdk::Environment;

pub use self::files::{ProjectFile, files};

/// The user's home folder. It is from the process's own variable, which a `.env` file cannot move.
pub fn home(environment: &Environment) -> Option<&Path> {
    let home = environment.variables.get(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
    home.map(Path::new).filter(|home| home.is_absolute())
}

/// The [top](git::top) of the repository around the real path `folder`, or `folder` if it is in none.
pub fn root<'a>(folder: &'a Path, environment: &Environment) -> &'a Path {
    let home = home(environment).and_then(|home| dunce::canonicalize(home).ok());
    let top = git::top(folder, home.as_deref(), Path::exists).unwrap_or(folder);
    if top == folder {
        return top;
    }
    // A copy in dsh's cache is no part of a repository that the cache happens to lie in.
    match dunce::canonicalize(&environment.folders.cache) {
        Ok(cache) if folder.starts_with(&cache) && cache.starts_with(top) => folder,
        _ => top,
    }
}
