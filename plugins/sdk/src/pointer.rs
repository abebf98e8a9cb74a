use serde_json::Value;

/// Escapes one key for use in a JSON pointer.
///
/// ```
/// assert_eq!(weft_sdk::escape("app.kubernetes.io/name"), "app.kubernetes.io~1name");
/// ```
pub fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// Builds a JSON pointer from keys, escaping each.
///
/// ```
/// assert_eq!(weft_sdk::pointer(["metadata", "labels", "a/~b"]), "/metadata/labels/a~1~0b");
/// ```
pub fn pointer(keys: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    keys.into_iter().fold(String::new(), |path, key| path + "/" + &escape(key.as_ref()))
}

/// Every string within a value, each with its pointer.
///
/// ```
/// let value = weft_sdk::json!({"args": ["-v", 2]});
/// assert_eq!(weft_sdk::strings(&value), [("/args/0".to_string(), "-v")]);
/// ```
pub fn strings(value: &Value) -> Vec<(String, &str)> {
    fn collect<'a>(value: &'a Value, at: String, found: &mut Vec<(String, &'a str)>) {
        match value {
            Value::String(text) => found.push((at, text)),
            Value::Array(items) => {
                items.iter().zip(0..).for_each(|(item, index)| collect(item, format!("{at}/{index}"), found))
            }
            Value::Object(map) => {
                map.iter().for_each(|(key, child)| collect(child, format!("{at}/{}", escape(key)), found))
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    collect(value, String::new(), &mut found);
    found
}
