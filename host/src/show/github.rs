//! Annotations for GitHub Actions. A runner would obey a command in any other line, so all text goes through here.

use super::printable_lines;

/// `level` is `error`, `warning` or `notice`.
pub fn annotation(level: &str, properties: &[(&str, String)], message: &str) -> String {
    let data = |text: &str| printable_lines(text).replace('%', "%25").replace('\n', "%0A");
    let property =
        |(key, text): &(&str, String)| format!("{key}={}", data(text).replace(':', "%3A").replace(',', "%2C"));
    format!("::{level} {}::{}\n", properties.iter().map(property).collect::<Vec<_>>().join(","), data(message))
}
