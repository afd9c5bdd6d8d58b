//! `format`, for the verbs that build names and addresses.

use std::sync::LazyLock;

use regex::Regex;

use super::strings::ascii;
use crate::terraform::code::value::{Data, Fault, Outcome, Value, check_text_length};

static VERB: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"^%([-0]?)([1-9][0-9]{0,3})?(?:\.([0-9]{1,2}))?(?:\[([1-9][0-9]{0,3})\])?([a-zA-Z])",
    )
    .expect("the pattern is valid")
});

fn not_evaluated() -> Fault {
    Fault::unknown("format is given a verb that is not evaluated")
}

pub fn format(mut template: &str, arguments: &[Value]) -> Outcome {
    let (mut out, mut next, mut used) = (String::new(), 0, 0);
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
            |group| verb.get(group).and_then(|digits| digits.as_str().parse::<usize>().ok());
        next = number(4).unwrap_or(next + 1);
        used = used.max(next);
        let argument = arguments
            .get(next - 1)
            .ok_or_else(|| Fault::invalid("format has too few arguments"))?;
        let text = render(&verb[5], number(3), argument)?;
        let padding = number(2).unwrap_or(0).saturating_sub(text.len());
        if number(2).is_some() && (!text.is_ascii() || text.starts_with('-')) {
            return Err(not_evaluated());
        }
        match &verb[1] {
            "-" => out.extend([text, " ".repeat(padding)]),
            "0" => out.extend(["0".repeat(padding), text]),
            _ => out.extend([" ".repeat(padding), text]),
        }
        check_text_length(out.len())?;
        template = &template[verb[0].len()..];
    }
    if used < arguments.len() {
        return Err(Fault::invalid("format has too many arguments"));
    }
    Ok((out + template).into())
}

fn render(verb: &str, precision: Option<usize>, argument: &Value) -> Outcome<String> {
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
