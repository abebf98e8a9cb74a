//! Built-in transforms, with the API server as the judge.

use serde_json::{Value, json};

use crate::api::Api;
use crate::lab::{Lab, eventually};
use crate::objects::{config_map, namespace, object, package};

/// Fields that have the word in their name and refer to nothing in a namespace.
const NO_REFERENCES: [&str; 2] = ["shareProcessNamespace", "volumeNamespace"];

/// For each field under a schema whose name has "namespace": its pointer, and a value in which it names `old`.
fn references(all: &Value, schema: &Value, at: &str) -> Vec<(String, Value)> {
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        let is_skipped = name.ends_with(".ObjectMeta") || name.ends_with(".JSONSchemaProps");
        return if is_skipped { Vec::new() } else { references(all, &all[name], at) };
    }
    let mut found = Vec::new();
    if schema["items"].is_object() {
        let items = references(all, &schema["items"], &format!("{at}/0"));
        found.extend(items.into_iter().map(|(at, item)| (at, json!([item]))));
    }
    if schema["additionalProperties"].is_object() {
        let values = references(all, &schema["additionalProperties"], &format!("{at}/k"));
        found.extend(values.into_iter().map(|(at, value)| (at, json!({"k": value}))));
    }
    for (key, child) in schema["properties"].as_object().into_iter().flatten() {
        let at = format!("{at}/{key}");
        if at == "/status" || NO_REFERENCES.contains(&key.as_str()) {
            continue;
        }
        if !key.to_lowercase().contains("namespace") {
            found.extend(references(all, child, &at).into_iter().map(|(at, value)| (at, json!({key: value}))));
            continue;
        }
        let mut reference = json!({
            "name": "it", "secretName": "it", "endpoints": "it", "kind": "ServiceAccount", "resource": "serviceaccounts",
        });
        reference.as_object_mut().unwrap().retain(|key, _| schema["properties"][key].is_object());
        reference[key] = match child["type"].as_str() {
            Some("string") => json!("old"),
            Some("array") => json!(["old"]),
            _ => {
                json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["old"]}]})
            }
        };
        found.push((at, reference));
    }
    found
}

