//! Type constraints, such as `map(object({ port = optional(number, 80) }))`.

use super::syntax::{Expr, parse_expression};
use super::value::{Data, ObjectField, Type, Value};

/// Returns `None` if the expression is not a type.
pub(crate) fn parse_type(expr: &Expr) -> Option<Type> {
    match expr {
        // JSON has no other way to write a type than in quotes, and old code does so too.
        Expr::Literal(Value { data: Data::Text(text), .. }) => {
            unquoted(&parse_expression(text).ok()?)
        }
        _ => unquoted(expr),
    }
}

fn unquoted(expr: &Expr) -> Option<Type> {
    let (name, arguments) = match expr {
        Expr::Name(name) => (name, [].as_slice()),
        Expr::Call(call) => (&call.name, call.arguments.as_slice()),
        _ => return None,
    };
    Some(match (&**name, arguments) {
        ("any", []) => Type::Any,
        ("string", []) => Type::String,
        ("number", []) => Type::Number,
        ("bool", []) => Type::Bool,
        ("list", []) => Type::List(Type::Any.into()),
        ("map", []) => Type::Map(Type::Any.into()),
        ("list", [element]) => Type::List(unquoted(element)?.into()),
        ("set", [element]) => Type::Set(unquoted(element)?.into()),
        ("map", [element]) => Type::Map(unquoted(element)?.into()),
        ("tuple", [Expr::Tuple(elements)]) => {
            Type::Tuple(elements.iter().map(unquoted).collect::<Option<_>>()?)
        }
        ("object", [Expr::Object(fields)]) => {
            Type::Object(fields.iter().map(field).collect::<Option<_>>()?)
        }
        ("tuple", [Expr::Literal(empty)]) if empty.width() == 0 => Type::Tuple(Vec::new()),
        ("object", [Expr::Literal(empty)]) if empty.width() == 0 => Type::Object(Vec::new()),
        _ => return None,
    })
}

fn field((name, expr): &(Expr, Expr)) -> Option<ObjectField> {
    let name = name.literal()?.text().ok()?;
    let optional = match expr {
        Expr::Call(call) if &*call.name == "optional" => &call.arguments,
        _ => return Some(ObjectField { name, kind: unquoted(expr)?, default: None }),
    };
    let kind = unquoted(optional.first()?)?;
    let default = match optional.get(1) {
        None => kind.convert(&Value::null()).ok(),
        Some(default) => default
            .literal()
            .and_then(|default| kind.convert(default).and_then(Value::within_limits).ok()),
    };
    let default = default
        .unwrap_or_else(|| Value::unknown(format!("the default of `{name}` is not a plain value")));
    Some(ObjectField { name, kind, default: Some(default) })
}
