//! Escapes text from outside, so that it cannot move a cursor, reorder a line or hide itself.

use std::borrow::Cow;
use std::fmt::Write;

fn needs_escaping(c: char) -> bool {
    let is_directional = matches!(
        c,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    let is_invisible = matches!(c, '\u{200b}' | '\u{2028}' | '\u{2029}' | '\u{2060}' | '\u{feff}');
    c.is_control() || is_directional || is_invisible
}

/// One line, in which control and direction characters are spelt out, as `\n` and `\u{202e}`.
pub(crate) fn line(text: &str) -> Cow<'_, str> {
    escape_matching(text, needs_escaping, |c, out| out.extend(c.escape_default()))
}

/// The same JSON, with those characters escaped. Outside strings, JSON has no such character but
/// the line feed.
pub(crate) fn json(text: &str) -> Cow<'_, str> {
    let escape = |c, out: &mut String| _ = write!(out, "\\u{:04x}", u32::from(c));
    escape_matching(text, |c| c > '~' && needs_escaping(c), escape)
}

fn escape_matching(
    text: &str,
    picks: impl Fn(char) -> bool,
    spell: impl Fn(char, &mut String),
) -> Cow<'_, str> {
    if !text.contains(&picks) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        if picks(c) {
            spell(c, &mut out);
        } else {
            out.push(c);
        }
    }
    out.into()
}

/// At most `limit` characters, the last of which says that there were more.
pub(crate) fn clipped(text: &str, limit: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().map(|(start, _)| start).skip(limit.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some(end), Some(_)) => format!("{}…", &text[..end]).into(),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn escapes_and_direction_marks_are_spelt_out() {
        assert_eq!(line("a\x1b[2J\u{9b}\u{202e}b\r\ncafé"), r"a\u{1b}[2J\u{9b}\u{202e}b\r\ncafé");
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!((&*clipped("héllo", 5), &*clipped("héllo", 3)), ("héllo", "hé…"));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn escaped_json_means_the_same(text in "[\\x00-\\xff\u{2028}-\u{202f}]*") {
            let plain = serde_json::to_string(&text).unwrap();
            let escaped = json(&plain);
            prop_assert!(!escaped.contains(needs_escaping));
            prop_assert_eq!(serde_json::from_str::<String>(&escaped).unwrap(), text);
        }
    }
}
