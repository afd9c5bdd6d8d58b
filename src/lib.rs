//! Reports where GKE clusters, node pools and firewall rules differ from what Terraform declares.
//!
//! `ARCHITECTURE.md` maps the modules and the order in which they may import each other.

pub mod backend;
pub mod catalog;
pub mod cli;
pub mod config;
pub mod diff;
pub mod google;
pub mod hcl;
pub mod history;
pub mod http;
pub mod metrics;
pub mod model;
pub mod projection;
pub mod remedy;
pub mod resolve;
pub mod scan;
pub mod simulator;
pub mod terraform;
pub mod web;
