//! Shows the library's warnings in programs that have no `tracing` subscriber of their own.

use std::fmt::Debug;
use tracing::field::Field;
use tracing::{Event, Level, Metadata, span};

/// Hands each warning to a function, as one line.
pub struct Warnings(pub fn(String));

impl tracing::Subscriber for Warnings {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= Level::WARN
    }

    fn event(&self, event: &Event<'_>) {
        let mut text = String::from("warning:");
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "message" => text += &format!(" {value:?}"),
            name => text += &format!(" {name}={value:?}"),
        });
        self.0(text);
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
