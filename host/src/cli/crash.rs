//! Says which thread crashed. An instance's thread has the name of its row.

#![allow(unsafe_code)]

/// The handler runs once, and then the signal ends the process as it would have.
pub(super) fn report_crashes() {
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT] {
        // SAFETY: zeroes are a valid `sigaction`, and the handler has the type that these flags call for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = report as extern "C" fn(i32) as usize;
            action.sa_flags = libc::SA_RESETHAND | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

extern "C" fn report(signal: i32) {
    let mut name = [0_u8; 64];
    // SAFETY: the buffer has the length that is given. For the calling thread, this takes no lock.
    unsafe { libc::pthread_getname_np(libc::pthread_self(), name.as_mut_ptr().cast(), name.len()) };
    let name = name.split(|byte| *byte == 0).next().unwrap_or_default();
    let advice = b"`; if that is a row, disable or isolate it. `dsh doctor` tries each plugin safely\n";
    for part in [b"dsh: error: a crash in the thread `", name, advice] {
        // SAFETY: the bytes outlive the call, which is allowed in a signal handler.
        unsafe { libc::write(libc::STDERR_FILENO, part.as_ptr().cast(), part.len()) };
    }
    // SAFETY: so is this. The signal is blocked until the handler returns.
    unsafe { libc::raise(signal) };
}
