//! `!command`: runs a command of the user's own.
//!
//! It goes through `processes` as the model's commands do. So text that only seems to be typed gains no right by it.

use std::time::Duration;

use anyhow::bail;
use dsh_child::shell::Shell;
use dsh_screen::Screen;
use dsh_sdk::{Host, Next, Result};
use dsh_services::CallContext;
use dsh_services::agents::{Inject, WhenCancelled};
use dsh_services::content::Block;
use dsh_services::events::UserMessage;
use dsh_services::input::{Input, Origin, Verdict};
use dsh_services::processes::{Exit, Run};
use dsh_services::status::StatusItem;
use dsh_text::one_line;
use tokio::time::{Instant, sleep_until};

use crate::secrets;

/// Limit: A `!command`. Then it is ended.
const TIMEOUT: Duration = Duration::from_secs(600);
/// Limit: The output of a `!command`. Past it, the command is ended.
const MAX_OUTPUT_BYTES: usize = 16_000_000;
/// Limit: What is kept of the start of a `!command`'s output, and as much of its end.
const KEPT_BYTES: usize = 15_000;
const STATUS_CHARS: usize = 60;
/// How often the status item changes, at most.
const STATUS_DELAY: Duration = Duration::from_millis(250);
/// A carriage return ends one state of a progress bar.
const LINE_ENDS: [char; 2] = ['\n', '\r'];

struct Command<'a> {
    script: &'a str,
    /// Whether it was written with `!!`.
    leaves_sandbox: bool,
}

impl<'a> Command<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let rest = text.strip_prefix('!')?;
        let script = rest.strip_prefix('!').unwrap_or(rest);
        // An exclamation, a Markdown image or an operator.
        if script.trim().is_empty() || script.starts_with(['!', '[', '=', '?']) {
            return None;
        }
        Some(Self { script: script.trim(), leaves_sandbox: script.len() < rest.len() })
    }
}

pub async fn before(host: &Host, input: Input) -> Result<Verdict> {
    let Some(command) = Command::parse(&input.text).filter(|_| input.origin == Origin::Typed) else {
        return Ok(Verdict::default());
    };
    if !input.piped.is_empty() {
        return Ok(Verdict {
            deny: Some("a !command takes no piped input".to_owned()),
            ..Verdict::default()
        });
    }
    // A hook that fails is skipped, and the model would then get the command as a task.
    Ok(match run_and_tell(host, &command).await {
        Ok(shown) => Verdict { consume: Some(shown), ..Verdict::default() },
        Err(error) => Verdict { deny: Some(format!("the command failed: {error:#}")), ..Verdict::default() },
    })
}

/// Gives what the user is shown.
async fn run_and_tell(host: &Host, command: &Command<'_>) -> Result<String> {
    let session = CallContext::session()?;
    let mut output = String::new();
    let ending = tokio::select! {
        ending = run(host, &session, command, &mut output) => ending?,
        _ = host.call(WhenCancelled { session: session.clone() }) => Some("cancelled".to_owned()),
    };
    let mut shown = shorten(secrets::hide(host, on_screen(&output)).await?.trim_end());
    if let Some(ending) = ending {
        shown += &format!("{}[{ending}]", if shown.is_empty() { "" } else { "\n" });
    } else if shown.is_empty() {
        shown += "[no output]";
    }
    let script = secrets::hide(host, command.script.to_owned()).await?;
    let content =
        vec![Block::text(format!("The user ran: {script}")), Block::attachment("its output", &shown)];
    let message = UserMessage { content, source: Some(host.row().to_owned()) };
    host.call(Inject { session, message, prepared: false }).await?;
    Ok(shown)
}

/// Gives how it ended, unless that was a plain success. Meanwhile a status item has its latest line.
async fn run(
    host: &Host,
    session: &str,
    command: &Command<'_>,
    output: &mut String,
) -> Result<Option<String>> {
    let show = |text: &str| StatusItem::show(host, "command", Some(session), one_line(text, STATUS_CHARS));
    let mut _status = show(&format!("!{}", command.script));
    let mut status_due = None;
    let shell = Shell::find(&host.environment().variables);
    let mut running = host.stream(Run {
        program: shell.program().to_owned(),
        args: shell.args(&command.script.replace("\r\n", "\n"))?,
        timeout_ms: Some(TIMEOUT.as_millis() as u64),
        escalate: command.leaves_sandbox.then(|| "It was entered with `!!`".to_owned()),
        ..Run::default()
    });
    while output.len() <= MAX_OUTPUT_BYTES {
        let next = tokio::select! {
            next = running.next() => next,
            () = sleep_until(status_due.unwrap_or_else(Instant::now)), if status_due.is_some() => {
                status_due = None;
                if let Some(line) = last_line(output) {
                    _status = show(&format!("! {}", secrets::hide(host, on_screen(line)).await?));
                }
                continue;
            }
        };
        match next {
            Ok(Next::Item(piece)) => {
                output.push_str(&piece);
                status_due.get_or_insert_with(|| Instant::now() + STATUS_DELAY);
            }
            Ok(Next::Done(exit)) => return Ok(ending(&exit)),
            Err(fault) if output.is_empty() => bail!(fault),
            Err(fault) => return Ok(Some(fault.message)),
        }
    }
    Ok(Some(format!("ended after {} MB of output", MAX_OUTPUT_BYTES / 1_000_000)))
}

/// The last line that is not blank. It has ended, so that no secret is cut in two.
fn last_line(output: &str) -> Option<&str> {
    let (ended, _) = output.rsplit_once(LINE_ENDS)?;
    ended.rsplit(LINE_ENDS).find(|line| !line.trim().is_empty())
}

/// Without escape sequences, and without what was overwritten.
fn on_screen(output: &str) -> String {
    let mut screen = Screen::default();
    screen.push(output) + &screen.flush()
}

fn ending(exit: &Exit) -> Option<String> {
    let mut parts = Vec::new();
    match (exit.code, exit.signal) {
        _ if exit.timed_out => parts.push(format!("ended after {} minutes", TIMEOUT.as_secs() / 60)),
        (Some(0), _) => {}
        (Some(code), _) => parts.push(format!("exit code {code}")),
        (None, signal) => parts.push(format!("killed by signal {}", signal.unwrap_or_default())),
    }
    // The note itself tells a model which parameters to pass.
    if exit.note.is_some() {
        parts.push(
            "the sandbox may have refused or undone a part; !!COMMAND asks to run outside it".to_owned(),
        );
    }
    if parts.is_empty() { None } else { Some(parts.join("; ")) }
}

fn shorten(output: &str) -> String {
    if output.len() <= 2 * KEPT_BYTES {
        return output.to_owned();
    }
    let head = output.floor_char_boundary(KEPT_BYTES);
    let tail = output.ceil_char_boundary(output.len() - KEPT_BYTES);
    format!("{}…\n[{} bytes are left out]\n…{}", &output[..head], tail - head, &output[tail..])
}
