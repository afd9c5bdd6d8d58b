//! The declared and the live value, side by side.

use std::collections::HashSet;

use maud::{Markup, html};
use serde_json::Value as Json;

use crate::model::{AddressSet, DeclaredBy, Finding, Kind, Origin};

/// Taking a small range out of a wide one leaves dozens of pieces. Past this many, they are
/// described instead.
const MAX_PIECES: usize = 6;

struct DiffColumn {
    lines: Vec<String>,
    /// Set if every line is an address range.
    addresses: Option<AddressSet>,
}

pub(super) fn side_by_side(finding: &Finding) -> Markup {
    let declared = DiffColumn::of(&finding.declared);
    let live = DiffColumn::of(&finding.live);
    let declared_title = match finding.declared_by {
        _ if finding.kind == Kind::Ineffective => "Needed",
        _ if finding.kind == Kind::Conflict => "Owners",
        Some(DeclaredBy::State) => "Declared in state",
        Some(DeclaredBy::Default) => "Default, as the code omits it",
        Some(DeclaredBy::Code) => "Declared in code",
        Some(DeclaredBy::Expectation) => "Expected",
        None => "Declared",
    };
    let (no_declared, no_live) = match finding.kind {
        _ if finding.redacted => ("Sensitive, so not shown", "Sensitive, so not shown"),
        Kind::Missing => ("Declared", "Does not exist"),
        Kind::Unmanaged => ("No state declares it", "Exists"),
        Kind::Orphaned => ("The code no longer makes it", "Exists"),
        Kind::Conflict => ("None", "One resource"),
        Kind::Changed | Kind::Ineffective => ("Not set", "Not set"),
    };
    let has_live_moved = finding.origin == Some(Origin::Live);
    let gained_title = if has_live_moved { "Gained" } else { "Extra" };
    let lost_title = if has_live_moved { "Lost" } else { "Lacks" };
    let removed = |line: &str| html! { del { (line) } };
    let added = |line: &str| html! { ins { (line) } };
    html! {
        div.diff {
            div { h3 { (declared_title) } (declared.column(&live, no_declared, removed)) }
            div { h3 { "Live" } (live.column(&declared, no_live, added)) }
        }
        @if !finding.gained.is_empty() || !finding.lost.is_empty() {
            dl.effect {
                @if !finding.gained.is_empty() {
                    dt { (gained_title) } dd { (live.surplus(&declared, &finding.gained, added)) }
                }
                @if !finding.lost.is_empty() {
                    dt { (lost_title) } dd { (declared.surplus(&live, &finding.lost, removed)) }
                }
            }
        }
    }
}

impl DiffColumn {
    fn of(value: &Json) -> Self {
        let lines = lines(value);
        Self { addresses: AddressSet::parse(&lines).ok(), lines }
    }

    /// Tells whether this side has a line, or a range that holds it.
    fn holder(&self) -> impl Fn(&str) -> bool {
        let lines: HashSet<&str> = self.lines.iter().map(String::as_str).collect();
        let covers =
            |all: &AddressSet, line: &str| line.parse().is_ok_and(|range| all.covers(&range));
        move |line| {
            lines.contains(line) || self.addresses.as_ref().is_some_and(|all| covers(all, line))
        }
    }

    fn column(&self, other: &Self, if_empty: &str, mark: fn(&str) -> Markup) -> Markup {
        let other_holds = other.holder();
        html! {
            @if self.lines.is_empty() {
                p.quiet { (if_empty) }
            } @else {
                ul {
                    @for line in &self.lines {
                        li { @if other_holds(line) { span { (line) } } @else { (mark(line)) } }
                    }
                }
            }
        }
    }

    /// What this side has and the other lacks, given as `pieces`.
    fn surplus(&self, other: &Self, pieces: &[String], mark: fn(&str) -> Markup) -> Markup {
        let described = other.addresses.as_ref().and_then(|others| {
            let other_holds = other.holder();
            let wider =
                AddressSet::parse(self.lines.iter().filter(|line| !other_holds(line))).ok()?;
            let is_exact = wider.without(others).cidrs() == pieces;
            let except = wider.intersection(others).cidrs();
            let wider = wider.cidrs();
            (is_exact && pieces.len() > MAX_PIECES.max(wider.len() + except.len()))
                .then_some((wider, except))
        });
        let (marked, except) = described.unwrap_or_else(|| (pieces.to_vec(), Vec::new()));
        html! {
            @for piece in &marked { (mark(piece)) " " }
            @if !except.is_empty() { "except " @for range in &except { code { (range) } " " } }
        }
    }
}

/// One line for each member of a list or field of an object, so that each can be marked on its own.
fn lines(value: &Json) -> Vec<String> {
    match value {
        Json::Null => Vec::new(),
        Json::Array(members) => members.iter().map(inline).collect(),
        Json::Object(fields) => {
            fields.iter().map(|(key, value)| format!("{key} = {}", inline(value))).collect()
        }
        scalar => vec![inline(scalar)],
    }
}

fn inline(value: &Json) -> String {
    match value {
        Json::String(text) if !text.is_empty() => text.clone(),
        Json::Array(_) => format!("[{}]", lines(value).join(", ")),
        Json::Object(_) => format!("{{ {} }}", lines(value).join(", ")),
        other => other.to_string(),
    }
}
