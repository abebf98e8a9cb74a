//! Every test that needs `docker-registry`: plugins and packages in a real OCI registry.

mod protocol;
mod signatures;

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::controller::{PACKAGE, WEB};
use crate::fleet::Fleet;
use crate::lab::{Lab, Ran, eventually};
use crate::objects::config_map;

/// The user `tester`, with the password `open-sesame`.
const ACCOUNT: &str = "tester:$2b$04$ANuTTTPCvYgjS87zk0qoZudL0psA85XyhhOzmaRF2ZQCji6bSReTG";

/// It is private because tests/run.sh selects these tests by module.
struct Registry {
    lab: Lab,
    host: String,
    server: Child,
}

impl Registry {
    /// Its lab has the plugin `mine.wasm`.
    fn start(prepare: impl FnOnce(&Lab), http: &str, more: &str) -> Self {
        let (lab, host) = (Lab::offline(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string());
        prepare(&lab);
        lab.copy("host/builtin/labels.wasm", "mine.wasm");
        lab.file("registry.yml", format!("{{version: 0.1, storage: {{filesystem: {{rootdirectory: data}}}}, http: {{addr: '{host}', {http}}}, {more}}}"));
        let server = lab
            .command("docker-registry serve registry.yml")
            .env_remove("REGISTRY_AUTH_FILE")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("this test needs Debian's docker-registry on PATH; tests/run.sh fetches it where there is apt-get");
        eventually("the registry is up", || TcpStream::connect(&host).is_ok());
        Self { lab, host, server }
    }

    /// One that wants a login, which its lab has.
    fn with_account() -> Self {
        let registry =
            Self::start(|lab| _ = lab.file("accounts", ACCOUNT), "", "auth: {htpasswd: {realm: test, path: accounts}}");
        let login = json!({"auths": {&registry.host: {"auth": BASE64_STANDARD.encode("tester:open-sesame")}}});
        registry.lab.file("docker/config.json", login.to_string());
        registry
    }

    /// `$AT` stands for a repository in it. Weft gets a cache of its own.
    fn run(&self, line: &str) -> Ran {
        self.lab.run_with(
            &[("WEFT_CACHE_DIR", "cache")],
            &line.replace("$AT", &format!("{}/plugins/mine", self.host)),
            &config_map("c", ""),
        )
    }

    fn render(&self, reference: &str, keys: &str) -> Ran {
        let step = format!(
            "{{plugin: 'oci://{}/plugins/mine{reference}', config: {{labels: {{by: mine}}}}, {keys}}}",
            self.host
        );
        self.lab.pipeline(&format!("without: [namespace, labels, annotations]\nsteps: [{step}]"));
        self.run("weft render -f - --plugins p")
    }

    fn stop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.stop();
    }
}

#[test]
#[ignore = "needs docker-registry"]
fn oras_and_weft_read_what_the_other_pushed() {
    let registry = Registry::start(|_| {}, "", "");
    let read = |name: &str| fs::read(registry.lab.path(name)).unwrap();
    registry.run("weft plugin push mine.wasm oci://$AT:1").ok();
    registry.run("oras pull --plain-http $AT:1 -o by-oras").ok();
    let manifest = registry.run("oras manifest fetch --plain-http $AT:1").ok().json();
    assert_eq!(
        [&manifest["config"]["mediaType"], &manifest["layers"][0]["mediaType"]],
        ["application/vnd.wasm.config.v0+json", "application/wasm"]
    );
    let config = registry.run("oras manifest fetch-config --plain-http $AT:1").ok().json();
    assert_eq!(
        json!([config["os"], config["layerDigests"], config["component"]["exports"]]),
        json!([
            "wasip2",
            [manifest["layers"][0]["digest"]],
            ["weft:plugin/readiness@1.1.0", "weft:plugin/review@1.1.0", "weft:plugin/interceptor@1.1.0"]
        ])
    );

    registry.run("oras push --plain-http $AT:2 mine.wasm:application/wasm").ok();
    registry.run("weft plugin pull oci://$AT:2 -o by-weft.wasm").ok();
    assert!(read("by-oras/mine.wasm") == read("mine.wasm") && read("by-weft.wasm") == read("mine.wasm"));

    registry.run("oras push --plain-http $AT:text registry.yml").ok();
    registry.run("weft plugin pull oci://$AT:text").fails(&["not WebAssembly"]);
    registry.run("weft plugin pull oci://$AT:absent").fails(&["cannot pull", ":absent", "does not have it"]);
    registry.run("weft plugin push ./registry.yml oci://$AT:3").fails(&["not a WebAssembly"]);
    registry.run("weft plugin pull oci://mine:1").fails(&["is not an address"]);
}

