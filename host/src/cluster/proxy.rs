//! Which proxy leads to a server, by the rules of Go's `net/http`, which kubectl follows.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

use crate::error::Error;

/// A `proxy-url` is always used. Without one, the environment decides.
pub fn choose(server: &Uri, proxy_url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Uri>, Error> {
    if !proxy_url.is_empty() {
        return parse("`proxy-url`", proxy_url).map(Some);
    }
    let setting = |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|v| !v.is_empty());
    let (name, port) = if server.scheme_str() == Some("https") { ("HTTPS_PROXY", 443) } else { ("HTTP_PROXY", 80) };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(port);
    let is_local = host == "localhost" || address(&host).is_some_and(|address| address.is_loopback());
    let exceptions = setting("NO_PROXY").unwrap_or_default().to_lowercase();
    if is_local || exceptions.split(',').any(|exception| covers(exception.trim(), &host, port)) {
        return Ok(None);
    }
    setting(name).map(|proxy| parse(name, &proxy)).transpose()
}

/// The error leaves the address out, since it may have a password.
fn parse(setting: &str, text: &str) -> Result<Uri, Error> {
    let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
    let (scheme, authority) = (scheme.to_lowercase(), rest.split('/').next().unwrap_or_default());
    let at_port = |port: &str| format!("{scheme}://{authority}{port}").parse::<Uri>().ok();
    let proxy = match scheme.as_str() {
        "http" | "https" => at_port(""),
        "socks5" | "socks5h" => at_port("").filter(|proxy| proxy.port().is_some()).or_else(|| at_port(":1080")),
        _ => None,
    };
    proxy.ok_or_else(|| Error::invalid(format!("{setting} is not the address of an http, https or socks5 proxy")))
}

/// Whether one entry of NO_PROXY covers a host.
fn covers(exception: &str, host: &str, port: u16) -> bool {
    if exception == "*" {
        return true;
    }
    if let Ok(network) = exception.parse::<IpNet>() {
        return address(host).is_some_and(|address| network.contains(&address));
    }
    let name = match exception.rsplit_once(':') {
        Some((name, only)) if address(exception).is_none() => {
            if !only.is_empty() && only != port.to_string() {
                return false;
            }
            name.trim_matches(['[', ']'])
        }
        _ => exception,
    };
    if address(host).is_some() {
        return address(name) == address(host);
    }
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(parent) => host.ends_with(&format!(".{parent}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

fn address(host: &str) -> Option<IpAddr> {
    host.parse().ok().map(|address: IpAddr| address.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, proxy_url: &str, variables: &[(&str, &str)]) -> Result<String, Error> {
        let variable = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into());
        Ok(choose(&server.parse().unwrap(), proxy_url, variable)?.map(|proxy| proxy.to_string()).unwrap_or_default())
    }

    #[test]
    fn the_scheme_of_the_server_picks_the_variable() {
        let variables = [("HTTPS_PROXY", ""), ("https_proxy", "u:p@secure:1"), ("HTTP_PROXY", "socks5://plain")];
        assert_eq!(chosen("https://a.test", "", &variables).unwrap(), "http://u:p@secure:1/");
        assert_eq!(chosen("http://a.test", "", &variables).unwrap(), "socks5://plain:1080/");
        assert_eq!(chosen("http://a.test", "", &variables[..2]).unwrap(), "");
    }

    #[test]
    fn a_proxy_url_has_no_exceptions() {
        assert_eq!(chosen("https://127.0.0.1", "http://p", &[("NO_PROXY", "*")]).unwrap(), "http://p/");
        assert!(!chosen("https://a.test", "ftp://u:hunter2@p", &[]).unwrap_err().to_string().contains("hunter2"));
    }

    #[test]
    fn exceptions_are_those_of_go() {
        let cases = [
            ("localhost:6443", "", true),
            ("127.3.2.1", "", true),
            ("[::1]:6443", "", true),
            ("a.test", "", false),
            ("a.test", "x, *", true),
            ("A.test", "b.test, a.TEST", true),
            ("api.a.test", "a.test", true),
            ("data.test", "a.test", false),
            ("a.test", ".a.test", false),
            ("api.a.test", "*.a.test", true),
            ("a.test", "a.test:443", true),
            ("a.test:6443", "a.test:443", false),
            ("10.1.2.3", "10.0.0.0/8", true),
            ("10.1.2.3", "11.0.0.0/8,2.3,nonsense/99", false),
            ("10.1.2.3:6443", "10.1.2.3:6443", true),
            ("[fd00::1]", "fd00:0::1", true),
            ("[fd00::1]:1", "[fd00::1]:1", true),
        ];
        for (host, exceptions, is_direct) in cases {
            let proxy = chosen(&format!("https://{host}"), "", &[("HTTPS_PROXY", "p"), ("no_proxy", exceptions)]);
            assert_eq!(proxy.unwrap().is_empty(), is_direct, "{host} with {exceptions}");
        }
    }
}
