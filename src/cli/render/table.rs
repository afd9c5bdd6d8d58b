//! A report for a person at a terminal. The worst findings come first, and gaps and the verdict
//! last, next to the prompt.

use anstyle::{AnsiColor, Style};

use super::wording::{self, Side};
use super::{BAD, CAUTION, GOOD, QUIET, STRONG, TerminalPage};
use crate::model::text::counted;
use crate::model::{Finding, Gap, Notice, Report, Severity};

/// How many brief entries of one sort are listed before the rest are only counted.
const BRIEF_LIMIT: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    /// Findings of this severity and above come with their values; lesser ones are brief.
    From(Severity),
    /// Every finding, ignored ones too, with its values and fixes.
    Everything,
}

pub(crate) fn table(report: &Report, detail: Detail, width: usize) -> String {
    let mut page = TerminalPage::new(width);
    let (threshold, limit) = match detail {
        Detail::From(severity) => (severity, BRIEF_LIMIT),
        Detail::Everything => (Severity::Info, usize::MAX),
    };
    if !report.complete {
        page.paragraph(BAD, "This report is incomplete: see what was NOT READ, below.");
    }
    let (major, minor) =
        report.findings.split_at(report.findings.partition_point(|f| f.severity >= threshold));
    for finding in major {
        in_full(&mut page, finding, detail);
    }
    briefly(&mut page, minor, limit, "finding", |page, finding| heading(page, finding));
    if detail == Detail::Everything {
        for finding in &report.ignored {
            in_full(&mut page, finding, detail);
        }
    }
    briefly(&mut page, &report.notices, limit, "notice", add_notice);
    for gap in &report.gaps {
        add_gap(&mut page, gap);
    }
    page.space();
    let worst = report
        .findings
        .first()
        .map(|finding| finding.severity)
        .filter(|worst| *worst > Severity::Info);
    page.paragraph(
        if report.complete { worst.map_or(GOOD, colour) } else { BAD },
        &(wording::verdict(report) + "."),
    );
    page.paragraph(QUIET, &wording::coverage(report));
    page.finish()
}

pub(super) fn add_notice(page: &mut TerminalPage, notice: &Notice) {
    page.entry(QUIET, "notice", Style::new(), &format!("{}: {}", notice.scope, notice.message));
}

pub(super) fn add_gap(page: &mut TerminalPage, gap: &Gap) {
    page.space();
    page.entry(BAD, "NOT READ", STRONG, &gap.scope);
    page.text(&gap.reason);
    page.fix(&gap.fix);
}

fn colour(severity: Severity) -> Style {
    match severity {
        Severity::Critical => BAD,
        Severity::Warning => CAUTION,
        Severity::Info => AnsiColor::Blue.on_default(),
    }
}

fn heading(page: &mut TerminalPage, finding: &Finding) {
    let (style, label) = match (&finding.ignored_because, finding.severity) {
        (Some(_), _) => (QUIET, "ignored".to_owned()),
        (None, Severity::Info) => (colour(Severity::Info), "info".to_owned()),
        (None, severity) => (colour(severity), severity.to_string().to_uppercase()),
    };
    let noun = finding.resource.resource_type().noun();
    let name = finding.resource.short();
    let title = format!(
        "{noun} {name} in {}: {}",
        wording::place(&finding.resource),
        wording::standing(finding)
    );
    page.entry(style, &label, STRONG, &title);
    page.text(&finding.summary);
}

fn in_full(page: &mut TerminalPage, finding: &Finding, detail: Detail) {
    page.space();
    heading(page, finding);
    for fact in wording::facts(finding) {
        let style = match fact.side {
            Side::Declared => AnsiColor::Green.on_default(),
            Side::Live => AnsiColor::Red.on_default(),
            Side::Neither => Style::new(),
        };
        page.fact(fact.name, style, &fact.value);
    }
    if detail != Detail::Everything {
        return;
    }
    if let Some(warning) = &finding.remedy.warning {
        page.fact("beware", CAUTION, warning);
    }
    for (name, fix) in wording::fixes(finding) {
        page.fact(name, Style::new(), &fix.advice);
        page.snippet(fix.snippet.as_deref().unwrap_or_default());
    }
}

fn briefly<T>(
    page: &mut TerminalPage,
    items: &[T],
    limit: usize,
    noun: &str,
    write: impl Fn(&mut TerminalPage, &T),
) {
    page.space();
    for item in items.iter().take(limit) {
        write(page, item);
    }
    if items.len() > limit {
        page.text(&format!(
            "and {}, which --verbose lists",
            counted(items.len() - limit, &format!("more {noun}"))
        ));
    }
}
