//! Functions on text, paths and address ranges.

use std::collections::HashMap;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use ipnet::IpNet;
use regex::{Captures, Match, Regex, RegexBuilder};

use crate::terraform::code::limits;
use crate::terraform::code::value::{Fault, Outcome, Value, check_text_length};

/// Text for a function that counts characters or changes case, which Terraform does by Unicode tables of its own.
pub fn ascii(value: &Value) -> Outcome<Arc<str>> {
    let text = value.text()?;
    if text.is_ascii() {
        Ok(text)
    } else {
        Err(Fault::unknown("it counts, matches or recases text that is not ASCII"))
    }
}

pub fn join(separator: &Value, lists: &[Value]) -> Outcome {
    let (separator, mut parts) = (separator.text()?, Vec::new());
    for list in lists {
        parts.extend(list.items()?.iter().map(Value::text).collect::<Outcome<Vec<_>>>()?);
    }
    check_text_length(separator.len().saturating_mul(parts.len()))?;
    Ok(parts.join(&separator).into())
}

pub fn split(separator: &Value, text: &Value) -> Outcome {
    let (separator, text) = (separator.text()?, text.text()?);
    if text.matches(&*separator).count() > limits::VALUE_ELEMENTS {
        return Err(Fault::too_large());
    }
    let parts = text.split(&*separator).filter(|part| !(separator.is_empty() && part.is_empty()));
    Ok(Value::list(parts.map(Value::from)))
}

pub fn substr(text: &Value, offset: &Value, length: &Value) -> Outcome {
    let (text, offset, length) = (ascii(text)?, offset.integer()?, length.integer()?);
    let size = text.len() as i64;
    // Terraform counts CR LF as one character, and reads a length of 0 from the end as "all the rest".
    if text.contains("\r\n") || (offset < 0 && length == 0) {
        return Err(Fault::unknown("substr is used in a way that is not evaluated"));
    }
    let start = if offset < 0 { size + offset } else { offset }.clamp(0, size);
    let end = if length < 0 { size } else { size.min(start + length) };
    Ok(text[start as usize..end as usize].into())
}

pub fn dirname(path: &Value) -> Outcome {
    let path = path.text()?;
    Ok(clean_path(&path[..path.rfind('/').map_or(0, |slash| slash + 1)]).into())
}

/// Modules that read their rules from files pass each path through this.
pub fn pathexpand(path: &Value) -> Outcome {
    let path = path.text()?;
    if path.starts_with('~') {
        Err(Fault::unknown("a path starts at a home folder"))
    } else {
        Ok((*path).into())
    }
}

/// Resolves `.` and `..` without looking at the disk, as Terraform does.
pub fn clean_path(path: &str) -> String {
    let absolute = path.starts_with('/');
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            ".." if absolute => {}
            _ => parts.push(part),
        }
    }
    match (absolute, parts.join("/")) {
        (true, joined) => format!("/{joined}"),
        (false, joined) if joined.is_empty() => ".".into(),
        (false, joined) => joined,
    }
}

pub fn cidrsubnet(prefix: &Value, new_bits: &Value, number: &Value) -> Outcome {
    let prefix = prefix.text()?;
    let Ok(network) = prefix.parse::<IpNet>() else {
        // Terraform forgives leading zeros, which our parser does not.
        let near_miss = prefix.contains('/')
            && prefix.split(['.', '/']).any(|part| part.len() > 1 && part.starts_with('0'));
        let problem = "cidrsubnet is given no address range";
        return Err(if near_miss { Fault::unknown(problem) } else { Fault::invalid(problem) });
    };
    let (Ok(new_bits), Ok(number)) =
        (u32::try_from(new_bits.integer()?), u128::try_from(number.integer()?))
    else {
        return Err(Fault::unknown("cidrsubnet is given a negative number"));
    };
    let length = u32::from(network.prefix_len()).saturating_add(new_bits);
    let host_bits = u32::from(network.max_prefix_len()).checked_sub(length);
    let Some(host_bits) = host_bits.filter(|_| number.unbounded_shr(new_bits) == 0) else {
        return Err(Fault::invalid("the range has no room for what cidrsubnet asks"));
    };
    let offset = number.unbounded_shl(host_bits);
    Ok(match network.trunc() {
        IpNet::V4(network) => {
            format!("{}/{length}", Ipv4Addr::from(network.addr().to_bits() | offset as u32))
        }
        IpNet::V6(network) => {
            format!("{}/{length}", Ipv6Addr::from(network.addr().to_bits() | offset))
        }
    }
    .into())
}

/// The regular expressions of one evaluation, each compiled once.
#[derive(Default)]
pub struct Patterns(HashMap<String, Option<Regex>>);

impl Patterns {
    /// Any more distinct patterns are unknown: compiling is far dearer than any other step.
    const MOST: usize = 10_000;

    fn compiled(&mut self, pattern: &str) -> Outcome<&Regex> {
        let unknown = || Fault::unknown("a regular expression is not one that is evaluated");
        if self.0.len() >= Self::MOST && !self.0.contains_key(pattern) {
            return Err(unknown());
        }
        let compile = || {
            let regex = RegexBuilder::new(pattern).size_limit(1 << 20).build().ok();
            regex.filter(|_| means_the_same_in_go(pattern))
        };
        self.0.entry(pattern.to_owned()).or_insert_with(compile).as_ref().ok_or_else(unknown)
    }

    pub fn regexall(&mut self, pattern: &Value, text: &Value) -> Outcome {
        let (regex, text) = (self.compiled(&pattern.text()?)?, ascii(text)?);
        let names: Vec<_> = regex.capture_names().flatten().collect();
        let groups = regex.captures_len() - 1;
        if !names.is_empty() && names.len() != groups {
            return Err(Fault::invalid("a regular expression mixes named and unnamed groups"));
        }
        let (matches, matched_bytes) = measure(regex, &text)?;
        if matches.saturating_mul(groups + 1) > limits::VALUE_ELEMENTS {
            return Err(Fault::too_large());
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

    pub fn replace(&mut self, text: &Value, old: &Value, new: &Value) -> Outcome {
        let (old, new) = (old.text()?, new.text()?);
        let Some(pattern) = old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
            let text = text.text()?;
            check_text_length(text.matches(&*old).count().saturating_mul(new.len()))?;
            return Ok(text.replace(&*old, &new).into());
        };
        let (regex, text) = (self.compiled(pattern)?, ascii(text)?);
        let literal = measure(regex, &text)?.0.saturating_mul(new.len());
        check_text_length(
            literal.saturating_add(new.matches('$').count().saturating_mul(text.len())),
        )?;
        let expand = |captures: &Captures| {
            let mut expanded = String::new();
            captures.expand(&new, &mut expanded);
            expanded
        };
        Ok(regex.replace_all(&text, expand).as_ref().into())
    }
}

/// How many matches there are, and their length together.
fn measure(regex: &Regex, text: &str) -> Outcome<(usize, usize)> {
    regex.find_iter(text).try_fold((0_usize, 0), |(matches, bytes), found| {
        if matches.saturating_mul(text.len()) > limits::REGEX_SEARCH_BYTES {
            return Err(Fault::unknown("a regular expression matches too often in a long text"));
        }
        Ok((matches + 1, bytes + found.len()))
    })
}

/// Rust gives a meaning to set operations, nested classes and `\<`, all of which Go takes literally.
fn means_the_same_in_go(pattern: &str) -> bool {
    let (mut in_class, mut rest) = (false, pattern);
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
