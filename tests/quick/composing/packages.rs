//! What `include` and `configFrom` can reach from a package.

use std::os::unix::fs::symlink;

use super::{directory, labelling};
use crate::lab::Lab;
use crate::objects::{config_map, names, package};

fn reading(path: &str) -> String {
    format!("steps: [{{plugin: config-map, config: {{name: made}}, configFrom: {{data: '{path}'}}}}]")
}

#[test]
fn an_archive_carries_what_its_pipeline_names() {
    let lab = Lab::offline();
    package(&lab, "shop", "plugins: p");
    lab.file("shop/c.yaml", config_map("c", "")).file("shop/conf/settings.yaml", "no: manifest");
    directory(&lab, "shop/base", &labelling("a: x")).file("shop/base/tests/a/input.yaml", config_map("case", ""));
    directory(&lab, "shop/p", &format!("include: [../base]\n{}", reading("../conf")));
    let from_folder = lab.weft("render -f shop -o json").ok().prints(&[r#""a": "x""#, "no: manifest"]).json();
    assert_eq!(names(from_folder["items"].as_array().unwrap()), ["c", "made"]);
    lab.weft("package pack shop -o shop.tgz").ok();
    lab.run("rm -r shop", "").ok();
    assert_eq!(lab.weft("render -f shop.tgz -o json").ok().json(), from_folder);
}

#[test]
fn a_package_reaches_nothing_that_its_archive_would_lack() {
    let lab = Lab::offline();
    package(&lab, "shop", "plugins: p");
    lab.file("shop/c.yaml", config_map("c", "")).file("shop/own.txt", "").file("shop/.env", "canary");
    directory(&lab, "private", &labelling("a: canary")).file("private/key", "canary");
    directory(&lab, "shop/.hidden", &labelling("a: canary"));
    directory(&lab, "shop/plain", "without: [labels]");
    // The walk of a package's files refuses a link that leads outside, but does not see a hidden one.
    symlink(lab.path("private"), lab.path("shop/.link")).unwrap();
    lab.file("shop/conf/a", "");
    symlink(lab.path("private/key"), lab.path("shop/conf/.key")).unwrap();
    let (outside, unpacked) = ("lies outside the package", "is no part of the package");
    for (keys, phrase) in [
        (reading("../../private/key"), outside),
        (reading("../../private/gone"), outside),
        (reading("../../shop/own.txt"), outside),
        (reading(&lab.path("shop/own.txt").display().to_string()), outside),
        (reading("../.link/key"), outside),
        (reading("../conf"), outside),
        (reading("../.env"), unpacked),
        ("include: [../../private]".into(), outside),
        ("include: [../.link]".into(), outside),
        ("include: [../.hidden]".into(), unpacked),
        ("include: [../plain]".into(), "cannot use `without`"),
    ] {
        directory(&lab, "shop/p", &keys);
        for command in ["render -f shop", "package pack shop -o shop.tgz"] {
            lab.weft(command).fails(&[phrase]).never_says(&["canary"]);
        }
    }
}
