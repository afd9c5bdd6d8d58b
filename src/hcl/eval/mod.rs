//! The lazy evaluator. It asks its [`Host`] for a name only when an expression reads it.
//!
//! `expression`, `calls`, `traversal` and `sensitivity` call each other, as expressions nest.

mod calls;
mod expression;
mod host;
mod runtime;
mod sensitivity;
mod traversal;
mod work;

pub use self::expression::evaluate;
pub use self::host::{Frame, Host, HostFunction};
pub use self::runtime::EvalRuntime;
pub use self::sensitivity::{mark_unknown, reads_sensitive};
pub use self::traversal::{convert, force};
pub use self::work::{cached, isolated, nested, once};
