//! Why a request failed, in terms that do not depend on which call it was.

use std::fmt;
use std::time::{Duration, SystemTime};

use http::{HeaderMap, StatusCode, header};
use serde_json::Value;

use crate::model::text;

/// The most characters of outside text that a message repeats.
const MAX_QUOTED: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorClass {
    /// The caller lacks a permission.
    Denied,
    ApiDisabled,
    /// Refused for a reason that no role on the resource cures: billing, a service perimeter, a bad argument.
    Rejected,
    NotFound,
    Throttled,
    /// There are no credentials, or they were not accepted.
    Unauthenticated,
    /// A server error, a broken connection or a timeout.
    Unavailable,
    /// An answer that the API would not give.
    BadReply,
    /// An answer past one of the [`Limits`](super::Limits).
    TooLarge,
}

impl ErrorClass {
    /// Whether asking again may help.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Throttled | Self::Unavailable)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub class: ErrorClass,
    pub status: Option<StatusCode>,
    /// One short line with no secret in it.
    pub message: String,
    pub retry_after: Option<Duration>,
    pub hint: Option<Hint>,
}

/// What is known about the cure, beyond the class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Hint {
    Fix(String),
    /// The project in which the API is off. It is the quota project, where one is set.
    Consumer(String),
    QuotaProject,
    CustomerKey,
}

impl Failure {
    pub fn new(class: ErrorClass, message: impl fmt::Display) -> Self {
        Self {
            class,
            status: None,
            message: one_line(&message.to_string()),
            retry_after: None,
            hint: None,
        }
    }

    pub fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { hint: Some(Hint::Fix(fix.into())), ..self }
    }

    /// Reads an error reply, every part of which is optional. `secrets` are struck out, should the server echo them.
    pub fn of_reply(
        status: StatusCode,
        headers: &HeaderMap,
        body: &[u8],
        secrets: &[String],
    ) -> Self {
        let body = text::decode(body);
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        let json = json.get(0).unwrap_or(&json);
        let error = &json["error"];
        let details =
            || ["errors", "details"].into_iter().filter_map(|key| error[key].as_array()).flatten();

        let message = match (error.as_str(), error["message"].as_str()) {
            (Some(code), _) => json["error_description"]
                .as_str()
                .map_or(code.to_owned(), |why| format!("{code}: {why}")),
            (_, Some(message)) => message.to_owned(),
            _ if body.trim().is_empty() || body.trim_start().starts_with(['<', '{', '[']) => {
                status.canonical_reason().unwrap_or("no reason given").to_owned()
            }
            _ => body.into_owned(),
        };
        let reasons: Vec<&str> = details().filter_map(|detail| detail["reason"].as_str()).collect();
        let class = classify(status, &reasons);
        let hint = if reasons.contains(&"USER_PROJECT_DENIED") {
            Some(Hint::QuotaProject)
        } else if message.contains("encryption key") {
            Some(Hint::CustomerKey)
        } else {
            let consumer = details().find_map(|detail| detail["metadata"]["consumer"].as_str());
            consumer.map(|name| Hint::Consumer(one_line(name.trim_start_matches("projects/"))))
        };
        let retry_info = || {
            let seconds =
                details().find_map(|detail| detail["retryDelay"].as_str())?.strip_suffix('s')?;
            Duration::try_from_secs_f64(seconds.parse().ok()?).ok()
        };
        let retry_after = retry_after(headers).or_else(retry_info);
        Self {
            status: Some(status),
            retry_after,
            hint,
            ..Self::new(class, redact(message, secrets))
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "{}: {}", status.as_u16(), self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Failure {}

fn classify(status: StatusCode, reasons: &[&str]) -> ErrorClass {
    let any = |known: &[&str]| reasons.iter().any(|reason| known.contains(reason));
    match status.as_u16() {
        // Compute throttles with a 403 whose status reads PERMISSION_DENIED.
        403 if any(&["rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED"]) => {
            ErrorClass::Throttled
        }
        403 if any(&["accessNotConfigured", "SERVICE_DISABLED"]) => ErrorClass::ApiDisabled,
        403 if any(&[
            "ACCESS_TOKEN_SCOPE_INSUFFICIENT",
            "USER_PROJECT_DENIED",
            "BILLING_DISABLED",
            "CONSUMER_INVALID",
            "CONSUMER_SUSPENDED",
            "SECURITY_POLICY_VIOLATED",
            "vpcServiceControls",
        ]) =>
        {
            ErrorClass::Rejected
        }
        403 => ErrorClass::Denied,
        401 => ErrorClass::Unauthenticated,
        404 => ErrorClass::NotFound,
        429 => ErrorClass::Throttled,
        408 | 500 | 502..=599 => ErrorClass::Unavailable,
        400..=499 => ErrorClass::Rejected,
        _ => ErrorClass::BadReply,
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(header::RETRY_AFTER)?.to_str().ok()?;
    let until_date =
        || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.parse().ok().map(Duration::from_secs).or_else(until_date)
}

fn redact(text: String, secrets: &[String]) -> String {
    secrets
        .iter()
        .filter(|secret| !secret.is_empty())
        .fold(text, |text, secret| text.replace(secret, "[redacted]"))
}

/// Outside text as one line of bounded length.
pub(crate) fn one_line(text: &str) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut characters = words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let mut line: String = characters.by_ref().take(MAX_QUOTED).collect();
    line.extend(characters.next().map(|_| '…'));
    line
}

/// The innermost cause, which says what happened; the outer ones repeat the URL, which may be signed.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}
