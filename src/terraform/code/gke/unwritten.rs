//! Takes out of a stand-in's body the flags for which the module may write no block.
//!
//! For many a feature that is off, the module leaves the whole block out. Declaring `false` there
//! would look like a change that awaits its apply. While the state has no such block it declares
//! the same by itself, and once it has one the flag counts again.

use crate::hcl::Value;
use crate::model::code::{Body, Written};

/// `recorded` gives the state's value for a name in the body, if the state has that name.
pub(crate) fn drop_unwritten_flags(body: &mut Body, recorded: &dyn Fn(&str) -> Option<Value>) {
    body.retain(|name, argument| {
        let Written::Blocks(blocks) = &mut argument.written else { return true };
        let [block] = &mut blocks[..] else { return true };
        let Some(held) = recorded(name) else { return true };
        match held.items().ok().and_then(|items| items.first()) {
            Some(held) => drop_unwritten_flags(block, &|name| held.entry(name).ok()?),
            None => {
                block.retain(|_, inner| inner.written != Written::Value(false.into()));
                drop_unwritten_flags(block, &|_| Some(Value::null()));
            }
        }
        !block.is_empty()
    });
}
