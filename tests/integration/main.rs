//! Tests through the real interfaces. One binary, so that the crate is linked once.
mod catalog;
mod deploy;

mod cli;
mod code;

mod sample;
mod support;
mod history;
mod web;
