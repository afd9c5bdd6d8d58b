//! A shell command in which outside text stays one word.

/// A command line, or `None` once some part of it could not be written safely.
pub(super) struct Command(Option<String>);

impl Command {
    /// `start` is our own text, and is not quoted.
    pub(super) fn new(start: impl Into<String>) -> Self {
        Self(Some(start.into()))
    }

    /// A command that cannot be written.
    pub(super) fn impossible() -> Self {
        Self(None)
    }

    pub(super) fn switch(self, name: &str) -> Self {
        Self(self.0.map(|line| format!("{line} {name}")))
    }

    pub(super) fn option(self, name: &str, value: &str) -> Self {
        self.quoted(&format!("{name}="), value)
    }

    /// An operand that starts with a dash would be read as an option.
    pub(super) fn operand(self, value: &str) -> Self {
        if value.starts_with('-') { Self::impossible() } else { self.quoted("", value) }
    }

    /// No quoting makes a control character safe to paste into a terminal.
    fn quoted(self, prefix: &str, value: &str) -> Self {
        match shlex::try_quote(value) {
            Ok(quoted) if !value.contains(char::is_control) => {
                self.switch(&format!("{prefix}{quoted}"))
            }
            _ => Self::impossible(),
        }
    }

    /// Returns `None` if some part could not be written safely.
    pub(super) fn finish(self) -> Option<String> {
        self.0
    }
}
