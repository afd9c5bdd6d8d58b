//! Lets many evaluations share what `yamldecode` and its kin make of one text.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::hcl::limits;
use crate::hcl::value::{EvalResult, Value};

/// The results by function and text. Together they are no larger than one value may be.
#[derive(Default)]
pub(crate) struct DecodedTexts(Mutex<Results>);

#[derive(Default)]
struct Results {
    values: HashMap<(Arc<str>, Arc<str>), Value>,
    weight: usize,
}

impl DecodedTexts {
    pub(super) fn get_or_decode(
        &self,
        function: &Arc<str>,
        text: &Value,
        decode: impl FnOnce() -> EvalResult,
    ) -> EvalResult {
        let results = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (function.clone(), text.text()?);
        if let Some(value) = results().values.get(&key) {
            return Ok(value.clone());
        }
        let value = decode()?;
        let mut results = results();
        let weight = results.weight + text.weight() + value.weight();
        if weight <= limits::VALUE_ELEMENTS {
            results.weight = weight;
            results.values.insert(key, value.clone());
        }
        Ok(value)
    }
}
