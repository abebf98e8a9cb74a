//! CEL as Kubernetes has it, for the built-in plugins.
//!
//! ```
//! use weft_cel::{Expression, Value, Variables};
//!
//! let expression = Expression::compile("self.replicas * 2", &["self"]).unwrap();
//! let variables = Variables::default().with("self", Value::from_json(&serde_json::json!({"replicas": 3})));
//! assert_eq!(expression.evaluate(&variables).and_then(|value| value.to_json()), Ok(6.into()));
//! ```
//!
//! The `cel` crate parses. Evaluation is done here, because a verdict that stands in for the API server's needs what
//! that crate's evaluator lacks: values that are unknown, the server's wording and choice of errors, maps with a
//! fixed order, and lists that compare as sets.

mod compile;
mod evaluate;
mod expression;
mod failure;
mod json;
mod library;
mod loops;
mod map;
mod operators;
#[cfg(test)]
mod tests;
mod tree;
mod value;

pub use expression::{Expression, Variables};
pub use failure::{CompileError, Failure, Missing, Mistake};
pub use library::quantity::Quantity;
pub use map::Map;
pub use value::{List, Value};
