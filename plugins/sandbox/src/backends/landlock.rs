//! Landlock: the kernel refuses changes outside the writable folders.
//!
//! It binds a thread and what that starts, so a thread that ends at once needs no helper program.

use std::io;

use anyhow::{Result, ensure};
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use crate::fence::Fence;

/// Before this, a command could truncate any file.
const OLDEST: ABI = ABI::V3;
/// Programs write to these as a matter of course.
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts"];

/// The latest version that the kernel has, of those that make a difference here.
pub fn version() -> Result<u8> {
    let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ensure!(
        strict().handle_access(AccessFs::from_write(OLDEST)).is_ok(),
        "Landlock is turned off, or Linux is older than 6.2"
    );
    let network = |abi| strict().handle_access(AccessNet::from_all(abi)).is_ok();
    let later = [(10, network(ABI::V10)), (6, strict().scope(Scope::Signal).is_ok()), (4, network(ABI::V4))];
    Ok(later.into_iter().find(|(_, has)| *has).map_or(3, |(version, _)| version))
}

/// Runs `spawn` on a thread that is bound to `fence`.
pub fn within<T: Send>(fence: &Fence, spawn: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    let bound = || match restrict(fence).map_err(io::Error::other)? {
        RulesetStatus::NotEnforced => Err(io::Error::other("Landlock is not in force")),
        _ => drop_insight().and_then(|()| spawn()),
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, bound)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// With either of these, root reads dsh's variables in `/proc`, and so its keys, whatever Landlock says.
/// A program cannot get them back, since the ruleset has set `no_new_privs`.
fn drop_insight() -> io::Result<()> {
    let (mut sets, insight) = (capabilities(None)?, CapabilitySet::PERFMON | CapabilitySet::SYS_ADMIN);
    if sets.permitted.intersects(insight) {
        sets.effective -= insight;
        sets.permitted -= insight;
        set_capabilities(None, sets)?;
    }
    Ok(())
}

fn restrict(fence: &Fence) -> Result<RulesetStatus, RulesetError> {
    let writes = AccessFs::from_write(OLDEST);
    let mut rules = Ruleset::default().handle_access(writes)?.scope(Scope::Signal)?;
    if !fence.network {
        rules = rules.handle_access(AccessNet::from_all(ABI::V10))?;
    }
    // With a device file of its own, root could write to the whole disk.
    let ordinary = writes & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let shared_memory = Some("/dev/shm")
        .filter(|shm| !fence.writable.is_empty() && !fence.own.iter().any(|own| own.starts_with(shm)));
    let rules = rules
        .create()?
        .add_rules(path_beneath_rules(DEVICES, AccessFs::WriteFile | AccessFs::Truncate))?
        .add_rules(path_beneath_rules(shared_memory, ordinary))?
        .add_rules(path_beneath_rules(&fence.writable, ordinary))?;
    Ok(rules.restrict_self()?.ruleset)
}
