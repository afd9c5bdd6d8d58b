//! Whether two values that are not equal still mean the same.

use crate::catalog::{Attribute, Form, Spelling};
use crate::model::Value;

/// How far apart two values are, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// The declared value says less than the live one, and nothing against it.
    Same,
    /// They behave alike, or GKE filled in what nobody chose.
    Harmless,
    Different,
}

use Likeness::{Different, Harmless, Same};

pub fn likeness(node: &Attribute, declared: &Value, live: &Value) -> Likeness {
    match node.form {
        _ if declared == live => Same,
        Form::Text(spelling) => match (declared.as_text(), live.as_text()) {
            (declared, live) if spelling.matches(declared, live) => Same,
            (declared, live)
                if node.synonyms.contains(&declared) && node.synonyms.contains(&live) =>
            {
                Harmless
            }
            _ => Different,
        },
        Form::Record | Form::Block => record(node, declared, live),
        Form::Set(_) | Form::Records => {
            let pairing = pair_up(node, declared.members(), live.members());
            if pairing.lost.is_empty() && pairing.gained.is_empty() {
                pairing.worst
            } else {
                Different
            }
        }
        _ => Different,
    }
}

/// Only the fields that the declared record has are compared.
fn record(node: &Attribute, declared: &Value, live: &Value) -> Likeness {
    let compared = if declared.is_zero() { live.fields() } else { declared.fields() };
    let fields = compared.iter().filter_map(|(name, _)| node.child(name));
    let apart = fields.map(|field| match (declared.field(field.name), live.field(field.name)) {
        (Value::Zero, live) if field.computed && !live.is_zero() => Harmless,
        (declared, live) => likeness(field, declared, live),
    });
    apart.max().unwrap_or(Same)
}

/// Two sets, with the members that stand for one another taken out.
pub struct Pairing<'a> {
    pub lost: Vec<&'a Value>,
    pub gained: Vec<&'a Value>,
    /// The furthest apart that any pair is.
    pub worst: Likeness,
}

pub fn pair_up<'a>(node: &Attribute, declared: &'a [Value], live: &'a [Value]) -> Pairing<'a> {
    let beyond = |ours: &'a [Value], theirs: &[Value]| -> Vec<&'a Value> {
        ours.iter().filter(|member| theirs.binary_search(member).is_err()).collect()
    };
    let mut pairing =
        Pairing { lost: beyond(declared, live), gained: beyond(live, declared), worst: Same };
    if matches!(node.form, Form::Set(spelling) if spelling != Spelling::Link) {
        return pairing;
    }
    let member_likeness = |declared: &Value, live: &Value| match node.form {
        Form::Set(spelling) if spelling.matches(declared.as_text(), live.as_text()) => Same,
        Form::Set(_) => Different,
        _ => record(node, declared, live),
    };
    for wanted in [Same, Harmless] {
        pairing.lost.retain(|declared| {
            let Some(at) =
                pairing.gained.iter().position(|live| member_likeness(declared, live) == wanted)
            else {
                return true;
            };
            pairing.gained.remove(at);
            pairing.worst = wanted;
            false
        });
    }
    pairing
}

/// Whether records agree once some of their fields are set aside.
pub fn agree_apart_from(
    node: &Attribute,
    declared: &Value,
    live: &Value,
    is_aside: impl Fn(&str) -> bool,
) -> bool {
    let trim = |record: &Value| without_fields(record, &is_aside);
    match node.form {
        Form::Record if !declared.is_zero() => likeness(node, &trim(declared), live) != Different,
        Form::Records => {
            let trimmed =
                |records: &Value| Value::set(records.members().iter().map(trim).collect());
            likeness(node, &trimmed(declared), &trimmed(live)) != Different
        }
        _ => false,
    }
}

pub fn without_fields(record: &Value, is_aside: impl Fn(&str) -> bool) -> Value {
    Value::Record(record.fields().iter().filter(|(name, _)| !is_aside(name)).cloned().collect())
}
