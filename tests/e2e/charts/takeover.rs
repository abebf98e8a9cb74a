//! `--from-helm`, and adopting what Helm has installed.

use super::{KEPT_PASSWORD, chart, contents};
use crate::lab::Lab;
use crate::objects::*;

fn installed_by_helm(flags: &str) -> Lab {
    let lab = Lab::new();
    let web = deployment("web", "app:{{ .Values.tag }}", "")
        .replace("{labels:", "{annotations: {revision: '{{ .Release.Revision }}', big: '{{ .Values.big }}' }, labels:");
    let hook = job("migrate, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}", "tool:1", "");
    let optional = format!("{{{{ if .Values.more }}}}\n{}{{{{ end }}}}", config_map("more", ""));
    chart(&lab, "c", "", &[KEPT_PASSWORD, &web, &hook, &optional]);
    lab.file("c/values.yaml", "tag: default");
    lab.run(&format!("helm install r c --set tag=1 {flags}"), "").ok();
    lab.file("mine.yaml", "big: 2000000");
    lab.run(&format!("helm upgrade r c --set tag=2,more=true --values mine.yaml {flags}"), "").ok();
    lab
}

#[test]
fn a_takeover_changes_nothing_and_leaves_helm_no_release() {
    for flags in ["--server-side=true", "--server-side=false"] {
        let lab = installed_by_helm(flags);
        let state = || {
            (contents(&lab, "deployments,configmaps"), lab.get("secret/login")["data"].clone(), lab.uid("job/migrate"))
        };
        let before = state();
        let plan =
            lab.weft("plan r -f c --from-helm --out saved").ok().warns(&["the same objects as Helm's revision 2"]);
        plan.prints(&["take over from Helm"]).never_says(&["restarts its pods", "migrate"]);
        lab.run("helm status r", "").ok();
        lab.weft("apply --plan saved").ok();
        assert_eq!(state(), before);
        lab.run("helm uninstall r", "").exits(1).warns(&["not found"]);
        for again in ["--from-helm", "--reuse-values"] {
            lab.weft(&format!("apply r -f c {again}")).ok().prints(&["up to date"]);
        }
        lab.weft("apply r -f c --yes").fails(&["would drop them", "--reuse-values"]);

        lab.weft("apply r -f c --reuse-values --set tag=3 --yes").ok().prints(&["recreate Job/"]);
        let template = lab.get("deployment/web")["spec"]["template"].clone();
        assert_eq!(
            [&template["metadata"]["annotations"]["revision"], &template["spec"]["containers"][0]["image"]],
            ["3", "app:3"]
        );
        assert!(lab.exists("configmap/more") && lab.get("secret/login")["data"] == before.1);
    }
}

#[test]
fn a_release_that_has_gone_back_to_helm_can_be_taken_over_again() {
    let lab = installed_by_helm("");
    lab.weft("plan r -f c").fails(&["`weft apply --from-helm` takes that over"]);
    lab.weft("apply r -f c --from-helm --yes").ok();
    lab.weft("delete r --orphan --yes").ok();
    lab.kubectl("label secrets -l owner=retired-by-weft,name=r owner=helm --overwrite");
    lab.run("helm upgrade r c --reuse-values --set tag=3 --take-ownership --force-conflicts", "").ok();
    lab.weft("apply r -f c --from-helm --yes")
        .ok()
        .prints(&["is taken over from Helm"])
        .never_says(&["restarts its pods"]);
}

#[test]
fn a_takeover_says_what_differs_and_takes_only_that_releases_objects() {
    let lab = installed_by_helm("");
    lab.weft("plan r -f c --from-helm --set more=false")
        .ok()
        .warns(&["this is also an upgrade", "belong to no release: ConfigMap/more"]);
    lab.weft("plan other -f c --from-helm").fails(&["there is no Helm release `other`"]);
    lab.run("weft plan r -f - --from-helm", &config_map("c", "")).fails(&["with one chart"]);
    lab.create(&config_map("theirs", ""));
    lab.file("c/templates/theirs.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs} }");
    lab.weft("apply r -f c --from-helm --yes").fails(&["theirs", "--adopt"]);
    lab.run("helm status r", "").ok();
    lab.kubectl("label secret/sh.helm.release.v1.r.v2 status=pending-upgrade --overwrite");
    lab.weft("plan r -f c --from-helm").fails(&["is `pending-upgrade`"]);
}

#[test]
fn an_adoption_that_would_replace_or_remove_a_secrets_value_is_blocked_until_the_user_says_so() {
    let lab = installed_by_helm("");
    let (password, piped) =
        (lab.get("secret/login")["data"].clone(), lab.run("helm template r c --set tag=2", "").ok().out);
    for input in [piped.clone(), secret("login", ""), secret("login", "other: key")] {
        lab.apply(&input, "--adopt").fails(&["its value of `password`", "--overwrite-secrets"]);
    }
    assert_eq!(lab.get("secret/login")["data"], password);
    lab.weft("plan r -f c --set tag=2 --adopt").ok();
    lab.apply(&piped, "--adopt --overwrite-secrets").ok();
    assert_ne!(lab.get("secret/login")["data"], password);
}
