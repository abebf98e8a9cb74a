//! The shared chart beside the real Helm, and the length of real upgrades' plans.

use super::corpus;
use crate::charts::contents;
use crate::lab::Lab;
use crate::plane::ControlPlane;

/// Two screens of a terminal.
const MAX_LINES: usize = 120;
const KINDS: &str = "deployments,services,configmaps,horizontalpodautoscalers,ingresses";

#[test]
#[ignore = "needs WEFT_CORPUS"]
fn the_shared_chart_installs_and_upgrades_as_under_helm_with_a_short_plan() {
    let [helms, wefts] = [(); 2].map(|()| Lab::new());
    let source = corpus("../charts/podinfo");
    let first = format!("--values {source}/values-prod.yaml --set hpa.enabled=false");
    let second = format!(
        "{first} --set image.tag=7.0.0,ui.message=hello,hooks.preUpgrade.job.enabled=true,hooks.postUpgrade.job.enabled=true"
    );
    for (version, values) in [("6.0.0", first), ("7.0.0", second)] {
        for lab in [&helms, &wefts] {
            lab.run(&format!("helm package {source} --version {version} --app-version {version}"), "").ok();
        }
        helms.run(&format!("helm upgrade --install r podinfo-{version}.tgz {values}"), "").ok();
        let arguments = format!("r -f podinfo-{version}.tgz {values}");
        let plan = wefts.weft(&format!("plan {arguments}")).ok();
        assert!(plan.out.lines().count() <= MAX_LINES, "{}", plan.out);
        wefts.weft(&format!("apply {arguments} --yes")).ok().prints(&["Get the application URL"]);
        assert_eq!(contents(&wefts, KINDS), contents(&helms, KINDS));
        wefts.weft(&format!("apply {arguments}")).ok().prints(&["up to date"]);
    }
}

#[test]
#[ignore = "needs WEFT_CORPUS"]
fn the_plan_of_an_operators_upgrade_is_short_and_hides_no_right() {
    let plane = ControlPlane::start().unwrap();
    let lab = Lab::on(&plane);
    lab.weft(&format!("apply r -n default -f {} --no-wait --yes", corpus("cloudnative-pg-previous"))).ok();
    let plan = |flags: &str| lab.weft(&format!("plan r -n default -f {} {flags}", corpus("cloudnative-pg"))).ok();
    let (folded, full, json) = (plan("").out, plan("--full").out, plan("-o json").json());
    assert!(folded.lines().count() <= MAX_LINES && full.lines().count() > 2 * MAX_LINES, "{folded}");
    let rights = json["changes"].as_array().unwrap().iter().filter(|change| change["kind"] == "ClusterRole");
    for line in rights.flat_map(|change| change["diff"].as_str().unwrap().lines()) {
        assert!(folded.contains(line.split("  #").next().unwrap()), "{line}");
    }
}
