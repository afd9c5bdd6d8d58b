//! The vocabulary that every other module shares. Nothing here touches the outside world.

pub mod code;
pub mod text;
