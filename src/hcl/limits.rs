//! The limits of the language. `docs/code.md` lists them.

/// The names, values, brackets and operators in one file, or in one text that is decoded. Parsing
/// takes a few hundred bytes for each, so the length of a text alone does not bound its memory.
pub(super) const TEXT_ELEMENTS: usize = 1_000_000;
/// Brackets, blocks and templates within one another. hcl-edit has the same limit built in.
pub(super) const NESTING: usize = 64;
/// Brackets within one another that each follow two or more operators. Each such bracket doubles
/// the parser's work on bad input.
pub(super) const CHAINED_NESTING: usize = 6;
/// Expressions under evaluation at once, as in a chain of names that each read the last.
pub(super) const EVALUATION_DEPTH: usize = 4_000;
pub(super) const VALUE_DEPTH: u8 = 128;
/// The elements of one value, at any depth.
pub(super) const VALUE_ELEMENTS: usize = 2_000_000;
/// In a value, this much text counts as one element.
pub(super) const TEXT_BYTES_PER_ELEMENT: usize = 16;
/// The matches of a regular expression times the length of the text, since the search for each
/// match may read all of it.
pub(super) const REGEX_SEARCH_BYTES: usize = 1 << 30;

/// This leaves room for `EVALUATION_DEPTH` in a debug build. Untouched pages take no memory.
const STACK_BYTES: usize = 128 << 20;
/// A new stack has this much more, so that a call from within it needs no further one.
const SPARE_STACK_BYTES: usize = 8 << 20;

/// Runs parsing or evaluation on a stack that the limits are known to fit, whatever thread the
/// caller is on.
pub(crate) fn on_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES, STACK_BYTES + SPARE_STACK_BYTES, work)
}
