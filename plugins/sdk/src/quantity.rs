use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Error, Value};

/// A Kubernetes quantity such as `500m`, `1.5Gi` or `2e3`. It compares by amount and keeps its spelling.
///
/// ```
/// use weft_sdk::Quantity;
///
/// assert_eq!("1024Mi".parse::<Quantity>()?, "1Gi".parse()?);
/// assert!("900Mi".parse::<Quantity>()? < "2Gi".parse()?);
/// # Ok::<(), weft_sdk::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Quantity {
    text: String,
    nanos: i128,
}

impl Quantity {
    /// The amount in billionths, rounded away from zero as Kubernetes rounds it.
    pub fn nanos(&self) -> i128 {
        self.nanos
    }
}

impl FromStr for Quantity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let nanos = parse_nanos(text)
            .ok_or_else(|| Error::Invalid(format!("`{text}` is not a quantity such as `500m`, `2` or `1.5Gi`")))?;
        Ok(Self { text: text.into(), nanos })
    }
}

fn parse_nanos(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let number_length = unsigned.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b'.').count();
    let (number, suffix) = unsigned.split_at(number_length);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = [whole, fraction].concat().parse().ok()?;
    let (power_of_two, power_of_ten) = powers(suffix)?;
    let scaled = digits.checked_mul(1 << power_of_two)?;
    let shift = i64::from(power_of_ten) + 9 - i64::try_from(fraction.len()).ok()?;
    let factor = 10u128.checked_pow(u32::try_from(shift.unsigned_abs()).ok()?);
    let nanos = match factor {
        Some(factor) if shift >= 0 => scaled.checked_mul(factor)?,
        Some(factor) => scaled.div_ceil(factor),
        None if shift < 0 => scaled.min(1),
        None => return None,
    };
    let nanos = i128::try_from(nanos).ok()?;
    Some(if text.starts_with('-') { -nanos } else { nanos })
}

fn powers(suffix: &str) -> Option<(u32, i32)> {
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    if let Some((_, power)) = BINARY.iter().zip(1..).find(|(name, _)| **name == suffix) {
        return Some((10 * power, 0));
    }
    if let Some((_, power)) = DECIMAL.iter().zip(-3..).find(|(name, _)| **name == suffix) {
        return Some((0, 3 * power));
    }
    Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?))
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match Value::deserialize(deserializer)? {
            Value::String(text) => text,
            other => other.to_string(),
        };
        text.parse().map_err(de::Error::custom)
    }
}

impl schemars::JsonSchema for Quantity {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "number"]})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_gives_its_amount() {
        const UNIT: i128 = 1_000_000_000;
        let cases = [
            ("1", UNIT),
            ("500m", UNIT / 2),
            (".5", UNIT / 2),
            ("5.", 5 * UNIT),
            ("+1k", 1000 * UNIT),
            ("-1.5Ki", -1536 * UNIT),
            ("2e3", 2000 * UNIT),
            ("2E-3", UNIT / 500),
            ("1E", UNIT * UNIT * UNIT),
            ("7Ei", (7 << 60) * UNIT),
            ("0.1n", 1),
            ("1e-99", 1),
        ];
        for (text, nanos) in cases {
            assert_eq!(parse_nanos(text), Some(nanos), "{text}");
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", ".", "Gi", "1 Gi", "1GB", "1K", "1.2.3", "--1", "1e", "1e99", "1e99999999999"] {
            assert_eq!(parse_nanos(text), None, "{text}");
        }
    }

    #[test]
    fn a_bare_number_is_a_quantity() {
        let bare: Quantity = serde_json::from_str("1073741824").unwrap();
        assert_eq!(bare, "1Gi".parse().unwrap());
    }
}
