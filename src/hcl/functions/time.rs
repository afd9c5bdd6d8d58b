//! Functions on times, which are written as RFC 3339 says.

use std::sync::LazyLock;

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex::Regex;

use crate::hcl::value::{EvalError, EvalResult, Value};

static RFC_3339: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u) ^ \d{4}-\d\d-\d\d T \d\d:\d\d:[0-5]\d (?: \.\d{1,9} )?
        (?: Z | (?<sign> [+-] ) (?<hours> [01]\d | 2[0-3] ) : (?<minutes> [0-5]\d ) ) $";
    Regex::new(pattern).expect("the pattern is valid")
});
/// One term of a Go duration such as `1h30.5m`.
static DURATION_TERM: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(?<whole>[0-9]*)(?:\.(?<fraction>[0-9]*))?(?<unit>[^0-9.]+)";
    Regex::new(pattern).expect("the pattern is valid")
});

fn not_evaluated() -> EvalError {
    EvalError::unknown("a time or duration is not one that is evaluated")
}

fn parse(text: &str) -> EvalResult<ZonedDateTime> {
    let Some(parts) = RFC_3339.captures(text) else {
        // Releases of Terraform differ in which near misses they take.
        let invalid = || EvalError::invalid("the time is not written as RFC 3339 says");
        return Err(if text.contains('T') { not_evaluated() } else { invalid() });
    };
    let number = |name| parts.name(name).and_then(|it| it.as_str().parse().ok()).unwrap_or(0);
    let sign = if parts.name("sign").is_some_and(|it| it.as_str() == "-") { -1 } else { 1 };
    let offset = Offset::from_seconds(sign * (number("hours") * 3600 + number("minutes") * 60));
    let zone = TimeZone::fixed(offset.map_err(|_| not_evaluated())?);
    Ok(text.parse::<Timestamp>().map_err(|_| not_evaluated())?.to_zoned_datetime(zone))
}

fn parse_duration(text: &str) -> EvalResult<SignedDuration> {
    let invalid = || EvalError::invalid("the duration is not one such as 1h30m");
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    let mut total: i64 = 0;
    if rest == "0" {
        return Ok(SignedDuration::ZERO);
    }
    loop {
        let term = DURATION_TERM.captures(rest).ok_or_else(invalid)?;
        let unit: i128 = match &term["unit"] {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return Err(invalid()),
        };
        let fraction = term.name("fraction").map_or("", |digits| digits.as_str());
        let digits: i64 =
            format!("{}{fraction}", &term["whole"]).parse().map_err(|_| not_evaluated())?;
        let scale = 10_i128.checked_pow(fraction.len() as u32).ok_or_else(not_evaluated)?;
        let nanoseconds = i64::try_from(i128::from(digits) * unit / scale).ok();
        total = nanoseconds.and_then(|more| total.checked_add(more)).ok_or_else(not_evaluated)?;
        rest = &rest[term[0].len()..];
        if rest.is_empty() {
            return Ok(SignedDuration::from_nanos(if text.starts_with('-') {
                -total
            } else {
                total
            }));
        }
    }
}

pub(super) fn timeadd(time: &str, duration: &str) -> EvalResult {
    let later = parse(time)?.checked_add(parse_duration(duration)?).ok();
    let later = later.filter(|time| time.year() >= 0).ok_or_else(not_evaluated)?;
    Ok(formatted("YYYY-MM-DD'T'hh:mm:ssZ", &later)?.into())
}

pub(super) fn timecmp(left: &str, right: &str) -> EvalResult {
    Ok(Value::from_number(f64::from(parse(left)?.cmp(&parse(right)?) as i8)))
}

pub(super) fn formatdate(format: &str, time: &str) -> EvalResult {
    Ok(formatted(format, &parse(time)?)?.into())
}

/// A run of one letter is a field. Quotes enclose literal text, and two quotes are one.
fn formatted(format: &str, time: &ZonedDateTime) -> EvalResult<String> {
    let mut out = String::new();
    let mut is_quoted = false;
    let mut rest = format;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        if rest.starts_with("''") {
            out.push('\'');
            length = 2;
        } else if first == '\'' {
            is_quoted = !is_quoted;
        } else if is_quoted || !first.is_ascii_alphabetic() {
            out.push(first);
        } else {
            length = rest.len() - rest.trim_start_matches(first).len();
            let directive = directive(&rest[..length], time.offset().is_zero())?;
            out.push_str(&time.strftime(directive).to_string());
        }
        rest = &rest[length..];
    }
    if is_quoted { Err(EvalError::invalid("a date's format has an open quote")) } else { Ok(out) }
}

/// What `strftime` calls a field.
fn directive(field: &str, is_utc: bool) -> EvalResult<&'static str> {
    Ok(match field {
        "YYYY" => "%Y",
        "YY" => "%y",
        "MMMM" => "%B",
        "MMM" => "%b",
        "MM" => "%m",
        "M" => "%-m",
        "DD" => "%d",
        "D" => "%-d",
        "EEEE" => "%A",
        "EEE" => "%a",
        "hh" => "%H",
        "h" => "%-H",
        "HH" => "%I",
        "H" => "%-I",
        "AA" => "%p",
        "aa" => "%P",
        "mm" => "%M",
        "m" => "%-M",
        "ss" => "%S",
        "s" => "%-S",
        "ZZZ" if is_utc => "UTC",
        "Z" if is_utc => "Z",
        "ZZZZZ" | "Z" => "%:z",
        "ZZZZ" | "ZZZ" => "%z",
        _ => return Err(EvalError::invalid("a date's format has a field that does not exist")),
    })
}
