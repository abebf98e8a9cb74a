//! Whose an object is, and whose each of its fields.

pub mod managed_fields;
pub mod marks;
