//! Whether two values that are not equal still mean the same.

use crate::catalog::{Attribute, Form, Spelling};
use crate::model::Value;

/// How far apart two values are, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likeness {
    /// The declared value says less than the live one, and nothing against it.
    Same,
    /// They behave alike, or GKE filled in what nobody chose.
    Harmless,
    Different,
}

use Likeness::{Different, Harmless, Same};

pub(super) fn likeness(attribute: &Attribute, declared: &Value, live: &Value) -> Likeness {
    let is_synonym = |value: &Value| attribute.is_synonym(value);
    match attribute.form {
        _ if declared == live => Same,
        Form::Text(spelling) if spelling.matches(declared.as_text(), live.as_text()) => Same,
        Form::Text(_) | Form::Number if is_synonym(declared) && is_synonym(live) => Harmless,
        Form::Record | Form::Block => record_likeness(attribute, declared, live),
        Form::Set(_) | Form::Records => {
            let pairing = pair_up(attribute, declared.members(), live.members());
            let is_paired = pairing.lost.is_empty() && pairing.gained.is_empty();
            if is_paired { pairing.worst } else { Different }
        }
        _ => Different,
    }
}

/// Compares only the fields that the declared record has.
fn record_likeness(attribute: &Attribute, declared: &Value, live: &Value) -> Likeness {
    let compared = if declared.is_zero() { live.fields() } else { declared.fields() };
    let fields = compared.iter().filter_map(|(name, _)| attribute.child(name));
    let apart = fields.map(|field| match (declared.field(field.name), live.field(field.name)) {
        (Value::Zero, live) if field.computed && !live.is_zero() => Harmless,
        (declared, live) => likeness(field, declared, live),
    });
    apart.max().unwrap_or(Same)
}

/// Two sets, with the members that stand for one another taken out.
pub(super) struct Pairing<'a> {
    pub lost: Vec<&'a Value>,
    pub gained: Vec<&'a Value>,
    /// The furthest apart that any pair is.
    pub worst: Likeness,
}

pub(super) fn pair_up<'a>(
    attribute: &Attribute,
    declared: &'a [Value],
    live: &'a [Value],
) -> Pairing<'a> {
    let beyond = |ours: &'a [Value], theirs: &[Value]| -> Vec<&'a Value> {
        ours.iter().filter(|member| theirs.binary_search(member).is_err()).collect()
    };
    let mut pairing =
        Pairing { lost: beyond(declared, live), gained: beyond(live, declared), worst: Same };
    // Among texts, only links can be unequal and still name one thing.
    if matches!(attribute.form, Form::Set(spelling) if spelling != Spelling::Link) {
        return pairing;
    }
    let member_likeness = |declared: &Value, live: &Value| match attribute.form {
        Form::Set(spelling) if spelling.matches(declared.as_text(), live.as_text()) => Same,
        Form::Set(_) => Different,
        _ => record_likeness(attribute, declared, live),
    };
    for wanted in [Same, Harmless] {
        pairing.lost.retain(|declared| {
            let mut gained = pairing.gained.iter();
            let partner = gained.position(|live| member_likeness(declared, live) == wanted);
            if let Some(position) = partner {
                pairing.gained.remove(position);
                pairing.worst = wanted;
            }
            partner.is_none()
        });
    }
    pairing
}

/// Whether records agree once some of their fields are set aside.
pub(crate) fn agree_apart_from(
    attribute: &Attribute,
    declared: &Value,
    live: &Value,
    is_aside: impl Fn(&str) -> bool,
) -> bool {
    let trim = |record: &Value| {
        Value::Record(record.fields().iter().filter(|(name, _)| !is_aside(name)).cloned().collect())
    };
    let trim_all = |records: &Value| Value::set(records.members().iter().map(trim).collect());
    match attribute.form {
        Form::Record if !declared.is_zero() => {
            likeness(attribute, &trim(declared), live) != Different
        }
        Form::Records => likeness(attribute, &trim_all(declared), &trim_all(live)) != Different,
        _ => false,
    }
}
