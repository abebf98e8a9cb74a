//! JSON as CEL values.

use std::collections::HashMap;

use weft_sdk::Value as Json;

/// As in Kubernetes' CEL, a whole number is an `int`, and a field that is null is absent.
pub fn to_cel(json: &Json) -> cel::Value {
    match json {
        Json::Null => cel::Value::Null,
        Json::Bool(flag) => cel::Value::Bool(*flag),
        Json::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(int), _) => cel::Value::Int(int),
            (None, Some(large)) => cel::Value::UInt(large),
            (None, None) => number.as_f64().map_or(cel::Value::Null, cel::Value::Float),
        },
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Json::Object(fields) => {
            let present = fields.iter().filter(|(_, value)| !value.is_null());
            present.map(|(key, value)| (key.as_str(), to_cel(value))).collect::<HashMap<_, _>>().into()
        }
    }
}
