//! Prints the host's and the plugins' log records on stderr.

use std::fmt;
use std::io::Write;

use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// Warnings and errors are shown, and more if `DSH_LOG` names a lower level.
pub(super) fn install() {
    let level =
        std::env::var("DSH_LOG").ok().filter(|level| !level.is_empty()).and_then(|level| level.parse().ok());
    let subscriber = tracing_subscriber::registry().with(Printer).with(level.unwrap_or(LevelFilter::WARN));
    let _ = tracing::subscriber::set_global_default(subscriber);
}

/// Text with nothing in it that a terminal would act on, but for line breaks.
pub(super) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

struct Printer;

impl<S: Subscriber> Layer<S> for Printer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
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
