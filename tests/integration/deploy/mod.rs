//! What is under `deploy/`, against the programs that will read it.

mod chart;
mod kubernetes;
