//! One pass over the text before hcl-edit sees it, which enforces the limits on size and nesting
//! and works round three bugs of hcl-edit 0.10.0. `Cargo.toml` pins that version, since the
//! rewriting leans on how it parses. Check each bug before raising it.
//!
//! 1. **Exponential backtracking.** When the third or a later operand of a chain of operators
//!    fails to parse, `parser::expr::binary_ops` rewinds and the operand is parsed again. Each
//!    nested chain doubles the work, so their nesting is limited.
//! 2. **Object keys.** `parser::expr::object_items` compares each key with all before it, which is
//!    quadratic, and rejects a repeated key, which HCL allows. So an object is split into small
//!    groups without repeats: `{a = 1, a = 2}` becomes `{a = 1, GROUPS_KEY=[{a = 2}]}`. Lowering
//!    joins them again.
//! 3. **Heredocs.** `parser::template::heredoc_template` ends a heredoc at any line that starts
//!    with the delimiter, and does not end it at its first line. `Template::dedent` unindents by
//!    other rules than HCL's. So an empty heredoc becomes `""`, and any other becomes a plain one
//!    whose delimiter cannot occur in the text and says whether lowering must unindent it.
//!
//! Lines keep their numbers.

use super::error::SyntaxError;
use crate::hcl::budget::ElementBudget;
use crate::hcl::limits;

const RESERVED: &str = "_gke_drift_syntax_";
pub(super) const GROUPS_KEY: &str = "_gke_drift_syntax_groups";
pub(super) const INDENTED_HEREDOC: &str = "_gke_drift_syntax_indented";
const PLAIN_HEREDOC: &str = "_gke_drift_syntax_heredoc";

const ITEMS_PER_GROUP: usize = 128;
/// hcl-edit reserves room for several items in each object, and so in each group. That takes about
/// as much memory as this many further elements.
const ELEMENTS_PER_OBJECT: usize = 3;

/// The part of the grammar that the scanner is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ScanMode<'a> {
    Body,
    /// Within brackets, where line ends mean nothing.
    Expression,
    Object,
    Quoted,
    Heredoc {
        delimiter: &'a str,
        renamed: &'static str,
    },
    /// A string of a JSON file, which has no quotes around it.
    Template,
}

/// A bracket, string or heredoc that is open, or the text as a whole.
struct Region<'a> {
    mode: ScanMode<'a>,
    start: usize,
    /// The operators so far in the current expression.
    operators: usize,
    /// How many of the brackets that lead here follow two or more operators.
    chained_depth: usize,
    /// The scanner is within an attribute of a body, or an item of an object.
    in_item: bool,
    /// The keys in the current group of an object, as `comparable_key` gives them.
    group_keys: Vec<Option<&'a str>>,
    has_groups: bool,
    open_directives: isize,
}

impl<'a> Region<'a> {
    fn new(mode: ScanMode<'a>, start: usize, chained_depth: usize) -> Self {
        Self {
            mode,
            start,
            operators: 0,
            chained_depth,
            in_item: false,
            group_keys: Vec::new(),
            has_groups: false,
            open_directives: 0,
        }
    }

    /// A key that cannot be compared gets a group to itself, since it may repeat any other.
    fn group_has_room_for(&self, key: Option<&str>) -> bool {
        let differs = |other: &Option<&str>| key.is_some() && other.is_some() && *other != key;
        self.group_keys.len() < ITEMS_PER_GROUP && self.group_keys.iter().all(differs)
    }
}

struct Scanner<'a> {
    text: &'a str,
    offset: usize,
    /// The text before this offset is in `prepared`.
    copied: usize,
    prepared: String,
    budget: &'a mut ElementBudget,
    region: Region<'a>,
    outer: Vec<Region<'a>>,
}

