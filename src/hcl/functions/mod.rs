//! The functions that depend on nothing but their arguments.
//!
//! `try`, `can`, `convert`, `sensitive` and the functions on files and templates are part of the
//! evaluator. Any other function is the host's.

mod charsets;
mod collections;
mod crypto;
mod decode;
mod digests;
mod encode;
mod format;
mod function;
mod json;
mod network;
mod numbers;
mod paths;
mod regexes;
mod sensitivity;
mod sets;
mod strings;
mod table;
mod time;
mod yaml;

pub(super) use self::digests::{Encoding, encoding};
pub(crate) use self::function::Function;
pub(crate) use self::json::json_text;
pub(crate) use self::paths::clean_path;
pub(super) use self::regexes::RegexCache;
