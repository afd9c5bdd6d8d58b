//! What was checked, what could not be, and why.

use std::sync::Arc;

use maud::{Markup, html};

use super::layout::Page;
use super::widgets::{amount, gap, label, number};
use crate::model::{Report, RootCoverage, RootStatus, StateCoverage};
use crate::web::problem::Problem;

pub(super) fn page(page: &mut Page) -> Result<Markup, Problem> {
    let report = Arc::clone(&page.view.report);
    let sections = [
        gaps(page, &report)?,
        notices(page, &report)?,
        repositories(page, &report)?,
        roots(page, &report)?,
        states_without_code(page, &report)?,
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

fn repositories(page: &mut Page, report: &Report) -> Result<Markup, Problem> {
    let columns = ["Repository", "Commit", "Roots"];
    let rows = &report.coverage.repositories;
    section(page, ("repositories", "Repositories"), &columns, rows, |_, repository| {
        html! {
            tr {
                td.mono { (repository.source) }
                td.mono { (repository.commit.as_deref().unwrap_or("–")) }
                td { (number(repository.roots.len())) }
            }
        }
    })
}

fn roots(page: &mut Page, report: &Report) -> Result<Markup, Problem> {
    let repositories = &report.coverage.repositories;
    let rows = repositories.iter().flat_map(|it| it.roots.iter().map(|root| (&it.source, root)));
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|(_, root)| root.status == RootStatus::Read);
    let columns = ["Root", "Kind", "Status", "States and their var files"];
    section(page, ("roots", "Roots"), &columns, &rows, |_, (repository, root)| {
        html! {
            tr {
                td.mono {
                    (root.path)
                    @if repositories.len() > 1 { div.quiet { (repository) } }
                }
                td { (label(root.kind)) }
                td {
                    @match root.status {
                        RootStatus::Read => span.badge.good { "Read" },
                        RootStatus::Failing => span.badge.warning { "Failing" },
                        other => span.tag { (label(other)) },
                    }
                }
                td.mono { (states_of(root)) }
            }
        }
    })
}

fn states_of(root: &RootCoverage) -> Markup {
    html! {
        @if let Some(backend) = root.backend.as_ref().filter(|_| root.states.is_empty()) {
            div.quiet { (backend) }
        }
        @for state in &root.states {
            div { (state.state) }
            @for file in &state.var_files { div.quiet { "with " (file) } }
        }
    }
}

fn states_without_code(page: &mut Page, report: &Report) -> Result<Markup, Problem> {
    let heading = ("no-code", "States that no root gives code to");
    let rows = &report.coverage.states_without_code;
    section(page, heading, &[], rows, |_, state| html! { li.mono { (state) } })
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
