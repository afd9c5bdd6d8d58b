//! Terraform's side: backends, state and code, read into declared resources.

pub mod backend;
pub mod code;
pub mod state;
