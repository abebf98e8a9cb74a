//! URLs, split as Go splits them. A parser that follows the WHATWG standard would accept and normalise other text.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use super::strings::quote;
use super::{Library, Opaque};
use crate::failure::Outcome;
use crate::{Failure, Map, Value};

pub const LIBRARY: Library = Library {
    signatures: "url/1 isURL/1 .getScheme/1 .getHost/1 .getHostname/1 .getPort/1 .getEscapedPath/1 .getQuery/1",
    call,
};

#[derive(Default)]
pub struct Url {
    pub text: String,
    scheme: String,
    host: String,
    path: String,
    query: String,
}

fn call(name: &str, arguments: &[Value]) -> Option<Outcome> {
    let url = match (name, arguments.first()?) {
        ("isURL", Value::String(text)) => return Some(Ok(check(text).is_ok().into())),
        ("url", Value::String(text)) => {
            let before_fragment = text.split_once('#').map_or(&**text, |(before, _)| before);
            let parsed = check(text).and_then(|()| parse_named(before_fragment, false));
            let failure = |problem| Failure::Error(format!("URL parse error during conversion from string: {problem}"));
            return Some(parsed.map(|url| Opaque::Url(Url { text: text.to_string(), ..url }).into()).map_err(failure));
        }
        (_, value) => match value.as_opaque()? {
            Opaque::Url(url) => url,
            _ => return None,
        },
    };
    let is_port = |(_, port): &(&str, &str)| port.bytes().all(|digit| digit.is_ascii_digit());
    let (hostname, port) = url.host.rsplit_once(':').filter(is_port).unwrap_or((&url.host, ""));
    Some(Ok(match name {
        ".getScheme" => url.scheme.as_str().into(),
        ".getHost" => url.host.as_str().into(),
        ".getHostname" => hostname.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(hostname).into(),
        ".getPort" => port.into(),
        ".getEscapedPath" => escaped_path(&url.path).into(),
        ".getQuery" => query(&url.query),
        _ => return None,
    }))
}

/// Accepts an absolute URL or an absolute path. A fragment counts as part of what precedes it.
pub fn check(text: &str) -> Result<(), String> {
    parse_named(text, true).map(drop)
}

fn parse_named(text: &str, is_request: bool) -> Result<Url, String> {
    parse(text, is_request).map_err(|problem| format!("parse {}: {problem}", quote(text)))
}

/// In the target of a request, `//a/b` is a path. Elsewhere it starts with a host.
fn parse(text: &str, is_request: bool) -> Result<Url, String> {
    if text.contains(|letter: char| letter.is_ascii_control()) {
        return Err("net/url: invalid control character in URL".into());
    }
    let is_scheme = |(scheme, _): &(&str, &str)| {
        scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && scheme.bytes().all(|byte| is_among(byte, "+-."))
    };
    let (scheme, rest) = match text {
        "" => return Err("empty url".into()),
        "*" => return Ok(Url { path: text.into(), ..Url::default() }),
        _ if text.starts_with(':') => return Err("missing protocol scheme".into()),
        _ => text.split_once(':').filter(is_scheme).unwrap_or(("", text)),
    };
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let mut url = Url { scheme: scheme.to_ascii_lowercase(), query: query.into(), ..Url::default() };
    match rest.strip_prefix("//").filter(|after| !scheme.is_empty() || !is_request && !after.starts_with('/')) {
        Some(after) => {
            let (authority, path) = after.split_at(after.find('/').unwrap_or(after.len()));
            (url.host, url.path) = (host(authority)?, path.into());
        }
        None if rest.starts_with('/') => url.path = rest.into(),
        None if scheme.is_empty() => return Err("invalid URI for request".into()),
        // Such as `mailto:a@example.com`, which has no path.
        None => {}
    }
    unescape(&url.path).map(|_| url)
}

fn host(authority: &str) -> Result<String, String> {
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let port = match host.strip_prefix('[') {
        Some(bracketed) => {
            let (address, port) = bracketed.rsplit_once(']').ok_or("missing ']' in host")?;
            let address = address.split_once("%25").map_or(address, |(address, _zone)| address);
            address.parse::<Ipv6Addr>().map(|_| port).map_err(|_| "invalid host")?
        }
        None => host.rfind(':').map_or("", |colon| &host[colon..]),
    };
    if !port.is_empty() && !port.strip_prefix(':').is_some_and(|port| port.bytes().all(|digit| digit.is_ascii_digit()))
    {
        return Err(format!("invalid port {} after host", quote(port)));
    }
    if let Some(byte) = host.bytes().find(|byte| byte.is_ascii() && !is_among(*byte, "-_.~!$&'()*+,;=:[]<>\"%")) {
        return Err(format!("invalid character {} in host name", quote(&char::from(byte).to_string())));
    }
    let unescaped = unescape(host)?;
    // Only a percent sign and what is not ASCII may be escaped in a host.
    let mut escapes = host.match_indices('%').map(|(at, _)| &host[at..at + 3]);
    if let Some(escape) = escapes.find(|escape| *escape != "%25" && *escape < "%8") {
        return Err(format!("invalid URL escape {}", quote(escape)));
    }
    if !user.bytes().all(|byte| is_among(byte, "-._:~!$&'()*+,;=%@")) {
        return Err("net/url: invalid userinfo".into());
    }
    unescape(user).map(|_| String::from_utf8_lossy(&unescaped).into())
}

fn is_among(byte: u8, punctuation: &str) -> bool {
    byte.is_ascii_alphanumeric() || punctuation.as_bytes().contains(&byte)
}

fn unescape(text: &str) -> Result<Vec<u8>, String> {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        let digits = part.get(..2).filter(|digits| !digits.starts_with('+'));
        let byte = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.ok_or_else(|| format!("invalid URL escape {}", quote(&format!("%{part:.2}"))))?);
        bytes.extend(part[2..].bytes());
    }
    Ok(bytes)
}

/// The path as it was written, unless that has characters which need escaping.
fn escaped_path(path: &str) -> String {
    if path.bytes().all(|byte| is_among(byte, "-_.~$&+,/:;=@!'()*[]%")) {
        return path.into();
    }
    let escape = |byte| if is_among(byte, "-_.~$&+,/:;=@") { char::from(byte).into() } else { format!("%{byte:02X}") };
    unescape(path).unwrap_or_default().into_iter().map(escape).collect()
}

fn query(text: &str) -> Value {
    let decode =
        |part: &str| unescape(&part.replace('+', " ")).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let mut values: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for pair in text.split('&').filter(|pair| !pair.is_empty() && !pair.contains(';')) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        if let (Ok(key), Ok(value)) = (decode(key), decode(value)) {
            values.entry(key).or_default().push(value.into());
        }
    }
    values.iter().map(|(key, values)| (key.as_str(), values.iter().cloned().collect())).collect::<Map>().into()
}
