//! Regular expressions.

use super::Library;
use super::strings::limit;
use crate::failure::Outcome;
use crate::{Failure, Value};
use Value::String as Text;

pub const LIBRARY: Library = Library { signatures: "matches/2 .matches/2 .find/2 .findAll/2 .findAll/3", call };

fn call(name: &str, arguments: &[Value]) -> Option<Outcome> {
    let (text, pattern, most) = match arguments {
        [Text(text), Text(pattern)] => (text, pattern, usize::MAX),
        [Text(text), Text(pattern), Value::Int(most)] => (text, pattern, limit(*most)),
        _ => return None,
    };
    let regex =
        regex_lite::Regex::new(pattern).map_err(|error| Failure::Error(format!("error parsing regexp: {error}")));
    Some(regex.map(|regex| match name {
        ".find" => regex.find(text).map_or("", |found| found.as_str()).into(),
        ".findAll" => regex.find_iter(text).take(most).map(|found| Value::from(found.as_str())).collect(),
        _ => regex.is_match(text).into(),
    }))
}