pub(super) fn prepare(
    text: &str,
    mode: ScanMode<'static>,
    budget: &mut ElementBudget,
) -> Result<String, SyntaxError> {
    let mut scanner = Scanner {
        text,
        offset: 0,
        copied: 0,
        prepared: String::with_capacity(text.len()),
        budget,
        region: Region::new(mode, 0, 0),
        outer: Vec::new(),
    };
    if let Some(offset) = text.find(RESERVED) {
        let problem = format!("names that start with {RESERVED} are reserved");
        return Err(scanner.invalid(offset, problem));
    }
    while scanner.offset < text.len() {
        match scanner.region.mode {
            ScanMode::Body | ScanMode::Expression | ScanMode::Object => scanner.scan_code()?,
            ScanMode::Quoted | ScanMode::Heredoc { .. } | ScanMode::Template => {
                scanner.scan_template()?;
            }
        }
    }
    if matches!(scanner.region.mode, ScanMode::Quoted | ScanMode::Heredoc { .. }) {
        return Err(scanner.invalid(scanner.region.start, "this string is never closed"));
    }
    scanner.copy_up_to_offset();
    Ok(scanner.prepared)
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

/// The name or plain string with which an item starts. Keys that differ in it are different keys.
/// Returns `None` for a key that has other spellings, such as one with an escape or brackets.
fn comparable_key(item: &str) -> Option<&str> {
    match item.as_bytes() {
        [b'"', ..] => {
            let (key, rest) = item[1..].split_at(item[1..].find(['"', '\\', '$', '%'])?);
            rest.starts_with('"').then_some(key)
        }
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => Some(first_word(item)),
        _ => None,
    }
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    fn line_at(&self, offset: usize) -> usize {
        self.text[..offset].matches('\n').count() + 1
    }

    fn invalid(&self, offset: usize, problem: impl Into<String>) -> SyntaxError {
        SyntaxError::invalid(self.line_at(offset), problem)
    }

    fn past_limit(&self, problem: String) -> SyntaxError {
        SyntaxError::past_limit(self.line_at(self.offset), problem)
    }

    fn count(&mut self, elements: usize) -> Result<(), SyntaxError> {
        let spent = self.budget.spend(elements);
        spent.map_err(|_| SyntaxError::too_many_elements(self.line_at(self.offset)))
    }

    fn copy_up_to_offset(&mut self) {
        self.prepared.push_str(&self.text[self.copied..self.offset]);
        self.copied = self.offset;
    }

    fn insert(&mut self, new: &str) {
        self.copy_up_to_offset();
        self.prepared.push_str(new);
    }

    /// Writes `new` in place of the next `length` bytes.
    fn replace(&mut self, length: usize, new: &str) {
        self.insert(new);
        self.offset += length;
        self.copied = self.offset;
    }

    /// Enters a region, whose opening mark is the next `length` bytes.
    fn open(&mut self, mode: ScanMode<'a>, length: usize) -> Result<(), SyntaxError> {
        let chained_depth = self.region.chained_depth + usize::from(self.region.operators >= 2);
        if chained_depth > limits::CHAINED_NESTING {
            return Err(self.past_limit(format!(
                "chains of operators are nested past the limit of {}; move some to locals",
                limits::CHAINED_NESTING
            )));
        }
        // A string and an interpolation within it are two regions, but one level.
        if self.outer.len() > 2 * limits::NESTING {
            let limit = limits::NESTING;
            let problem = format!("the code is nested past the limit of {limit} levels");
            return Err(self.past_limit(problem));
        }
        let inner = Region::new(mode, self.offset, chained_depth);
        self.outer.push(std::mem::replace(&mut self.region, inner));
        self.offset += length;
        Ok(())
    }

    /// Leaves the region, whose closing mark is the next `length` bytes.
    fn close(&mut self, length: usize) -> Result<(), SyntaxError> {
        if self.region.open_directives != 0 {
            let problem = "the directives of this string do not pair up";
            return Err(self.invalid(self.region.start, problem));
        }
        if self.region.has_groups {
            self.insert("}]");
        }
        // A bracket too many is left for the parser to report.
        if let Some(outer) = self.outer.pop() {
            self.region = outer;
        }
        self.offset += length;
        Ok(())
    }

    fn scan_code(&mut self) -> Result<(), SyntaxError> {
        let rest = self.rest();
        self.offset += match rest.as_bytes() {
            [b'#', ..] | [b'/', b'/', ..] => first_line(rest).len(),
            [b'/', b'*', ..] => match rest[2..].find("*/") {
                Some(length) => length + "/**/".len(),
                None => return Err(self.invalid(self.offset, "this comment is never closed")),
            },
            [b'\n', ..] if self.region.mode == ScanMode::Expression => 1,
            // The count of operators stands, since after a call or a list, hcl-edit lets a chain
            // go on over a line end.
            [b'\n', ..] => {
                self.region.in_item = false;
                1
            }
            [b',', ..] => {
                self.region.operators = 0;
                self.region.in_item = false;
                1
            }
            [b' ' | b'\t', ..] => 1,
            [b'}' | b']' | b')', ..] => return self.close(1),
            _ => {
                if self.region.mode == ScanMode::Object && !self.region.in_item {
                    self.start_item()?;
                }
                return self.scan_token();
            }
        };
        Ok(())
    }

    /// Starts an item of an object, in a new group if it needs one.
    fn start_item(&mut self) -> Result<(), SyntaxError> {
        if self.region.group_keys.is_empty() && first_word(self.rest()) == "for" {
            self.region.mode = ScanMode::Expression;
            return Ok(());
        }
        let key = comparable_key(self.rest());
        if !self.region.group_has_room_for(key) {
            self.count(ELEMENTS_PER_OBJECT)?;
            if self.region.has_groups {
                self.insert("},{");
            } else {
                self.insert(&format!("{GROUPS_KEY}=[{{"));
            }
            self.region.has_groups = true;
            self.region.group_keys.clear();
        }
        self.region.group_keys.push(key);
        self.region.in_item = true;
        Ok(())
    }

    fn scan_token(&mut self) -> Result<(), SyntaxError> {
        let rest = self.rest();
        let is_separator = rest.starts_with(['.', ':', '=']);
        if !is_separator {
            self.count(1)?;
        }
        self.offset += match rest.as_bytes() {
            [b'"', ..] => return self.open(ScanMode::Quoted, 1),
            [b'{', ..] if self.region.mode == ScanMode::Body && !self.region.in_item => {
                self.region.operators = 0;
                return self.open(ScanMode::Body, 1);
            }
            [b'{', ..] => {
                self.count(ELEMENTS_PER_OBJECT)?;
                return self.open(ScanMode::Object, 1);
            }
            [b'[' | b'(', ..] => return self.open(ScanMode::Expression, 1),
            [b'<', b'<', ..] => return self.open_heredoc(),
            [b':', b':', ..] => 2,
            [b'?' | b':', ..] => {
                self.region.operators = 0;
                1
            }
            [b'=' | b'!' | b'<' | b'>', b'=', ..] | [b'&', b'&', ..] | [b'|', b'|', ..] => {
                self.region.operators += 1;
                2
            }
            [b'+' | b'-' | b'*' | b'/' | b'%' | b'<' | b'>', ..] => {
                self.region.operators += 1;
                1
            }
            [b'=', ..] => {
                self.region.operators = 0;
                self.region.in_item = true;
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

    fn open_heredoc(&mut self) -> Result<(), SyntaxError> {
        let opening = first_line(self.rest());
        let (delimiter, renamed) = match opening[2..].strip_prefix('-') {
            Some(delimiter) => (delimiter, INDENTED_HEREDOC),
            None => (&opening[2..], PLAIN_HEREDOC),
        };
        let is_name = !delimiter.is_empty() && first_word(delimiter) == delimiter;
        let content = self.rest()[opening.len()..].strip_prefix('\n');
        let Some(content) = content.filter(|_| is_name) else {
            let problem = "a heredoc starts with <<NAME and a line end, with no space between";
            return Err(self.invalid(self.offset, problem));
        };
        if first_line(content).trim() == delimiter {
            self.replace(opening.len() + 1 + first_line(content).len(), "\"\"\n");
            return Ok(());
        }
        self.open(ScanMode::Heredoc { delimiter, renamed }, 0)?;
        self.replace(opening.len(), &format!("<<{renamed}"));
        Ok(())
    }

    fn scan_template(&mut self) -> Result<(), SyntaxError> {
        let rest = self.rest();
        self.offset += match (self.region.mode, rest.as_bytes()) {
            (_, [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..]) => 3,
            (_, [b'$', b'{', ..]) => {
                self.count(1)?;
                return self.open(ScanMode::Expression, 2);
            }
            (_, [b'%', b'{', ..]) => return self.open_directive(),
            (ScanMode::Quoted, [b'\\', b'\\' | b'"', ..]) => 2,
            (ScanMode::Quoted, [b'"', ..]) => return self.close(1),
            (ScanMode::Quoted, [b'\n', ..]) => {
                return Err(self.invalid(self.offset, "this string is not closed on its line"));
            }
            (ScanMode::Heredoc { delimiter, renamed }, [b'\n', ..])
                if first_line(&rest[1..]).trim() == delimiter =>
            {
                self.replace(1 + first_line(&rest[1..]).len(), &format!("\n{renamed}"));
                return self.close(0);
            }
            // Lowering handles a template line by line.
            (_, [b'\n', ..]) => {
                self.count(1)?;
                1
            }
            _ => rest.chars().next().map_or(1, char::len_utf8),
        };
        Ok(())
    }

    fn open_directive(&mut self) -> Result<(), SyntaxError> {
        let keyword = first_word(self.rest()[2..].trim_start_matches('~').trim_start());
        self.region.open_directives += match keyword {
            "if" | "for" => 1,
            "else" => 0,
            "endif" | "endfor" => -1,
            _ => {
                let problem = "%{ starts a directive; write %%{ for the characters";
                return Err(self.invalid(self.offset, problem));
            }
        };
        self.count(1)?;
        self.open(ScanMode::Expression, 2)
    }
}
