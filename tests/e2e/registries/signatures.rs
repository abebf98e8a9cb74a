//! Signatures, which the real cosign makes.

use std::fs;

use serde_json::json;

use super::Registry;
use crate::fleet::Fleet;

const FORMS: [&str; 2] = ["--new-bundle-format=false", "--new-bundle-format=true"];

impl Registry {
    /// It has the keys `good`, which is cosign's own kind, and `other`, which is RSA.
    fn with_keys() -> Self {
        let registry = Self::start(|_| {}, "", "");
        registry.lab.run("openssl genrsa -out rsa.pem 2048", "").ok();
        registry.cosign("generate-key-pair --output-key-prefix good");
        registry.cosign("import-key-pair --key rsa.pem --output-key-prefix other");
        registry
    }

    fn cosign(&self, arguments: &str) {
        let line = format!("cosign {}", arguments.replace("$AT", &format!("{}/plugins/mine", self.host)));
        // With these flags it contacts nothing but the registry.
        let offline =
            if arguments.contains("-key-pair") { "" } else { "--use-signing-config=false --tlog-upload=false -y" };
        self.lab.run_with(&[("COSIGN_PASSWORD", "")], &format!("{line} {offline}"), "").ok();
    }

    fn digest(&self, reference: &str) -> String {
        self.run(&format!("oras resolve --plain-http {reference}")).ok().out.trim().into()
    }

    /// Pushes `mine.wasm` with a manifest of its own.
    fn push(&self, tag: &str) -> String {
        self.run(&format!("oras push --plain-http $AT:{tag} mine.wasm:application/wasm -a tag={tag}")).ok();
        self.digest(&format!("$AT:{tag}"))
    }
}

#[test]
#[ignore = "needs docker-registry"]
fn only_what_a_trusted_key_has_signed_is_pulled_in_either_form_and_from_the_cache_too() {
    let mut registry = Registry::with_keys();
    let sha256 = registry.run("sha256sum mine.wasm").ok().out[..64].to_string();
    let mut cases = Vec::new();
    for (number, form) in FORMS.into_iter().enumerate() {
        let [signed, foreign, copied, unsigned] =
            ["signed", "foreign", "copied", "unsigned"].map(|name| format!("{name}{number}"));
        let [signed_digest, _, copied_digest, _] =
            [&signed, &foreign, &copied, &unsigned].map(|tag| registry.push(tag));
        registry.cosign(&format!("sign --key good.key {form} $AT:{signed}"));
        registry.cosign(&format!("sign --key other.key {form} $AT:{foreign}"));
        let [from, to] = [&signed_digest, &copied_digest].map(|digest| digest.replace(':', "-") + [".sig", ""][number]);
        registry.run(&format!("oras tag --plain-http $AT:{from} {to}")).ok();
        registry
            .run(&format!("weft plugin pull oci://$AT:{foreign} --verify-key good.pub --verify-key other.pub"))
            .ok();
        cases.extend([
            (signed, None),
            (foreign, Some("by no key")),
            (copied, Some("another artifact")),
            (unsigned, Some("no signature")),
        ]);
    }
    registry.push("attested");
    registry.lab.file("verdict.json", "{}");
    registry.cosign("attest --key good.key --predicate verdict.json $AT:attested");
    cases.push(("attested".into(), Some("an attestation")));

    let (pin, verified) = (format!("sha256: {sha256}"), format!("sha256: {sha256}, verify: {{keys: [../good.pub]}}"));
    for (tag, refusal) in &cases {
        registry.render(&format!(":{tag}"), &pin).ok();
        let by_flag = registry.run("weft render -f - --plugins p --verify-key good.pub");
        for ran in [by_flag, registry.render(&format!(":{tag}"), &verified)] {
            match refusal {
                Some(phrase) => ran.fails(&["cannot pull", phrase]).prints_nothing(),
                None => ran.ok().prints(&["by: mine"]),
            };
        }
    }
    registry.render(":foreign0", "verify: {keys: [../other.pub]}").ok().never_says(&["not pinned"]);
    registry.run("weft render -f - --plugins p --verify-key good.pub").fails(&["by no key of `--verify-key`"]);
    registry.run("weft render -f - --verify-key good.key").fails(&["good.key is not a public key"]);
    registry.render(":unsigned0", "verify: null").fails(&["`verify` needs `keys`"]);
    registry.lab.pipeline("steps: [{plugin: labels, verify: {keys: [../good.pub]}}]");
    registry.run("weft render -f - --plugins p").fails(&["only a plugin at an `oci://` address"]);

    registry.stop();
    for (tag, refusal) in &cases {
        registry.render(&format!(":{tag}"), &verified).exits(if refusal.is_some() { 2 } else { 0 });
    }
    registry.render(":signed1", &verified.replace("good", "other")).fails(&["cannot pull"]);
}

#[test]
#[ignore = "needs docker-registry"]
fn a_package_and_a_chart_need_the_controllers_key_as_well_as_the_releases() {
    let (registry, mut fleet) = (Registry::with_keys(), Fleet::installed());
    crate::objects::needing(&registry.lab, "a", "", &[]);
    registry.run("weft package push a oci://$AT/a:1").ok();
    registry.lab.copy("examples/estate/charts/db", "db").run("helm package db", "").ok();
    registry.run("helm push db-1.0.0.tgz oci://$AT --plain-http").ok();
    for name in ["a:1", "db:1.0.0"] {
        registry.cosign(&format!("sign --key other.key $AT/{name}"));
        registry.run(&format!("weft render -f oci://$AT/{name} --verify-key good.pub")).fails(&["by no key"]);
        registry.run(&format!("weft render -f oci://$AT/{name} --verify-key other.pub")).ok();
    }
    registry
        .run("weft render -f other --repo http://127.0.0.1:1 --verify-key good.pub")
        .fails(&["no cosign signature"]);

    let manifests = registry.lab.render(&registry.run("weft controller manifests --verify-key good.pub").ok().out, "");
    fleet.lab.file("keys.pem", manifests.iter().find_map(|object| object["data"]["keys.pem"].as_str()).unwrap());
    fleet.start(&format!("--allow-registry {} --verify-key keys.pem", registry.host));
    let key = |name: &str| json!({"keys": [fs::read_to_string(registry.lab.path(&format!("{name}.pub"))).unwrap()]});
    let source = |name: &str| format!("source: {{oci: {{url: 'oci://{}/plugins/mine/{name}'}}}}", registry.host);
    fleet
        .release("r", &format!("{}, verify: {}", source("db:1.0.0"), key("other")))
        .reaches("SourceFailed", &["by no key of `--verify-key`"]);
    registry.cosign("sign --key good.key $AT/db:1.0.0");
    fleet.change("values: {storage: 7Gi}").reaches("InstallSucceeded", &[]);
    assert!(fleet.lab.kubectl("get statefulsets,deployments -o yaml").out.contains("7Gi"));
    registry.run("weft package push a oci://$AT/b:1").ok();
    registry.cosign("sign --key good.key $AT/b:1");
    fleet
        .change(&format!("{}, values: null", source("b:1")))
        .reaches("SourceFailed", &["by no key of the Release's `verify`"]);
    fleet.change("verify: {keys: [/etc/passwd]}").reaches("InvalidSpec", &["`verify.keys[0]` is not a public key"]);
}
