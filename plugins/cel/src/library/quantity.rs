//! Kubernetes' quantities.

use std::fmt;
use std::str::FromStr;

use super::{Library, Opaque};
use crate::failure::Outcome;
use crate::{Failure, Value};
use Value::{Bool, Int};

pub const LIBRARY: Library = Library {
    signatures: "quantity/1 quantity@number/1 isQuantity/1 sign/1 .sign/1 .isInteger/1 .asInteger/1 .add/2 .sub/2 \
        .asApproximateFloat/1 .isGreaterThan/2 .isLessThan/2 .compareTo/2",
    call,
};

const UNIT: i128 = 1_000_000_000;
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// From billionths upwards.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// A quantity such as `500m` or `1.5Gi`. It displays as the API server stores it.
#[derive(Clone)]
pub struct Quantity {
    pub(crate) nanos: i128,
    /// The power of ten that the API server keeps beside a 64-bit amount; `None` where it takes a big number instead.
    /// `isInteger` goes by this, and so is false for `1000m`.
    scale: Option<i32>,
    notation: Notation,
    /// The text that it was read from, where the API server takes that for canonical.
    spelling: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Notation {
    Binary,
    Decimal,
    Exponent,
}

fn call(name: &str, arguments: &[Value]) -> Option<Outcome> {
    match (name, arguments) {
        ("quantity", [Value::String(text)]) => return Some(text.parse().map(|parsed| Opaque::Quantity(parsed).into())),
        ("quantity@number", [Int(number)]) => return call("quantity", &[number.to_string().as_str().into()]),
        ("quantity@number", [Value::Double(number)]) => return call("quantity", &[number.to_string().as_str().into()]),
        ("quantity@number", [other]) => {
            let refusal = || Err(Failure::Error(format!("no such overload: quantity({})", other.type_name())));
            return Some(call("quantity", arguments).unwrap_or_else(refusal));
        }
        ("isQuantity", [Value::String(text)]) => {
            return Some(match text.parse::<Quantity>() {
                Err(failure) if failure.is_unknown() => Err(failure),
                parsed => Ok(Bool(parsed.is_ok())),
            });
        }
        _ => {}
    }
    let Opaque::Quantity(this) = arguments.first()?.as_opaque()? else { return None };
    let other = match arguments.get(1) {
        None => None,
        Some(Int(number)) if matches!(name, ".add" | ".sub") => {
            Some(Quantity::new(i128::from(*number) * UNIT, Some(0)))
        }
        Some(other) => match other.as_opaque()? {
            Opaque::Quantity(other) => Some(other.clone()),
            _ => return None,
        },
    };
    Some(match (name, other) {
        ("sign" | ".sign", _) => Ok(Int(this.nanos.signum() as i64)),
        (".isInteger", _) => Ok(Bool(this.as_integer().is_some())),
        (".asInteger", _) => {
            this.as_integer().map(Int).ok_or_else(|| Failure::error("cannot convert value to integer"))
        }
        (".asApproximateFloat", _) => Ok(Value::Double(this.as_float())),
        (".add", Some(other)) => this.plus(other.nanos, other.scale),
        (".sub", Some(other)) => this.plus(-other.nanos, other.scale),
        (_, other) => Ok(super::ordered(name, this.nanos.cmp(&other?.nanos))?),
    })
}

fn too_large() -> Failure {
    Failure::Unknown("a quantity is above 10^29".into())
}

impl Quantity {
    fn new(nanos: i128, scale: Option<i32>) -> Self {
        let fits = |scale: &i32| {
            10_i128.checked_pow((scale + 9) as u32).is_some_and(|unit| i64::try_from(nanos / unit).is_ok())
        };
        Self { nanos, scale: scale.filter(fits), notation: Notation::Decimal, spelling: None }
    }

    /// Rounded away from zero to thousandths, as the API server stores an amount of a resource.
    pub fn rounded(self) -> Self {
        match self.nanos % 1_000_000 {
            0 => self,
            rest => Self { nanos: self.nanos - rest + rest.signum() * 1_000_000, spelling: None, ..self },
        }
    }

    fn as_integer(&self) -> Option<i64> {
        if self.scale? < 0 { None } else { (self.nanos / UNIT).try_into().ok() }
    }

    /// With the API server's own rounding errors.
    fn as_float(&self) -> f64 {
        let scale = self.scale.unwrap_or(-9);
        let power = 10_i128.pow(scale.unsigned_abs()) as f64;
        (self.nanos / 10_i128.pow((scale + 9) as u32)) as f64 * if scale < 0 { 1.0 / power } else { power }
    }

