//! `weft check` on real projects' manifests.

use super::corpus;
use crate::checking::damage::Comparison;
use crate::lab::Lab;
use crate::plane::ControlPlane;

fn sets() -> Vec<String> {
    let folders =
        std::fs::read_dir(corpus("")).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let mut sets: Vec<String> = folders.map(|path| path.display().to_string()).collect();
    sets.sort();
    assert!(!sets.is_empty());
    sets
}

#[test]
#[ignore = "needs WEFT_CORPUS"]
fn no_set_has_an_error_or_an_object_that_is_unchecked() {
    for set in sets() {
        Lab::offline().weft(&format!("check -f {set} -n any")).ok().prints(&["0 errors"]).never_says(&["unchecked"]);
    }
}

#[test]
#[ignore = "needs WEFT_CORPUS"]
fn damage_is_judged_as_the_server_judges_it() {
    let plane = ControlPlane::start().unwrap();
    let lab = Lab::on(&plane);
    lab.kubectl("create namespace $NS");
    let current = sets().into_iter().filter(|set| !set.ends_with("-previous"));
    let render = |set| lab.weft(&format!("render -f {set} -n $NS --unmanaged -o json")).ok().json()["items"].take();
    let objects = current.map(render).flat_map(|items| items.as_array().unwrap().clone()).collect();
    Comparison::of(&lab, objects, 200).assert_agrees();
}
