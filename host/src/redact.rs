//! Keeps Secret values out of any text that Weft shows.

mod escapes;
mod prefixes;

use std::ops::Range;
use std::sync::{Arc, Weak};

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::{Mutex, RwLock};
use serde_json::{Value, json};

use self::prefixes::Prefixes;

pub const MASK: &str = "***";

pub fn is_secret(object: &Value) -> bool {
    let group = || object["apiVersion"].as_str().and_then(|api_version| api_version.split_once('/'));
    object["kind"] == "Secret" && group().is_none_or(|(group, _)| group.is_empty())
}

pub const IMAGE: &str = "image";

/// A message may quote a message that quotes a value.
const MAX_QUOTINGS: usize = 3;
/// Shorter values would match too much text to tell a leak from a coincidence.
const MIN_LENGTH: usize = 4;
/// Values shorter than this are masked only where they stand as a word.
const MIN_EMBEDDED_LENGTH: usize = 8;

/// The redactors of the runs that are under way. A library's log line does not say which run it belongs to.
static IN_USE: Mutex<Vec<Weak<RwLock<Redactor>>>> = Mutex::new(Vec::new());

/// An empty redactor, for one run.
pub fn new_shared() -> Arc<RwLock<Redactor>> {
    let (redactor, mut in_use) = (Arc::default(), IN_USE.lock());
    in_use.retain(|other| other.strong_count() > 0);
    in_use.push(Arc::downgrade(&redactor));
    redactor
}

/// Masks in a value what any run that is under way knows to be secret.
pub fn for_every_run(value: &mut Value) {
    let redactors: Vec<_> = IN_USE.lock().iter().filter_map(Weak::upgrade).collect();
    for redactor in redactors {
        redactor.read().redact_value(value);
    }
}

/// Masks known Secret values in text that a server or a plugin may have put them in.
#[derive(Default)]
pub struct Redactor {
    values: Prefixes<MIN_LENGTH>,
    /// Those of them that were given as secret, or made from such a one. A template can put these anywhere.
    given: Prefixes<MIN_LENGTH>,
}

impl Redactor {
    /// Learns the values of a Secret, plain and in base64.
    pub fn learn(&mut self, secret: &Value) {
        let scalar_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let present = |field: &str| {
            secret[field]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(_, value)| value)
                .filter(|value| !value.is_null())
                .map(scalar_text)
                .collect::<Vec<_>>()
        };
        for encoded in present("data") {
            if let Ok(plain) = BASE64_STANDARD.decode(encoded.replace(['\n', '\r'], "")) {
                self.learn_plain(&String::from_utf8_lossy(&plain));
            }
            self.learn_plain(&encoded);
        }
        for plain in present("stringData") {
            self.add(&BASE64_STANDARD.encode(&plain));
            self.learn_plain(&plain);
        }
    }

    /// Learns a scalar that was given as secret.
    pub fn learn_given(&mut self, scalar: &Value) {
        self.learn(&json!({"stringData": {"": scalar}}));
        match scalar {
            Value::String(text) if !matches!(text.as_str(), "true" | "false") => {
                self.given.insert(text.trim().as_bytes())
            }
            Value::Number(number) => self.given.insert(number.to_string().as_bytes()),
            _ => {}
        }
    }

    fn learn_plain(&mut self, plain: &str) {
        self.add(plain.trim());
        let quoted = Value::from(plain).to_string();
        self.add(&quoted[1..quoted.len() - 1]);
        // Logs and diffs are shown line by line.
        plain
            .lines()
            .map(str::trim)
            .filter(|line| line.len() >= 2 * MIN_EMBEDDED_LENGTH)
            .for_each(|line| self.add(line));
    }

    fn add(&mut self, value: &str) {
        if !matches!(value, "true" | "false") {
            self.values.insert(value.as_bytes());
        }
    }

    pub fn redact(&self, text: &str) -> String {
        masked(text, &self.values)
    }

    pub fn redact_given(&self, text: &str) -> String {
        masked(text, &self.given)
    }

    /// In the name of an image, a Secret's value is a coincidence, as the user `postgres` is in `postgres:16`.
    pub fn redact_image(&self, text: &str) -> String {
        let name = text.split_once("@sha256:").map_or(text, |(name, _)| name);
        let is_a_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/:".contains(&byte));
        if is_a_name { self.redact_given(text) } else { self.redact(text) }
    }

    /// Redacts every string, key and number in a value.
    pub fn redact_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.redact(text),
            Value::Number(number)
                if !self.given.is_empty() && self.redact_given(&number.to_string()).contains(MASK) =>
            {
                *value = MASK.into()
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_value(item)),
            Value::Object(map) => {
                for (key, child) in map.iter_mut() {
                    match child {
                        Value::String(image) if key == IMAGE => *image = self.redact_image(image),
                        _ => self.redact_value(child),
                    }
                }
                if !self.given.is_empty() {
                    for (key, child) in std::mem::take(map) {
                        let mut key = self.redact_given(&key);
                        while map.contains_key(&key) {
                            key.push('*');
                        }
                        map.insert(key, child);
                    }
                }
            }
            _ => {}
        }
    }
}

fn masked(text: &str, values: &Prefixes<MIN_LENGTH>) -> String {
    if values.is_empty() {
        return text.into();
    }
    let mut places = places_in(text, values, MAX_QUOTINGS);
    places.sort_unstable_by_key(|place| place.start);
    let (mut redacted, mut done) = (String::with_capacity(text.len()), 0);
    for place in places {
        if place.start >= done {
            redacted.extend([&text[done..place.start], MASK]);
        }
        done = done.max(place.end);
    }
    redacted + &text[done..]
}