#[test]
#[ignore = "needs docker-registry"]
fn a_pinned_step_runs_offline_and_an_unpinned_one_says_how_to_pin_it() {
    let mut registry = Registry::start(|_| {}, "", "");
    let pin =
        registry.run("weft plugin push mine.wasm oci://$AT:1").ok().out.lines().last().unwrap().trim().to_string();
    let digest = format!("@{}", registry.run("oras resolve --plain-http $AT:1").ok().out.trim());
    registry.render(":1", "").ok().prints(&["by: mine"]).warns(&["not pinned", &pin]);
    registry.render(":1", &format!("sha256: '{}'", "0".repeat(64))).fails(&["is pinned to"]);
    registry.render(&digest, "").ok();
    // The cache has the pinned bytes, but this tag has never given them.
    registry.render(":2", &pin).fails(&["cannot pull"]);
    registry.stop();
    for (reference, keys) in [(":1", pin.as_str()), (&digest, "")] {
        assert_eq!(registry.render(reference, keys).ok().prints(&["by: mine"]).err, "");
    }
    registry.render(":1", "").fails(&["cannot pull", "pipeline.yaml:4"]);
}

#[test]
#[ignore = "needs docker-registry"]
fn a_cut_or_wrong_download_never_reaches_the_cache() {
    let registry = Registry::start(|_| {}, "", "");
    let pushed = registry.run("weft plugin push mine.wasm oci://$AT:1").ok().out;
    let sha256 = pushed.trim().rsplit(' ').next().unwrap();
    let stored = registry.lab.path(&format!("data/docker/registry/v2/blobs/sha256/{}/{sha256}/data", &sha256[..2]));
    let (whole, cached) = (fs::read(&stored).unwrap(), registry.lab.path(&format!("cache/blobs/{sha256}")));
    for served in
        [whole[..1000].to_vec(), [&whole[..1000], b"x", &whole[1001..]].concat(), [&whole[..], b"more"].concat()]
    {
        fs::write(&stored, served).unwrap();
        registry.render(":1", "").fails(&["cannot pull"]);
        assert!(!cached.exists());
    }
    fs::write(&stored, &whole).unwrap();
    registry.render(":1", "").ok();
    fs::write(&cached, "damaged").unwrap();
    registry.render(":1", &format!("sha256: {sha256}")).ok();
    assert!(fs::read(&cached).unwrap() == whole);
}

#[test]
#[ignore = "needs docker-registry"]
fn a_login_comes_from_dockers_file_or_its_helper_and_a_private_authority_from_a_flag() {
    let prepare = |lab: &Lab| {
        let request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2";
        lab.file("accounts", ACCOUNT)
            .run(&format!("{request} -subj /CN=authority -keyout ca.key -out ca.crt"), "")
            .ok();
        let extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        lab.run(
            &format!("{request} -subj /CN=registry -CA ca.crt -CAkey ca.key {extensions} -keyout tls.key -out tls.crt"),
            "",
        )
        .ok();
    };
    let registry = Registry::start(
        prepare,
        "tls: {certificate: tls.crt, key: tls.key}",
        "auth: {htpasswd: {realm: test, path: accounts}}",
    );
    let (lab, push) = (&registry.lab, "weft plugin push mine.wasm oci://$AT:1 --ca-file ca.crt");
    let log_in = |account: &str| {
        lab.file(
            "docker/config.json",
            json!({"auths": {&registry.host: {"auth": BASE64_STANDARD.encode(account)}}}).to_string(),
        )
    };
    registry.run("weft plugin push mine.wasm oci://$AT:1").fails(&["--ca-file"]);
    registry.run(push).fails(&["docker login"]);
    log_in("tester:wrong-word");
    registry.run(push).fails(&["docker login"]).never_says(&["wrong-word"]);
    log_in("tester:open-sesame");
    registry.run(push).ok();

    lab.file("docker/config.json", json!({"credHelpers": {&registry.host: "lab"}}).to_string());
    registry.run("weft plugin pull oci://$AT:1 --ca-file ca.crt").fails(&["credential helper"]);
    lab.file(
        "bin/docker-credential-lab",
        "#!/bin/sh\ncat >/dev/null\necho '{\"Username\": \"tester\", \"Secret\": \"open-sesame\"}'\n",
    );
    fs::set_permissions(lab.path("bin/docker-credential-lab"), fs::Permissions::from_mode(0o755)).unwrap();
    registry.run("weft plugin pull oci://$AT:1 --ca-file ca.crt").ok();
}