    fn plus(&self, nanos: i128, scale: Option<i32>) -> Outcome {
        let scale = self.scale.zip(scale).map(|(own, other)| match (self.nanos, nanos) {
            (_, 0) => own,
            (0, _) => other,
            _ => own.min(other),
        });
        let sum = Self::new(self.nanos.checked_add(nanos).ok_or_else(too_large)?, scale);
        Ok(Opaque::Quantity(Self { notation: self.notation, ..sum }).into())
    }
}

impl FromStr for Quantity {
    type Err = Failure;

    fn from_str(text: &str) -> Outcome<Self> {
        let digits = |text: &'_ str| text.bytes().take_while(u8::is_ascii_digit).count();
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (whole, rest) = unsigned.split_at(digits(unsigned));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), |rest| rest.split_at(digits(rest)));
        let exponent = suffix.trim_start_matches(|letter| "eEinumkKMGTP".contains(letter));
        let exponent = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        if text.is_empty() || digits(exponent) < exponent.len() {
            return Err(Failure::error(
                "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'",
            ));
        }
        let (notation, power) = notation(suffix).ok_or_else(|| Failure::error("unable to parse quantity's suffix"))?;
        let has_digits = !(whole.is_empty() && fraction.is_empty());
        let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
        let mantissa = [whole, fraction].concat();
        let amount: u128 = mantissa.parse().map_err(|_| too_large())?;
        let (factor, scale) = if notation == Notation::Binary { (1 << power, 0) } else { (1, i64::from(power)) };
        let scale = scale - fraction.len() as i64;
        let mut nanos = to_nanos(amount.checked_mul(factor).ok_or_else(too_large)?, scale).ok_or_else(too_large)?;
        let (is_small, is_canonical) = if notation == Notation::Binary {
            nanos = nanos.min(i128::from(i64::MAX) * UNIT);
            (fraction.is_empty() && whole.len() as i32 + power * 3 / 10 < 15, !amount.is_multiple_of(8))
        } else {
            (mantissa.len() <= 18 && scale >= -9, scale % 3 == 0 && !mantissa.ends_with("000") && whole != "0")
        };
        if !is_small && !has_digits {
            return Err(Failure::error("unable to parse numeric part of quantity"));
        }
        let signed = if text.starts_with('-') { -nanos } else { nanos };
        let quantity = Self::new(signed, is_small.then_some(scale.min(30) as i32));
        Ok(Self { notation, spelling: (is_small && is_canonical).then(|| text.into()), ..quantity })
    }
}

/// With the power of two or of ten that the suffix stands for.
fn notation(suffix: &str) -> Option<(Notation, i32)> {
    let place = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|place| place as i32);
    match (place(&DECIMAL_SUFFIXES), place(&BINARY_SUFFIXES)) {
        (Some(place), _) => Some((Notation::Decimal, place * 3 - 9)),
        (_, Some(place)) => Some((Notation::Binary, place * 10)),
        _ => Some((Notation::Exponent, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}

/// `amount` times ten to the `scale`, in billionths, rounded up.
fn to_nanos(amount: u128, scale: i64) -> Option<i128> {
    let factor = u32::try_from((scale + 9).unsigned_abs()).ok().and_then(|shift| 10_u128.checked_pow(shift));
    let nanos = if scale >= -9 { amount.checked_mul(factor?)? } else { amount.div_ceil(factor.unwrap_or(u128::MAX)) };
    // Leaves room to round it.
    i128::try_from(nanos).ok().filter(|nanos| *nanos < 10_i128.pow(38))
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reduce = |mut amount: i128, base: i128, most: usize| {
            let mut steps = 0;
            while amount % base == 0 && steps < most {
                (amount, steps) = (amount / base, steps + 1);
            }
            (amount, steps)
        };
        match (&self.spelling, self.notation) {
            _ if self.nanos == 0 => f.write_str("0"),
            (Some(spelling), _) => f.write_str(spelling),
            (_, Notation::Binary) if self.nanos % UNIT == 0 && self.nanos.abs() >= 1024 * UNIT => {
                let (amount, steps) = reduce(self.nanos / UNIT, 1024, BINARY_SUFFIXES.len() - 1);
                write!(f, "{amount}{}", BINARY_SUFFIXES[steps])
            }
            (_, Notation::Exponent) => match reduce(self.nanos, 1000, usize::MAX) {
                (amount, 3) => write!(f, "{amount}"),
                (amount, steps) => write!(f, "{amount}e{}", steps as i32 * 3 - 9),
            },
            _ => {
                let (amount, steps) = reduce(self.nanos, 1000, DECIMAL_SUFFIXES.len() - 1);
                write!(f, "{amount}{}", DECIMAL_SUFFIXES[steps])
            }
        }
    }
}
