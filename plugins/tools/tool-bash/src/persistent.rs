//! The `bash` whose state lasts from call to call.
//!
//! No shell process stays: each command is wrapped in a script that restores the state and prints the
//! new one. So each passes the sandbox and approval by itself, under the permissions of that moment,
//! and a time-out costs only that command's changes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use dsh_child::shell::Shell as ShellKind;
use dsh_sdk::{Host, Items};
use dsh_services::CallContext;
use dsh_services::tools::Output;

use crate::shell::{Args, Limits, Shell};

const SCRIPT: &str = include_str!("persistent.sh");
/// One line, so that errors name the command's own line numbers.
const MAIN: &str = r#"eval "$1"; eval "$__dsh_command"; eval "$__dsh_end""#;
/// Linux allows an argument 128 KiB, and all of them together at least 2 MiB.
const ARGUMENT_BYTES: usize = 100_000;
/// Limit: The state of the persistent `bash`. Past it, a command's changes to the state are dropped with a warning.
const MAX_STATE_BYTES: usize = 800_000;

pub async fn start(host: Host, limits: Limits) -> Result<()> {
    let shell = Shell::new(&host, limits);
    if shell.kind != ShellKind::Bash {
        let tool = shell.tool("Each call is a new shell. There is no stdin or terminal.").opt_in();
        tool.add_streaming(&host, async move |args: Args, text| {
            shell.run(args.into_request(shell.kind)?, text, |piece| piece).await
        });
        return Ok(());
    }
    let description = "The folder, variables and functions last \
        from call to call; with `escalate`, only the folder does. There is no stdin or terminal. For a server, use `CMD > log 2>&1 &`.";
    // A state outlasts its session's close, since a server closes an idle session and opens it again unseen.
    let states = RefCell::default();
    shell
        .tool(description)
        .opt_in()
        .add_streaming(&host, async move |args, text| run(&shell, &states, args, text).await);
    Ok(())
}

async fn run(
    shell: &Shell,
    states: &RefCell<HashMap<String, State>>,
    args: Args,
    text: Items<String>,
) -> Result<Output> {
    let session = CallContext::session()?;
    let command = args.command.clone();
    let mut request = args.into_request(ShellKind::Bash)?;
    let state = states.borrow().get(&session).cloned().unwrap_or_default();
    // A `workdir` is a `cd`, which must come after the restored one.
    let enter = if request.cwd.is_some() { "builtin cd -- \"$__dsh_start\" || exit; " } else { "" };
    // The user is asked about this folder, and a command that has no state starts in it too.
    request.cwd = request.cwd.or(state.folder.filter(|folder| folder.is_dir()));
    // A function or a PATH that was set inside the sandbox must not change what the user approves.
    if request.escalate.is_some() && request.grant.is_none() {
        return shell.run(request, text, |piece| piece).await;
    }
    let mut filter =
        StateFilter { mark: format!("\u{1}dsh-{:016x}", fastrand::u64(..)), ..StateFilter::default() };
    request.args =
        ["-c", MAIN, "bash", SCRIPT, &filter.mark, &format!("{enter}{command}")].map(str::to_owned).into();

    request.args.extend(
        state.script.as_bytes().chunks(ARGUMENT_BYTES).map(|part| String::from_utf8_lossy(part).into_owned()),
    );
    request.shown = Some(command);

    let output = shell.run(request, text, |piece| filter.strip(&piece)).await?;
    if filter.is_complete && filter.state.script.len() > MAX_STATE_BYTES {
        tracing::warn!(
            "the shell's state has more than {MAX_STATE_BYTES} bytes, so this command's changes to it are dropped"
        );
    } else if filter.is_complete {
        states.borrow_mut().insert(session, filter.state);
    }
    Ok(output)
}

#[derive(Clone, Default)]
struct State {
    /// What restores it.
    script: String,
    folder: Option<PathBuf>,
}

/// Takes the lines of the state out of a command's output.
#[derive(Default)]
struct StateFilter {
    /// Its first character occurs nowhere else in it.
    mark: String,
    /// What may yet turn out to be such a line.
    held: String,
    state: State,
    /// Whether the line that ends the state has come.
    is_complete: bool,
}

impl StateFilter {
    /// Gives the output without the state's lines. An empty piece lets go of all that is held.
    fn strip(&mut self, piece: &str) -> String {
        let text = std::mem::take(&mut self.held) + piece;
        let mut output = String::new();
        let mut rest = text.as_str();
        while let Some((before, marked)) = rest.split_once(&self.mark)
            && let Some((line, after)) = marked.split_once('\n')
        {
            output += before;
            self.read_line(line);
            rest = after;
        }
        if !piece.is_empty()
            && let Some(start) = rest.rfind('\u{1}')
            && (rest[start..].starts_with(&self.mark) || self.mark.starts_with(&rest[start..]))
        {
            self.held = rest[start..].to_owned();
            rest = &rest[..start];
        }
        output + rest
    }

    /// `+` begins a part of the script, `=` the folder, and `.` ends the state.
    fn read_line(&mut self, line: &str) {
        if let Some(part) = line.strip_prefix('+') {
            self.state.script += part;
        } else if let Some(folder) = line.strip_prefix('=') {
            self.state.folder = Some(folder.into());
        }
        self.is_complete = line == ".";
    }
}

#[cfg(test)]
mod tests {
    use super::StateFilter;

    #[test]
    fn the_state_is_taken_out_wherever_the_pieces_end() {
        let text = "a\u{1}b\u{1}M+one\nnoise\u{1}M+two\n\u{1}M.\nz\u{1}";
        for size in 1..=text.len() {
            let mut filter = StateFilter { mark: "\u{1}M".to_owned(), ..StateFilter::default() };
            let pieces = text.as_bytes().chunks(size).map(|piece| str::from_utf8(piece).unwrap());
            let passed: String = pieces.chain([""]).map(|piece| filter.strip(piece)).collect();
            assert_eq!(
                (&*passed, &*filter.state.script, filter.is_complete),
                ("a\u{1}bnoisez\u{1}", "onetwo", true)
            );
        }
    }
}
