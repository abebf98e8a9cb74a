//! Mistakes in flags and kubeconfigs, which are found before any cluster answers.

use crate::lab::Lab;
use crate::objects::config_map;

#[test]
fn a_cluster_that_is_not_there_is_a_clear_error() {
    let (lab, input) = (Lab::offline(), config_map("c", ""));
    lab.plan(&input, "").fails(&["no kubeconfig"]);
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let config = format!(
        "{{current-context: a, contexts: [{{name: a, context: {{cluster: a}}}}], clusters: [{{name: a, cluster: {{server: 'http://{closed}'}}}}]}}"
    );
    lab.file("kubeconfig", config).plan(&input, "").fails(&["cannot reach http://127.0.0.1"]);
    lab.plan(&input, "--context b").fails(&["`b`"]);
    lab.run("weft plan Not_A_Name -f -", &input).fails(&["not a valid release name"]);
}

#[test]
fn bad_flags_are_refused_before_anything_runs() {
    let lab = Lab::offline();
    lab.weft("controller run --listen nowhere").fails(&["127.0.0.1:8080"]);
    lab.weft("controller manifests --selector a=(").fails(&["not a label selector"]);
    lab.weft("controller manifests --allow-registry https://a.test").fails(&["as a host"]);
    lab.weft("controller manifests --allow-registry oci://a.test/team/")
        .ok()
        .prints(&["--allow-registry=a.test/team\n"]);
    lab.file("ca.pem", "the authorities").file("key.pem", "BEGIN PRIVATE KEY");
    lab.weft("controller manifests --ca-file key.pem").fails(&["a private key"]);
    lab.weft("controller manifests --ca-file ca.pem --plain-http").ok().prints(&[
        "- --plain-http\n",
        "- --ca-file=/etc/weft/ca.pem\n",
        "mountPath: /etc/weft\n",
        "ca.pem: the authorities\n",
    ]);
}
