//! Functions that take a regular expression.

use std::collections::HashMap;
use std::sync::Arc;

use regex::{Captures, Match, Regex, RegexBuilder};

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

    pub(crate) fn regex(&mut self, pattern: &Value, text: &Value) -> EvalResult {
        let regex = self.compiled(&pattern.text()?)?;
        let text = searched_text(regex, text)?;
        let groups = group_count(regex)?;
        let captures = regex.captures(&text);
        let captures = captures.ok_or_else(|| EvalError::invalid("regex finds no match"))?;
        check_text_length(captures[0].len().saturating_mul(groups))?;
        Ok(match_value(regex, &captures))
    }

    pub(crate) fn regexall(&mut self, pattern: &Value, text: &Value) -> EvalResult {
        let regex = self.compiled(&pattern.text()?)?;
        let text = searched_text(regex, text)?;
        let groups = group_count(regex)?;
        let (matches, matched_bytes) = measure(regex, &text)?;
        if matches.saturating_mul(groups + 1) > limits::VALUE_ELEMENTS {
            return Err(EvalError::too_large());
        }
        // Groups within one another each copy the match.
        check_text_length(matched_bytes.saturating_mul(groups))?;
        Ok(Value::list(regex.captures_iter(&text).map(|captures| match_value(regex, &captures))))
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
        let text = searched_text(regex, text)?;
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

/// In Go, `\w`, `\d`, `\s` and `\b` know only ASCII, so with those no other text is searched.
fn searched_text(regex: &Regex, text: &Value) -> EvalResult<Arc<str>> {
    let text = text.text()?;
    let is_class = |rest: &str| rest.starts_with(['w', 'W', 'd', 'D', 's', 'S', 'b', 'B']);
    if !text.is_ascii() && regex.as_str().split('\\').skip(1).any(is_class) {
        return Err(EvalError::unknown("it matches a class such as \\w in text that is not ASCII"));
    }
    Ok(text)
}

fn group_count(regex: &Regex) -> EvalResult<usize> {
    let groups = regex.captures_len() - 1;
    match regex.capture_names().flatten().count() {
        named if named == 0 || named == groups => Ok(groups),
        _ => Err(EvalError::invalid("a regular expression mixes named and unnamed groups")),
    }
}

/// The whole match, a tuple of its groups, or an object of them if they have names.
fn match_value(regex: &Regex, captures: &Captures) -> Value {
    let group = |found: Option<Match>| found.map_or_else(Value::null, |it| it.as_str().into());
    match regex.capture_names().nth(1) {
        None => group(captures.get(0)),
        Some(None) => Value::tuple(captures.iter().skip(1).map(group)),
        Some(Some(_)) => {
            let names = regex.capture_names().flatten();
            Value::object(names.map(|name| (name.into(), group(captures.name(name)))))
        }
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
