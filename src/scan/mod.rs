//! Scanning projects, and repeating that.

pub mod authors;
