//! A worker's stdin and stdout.

use std::cell::Cell;
use std::io::{self, Write};

use anyhow::Result;
use dsh_front_end::stdin;
use tokio::sync::{mpsc, oneshot, watch};

use crate::protocol::{Reply, Request};

pub type Requests = mpsc::UnboundedReceiver<Request>;

pub struct Link {
    /// How often the worker has asked to proceed.
    questions: Cell<u64>,
    /// How often it has been told to.
    answers: watch::Receiver<u64>,
}

impl Link {
    /// Also gives the requests, and what ends when stdin does.
    pub fn open() -> Result<(Self, Requests, oneshot::Receiver<()>)> {
        let (forward, requests) = mpsc::unbounded_channel();
        let (answer, answers) = watch::channel(0);
        let closed = stdin::on_thread(move || {
            for line in io::stdin().lines().map_while(Result::ok) {
                match serde_json::from_str(&line) {
                    Ok(Request::Proceed) => answer.send_modify(|count| *count += 1),
                    Ok(request) => drop(forward.send(request)),
                    Err(_) => return,
                }
            }
        })?;
        Ok((Self { questions: Cell::new(0), answers }, requests, closed))
    }

    pub fn send(&self, reply: &Reply) -> Result<()> {
        // The first line break ends whatever a plugin may have printed.
        let line = format!("\n{}\n", serde_json::to_string(reply)?);
        let mut stdout = io::stdout().lock();
        stdout.write_all(line.as_bytes())?;
        Ok(stdout.flush()?)
    }

    /// Waits until the budget allows one more request. If it does not, the command stops the worker, and this fails.
    pub async fn ask_to_proceed(&self) -> Result<()> {
        self.questions.update(|count| count + 1);
        let number = self.questions.get();
        self.send(&Reply::MayProceed)?;
        self.answers.clone().wait_for(|answers| *answers >= number).await?;
        Ok(())
    }
}
