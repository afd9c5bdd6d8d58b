//! The runbook, so that an alert's link to it needs nothing but the daemon.

use std::sync::LazyLock;

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Event, Options, Parser, Tag};

use super::layout::Page;

static RUNBOOK: LazyLock<String> = LazyLock::new(|| {
    let mut events: Vec<Event> =
        Parser::new_ext(include_str!("../../../docs/runbook.md"), Options::ENABLE_TABLES).collect();
    // Headings get the anchors that code hosts give them, so one link fits the file and the page.
    for position in 1..events.len() {
        if let [Event::Start(Tag::Heading { id, .. }), Event::Text(title)] =
            &mut events[position - 1..=position]
        {
            *id = Some(title.to_lowercase().replace(' ', "-").into());
        }
    }
    let mut markup = String::new();
    pulldown_cmark::html::push_html(&mut markup, events.into_iter());
    markup
});

pub(super) fn page(page: &Page) -> Markup {
    page.frame("Runbook", html! { article.card.prose { (PreEscaped(RUNBOOK.as_str())) } })
}
