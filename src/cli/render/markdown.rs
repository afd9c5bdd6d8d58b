//! A report as a pull-request comment.
//!
//! Text from outside appears only inside code, where it can be no link, image, mention or slash
//! command.

use std::fmt::Write;

use super::sanitize;
use super::wording::{self, Side};
use crate::model::text::counted;
use crate::model::{Finding, Gap, Notice, Report, Severity};

/// Lets a pipeline find its earlier comment and replace it.
const MARKER: &str = "<!-- gke-drift -->";
/// GitHub refuses a comment of more than 65,536 characters. What is left over is for headings and
/// the last line.
const BUDGET: usize = 60_000;
const LINE_LIMIT: usize = 600;

pub(crate) fn markdown(report: &Report) -> String {
    let mut out = format!(
        "{MARKER}\n## gke-drift: {}\n\n{}\n",
        wording::verdict(report),
        wording::coverage(report)
    );
    let (loud, info) =
        report.findings.split_at(report.findings.partition_point(|f| f.severity > Severity::Info));
    // Gaps come first, but may not crowd the findings out.
    section(
        &mut out,
        BUDGET / 4,
        SectionStyle::Open("Not read"),
        "gap",
        report.gaps.iter().map(gap),
    );
    section(
        &mut out,
        BUDGET,
        SectionStyle::Open("Findings"),
        "finding",
        loud.iter().map(|f| finding(f)),
    );
    section(
        &mut out,
        BUDGET,
        SectionStyle::Collapsed,
        "info finding",
        info.iter().map(|f| brief(f)),
    );
    section(
        &mut out,
        BUDGET,
        SectionStyle::Collapsed,
        "ignored finding",
        report.ignored.iter().map(|f| brief(f)),
    );
    section(&mut out, BUDGET, SectionStyle::Collapsed, "notice", report.notices.iter().map(notice));
    out
}

enum SectionStyle {
    Open(&'static str),
    Collapsed,
}

/// Appends entries for as long as the whole comment stays within `budget` bytes, and counts the
/// rest.
fn section(
    out: &mut String,
    budget: usize,
    fold: SectionStyle,
    noun: &str,
    entries: impl ExactSizeIterator<Item = String>,
) {
    let mut left = entries.len();
    if left == 0 {
        return;
    }
    _ = match fold {
        SectionStyle::Open(title) => write!(out, "\n### {title}\n"),
        SectionStyle::Collapsed => {
            write!(out, "\n<details><summary>{}</summary>\n\n", counted(left, noun))
        }
    };
    for entry in entries {
        if out.len() + entry.len() > budget {
            let rest = counted(left, &format!("more {noun}"));
            _ = write!(out, "\n**No room for {rest}; `--output json` has everything.**\n");
            break;
        }
        out.push_str(&entry);
        left -= 1;
    }
    if let SectionStyle::Collapsed = fold {
        out.push_str("\n</details>\n");
    }
}

fn gap(gap: &Gap) -> String {
    let lines = [format!("  {}", gap.reason), format!("  To fix: {}", gap.fix)];
    format!("\n**Gap:** {}\n\n{}", code(&gap.scope), fenced("text", lines))
}

fn title(finding: &Finding) -> String {
    let noun = finding.resource.resource_type().noun();
    let name = code(&finding.resource.short());
    format!(
        "{noun} {name} in {}: {}",
        code(&wording::place(&finding.resource)),
        wording::standing(finding)
    )
}

fn finding(finding: &Finding) -> String {
    let facts = wording::facts(finding).into_iter().map(|fact| {
        let sign = match fact.side {
            Side::Declared => '-',
            Side::Live => '+',
            Side::Neither => ' ',
        };
        format!("{sign} {:10}{}", fact.name, fact.value)
    });
    let lines = [format!("! {}", finding.summary)].into_iter().chain(facts);
    let mut out =
        format!("\n**{}** {}\n\n{}", finding.severity, title(finding), fenced("diff", lines));
    let mut remedy: String =
        finding.remedy.warning.iter().map(|text| format!("\nBeware: {}\n", code(text))).collect();
    for (name, fix) in wording::fixes(finding) {
        _ = write!(remedy, "\n**{name}:** {}\n", code(&fix.advice));
        // A snippet that is cut short is worse than none: someone would run it.
        let fits = |snippet: &&String| {
            snippet.len() < 4000 && snippet.lines().all(|line| line.len() < LINE_LIMIT)
        };
        if let Some(snippet) = fix.snippet.as_ref().filter(fits) {
            _ = write!(
                remedy,
                "\n{}",
                fenced("text", snippet.lines().map(|line| format!(" {line}")))
            );
        }
    }
    if !remedy.is_empty() {
        _ = write!(out, "\n<details><summary>What to do</summary>\n{remedy}\n</details>\n");
    }
    out
}

fn brief(finding: &Finding) -> String {
    let reason = finding
        .ignored_because
        .as_ref()
        .map(|reason| format!(" ({})", code(reason)))
        .unwrap_or_default();
    format!("- {}. {}{reason}\n", title(finding), code(&finding.summary))
}

fn notice(notice: &Notice) -> String {
    format!("- {}: {}\n", code(&notice.scope), code(&notice.message))
}

fn safe(text: &str) -> String {
    sanitize::line(&sanitize::clipped(text, LINE_LIMIT)).into_owned()
}

/// A run of backticks longer than any in the text, so that the text cannot close it.
fn delimiter(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

fn code(text: &str) -> String {
    let text = safe(text);
    let ticks = delimiter(&text, 1);
    let padding = if ticks.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{ticks}{padding}{text}{padding}{ticks}")
}

fn fenced(language: &str, lines: impl IntoIterator<Item = String>) -> String {
    let body: String = lines.into_iter().map(|line| safe(&line) + "\n").collect();
    let fence = delimiter(&body, 3);
    format!("{fence}{language}\n{body}{fence}\n")
}
