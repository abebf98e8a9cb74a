//! The Containerfile, as far as it can be checked without a base image.

use std::fs;

use crate::charts::chart;
use crate::lab::{Lab, repository};
use crate::objects::*;

#[test]
fn the_image_has_the_tested_tools_and_the_user_that_the_deployment_asks_for() {
    let [file, tools] = ["Containerfile", "tests/tools.sh"].map(|name| fs::read_to_string(repository(name)).unwrap());
    let (lab, file) = (Lab::offline(), file.replace("\\\n", ""));
    let instructions = |name: &'static str| file.lines().filter_map(move |line| line.strip_prefix(name));
    for script in instructions("RUN ") {
        lab.run("sh -n", script).ok();
    }
    for copy in instructions("COPY --from=") {
        assert!(file.contains(&format!(" AS {}\n", copy.split(' ').next().unwrap())), "{copy}");
    }
    for package in ["kubernetes-helm=", "kustomize="] {
        let pin = |text: &str| text.split(package).nth(1).unwrap().split([' ', ')', '\n']).next().unwrap().to_string();
        assert_eq!(pin(&file), pin(&tools));
    }
    assert!(file.contains(&format!("BUILDER=rust:{}-", env!("CARGO_PKG_RUST_VERSION"))));
    let installed = lab.render(&lab.weft("controller manifests").ok().out, "");
    let user = &installed.last().unwrap()["spec"]["template"]["spec"]["securityContext"]["runAsUser"];
    assert!(file.contains(&format!("useradd --uid {user} ")) && file.contains(&format!("\nUSER {user}:{user}\n")));

    // The image gets these two files, and none of the libraries that are installed beside them.
    lab.run("sh -e", r#"mkdir -p bin; cp "$(command -v helm)" "$(command -v kustomize)" bin"#).ok();
    package(&lab, "a", "components: [{name: c, chart: c}, {name: k, kustomization: k}]");
    chart(&lab, "a/c", "", &[&config_map("from-helm", "")]);
    lab.file("a/k/kustomization.yaml", "resources: [c.yaml]").file("a/k/c.yaml", config_map("from-kustomize", ""));
    lab.weft("render -f a --confinement required").ok().prints(&["from-helm", "from-kustomize"]);
}
