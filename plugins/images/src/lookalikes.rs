//! Finds what may be an image, in places where rewriting it would be a guess.

use weft_sdk::Value;

use crate::reference::Reference;

/// A word that reads as an image.
#[derive(Debug, PartialEq)]
pub struct Lookalike {
    pub reference: Reference,
    /// The key, flag or variable that has it as its value says that it is an image.
    pub is_labelled: bool,
}

impl Lookalike {
    /// Whether it is likelier an image than an address such as `redis:6379`, or a mere word.
    pub fn is_likely(&self) -> bool {
        let Reference { name, tag, digest } = &self.reference;
        let is_port = |tag: &String| tag.parse::<u16>().is_ok() && !name.contains('/');
        self.is_labelled || digest.is_some() || tag.as_ref().is_some_and(|tag| !is_port(tag))
    }
}

/// Those in the string `text`, which is at the pointer `at` of `object`.
pub fn find(object: &Value, at: &str, text: &str) -> Vec<Lookalike> {
    if let Some(reference) = whole_value(object, at, text) {
        return vec![Lookalike { reference, is_labelled: true }];
    }
    let is_part = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
    let (mut found, mut start) = (Vec::new(), 0);
    for piece in text.split_inclusive(|c| !is_part(c)) {
        let (before, word) = (&text[..start], piece.trim_end_matches(|c| !is_part(c)));
        start += piece.len();
        if word.is_empty() {
            continue;
        }
        let before = before.trim_end_matches([' ', '"', '\'']);
        let key = before.strip_suffix([':', '=']).map(|key| key.trim_end_matches([' ', '"', '\'']));
        let flag = before.ends_with("-image").then_some(before);
        let is_labelled = key.or(flag).is_some_and(means_image);
        if is_labelled || word.contains(':') {
            found.extend(parse(word).map(|reference| Lookalike { reference, is_labelled }));
        }
    }
    found
}

/// The image that a field holds, if its key, or the name of its flag or variable, says that it holds one.
fn whole_value(object: &Value, at: &str, text: &str) -> Option<Reference> {
    let reference = parse(text)?;
    let (parent, key) = at.rsplit_once('/')?;
    let sibling = |key: &str| object.pointer(&format!("{parent}/{key}")).and_then(Value::as_str);
    let list = parent.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('/');
    let is_image = match (key, key.parse::<usize>()) {
        (_, Ok(index)) => {
            let before = index.checked_sub(1).and_then(|index| sibling(&index.to_string()));
            means_image(parent) || before.is_some_and(|flag| flag.starts_with('-') && means_image(flag))
        }
        ("value", _) => sibling("name").is_some_and(|name| means_image(name) || name.contains("_IMAGE_")),
        ("repository" | "repo" | "reference" | "name", _) if means_image(list) => {
            let is_split = ["repository", "repo", "reference"].iter().any(|key| sibling(key).is_some());
            return match sibling("registry") {
                _ if key == "name" && is_split => None,
                Some(registry) if !registry.is_empty() => parse(&format!("{registry}/{text}")),
                _ => Some(reference),
            };
        }
        _ => means_image(key) || ends_with(parent, "images") && key != "registry" && reference.is_pinned(),
    };
    is_image.then_some(reference)
}

/// An image's name has a letter, and no capitals.
fn parse(word: &str) -> Option<Reference> {
    let is_name = |name: &str| {
        name.contains(|c: char| c.is_ascii_lowercase())
            && !name.contains(|c: char| c.is_ascii_uppercase())
            && !matches!(name, "true" | "false" | "null")
    };
    Reference::parse(word).filter(|reference| is_name(&reference.name))
}

/// Whether a key ends as `sidecarImage`, `--base-image` and `IMAGE_NAME` do.
fn means_image(key: &str) -> bool {
    ["", "s", "name", "ref", "reference", "repo", "repository"].iter().any(|ending| {
        ends_with(key, ending) && ends_with(key[..key.len() - ending.len()].trim_end_matches(['-', '_']), "image")
    })
}

fn ends_with(text: &str, ending: &str) -> bool {
    let tail = text.len().checked_sub(ending.len()).and_then(|start| text.get(start..));
    tail.is_some_and(|tail| tail.eq_ignore_ascii_case(ending))
}

#[cfg(test)]
mod tests {
    use weft_sdk::{json, strings};

    use super::*;

    fn likely(object: &Value) -> Vec<String> {
        let found = strings(object).into_iter().flat_map(|(at, text)| find(object, &at, text));
        found.filter(Lookalike::is_likely).map(|found| found.reference.to_string()).collect()
    }

    #[test]
    fn an_image_is_told_by_its_label_or_its_tag() {
        let cases = [
            (json!({"script": {"image": "box"}}), "box"),
            (json!({"sidecarImage": "box"}), "box"),
            (json!({"images": ["box"]}), "box"),
            (json!({"images": [{"name": "box"}]}), "box"),
            (json!({"images": {"init": "box:1"}}), "box:1"),
            (json!({"image": {"repository": "a/box", "name": "main", "tag": "v1"}}), "a/box"),
            (json!({"image": {"registry": "r.test", "repository": "box"}}), "r.test/box"),
            (json!({"args": ["--image", "box"]}), "box"),
            (json!({"args": ["--helper-image=box:1"]}), "box:1"),
            (json!({"env": [{"name": "RELATED_IMAGE_TOOL", "value": "box"}]}), "box"),
            (json!({"data": {"pod": "name: é\nimage: 'box'\n"}}), "box"),
            (json!({"data": {"pod": r#"{"image": "box"}"#}}), "box"),
            (json!({"command": ["run --image box --rm"]}), "box"),
            (json!({"tool": "box:1.2"}), "box:1.2"),
        ];
        for (object, image) in cases {
            assert_eq!(likely(&object), [image], "{object}");
        }
    }

    #[test]
    fn names_addresses_and_prose_are_not_images() {
        let object = json!({
            "name": "box", "address": "box:6379", "url": "http://box:80/a", "imagePullPolicy": "Always",
            "useImage": "true", "imagePullSecrets": [{"name": "box"}], "help": "the image is box", "at": "12:30:00",
        });
        assert_eq!(likely(&object), [""; 0]);
    }
}
