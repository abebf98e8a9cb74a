//! A package's dependencies.

use crate::lab::Lab;
use crate::objects::{names, needing, package};

#[test]
fn a_shared_dependency_comes_once_and_first_and_conflicts_are_named() {
    let lab = Lab::offline();
    needing(&lab, "a", "", &["../deep/c", "../deep/d"]);
    needing(&lab, "deep/c", "", &["../d"]);
    needing(&lab, "deep/d", "kubeVersion: '>=1.16'\nparameters: {size: {type: integer, default: 1}}", &[]);
    assert_eq!(names(&lab.render("", "-f a --kube-version v1.16.0-gke.1")), ["d", "c", "a"]);
    lab.weft("render -f a --kube-version 1.15").fails(&["package `d` needs Kubernetes >=1.16"]);

    needing(&lab, "deep/c", "", &["../d, values: {size: 2}"]);
    lab.weft("render -f a").fails(&["both need package `d`", "`size`"]);
    needing(&lab, "deep/c", "", &["../../other/d"]);
    needing(&lab, "other/d", "", &[]);
    lab.weft("render -f a").fails(&["two different packages are called `d`"]);
    needing(&lab, "deep/c", "", &["../../a"]);
    lab.weft("render -f a").fails(&["cycle: a -> c -> a"]);
    needing(&lab, "a", "", &["../absent"]);
    lab.weft("render -f a").fails(&["package.yaml:6", "absent"]);
    package(&lab, "a", "components: [{name: one, path: ., dependsOn: [two]}, {name: two, path: ., dependsOn: [one]}]");
    lab.weft("render -f a").fails(&["cycle: one -> two -> one"]);
}
