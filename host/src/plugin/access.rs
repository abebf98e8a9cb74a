//! What a plugin may read and write, and the one gate that checks it.

pub mod gate;
pub mod grants;
pub mod keep;
pub mod reads;
pub mod write_pattern;
