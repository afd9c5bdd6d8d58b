//! Operators, conditionals, loops and templates.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Evaluator, Frame};
use crate::terraform::code::limits;
use crate::terraform::code::syntax::{BinaryOperator, Expr, For, Loop, Part};
use crate::terraform::code::value::{
    Arithmetic, Data, Fault, Marks, Outcome, Value, check_text_length, unify,
};

impl<'a> Evaluator<'a> {
    /// Never fails with `Fault::Unknown`: that becomes an unknown value, so that what is around it can stay known.
    pub(super) fn evaluate(&mut self, expr: &'a Expr, frame: &mut Frame<'a>) -> Outcome {
        let value = match self.nested(|this| this.compute(expr, frame)) {
            Err(Fault::Unknown(reason)) => Value::unknown(reason),
            outcome => outcome?.within_limits()?,
        };
        if let Data::Unknown(reason) = &value.data {
            self.doubt.get_or_insert_with(|| reason.clone());
        }
        Ok(value)
    }

    pub(super) fn evaluate_all(
        &mut self,
        exprs: &'a [Expr],
        frame: &mut Frame<'a>,
    ) -> Outcome<Vec<Value>> {
        exprs.iter().map(|expr| self.evaluate(expr, frame)).collect()
    }

    fn compute(&mut self, expr: &'a Expr, frame: &mut Frame<'a>) -> Outcome {
        match expr {
            Expr::Literal(value) => Ok(value.clone()),
            Expr::Name(name) => self.reference(name, &[], frame),
            Expr::Traversal(start, steps) => match &**start {
                Expr::Name(name) => self.reference(name, steps, frame),
                start => {
                    self.evaluate(start, frame).and_then(|start| self.traverse(start, steps, frame))
                }
            },
            Expr::Tuple(items) => self.evaluate_all(items, frame).map(Value::tuple),
            Expr::Object(entries) => self.object(entries, frame),
            Expr::Template(parts) => self.template(parts, frame),
            Expr::Conditional(parts) => self.conditional(parts, frame),
            Expr::Call(call) => self.call(call, frame),
            Expr::Not(operand) => self
                .evaluate(operand, frame)
                .and_then(|it| Ok(Value::from(!it.flag()?).marked(it.marks))),
            Expr::Binary(operator, operands) => self.binary(*operator, operands, frame),
            Expr::For(each) => self.for_expression(each, frame),
        }
    }

    fn object(&mut self, entries: &'a [(Expr, Expr)], frame: &mut Frame<'a>) -> Outcome {
        let (mut pairs, mut marks) = (Vec::with_capacity(entries.len()), Marks::default());
        for (key, value) in entries {
            let key = self.evaluate(key, frame)?;
            marks |= key.marks;
            pairs.push((key.text()?, self.evaluate(value, frame)?));
        }
        Ok(Value::object(pairs).marked(marks))
    }

    /// The other result has a say in the type, so it is evaluated too.
    fn conditional(&mut self, parts: &'a [Expr; 3], frame: &mut Frame<'a>) -> Outcome {
        let condition = self.evaluate(&parts[0], frame)?;
        let (chosen, other) =
            if condition.flag()? { (&parts[1], &parts[2]) } else { (&parts[2], &parts[1]) };
        let mut result = self.evaluate(chosen, frame)?;
        if !matches!(result.data, Data::Unknown(_) | Data::Lazy(_)) {
            // A template is a string even if it fails or is unknown.
            let is_template = matches!(other, Expr::Template(_));
            match if is_template {
                Ok("".into())
            } else {
                self.apart(|this| this.evaluate(other, frame))
            } {
                Ok(other) => {
                    let cost = result.weight() + other.weight();
                    let first =
                        |_: &mut Self, both: &[Value]| Ok(unify(both.to_vec())?.swap_remove(0));
                    result = self.operate(parts, vec![result, other], cost, first)?;
                }
                Err(refusal @ Fault::Refused(_)) => return Err(refusal),
                Err(_) => {}
            }
        }
        Ok(result.marked(condition.marks))
    }

    fn binary(
        &mut self,
        operator: BinaryOperator,
        operands: &'a [Expr; 2],
        frame: &mut Frame<'a>,
    ) -> Outcome {
        if matches!(operator, BinaryOperator::And | BinaryOperator::Or) {
            return self.logical(operator == BinaryOperator::Or, operands, frame);
        }
        let (left, right) =
            (self.evaluate(&operands[0], frame)?, self.evaluate(&operands[1], frame)?);
        self.spend(left.weight().min(right.weight()))?;
        let numbers = || Ok((left.number()?, right.number()?));
        let compute = |arithmetic: Arithmetic| {
            numbers().and_then(|(left, right)| arithmetic.apply(left, right))
        };
        let order = |holds: fn(&f64, &f64) -> bool| {
            numbers().map(|(left, right)| holds(&left, &right).into())
        };
        let result = match operator {
            BinaryOperator::Plus => compute(Arithmetic::Add),
            BinaryOperator::Minus => compute(Arithmetic::Subtract),
            BinaryOperator::Mul => compute(Arithmetic::Multiply),
            BinaryOperator::Div => compute(Arithmetic::Divide),
            BinaryOperator::Mod => compute(Arithmetic::Remainder),
            BinaryOperator::Less => order(f64::lt),
            BinaryOperator::LessEq => order(f64::le),
            BinaryOperator::Greater => order(f64::gt),
            BinaryOperator::GreaterEq => order(f64::ge),
            _ => {
                left.equals(&right).map(|equal| (equal == (operator == BinaryOperator::Eq)).into())
            }
        };
        Ok(result?.marked(left.all_marks() | right.all_marks()))
    }

