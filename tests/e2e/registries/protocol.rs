//! What other registries do and this one will not. A scripted front does it, and passes the rest on.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::json;

use super::Registry;
use crate::fleet::Fleet;
use crate::objects::{deployment, package};
use crate::proxy::listen;

/// `script` gets each request, and may answer it with a status line, headers and a body. Every `Location` is relative.
fn front(registry: &Registry, mut script: impl FnMut(&str) -> Option<String> + Send + 'static) -> String {
    let upstream = registry.host.clone();
    listen(move |client| {
        let mut reader = BufReader::new(&client);
        let head: Vec<String> =
            (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut request = format!("{}\r\nconnection: close\r\n\r\n", head.join("\r\n")).into_bytes();
        _ = reader.take(length.unwrap_or(0)).read_to_end(&mut request);
        let mut answer = Vec::new();
        match script(&String::from_utf8_lossy(&request)) {
            Some(own) => answer = format!("HTTP/1.0 {own}").into(),
            None => {
                let mut server = TcpStream::connect(&upstream).unwrap();
                _ = server.write_all(&request).and_then(|()| server.read_to_end(&mut answer));
            }
        }
        let location = regex::bytes::Regex::new("Location: http://[^/]+/v2/.*/uploads/").unwrap();
        _ = (&client).write_all(&location.replace(&answer, b"Location: "));
    })
}

#[test]
#[ignore = "needs docker-registry"]
fn a_busy_registry_a_relative_location_and_an_index_are_no_obstacle() {
    let (registry, mut count) = (Registry::start(|_| {}, "", ""), 0);
    let host = front(&registry, move |_| {
        count += 1;
        (count % 2 == 0).then(|| "429 Busy\r\nRetry-After: 0\r\n\r\n".into())
    });
    registry.run(&format!("weft plugin push mine.wasm oci://{host}/plugins/mine:1")).ok();
    let mut entry = registry.run("oras manifest fetch --plain-http --descriptor $AT:1").ok().json();
    entry["platform"] = json!({"architecture": "wasm", "os": "wasip2"});
    let index =
        json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": [entry]});
    registry.lab.file("index.json", index.to_string());
    registry.run("oras manifest push --plain-http $AT:index index.json").ok();
    registry.run(&format!("weft plugin pull oci://{host}/plugins/mine:index -o pulled.wasm")).ok();
    registry.run("cmp mine.wasm pulled.wasm").ok();
    let busy = front(&registry, |_| Some("429 Busy\r\nRetry-After: 0\r\n\r\n".into()));
    registry.run(&format!("weft plugin pull oci://{busy}/plugins/mine:1")).fails(&["429 Too Many Requests"]);
}

#[test]
#[ignore = "needs docker-registry"]
fn a_manifest_is_read_up_to_the_limit_and_refused_past_it() {
    let registry = Registry::start(|_| {}, "", "");
    registry.run("weft plugin push mine.wasm oci://$AT:1").ok();
    let manifest = registry.run("oras manifest fetch --plain-http $AT:1").ok().out;
    let pull_with = |bytes: usize| {
        let answer = format!("200 OK\r\n\r\n{manifest}{}", " ".repeat(bytes - manifest.len()));
        let host = front(&registry, move |request| request.contains("/manifests/").then(|| answer.clone()));
        registry.run(&format!("weft plugin pull oci://{host}/plugins/mine:1 -o pulled.wasm"))
    };
    pull_with((4 << 20) + 1).fails(&["longer than the 4194304 bytes"]);
    pull_with(4 << 20).ok();
}

#[test]
#[ignore = "needs docker-registry"]
fn a_token_is_got_as_oras_gets_it_from_a_registry_that_asks_only_at_its_repository() {
    let (registry, own) = (Registry::start(|_| {}, "", ""), Arc::new(Mutex::new(String::new())));
    registry.run("weft plugin push mine.wasm oci://$AT:1").ok();
    let (address, login) = (own.clone(), BASE64_STANDARD.encode("tester:open-sesame"));
    let basic = format!("Basic {login}");
    let host = front(&registry, move |request| {
        let may_have_one =
            request.starts_with("POST") && request.contains("refresh_token=long-lived") || request.contains(&basic);
        match request.split([' ', '?']).nth(1).unwrap() {
            "/token" if may_have_one && request.contains("plugins%2Fmine%3Apull") => {
                Some("200 OK\r\n\r\n{\"access_token\": \"brief\"}".into())
            }
            "/token" => Some("401 No\r\n\r\n".into()),
            path if path == "/v2/" || request.contains("Bearer brief") => None,
            _ => Some(format!(
                "401 No\r\nWWW-Authenticate: Bearer realm=\"http://{}/token\",service=\"test\"\r\n\r\n",
                address.lock()
            )),
        }
    });
    own.lock().clone_from(&host);
    let pull = format!("weft plugin pull oci://{host}/plugins/mine:1");
    registry.run(&pull).fails(&["docker login"]);
    for entry in [json!({"identitytoken": "long-lived"}), json!({"auth": login})] {
        registry.lab.file("docker/config.json", json!({"auths": {&host: entry}}).to_string());
        registry.run(&format!("oras manifest fetch --plain-http {host}/plugins/mine:1")).ok();
        registry.run(&pull).ok();
    }
    let podmans = json!({"auths": {&host: {"auth": "YTpi"}, format!("{host}/plugins"): {"auth": login}}});
    registry.lab.file("docker/config.json", "{}").file("home/.config/containers/auth.json", podmans.to_string());
    registry.run(&format!("env -u XDG_CONFIG_HOME HOME=home {pull}")).ok();
}

#[test]
#[ignore = "needs docker-registry"]
fn a_release_that_waits_asks_its_registry_once_an_interval() {
    let (registry, mut fleet, requests) =
        (Registry::start(|_| {}, "", ""), Fleet::installed(), Arc::new(Mutex::new(0)));
    package(&registry.lab, "a", "components: [{name: web, path: web.yaml}]");
    registry.lab.file("a/web.yaml", deployment("web", "app:1", ""));
    registry.run("weft package push a oci://$AT:1").ok();
    let counter = requests.clone();
    let host = front(&registry, move |request| {
        *counter.lock() += usize::from(request.contains("/manifests/"));
        None
    });
    fleet.start(&format!("--allow-registry {host}"));
    fleet.release(
        "r",
        &format!(
            "interval: 1h, dependsOn: [{{name: absent}}], source: {{oci: {{url: 'oci://{host}/plugins/mine:1'}}}}"
        ),
    );
    fleet.reaches("DependencyNotReady", &[]);
    fleet.after_passes(2);
    assert_eq!(*requests.lock(), 1);
}
