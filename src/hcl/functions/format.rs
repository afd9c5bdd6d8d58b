//! `format` and `formatlist`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::json::json_text;
use super::strings::characters;
use crate::hcl::value::{
    Data, EvalError, EvalResult, Value, check_text_length, is_exact_in_binary,
};

static VERB: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x) ^%
        (?<flags> [-+0\#\x20]* )
        (?<width> [1-9][0-9]{0,3} )?
        (?: \. (?<precision> [0-9]{1,2} ) )?
        (?: \[ (?<position> [1-9][0-9]{0,3} ) \] )?
        (?<letter> [a-zA-Z] )",
    )
    .expect("the pattern is valid")
});

/// The digits after the point, where `%e` or `%f` names no precision.
const DEFAULT_PRECISION: usize = 6;

/// One verb of a template, such as `%-8.2f`.
struct Verb<'t> {
    flags: &'t str,
    width: usize,
    precision: Option<usize>,
    /// Which argument it takes, counted from 1.
    position: usize,
    letter: &'t str,
}

/// A template as its verbs, each with the literal text before it, and the text after the last.
struct Template<'t> {
    verbs: Vec<(String, Verb<'t>)>,
    end: String,
}

fn not_evaluated() -> EvalError {
    EvalError::unknown("format is given a verb or a number that is not evaluated")
}

pub(super) fn format(template: &str, arguments: &[Value]) -> EvalResult {
    Ok(Template::parse(template)?.render(&arguments.iter().collect::<Vec<_>>())?.into())
}

/// Each argument that is a list gives one item to each result.
pub(super) fn formatlist(text: &str, arguments: &[Value]) -> EvalResult {
    let template = Template::parse(text)?;
    let mut lengths = arguments.iter().filter(|it| it.is_sequence()).map(Value::width);
    let count = lengths.next().unwrap_or(1);
    if lengths.any(|length| length != count) {
        return Err(EvalError::invalid("formatlist is given lists of different lengths"));
    }
    // Each result takes the work of reading the whole template, however little it holds.
    let mut bytes = count.saturating_mul(text.len() + arguments.len());
    let results = (0..count).map(|row| {
        check_text_length(bytes)?;
        let items = arguments.iter().map(|it| it.items().map_or(it, |items| &items[row]));
        let result = template.render(&items.collect::<Vec<_>>())?;
        bytes += result.len();
        Ok(Value::from(result))
    });
    Ok(Value::list(results.collect::<EvalResult<Vec<_>>>()?))
}

impl<'t> Template<'t> {
    fn parse(mut text: &'t str) -> EvalResult<Self> {
        let mut verbs = Vec::new();
        let mut literal = String::new();
        let mut position = 0;
        while let Some(start) = text.find('%') {
            literal.push_str(&text[..start]);
            text = &text[start..];
            if let Some(rest) = text.strip_prefix("%%") {
                literal.push('%');
                text = rest;
                continue;
            }
            let parts = VERB.captures(text).ok_or_else(not_evaluated)?;
            let verb = Verb::new(&parts, position + 1);
            position = verb.position;
            verbs.push((std::mem::take(&mut literal), verb));
            text = &text[parts[0].len()..];
        }
        Ok(Self { verbs, end: literal + text })
    }

    fn render(&self, arguments: &[&Value]) -> EvalResult<String> {
        let highest = self.verbs.iter().map(|(_, verb)| verb.position).max().unwrap_or(0);
        if highest != arguments.len() {
            return Err(EvalError::invalid("format has too few or too many arguments"));
        }
        let mut out = String::new();
        for (literal, verb) in &self.verbs {
            out.push_str(literal);
            out.push_str(&verb.render(arguments[verb.position - 1])?);
            check_text_length(out.len())?;
        }
        Ok(out + &self.end)
    }
}

