//! The forms that Kubernetes demands of names and other texts.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::{GeneralPurpose, general_purpose};
use k8s_openapi::jiff::Timestamp;

#[derive(Debug, Clone, Copy)]
pub enum Text {
    DnsLabel,
    /// A DNS label that starts with a letter.
    ServiceName,
    DnsSubdomain,
    /// A DNS subdomain that may start with `*.`.
    Host,
    /// The key of a label.
    QualifiedName,
    LabelValue,
    PortName,
    /// A key of a ConfigMap or a Secret.
    DataKey,
    EnvName,
    /// What an environment variable could be called before Kubernetes 1.32.
    PlainEnvName,
    HeaderName,
    Ip,
    Cidr,
    AbsolutePath,
    /// A relative path that cannot lead out of its folder.
    InnerPath,
    Percentage,
    Quantity,
    Time,
    Schedule,
}

impl Text {
    pub fn allows(self, text: &str) -> bool {
        let consists_of = |extra: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c));
        let is_dots = text == "." || text.starts_with("..");
        match self {
            Self::DnsLabel => text.len() <= 63 && is_dns_part(text),
            Self::ServiceName => Self::DnsLabel.allows(text) && text.starts_with(char::is_alphabetic),
            Self::DnsSubdomain => text.len() <= 253 && text.split('.').all(is_dns_part),
            Self::Host => Self::DnsSubdomain.allows(text.strip_prefix("*.").unwrap_or(text)),
            Self::QualifiedName => match text.split_once('/') {
                Some((prefix, name)) => {
                    Self::DnsSubdomain.allows(prefix) && !name.is_empty() && Self::LabelValue.allows(name)
                }
                None => !text.is_empty() && Self::LabelValue.allows(text),
            },
            Self::LabelValue => text.len() <= 63 && consists_of("-_.") && text.trim_matches(['-', '_', '.']) == text,
            Self::PortName => {
                text.len() <= 15 && is_dns_part(text) && !text.contains("--") && text.contains(char::is_alphabetic)
            }
            Self::DataKey => (1..=253).contains(&text.len()) && consists_of("-_.") && !is_dots,
            Self::EnvName => text.chars().all(|c| matches!(c, ' '..='~') && c != '='),
            Self::PlainEnvName => consists_of("-_.") && !text.starts_with(char::is_numeric) && !is_dots,
            Self::HeaderName => consists_of("-"),
            Self::Ip => ip(text).is_some(),
            Self::Cidr => text.split_once('/').is_some_and(|(address, bits)| {
                ip(address)
                    .zip(bits.parse::<u8>().ok())
                    .is_some_and(|(ip, bits)| bits <= if ip.is_ipv4() { 32 } else { 128 })
            }),
            Self::AbsolutePath => text.starts_with('/'),
            Self::InnerPath => !text.starts_with('/') && text.split('/').all(|part| part != ".."),
            Self::Percentage => text.strip_suffix('%').is_some_and(is_digits),
            Self::Quantity => quantity(text).is_some(),
            Self::Time => text.contains(['T', 't']) && text.parse::<Timestamp>().is_ok(),
            Self::Schedule => is_schedule(text),
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::DnsLabel => "a valid name: use up to 63 lower-case letters, digits and inner dashes",
            Self::ServiceName => {
                "a valid name: use up to 63 lower-case letters, digits and inner dashes, a letter first"
            }
            Self::DnsSubdomain => "a valid name: use up to 253 lower-case letters, digits, and inner dashes and dots",
            Self::Host => "a host name such as `shop.example.com` or `*.example.com`",
            Self::QualifiedName => {
                "a valid key: use up to 63 letters, digits and inner `-_.`, after an optional `example.com/`"
            }
            Self::LabelValue => "a valid label value: use up to 63 letters, digits and inner `-_.`",
            Self::PortName => {
                "a valid port name: use up to 15 lower-case letters, digits and inner dashes, and no quotes around a number"
            }
            Self::DataKey => "a valid key: use letters, digits and `-_.`",
            Self::EnvName => "a valid variable name: use printable ASCII, and no `=`",
            Self::PlainEnvName => {
                "a valid variable name before Kubernetes 1.32: use letters, digits and `-_.`, and no digit first"
            }
            Self::HeaderName => "a valid header name: use letters, digits and dashes",
            Self::Ip => "an IP address",
            Self::Cidr => "a range of addresses such as `10.0.0.0/8`",
            Self::AbsolutePath => "a path that starts with `/`",
            Self::InnerPath => "a relative path without `..`",
            Self::Percentage => "a number without quotes, or a percentage such as `25%`",
            Self::Quantity => "a quantity such as `500m`, `2` or `1.5Gi`",
            Self::Time => "a time such as `2030-01-31T12:00:00Z`",
            Self::Schedule => "a cron schedule such as `0 3 * * 1-5`",
        }
    }
}