#[test]
fn every_reference_by_namespace_in_the_servers_schemas_follows_a_move() {
    let lab = Lab::without_namespace();
    let all = &Api::of(&lab).get("/openapi/v2").unwrap()["definitions"];
    let (mut fields, mut input) = (Vec::new(), String::new());
    for (name, schema) in all.as_object().unwrap() {
        let kind = &schema["x-kubernetes-group-version-kind"][0];
        let [group, version, kind] = ["group", "version", "kind"].map(|key| kind[key].as_str().unwrap_or_default());
        // Other tests' CRDs are not built in, and a review is a question that the server does not store.
        let is_built_in = name.starts_with("io.k8s.api") || name.starts_with("io.k8s.kube-aggregator");
        if !is_built_in || kind.is_empty() || kind.ends_with("List") || kind.ends_with("Review") {
            continue;
        }
        for (at, mut value) in references(all, schema, "") {
            value["apiVersion"] = format!("{group}/{version}").trim_start_matches('/').into();
            (value["kind"], value["metadata"]) = (kind.into(), json!({"name": format!("r{}", fields.len())}));
            input += &format!("---\n{value}\n");
            fields.push(format!("{kind} {at}"));
        }
    }
    assert!(fields.len() > 100 && fields.contains(&"ValidatingAdmissionPolicyBinding /spec/paramRef/namespace".into()));
    for kind in ["ConfigMap", "Endpoints", "PersistentVolumeClaim", "Secret", "Service", "ServiceAccount"] {
        input += &object(kind, "it, namespace: old", "");
    }
    lab.pipeline("steps: [{plugin: move-namespace, config: {from: old, to: new}}]");
    let output = lab.render(&(input + &namespace("old")), "--plugins p");
    let is_left = |object: &Value| object.to_string().contains(r#""old""#) || !object.to_string().contains(r#""new""#);
    let left: Vec<_> =
        fields.iter().zip(&output).filter(|(_, object)| is_left(object)).map(|(field, _)| field).collect();
    assert!(left.is_empty(), "add these to plugins/move-namespace/src/places.rs: {left:#?}");
}

/// What a pod may have, allowed or not: each a pointer into it and a value. `C` stands for one of its containers.
fn features() -> Vec<(String, Value)> {
    let mut features: Vec<(String, Value)> = Vec::new();
    let mut add = |at: &str, values: Value| {
        features.extend(values.as_array().unwrap().iter().map(|value| (at.into(), value.clone())))
    };
    let profiles =
        json!([{"type": "Unconfined"}, {"type": "RuntimeDefault"}, {"type": "Localhost", "localhostProfile": "p"}]);
    for owner in ["/spec", "C"] {
        let mut context = |key: &str, values| add(&format!("{owner}/securityContext/{key}"), values);
        context("runAsUser", json!([0, 1000]));
        context("runAsGroup", json!([0]));
        context("runAsNonRoot", json!([true, false]));
        context("seccompProfile", profiles.clone());
        context("appArmorProfile", profiles.clone());
        context(
            "seLinuxOptions/type",
            json!(["spc_t", "", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"]),
        );
        context("seLinuxOptions", json!([{"user": "u"}, {"role": "r"}, {"level": "s0"}]));
        context("windowsOptions", json!([{"hostProcess": false}, {"runAsUserName": "ContainerAdministrator"}]));
    }
    for key in ["hostNetwork", "hostPID", "hostIPC", "hostUsers", "shareProcessNamespace"] {
        add(&format!("/spec/{key}"), json!([true, false]));
    }
    add("/spec/os/name", json!(["linux", "windows"]));
    let sysctls = "kernel.shm_rmid_forced kernel.msgmax net.core.somaxconn net/ipv4/tcp_syncookies";
    let ipv4 = "ip_local_port_range ip_local_reserved_ports ip_unprivileged_port_start ping_group_range tcp_fin_timeout \
        tcp_keepalive_intvl tcp_keepalive_probes tcp_keepalive_time tcp_rmem tcp_syncookies tcp_wmem tcp_notsent_lowat ip_forward";
    let sysctls =
        sysctls.split(' ').map(String::from).chain(ipv4.split_whitespace().map(|name| format!("net.ipv4.{name}")));
    add("/spec/securityContext/sysctls", sysctls.map(|name| json!([{"name": name, "value": "1"}])).collect());
    let volumes = json!({
        "hostPath": {"path": "/"}, "nfs": {"server": "s", "path": "/"}, "gitRepo": {"repository": "r"}, "iscsi": null,
        "emptyDir": {}, "configMap": {"name": "c"}, "secret": {"secretName": "s"}, "csi": {"driver": "d"}, "projected": {},
        "downwardAPI": {}, "persistentVolumeClaim": {"claimName": "c"},
    });
    add(
        "/spec/volumes",
        volumes.as_object().unwrap().iter().map(|(key, source)| json!([{"name": "v", key: source}])).collect(),
    );
    add(
        "/metadata/annotations/container.apparmor.security.beta.kubernetes.io~1a",
        json!(["unconfined", "runtime/default", "localhost/p"]),
    );
    add(
        "/metadata/annotations/seccomp.security.alpha.kubernetes.io~1pod",
        json!(["unconfined", "runtime/default", "docker/default", "localhost/p"]),
    );
    add("/metadata/annotations/container.seccomp.security.alpha.kubernetes.io~1a", json!(["unconfined"]));
    add("C/securityContext/privileged", json!([true, false]));
    add("C/securityContext/allowPrivilegeEscalation", json!([true, false]));
    add("C/securityContext/procMount", json!(["Default"]));
    add(
        "C/securityContext/capabilities/add",
        json!([["NET_BIND_SERVICE"], ["CAP_SYS_ADMIN"], ["SYS_ADMIN"], ["CHOWN"]]),
    );
    add("C/securityContext/capabilities/drop", json!([["all"], ["ALL"], []]));
    add("C/ports", json!([[{"containerPort": 80}], [{"containerPort": 80, "hostPort": 80}]]));
    for handler in ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle/postStart", "lifecycle/preStop"] {
        let [away, own] = ["h.test", ""].map(|host| json!({"port": 80, "host": host}));
        add(&format!("C/{handler}"), json!([{"httpGet": away}, {"tcpSocket": away}, {"httpGet": own}]));
    }
    // The server takes each of these only together with another field.
    let container = |context: Value| json!([{"name": "a", "image": "a", "securityContext": context}]);
    add(
        "/spec",
        json!([
            {"hostUsers": false, "containers": container(json!({"procMount": "Unmasked"}))},
            {"hostNetwork": true, "containers": container(json!({"windowsOptions": {"hostProcess": true}}))},
        ]),
    );
    features
}

fn pod_with(number: usize, features: &[&(String, Value)], random: &mut fastrand::Rng) -> Value {
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("p{number}")}, "spec": {
        "initContainers": [{"name": "i", "image": "a", "restartPolicy": "Always"}],
        "containers": [{"name": "a", "image": "a"}],
    }});
    for (at, value) in features {
        let container = if random.bool() || pod["spec"]["initContainers"].is_null() {
            "/spec/containers/0"
        } else {
            "/spec/initContainers/0"
        };
        let at = at.strip_prefix('C').map_or(at.clone(), |rest| format!("{container}{rest}"));
        let place = at.split('/').skip(1).fold(&mut pod, |parent, key| match key {
            "0" => &mut parent[0],
            _ => &mut parent[key.replace("~1", "/")],
        });
        *place = value.clone();
    }
    pod
}