/// Where values stand in a text, as they are or with up to so many layers of escapes.
fn places_in(text: &str, values: &Prefixes<MIN_LENGTH>, quotings: usize) -> Vec<Range<usize>> {
    let longest_at = |at: usize| {
        let (before, rest) = text.split_at(at);
        let is_a_word = |length: usize| {
            !before.ends_with(char::is_alphanumeric)
                && rest.get(length..).is_some_and(|after| !after.starts_with(char::is_alphanumeric))
        };
        let length =
            values.lengths_in(rest.as_bytes()).find(|length| *length >= MIN_EMBEDDED_LENGTH || is_a_word(*length))?;
        Some(at..at + length)
    };
    let mut places: Vec<Range<usize>> = text.char_indices().filter_map(|(at, _)| longest_at(at)).collect();
    if quotings > 0 && text.contains('\\') {
        let (plain, origins) = escapes::undo(text);
        places.extend(
            places_in(&plain, values, quotings - 1).into_iter().map(|place| origins[place.start]..origins[place.end]),
        );
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The contract, at any cost: every value is tried at every place.
    fn redact_naively(values: &[String], text: &str) -> String {
        let (mut redacted, mut masked_until) = (String::new(), 0);
        for (at, c) in text.char_indices() {
            let (before, rest) = text.split_at(at);
            let mut longest = 0;
            for value in values.iter().filter(|value| value.len() >= 4 && rest.starts_with(value.as_str())) {
                let touches_a_word =
                    before.ends_with(char::is_alphanumeric) || rest[value.len()..].starts_with(char::is_alphanumeric);
                if value.len() >= 8 || !touches_a_word {
                    longest = longest.max(value.len());
                }
            }
            if at >= masked_until {
                redacted += &if longest > 0 { MASK.into() } else { c.to_string() };
            }
            masked_until = masked_until.max(at + longest);
        }
        redacted
    }

    #[test]
    fn it_masks_what_trying_every_value_at_every_place_masks() {
        // Few letters make values that overlap and start alike. `é` and `è` differ only in their second byte.
        let letters = ['a', 'a', 'a', 'b', '-', 'é', 'è', '→'];
        let (mut masked, mut untouched) = (0, 0);
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut redactor, mut values) = (Redactor::default(), Vec::<String>::new());
            let mut piece = |values: &[String]| {
                let known = random.choice(values).map_or("", String::as_str);
                let mut piece: String = known.chars().take(random.usize(..16)).collect();
                piece.extend((0..random.usize(..5)).map(|_| letters[random.usize(..letters.len())]));
                piece
            };
            for _ in 0..30 {
                let value = piece(&values);
                redactor.add(&value);
                values.push(value);
                let text: String = (0..4).map(|_| piece(&values)).collect();
                let redacted = redactor.redact(&text);
                assert_eq!(redacted, redact_naively(&values, &text), "seed {seed}: {text:?} with {values:?}");
                *(if redacted == text { &mut untouched } else { &mut masked }) += 1;
            }
        }
        assert!(masked > 1000 && untouched > 1000, "{masked} masked and {untouched} untouched prove little");
    }

    #[test]
    fn values_are_masked_in_every_spelling() {
        let mut redactor = Redactor::default();
        redactor.learn(
            &json!({"data": {"a": "Y2FuYXJ5LW9uZQ=="}, "stringData": {"pin": 4821, "q": "say \"when\"", "s": "ab"}}),
        );
        assert_eq!(redactor.redact("xcanary-onex Y2FuYXJ5LW9uZQ== 4821 NDgyMQ=="), "x***x *** *** ***");
        assert_eq!(redactor.redact(r#"got "say \"when\"""#), r#"got "***""#);
        assert_eq!(redactor.redact("port 48210, ab, é"), "port 48210, ab, é");
    }

    #[test]
    fn a_value_is_masked_under_any_mix_of_escapes() {
        let value = "a&b\u{a0}\x1b\"\n😀\\z";
        let mut redactor = Redactor::default();
        redactor.learn(&json!({"stringData": {"k": value}}));
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut quote = |c: char| match random.u8(..4) {
                0 if c.is_ascii() => format!("\\x{:02x}", u32::from(c)),
                1 => format!("\\U{:08x}", u32::from(c)),
                2 => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
                _ => {
                    Value::from(c.to_string()).to_string().strip_prefix('"').unwrap().strip_suffix('"').unwrap().into()
                }
            };
            let once: String = value.chars().map(&mut quote).collect();
            let twice: String = once.chars().map(&mut quote).collect();
            assert_eq!(redactor.redact(&format!("<{once}> \\q <{twice}>")), "<***> \\q <***>", "seed {seed}");
        }
    }

    #[test]
    fn only_a_given_secret_is_masked_in_a_key_a_number_or_an_image() {
        let mut redactor = Redactor::default();
        redactor.learn(&json!({"stringData": {"user": "postgres", "port": "5432"}}));
        [json!("first"), json!("second"), json!(4821)].iter().for_each(|given| redactor.learn_given(given));
        let mut value = json!([
            {"image": "postgres:16", "port": 5432, "postgres": "postgres"},
            {"image": "first:1", "pin": 4821, "first": 1, "second": 2},
            {"image": "https://postgres@host"},
        ]);
        redactor.redact_value(&mut value);
        let expected = json!([
            {"image": "postgres:16", "port": 5432, "postgres": "***"},
            {"image": "***:1", "pin": "***", "***": 1, "****": 2},
            {"image": "https://***@host"},
        ]);
        assert_eq!(value, expected);
    }

    #[test]
    fn overlapping_values_leave_nothing_between_them() {
        let mut redactor = Redactor::default();
        redactor.learn(&json!({"stringData": {"a": "first-shared", "b": "shared-second"}}));
        assert_eq!(redactor.redact("<first-shared-second>"), "<***>");
    }
}
