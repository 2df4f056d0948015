//! Takes the process's signals, which no plugin may handle itself.

use anyhow::Result;

/// Calls `handle` on a thread of its own with each signal's name and number.
#[cfg(unix)]
pub(super) fn listen(mut handle: impl FnMut(&'static str, u8) + Send + 'static) -> Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

    let hangup = (!is_ignored(SIGHUP)).then_some(SIGHUP);
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup))?;
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        for signal in signals.forever() {
            let name = match signal {
                SIGINT => "INT",
                SIGTERM => "TERM",
                _ => "HUP",
            };
            handle(name, signal as u8);
        }
    })?;
    Ok(())
}

/// Whether dsh was started that way, as by `nohup`.
#[cfg(unix)]
#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and without a new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Calls `handle` on a thread of its own at each Ctrl+C.
#[cfg(windows)]
pub(super) fn listen(mut handle: impl FnMut(&'static str, u8) + Send + 'static) -> Result<()> {
    Ok(ctrlc::set_handler(move || handle("INT", 2))?)
}