/// The kubelet's rule, which the server does not check.
fn can_start(pod: &Value) -> bool {
    let spec = &pod["spec"];
    ["containers", "initContainers"].iter().flat_map(|list| spec[list].as_array().into_iter().flatten()).all(
        |container| {
            let get = |at: &str| {
                [container, spec].into_iter().find_map(|owner| owner.pointer(&format!("/securityContext/{at}")))
            };
            let is_root = get("runAsUser") == Some(&json!(0)) || get("windowsOptions/runAsUserName").is_some();
            !is_root || get("runAsNonRoot") != Some(&json!(true))
        },
    )
}

/// Each feature is tried alone. `WEFT_PODS` says how many mixtures follow.
#[test]
fn restricted_warns_of_exactly_the_pods_that_the_server_rejects_and_breaks_none() {
    let lab = Lab::new();
    let (api, strict) = (Api::of(&lab), format!("{}-strict", lab.ns));
    lab.create(&namespace("$NS-strict, labels: {pod-security.kubernetes.io/enforce: restricted}"));
    for namespace in [&lab.ns, &strict] {
        let account = format!("/api/v1/namespaces/{namespace}/serviceaccounts/default");
        eventually("the default account exists", || api.get(&account).is_ok());
    }
    let (features, mut random) = (features(), fastrand::Rng::with_seed(15));
    let mut pods = Vec::new();
    for number in 0..features.len() + std::env::var("WEFT_PODS").map_or(150, |count| count.parse().unwrap()) {
        let chosen = match features.get(number) {
            Some(feature) => vec![feature],
            None => (0..random.usize(2..5)).map(|_| random.choice(&features).unwrap()).collect(),
        };
        let pod = pod_with(number, &chosen, &mut random);
        match api.dry_run_create(&lab.ns, &pod) {
            Ok(_) => pods.push(pod),
            Err(error) => assert!(chosen.len() > 1, "{pod}: {error}"),
        }
    }
    let input: String = pods.iter().map(|pod| format!("---\n{pod}\n")).collect();
    lab.pipeline("steps: [{plugin: pod-defaults, config: {restricted: true}}]");
    let ran = lab.run("weft render -f - --plugins p -o json", &input).ok();
    let mut rejected = 0;
    for (before, after) in pods.iter().zip(ran.json()["items"].as_array().unwrap()) {
        let verdict = api.dry_run_create(&strict, after).err();
        assert!(verdict.as_ref().is_none_or(|error| error.contains("violates PodSecurity")), "{before}: {verdict:?}");
        assert!(can_start(after) || !can_start(before), "{before}");
        let is_warned = ran.err.contains(&format!("Pod/{} (", after["metadata"]["name"].as_str().unwrap()));
        assert_eq!(is_warned, verdict.is_some(), "{before}: {verdict:?}");
        rejected += usize::from(is_warned);
    }
    println!("{} pods, of which the server rejects {rejected}", pods.len());
    assert!(rejected > 50 && pods.len() - rejected > 50);
}

#[test]
fn set_with_null_keeps_the_text_that_the_last_revision_has() {
    let lab = Lab::new();
    package(&lab, "a", "parameters: {o: {type: object, default: {k: v, j: v}}}");
    lab.file("a/c.yaml.j2", object("ConfigMap", "c", "data: {{ o }}"));
    lab.weft(r#"apply r -f a --yes --set o={"k":"null"}"#).ok();
    lab.weft("apply r -f a --yes --set o.k=null").ok().prints(&["up to date"]).warns(&["`o.k` stays the text"]);
    lab.file("v.yaml", "o: {k: null}").weft("apply r -f a --yes --values v.yaml").ok();
    lab.weft("apply r -f a --yes --set o.k=null").ok().prints(&["up to date"]).never_says(&["stays"]);
    assert_eq!(lab.get("configmap/c")["data"], json!({"j": "v"}));
}

#[test]
fn helm_gets_its_generate_name_back_from_the_post_renderer() {
    let lab = Lab::offline();
    lab.copy("integrations/helm", "plugin").run("helm plugin install plugin", "").ok();
    lab.file("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    let nameless = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  generateName: run-\n";
    lab.file("chart/templates/job.yaml", nameless).file("chart/templates/c.yaml", config_map("c", ""));
    lab.pipeline(crate::interop::LABELS);
    let ran = lab.run("helm template web chart --post-renderer weft --post-renderer-args --plugins=p", "").ok();
    assert_eq!(ran.prints(&["generateName: run-"]).out.matches("team: blue").count(), 2);
}
