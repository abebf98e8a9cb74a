//! Kubernetes' named formats, such as `format.dns1123Label()`. The complaints are in the API server's words.

use super::regex::compile;
use super::{Library, Opaque, url};
use crate::Value;
use crate::failure::Outcome;

pub const LIBRARY: Library = Library {
    signatures: "format.named/1 .validate/2 format.dns1123Label/0 format.dns1123Subdomain/0 format.dns1035Label/0 \
        format.qualifiedName/0 format.dns1123LabelPrefix/0 format.dns1123SubdomainPrefix/0 format.dns1035LabelPrefix/0 \
        format.labelValue/0 format.uri/0 format.uuid/0 format.byte/0 format.date/0 format.datetime/0",
    call,
};

/// A kind of name.
struct Grammar {
    longest: usize,
    pattern: &'static str,
    rule: &'static str,
    examples: &'static [&'static str],
}

const LABEL: Grammar = Grammar {
    longest: 63,
    pattern: "[a-z0-9]([-a-z0-9]*[a-z0-9])?",
    rule: "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and must start and \
        end with an alphanumeric character",
    examples: &["my-name", "123-abc"],
};

const SUBDOMAIN: Grammar = Grammar {
    longest: 253,
    pattern: r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*",
    rule: "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must \
        start and end with an alphanumeric character",
    examples: &["example.com"],
};

const DNS_1035_LABEL: Grammar = Grammar {
    longest: 63,
    pattern: "[a-z]([-a-z0-9]*[a-z0-9])?",
    rule: "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an alphabetic \
        character, and end with an alphanumeric character",
    examples: &["my-name", "abc-123"],
};

const NAME_PART: Grammar = Grammar {
    longest: 63,
    pattern: "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]",
    rule: "must consist of alphanumeric characters, '-', '_' or '.', and must start and end with an alphanumeric \
        character",
    examples: &["MyName", "my.name", "123-abc"],
};

const LABEL_VALUE: Grammar = Grammar {
    longest: 63,
    pattern: "(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?",
    rule: "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', and must \
        start and end with an alphanumeric character",
    examples: &["MyValue", "my_value", "12345"],
};

const UUID: &str = "(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}";
const BASE64: &str = "([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{4})";
const TIME: &str = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)";

fn call(name: &str, arguments: &[Value]) -> Option<Outcome> {
    let named = |wanted: &str| {
        let mut names =
            LIBRARY.signatures.split(' ').filter_map(|name| name.strip_prefix("format.")?.strip_suffix("/0"));
        names.find(|name| *name == wanted).map(|name| Value::from(Opaque::Format(name)))
    };
    Some(Ok(match arguments {
        [] => named(name.strip_prefix("format.")?)?,
        [Value::String(wanted)] => Value::optional(named(wanted)),
        [format, Value::String(text)] => {
            let Opaque::Format(format) = format.as_opaque()? else { return None };
            let complaints = validate(format, text);
            Value::optional((!complaints.is_empty()).then(|| complaints.into_iter().map(Value::from).collect()))
        }
        _ => return None,
    }))
}

fn validate(format: &str, text: &str) -> Vec<String> {
    if let Some(format) = format.strip_suffix("Prefix") {
        // The API server swaps a final dash, and the character before it, for a letter.
        let shorter = text.strip_suffix('-').and_then(|rest| rest.get(..rest.len().checked_sub(1)?));
        return validate(format, &shorter.map_or(text.into(), |rest| format!("{rest}a")));
    }
    let require = |holds: bool, complaint: &str| if holds { Vec::new() } else { vec![complaint.into()] };
    let is_date = |text: &str| Value::from_timestamp(&format!("{text}T00:00:00Z")).is_some();
    match format {
        "dns1123Label" if text.contains('.') && matches(SUBDOMAIN.pattern, text) => {
            LABEL.check_length(text).into_iter().chain(["must not contain dots".into()]).collect()
        }
        "dns1123Label" => LABEL.check(text),
        "dns1123Subdomain" => SUBDOMAIN.check(text),
        "dns1035Label" => DNS_1035_LABEL.check(text),
        "labelValue" => LABEL_VALUE.check(text),
        "qualifiedName" => check_qualified_name(text),
        "uri" => url::check(text).err().into_iter().collect(),
        "uuid" => require(matches(UUID, text), "does not match the UUID format"),
        "byte" => require(matches(BASE64, text), "invalid base64"),
        "date" => require(is_date(text), "invalid date"),
        _ => {
            let text = text.to_ascii_lowercase();
            require(
                text.split_once('t').is_some_and(|(date, time)| is_date(date) && matches(TIME, time)),
                "invalid datetime",
            )
        }
    }
}

fn check_qualified_name(text: &str) -> Vec<String> {
    let check = |part: &str, text: &str, grammar: &Grammar| {
        let mut complaints = grammar.check(text);
        if text.is_empty() {
            // The API server says no more of an empty prefix.
            complaints.truncate(usize::from(part == "name"));
            complaints.insert(0, "must be non-empty".into());
        }
        complaints.into_iter().map(|complaint| format!("{part} part {complaint}")).collect::<Vec<_>>()
    };
    match text.split('/').collect::<Vec<_>>()[..] {
        [name] => check("name", name, &NAME_PART),
        [prefix, name] => [check("prefix", prefix, &SUBDOMAIN), check("name", name, &NAME_PART)].concat(),
        _ => vec![format!(
            "a qualified name {} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')",
            NAME_PART.complaint()
        )],
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    compile(&format!("^(?:{pattern})$"), text).is_ok_and(|regex| regex.is_match(text))
}

impl Grammar {
    fn check(&self, text: &str) -> Vec<String> {
        self.check_length(text).into_iter().chain((!matches(self.pattern, text)).then(|| self.complaint())).collect()
    }

    fn check_length(&self, text: &str) -> Option<String> {
        (text.len() > self.longest).then(|| format!("must be no more than {} characters", self.longest))
    }

    fn complaint(&self) -> String {
        let examples: Vec<String> = self.examples.iter().map(|example| format!("'{example}', ")).collect();
        format!("{} (e.g. {}regex used for validation is '{}')", self.rule, examples.join(" or "), self.pattern)
    }
}
