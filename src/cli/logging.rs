//! Logs on standard error, as text or as the JSON that Cloud Logging reads.

use std::fmt;

use serde_json::{Map, Value as Json};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;

use super::render::sanitize;
use crate::config::Environment;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum LogFormat {
    Text,
    Json,
}

/// Logs at `default` and above, or as `RUST_LOG` says.
pub(super) fn start(format: LogFormat, default: LevelFilter, environment: &Environment) {
    let asked = environment.get("RUST_LOG").map(str::parse::<Targets>).transpose();
    let targets = asked.as_ref().ok().cloned().flatten().unwrap_or_default();
    let targets =
        if targets.default_level().is_some() { targets } else { targets.with_default(default) };
    let output =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    tracing_subscriber::registry()
        .with(targets)
        .with(filter_fn(is_safe))
        .with(output.event_format(format))
        .init();
    if let Err(error) = asked {
        tracing::warn!("RUST_LOG is ignored: {error}");
    }
}

/// Libraries never log below info: at debug, yup_oauth2 prints tokens and HTTP clients print signed
/// URLs.
fn is_safe(metadata: &Metadata) -> bool {
    *metadata.level() <= Level::INFO || metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
}

impl<S, N> FormatEvent<S, N> for LogFormat
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        _: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let Fields(mut fields) = fields;
        let level = *event.metadata().level();
        let time = jiff::Timestamp::now();
        match self {
            Self::Text => {
                let message = fields.remove("message").unwrap_or_default();
                let rest: String =
                    fields.iter().map(|(name, value)| format!(" {name}={value}")).collect();
                let line =
                    format!("{time:.3} {level:5} {}{rest}", message.as_str().unwrap_or_default());
                writeln!(writer, "{}", sanitize::line(&line))
            }
            Self::Json => {
                fields.insert("time".into(), time.to_string().into());
                // A finding's own severity would otherwise be taken for the entry's.
                if let Some(shadowed) = fields.insert("severity".into(), severity(level).into()) {
                    fields.insert("finding_severity".into(), shadowed);
                }
                writeln!(writer, "{}", sanitize::json(&Json::Object(fields).to_string()))
            }
        }
    }
}

/// Cloud Logging's name for a level.
fn severity(level: Level) -> &'static str {
    match level {
        Level::ERROR => "ERROR",
        Level::WARN => "WARNING",
        Level::INFO => "INFO",
        _ => "DEBUG",
    }
}

#[derive(Default)]
struct Fields(Map<String, Json>);

impl Fields {
    fn record(&mut self, field: &Field, value: impl Into<Json>) {
        // The bridge from the `log` crate adds the library's file and line under these names.
        if !field.name().starts_with("log.") {
            self.0.insert(field.name().to_owned(), value.into());
        }
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.record(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.record(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.record(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.record(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.record(field, value);
    }
}
