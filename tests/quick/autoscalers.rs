//! Which autoscaler `hpa` finds for a workload, against files that stand for the cluster.

use crate::lab::Lab;
use crate::objects::{autoscaler, deployment, object};

fn scaled_object(metadata: &str, target: &str) -> String {
    object("keda.sh/v1alpha1/ScaledObject", metadata, &format!("spec: {{scaleTargetRef: {{{target}}}}}"))
}

#[test]
fn a_count_is_kept_only_for_an_autoscaler_that_could_have_chosen_it() {
    let (hpa, keda) = (autoscaler("v2", "web"), scaled_object("s, namespace: x", "name: web"));
    let own = "labels: {applyset.kubernetes.io/part-of: r}";
    // Each has the live count, what else is live, what else is in the input, and the result.
    let cases = [
        (0, hpa.clone(), String::new(), 3),
        (0, hpa.replace("minReplicas: 2", "minReplicas: 0"), String::new(), 0),
        (0, keda.clone(), String::new(), 0),
        (0, keda.clone(), hpa, 0),
        (5, String::new(), keda.clone(), 5),
        (5, keda, scaled_object("s, namespace: x", "name: other"), 3),
        (5, scaled_object(&format!("s, namespace: x, {own}"), "name: web"), String::new(), 3),
        (5, scaled_object("s, namespace: z", "name: web"), String::new(), 3),
        (5, scaled_object("s, namespace: x", "name: web, kind: StatefulSet"), String::new(), 3),
        (5, scaled_object("s, namespace: x", "name: web, apiVersion: other.test/v1"), String::new(), 3),
    ];
    let lab = Lab::offline();
    for (count, live, input, expected) in cases {
        lab.file("live.yaml", deployment(&format!("web, {own}"), "i:1", &format!("replicas: {count}")) + &live);
        let rendered = lab.render(&(deployment("web", "i:1", "replicas: 3") + &input), "--live live.yaml -n x");
        assert_eq!(rendered[0]["spec"]["replicas"], expected, "{count} with {live} live and {input} in the input");
    }
}

#[test]
fn a_step_that_may_read_only_hpas_still_runs() {
    let lab = Lab::offline();
    lab.pipeline("steps: [{plugin: hpa, allow: {read: [HorizontalPodAutoscaler.autoscaling]}}]");
    let both = |spec| deployment("web", "i:1", spec) + &deployment("other", "i:1", spec);
    lab.file("live.yaml", both("replicas: 7") + &autoscaler("v2", "web") + &scaled_object("s", "name: other"));
    let rendered = lab.render(&both("replicas: 3"), "--plugins p --live live.yaml -n x");
    assert_eq!([&rendered[0]["spec"]["replicas"], &rendered[1]["spec"]["replicas"]], [7, 3]);
}
