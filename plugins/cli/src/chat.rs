//! Plain `dsh`: each line of stdin is a turn of one session.

use std::io::{self, BufRead, IsTerminal, Write};

use clap::Command;
use dsh_sdk::Result;
use dsh_services::content::text_of;
use dsh_services::events::{ModelFailure, ModelReply, TurnEnd};
use dsh_services::llm::Delta;
use dsh_services::log::Update;
use tokio::sync::{Semaphore, mpsc};

use crate::conversation::{Conversation, conclude, print_answer, session_args};
use crate::{FAILED, FrontEnd, INTERRUPTED, progress, terminal};

pub async fn main(front: &FrontEnd, args: Vec<String>) -> Result<u8> {
    let flags = Command::new("dsh").no_binary_name(true).args(session_args()).try_get_matches_from(args)?;
    let mut conversation = Conversation::chosen_by(front, &flags).await?;
    let attended = io::stdin().is_terminal();
    if attended {
        terminal::note("Type a task. Ctrl+C cancels a turn, and Ctrl+D leaves.");
    }
    let (mut lines, mut worst) = (read_lines(attended)?, 0);
    loop {
        if attended {
            write!(io::stderr(), "\n> ")?;
        }
        let Some(line) = lines.recv().await else { return Ok(worst) };
        if line.is_empty() {
            continue;
        }
        let result = if io::stdout().is_terminal() {
            let mut streamed = String::new();
            conversation.turn(line, &mut |update| stream(update, &mut streamed)).await?
        } else {
            let result = conversation.turn(line, &mut progress::show).await?;
            print_answer(&result).map(|()| result)?
        };
        let code = conclude(&result);
        match (attended, conversation.interrupted.get()) {
            (true, true) => discard(&mut lines),
            (true, false) => {}
            (false, true) => return Ok(INTERRUPTED),
            // A turn that something else has cancelled has failed, and the conversation goes on.
            (false, false) => worst = worst.max(code.min(FAILED)),
        }
    }
}

/// What was typed ahead was meant to follow the turn that the user has now stopped.
fn discard(lines: &mut mpsc::Receiver<String>) {
    let count = std::iter::from_fn(|| lines.try_recv().ok()).filter(|line| !line.is_empty()).count();
    if count > 0 {
        terminal::note(&format!("dsh: lines that were typed ahead are discarded: {count}"));
    }
}

/// On a plain thread, because the plugin's stop would wait for one of the runtime's.
fn read_lines(attended: bool) -> io::Result<mpsc::Receiver<String>> {
    // A terminal's lines are all taken at once, so that Ctrl+C finds them here.
    let (deliver, lines) = mpsc::channel(if attended { Semaphore::MAX_PERMITS } else { 1 });
    std::thread::Builder::new().spawn(move || {
        let text = |line: Vec<u8>| encoding_rs::UTF_8.decode(&line).0.trim().to_owned();
        io::stdin()
            .lock()
            .split(b'\n')
            .map_while(Result::ok)
            .try_for_each(|line| deliver.blocking_send(text(line)))
    })?;
    Ok(lines)
}

/// Prints the model's words as they come. `streamed` is what has been printed of the present reply.
fn stream(update: Update, streamed: &mut String) -> io::Result<()> {
    for event in &update.events {
        let reply = event.read::<ModelReply>().map(|reply| text_of(&reply.content));
        if reply.is_some() || event.read::<ModelFailure>().is_some() || event.read::<TurnEnd>().is_some() {
            let rest = reply.as_deref().and_then(|text| text.strip_prefix(&**streamed)).unwrap_or_default();
            let whole = std::mem::take(streamed) + rest;
            terminal::out(&format!(
                "{rest}{}",
                if whole.is_empty() || whole.ends_with('\n') { "" } else { "\n" }
            ))?;
        }
        progress::show_activity(event);
    }
    for delta in &update.deltas {
        if let Delta::Text { text } = delta {
            *streamed += text;
            terminal::out(text)?;
        }
    }
    Ok(())
}
