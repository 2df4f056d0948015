//! Gives freed memory back to the system. glibc's allocator otherwise keeps what a large session once took.

#![allow(unsafe_code)]

/// Has large blocks go back to the system as soon as they are freed.
///
/// By itself, glibc raises these thresholds as it meets larger blocks, until each thread's arena keeps up to
/// 64 MiB at its end. [`trim`] does not reach those.
pub fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for threshold in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
        // SAFETY: it takes no pointer, and sets a number that is valid for both options under the allocator's lock.
        unsafe {
            libc::mallopt(threshold, 1 << 20);
        }
    }
}

/// Returns the free pages of the whole process.
pub fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, locks each arena itself, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
