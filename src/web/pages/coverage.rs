//! What was checked, what could not be, and why.

use std::sync::Arc;

use maud::{Markup, html};

use super::layout::Page;
use super::widgets::{amount, gap, label, number};
use crate::model::{Report, StateCoverage};
use crate::web::problem::Problem;

pub(super) fn page(page: &mut Page) -> Result<Markup, Problem> {
    let report = Arc::clone(&page.view.report);
    let sections = [
        gaps(page, &report)?,
        notices(page, &report)?,
        states(page, &report)?,
        unevaluated(page, &report)?,
        sources(page, &report)?,
    ];
    let coverage = &report.coverage;
    let content = html! {
        h1 { "Coverage" }
        div #coverage data-live {
            p.lead {
                @if !report.ready {
                    "The first scan is under way, so this is not the whole picture."
                } @else if report.complete {
                    "Everything declared was read."
                } @else {
                    "Some of what is declared could not be read. "
                    "Drift there goes unseen, and its earlier findings are kept as stale."
                }
            }
            (page.history_problem())
            div.tiles {
                span.tile { b { (number(coverage.projects)) } "Projects" }
                @for (resource_type, &count) in &coverage.resources {
                    span.tile { b { (number(count)) } (resource_type) }
                }
                span.tile { b { (number(coverage.attributes_compared)) } "Attributes compared" }
                span.tile { b { (number(coverage.attributes_from_code)) } "Attributes from code" }
            }
            @for section in sections { (section) }
        }
    };
    Ok(page.frame("Coverage", content))
}

/// A card with its own paging, or empty markup if there are no rows. With no columns, the rows are
/// list items.
fn section<T>(
    page: &mut Page,
    (id, title): (&'static str, &str),
    columns: &[&str],
    rows: &[T],
    row: impl Fn(&Page, &T) -> Markup,
) -> Result<Markup, Problem> {
    let paged = page.paged(id, rows)?;
    let shown = html! { @for shown in paged.rows { (row(page, shown)) } };
    Ok(html! {
        @if !rows.is_empty() {
            section.card id=(id) {
                h2 { (title) span.quiet { (number(rows.len())) } }
                @if columns.is_empty() {
                    ul.rows { (shown) }
                } @else {
                    div.scroll {
                        table {
                            thead { tr { @for column in columns { th { (column) } } } }
                            tbody { (shown) }
                        }
                    }
                }
                (paged.links)
            }
        }
    })
}

fn gaps(page: &mut Page, report: &Report) -> Result<Markup, Problem> {
    section(page, ("gaps", "Could not be checked"), &[], &report.gaps, |_, shown| gap(shown))
}

fn notices(page: &mut Page, report: &Report) -> Result<Markup, Problem> {
    section(page, ("notices", "Notices"), &[], &report.notices, |_, notice| {
        html! {
            li {
                p { span.tag { (label(notice.kind)) } " " b { (notice.scope) } }
                p.quiet { (notice.message) }
            }
        }
    })
}

fn states(page: &mut Page, report: &Report) -> Result<Markup, Problem> {
    let columns = ["State", "Judged from", "Resources", "From code"];
    section(page, ("states", "States"), &columns, &report.coverage.states, |_, state| {
        let StateCoverage { state, judged_from, resources, attributes_from_code, .. } = &**state;
        html! {
            tr {
                td.mono { (state) } td { (label(judged_from)) }
                td { (number(*resources)) } td { (amount(*attributes_from_code, "attribute")) }
            }
        }
    })
}

fn unevaluated(page: &mut Page, report: &Report) -> Result<Markup, Problem> {
    let pieces: Vec<_> =
        report.coverage.states.iter().flat_map(|state| &state.unevaluated).collect();
    section(
        page,
        ("unevaluated", "Code that could not be evaluated, so state stands in"),
        &[],
        &pieces,
        |_, piece| {
            html! {
                li {
                    p {
                        b { (piece.address) }
                        @if let Some(attribute) = &piece.attribute { " " code { (attribute) } }
                    }
                    p.quiet { (piece.at) ": " (piece.reason) }
                }
            }
        },
    )
}

fn sources(page: &mut Page, report: &Report) -> Result<Markup, Problem> {
    let mut sources = Vec::from_iter(&report.sources);
    sources.sort_by_key(|source| source.up);
    section(
        page,
        ("sources", "Sources"),
        &["Source", "Type", "Project", "Status", "Last read"],
        &sources,
        |page, source| {
            html! {
                tr {
                    td.mono { (source.source) }
                    td { (source.source_type) }
                    td { (source.project.as_deref().unwrap_or("–")) }
                    td {
                        @if source.up {
                            span.badge.good { "Read" }
                        } @else {
                            span.badge.warning { "Failing" }
                        }
                    }
                    td {
                        @if let Some(at) = source.last_success { (page.ago(at)) } @else { "never" }
                    }
                }
            }
        },
    )
}
