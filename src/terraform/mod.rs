//! Terraform's side: state and code, read into declared resources.

pub mod code;
mod contents;
mod intent;
pub mod state;

pub use contents::Contents;
