//! Function calls.

use std::sync::Arc;

use super::{Evaluator, Frame};
use crate::terraform::code::syntax::{Call, Expr};
use crate::terraform::code::value::{Data, Fault, Handle, Marks, Outcome, Value};

/// From this cost on, an operation's result is kept for when it is asked of the same operands again.
const WORTH_KEEPING: usize = 256;

/// Tells values apart without looking into them. Two values that are equal may still differ in identity.
#[derive(PartialEq, Eq, Hash)]
pub enum Identity {
    Shared(usize, Marks),
    Spelt(String, Marks),
    Lazy(Handle, Marks),
}

impl Identity {
    fn of(value: &Value) -> Self {
        match &value.data {
            Data::Null | Data::Unknown(_) if !std::ptr::eq(value, value.typical()) => {
                Self::Shared(std::ptr::from_ref(value.typical()).addr(), value.marks)
            }
            Data::Sequence(_, items) => Self::Shared(Arc::as_ptr(items).addr(), value.marks),
            Data::Mapping(_, entries) => Self::Shared(Arc::as_ptr(entries).addr(), value.marks),
            Data::Text(text) if text.len() > WORTH_KEEPING => {
                Self::Shared(text.as_ptr().addr(), value.marks)
            }
            Data::Lazy(handle) => Self::Lazy(*handle, value.marks),
            _ => Self::Spelt(value.fingerprint(), value.marks),
        }
    }
}

impl<'a> Evaluator<'a> {
    /// Applies the operation that is written at `site` to the operands, at a cost of so many steps.
    pub(super) fn operate<Site>(
        &mut self,
        site: &'a Site,
        operands: Vec<Value>,
        cost: usize,
        operation: impl FnOnce(&mut Self, &[Value]) -> Outcome,
    ) -> Outcome {
        if cost < WORTH_KEEPING {
            self.spend(cost)?;
            return operation(self, &operands);
        }
        let key = (std::ptr::from_ref(site).addr(), operands.iter().map(Identity::of).collect());
        if let Some((_, result)) = self.results.get(&key) {
            return result.clone();
        }
        self.spend(cost)?;
        let result = operation(self, &operands);
        self.results.insert(key, (operands, result.clone()));
        result
    }

    pub(super) fn call(&mut self, call: &'a Call, frame: &mut Frame<'a>) -> Outcome {
        match (&*call.name, call.arguments.as_slice(), &call.function) {
            ("try", attempts, _) if !call.spread => self.first_that_works(attempts, frame),
            ("can", [attempt], _) if !call.spread => Ok(self
                .attempt(attempt, frame)?
                .map_or(false.into(), |value| Value::from(true).marked(value.marks))),
            ("file", [_], _) | ("fileset", [_, _], _) if !call.spread => {
                let arguments = self.evaluate_all(&call.arguments, frame)?;
                let found = self.look_on_disk(
                    arguments[0].text()?,
                    arguments.get(1).map(Value::text).transpose()?,
                )?;
                Ok(arguments.iter().fold(found, |found, argument| found.marked(argument.marks)))
            }
            ("sensitive", [value], _) if !call.spread => Ok(self
                .evaluate(value, frame)?
                .marked(Marks { sensitive: true, ..Marks::default() })),
            (name, _, None) => {
                Err(Fault::unknown(format!("it calls {name}(), which is not evaluated")))
            }
            (_, _, Some(function)) => {
                let arguments = self.arguments_of(call, frame)?;
                if matches!(&*call.name, "coalescelist" | "contains")
                    && arguments.iter().any(Value::is_null)
                {
                    self.doubt.get_or_insert_with(|| {
                        "whether a null is accepted depends on its type".into()
                    });
                }
                let cost = function.cost(&arguments);
                self.operate(call, arguments, cost, |this, arguments| {
                    let result = function.call(arguments, &mut this.patterns)?;
                    this.spend(function.cost_of_result(&result))?;
                    Ok(result)
                })
            }
        }
    }

    fn arguments_of(&mut self, call: &'a Call, frame: &mut Frame<'a>) -> Outcome<Vec<Value>> {
        let mut arguments = self.evaluate_all(&call.arguments, frame)?;
        if let Some(last) = arguments.pop_if(|_| call.spread) {
            self.spend(last.width())?;
            arguments.extend(last.items()?.iter().map(|item| item.clone().marked(last.marks)));
        }
        arguments.into_iter().map(|argument| self.force(argument)).collect()
    }

    fn first_that_works(&mut self, attempts: &'a [Expr], frame: &mut Frame<'a>) -> Outcome {
        let mut marks = Marks::default();
        for attempt in attempts {
            if let Some(value) = self.attempt(attempt, frame)? {
                return Ok(value.marked(marks));
            }
            marks = Marks::FROM_DEFAULT;
        }
        Err(Fault::invalid("every argument of try fails"))
    }

    /// `None` if the expression certainly fails. If it met an unknown on the way, it may fail or not.
    fn attempt(&mut self, expr: &'a Expr, frame: &mut Frame<'a>) -> Outcome<Option<Value>> {
        match self.apart(|this| (this.evaluate(expr, frame), this.doubt.take())) {
            (Ok(value), None) => Ok(Some(value)),
            (Ok(_), Some(doubt)) => Err(Fault::Unknown(doubt)),
            (Err(Fault::Invalid(_)), _) => Ok(None),
            (Err(fault), _) => Err(fault),
        }
    }
}
