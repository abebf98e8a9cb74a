//! Kubeconfigs and credentials. The real kubectl says what is right.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::lab::{Lab, Ran, eventually};
use crate::objects::{binding, config_map, config_maps, object, secret, service};
use crate::proxy::{Proxy, listen, script_server, socks, tunnel};

type Variables<'a> = &'a [(&'a str, &'a str)];

const EXEC_V1: &str = "client.authentication.k8s.io/v1";

/// A lab with a service account, `nobody`, that has no rights. Returns its token too.
fn lab_with_account() -> (Lab, String) {
    let lab = Lab::new();
    lab.create(&object("ServiceAccount", "nobody", ""));
    let token = lab.kubectl("create token nobody").out.trim().to_string();
    (lab, token)
}

fn admin(lab: &Lab) -> Value {
    serde_json::from_str(&read(lab, "kubeconfig")).unwrap()
}

fn read(lab: &Lab, name: &str) -> String {
    fs::read_to_string(lab.path(name)).unwrap()
}

fn address(lab: &Lab) -> String {
    admin(lab)["clusters"][0]["cluster"]["server"].as_str().unwrap().replace("https://", "")
}

/// Writes `conf/ig`, which is the lab's kubeconfig with another user and these fields of the cluster.
fn configure(lab: &Lab, user: Value, cluster: Value) -> Value {
    let mut config = admin(lab);
    config["users"][0]["user"] = user;
    config["clusters"][0]["cluster"].as_object_mut().unwrap().extend(cluster.as_object().unwrap().clone());
    lab.file("conf/ig", config.to_string());
    config
}

/// Runs a command with `conf/ig`, and with no proxy that this machine may have.
fn run(lab: &Lab, variables: Variables, line: &str, input: &str) -> Ran {
    let proxies = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"];
    let all = [&proxies.map(|name| (name, ""))[..], &[("KUBECONFIG", "conf/ig")], variables].concat();
    lab.run_with(&all, line, input)
}

