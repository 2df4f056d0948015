//! Editing the input in the user's own editor.

use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};
use dsh_sdk::Result;

/// Blocks until the editor ends. The file is in `folder`, where no sandboxed command can change it.
///
/// Variable `VISUAL`, `EDITOR`: The editor that Ctrl+G opens; by default, `vi`. A `.env` file cannot set these.
pub fn edit(text: &str, folder: &Path) -> Result<String> {
    // From the real environment, since a project's `.env` must not name a program to run.
    let named = |name| std::env::var(name).ok().filter(|editor| !editor.trim().is_empty());
    let default = if cfg!(windows) { "notepad" } else { "vi" };
    let editor = named("VISUAL").or_else(|| named("EDITOR")).unwrap_or_else(|| default.to_owned());

    let mut file = tempfile::Builder::new().prefix("message-").suffix(".md").tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    let path = file.into_temp_path();
    // The variable may have arguments, as in `code --wait`. Our own stderr is captured.
    let mut command = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
    if cfg!(windows) {
        command.arg("/C").args(editor.split_whitespace());
    } else {
        command.args(["-c", &format!("{editor} \"$1\""), "sh"]);
    }
    let status =
        command.arg(&path).stderr(io::stdout()).status().with_context(|| format!("cannot run {editor}"))?;
    ensure!(status.success(), "{editor} ended with {status}, so the input is as it was");
    let bytes = std::fs::read(&path)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").trim_end().to_owned())
}
