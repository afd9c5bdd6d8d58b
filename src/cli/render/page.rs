//! Coloured text for a terminal of a given width. Whatever is written through it is sanitized
//! first.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};

use super::sanitize;

pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const QUIET: Style = Style::new().dimmed();

/// The column at which the text beside a label starts.
const MARGIN: usize = 10;
const COMMAND: &str = "gcloud ";

/// Lines in two columns: a short label, and text that wraps beside it.
pub(crate) struct TerminalPage {
    text: String,
    width: usize,
}

impl TerminalPage {
    pub(crate) fn new(width: usize) -> Self {
        Self { text: String::new(), width }
    }

    /// Text across the whole width.
    pub(crate) fn paragraph(&mut self, style: Style, text: &str) {
        self.wrapped(0, Style::new(), "", style, text);
    }

    /// Starts an entry: its label in the margin, and its title.
    pub(crate) fn entry(&mut self, label_style: Style, label: &str, style: Style, title: &str) {
        self.wrapped(MARGIN, label_style, label, style, title);
    }

    /// More text under an entry's title.
    pub(crate) fn text(&mut self, text: &str) {
        self.entry(Style::new(), "", Style::new(), text);
    }

    /// A named value under an entry's title.
    pub(crate) fn fact(&mut self, name: &str, style: Style, value: &str) {
        self.wrapped(2 * MARGIN, QUIET, &format!("{:MARGIN$}{name}", ""), style, value);
    }

    /// How to fix something, in words or as a command.
    pub(crate) fn fix(&mut self, fix: &str) {
        let (words, command) = if fix.starts_with(COMMAND) { ("run:", fix) } else { (fix, "") };
        self.fact("to fix", Style::new(), words);
        self.snippet(command);
    }

    /// Text to copy. Only a command is wrapped: with backslashes, and never where quotes might hold
    /// a space.
    pub(crate) fn snippet(&mut self, text: &str) {
        let indent = " ".repeat(MARGIN + 2);
        for line in text.lines().map(sanitize::line) {
            let may_wrap = line.starts_with(COMMAND) && !line.contains(['\'', '"', '\\']);
            let room = wrapping(self.width.saturating_sub(indent.len() + 4)).break_words(false);
            let pieces = if may_wrap { textwrap::wrap(&line, room) } else { vec![line.clone()] };
            _ = writeln!(self.text, "{indent}{}", pieces.join(&format!(" \\\n{indent}  ")));
        }
    }

    /// One empty line between two things.
    pub(crate) fn space(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub(crate) fn finish(self) -> String {
        self.text
    }

    fn wrapped(
        &mut self,
        margin: usize,
        label_style: Style,
        mut label: &str,
        style: Style,
        text: &str,
    ) {
        for line in
            textwrap::wrap(&sanitize::line(text), wrapping(self.width.saturating_sub(margin)))
        {
            _ = writeln!(
                self.text,
                "{label_style}{label:margin$}{label_style:#}{style}{line}{style:#}"
            );
            label = "";
        }
    }
}

/// Names are full of hyphens and slashes; breaking at them would defeat searching and copying.
fn wrapping(width: usize) -> Options<'static> {
    Options::new(width)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .wrap_algorithm(WrapAlgorithm::FirstFit)
}
