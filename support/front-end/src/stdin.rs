//! Reading stdin.
//!
//! A read cannot be cancelled, so it runs on a plain thread that nothing joins: a plugin's stop would wait for a
//! [`blocking`](dsh_sdk::blocking) job. A plugin that uses this module is therefore not unmappable.

use std::io::{self, BufRead, Read};

use dsh_sdk::Fault;
use tokio::sync::{mpsc, oneshot};

/// Limit: A line to `dsh sdk` or `dsh remote`. A longer one gets the error `too_large`, and the next is read.
///
/// As much as a frame holds.
pub const MAX_LINE_BYTES: usize = 256 << 20;

/// Runs `read` on a thread of its own.
pub fn on_thread<T: Send + 'static>(
    read: impl FnOnce() -> T + Send + 'static,
) -> io::Result<oneshot::Receiver<T>> {
    let (sender, receiver) = oneshot::channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(read())))?;
    Ok(receiver)
}

/// Adds to `bytes` what can be read without waiting, until they are more than `limit`. Gives whether stdin has ended.
#[cfg(unix)]
pub fn read_available(bytes: &mut Vec<u8>, limit: usize) -> io::Result<bool> {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    let mut stdin = io::stdin().lock();
    while bytes.len() <= limit {
        let readiness = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec::default()));
        if readiness != Ok(1) {
            break;
        }
        let chunk = stdin.fill_buf()?;
        let length = chunk.len();
        if length == 0 {
            return Ok(true);
        }
        bytes.extend_from_slice(chunk);
        stdin.consume(length);
    }
    Ok(false)
}

/// This system cannot tell whether a read would wait, so nothing is read.
#[cfg(not(unix))]
pub fn read_available(_: &mut Vec<u8>, _: usize) -> io::Result<bool> {
    Ok(false)
}

/// The lines that are not blank, trimmed, until stdin ends or cannot be read. One of more than `limit` bytes is
/// skipped, with a fault in its place. It blocks.
pub fn lines(limit: usize) -> impl Iterator<Item = Result<Vec<u8>, Fault>> {
    Lines { input: io::stdin().lock(), limit }
}

/// The [`lines`] of up to [`MAX_LINE_BYTES`], from a thread that reads them.
pub fn line_channel() -> io::Result<mpsc::Receiver<Result<Vec<u8>, Fault>>> {
    let (sender, receiver) = mpsc::channel(1);
    std::thread::Builder::new()
        .spawn(move || lines(MAX_LINE_BYTES).try_for_each(|line| sender.blocking_send(line).ok()))?;
    Ok(receiver)
}

struct Lines<R> {
    input: R,
    limit: usize,
}

impl<R: BufRead> Iterator for Lines<R> {
    type Item = Result<Vec<u8>, Fault>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let mut line = Vec::new();
            let mut bounded = self.input.by_ref().take(self.limit as u64 + 1);
            if bounded.read_until(b'\n', &mut line).ok()? == 0 {
                return None;
            }
            if line.len() > self.limit && !line.ends_with(b"\n") {
                self.input.skip_until(b'\n').ok()?;
                let message = format!("a line is past the limit of {} MiB", self.limit >> 20);
                return Some(Err(Fault::new(Fault::TOO_LARGE, message)));
            }
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            if !line.is_empty() {
                return Some(Ok(line.to_vec()));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_past_the_limit_is_refused_whole_and_one_at_the_limit_is_read() {
        let lines = Lines { input: "abc \nabcabcabc\nabc\nabc".as_bytes(), limit: 3 };
        let read = lines.map(|line| line.map_or_else(|fault| fault.code, |line| line.len().to_string()));
        assert_eq!(read.collect::<Vec<_>>(), ["too_large", "too_large", "3", "3"]);
    }
}
