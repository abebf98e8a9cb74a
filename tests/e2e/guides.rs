//! Each `sh` block of the guides, in order, on a real cluster.

use crate::lab::{Lab, Ran, start};
use crate::languages::script_of;

fn follow(page: &str) -> (Lab, Ran) {
    let lab = Lab::without_namespace();
    for example in ["estate", "plugins", "shop"] {
        lab.copy(&format!("examples/{example}"), &format!("examples/{example}"));
    }
    let ran = Ran::of(start(lab.command("sh -e"), script_of(&format!("docs/{page}.md")))).ok();
    (lab, ran)
}

#[test]
fn charts() {
    let (lab, ran) = follow("charts");
    ran.prints(&[
        "Notes of the chart db",
        "orders/db is up to date",
        "storage: 5Gi",
        "is taken over from Helm",
        "REVISION: 2",
    ]);
    lab.run("helm uninstall db -n billing", "").ok();
    assert!(!lab.exists("deployments,services,secrets -n billing"));
}

#[test]
fn stacks() {
    let (lab, ran) = follow("stacks");
    ran.prints(&[
        "0 errors",
        "# Release: prod/shop",
        "prod/shop     is installed (revision 1)",
        "staging/db    is deleted",
    ]);
    let spec = lab.get("deployment/shop -n prod")["spec"].clone();
    assert!(spec["replicas"] == 3 && spec.to_string().contains("128Mi") && !lab.exists("deployments -n staging"));
}

#[test]
fn secrets() {
    let ran = follow("secrets").1.prints(&[r#"password: "***""#]);
    assert_eq!(ran.out.matches("correct-horse").count(), 1, "{ran}");
}

#[test]
fn pull_requests() {
    follow("pull-requests").1.prints(&["is upgraded (revision 2)", "from revision 1 to 2", "admin"]);
}

#[test]
fn moving() {
    let (lab, ran) = follow("moving");
    ran.prints(&["adopted from kubectl apply", "Release checkout/shop is installed"])
        .never_says(&["restarts its pods"]);
    for namespace in ["storefront", "checkout"] {
        assert_eq!(lab.get(&format!("replicasets -n {namespace}"))["items"].as_array().unwrap().len(), 1);
    }
}
