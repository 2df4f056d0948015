//! `dsh run` and `dsh -p`: one task, with nobody at the keyboard.

use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use dsh_sdk::Result;
use dsh_services::cost::Tally;
use dsh_services::events::{EventData, Outcome, TurnStart};
use dsh_services::input::Origin;
use dsh_services::log::Update;
use dsh_services::turn::TurnResult;

use crate::attachments::image_file;
use crate::conversation::{Conversation, conclude, print_answer, session_args};
use crate::output_schema::{Checked, OutputSchema};
use crate::{FrontEnd, progress, stdin, terminal};

/// Limit: The piped input of `dsh run`. Past it, dsh exits with 2.
const MAX_INPUT_BYTES: usize = 16 << 20;
/// If the piped input has not ended by then, the user is told what dsh waits for.
const INPUT_HINT_DELAY: Duration = Duration::from_secs(2);
/// Limit: How often the model is asked again for an answer that fits `--output-schema`. Then dsh exits with 1.
const SCHEMA_RETRIES: usize = 2;

/// The arguments that [`main`] takes.
pub fn command_line() -> Command {
    Command::new("dsh run")
        .no_binary_name(true)
        .about("Do one task. The answer goes to stdout, and progress to stderr.")
        .arg(Arg::new("task").value_name("TASK").num_args(0..).help("What to do; piped input is added to it"))
        .arg(
            Arg::new("json")
                .long("json")
                .action(ArgAction::SetTrue)
                .help("Print the session's events, one on each line"),
        )
        .arg(
            Arg::new("image")
                .long("image")
                .value_name("FILE")
                .value_parser(value_parser!(PathBuf))
                .action(ArgAction::Append)
                .help("Show the model a PNG, JPEG, GIF or WebP file; may be repeated"),
        )
        .arg(
            Arg::new("output-schema")
                .long("output-schema")
                .value_name("FILE|JSON")
                .help("Make the answer JSON that fits this JSON Schema, or fail"),
        )
        .args(session_args())
        .after_help("`dsh --help` lists more options, such as --model.")
}

/// The task on the command line, unless it is blank.
pub fn typed_task(flags: &ArgMatches) -> Option<String> {
    let words: Vec<_> = flags.get_many::<String>("task").into_iter().flatten().map(String::as_str).collect();
    unless_blank(words.join(" "))
}

fn unless_blank(text: String) -> Option<String> {
    Some(text).filter(|text| !text.trim().is_empty())
}

/// Does the task, and gives the exit code.
pub async fn main(front: &FrontEnd, flags: &ArgMatches) -> Result<u8> {
    let schema = match flags.get_one::<String>("output-schema") {
        Some(given) => Some(OutputSchema::load(&front.host, given).await?),
        None => None,
    };
    let mut conversation = Conversation::chosen_by(front, flags).await?;
    for path in flags.get_many::<PathBuf>("image").into_iter().flatten() {
        let image = image_file(path).map_err(|error| anyhow!("cannot attach {}: {error}", path.display()))?;
        conversation.attached.push(image);
    }
    let task = match (typed_task(flags), unless_blank(piped_input().await?)) {
        (Some(typed), piped) => {
            conversation.origin = Origin::Typed;
            conversation.piped = piped.unwrap_or_default();
            typed
        }
        (None, Some(piped)) => {
            conversation.origin = Origin::Piped;
            piped
        }
        (None, None) => bail!("give a task, as in: dsh run \"fix the failing test\""),
    };

    if flags.get_flag("json") {
        let mut has_turn = false;
        let mut show = |update: Update| {
            has_turn |= update.events.iter().any(|event| event.kind == TurnStart::TYPE);
            print_events(update)
        };
        let result = answer(front, &mut conversation, task, schema.as_ref(), &mut show).await?;
        // A hook has consumed the task, so no event has the answer.
        if !has_turn && !result.answer.is_empty() {
            terminal::note(&result.answer);
        }
        return Ok(conclude(&result));
    }
    conversation.announce = true;
    // Only this run's events are counted, also in a session that is resumed.
    let mut tally = Tally::default();
    let mut show = |update: Update| {
        for event in &update.events {
            tally.apply(event);
        }
        progress::show(update)
    };
    let result = answer(front, &mut conversation, task, schema.as_ref(), &mut show).await?;
    print_answer(&result)?;
    if let Some(line) = progress::cost_line(&tally.costs.total) {
        terminal::note(&line);
    }
    Ok(conclude(&result))
}