impl<'t> Verb<'t> {
    fn new(parts: &Captures<'t>, next_position: usize) -> Self {
        let text = |name| parts.name(name).map_or("", |part| part.as_str());
        let number = |name| text(name).parse::<usize>().ok();
        Self {
            flags: text("flags"),
            width: number("width").unwrap_or(0),
            precision: number("precision"),
            position: number("position").unwrap_or(next_position),
            letter: text("letter"),
        }
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn render(&self, argument: &Value) -> EvalResult<String> {
        match (self.letter, &argument.data) {
            ("v", Data::Text(text)) if !self.has('#') => self.padded(text),
            ("v", Data::Number(number)) if !self.has('#') => self.padded(&shortest(*number)),
            ("v", _) => self.padded(&json_text(argument)?),
            ("t", _) => Ok(argument.flag()?.to_string()),
            ("s", _) => self.padded(&self.shortened(argument)?),
            ("q", _) => self.padded(&json_text(&self.shortened(argument)?.into())?),
            ("b" | "d" | "o" | "x" | "X", _) => self.integer(argument.integer()?),
            ("e" | "E" | "f" | "g" | "G", _) => self.fraction(argument.number()?),
            _ => Err(EvalError::invalid("format is given a verb that does not exist")),
        }
    }

    fn shortened(&self, argument: &Value) -> EvalResult<String> {
        let text = argument.text()?;
        match self.precision {
            Some(length @ 1..) => Ok(characters(&text)?.take(length).collect()),
            _ => Ok(text.to_string()),
        }
    }

    fn padded(&self, text: &str) -> EvalResult<String> {
        if self.width == 0 {
            return Ok(text.into());
        }
        let missing = self.width.saturating_sub(characters(text)?.count());
        let padding = if self.has('0') { "0" } else { " " }.repeat(missing);
        Ok(if self.has('-') { format!("{text}{padding}") } else { padding + text })
    }

    fn integer(&self, number: i64) -> EvalResult<String> {
        let magnitude = number.unsigned_abs();
        let (radix, digits) = match self.letter {
            "b" => ("0b", format!("{magnitude:b}")),
            "o" => ("0", format!("{magnitude:o}")),
            "x" => ("0x", format!("{magnitude:x}")),
            "X" => ("0X", format!("{magnitude:X}")),
            _ => ("", magnitude.to_string()),
        };
        if self.precision == Some(0) && number == 0 {
            return Err(not_evaluated());
        }
        let digits = format!("{digits:0>0$}", self.precision.unwrap_or(0));
        let prefix = format!("{}{}", self.sign(number < 0), if self.has('#') { radix } else { "" });
        Ok(self.padded_number(&prefix, &digits, self.precision.is_none()))
    }

    fn fraction(&self, number: f64) -> EvalResult<String> {
        let magnitude = number.abs();
        let precision = self.precision.unwrap_or(DEFAULT_PRECISION);
        let digits = match self.letter {
            "f" => {
                let rounded = format!("{magnitude:.precision$}");
                with_precision(magnitude, &magnitude.to_string(), &rounded, precision)?
            }
            "e" | "E" => {
                let exact = format!("{magnitude:e}");
                let rounded = format!("{magnitude:.precision$e}");
                go_exponent(&with_precision(magnitude, &exact, &rounded, precision)?)
            }
            _ if self.precision.is_none() => shortest(magnitude),
            _ => return Err(not_evaluated()),
        };
        let digits = if matches!(self.letter, "E" | "G") { digits.to_uppercase() } else { digits };
        if self.has('-') && self.has('0') {
            return Err(not_evaluated());
        }
        Ok(self.padded_number(self.sign(number.is_sign_negative()), &digits, true))
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match is_negative {
            true => "-",
            false if self.has('+') => "+",
            false if self.has(' ') => " ",
            false => "",
        }
    }

    fn padded_number(&self, prefix: &str, digits: &str, takes_zeros: bool) -> String {
        let missing = self.width.saturating_sub(prefix.len() + digits.len());
        if self.has('-') {
            format!("{prefix}{digits}{}", " ".repeat(missing))
        } else if self.has('0') && takes_zeros {
            format!("{prefix}{}{digits}", "0".repeat(missing))
        } else {
            format!("{}{prefix}{digits}", " ".repeat(missing))
        }
    }
}

/// Picks between a number's `exact` digits, filled up with zeros, and its `rounded` ones. Either
/// may end in an exponent.
fn with_precision(number: f64, exact: &str, rounded: &str, precision: usize) -> EvalResult<String> {
    let (digits, exponent) = exact.split_at(exact.find('e').unwrap_or(exact.len()));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if fraction.len() < precision {
        return Ok(format!("{whole}.{fraction:0<precision$}{exponent}"));
    }
    // Which way a tie goes depends on the 512th bit of a number such as 2.675.
    if &fraction[precision..] == "5" && !is_exact_in_binary(number) {
        return Err(not_evaluated());
    }
    Ok(rounded.into())
}

/// The fewest digits that give the number, with an exponent if it is large or small.
fn shortest(number: f64) -> String {
    if number == 0.0 || (1e-4..1e6).contains(&number.abs()) {
        number.to_string()
    } else {
        go_exponent(&format!("{number:e}"))
    }
}

/// Go writes an exponent with its sign and at least two digits.
fn go_exponent(text: &str) -> String {
    let (digits, exponent) = text.split_once('e').unwrap_or((text, "0"));
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}
