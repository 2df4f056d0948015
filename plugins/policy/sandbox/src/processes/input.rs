//! A command's input. It waits in a bounded queue, so that no caller waits for a program that does not read.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::pending;
use std::io;
use std::rc::Rc;

use anyhow::Result;
use dsh_sdk::Fault;
use dsh_services::processes::{INPUT_FULL, NO_INPUT, TerminalSize};
use tokio::sync::Notify;

use super::os::InputPipe;

/// Limit: Input that a process has not read yet. Past it, a write fails as `input_full`.
const MAX_UNREAD_BYTES: usize = 8 << 20;
const CHUNK_BYTES: usize = 64 << 10;
/// Ctrl+D.
const END_OF_INPUT: u8 = 4;

pub struct Input {
    /// None once it is closed.
    pipe: RefCell<Option<Rc<InputPipe>>>,
    queue: RefCell<VecDeque<u8>>,
    queued: Notify,
    /// Whether the pipe is to be closed once the queue is empty.
    is_ending: Cell<bool>,
    is_mid_line: Cell<bool>,
}

impl Input {
    pub fn new(pipe: InputPipe) -> Self {
        Self {
            pipe: RefCell::new(Some(Rc::new(pipe))),
            queue: RefCell::default(),
            queued: Notify::new(),
            is_ending: Cell::new(false),
            is_mid_line: Cell::new(false),
        }
    }

    /// Fails unless `text` could be written now.
    pub fn check_room(&self, text: &str) -> Result<(), Fault> {
        self.open_pipe()?;
        let unread = self.queue.borrow().len();
        if unread + text.len() > MAX_UNREAD_BYTES {
            let message = format!(
                "at most {MAX_UNREAD_BYTES} bytes of input can wait, and the process has yet to read {unread}"
            );
            return Err(Fault::new(INPUT_FULL, message));
        }
        Ok(())
    }

    pub fn write(&self, text: &str, close: bool) -> Result<(), Fault> {
        self.check_room(text)?;
        let is_terminal = self.open_pipe()?.is_terminal();
        let mut queue = self.queue.borrow_mut();
        queue.extend(text.as_bytes());
        if let Some(last) = text.chars().next_back() {
            self.is_mid_line.set(!last.is_control() || last == '\t');
        }
        if close && is_terminal {
            // Within a line, the first Ctrl+D only hands over what has been typed.
            if self.is_mid_line.replace(false) {
                queue.push_back(END_OF_INPUT);
            }
            queue.push_back(END_OF_INPUT);
        } else if close {
            self.is_ending.set(true);
        }
        self.queued.notify_one();
        Ok(())
    }

    pub fn resize(&self, size: TerminalSize) -> Result<()> {
        Ok(self.open_pipe()?.resize(size)?)
    }

    fn open_pipe(&self) -> Result<Rc<InputPipe>, Fault> {
        match &*self.pipe.borrow() {
            Some(pipe) if !self.is_ending.get() => Ok(Rc::clone(pipe)),
            _ => Err(Fault::new(NO_INPUT, "the process's input is closed")),
        }
    }

    /// Feeds the command for as long as this is polled.
    pub async fn feed<Never>(&self) -> Never {
        // An error means that the command has closed its end, which the next write reports.
        let _ = self.feed_to_end().await;
        self.close();
        pending().await
    }

    async fn feed_to_end(&self) -> io::Result<()> {
        let Some(pipe) = self.pipe.borrow().clone() else { return Ok(()) };
        loop {
            let chunk: Vec<u8> = self.queue.borrow().iter().take(CHUNK_BYTES).copied().collect();
            if !chunk.is_empty() {
                let written = pipe.write(&chunk).await?;
                self.queue.borrow_mut().drain(..written);
            } else if self.is_ending.get() {
                return Ok(());
            } else {
                self.queued.notified().await;
            }
        }
    }

    pub fn close(&self) {
        self.pipe.take();
        self.queue.take();
    }
}
