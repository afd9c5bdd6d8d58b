//! Functions that take a regular expression.

use std::collections::HashMap;

use regex::{Captures, Match, Regex, RegexBuilder};

use super::strings::ascii;
use crate::hcl::limits;
use crate::hcl::value::{EvalError, EvalResult, Value, check_text_length};

/// The regular expressions of one evaluation, each compiled once.
#[derive(Default)]
pub(crate) struct RegexCache(HashMap<String, Option<Regex>>);

impl RegexCache {
    /// Further patterns give an unknown, since compiling costs far more than any other step.
    const CAPACITY: usize = 10_000;

    fn compiled(&mut self, pattern: &str) -> EvalResult<&Regex> {
        let unknown = || EvalError::unknown("a regular expression is not one that is evaluated");
        if self.0.len() >= Self::CAPACITY && !self.0.contains_key(pattern) {
            return Err(unknown());
        }
        let compile = || {
            let regex = RegexBuilder::new(pattern).size_limit(1 << 20).build().ok();
            regex.filter(|_| means_the_same_in_go(pattern))
        };
        self.0.entry(pattern.to_owned()).or_insert_with(compile).as_ref().ok_or_else(unknown)
    }

    pub(crate) fn regexall(&mut self, pattern: &Value, text: &Value) -> EvalResult {
        let regex = self.compiled(&pattern.text()?)?;
        let text = ascii(text)?;
        let names: Vec<_> = regex.capture_names().flatten().collect();
        let groups = regex.captures_len() - 1;
        if !names.is_empty() && names.len() != groups {
            return Err(EvalError::invalid("a regular expression mixes named and unnamed groups"));
        }
        let (matches, matched_bytes) = measure(regex, &text)?;
        if matches.saturating_mul(groups + 1) > limits::VALUE_ELEMENTS {
            return Err(EvalError::too_large());
        }
        // Groups within one another each copy the match.
        check_text_length(matched_bytes.saturating_mul(groups))?;
        let group =
            |found: Option<Match>| found.map_or_else(Value::null, |found| found.as_str().into());
        Ok(Value::list(regex.captures_iter(&text).map(|captures| match groups {
            0 => group(captures.get(0)),
            _ if names.is_empty() => Value::tuple(captures.iter().skip(1).map(group)),
            _ => {
                Value::object(names.iter().map(|name| ((*name).into(), group(captures.name(name)))))
            }
        })))
    }

    pub(crate) fn replace(&mut self, text: &Value, old: &Value, new: &Value) -> EvalResult {
        let old = old.text()?;
        let new = new.text()?;
        let Some(pattern) = old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
            let text = text.text()?;
            check_text_length(text.matches(&*old).count().saturating_mul(new.len()))?;
            return Ok(text.replace(&*old, &new).into());
        };
        let regex = self.compiled(pattern)?;
        let text = ascii(text)?;
        let (matches, _) = measure(regex, &text)?;
        let literal_bytes = matches.saturating_mul(new.len());
        let copied_bytes = new.matches('$').count().saturating_mul(text.len());
        check_text_length(literal_bytes.saturating_add(copied_bytes))?;
        let expand = |captures: &Captures| {
            let mut expanded = String::new();
            captures.expand(&new, &mut expanded);
            expanded
        };
        Ok(regex.replace_all(&text, expand).as_ref().into())
    }
}

/// How many matches there are, and their length together.
fn measure(regex: &Regex, text: &str) -> EvalResult<(usize, usize)> {
    regex.find_iter(text).try_fold((0_usize, 0), |(matches, bytes), found| {
        if matches.saturating_mul(text.len()) > limits::REGEX_SEARCH_BYTES {
            return Err(EvalError::unknown(
                "a regular expression matches too often in a long text",
            ));
        }
        Ok((matches + 1, bytes + found.len()))
    })
}

/// Rust gives a meaning to set operations, nested classes and `\<`. Go takes them all literally.
fn means_the_same_in_go(pattern: &str) -> bool {
    let mut in_class = false;
    let mut rest = pattern;
    while let Some(first) = rest.chars().next() {
        let mut step = first.len_utf8();
        match first {
            '\\' if rest[1..].starts_with(['<', '>']) => return false,
            '\\' => step += rest[1..].chars().next().map_or(0, char::len_utf8),
            '[' if in_class && rest.starts_with("[:") => {
                step = rest.find(":]").map_or(1, |end| end + 2)
            }
            '[' if in_class => return false,
            '[' | ']' => in_class = first == '[',
            '&' | '-' | '~' if in_class && rest[1..].starts_with(first) => return false,
            _ => {}
        }
        rest = &rest[step..];
    }
    true
}
