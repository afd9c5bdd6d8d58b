//! The text of a generated file of which some insertions are not known yet.
//!
//! A root is loaded before any state is read, so a generated file may insert an output that is not
//! at hand. Such a *hole* is written as a variable, which is later given like any input. That also
//! keeps a sensitive value out of the text, where it would lose its mark.

use std::sync::Arc;

use super::file::expressions_in;
use crate::hcl::{self, Expr, Value};
use crate::model::site::is_identifier;

const HOLE_PREFIX: &str = "terragrunt_generated_";

#[derive(Default)]
pub(super) struct Draft {
    pub text: String,
    /// The `variable` block of each hole.
    pub declarations: Vec<String>,
    /// What each insertion would give to its variable, were it a hole.
    pub insertions: Vec<(Arc<str>, Value)>,
    position: Position,
    /// Where the last line of `text` starts.
    line_start: usize,
}

/// What the end of the text lies in. This only picks how a hole is spelt: the parser has the last
/// word, in [`Draft::is_sound`].
#[derive(Clone, Default, PartialEq, Eq)]
enum Position {
    #[default]
    Code,
    Quotes,
    Comment,
    /// A heredoc, with the word that ends it.
    Heredoc(String),
}

impl Draft {
    /// `pieces` are the values that the template joins.
    pub(super) fn new(pieces: &[Value], file_number: usize) -> Self {
        let mut draft = Self::default();
        for (number, piece) in pieces.iter().enumerate() {
            let name = format!("{HOLE_PREFIX}{file_number}_{number}");
            draft.insertions.push((name.as_str().into(), draft.insertion(piece)));
            match piece.text() {
                Ok(text) if !piece.marks.sensitive => draft.push(&text),
                _ => draft.push_hole(&name),
            }
        }
        draft
    }

    /// Whether each hole has become a reference. In a label, or in place of a block, it has not.
    pub(super) fn is_sound(&self) -> bool {
        let is_hole = |expr: &&Expr| {
            let name = expr.as_reference().and_then(|(_, steps)| steps.first()?.constant_key());
            name.is_some_and(|name| name.starts_with(HOLE_PREFIX))
        };
        let Ok(body) = hcl::parse_body(&self.text, &Arc::default()) else { return false };
        expressions_in(&body).into_iter().filter(is_hole).count() == self.declarations.len()
    }

    fn push_hole(&mut self, name: &str) {
        let (hole, kind) = match self.position {
            Position::Comment => return,
            Position::Quotes | Position::Heredoc(_) => (format!("${{var.{name}}}"), "string"),
            // Terraform parses the text that is given to a variable of this type.
            Position::Code => (format!("(var.{name})"), "any"),
        };
        self.text.push_str(&hole);
        self.declarations.push(format!("variable \"{name}\" {{ type = {kind} }}\n"));
    }

    fn push(&mut self, text: &str) {
        for character in text.chars() {
            let line = &self.text[self.line_start..];
            let is_escaped = || line.bytes().rev().take_while(|it| *it == b'\\').count() % 2 == 1;
            self.position = match (std::mem::take(&mut self.position), character) {
                (Position::Heredoc(end), '\n') if line.trim() != end => Position::Heredoc(end),
                (Position::Code, '\n') => after_code(line),
                (_, '\n') => Position::Code,
                (Position::Code, '"') => Position::Quotes,
                (Position::Code, '#') => Position::Comment,
                (Position::Code, '/') if line.ends_with('/') => Position::Comment,
                (Position::Quotes, '"') if !is_escaped() => Position::Code,
                (position, _) => position,
            };
            self.text.push(character);
            if character == '\n' {
                self.line_start = self.text.len();
            }
        }
    }

    /// What a variable must be given to stand for a value that is inserted here.
    fn insertion(&self, piece: &Value) -> Value {
        let text = match piece.text() {
            Ok(text)
                if self.position != Position::Code && text.contains(['"', '\\', '{', '\n']) =>
            {
                Value::unknown("a value may change the syntax of a generated file")
            }
            Ok(text) => (*text).into(),
            Err(_) => Value::unknown(piece.why_unknown().unwrap_or_else(|| "it is no text".into())),
        };
        text.marked(piece.all_marks())
    }
}

/// The position after a line that ends in code, and so may open a heredoc.
fn after_code(line: &str) -> Position {
    let word = line.rsplit_once("<<").map(|(_, word)| word.trim_start_matches('-').trim_end());
    match word.filter(|word| is_identifier(word)) {
        Some(word) => Position::Heredoc(word.to_owned()),
        None => Position::Code,
    }
}
