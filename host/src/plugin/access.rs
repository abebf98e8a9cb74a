//! What a plugin may read and write, and the one gate that checks it.

pub mod apis;
pub mod gate;
pub mod grants;
pub mod keep;
mod merge;
pub mod reads;
pub mod write_pattern;
