//! The strategic merge beside kubectl's and kustomize's, and what else plugins learn from schemas.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::lab::{Lab, eventually};
use crate::objects::{object, secret};

const PATCHES: usize = 24;
const OBJECTS_PER_PATCH: usize = 5;
const BARE: &str = "without: [namespace, labels, annotations]";

/// Makes Deployments and patches from a few names, so that they often overlap.
struct Generator {
    random: Rng,
    is_patch: bool,
    /// kustomize has only the directive `$patch`, and turns a null for an absent annotation into "null".
    is_for_kubectl: bool,
}

impl Generator {
    fn names(&mut self, least: usize) -> Vec<&'static str> {
        let mut names = vec!["a", "b", "c", "d"];
        self.random.shuffle(&mut names);
        names[..self.random.usize(least..=3)].into()
    }

    fn word(&mut self) -> Value {
        format!("w{}", self.random.u8(..4)).into()
    }

    fn map(&mut self) -> Value {
        let entry = |name| (name, if self.is_patch && self.random.u8(..3) == 0 { Value::Null } else { self.word() });
        ["x", "y", "z"].map(entry).into_iter().filter(|(_, value)| value != "w0").collect()
    }

    fn keyed(&mut self, key: &str, item: fn(&mut Self, &str) -> Value) -> Value {
        let make = |generator: &mut Self, name: &str| match item(generator, name) {
            item if generator.is_patch && generator.random.u8(..5) == 0 => json!({key: item[key], "$patch": "delete"}),
            item => item,
        };
        self.names(1).into_iter().map(|name| make(self, name)).collect()
    }

    /// Each container has every list, since the tools copy the directives of a patch into a list that is new.
    fn container(&mut self, name: &str) -> Value {
        let env = self.keyed("name", |generator, name| json!({"name": name, "value": generator.word()}));
        let mounts = self.keyed("mountPath", |generator, name| json!({"mountPath": name, "name": generator.word()}));
        self.some(json!({"name": name}), json!({"env": env, "volumeMounts": mounts}))
    }

    /// A patch has only some of the `fields`.
    fn some(&mut self, mut base: Value, fields: Value) -> Value {
        for (key, value) in fields.as_object().unwrap() {
            if !self.is_patch || self.random.bool() {
                base[key] = value.clone();
            }
        }
        base
    }

    fn deployment(&mut self) -> Value {
        let mut containers: Vec<Value> = ["a", "b", "c"].map(|name| self.container(name)).into();
        self.random.shuffle(&mut containers);
        let mut volumes =
            self.keyed("name", |generator, name| json!({"name": name, "emptyDir": {"medium": generator.word()}}));
        if self.is_patch {
            containers.truncate(self.random.usize(1..=3));
            if self.random.bool() {
                containers
                    .insert(self.random.usize(..=containers.len()), json!({"name": "new", "args": [self.word()]}));
            }
            if self.random.u8(..5) == 0 {
                volumes = json!([{"$patch": "replace"}, {"name": "only"}]);
            }
        }
        let fields = json!({"volumes": volumes, "nodeSelector": self.map(), "tolerations": [{"key": self.word()}]});
        let mut pod = self.some(json!({"containers": containers}), fields);
        let fields = json!({"annotations": if self.is_for_kubectl { self.map() } else { json!({"x": self.word()}) }, "finalizers": self.names(1)});
        let mut metadata = self.some(json!({}), fields);
        let mut strategy = json!({"type": self.word(), "rollingUpdate": self.map()});
        match self.random.u8(..6) {
            _ if !self.is_patch => {}
            0 => strategy = json!({"$patch": "replace", "type": "Recreate"}),
            1 if self.is_for_kubectl => strategy = json!({"$retainKeys": ["type"], "type": "Recreate"}),
            2 if self.is_for_kubectl => metadata = json!({"$deleteFromPrimitiveList/finalizers": self.names(1)}),
            3 if self.is_for_kubectl => {
                pod = json!({"$setElementOrder/containers": self.names(2).iter().map(|name| json!({"name": name})).collect::<Value>()});
            }
            _ => {}
        }
        json!({"metadata": metadata, "spec": {"strategy": strategy, "template": {"spec": pod}}})
    }
}