#[test]
#[ignore = "needs docker-registry"]
fn a_package_installs_from_the_registry_with_the_plugins_that_it_would_download() {
    let mut registry = Registry::start(|_| {}, "", "");
    let pushed = registry.run("weft plugin push mine.wasm oci://$AT:1").ok().out;
    registry.lab.copy("examples/platform", "platform").copy("examples/postgres", "postgres");
    let pipeline = fs::read_to_string(registry.lab.path("platform/plugins/pipeline.yaml")).unwrap();
    let step: String =
        pushed.lines().chain(["  config: {labels: {by: mine}}"]).map(|line| format!("  {line}\n")).collect();
    registry.lab.file("platform/plugins/pipeline.yaml", pipeline + &step);
    let pinned = registry.run("weft package push platform oci://$AT-package:1").ok().out;
    registry.run("weft plugin pull oci://$AT-package:1").fails(&["not WebAssembly"]);

    let lab = Lab::new();
    let apply = |source: &str| {
        let line = format!(
            "weft apply r -f {source} --profile all --set domain=a.test --set namespace=$NS --skip backup-api,backups --yes"
        );
        lab.run_with(&[("WEFT_CACHE_DIR", "cache")], &line, "").ok()
    };
    apply(pinned.trim());
    assert!(lab.get("statefulset/r-db")["metadata"]["labels"]["by"] == "mine" && lab.exists("deployment/r-search"));
    registry.stop();
    apply(pinned.trim()).prints(&["up to date"]);
}

#[test]
#[ignore = "needs docker-registry"]
fn a_package_is_pulled_with_the_releases_own_login_from_an_allowed_registry() {
    let registry = Registry::with_account();
    let (mut fleet, host) = (Fleet::installed(), &registry.host);
    let push = |word: &str| {
        registry
            .lab
            .file("shop/package.yaml", PACKAGE.replace("plain", word))
            .file("shop/web.yaml.j2", WEB)
            .file("shop/search.yaml", "");
        registry.run(&format!("weft package push shop oci://{host}/team/shop:1")).ok();
    };
    push("first");
    // The controller's own login is not a tenant's.
    fleet.lab.bytes("docker/config.json", &std::fs::read(registry.lab.path("docker/config.json")).unwrap());
    fleet.start(&format!("--allow-registry {host}/team"));
    let (lab, source) = (&fleet.lab, |rest: &str| format!("source: {{oci: {{url: 'oci://{host}/{rest}}}}}"));
    fleet.release("r", &format!("interval: 1s, {}", source("other/shop:1'"))).reaches("SourceFailed", &["allow-list"]);
    fleet.change(&source("team/shop:1'")).reaches("SourceFailed", &["`pullSecret`"]);
    lab.kubectl(&format!("create secret docker-registry login --docker-server {host} --docker-username tester --docker-password open-sesame"));
    fleet.change(&source("team/shop:1', pullSecret: {name: login}")).reaches("InstallSucceeded", &[]);
    push("second");
    eventually("the tag is followed", || lab.get("configmap/web")["data"]["word"] == "second");
    fleet
        .change("pipeline: {steps: [{plugin: 'oci://127.0.0.1:1/mine:1'}]}")
        .reaches("PipelineFailed", &["allow-list"]);
    assert!(!fleet.log(0).contains("open-sesame"));
}

#[test]
#[ignore = "needs docker-registry"]
fn a_stored_step_that_is_too_large_is_pulled_again_by_its_sha256() {
    let (mut registry, lab) = (Registry::start(|_| {}, "", ""), Lab::new());
    registry.lab.bytes("mine.wasm", &crate::reviewing::oversized_probe());
    registry.run("weft plugin push mine.wasm oci://$AT:1").ok();
    lab.pipeline(&format!(
        "steps: [{{plugin: 'oci://{}/plugins/mine:1', config: {{verdict: waiting}}}}]",
        registry.host
    ));
    let run = |cache: &str, line: &str| lab.run_with(&[("WEFT_CACHE_DIR", cache)], line, &config_map("c", ""));
    run("first", "weft apply r -f - --plugins p --yes --no-wait").ok().never_says(&["too large"]);
    run("second", "weft status r").ok().prints(&["the probe waits"]);
    registry.stop();
    run("third", "weft status r").fails(&["the step `mine` is needed", "--plugins"]);
}

#[test]
#[ignore = "needs docker-registry"]
fn a_chart_that_helm_has_pushed_is_rendered_from_its_address_and_from_helms_own_output() {
    let registry = Registry::start(|lab| _ = lab.copy("examples/estate/charts/db", "db"), "", "");
    registry.run("helm package db --version 1.0.0+build").ok();
    registry.run("helm push db-1.0.0+build.tgz oci://$AT --plain-http").ok();
    for source in ["oci://$AT/db:1.0.0_build", "oci://$AT/db --chart-version 1.0.0+build"] {
        registry.run(&format!("weft render -f {source} --set storage=7Gi")).ok().prints(&["sizeLimit: 7Gi"]);
    }
    registry.run("helm package db --version 2.0.0").ok();
    registry.run("helm push db-2.0.0.tgz oci://$AT --plain-http").ok();
    let printed = registry.run("helm template r oci://$AT/db --version 2.0.0 --plain-http").ok();
    // Which stream has the lines about the pull depends on Helm's version.
    let printed = printed.err + &printed.out;
    assert!(printed.starts_with("Pulled: "), "{printed}");
    registry.lab.run("weft render -f -", &printed).ok().prints(&["kind: Secret"]);
}
