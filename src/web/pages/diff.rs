//! The declared and the live value, side by side.

use std::collections::HashSet;

use maud::{Markup, html};
use serde_json::Value as Json;

use crate::model::{DeclaredBy, Finding, Kind};

pub fn side_by_side(finding: &Finding) -> Markup {
    let (declared, live) = (lines(&finding.declared), lines(&finding.live));
    let declared_title = match finding.declared_by {
        Some(DeclaredBy::State) => "Declared in state",
        Some(DeclaredBy::Code) => "Declared in code",
        Some(DeclaredBy::Expectation) => "Expected",
        None => "Declared",
    };
    let (no_declared, no_live) = match finding.kind {
        _ if finding.redacted => ("Sensitive, so not shown", "Sensitive, so not shown"),
        Kind::Missing => ("Declared", "Does not exist"),
        Kind::Unmanaged => ("No state declares it", "Exists"),
        Kind::Changed | Kind::Ineffective | Kind::Conflict => ("Not set", "Not set"),
    };
    html! {
        div.diff {
            div { h3 { (declared_title) } (side(&declared, &live, no_declared, |line| html! { del { (line) } })) }
            div { h3 { "Live" } (side(&live, &declared, no_live, |line| html! { ins { (line) } })) }
        }
        @if !finding.gained.is_empty() || !finding.lost.is_empty() {
            dl.effect {
                @if !finding.gained.is_empty() { dt { "Gained" } dd { @for member in &finding.gained { ins { (member) } " " } } }
                @if !finding.lost.is_empty() { dt { "Lost" } dd { @for member in &finding.lost { del { (member) } " " } } }
            }
        }
    }
}

fn side(own: &[String], other: &[String], if_empty: &str, mark: fn(&str) -> Markup) -> Markup {
    let shared: HashSet<&String> = other.iter().collect();
    html! {
        @if own.is_empty() {
            p.quiet { (if_empty) }
        } @else {
            ul { @for line in own { li { @if shared.contains(line) { span { (line) } } @else { (mark(line)) } } } }
        }
    }
}

/// One line for each member of a list or field of an object, so that each can be marked on its own.
fn lines(value: &Json) -> Vec<String> {
    match value {
        Json::Null => Vec::new(),
        Json::Array(members) => members.iter().map(inline).collect(),
        Json::Object(fields) => fields.iter().map(|(key, value)| format!("{key} = {}", inline(value))).collect(),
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