/// Both programs read the same Secret, and the server's refusals show as whom and where.
#[track_caller]
fn both_act_as(lab: &Lab, variables: Variables, user: &str, namespace: &str) {
    let refusal = format!(r#"{user}" cannot get resource "secrets" in API group "" in the namespace "{namespace}""#);
    run(lab, variables, "kubectl get secret weft.r", "").exits(1).warns(&[&lab.fill(&refusal)]);
    run(lab, variables, "weft status r", "").fails(&[&lab.fill(&refusal)]);
}

#[track_caller]
fn both_fail(lab: &Lab, phrases: &[&str]) -> Ran {
    run(lab, &[], "kubectl get --raw /api", "").exits(1);
    run(lab, &[], "weft status r", "").fails(phrases)
}

/// A user whose credential plugin runs this shell, and then prints the file `conf/answer`. It logs its runs in `runs`.
fn plugin(lab: &Lab, shell: &str) -> Value {
    lab.file("conf/login.sh", format!("echo \"$KUBERNETES_EXEC_INFO\" >>runs\n{shell}\ncat conf/answer\n"));
    json!({"exec": {"apiVersion": EXEC_V1, "command": "sh", "args": ["conf/login.sh"], "interactiveMode": "IfAvailable"}})
}

fn answer(lab: &Lab, status: Value) {
    lab.file("conf/answer", json!({"apiVersion": EXEC_V1, "kind": "ExecCredential", "status": status}).to_string());
}

#[test]
fn files_are_merged_as_by_kubectl() {
    let (lab, token) = lab_with_account();
    let mut config = configure(&lab, json!({"token": token}), json!({}));
    let files = [("KUBECONFIG", "missing::first:conf/ig")];
    for first in ["", "current-context: ''", "{current-context: null, users: null}", "a: b\n---\ncurrent-context: x"] {
        both_act_as(lab.file("first", first), &files, ":nobody", "$NS");
    }
    config["contexts"][0]["context"]["namespace"] = "".into();
    both_act_as(lab.file("first", json!({"contexts": config["contexts"]}).to_string()), &files, ":nobody", "default");

    let twin = config["clusters"][0].clone();
    config["clusters"].as_array_mut().unwrap().push(twin);
    // kubectl refuses a name that a file repeats. Weft has always used the first.
    run(lab.file("conf/ig", config.to_string()), &[], "weft status r", "").fails(&[r#":nobody" cannot get resource"#]);
}

#[test]
fn the_credentials_that_count_are_those_of_kubectl() {
    let (lab, token) = lab_with_account();
    let root = admin(&lab)["users"][0]["user"]["token"].clone();
    lab.file("conf/token", format!("{token}\n"));
    let broken = plugin(&lab, "exit 1")["exec"].take();
    for user in [
        json!({"tokenFile": "token"}),
        json!({"tokenFile": "token", "token": root}),
        json!({"tokenFile": "token", "token": "", "client-certificate": "", "as": "", "username": ""}),
        json!({"tokenFile": "missing", "token": token}),
        json!({"token": token, "exec": broken}),
        json!({"token": root, "as": "someone:nobody"}),
    ] {
        configure(&lab, user, json!({"certificate-authority-data": "", "tls-server-name": "", "proxy-url": ""}));
        both_act_as(&lab, &[], ":nobody", "$NS");
    }
    configure(&lab, json!({"token": root, "as": "a", "as-groups": ["system:masters"]}), json!({}));
    run(&lab, &[], "kubectl get secrets --as b", "").ok();
    run(&lab, &[], "weft list --as b", "").ok();

    configure(&lab, json!({"tokenFile": "missing"}), json!({}));
    both_fail(&lab, &["`tokenFile`", "missing"]);
    configure(&lab, json!({"token": "hunter2\nmore"}), json!({}));
    both_fail(&lab, &["line break"]).never_says(&["hunter2"]);
}

#[test]
fn proxies_are_chosen_as_by_kubectl() {
    let (lab, token) = lab_with_account();
    let user = json!({"token": token});
    let (dead, open) = (listen(drop), tunnel(address(&lab), "CONNECT"));
    // "me:p@ss"
    let guarded = format!("http://me:p%40ss@{}", tunnel(address(&lab), "Basic bWU6cEBzcw=="));
    // Only a proxy can reach it.
    let hidden = json!({"server": "https://cluster.invalid", "tls-server-name": "kubernetes"});
    let mut hidden_with_proxy = hidden.clone();
    hidden_with_proxy["proxy-url"] = format!("http://{open}").into();
    let cases: [(Value, Variables); 5] = [
        (hidden.clone(), &[("HTTPS_PROXY", &format!("socks5://{}", socks(address(&lab))))]),
        (json!({}), &[("HTTPS_PROXY", &format!("http://{dead}"))]),
        (hidden.clone(), &[("HTTPS_PROXY", &open), ("NO_PROXY", "other.invalid,10.0.0.0/8")]),
        (hidden, &[("https_proxy", &guarded), ("HTTP_PROXY", &dead)]),
        (hidden_with_proxy, &[("NO_PROXY", "*"), ("HTTPS_PROXY", &dead)]),
    ];
    for (cluster, variables) in cases {
        configure(&lab, user.clone(), cluster);
        both_act_as(&lab, variables, ":nobody", "$NS");
    }
}

#[test]
fn a_server_with_no_scheme_is_plain_http_and_gets_no_credentials() {
    let (lab, token) = lab_with_account();
    configure(&lab, json!({"token": token}), json!({"server": address(&lab)}));
    both_fail(&lab, &["`server`", "https://"]);

    let _proxy = Proxy::start(&lab);
    let proxied: Value = serde_json::from_str(&read(&lab, "proxied")).unwrap();
    let server = proxied["clusters"][0]["cluster"]["server"].as_str().unwrap().replace("http://", "");
    configure(&lab, json!({"token": token}), json!({"server": server}));
    // `nobody` may not do this, so it is done as the administrator behind the proxy.
    run(&lab, &[], "kubectl get secrets", "").ok();
    run(&lab, &[], "weft list", "").ok();
}

#[test]
fn an_x509_v1_client_certificate_works() {
    let lab = Lab::new();
    let serving = admin(&lab)["clusters"][0]["cluster"]["certificate-authority"].take();
    symlink(Path::new(serving.as_str().unwrap()).ancestors().nth(2).unwrap(), lab.path("plane")).unwrap();
    // OpenSSL has to be asked for v1 since 3.2, and before that does not know the flag.
    let script = "set -e; cd conf; signed='-CA ../plane/clients.crt -CAkey ../plane/clients.key -set_serial 1 -out crt'
        openssl req -newkey rsa:2048 -nodes -subj /CN=old -keyout key -out csr
        openssl req -x509v1 -in csr $signed || openssl x509 -req -in csr $signed
        openssl x509 -in crt -text";
    lab.file("conf/sign.sh", script).run("sh conf/sign.sh", "").ok().prints(&["Version: 1 "]);
    let [certificate, key] = ["conf/crt", "conf/key"].map(|name| read(&lab, name));
    answer(&lab, json!({"clientCertificateData": certificate, "clientKeyData": key}));
    for user in [
        json!({"client-certificate": "crt", "client-key": "key"}),
        json!({"client-certificate-data": BASE64_STANDARD.encode(&certificate), "client-key": "key"}),
        plugin(&lab, ""),
    ] {
        configure(&lab, user, json!({}));
        both_act_as(&lab, &[], "old", "$NS");
    }
    configure(&lab, json!({"client-certificate": "../plane/clients.crt", "client-key": "key"}), json!({}));
    both_fail(&lab, &["does not belong to the client certificate"]);
}

#[test]
fn a_plugin_runs_once_and_never_eats_the_manifests() {
    let lab = Lab::new();
    answer(&lab, json!({"token": admin(&lab)["users"][0]["user"]["token"]}));
    let mut user = plugin(&lab, "head -c 100 >>eaten");
    user["exec"]["provideClusterInfo"] = true.into();
    let extension = json!({"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}});
    configure(&lab, user.clone(), json!({"extensions": [extension]}));
    run(&lab, &[], "weft apply r -f - --yes --as me --as-group system:masters", &config_maps(0..3, "a")).ok();
    assert_eq!(lab.config_maps(), ["c00", "c01", "c02"]);
    run(&lab, &[], "kubectl get --raw /api", "input").ok();
    let runs: Vec<Value> =
        serde_json::Deserializer::from_str(&read(&lab, "runs")).into_iter().map(Result::unwrap).collect();
    assert_eq!((runs.len(), &runs[0], read(&lab, "eaten")), (2, &runs[1], String::new()));

    user["exec"]["interactiveMode"] = "Always".into();
    configure(&lab, user, json!({}));
    both_fail(&lab, &["not a terminal"]);
}

#[test]
fn a_plugin_that_is_missing_or_fails_is_named() {
    let lab = Lab::without_namespace();
    let mut user = plugin(&lab, "echo 'your session has ended' >&2; exit 3");
    configure(&lab, user.clone(), json!({}));
    both_fail(&lab, &["your session has ended", "plugin `sh` failed"]);
    user["exec"]["command"] = "acme-login".into();
    user["exec"]["installHint"] = "brew install acme".into();
    configure(&lab, user, json!({}));
    both_fail(&lab, &["`acme-login` was not found", "help: brew install acme"]);
}

#[test]
fn a_plugin_may_print_up_to_the_limit_and_no_more() {
    let lab = Lab::new();
    answer(&lab, json!({"token": admin(&lab)["users"][0]["user"]["token"]}));
    let list_with = |bytes: usize| {
        let padding = bytes - read(&lab, "conf/answer").len();
        configure(&lab, plugin(&lab, &format!("head -c {padding} /dev/zero | tr '\\0' ' '")), json!({}));
        run(&lab, &[], "weft list", "")
    };
    list_with(16 << 20).ok();
    list_with((16 << 20) + 1).fails(&["plugin `sh` printed more than 16 MiB"]);
}

#[test]
fn a_token_that_expires_in_mid_run_is_replaced() {
    let (lab, later) = lab_with_account();
    lab.create(&(binding("edit", "ClusterRole/edit", "name: nobody") + &secret("session", "")));
    let first = lab.kubectl("create token nobody --bound-object-kind Secret --bound-object-name session").out;
    answer(&lab, json!({"token": first.trim()}));
    configure(&lab, plugin(&lab, ""), json!({}));
    let balancer = service("s", "type: LoadBalancer, loadBalancerClass: by.test/hand") + &config_map("c", "");
    let apply = lab.start("weft apply r -f - --yes --kubeconfig conf/ig", &balancer);
    eventually("the apply is waiting", || lab.exists("service/s"));
    answer(&lab, json!({"token": later}));
    lab.kubectl("delete secret session");
    eventually("the plugin has run again", || read(&lab, "runs").lines().count() > 1);
    lab.patch("service/s --subresource status", "status: {loadBalancer: {ingress: [{ip: 127.0.0.1}]}}");
    Ran::of(apply).ok();
    assert_eq!(read(&lab, "runs").lines().count(), 2);
}

/// An issuer that accepts each refresh token once, starting with `r0`.
fn issuer(id_token: String) -> String {
    let mut issued = 0;
    let address = script_server(move |head, body| {
        if head.starts_with("GET /.well-known/openid-configuration ") {
            let host = head.lines().find(|line| line.to_lowercase().starts_with("host: ")).unwrap();
            return (200, json!({"token_endpoint": format!("http://{}/token", &host[6..])}));
        }
        let has = |field: &str| body.split('&').any(|given| given == field);
        if !has("client_secret=s") || !has(&format!("refresh_token=r{issued}")) {
            return (400, json!({"error": "invalid_grant"}));
        }
        issued += 1;
        (200, json!({"access_token": "a", "id_token": id_token, "refresh_token": format!("r{issued}")}))
    });
    format!("http://{address}")
}

#[test]
fn an_oidc_login_survives_single_use_refresh_tokens() {
    let (lab, token) = lab_with_account();
    let expired = format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#));
    let login = json!({
        "idp-issuer-url": issuer(token.clone()), "client-id": "c", "client-secret": "s", "id-token": expired, "refresh-token": "r0",
    });
    configure(&lab, json!({"auth-provider": {"name": "oidc", "config": login}}), json!({}));
    fs::rename(lab.path("conf/ig"), lab.path("real")).unwrap();
    symlink(lab.path("real"), lab.path("conf/ig")).unwrap();
    fs::set_permissions(lab.path("real"), fs::Permissions::from_mode(0o640)).unwrap();

    let at_once = [(); 3].map(|()| lab.start("weft status r --kubeconfig conf/ig", ""));
    at_once.into_iter().for_each(|weft| _ = Ran::of(weft).fails(&[":nobody\" cannot get"]));
    assert!(read(&lab, "real").contains("refresh-token: r1\n") && !lab.path("conf/ig.lock").exists());
    assert_eq!(fs::metadata(lab.path("real")).unwrap().permissions().mode() & 0o777, 0o640);

    both_act_as(lab.file("real", read(&lab, "real").replace(&token, &expired)), &[], ":nobody", "$NS");
    assert!(read(&lab, "real").contains("refresh-token: r2\n"));
    lab.file("real", read(&lab, "real").replace(&token, &expired).replace("refresh-token: r2", "refresh-token: r0"));
    both_fail(&lab, &["invalid_grant", "log in again"]);
}
