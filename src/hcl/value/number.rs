//! Numbers. HCL computes with 512 bits, so whatever 64 bits might round differently is unknown.

use super::{Data, EvalError, EvalResult, Value};

/// Every decimal of up to this many digits survives the trip through an `f64`.
const EXACT_DIGITS: usize = 15;
const LARGEST: f64 = 1e15;
const IMPRECISE: &str = "a number needs more precision than is kept here";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Value {
    pub(crate) fn from_number(number: f64) -> Self {
        let exact = number.abs() < LARGEST
            && (number.fract() == 0.0 || digits(&number.to_string()) <= EXACT_DIGITS);
        if exact { Data::Number(number).into() } else { Self::imprecise() }
    }

    /// The unknown that stands for a number that an `f64` cannot hold exactly.
    pub(crate) fn imprecise() -> Self {
        Self::unknown(IMPRECISE)
    }

    pub(crate) fn parse_number(text: &str) -> EvalResult {
        let unsigned = text.trim_start_matches(['+', '-']);
        let binary_exponent =
            unsigned.starts_with(|c: char| c.is_ascii_digit()) && text.contains(['p', 'P']);
        if binary_exponent || unsigned.eq_ignore_ascii_case("inf") {
            return Err(EvalError::unknown(IMPRECISE));
        }
        match text.parse::<f64>() {
            Ok(number) if unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') => {
                let digits = digits(text);
                let exact = digits <= EXACT_DIGITS && (number.is_normal() || digits == 0);
                if exact {
                    Ok(Self::from_number(number))
                } else {
                    Err(EvalError::unknown(IMPRECISE))
                }
            }
            _ => Err(EvalError::invalid("a number is required")),
        }
    }

    pub(crate) fn number(&self) -> EvalResult<f64> {
        match &self.data {
            Data::Number(number) => Ok(*number),
            Data::Text(text) => Self::parse_number(text)?.number(),
            _ => Err(self.mismatch("a number")),
        }
    }

    pub(crate) fn integer(&self) -> EvalResult<i64> {
        let number = self.number()?;
        if number.fract() == 0.0 {
            Ok(number as i64)
        } else {
            Err(EvalError::invalid("a whole number is required"))
        }
    }

    pub(crate) fn natural(&self) -> EvalResult<usize> {
        usize::try_from(self.integer()?)
            .map_err(|_| EvalError::invalid("the number may not be negative"))
    }
}

/// Halves, quarters and so on are exact in binary; tenths and thirds are not.
pub(crate) fn is_exact_in_binary(number: f64) -> bool {
    number.fract() == 0.0 || (number.abs() < 1e9 && (number * 1024.0).fract() == 0.0)
}

/// Counts the significant digits.
fn digits(decimal: &str) -> usize {
    let mantissa = decimal.split(['e', 'E']).next().unwrap_or_default();
    mantissa.trim_matches(['+', '-', '0', '.']).bytes().filter(u8::is_ascii_digit).count()
}

impl Arithmetic {
    pub(crate) fn apply(self, left: f64, right: f64) -> EvalResult {
        let result = match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Remainder => left % right,
        };
        let exact = is_exact_in_binary;
        let reversible = self != Self::Divide || result.mul_add(right, -left) == 0.0;
        if exact(left) && exact(right) && exact(result) && reversible {
            Ok(Value::from_number(result))
        } else {
            Err(EvalError::unknown(IMPRECISE))
        }
    }
}
