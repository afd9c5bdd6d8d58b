//! Turns what is declared and what is live into findings.

pub mod attributes;
