//! Lays what a caller passes to the GKE module over what the module's own code declares.

use std::sync::Arc;

use serde_json::Value as Json;

use crate::catalog::{Attribute, Form};
use crate::model::code::{Argument, Body, Written};

/// Adds the arguments of `code` to those that are `passed`, which win where they are known. `rows`
/// are the catalog's for the two bodies.
///
/// If the module's code for a block that was passed is unknown, the block may lack arguments. The
/// reason is then returned.
pub(crate) fn overlay(passed: &mut Body, code: Body, rows: &[Attribute]) -> Option<Arc<str>> {
    let mut hidden = None;
    for (name, in_code) in code {
        let Some(argument) = passed.get_mut(&name) else {
            passed.insert(name, in_code);
            continue;
        };
        let row = rows.iter().find(|row| row.answers_to(&name));
        match row.filter(|row| row.is_block() || row.form == Form::Record) {
            Some(block) => hidden = overlay_block(argument, in_code, block).or(hidden),
            None => overlay_whole(argument, in_code),
        }
    }
    hidden
}

/// A block that occurs only once is merged argument by argument.
fn overlay_block(passed: &mut Argument, in_code: Argument, row: &Attribute) -> Option<Arc<str>> {
    if let Some(body) = assigned_block(passed) {
        passed.written = Written::Blocks(vec![body]);
    }
    let Written::Blocks(bodies) = &mut passed.written else {
        overlay_whole(passed, in_code);
        return None;
    };
    match in_code.written {
        Written::Blocks(own) => {
            overlay(bodies.first_mut()?, own.into_iter().next()?, &row.children)
        }
        Written::Unknown(reason) => Some(reason),
        Written::Value(_) => None,
    }
}

/// A value, or a repeated block, means something only as a whole.
fn overlay_whole(passed: &mut Argument, in_code: Argument) {
    match (&passed.written, &in_code.written) {
        // Both are unknown for the same cause, and the stand-in knows the caller's line.
        (Written::Unknown(_), Written::Unknown(_)) => {}
        // Blocks that the module makes of a list also have the defaults of its type.
        (Written::Unknown(_), _) | (Written::Value(_), Written::Blocks(_)) => {
            replace(passed, in_code);
        }
        // Empty text asks the module to choose, as it does a service account.
        (Written::Value(value), _) if value == "" => replace(passed, in_code),
        _ => {}
    }
}

fn replace(passed: &mut Argument, in_code: Argument) {
    let sensitive = passed.sensitive || in_code.sensitive;
    *passed = Argument { sensitive, ..in_code };
}

/// The block that an object stands for, if the argument is one.
fn assigned_block(argument: &Argument) -> Option<Body> {
    let Written::Value(Json::Object(members)) = &argument.written else { return None };
    let as_argument =
        |value: &Json| Argument { written: Written::Value(value.clone()), ..argument.clone() };
    Some(members.iter().map(|(name, value)| (name.clone(), as_argument(value))).collect())
}
