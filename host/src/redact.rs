//! Keeps Secret values out of any text that Weft shows.

mod prefixes;

use std::sync::{Arc, Weak};

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::{Mutex, RwLock};
use serde_json::Value;

use self::prefixes::Prefixes;

pub const MASK: &str = "***";

pub fn is_secret(object: &Value) -> bool {
    let group = object["apiVersion"].as_str().and_then(|api_version| api_version.split_once('/'));
    object["kind"] == "Secret" && group.is_none_or(|(group, _)| group.is_empty())
}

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
        if self.values.is_empty() {
            return text.into();
        }
        let mut redacted = String::with_capacity(text.len());
        let mut masked_until = 0;
        for (at, c) in text.char_indices() {
            let length = self.longest_value_at(text, at);
            if at >= masked_until {
                match length {
                    Some(_) => redacted.push_str(MASK),
                    None => redacted.push(c),
                }
            }
            masked_until = masked_until.max(at + length.unwrap_or(0));
        }
        redacted
    }

    fn longest_value_at(&self, text: &str, at: usize) -> Option<usize> {
        let (before, rest) = text.split_at(at);
        let is_a_word = |length: usize| {
            !before.ends_with(char::is_alphanumeric)
                && rest.get(length..).is_some_and(|after| !after.starts_with(char::is_alphanumeric))
        };
        self.values.lengths_in(rest.as_bytes()).find(|length| *length >= MIN_EMBEDDED_LENGTH || is_a_word(*length))
    }

    /// Redacts every string in a value.
    pub fn redact_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_value(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.redact_value(item)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
    fn overlapping_values_leave_nothing_between_them() {
        let mut redactor = Redactor::default();
        redactor.learn(&json!({"stringData": {"a": "first-shared", "b": "shared-second"}}));
        assert_eq!(redactor.redact("<first-shared-second>"), "<***>");
    }
}
