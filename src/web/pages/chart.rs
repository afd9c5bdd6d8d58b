//! Open findings over time, as stacked bars in SVG.

use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};

use super::layout::Page;
use super::widgets::{label, number};
use crate::history::Level;

#[derive(
    Clone,
    Copy,
    PartialEq,
    strum::EnumIter,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Span {
    Hour,
    Day,
    Week,
    Month,
}

impl Span {
    /// The length of a bar, their number, and what to call the left edge.
    fn scale(self) -> (SignedDuration, i32, &'static str) {
        match self {
            Self::Hour => (SignedDuration::from_mins(1), 60, "1 h ago"),
            Self::Day => (SignedDuration::from_mins(30), 48, "24 h ago"),
            Self::Week => (SignedDuration::from_hours(2), 84, "7 days ago"),
            Self::Month => (SignedDuration::from_hours(8), 90, "30 days ago"),
        }
    }
}

pub(super) async fn over(page: &Page, span: Span) -> Markup {
    let (step, bars, left_edge) = span.scale();
    // Bars are aligned to the clock, so that they stand still between refreshes. The last one holds
    // the present.
    let first = page.now.as_second() / step.as_secs() + 1 - i64::from(bars);
    let start = Timestamp::from_second(first * step.as_secs()).unwrap_or_default();
    let levels = match page
        .app
        .query_history(move |history| history.levels(start, step, bars as usize))
        .await
    {
        Ok(levels) if levels.is_empty() => {
            return html! { p.empty { "No finding has been recorded yet." } };
        }
        Ok(levels) => levels,
        Err(_) => return html! { p.empty { "The history cannot be read." } },
    };
    let peak = levels
        .iter()
        .map(|level| level.critical + level.warning + level.info)
        .max()
        .unwrap_or_default();
    let top = peak.max(1).next_multiple_of(2);
    html! {
        figure.chart {
            div.axis aria-hidden="true" {
                @for mark in [top, top / 2, 0] { span { (number(mark as usize)) } }
            }
            svg viewBox={ "0 0 " (bars) " 100" } preserveAspectRatio="none" role="img"
                aria-label={ "Open findings since " (left_edge) ", at most " (peak) } {
                @for y in [0, 50, 100] { line x1="0" x2=(bars) y1=(y) y2=(y) {} }
                @for level in &levels {
                    @let position = level.at.duration_since(start).as_secs() / step.as_secs();
                    (bar(level, position, top))
                }
            }
            figcaption {
                span { (left_edge) }
                span.legend {
                    @for (severity, _) in Level::default().counts() {
                        span class=(severity) { (label(severity)) }
                    }
                }
                span { "now" }
            }
        }
    }
}

fn bar(level: &Level, position: i64, top: u32) -> Markup {
    let mut y = 100.0;
    let parts =
        level.counts().into_iter().filter(|(_, count)| *count > 0).map(|(severity, count)| {
            // One critical finding must show among thousands of others.
            let height = (100.0 * f64::from(count) / f64::from(top)).max(2.0).min(y);
            y -= height;
            (severity, y, height)
        });
    html! {
        g {
            title {
                (level.at.strftime("%b %-d, %H:%M")) ": "
                (level.critical) " critical, " (level.warning) " warning, " (level.info) " info"
            }
            @for (severity, y, height) in parts {
                rect class=(severity) x={ (position) ".1" } width="0.8"
                    y=(format!("{y:.1}")) height=(format!("{height:.1}")) {}
            }
        }
    }
}
