//! Prints the host's and the plugins' log records on stderr.

use std::fmt;
use std::io::Write;

use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

/// Warnings and errors are shown, and more if `DSH_LOG` names a lower level.
///
/// Variable `DSH_LOG`: `info`, `debug` or `trace` shows more of what the host and the plugins log.
pub(super) fn install() {
    let level =
        std::env::var("DSH_LOG").ok().filter(|level| !level.is_empty()).and_then(|level| level.parse().ok());
    let _ = tracing::subscriber::set_global_default(Printer(level.unwrap_or(LevelFilter::WARN)));
}

/// Text with nothing in it that a terminal would act on, but for line breaks.
pub(super) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// It holds the lowest level to print. The host has no spans.
struct Printer(LevelFilter);

impl Subscriber for Printer {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= self.0
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}

    fn event(&self, event: &Event<'_>) {
        let mut message = Message(String::new());
        event.record(&mut message);
        let label = match *event.metadata().level() {
            Level::WARN => "warning".to_owned(),
            level => level.as_str().to_lowercase(),
        };
        let _ = std::io::stderr().write_all(format!("dsh: {label}: {}\n", printable(&message.0)).as_bytes());
    }
}

struct Message(String);

impl Visit for Message {
    fn record_debug(&mut self, _: &Field, value: &dyn fmt::Debug) {
        self.0 += &format!("{value:?}");
    }
}
