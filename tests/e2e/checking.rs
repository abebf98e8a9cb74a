//! `weft check` beside a real API server.

pub mod damage;

use crate::lab::{Lab, repository};
use crate::objects::object;

use self::damage::Comparison;

#[test]
fn damage_to_everyday_objects_is_judged_as_the_server_judges_it() {
    let lab = Lab::new();
    let text = std::fs::read_to_string(repository("tests/e2e/checking/everyday.yaml")).unwrap();
    lab.run("weft check -f - -n $NS --strict", &text).ok();
    Comparison::of(&lab, lab.render(&text, "-n $NS --unmanaged"), 600).assert_agrees();
}

#[test]
fn with_a_cluster_its_crds_count_and_a_kind_that_it_lacks_is_an_error() {
    let lab = Lab::new();
    let schema =
        "{openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}}";
    let spec = format!(
        "spec: {{group: $NS.test, scope: Namespaced, names: {{kind: Box, plural: boxes}}, versions: [{{name: v1, served: true, storage: true, schema: {schema}}}]}}"
    );
    lab.create(&object("apiextensions.k8s.io/v1/CustomResourceDefinition", "boxes.$NS.test", &spec));
    lab.kubectl("wait crd/boxes.$NS.test --for condition=Established");
    let input = object("$NS.test/v1/Box", "a", "spec: {sise: 1}") + &object("$NS.test/v1/Bag", "b", "");
    lab.run("weft check -f -", &input).ok().prints(&["0 errors, 2 warnings, 2 unchecked"]);
    lab.run("weft check -f - --cluster", &input).exits(1).prints(&[
        "did you mean `size`?",
        "the cluster does not serve",
        "2 errors",
    ]);
}

#[test]
fn a_finding_in_a_chart_or_a_kustomization_names_a_file_that_exists() {
    let (lab, wrong) = (Lab::offline(), object("ConfigMap", "c", "data: {port: 80}"));
    lab.file("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
        .file("chart/templates/map.yaml", &wrong);
    lab.weft("check -f chart -o github").exits(1).prints(&["::error file=chart/templates/map.yaml,line=1,"]);
    lab.file("base/kustomization.yaml", "resources: [map.yaml]").file("base/map.yaml", &wrong);
    lab.weft("check -f base -o github").exits(1).prints(&["::error file=base/kustomization.yaml,line=1,"]);
}
