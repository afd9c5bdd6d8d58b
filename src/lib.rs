//! Reports where GKE clusters, node pools and firewall rules differ from what Terraform declares.
//!
//! `ARCHITECTURE.md` maps the modules and the order in which they may import each other.

pub mod config;
pub mod history;
pub mod model;
pub mod terraform;
pub mod web;
