//! Terraform's side: backends, state and code, read into declared resources.

pub mod state;
pub mod code;
