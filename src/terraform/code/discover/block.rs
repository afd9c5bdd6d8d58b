//! Turns a block of settings into their values.

use std::sync::Arc;

use crate::backend::settings_of;
use crate::hcl::{Block, Expr, ParsedBody, Value};
use crate::model::backend::{BackendSettings, Settings};

/// Returns the body as one expression: an object in which each nested block is another.
pub(in crate::terraform::code) fn as_object(body: &ParsedBody) -> Expr {
    let key = |name: &Arc<str>| Expr::Literal(Value::from(&**name));
    let attributes = body.attributes.iter().map(|it| (key(&it.name), it.expr.clone()));
    let blocks = body.blocks.iter().map(|it| (key(&it.kind), as_object(&it.body)));
    Expr::Object(attributes.chain(blocks).collect())
}

/// Returns the settings that are constants. Any other is unknown.
pub(super) fn constant_settings(body: &ParsedBody) -> Settings {
    settings_of(&constants(&as_object(body)))
}

fn constants(expr: &Expr) -> Value {
    let member = |(key, value): &(Expr, Expr)| Some((key.word()?.clone(), constants(value)));
    let value = match expr {
        Expr::Object(members) => {
            members.iter().map(member).collect::<Option<Vec<_>>>().map(Value::object)
        }
        _ => expr.literal().cloned(),
    };
    value.unwrap_or_else(|| Value::unknown("it is not a constant"))
}

pub(in crate::terraform::code) fn backend_of(block: &Block, settings: Settings) -> BackendSettings {
    BackendSettings { kind: block.labels.first().unwrap_or(&block.kind).to_string(), settings }
}