/// Writes the objects of each patch to `N.yaml`, and returns the patches and what Weft makes of it all.
fn merged_by_weft(lab: &Lab, seed: u64, is_for_kubectl: bool) -> (Vec<Value>, Vec<Value>) {
    let mut generator = Generator { random: Rng::with_seed(seed), is_patch: false, is_for_kubectl };
    let (mut patches, mut steps, mut input) = (Vec::new(), Vec::new(), String::new());
    for group in 0..PATCHES {
        generator.is_patch = false;
        let objects = (0..OBJECTS_PER_PATCH).map(|number| {
            let mut object = generator.deployment();
            (object["apiVersion"], object["kind"]) = ("apps/v1".into(), "Deployment".into());
            object["metadata"]["name"] = format!("d{group:02}-{number}").into();
            object["metadata"]["labels"]["group"] = format!("g{group}").into();
            format!("---\n{object}\n")
        });
        let objects: String = objects.collect();
        lab.file(&format!("{group}.yaml"), &objects);
        input += &objects;
        generator.is_patch = true;
        patches.push(generator.deployment());
        let select = json!({"labels": format!("group=g{group}")});
        steps.push(json!({"plugin": "patch", "name": format!("p{group}"), "select": select, "config": {"strategic": patches[group]}}));
    }
    (patches, lab.pipeline(&format!("{BARE}\nsteps: {}", json!(steps))).render(&input, "--plugins p"))
}

/// Without empty maps and lists, which the tools keep or drop as they please.
fn pruned(value: &Value, sorts: bool) -> Value {
    let is_empty = |value: &Value| *value == json!({}) || *value == json!([]);
    match value {
        Value::Object(map) => {
            map.iter().map(|(key, child)| (key, pruned(child, sorts))).filter(|(_, child)| !is_empty(child)).collect()
        }
        Value::Array(items) => {
            let mut items: Vec<Value> = items.iter().map(|item| pruned(item, sorts)).collect();
            if sorts {
                items.sort_by_key(|item| item.get("mountPath").or(item.get("name")).unwrap_or(item).to_string());
            }
            items.into()
        }
        scalar => scalar.clone(),
    }
}

#[test]
fn a_strategic_patch_gives_what_kubectl_gives() {
    let lab = Lab::offline();
    let (patches, ours) = merged_by_weft(&lab, 1, true);
    for (group, (patch, ours)) in patches.iter().zip(ours.chunks(OBJECTS_PER_PATCH)).enumerate() {
        lab.file("patch.json", patch.to_string());
        let output = lab.kubectl(&format!("patch --local -f {group}.yaml --patch-file patch.json -o json")).out;
        let theirs: Vec<Value> = serde_json::Deserializer::from_str(&output).into_iter().map(Result::unwrap).collect();
        assert_eq!(theirs.len(), ours.len());
        for (ours, theirs) in ours.iter().zip(&theirs) {
            assert!(pruned(ours, false) == pruned(theirs, false), "{patch}\nours: {ours}\ntheirs: {theirs}");
        }
    }
}

/// kustomize moves the items that a patch names to the front of their list, so the order is not compared.
#[test]
fn a_strategic_patch_gives_the_items_that_kustomize_gives() {
    let lab = Lab::offline();
    let (patches, ours) = merged_by_weft(&lab, 2, false);
    let entry = |(group, patch): (usize, &Value)| {
        let mut patch = patch.clone();
        (patch["apiVersion"], patch["kind"], patch["metadata"]["name"]) =
            ("apps/v1".into(), "Deployment".into(), "any".into());
        json!({"target": {"labelSelector": format!("group=g{group}")}, "patch": patch.to_string()})
    };
    let files: Vec<String> = (0..PATCHES).map(|group| format!("{group}.yaml")).collect();
    let entries: Vec<Value> = patches.iter().enumerate().map(entry).collect();
    lab.file("kustomization.yaml", json!({"resources": files, "patches": entries}).to_string());
    let built = lab.run("kustomize build .", "").ok().out;
    let theirs = lab.pipeline(BARE).render(&built, "--plugins p");
    assert_eq!(theirs.len(), ours.len());
    for (index, (ours, theirs)) in ours.iter().zip(&theirs).enumerate() {
        let patch = &patches[index / OBJECTS_PER_PATCH];
        assert!(pruned(ours, true) == pruned(theirs, true), "{patch}\nours: {ours}\ntheirs: {theirs}");
    }
}

