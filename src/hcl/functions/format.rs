//! `format`, for the verbs that build names and addresses.

use std::sync::LazyLock;

use regex::Regex;

use super::strings::ascii;
use crate::hcl::value::{Data, EvalError, EvalResult, Value, check_text_length};

static VERB: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x) ^%
        (?<flag> [-0]? )
        (?<width> [1-9][0-9]{0,3} )?
        (?: \. (?<precision> [0-9]{1,2} ) )?
        (?: \[ (?<position> [1-9][0-9]{0,3} ) \] )?
        (?<letter> [a-zA-Z] )",
    )
    .expect("the pattern is valid")
});

fn not_evaluated() -> EvalError {
    EvalError::unknown("format is given a verb that is not evaluated")
}

pub(super) fn format(mut template: &str, arguments: &[Value]) -> EvalResult {
    let mut out = String::new();
    // Arguments are numbered from 1.
    let mut position = 0;
    let mut highest_used = 0;
    while let Some(start) = template.find('%') {
        out.push_str(&template[..start]);
        template = &template[start..];
        if let Some(rest) = template.strip_prefix("%%") {
            out.push('%');
            template = rest;
            continue;
        }
        let verb = VERB.captures(template).ok_or_else(not_evaluated)?;
        let number =
            |group| verb.name(group).and_then(|digits| digits.as_str().parse::<usize>().ok());
        position = number("position").unwrap_or(position + 1);
        highest_used = highest_used.max(position);
        let argument = arguments
            .get(position - 1)
            .ok_or_else(|| EvalError::invalid("format has too few arguments"))?;
        let text = render(&verb["letter"], number("precision"), argument)?;
        let padding = number("width").unwrap_or(0).saturating_sub(text.len());
        if number("width").is_some() && (!text.is_ascii() || text.starts_with('-')) {
            return Err(not_evaluated());
        }
        match &verb["flag"] {
            "-" => out.extend([text, " ".repeat(padding)]),
            "0" => out.extend(["0".repeat(padding), text]),
            _ => out.extend([" ".repeat(padding), text]),
        }
        check_text_length(out.len())?;
        template = &template[verb[0].len()..];
    }
    if highest_used < arguments.len() {
        return Err(EvalError::invalid("format has too many arguments"));
    }
    Ok((out + template).into())
}

fn render(verb: &str, precision: Option<usize>, argument: &Value) -> EvalResult<String> {
    Ok(match (verb, precision, &argument.data) {
        ("s", None, _) | ("v", None, Data::Text(_)) => argument.text()?.to_string(),
        ("s", Some(length @ 1..), _) => ascii(argument)?.chars().take(length).collect(),
        ("d", None, _) => argument.integer()?.to_string(),
        ("x", None, _) if argument.integer()? >= 0 => format!("{:x}", argument.integer()?),
        ("v", None, Data::Bool(flag)) => flag.to_string(),
        // Larger and smaller numbers get an exponent.
        ("v", None, Data::Number(number))
            if *number == 0.0 || (1e-3..1e5).contains(&number.abs()) =>
        {
            number.to_string()
        }
        _ => return Err(not_evaluated()),
    })
}
