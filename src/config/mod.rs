//! Flags, file and environment, gathered into one checked value.

mod environment;

pub use environment::Environment;
