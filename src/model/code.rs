//! What Terraform code sets on a resource, once evaluated.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A place in the code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub(crate) struct CodeLocation {
    #[schema(value_type = String)]
    pub file: Arc<str>,
    pub line: u32,
}

impl fmt::Display for CodeLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// An instance's address without its keys, which all the instances of one block share.
pub(crate) fn block_address(address: &str) -> Cow<'_, str> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\[([0-9]+|"([^"\\]|\\.)*")\]"#).expect("the pattern is a constant")
    });
    KEY.replace_all(address, "")
}

/// The arguments and nested blocks that a block sets, by name. What is null or left out is absent.
pub(crate) type Body = BTreeMap<String, Argument>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Argument {
    pub written: Written,
    pub at: CodeLocation,
    pub sensitive: bool,
    /// A module whose version is not certain chose the value, and not its caller.
    pub provisional: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Written {
    /// A wholly known value, not yet converted to the type that the provider gives the argument.
    Value(serde_json::Value),
    /// Nested blocks of one name, static and dynamic together. Never empty.
    Blocks(Vec<Body>),
    /// Set to something that could not be evaluated, and why.
    Unknown(Arc<str>),
}