const CRD: &str = "---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mice.$NS.test}
spec:
  group: $NS.test
  scope: Namespaced
  names: {kind: Mouse, plural: mice}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              paws:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [id]
                items: {type: object, required: [id], properties: {id: {type: string}, toes: {type: integer}}}
";

#[test]
fn a_custom_resource_merges_by_its_crd_wherever_that_is() {
    let lab = Lab::new();
    let mouse = object("$NS.test/v1/Mouse", "m", "spec: {paws: [{id: left}, {id: right}]}");
    lab.pipeline("without: [finalizers, hpa, keep]\nsteps: [{plugin: patch, config: {strategic: {kind: Mouse, spec: {paws: [{id: right, toes: 4}]}}}}]");
    let paws = |input: &str, flags: &str| lab.render(input, &format!("--plugins p {flags}"))[0]["spec"]["paws"].clone();
    let merged = json!([{"id": "left"}, {"id": "right", "toes": 4}]);
    lab.run("weft render -f - --plugins p", &mouse)
        .ok()
        .warns(&["at /spec/paws: this list is replaced whole", "no CRD at hand"]);
    assert_eq!(paws(&(mouse.clone() + CRD), ""), merged);
    assert_eq!(paws(&mouse, &format!("--live {}", lab.file("crd.yaml", CRD).path("crd.yaml").display())), merged);
    lab.create(CRD);
    lab.kubectl("wait crd/mice.$NS.test --for condition=Established");
    assert_eq!(paws(&mouse, "--cluster"), merged);
    eventually("the published schema stood in for a CRD that may not be read", || {
        paws(&mouse, "--cluster --as nobody") == merged
    });
}

#[test]
fn a_plugin_learns_what_is_served_and_which_fields_a_kind_has() {
    let lab = Lab::new();
    let ask = |api: &str, kind: &str, at: &str, flags: &str| {
        lab.pipeline(&format!(
            "steps: [{{plugin: probe, config: {{kinds: [Secret], do: [{{api: [{api}, {kind}, {at}]}}]}}}}]"
        ));
        let ran = lab.run(&format!("weft render -f - --plugins p {flags}"), &(secret("s", "") + CRD)).ok();
        ran.err.lines().find_map(|line| line.strip_prefix("[probe] ")).unwrap().replace('|', "")
    };
    assert_eq!(ask("apps/v1", "Deployment", "/spec/paused", ""), r#"[null,true,"deployments",true]"#);
    assert_eq!(ask("batch/v1beta1", "CronJob", "/spec", "--kube-version 1.30"), r#"["1.30",false,null,null]"#);
    assert_eq!(ask("$NS.test/v1", "Mouse", "/spec/tail", ""), r#"[null,true,"mice",false]"#);
    assert_eq!(ask("other.test/v1", "Rat", "/spec", ""), "[null,null,null,null]");
    assert_eq!(ask("other.test/v1", "Rat", "/spec", "--api-versions other.test/v1/Rat"), "[null,true,null,null]");
    let version = lab.kubectl("version -o json").json()["serverVersion"]["gitVersion"].clone();
    assert_eq!(ask("other.test/v1", "Rat", "/spec", "--cluster"), format!("[{version},false,null,null]"));
}

#[test]
fn a_merge_passes_the_gate_like_any_edit() {
    let lab = Lab::offline();
    let merge = |write: &str, patch: &str| {
        lab.pipeline(&format!(
            "steps: [{{plugin: probe, config: {{write: [{write}], do: [{{merge: ['', {patch}]}}]}}}}]"
        ));
        lab.run("weft render -f - --plugins p --explain", &secret("s, labels: {a: b}", "password: hunter2-hunter2"))
    };
    merge("/metadata/labels/c", "{metadata: {labels: {a: b, c: d}}}").ok().prints(&["[probe] /metadata/labels/c"]);
    merge("/metadata/labels/c", "{metadata: {labels: {a: x, c: d}}}").fails(&["may not write `/metadata/labels/a`"]);
    merge("''", "{metadata: {name: other}}").fails(&["rename: true"]);
    merge("/stringData", "{stringData: {password: another-secret}}").ok().never_says(&["hunter2", "another-secret"]);
    for guess in ["hunter2-hunter2", "wrong"] {
        merge("/metadata", &format!("{{stringData: {{password: {guess}}}}}"))
            .fails(&["may not write `/stringData/password`"]);
    }
}
