//! One pass over the text before hcl-edit sees it, for the places where that parser and Terraform's part ways.
//!
//! - It reparses the third and later operands of an operator chain when they fail, which is exponential when nested.
//! - It compares each key of an object with all before it, and rejects a repeat, which Terraform allows.
//!   So the items are split into groups, which lowering joins again.
//! - It ends, unindents and empties heredocs by other rules. So each gets a delimiter that only says which kind it is.
//!
//! Lines keep their numbers.

use super::SyntaxError;
use crate::terraform::code::limits;

const RESERVED: &str = "_gke_drift_syntax_";
pub const GROUP_KEY: &str = "_gke_drift_syntax_group";
pub const INDENTED_HEREDOC: &str = "_gke_drift_syntax_indented";
const PLAIN_HEREDOC: &str = "_gke_drift_syntax_heredoc";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context<'a> {
    Body,
    /// Within brackets where line ends mean nothing.
    Expression,
    Object,
    Quoted,
    Heredoc {
        delimiter: &'a str,
        renamed: &'static str,
    },
    Template,
}

struct Frame<'a> {
    context: Context<'a>,
    start: usize,
    /// Operators so far in the current expression.
    operators: usize,
    chained_depth: usize,
    /// Within an attribute of a body, or an item of an object.
    in_item: bool,
    items: usize,
    open_directives: isize,
}

struct Scanner<'a> {
    text: &'a str,
    at: usize,
    copied: usize,
    out: String,
    group_size: usize,
    frame: Frame<'a>,
    outer: Vec<Frame<'a>>,
}

pub fn prepare(
    text: &str,
    context: Context<'static>,
    group_size: usize,
) -> Result<String, SyntaxError> {
    let frame = Frame::new(context, 0, 0);
    let out = String::with_capacity(text.len());
    let mut scanner = Scanner { text, at: 0, copied: 0, out, group_size, frame, outer: Vec::new() };
    if let Some(offset) = text.find(RESERVED) {
        return Err(scanner.error(offset, format!("names that start with {RESERVED} are reserved")));
    }
    while scanner.at < text.len() {
        match scanner.frame.context {
            Context::Body | Context::Expression | Context::Object => scanner.code()?,
            Context::Quoted | Context::Heredoc { .. } | Context::Template => scanner.template()?,
        }
    }
    if matches!(scanner.frame.context, Context::Quoted | Context::Heredoc { .. }) {
        return Err(scanner.error(scanner.frame.start, "this string is never closed"));
    }
    scanner.replace(0, "");
    Ok(scanner.out)
}

impl<'a> Frame<'a> {
    fn new(context: Context<'a>, start: usize, chained_depth: usize) -> Self {
        Self {
            context,
            start,
            operators: 0,
            chained_depth,
            in_item: false,
            items: 0,
            open_directives: 0,
        }
    }
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-' || !c.is_ascii()
}

fn first_word(text: &str) -> &str {
    text.split(|c| !is_word(c)).next().unwrap_or_default()
}

