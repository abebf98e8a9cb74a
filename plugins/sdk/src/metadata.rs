//! Kubernetes' rules for label and annotation keys and values.

use std::collections::BTreeMap;

use crate::Result;

const MAX_NAME: usize = 63;
const MAX_PREFIX: usize = 253;
const NAME_RULE: &str = "at most 63 letters, digits, `-`, `_` or `.`, with a letter or digit at each end";

/// Checks the key of a label or annotation: a name, after an optional DNS prefix and `/`.
pub fn check_key(key: &str) -> Result<()> {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    if prefix.is_some_and(|prefix| prefix.len() > MAX_PREFIX || !prefix.split('.').all(is_dns_part)) {
        return Err(format!("`{key}` is not a valid key: the part before `/` must be a lower-case DNS name").into());
    }
    if !is_name(name) {
        return Err(format!("`{key}` is not a valid key: its name must be {NAME_RULE}").into());
    }
    Ok(())
}

/// Checks the keys and values of labels.
pub fn check_labels(labels: &BTreeMap<String, String>) -> Result<()> {
    for (key, value) in labels {
        check_key(key)?;
        if !value.is_empty() && !is_name(value) {
            return Err(format!("`{value}` is not a valid value for label `{key}`: it must be {NAME_RULE}").into());
        }
    }
    Ok(())
}

/// Turns any text into a valid label value: `1.2+b5` becomes `1.2_b5`.
pub fn to_label_value(text: &str) -> String {
    let replaced = text.bytes().map(|byte| if is_name_byte(byte) { char::from(byte) } else { '_' });
    let mut value: String = replaced.skip_while(|c| !c.is_ascii_alphanumeric()).take(MAX_NAME).collect();
    while value.ends_with(|c: char| !c.is_ascii_alphanumeric()) {
        value.pop();
    }
    value
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.')
}

fn has_alphanumeric_ends(text: &str) -> bool {
    let bytes = text.as_bytes();
    [bytes.first(), bytes.last()].iter().all(|end| end.is_some_and(u8::is_ascii_alphanumeric))
}

fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME && text.bytes().all(is_name_byte) && has_alphanumeric_ends(text)
}

fn is_dns_part(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')) && has_alphanumeric_ends(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_follow_the_servers_rules() {
        for key in ["a", "A_b.c-d", "app.kubernetes.io/name", &"x".repeat(63)] {
            assert_eq!(check_key(key), Ok(()), "{key}");
        }
        for key in ["", "a b", "-a", "a/", "/a", "a/b/c", "Upper.io/a", "a..b/c", "é", &"x".repeat(64)] {
            assert!(check_key(key).is_err(), "{key}");
        }
    }

    #[test]
    fn any_text_becomes_a_valid_value() {
        assert_eq!(to_label_value("1.2+b5"), "1.2_b5");
        assert_eq!(to_label_value("+v1/x-"), "v1_x");
        assert_eq!(to_label_value("+++"), "");
        assert_eq!(to_label_value(&format!("{}.tail", "x".repeat(62))), "x".repeat(62));
    }
}
