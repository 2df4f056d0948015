//! Output for people. Names and messages come from plugins and archives, and stay text.

use std::io::{self, Write};

use dsh_sdk::control::Grade;

use crate::{FAILED, USAGE};

/// Text for stdout.
#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn text(&mut self, text: &str) {
        self.hanging("", text);
    }

    pub fn graded(&mut self, grade: Grade, text: &str) {
        let label = match grade {
            Grade::Pass => "ok    ",
            Grade::Note => "note  ",
            Grade::Fail => "FAIL  ",
        };
        self.hanging(label, text);
    }

    /// `text` after `label`.
    pub fn hanging(&mut self, label: &str, text: &str) {
        self.0 += &format!("{}\n", one_line(&format!("{label}{text}")));
    }

    pub fn print(self) -> io::Result<()> {
        io::stdout().write_all(self.0.as_bytes())
    }
}

pub fn print_json(value: &serde_json::Value) -> io::Result<()> {
    writeln!(io::stdout(), "{value:#}")
}

/// Without anything that a terminal would act on, so that no text can pass for another line.
fn one_line(text: &str) -> String {
    text.replace(['\n', '\t'], " ").replace(char::is_control, "\u{fffd}")
}

/// Says what ended a command early.
pub fn exit_code_for(error: &anyhow::Error) -> u8 {
    match (error.downcast_ref::<clap::Error>(), error.downcast_ref::<io::Error>().map(io::Error::kind)) {
        (Some(usage), _) => {
            let _ = usage.print();
            return if usage.use_stderr() { USAGE } else { 0 };
        }
        (_, Some(io::ErrorKind::BrokenPipe)) => {}
        _ => drop(writeln!(io::stderr(), "dsh: {}", one_line(&format!("{error:#}")))),
    }
    FAILED
}
