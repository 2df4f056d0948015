//! How the first monitor gives up its rights: Landlock, a seccomp filter, and root's capabilities.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, ensure};
use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, lstat, openat2};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};

use super::protocol::{self, Identity, Setup, SocketGuard};
use super::seccomp::{self, Held};
use super::sys;

/// The versions of Landlock that make a difference here, by what each brings.
const TRUNCATION: u8 = 3;
pub const SCOPES: u8 = 6;
const SOCKET_PATHS: u8 = 9;
/// Programs write to these as a matter of course.
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts"];

/// The latest of those versions that the kernel has, or 0. Before the first, any file could be emptied.
pub fn landlock_version() -> u8 {
    let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    if strict().handle_access(AccessFs::ResolveUnix).is_ok() {
        SOCKET_PATHS
    } else if strict().scope(Scope::Signal).is_ok() {
        SCOPES
    } else if strict().handle_access(AccessFs::Truncate).is_ok() {
        TRUNCATION
    } else {
        0
    }
}

/// Whether Landlock is too old to keep commands from the sockets outside.
pub fn lacks_socket_rules(setup: &Setup) -> bool {
    setup.landlock < SOCKET_PATHS
}

/// Restricts this process. The `supervisor` is sent the descriptor for the `held` calls.
pub fn apply(setup: &Setup, held: Held, supervisor: UnixStream) -> Result<SocketGuard> {
    for Identity { path, device, inode } in &setup.expected {
        let is_same = lstat(path).is_ok_and(|found| found.st_dev == *device && found.st_ino == *inode);
        ensure!(is_same, "{} was replaced while the sandbox started", path.display());
    }
    set_no_new_privs(true)?;
    if setup.landlock > 0 {
        apply_landlock(setup).context("Landlock refuses the rules")?;
    }
    drop_capabilities()?;

    let mut guard = if lacks_socket_rules(setup) { SocketGuard::None } else { SocketGuard::Landlock };
    // This fails within another sandbox that has a supervisor, since a process can have only one.
    if held != Held::default()
        && let Ok(Some(listener)) = sys::install_filter(&seccomp::filter(setup.offline, held), true)
    {
        protocol::send_descriptors(supervisor, &[listener.as_fd()])?;
        if held.connections {
            guard = SocketGuard::Supervisor;
        }
    } else {
        let filter = seccomp::filter(setup.offline, Held::default());
        sys::install_filter(&filter, false).context("seccomp is not available")?;
    }
    Ok(guard)
}

fn apply_landlock(setup: &Setup) -> Result<()> {
    let writes = AccessFs::from_write(ABI::V3);
    // Any ruleset refuses moves between folders, unless it handles them.
    let mut handled = if setup.writable.is_some() { writes } else { AccessFs::Refer.into() };
    if setup.readable.is_some() {
        handled |= AccessFs::ReadFile;
    }
    let mut ruleset = Ruleset::default();
    if setup.landlock >= SCOPES {
        ruleset = ruleset.scope(Scope::Signal | Scope::AbstractUnixSocket)?;
    }
    if setup.landlock >= SOCKET_PATHS {
        handled |= AccessFs::ResolveUnix;
    }
    let mut ruleset = ruleset.handle_access(handled)?.create()?;
    if setup.landlock >= SOCKET_PATHS {
        allow(&mut ruleset, &setup.sockets, AccessFs::ResolveUnix.into())?;
    }
    if let Some(readable) = &setup.readable {
        allow(&mut ruleset, readable, AccessFs::ReadFile.into())?;
    }
    if let Some(writable) = &setup.writable {
        // With a device file of its own, root could write to the whole disk.
        allow(&mut ruleset, writable, writes & !(AccessFs::MakeBlock | AccessFs::MakeChar))?;
        ruleset = ruleset.add_rules(path_beneath_rules(DEVICES, AccessFs::WriteFile | AccessFs::Truncate))?;
    } else {
        allow(&mut ruleset, &["/".into()], AccessFs::Refer.into())?;
    }
    ensure!(ruleset.restrict_self()?.ruleset != RulesetStatus::NotEnforced, "it is not in force");
    Ok(())
}

/// Allows `access` at and below each real path. One that has gone, or has become a link, gets nothing.
fn allow(ruleset: &mut RulesetCreated, paths: &[OsString], access: BitFlags<AccessFs>) -> Result<()> {
    for path in paths {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let Ok(file) = openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) else { continue };
        let is_folder = FileType::from_raw_mode(fstat(&file)?.st_mode) == FileType::Directory;
        let access = if is_folder { access } else { access & AccessFs::from_file(ABI::V9) };
        ruleset.add_rule(PathBeneath::new(file, access))?;
    }
    Ok(())
}

/// Root keeps what builds and servers need. The rest would let it read memory, disks or any file.
fn drop_capabilities() -> Result<()> {
    let kept = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::FSETID
        | CapabilitySet::KILL
        | CapabilitySet::SETGID
        | CapabilitySet::SETUID
        | CapabilitySet::NET_BIND_SERVICE;
    let mut sets = capabilities(None)?;
    sets.effective &= kept;
    sets.permitted &= kept;
    sets.inheritable &= kept;
    Ok(set_capabilities(None, sets)?)
}
