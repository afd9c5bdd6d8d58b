//! The stated limits. `docs/code.md` lists them.

pub const FILE_BYTES: u64 = 16 << 20;
/// Brackets, blocks and templates within one another. The HCL parser has the same limit built in.
pub const NESTING: usize = 64;
/// Brackets within one another that each follow two or more operators. Each doubles the parser's work on bad input.
pub const CHAINED_NESTING: usize = 6;
pub const MODULE_DEPTH: usize = 32;
pub const MODULE_CALLS: usize = 50_000;
/// Instances of resources and modules together, beyond those that the state holds.
pub const INSTANCES: usize = 100_000;
/// Expressions under evaluation at once, as in a chain of locals that each read the last.
pub const EVALUATION_DEPTH: usize = 4_000;
pub const VALUE_DEPTH: u8 = 128;
/// The elements of one value, at any depth. Text counts as one element for every `TEXT_BYTES_PER_ELEMENT`.
pub const VALUE_ELEMENTS: usize = 2_000_000;
pub const TEXT_BYTES_PER_ELEMENT: usize = 16;
/// The matches of a regular expression times the length of the text, since the search for each may read all of it.
pub const REGEX_SEARCH_BYTES: usize = 1 << 30;
/// Expressions evaluated and elements built, for a state that is empty.
pub const STEPS: usize = 5_000_000;
pub const STEPS_PER_STATE_INSTANCE: usize = 5_000;

/// Room for `EVALUATION_DEPTH` in a debug build. Only the pages that are touched take memory.
const STACK_BYTES: usize = 128 << 20;

/// Runs recursive work on a stack that the limits are known to fit, whatever thread the caller is on.
pub fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> std::io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("code".into()).stack_size(STACK_BYTES);
        Ok(thread
            .spawn_scoped(scope, work)?
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
