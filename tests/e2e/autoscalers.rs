//! Replica counts at zero, and under KEDA, on the real server.

use crate::lab::{Lab, eventually};
use crate::objects::{autoscaler, binding, deployment, object};

const NONE: [&str; 0] = [];

fn web(spec: &str) -> String {
    deployment("web", "app:1", spec)
}

fn autoscaled(spec: &str) -> String {
    web(spec) + &autoscaler("v2", "web")
}

#[track_caller]
fn replicas(lab: &Lab) -> u64 {
    lab.get("deployment/web")["spec"]["replicas"].as_u64().unwrap()
}

#[test]
fn a_workload_that_its_manifest_stopped_starts_again() {
    let lab = Lab::new();
    let apply = |input: &str| {
        lab.apply(input, "--no-wait").ok();
        replicas(&lab)
    };
    assert_eq!(apply(&autoscaled("replicas: 0")), 0);
    assert_eq!(apply(&autoscaled("replicas: 3")), 3);
    assert_eq!(apply(&web("replicas: 0")), 0);
    lab.weft("rollback r --yes --no-wait").ok();
    assert_eq!(replicas(&lab), 3);
    assert_eq!(apply(&web("replicas: 0")), 0);
    assert_eq!(apply(&autoscaled("")), 2);
    assert_eq!(lab.actions(&autoscaled(""), ""), NONE);

    lab.apply(&autoscaled("replicas: 0"), "--no-wait").ok().warns(&["0 is ignored", "HorizontalPodAutoscaler/"]);
    assert_eq!(replicas(&lab), 2);
}

#[test]
fn a_workload_that_someone_else_stopped_stays_so_with_a_warning() {
    let lab = Lab::new();
    let input = autoscaled("replicas: 3");
    lab.apply(&input, "--no-wait").ok();
    lab.kubectl("scale deployment/web --replicas 0");
    lab.apply(&input, "--no-wait").ok().prints(&["up to date"]).warns(&["it stays at 0", "kubectl scale"]);
    let changed = input.replace("app:1", "app:2");
    lab.apply(&changed, "--no-wait").ok().warns(&["it stays at 0"]);
    assert_eq!((replicas(&lab), lab.actions(&changed, "")), (0, vec![]));

    // A zero from before the HPA was no pause of it.
    lab.apply(&web("replicas: 0").replace("app:1", "app:2"), "--no-wait").ok();
    lab.apply(&changed, "--no-wait").ok();
    assert_eq!(replicas(&lab), 3);
}

#[test]
fn keda_keeps_its_count_for_whoever_may_read_scaled_objects() {
    let lab = Lab::new();
    let schema = "{openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}";
    let spec = format!(
        "spec: {{group: keda.sh, scope: Namespaced, names: {{kind: ScaledObject, plural: scaledobjects}}, \
         versions: [{{name: v1alpha1, served: true, storage: true, schema: {schema}}}]}}"
    );
    lab.create(&object("apiextensions.k8s.io/v1/CustomResourceDefinition", "scaledobjects.keda.sh", &spec));
    lab.create(&binding("b", "ClusterRole/edit", "name: deployer"));
    let as_deployer = "--as system:serviceaccount:$NS:deployer";
    let input = web("replicas: 3");
    lab.apply(&input, "--no-wait").ok();
    let paused = object(
        "keda.sh/v1alpha1/ScaledObject",
        "web, annotations: {autoscaling.keda.sh/paused-replicas: '0'}",
        "spec: {scaleTargetRef: {name: web}}",
    );
    eventually("the kind is served", || lab.run("kubectl create -f -", &paused).code == Some(0));
    lab.kubectl("scale deployment/web --replicas 0");
    lab.apply(&input, "--no-wait").ok().prints(&["up to date"]).never_says(&["warning"]);
    let changed = input.replace("app:1", "app:2");
    lab.apply(&changed, "--no-wait").ok();
    assert_eq!((replicas(&lab), lab.actions(&changed, "")), (0, vec![]));

    eventually("the role is in force", || {
        lab.run(&format!("kubectl auth can-i list hpa {as_deployer}"), "").code == Some(0)
    });
    assert_eq!(lab.actions(&changed, as_deployer), ["update Deployment/web"]);
    let uid = lab.uid("scaledobject/web");
    let owner = format!("{{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, name: web, uid: {uid}}}");
    lab.create(&autoscaler("v2", "web").replacen("name: web", &format!("name: keda, ownerReferences: [{owner}]"), 1));
    lab.plan(&changed, &format!("--exit-code {as_deployer}")).ok().never_says(&["warning"]);
}
