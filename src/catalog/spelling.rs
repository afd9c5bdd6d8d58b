//! The kinds of text, each with one way to write a given meaning.

use std::net::IpAddr;

use compact_str::{CompactString, ToCompactString, format_compact};
use ipnet::IpNet;
use jiff::{SignedDuration, Timestamp};

use crate::model::{Version, relative_link};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spelling {
    Exact,
    /// An enum value, in any case. `..._UNSPECIFIED` is the same as no value.
    Choice,
    Lowercase,
    /// A URL, a path or a bare name.
    Link,
    /// An OAuth scope, or gcloud's short name for one.
    Scope,
    Instant,
    Duration,
    TimeOfDay,
    /// An RFC 5545 rule.
    Recurrence,
    /// A CIDR range, or just a size such as `/14`.
    Range,
    Version,
    /// One of two words in Terraform, and a boolean in the API.
    Words {
        on: &'static str,
        off: &'static str,
    },
}

impl Spelling {
    /// The one way to write what `text` means, or `None` for a range that is not valid.
    pub(crate) fn canonical(self, text: &str) -> Option<CompactString> {
        Some(match self {
            _ if text.is_empty() => CompactString::default(),
            Self::Exact | Self::Version => text.into(),
            Self::Choice | Self::Words { .. } => {
                let mut upper = CompactString::new(text);
                upper.make_ascii_uppercase();
                if upper.ends_with("UNSPECIFIED") { CompactString::default() } else { upper }
            }
            Self::Lowercase => CompactString::from_str_to_lowercase(text),
            Self::Link => text
                .find("/organizations/")
                .map_or(relative_link(text), |slash| &text[slash + 1..])
                .into(),
            Self::Scope => scope(text),
            Self::Instant => {
                text.parse::<Timestamp>().map_or_else(|_| text.into(), |at| at.to_compact_string())
            }
            Self::Duration => duration(text),
            Self::TimeOfDay => format_compact!("{text:0>5}"),
            Self::Recurrence => recurrence(text),
            Self::Range => range(text.trim())?,
        })
    }

    /// Whether two different canonical texts name one thing, because one is less specific.
    pub(crate) fn matches(self, declared: &str, live: &str) -> bool {
        let is_tail = |short: &str, long: &str| {
            long.strip_suffix(short).is_some_and(|head| head.ends_with('/'))
        };
        match self {
            _ if declared.is_empty() || live.is_empty() => false,
            Self::Link => is_tail(declared, live) || is_tail(live, declared),
            Self::Range => declared.starts_with('/') && live.ends_with(declared),
            Self::Version => match (declared.parse::<Version>(), live.parse()) {
                (Ok(declared), Ok(live)) => declared.compare(&live).is_eq(),
                _ => false,
            },
            _ => false,
        }
    }
}

fn scope(text: &str) -> CompactString {
    let name = match text {
        _ if text.contains("://") => return text.into(),
        "cloud-source-repos" => "source.full_control",
        "cloud-source-repos-ro" => "source.read_only",
        "compute-ro" => "compute.readonly",
        "compute-rw" => "compute",
        "logging-write" => "logging.write",
        "monitoring-read" => "monitoring.read",
        "monitoring-write" => "monitoring.write",
        "service-control" => "servicecontrol",
        "service-management" => "service.management.readonly",
        "sql" => "sqlservice",
        "sql-admin" => "sqlservice.admin",
        "storage-full" => "devstorage.full_control",
        "storage-ro" => "devstorage.read_only",
        "storage-rw" => "devstorage.read_write",
        "trace" | "trace-append" => "trace.append",
        "trace-ro" => "trace.readonly",
        "useraccounts-ro" => "cloud.useraccounts.readonly",
        "useraccounts-rw" => "cloud.useraccounts",
        "userinfo-email" => "userinfo.email",
        same => same,
    };
    format_compact!("https://www.googleapis.com/auth/{name}")
}

fn duration(text: &str) -> CompactString {
    match text.parse::<SignedDuration>() {
        Ok(duration) if duration.is_zero() => CompactString::default(),
        Ok(duration) => format_compact!("{}s", duration.as_secs_f64()),
        Err(_) => text.into(),
    }
}

/// The console rewrites a daily rule as a weekly one on all seven days, in any order.
fn recurrence(text: &str) -> CompactString {
    const WEEK: [&str; 7] = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];
    let upper = CompactString::from_str_to_uppercase(text);
    let Some(days) = upper.strip_prefix("FREQ=WEEKLY;BYDAY=") else { return upper };
    let in_order: Vec<&str> =
        WEEK.into_iter().filter(|day| days.split(',').any(|given| given == *day)).collect();
    match in_order.len() {
        count if count != days.split(',').count() => upper,
        7 => "FREQ=DAILY".into(),
        _ => format_compact!("FREQ=WEEKLY;BYDAY={}", in_order.join(",")),
    }
}

fn range(text: &str) -> Option<CompactString> {
    if text.strip_prefix('/').is_some_and(|size| size.parse::<u8>().is_ok()) {
        return Some(text.into());
    }
    let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok()?;
    Some(range.trunc().to_compact_string())
}

#[cfg(test)]
mod tests {
    use super::Spelling::*;

    #[test]
    fn one_meaning_has_one_spelling() {
        let cases = [
            (Choice, "cos_containerd", "COS_CONTAINERD"),
            (Choice, "MODE_UNSPECIFIED", ""),
            (
                Link,
                "https://www.googleapis.com/compute/v1/projects/p/global/networks/n",
                "projects/p/global/networks/n",
            ),
            (Link, "//networksecurity.googleapis.com/organizations/1/x", "organizations/1/x"),
            (Scope, "storage-ro", "https://www.googleapis.com/auth/devstorage.read_only"),
            (Scope, "cloud-platform", "https://www.googleapis.com/auth/cloud-platform"),
            (Instant, "2030-01-01T02:00:00.000+02:00", "2030-01-01T00:00:00Z"),
            (Duration, "600.0s", "600s"),
            (Duration, "0s", ""),
            (TimeOfDay, "3:00", "03:00"),
            (Recurrence, "FREQ=WEEKLY;BYDAY=SU,MO,TU,WE,TH,FR,SA", "FREQ=DAILY"),
            (Recurrence, "FREQ=WEEKLY;BYDAY=SU,SA", "FREQ=WEEKLY;BYDAY=SA,SU"),
            (Recurrence, "FREQ=WEEKLY;BYDAY=SU;INTERVAL=2", "FREQ=WEEKLY;BYDAY=SU;INTERVAL=2"),
            (Range, "10.0.0.7/24", "10.0.0.0/24"),
        ];
        for (spelling, written, canonical) in cases {
            assert_eq!(spelling.canonical(written).unwrap(), canonical);
        }
        assert_eq!(Range.canonical("10.0.0/24"), None);
    }

    #[test]
    fn saying_less_still_matches() {
        assert!(Link.matches("vpc", "projects/p/global/networks/vpc"));
        assert!(!Link.matches("vpc", "projects/p/global/networks/my-vpc"));
        assert!(Range.matches("/14", "10.8.0.0/14") && !Range.matches("/4", "10.8.0.0/14"));
        assert!(Version.matches("1.30", "1.30.1-gke.5") && !Version.matches("1.3", "1.30.1-gke.5"));
    }
}
