//! Turns what the user names into objects.

pub mod package;