fn is_dns_part(text: &str) -> bool {
    let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    !text.is_empty() && text.bytes().all(is_allowed) && text.trim_matches('-') == text
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The server also takes an IPv4 address with leading zeros.
pub fn ip(text: &str) -> Option<IpAddr> {
    let octets: Option<Vec<u8>> = text.split('.').map(|part| part.parse().ok().filter(|_| is_digits(part))).collect();
    octets.and_then(|octets| <[u8; 4]>::try_from(octets).ok()).map(IpAddr::from).or_else(|| text.parse().ok())
}

/// The bytes of base64, which for the server may have line breaks.
pub fn decoded(text: &str) -> Option<Vec<u8>> {
    let engine =
        GeneralPurpose::new(&base64::alphabet::STANDARD, general_purpose::PAD.with_decode_allow_trailing_bits(true));
    engine.decode(text.replace(['\n', '\r'], "")).ok()
}

/// The amount, near enough to compare. For the server, a suffix with no number is zero.
pub fn quantity(text: &str) -> Option<f64> {
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    let text = Some(text.trim()).filter(|text| !text.is_empty())?;
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (number, suffix) =
        unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
    let power = |names: &[&str], first: i32| {
        names.iter().zip(first..).find(|(name, _)| **name == suffix).map(|(_, power)| power)
    };
    let unit = match (power(&BINARY, 1), power(&DECIMAL, -3)) {
        (Some(power), _) => 1024f64.powi(power),
        (_, Some(power)) => 1000f64.powi(power),
        _ => 10f64.powi(suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
    };
    let amount = format!("0{number}").parse::<f64>().ok()? * unit;
    Some(if text.starts_with('-') { -amount } else { amount })
}

fn is_schedule(text: &str) -> bool {
    const WORDS: [&str; 7] = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];
    const MONTHS: &[&str] = &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    const DAYS: &[&str] = &["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
    const COLUMNS: [(u32, u32, &[&str]); 5] = [(0, 59, &[]), (0, 23, &[]), (1, 31, &[]), (1, 12, MONTHS), (0, 6, DAYS)];
    let is_range = |range: &str, (least, most, names): (u32, u32, &[&str])| {
        let number = |word: &str| {
            let named = names.iter().zip(least..).find(|(name, _)| name.eq_ignore_ascii_case(word));
            named.map(|(_, number)| number).or(word.parse().ok()).filter(|number| (least..=most).contains(number))
        };
        let (span, step) = range.split_once('/').unwrap_or((range, "1"));
        let (first, last) = span.split_once('-').unwrap_or((span, span));
        let is_span =
            ["*", "?"].contains(&first) || number(first).zip(number(last)).is_some_and(|(first, last)| first <= last);
        is_span && step.parse::<u64>().is_ok_and(|step| step > 0)
    };
    let columns: Vec<&str> = text.split_whitespace().collect();
    let is_column =
        |(column, limits): (&&str, _)| column.split(',').all(|range| range.is_empty() || is_range(range, limits));
    WORDS.contains(&text)
        || text.starts_with("@every ")
        || columns.len() == COLUMNS.len() && columns.iter().zip(COLUMNS).all(is_column)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_takes_what_the_server_takes() {
        let cases: [(Text, &[&str], &[&str]); 8] = [
            (Text::DnsSubdomain, &["a", "0.a-b"], &["", "A", "a..b", "a-.b", "a_b"]),
            (Text::QualifiedName, &["a", "a.test/B_c"], &["", "/a", "a/", "a/b/c", "A.test/b", "-a", "a b"]),
            (Text::PortName, &["http", "8080a"], &["8080", "a--b", "sixteen-letters-x"]),
            (Text::Ip, &["10.0.0.1", "010.0.0.1", "::1"], &["10.0.0", "10.0.0.256", "+1.0.0.1"]),
            (Text::Cidr, &["10.0.0.0/8", "::/0"], &["10.0.0.0", "10.0.0.0/33"]),
            (
                Text::Quantity,
                &["1", ".5", "1.", "1e3", "1E", "-1Ki", " 5m", "Mi"],
                &["", "1K", "1GB", "1 Gi", "1.2.3", "1e"],
            ),
            (
                Text::Time,
                &["2030-01-31T12:00:00Z", "2030-01-31T12:00:00.5+01:00"],
                &["2030-01-31", "2030-01-31T12:00:00"],
            ),
            (
                Text::Schedule,
                &["*/5 1,2 ? JAN-mar 0-6/2", "@daily"],
                &["* * * *", "60 * * * *", "* * * * 7", "5-1 * * * *", "*/0 * * * *"],
            ),
        ];
        for (form, good, bad) in cases {
            assert!(good.iter().all(|text| form.allows(text)), "{form:?}");
            assert_eq!(bad.iter().find(|text| form.allows(text)), None, "{form:?}");
        }
        assert_eq!(quantity("1.5Ki"), Some(1536.0));
    }
}
