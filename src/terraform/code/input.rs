//! What a variable makes of the text that it is given, and of a Terragrunt input.

use super::module::Variable;
use crate::hcl::{self, Data, Expr, Type, Value};

/// Text from a command line or the environment is parsed only if the variable's type needs that.
pub(super) fn from_text(text: &Value, variable: &Variable) -> Expr {
    let unknown = |reason| Expr::Literal(Value::unknown(reason).marked(text.all_marks()));
    let written = match text.text() {
        Ok(written) => written,
        Err(_) => return unknown(text.why_unknown().unwrap_or_else(|| "it is not text".into())),
    };
    if takes_text(variable) {
        return Expr::Literal(Value::from(&*written).marked(text.marks));
    }
    match hcl::parse_expression(&written) {
        Ok(Expr::Literal(value)) => Expr::Literal(value.marked(text.marks)),
        Ok(expr) if !text.marks.sensitive => expr,
        _ => unknown("a variable's value does not parse".into()),
    }
}

/// Terragrunt passes an input in the environment: a string as it is, and anything else as JSON.
/// Where Terraform parses that JSON again, the input is used as it is, so that what is unknown or
/// sensitive in one part of it stays in that part.
pub(super) fn from_input(input: &Value, variable: &Variable) -> Expr {
    let value = match &input.data {
        _ if variable.is_assumed => input.clone(),
        Data::Unknown(_) | Data::Null => input.clone(),
        Data::Text(_) => return from_text(input, variable),
        _ if takes_text(variable) => {
            let text = hcl::json_text(input).ok().filter(|text| !may_be_template(text));
            let unknown = || Value::unknown(input.why_unknown().unwrap_or_else(|| TEMPLATE.into()));
            text.map_or_else(unknown, Value::from).marked(input.all_marks())
        }
        _ => as_parsed(input),
    };
    Expr::Literal(value)
}

const TEMPLATE: &str = "an input holds what Terraform may take for a template";

fn takes_text(variable: &Variable) -> bool {
    variable.kind.as_ref().is_none_or(Type::is_primitive)
}

/// Whether such text is escaped on the way depends on the version of Terragrunt.
fn may_be_template(text: &str) -> bool {
    text.contains("${") || text.contains("%{")
}

fn as_parsed(value: &Value) -> Value {
    let is_template = match &value.data {
        Data::Text(text) => text.contains("$${") || text.contains("%{"),
        Data::Mapping(_, entries) => entries.keys().any(|key| may_be_template(key)),
        _ => false,
    };
    match value.map_elements(|element| Ok(as_parsed(element))) {
        Ok(parsed) if !is_template => parsed,
        _ => Value::unknown(TEMPLATE).marked(value.all_marks()),
    }
}