/// Runs the task's turn. With a schema, the answer is JSON that fits it, or else is empty and the outcome not done.
async fn answer(
    front: &FrontEnd,
    conversation: &mut Conversation<'_>,
    mut task: String,
    schema: Option<&OutputSchema>,
    show: &mut dyn FnMut(Update) -> io::Result<()>,
) -> Result<TurnResult> {
    let Some(schema) = schema else { return conversation.turn(task, show).await };
    // There, no hook takes it for typed text.
    let gap = if conversation.piped.is_empty() { "" } else { "\n\n" };
    conversation.piped += &format!("{gap}{}", schema.instruction());
    let mut retries = 0;
    loop {
        let result = conversation.turn(task, show).await?;
        if result.outcome != Outcome::Done {
            return Ok(TurnResult { answer: String::new(), ..result });
        }
        let flaw = match schema.check(&front.host, &result.answer).await? {
            Checked::Fits(json) => return Ok(TurnResult::done(json)),
            Checked::Flawed(flaw) => flaw,
        };
        let reason = format!("the answer does not fit the schema: {flaw}");
        if retries == SCHEMA_RETRIES || conversation.interrupted.get() {
            return Ok(TurnResult::ended(Outcome::Failed, reason));
        }
        terminal::note(&format!("dsh: {reason}; asking again"));
        retries += 1;
        conversation.origin = Origin::Program;
        task = schema.correction(&flaw);
    }
}

/// clap's own tip quotes a fragment of the task, in a form that cannot be typed.
pub fn with_advice(mut error: clap::Error) -> clap::Error {
    if error.kind() == ErrorKind::UnknownArgument {
        let tip = "if the task begins with `-`, put `--` before it, as in: dsh run -- \"-v is ignored\"";
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

fn print_events(update: Update) -> io::Result<()> {
    let line = |event| serde_json::to_string(event).map(|json| json.replace('\n', " ") + "\n");
    terminal::out(&update.events.iter().map(line).collect::<Result<String, _>>()?)
}

async fn piped_input() -> Result<String> {
    if io::stdin().is_terminal() {
        return Ok(String::new());
    }
    // A plain message, since an I/O error would get the exit code of a failed write.
    let bytes = read_stdin().await.map_err(|error| anyhow!("cannot read the piped input: {error}"))?;
    ensure!(bytes.len() <= MAX_INPUT_BYTES, "the piped input is larger than {} MiB", MAX_INPUT_BYTES >> 20);
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Reads to the end, or until it has more than [`MAX_INPUT_BYTES`].
async fn read_stdin() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    // Mostly it is a file, `/dev/null` or a pipe that has ended. Those need neither a thread nor a timer.
    if stdin::read_available(&mut bytes, MAX_INPUT_BYTES)? {
        return Ok(bytes);
    }
    let remaining = (MAX_INPUT_BYTES + 1).saturating_sub(bytes.len()) as u64;
    let mut reading =
        stdin::on_thread(move || io::stdin().take(remaining).read_to_end(&mut bytes).map(|_| bytes))?;
    if let Ok(read) = tokio::time::timeout(INPUT_HINT_DELAY, &mut reading).await {
        return Ok(read??);
    }
    terminal::note("dsh: waiting for the end of the piped input; if there is none, add </dev/null");
    Ok(reading.await??)
}
