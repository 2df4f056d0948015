//! bubblewrap: a read-only view of the machine with writable folders in it, and no other processes.

use std::env::split_paths;
use std::fs::{self, DirBuilder};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use dsh_sdk::Environment;

use super::text;
use crate::fence::Fence;
use crate::processes::{Launch, USUAL_PATH};

/// The `bwrap` on the PATH. It runs unconfined, so one that a tool could have put there is passed over.
pub fn locate(environment: &Environment, fence: &Fence) -> Result<PathBuf> {
    let folders = split_paths(environment.variables.get("PATH").map_or(USUAL_PATH, String::as_str));
    let sound = |path: &Path| path.starts_with("/usr/bin") || !fence.encloses(path);
    let mut found = folders
        .filter(|folder| folder.is_absolute() && sound(folder))
        .filter_map(|folder| folder.join("bwrap").canonicalize().ok());
    found.find(|program| sound(program)).context("bubblewrap's `bwrap` is not on the PATH")
}

pub fn wrap(bwrap: &Path, mut launch: Launch, fence: &Fence) -> Result<Launch> {
    let mut fence = fence.clone();
    fence.guarded.push(bwrap.to_owned());
    make_mount_points(&fence)?;
    let words = |text: &str| text.split(' ').map(str::to_owned).collect::<Vec<_>>();
    let bind = |how: &str, path: &Path| anyhow::Ok([how.to_owned(), text(path)?, text(path)?]);

    let mut args = words("--unshare-pid --unshare-ipc --cap-drop ALL");
    #[cfg(unix)]
    if rustix::process::geteuid().is_root() {
        // In a container, root often works in a folder of another user's. These lift no read-only mount.
        args.extend(words("--cap-add CAP_DAC_OVERRIDE --cap-add CAP_FOWNER --cap-add CAP_CHOWN"));
    }
    args.extend((!fence.network).then(|| "--unshare-net".to_owned()));
    args.extend(bind("--ro-bind", Path::new("/"))?);
    // A mount point cannot be renamed, even when the next mounts cover it. So no writable mount is
    // made of a path that a running command could turn into a link.
    for folder in fence.pinned() {
        args.extend(bind("--ro-bind", folder)?);
    }
    let system = words("--dev /dev --proc /proc --ro-bind-try /proc/sys /proc/sys");
    let (in_dev, others) = fence.writable.iter().partition::<Vec<_>, _>(|folder| folder.starts_with("/dev"));
    for (folders, after) in [(others, system), (in_dev, Vec::new())] {
        for folder in folders {
            args.extend(bind("--bind", folder)?);
        }
        args.extend(after);
    }
    for path in
        ["/proc/sysrq-trigger"].map(Path::new).into_iter().chain(fence.exceptions().map(PathBuf::as_path))
    {
        if path.exists() {
            args.extend(bind("--ro-bind", path)?);
        }
    }
    // The loader's variables may name writable folders, and are for the command alone.
    for (name, value) in launch.variables.extract_if(.., |name, _| name.starts_with("LD_")) {
        args.extend(["--setenv".to_owned(), name, value]);
    }
    args.extend(["--chdir".to_owned(), text(&launch.cwd)?, "--".to_owned(), text(&launch.program)?]);
    args.append(&mut launch.args);
    Ok(Launch { program: bwrap.to_owned(), args, cwd: "/".into(), supervised: true, ..launch })
}

/// Only what exists can be mounted over, and a command could make what does not.
fn make_mount_points(fence: &Fence) -> Result<()> {
    let mut private = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700);
    private.recursive(true);
    for own in fence.own.iter().filter(|own| fence.encloses(own)) {
        private.create(own).with_context(|| format!("cannot make {}", own.display()))?;
    }
    let in_repository =
        |hooks: &&PathBuf| hooks.ends_with("hooks") && hooks.with_file_name("objects").is_dir();
    for hooks in fence.exceptions().filter(in_repository) {
        // It is there already, or else a command could not make it either.
        let _ = fs::create_dir(hooks);
    }
    Ok(())
}
