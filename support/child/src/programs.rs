//! Finding a program by its name, and giving it its arguments.

use std::env::split_paths;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::variables::{self, Variables};

/// Where programs are looked for when there is no PATH.
pub const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// What a program's name may go without. npm installs its commands on Windows as `.cmd` files.
const ENDINGS: &[&str] = if cfg!(windows) { &[".exe", ".com", ".cmd", ".bat"] } else { &[""] };

/// The program on the PATH. Relative entries are passed over, so that a file in the workspace cannot stand in for it.
pub fn on_path(name: &str, variables: &Variables) -> Option<PathBuf> {
    let folders = split_paths(variables::get(variables, "PATH").unwrap_or(USUAL_PATH));
    folders.filter(|folder| folder.is_absolute()).find_map(|folder| in_folder(name, &folder))
}

/// The program in this folder.
pub fn in_folder(name: &str, folder: &Path) -> Option<PathBuf> {
    let has_ending = ENDINGS.iter().any(|ending| name.to_ascii_lowercase().ends_with(ending));
    let endings = if has_ending { &[""] } else { ENDINGS };
    endings.iter().map(|ending| folder.join(format!("{name}{ending}"))).find(|path| is_runnable(path))
}

/// Git's own `bash.exe`. The one on Windows' PATH is often WSL's, which sees another file system.
pub fn git_bash(variables: &Variables) -> Option<PathBuf> {
    let git = on_path("git", variables);
    let around_git = git.iter().flat_map(|git| git.ancestors().skip(2).take(2)).map(Path::to_owned);
    let usual = [("ProgramFiles", "Git"), ("LOCALAPPDATA", "Programs/Git")]
        .into_iter()
        .filter_map(|(variable, below)| Some(Path::new(variables::get(variables, variable)?).join(below)));
    around_git.chain(usual).map(|git| git.join("bin").join("bash.exe")).find(|path| path.is_file())
}

fn is_runnable(path: &Path) -> bool {
    #[cfg(unix)]
    if rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_err() {
        return false;
    }
    path.is_file()
}

/// Adds the arguments. Windows' `cmd` does not undo the usual quoting, so it gets a script after `/s /c` as it is.
pub fn add_args(command: &mut Command, args: &[String]) {
    #[cfg(windows)]
    if let [options @ .., script] = args
        && options == crate::shell::CMD_OPTIONS
        && Path::new(command.get_program()).file_stem().is_some_and(|name| name.eq_ignore_ascii_case("cmd"))
    {
        std::os::windows::process::CommandExt::raw_arg(command.args(options), format!("\"{script}\""));
        return;
    }
    command.args(args);
}
