//! Hashes of JSON that do not depend on the order of keys. Release records and saved plans store them, so the algorithm
//! must not change.

use serde_json::Value;
use sha2::{Digest, Sha256};

/// A SHA-256, in hexadecimal.
pub fn of(value: &Value) -> String {
    let mut hasher = Sha256::new();
    feed(&mut hasher, value);
    hex::encode(hasher.finalize())
}

/// The first 128 bits of [`of`]. That is enough to detect a change, and it keeps the inventory small.
pub fn short(value: &Value) -> String {
    let mut hash = of(value);
    hash.truncate(32);
    hash
}

fn feed(hasher: &mut Sha256, value: &Value) {
    match value {
        Value::String(text) => feed_bytes(hasher, b's', text.as_bytes()),
        Value::Array(items) => {
            feed_bytes(hasher, b'l', &(items.len() as u64).to_le_bytes());
            for item in items {
                feed(hasher, item);
            }
        }
        Value::Object(map) => {
            feed_bytes(hasher, b'm', &(map.len() as u64).to_le_bytes());
            let mut entries: Vec<(&String, &Value)> = map.iter().collect();
            entries.sort_unstable_by_key(|(key, _)| *key);
            for (key, value) in entries {
                feed_bytes(hasher, b'k', key.as_bytes());
                feed(hasher, value);
            }
        }
        scalar => feed_bytes(hasher, b'v', scalar.to_string().as_bytes()),
    }
}

fn feed_bytes(hasher: &mut Sha256, tag: u8, bytes: &[u8]) {
    hasher.update([tag]);
    hasher.update((bytes.len() as u64).to_le_bytes());
    hasher.update(bytes);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_order_of_keys_is_ignored() {
        assert_eq!(of(&json!({"a": 1, "b": [true]})), of(&json!({"b": [true], "a": 1})));
        let distinct = [
            json!(1),
            json!("1"),
            json!(["a", "b"]),
            json!(["ab"]),
            json!([["a"], "b"]),
            json!({"a": "b"}),
            json!(null),
        ];
        let hashes: std::collections::HashSet<String> = distinct.iter().map(of).collect();
        assert_eq!(hashes.len(), distinct.len());
    }
}
