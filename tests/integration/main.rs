//! Tests through the real interfaces. One binary, so that the crate is linked once.

#![allow(
    clippy::disallowed_methods,
    reason = "tests find the programs that they drive through the environment"
)]

mod backends;
mod catalog;
mod cli;
mod code;
mod deploy;
mod drift;
mod google;
mod layers;
mod oncall;
mod sample;
mod scanning;
mod support;
mod web;
