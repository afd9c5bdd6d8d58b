//! The lazy evaluator. It asks its [`Host`] for a name only when an expression reads it.
//!
//! `expression`, `calls`, `templates`, `traversal` and `sensitivity` call each other, as
//! expressions nest.

mod calls;
mod decoded;
mod expression;
mod files;
mod host;
mod runtime;
mod sensitivity;
mod templates;
mod traversal;
mod work;

pub(crate) use self::decoded::DecodedTexts;
pub(crate) use self::expression::evaluate;
pub(crate) use self::files::fileset;
pub(crate) use self::host::{FileKind, FileSystem, Frame, Host, HostFunction};
pub(crate) use self::runtime::EvalRuntime;
pub(crate) use self::sensitivity::{mark_unknown, reads_sensitive};
pub(crate) use self::traversal::{convert, force};
pub(crate) use self::work::{cached, isolated, nested, once};
