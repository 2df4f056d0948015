//! Forwards `tracing` events and panic locations to the host.

use std::cell::Cell;
use std::fmt::{self, Write};
use std::sync::Once;

use dsh_abi::Kind;
use dsh_abi::wire::Record;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id};
use tracing::{Event, Metadata, Subscriber};

use crate::ffi::{Outgoing, Sender};

/// The variable that holds the lowest level to report.
pub(crate) const LEVEL_VARIABLE: &str = "DSH_LOG";

tokio::task_local! {
    /// While a plugin starts, a panic's place goes here, to be part of the one line about the failure.
    pub(crate) static START_PANIC: Cell<Option<String>>;
}

/// Sends a panic's place to the log instead of stderr. Each library has a hook of its own.
pub(crate) fn report_panics() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            let place = panic.location().map(ToString::to_string).unwrap_or_default();
            if START_PANIC.try_with(|kept| kept.set(Some(place.clone()))).is_err() {
                tracing::error!("panic at {place}: {}", panic.payload_as_str().unwrap_or("no message"));
            }
        }));
    });
}

pub(crate) struct Forwarder {
    pub sender: Sender,
    pub level: LevelFilter,
}

impl Subscriber for Forwarder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= self.level
    }

    fn event(&self, event: &Event<'_>) {
        let mut text = Text(String::new());
        event.record(&mut text);
        let record = Record { level: event.metadata().level().as_str().to_lowercase(), message: text.0 };
        let payload = serde_json::to_vec(&record).unwrap_or_default();
        self.sender.send(Outgoing { kind: Kind::LOG, payload: &payload, ..Outgoing::default() });
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &tracing::span::Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

struct Text(String);

impl Visit for Text {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let gap = if self.0.is_empty() { "" } else { " " };
        let _ = match field.name() {
            "message" => write!(self.0, "{gap}{value:?}"),
            name => write!(self.0, "{gap}{name}={value:?}"),
        };
    }
}
