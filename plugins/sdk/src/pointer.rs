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