fn first_line(text: &str) -> &str {
    text.split('\n').next().unwrap_or_default()
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn error(&self, offset: usize, problem: impl Into<String>) -> SyntaxError {
        SyntaxError { line: self.text[..offset].matches('\n').count() + 1, problem: problem.into() }
    }

    /// Writes `new` in place of the next `length` bytes.
    fn replace(&mut self, length: usize, new: &str) {
        self.out.extend([&self.text[self.copied..self.at], new]);
        self.at += length;
        self.copied = self.at;
    }

    fn open(&mut self, context: Context<'a>, length: usize) -> Result<(), SyntaxError> {
        let chained_depth = self.frame.chained_depth + usize::from(self.frame.operators >= 2);
        if chained_depth > limits::CHAINED_NESTING {
            let limit = limits::CHAINED_NESTING;
            let problem = format!(
                "chains of operators are nested past the limit of {limit}; move some to locals"
            );
            return Err(self.error(self.at, problem));
        }
        // A string and an interpolation within it are two frames, but one level.
        if self.outer.len() > 2 * limits::NESTING {
            let problem =
                format!("the code is nested past the limit of {} levels", limits::NESTING);
            return Err(self.error(self.at, problem));
        }
        self.outer
            .push(std::mem::replace(&mut self.frame, Frame::new(context, self.at, chained_depth)));
        self.at += length;
        Ok(())
    }

    fn close(&mut self, length: usize) -> Result<(), SyntaxError> {
        if self.frame.open_directives != 0 {
            return Err(
                self.error(self.frame.start, "the directives of this string do not pair up")
            );
        }
        if self.frame.items > self.group_size {
            self.replace(0, "}");
        }
        // A bracket too many is left for the parser to report.
        if let Some(outer) = self.outer.pop() {
            self.frame = outer;
        }
        self.at += length;
        Ok(())
    }

    fn code(&mut self) -> Result<(), SyntaxError> {
        let (rest, context) = (self.rest(), self.frame.context);
        self.at += match rest.as_bytes() {
            [b'#', ..] | [b'/', b'/', ..] => first_line(rest).len(),
            [b'/', b'*', ..] => {
                rest[2..]
                    .find("*/")
                    .ok_or_else(|| self.error(self.at, "this comment is never closed"))?
                    + 4
            }
            [b'\n', ..] if context == Context::Expression => 1,
            // After a call or a list, hcl-edit lets a chain of operators go on over a line end.
            [b'\n', ..] => {
                self.frame.in_item = false;
                1
            }
            [b',', ..] => {
                (self.frame.operators, self.frame.in_item) = (0, false);
                1
            }
            [b' ' | b'\t', ..] => 1,
            [b'}' | b']' | b')', ..] => return self.close(1),
            _ => {
                if context == Context::Object && !self.frame.in_item {
                    self.start_item();
                }
                return self.token();
            }
        };
        Ok(())
    }

    fn start_item(&mut self) {
        let items = self.frame.items;
        if items == 0 && first_word(self.rest()) == "for" {
            self.frame.context = Context::Expression;
            return;
        }
        if items > 0 && items.is_multiple_of(self.group_size) {
            let close_last = if items > self.group_size { "}," } else { "" };
            self.replace(0, &format!("{close_last}{GROUP_KEY}{items}={{"));
        }
        (self.frame.items, self.frame.in_item) = (items + 1, true);
    }

    fn token(&mut self) -> Result<(), SyntaxError> {
        let rest = self.rest();
        self.at += match rest.as_bytes() {
            [b'"', ..] => return self.open(Context::Quoted, 1),
            [b'{', ..] if self.frame.context == Context::Body && !self.frame.in_item => {
                self.frame.operators = 0;
                return self.open(Context::Body, 1);
            }
            [b'{', ..] => return self.open(Context::Object, 1),
            [b'[' | b'(', ..] => return self.open(Context::Expression, 1),
            [b'<', b'<', ..] => return self.heredoc(),
            [b':', b':', ..] => 2,
            [b'?' | b':', ..] => {
                self.frame.operators = 0;
                1
            }
            [b'=' | b'!' | b'<' | b'>', b'=', ..] | [b'&', b'&', ..] | [b'|', b'|', ..] => {
                self.frame.operators += 1;
                2
            }
            [b'+' | b'-' | b'*' | b'/' | b'%' | b'<' | b'>', ..] => {
                self.frame.operators += 1;
                1
            }
            [b'=', ..] => {
                (self.frame.operators, self.frame.in_item) = (0, true);
                1
            }
            // A dash continues a name, but ends a number.
            [b'0'..=b'9', ..] => {
                rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(rest.len())
            }
            _ => first_word(rest).len().max(1),
        };
        Ok(())
    }

    fn heredoc(&mut self) -> Result<(), SyntaxError> {
        let opening = first_line(self.rest());
        let (delimiter, renamed) = match opening[2..].strip_prefix('-') {
            Some(delimiter) => (delimiter, INDENTED_HEREDOC),
            None => (&opening[2..], PLAIN_HEREDOC),
        };
        let after = self.rest()[opening.len()..].strip_prefix('\n');
        let Some(after) =
            after.filter(|_| !delimiter.is_empty() && first_word(delimiter) == delimiter)
        else {
            return Err(self.error(
                self.at,
                "a heredoc starts with <<NAME and a line end, with no space between",
            ));
        };
        if first_line(after).trim() == delimiter {
            self.replace(opening.len() + 1 + first_line(after).len(), "\"\"\n");
            return Ok(());
        }
        self.open(Context::Heredoc { delimiter, renamed }, 0)?;
        self.replace(opening.len(), &format!("<<{renamed}"));
        Ok(())
    }

    fn template(&mut self) -> Result<(), SyntaxError> {
        let rest = self.rest();
        self.at += match (self.frame.context, rest.as_bytes()) {
            (_, [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..]) => 3,
            (_, [b'$', b'{', ..]) => return self.open(Context::Expression, 2),
            (_, [b'%', b'{', ..]) => {
                self.frame.open_directives +=
                    match first_word(rest[2..].trim_start_matches('~').trim_start()) {
                        "if" | "for" => 1,
                        "else" => 0,
                        "endif" | "endfor" => -1,
                        _ => {
                            return Err(self.error(
                                self.at,
                                "%{ starts a directive; write %%{ for the characters",
                            ));
                        }
                    };
                return self.open(Context::Expression, 2);
            }
            (Context::Quoted, [b'\\', b'\\' | b'"', ..]) => 2,
            (Context::Quoted, [b'"', ..]) => return self.close(1),
            (Context::Quoted, [b'\n', ..]) => {
                return Err(self.error(self.at, "this string is not closed on its line"));
            }
            (Context::Heredoc { delimiter, renamed }, [b'\n', ..])
                if first_line(&rest[1..]).trim() == delimiter =>
            {
                self.replace(1 + first_line(&rest[1..]).len(), &format!("\n{renamed}"));
                return self.close(0);
            }
            _ => rest.chars().next().map_or(1, char::len_utf8),
        };
        Ok(())
    }
}
