//! Takes the process's signals, which no plugin may handle itself.

use anyhow::Result;

/// Calls `handle` on a thread of its own with each signal's name and number.
#[cfg(unix)]
pub(super) fn listen(mut handle: impl FnMut(&'static str, u8) + Send + 'static) -> Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;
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

/// Calls `handle` on a thread of its own at each Ctrl+C.
#[cfg(windows)]
pub(super) fn listen(mut handle: impl FnMut(&'static str, u8) + Send + 'static) -> Result<()> {
    Ok(ctrlc::set_handler(move || handle("INT", 2))?)
}