    /// One operand that is `decisive` settles it, even if the other is unknown.
    fn logical(
        &mut self,
        decisive: bool,
        operands: &'a [Expr; 2],
        frame: &mut Frame<'a>,
    ) -> Outcome {
        let mut operand = |expr| match self.evaluate(expr, frame) {
            Err(refusal @ Fault::Refused(_)) => Err(refusal),
            Ok(value) if value.is_null() => {
                Ok(Err(Fault::unknown("only newer Terraform takes null for false")))
            }
            value => Ok(value.and_then(|value| Ok((value.flag()?, value.marks)))),
        };
        match (operand(&operands[0])?, operand(&operands[1])?) {
            (Ok((flag, marks)), other) | (other, Ok((flag, marks))) if flag == decisive => {
                if other.is_err() {
                    self.doubt.get_or_insert_with(|| {
                        "only newer Terraform skips an operand that fails".into()
                    });
                }
                Ok(Value::from(decisive).marked(marks))
            }
            (Err(unknown @ Fault::Unknown(_)), _) | (_, Err(unknown @ Fault::Unknown(_))) => {
                Err(unknown)
            }
            (left, right) => Ok(Value::from(!decisive).marked(left?.1 | right?.1)),
        }
    }

    /// Calls `body` for each element with the loop's variables bound, and returns the collection's marks.
    fn for_each_element(
        &mut self,
        each: &'a Loop,
        frame: &mut Frame<'a>,
        mut body: impl FnMut(&mut Self, &mut Frame<'a>) -> Outcome<()>,
    ) -> Outcome<Marks> {
        let collection =
            self.evaluate(&each.collection, frame).and_then(|collection| self.force(collection))?;
        self.spend(collection.width())?;
        let outer = frame.bindings.len();
        for (key, value) in collection.pairs()? {
            frame.bindings.extend(each.key.as_deref().map(|name| (name, key)));
            frame.bindings.push((&each.value, value));
            let outcome = body(self, frame);
            frame.bindings.truncate(outer);
            outcome?;
        }
        Ok(collection.marks)
    }

    fn for_expression(&mut self, it: &'a For, frame: &mut Frame<'a>) -> Outcome {
        let (mut items, mut groups) = (Vec::new(), BTreeMap::<Arc<str>, Vec<Value>>::new());
        let mut marks = Marks::default();
        let collection_marks = self.for_each_element(&it.each, frame, |this, frame| {
            if let Some(condition) = &it.condition {
                let condition = this.evaluate(condition, frame)?;
                marks |= condition.marks;
                if !condition.flag()? {
                    return Ok(());
                }
            }
            let mut into = &mut items;
            if let Some(key) = &it.key {
                let key = this.evaluate(key, frame)?;
                marks |= key.marks;
                into = groups.entry(key.text()?).or_default();
                if !it.grouped && !into.is_empty() {
                    return Err(Fault::invalid(
                        "two items of a `for` expression give the same key",
                    ));
                }
            }
            into.push(this.evaluate(&it.value, frame)?);
            Ok(())
        })?;
        let entry = |mut group: Vec<Value>| {
            if it.grouped { Value::tuple(group) } else { group.swap_remove(0) }
        };
        let result = match it.key {
            Some(_) => Value::object(groups.into_iter().map(|(key, group)| (key, entry(group)))),
            None => Value::tuple(items),
        };
        Ok(result.marked(collection_marks | marks))
    }

    fn template(&mut self, parts: &'a [Part], frame: &mut Frame<'a>) -> Outcome {
        let (mut text, mut marks) = (String::new(), Marks::default());
        self.render(parts, frame, &mut text, &mut marks)?;
        Ok(Value::from(text).marked(marks))
    }

    fn render(
        &mut self,
        parts: &'a [Part],
        frame: &mut Frame<'a>,
        text: &mut String,
        marks: &mut Marks,
    ) -> Outcome<()> {
        for part in parts {
            let part_marks = match part {
                Part::Insert(expr) => {
                    let value = self.evaluate(expr, frame)?;
                    let piece = value.text()?;
                    self.spend(piece.len() / limits::TEXT_BYTES_PER_ELEMENT)?;
                    check_text_length(text.len() + piece.len())?;
                    text.push_str(&piece);
                    value.marks
                }
                Part::If(condition, then, otherwise) => {
                    let condition = self.evaluate(condition, frame)?;
                    let branch = if condition.flag()? { then } else { otherwise };
                    self.nested(|this| this.render(branch, frame, text, marks))?;
                    condition.marks
                }
                Part::For(each, body) => self.for_each_element(each, frame, |this, frame| {
                    this.nested(|this| this.render(body, frame, text, marks))
                })?,
            };
            *marks |= part_marks;
        }
        Ok(())
    }
}
