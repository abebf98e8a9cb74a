//! A small release among many objects that are not its own.

use crate::lab::Lab;
use crate::objects::{config_map, config_maps};
use crate::proxy::{Fault, Proxy};

#[test]
fn a_small_release_in_a_crowded_namespace_needs_no_list_of_it() {
    let lab = Lab::new();
    lab.create(&(0..210).map(|number| config_map(&format!("other-{number}"), "")).collect::<String>());
    let proxy = Proxy::start(&lab);
    // Weft tries a 503 again and again, so a plan that waits for a list fails.
    proxy.script(|request| {
        let is_a_count = request.ends_with("?limit=1");
        if request.starts_with("GET") && request.contains("/configmaps?") && !is_a_count {
            Fault::Status(503)
        } else {
            Fault::None
        }
    });
    let plan = |input: &str| lab.plan(input, "--kubeconfig proxied").ok();

    plan(&config_maps(0..4, "a")).prints(&["4 to create"]);
    lab.apply(&config_maps(0..4, "a"), "").ok();
    lab.patch("configmap/c01", "data: {k: drifted}");
    lab.kubectl("delete configmap/c02");
    plan(&config_maps(0..4, "a")).prints(&["1 to create", "1 to update", "2 unchanged"]);
    let requests = proxy.take_requests();
    let lists_all = |request: &String| request.contains("/configmaps?limit=") && !request.ends_with("?limit=1");
    assert!(!requests.iter().any(lists_all), "{requests:#?}");
}
