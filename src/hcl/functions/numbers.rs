//! Functions on numbers.

use crate::hcl::value::{Arithmetic, Data, EvalError, EvalResult, Value, is_exact_in_binary};

/// Terraform's own limit on the result of `range`.
const LONGEST_RANGE: usize = 1024;

pub(super) fn mapped(number: &Value, change: fn(f64) -> f64) -> EvalResult {
    // Adding zero turns a negative zero into a plain one.
    Ok(Value::from_number(change(number.number()?) + 0.0))
}

pub(super) fn reduced(numbers: &[Value], pick: fn(f64, f64) -> f64) -> EvalResult {
    let first = numbers[0].number()?;
    let picked = numbers.iter().try_fold(first, |best, next| Ok(pick(best, next.number()?)))?;
    Ok(Value::from_number(picked))
}

pub(super) fn sum(list: &Value) -> EvalResult {
    let (first, rest) = list
        .items()?
        .split_first()
        .ok_or_else(|| EvalError::invalid("sum is given an empty list"))?;
    rest.iter().try_fold(Value::from_number(first.number()?), |total, next| {
        Arithmetic::Add.apply(total.number()?, next.number()?)
    })
}

pub(super) fn range(arguments: &[Value]) -> EvalResult {
    let numbers = arguments.iter().map(Value::number).collect::<EvalResult<Vec<_>>>()?;
    let (start, end) = if let [end] = numbers[..] { (0.0, end) } else { (numbers[0], numbers[1]) };
    let step = numbers.get(2).copied().unwrap_or(if end < start { -1.0 } else { 1.0 });
    if (end - start) * step < 0.0 {
        return Err(EvalError::invalid("the step of a range leads away from its end"));
    }
    let mut items = Vec::new();
    let mut next = start;
    while next != end && (next < end) == (start < end) {
        if items.len() == LONGEST_RANGE {
            return Err(EvalError::invalid("a range has more than 1024 numbers"));
        }
        items.push(Value::from_number(next));
        next = Arithmetic::Add.apply(next, step)?.number()?;
    }
    Ok(Value::list(items))
}

/// Terraform takes logarithms and powers with 64 bits, and their last digit differs by platform.
fn if_exact(number: f64) -> Value {
    if is_exact_in_binary(number) { Value::from_number(number + 0.0) } else { Value::imprecise() }
}

fn logarithm(number: &Value, base: &Value) -> EvalResult<f64> {
    Ok(number.number()?.ln() / base.number()?.ln())
}

pub(super) fn log(number: &Value, base: &Value) -> EvalResult {
    logarithm(number, base).map(if_exact)
}

/// A number that lies between the same two whole numbers as the logarithm.
pub(super) fn coarse_log(number: &Value, base: &Value) -> EvalResult {
    let exact = logarithm(number, base)?;
    let is_clearly_between = (exact - exact.round()).abs() > 1e-9;
    Ok(if_exact(if is_clearly_between { exact.floor() + 0.5 } else { exact }))
}

pub(super) fn pow(base: &Value, power: &Value) -> EvalResult {
    let base = base.number()?;
    let power = power.number()?;
    let result = base.powf(power);
    let has_underflow = result == 0.0 && base != 0.0;
    let is_simple = is_exact_in_binary(base) && (power.fract() == 0.0 || power == 0.5);
    Ok(if is_simple && !has_underflow { if_exact(result) } else { Value::imprecise() })
}

pub(super) fn parseint(text: &Value, base: &Value) -> EvalResult {
    let Data::Text(text) = &text.data else { return Err(text.mismatch("a string")) };
    let base = base.natural()?;
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let not_a_number = || EvalError::invalid("parseint is given no number in that base");
    if digits.is_empty() || !(2..=62).contains(&base) {
        return Err(not_a_number());
    }
    let mut magnitude = 0.0;
    for digit in digits.chars() {
        // Past base 36, the capital letters follow the small ones.
        let shift = if base > 36 && digit.is_ascii_uppercase() { 26 } else { 0 };
        let digit = digit.to_digit(36).map(|it| it as usize + shift).filter(|it| *it < base);
        magnitude = magnitude * base as f64 + digit.ok_or_else(not_a_number)? as f64;
    }
    Ok(Value::from_number(if text.starts_with('-') { 0.0 - magnitude } else { magnitude }))
}
