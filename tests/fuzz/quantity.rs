//! Fuzzes the SDK's parser.

mod mutate;

use mutate::Input;
use weft_sdk::Quantity;

/// The amount in billionths, by the standard library's parser of floating-point numbers.
fn nanos_of(text: &str) -> Option<f64> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..).map(|(unit, n)| (unit, 1024f64.powi(n)));
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..);
    binary.chain(decimal.map(|(unit, n)| (unit, 1000f64.powi(n)))).find_map(|(unit, factor)| {
        let number = text.strip_suffix(unit)?;
        // A quantity has an exponent or a unit, and never both.
        let is_allowed = |c: char| c.is_ascii_digit() || "+-.".contains(c) || unit.is_empty() && "eE".contains(c);
        let number: f64 = number.parse().ok().filter(|_| number.chars().all(is_allowed))?;
        Some(number * factor * 1e9)
    })
}

#[test]
fn a_quantity_has_the_amount_that_floating_point_gives_it() {
    mutate::run(3000, |rng| {
        let text = mutate::text(rng, &["500m", "1.5Mi", "-2e3", "+.5k", "7", "0e0", "3n", "2G", "1Ei", "1E", "4E-2"]);
        let expected = nanos_of(&text);
        let Ok(quantity) = text.parse::<Quantity>() else {
            // The parser counts in 128 bits, so it may refuse many digits or a large exponent.
            let exponent = text.split_once(['e', 'E']).map_or("", |(_, exponent)| exponent);
            let is_modest = text.len() < 16 && exponent.len() < 2 && expected.is_some_and(|nanos| nanos.abs() < 1e30);
            assert!(!is_modest, "{text:?} was refused");
            return Input::Refused;
        };
        let is_close = |nanos: f64| (quantity.nanos() as f64 - nanos).abs() <= 1.0 + nanos.abs() * 1e-12;
        assert!(expected.is_some_and(|nanos| nanos.is_finite() && is_close(nanos)), "{quantity:?} is not {expected:?}");
        assert_eq!(quantity.to_string(), text);
        Input::Accepted
    });
}
