//! Reports where GKE clusters, node pools and firewall rules differ from what Terraform declares.
//!
//! `ARCHITECTURE.md` maps the modules and the order in which they may import each other.

// The simulator is exported only to tests, so only their build can tell what is unreachable.
#![cfg_attr(feature = "test-support", warn(unreachable_pub))]

mod backend;
mod bounds;
mod catalog;
mod cli;
mod config;
mod diff;
mod firewall;
mod google;
mod hcl;
mod history;
mod hosts;
mod http;
mod lifecycle;
mod metrics;
mod model;
mod projection;
mod remedy;
mod repository;
mod resolve;
mod scan;
mod simulator;
mod terraform;
#[cfg(feature = "test-support")]
pub mod testing;
mod web;

pub use cli::main;
