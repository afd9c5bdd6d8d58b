//! Tests through the real interfaces. One binary, so that the crate is linked once.
mod catalog;
mod deploy;

mod cli;
mod code;

mod drift;
mod history;
mod backends;
mod google;
mod sample;
mod scanning;
mod support;
mod web;
