//! Writing to stdout and stderr, so that text from models and tools stays text.

use std::io::{self, IsTerminal, Write};

use unicode_width::UnicodeWidthChar;

use crate::{FAILED, USAGE};

/// Shows each control character that a terminal would act on as its symbol.
pub fn printable(text: &str) -> String {
    let shown = |c: char| match c {
        '\n' | '\t' => c,
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(c)).unwrap_or(char::REPLACEMENT_CHARACTER),
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.replace("\r\n", "\n").chars().map(shown).collect()
}

/// Whether a character is invisible, or acts on others, so that an approval must name it.
pub fn is_hidden(c: char) -> bool {
    match c {
        // The scripts of South Asia cannot be written without marks that have no width.
        ' ' | '\u{900}'..='\u{eff}' => false,
        // These have a width, and show nothing.
        '\u{115f}' | '\u{2800}' | '\u{fff9}'..='\u{fffc}' | '\u{13430}'..='\u{1343f}' | '\u{1d159}' => true,
        _ => c.is_whitespace() || c.width().unwrap_or(0) == 0,
    }
}

/// A text to be judged, with a name for each hidden character but line breaks and tabs.
pub fn revealed(text: &str) -> String {
    let show = |c: char| match c {
        '\n' | '\t' => c.to_string(),
        _ if is_hidden(c) => format!("<U+{:04X}>", u32::from(c)),
        _ => c.to_string(),
    };
    text.chars().map(show).collect()
}

/// Writes to stdout: exactly, unless that is a terminal.
pub fn out(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let safe = stdout.is_terminal().then(|| printable(text));
    stdout.write_all(safe.as_deref().unwrap_or(text).as_bytes()).and_then(|()| stdout.flush())
}

/// Writes a line to stderr. Work goes on if nobody reads it.
pub fn note(text: &str) {
    let _ = io::stderr().write_all(format!("{}\n", printable(text)).as_bytes());
}

/// Reports what ended a command early, and gives the exit code.
pub fn report(error: &anyhow::Error) -> u8 {
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        let _ = usage.print();
        return if usage.use_stderr() { USAGE } else { 0 };
    }
    let failed_write = error.downcast_ref::<io::Error>();
    // A reader that has seen enough, such as `head`, needs no message.
    if failed_write.is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        note(&format!("dsh: {error:#}"));
    }
    if failed_write.is_some() { FAILED } else { USAGE }
}
