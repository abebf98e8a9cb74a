//! Whole policies: matching, params, variables, messages and actions.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::oracle::{Server, ask_plugin, assert_none, documents, name, rng, rounds, vary};
use crate::lab::{Lab, eventually};

fn other_value(key: &str, value: &Value, rng: &mut Rng) -> Value {
    let choices = match key {
        "replicas" | "size" => json!([0, 1, 3, 9]),
        "image" => {
            json!(["a", "registry.example.com/a:latest", "registry.example.com/a:1.2.3", "other.example.com/a:0.9.0"])
        }
        "memory" => json!(["64Mi", "0.5Gi", "2G", 1000000]),
        "team" | "tier" => json!(["web", "db", "", "Not_A_Label"]),
        "link" => json!(["https://example.com/a", "http://example.com:8080", "nonsense"]),
        _ => json!([value.as_bool().map_or(value.clone(), |flag| json!(!flag))]),
    };
    rng.choice(choices.as_array().unwrap()).unwrap().clone()
}

fn generate(lab: &Lab, samples: &[Value], name: &str, rng: &mut Rng) -> Value {
    let mut object = rng.choice(samples).unwrap().clone();
    vary(&mut object, 5, rng, &other_value);
    if let Some(template) = object.pointer_mut("/spec/template").filter(|template| template.is_object()) {
        template["metadata"] = json!({"labels": {"a": "b"}});
        object["spec"]["selector"] = json!({"matchLabels": {"a": "b"}});
    }
    object["metadata"]["name"] = name.into();
    object["metadata"]["namespace"] = format!("{}-{}", lab.ns, rng.choice(["prod", "dev"]).unwrap()).into();
    object
}

/// Returns every message that the server gave.
fn compare(lab: &Lab, server: &Server, policies: &[Value], objects: &[Value], flags: &str) -> String {
    let said = ask_plugin(lab, policies, objects, flags);
    let (mut differences, mut seen, mut compared) = (Vec::new(), String::new(), 0);
    for object in objects {
        let (answer, said) = (server.try_out(object), &said[name(object)]);
        let refusal = answer.body.as_ref().err().map(|status| status["message"].as_str().unwrap());
        let denial = refusal.and_then(|text| Some(&text[text.find("ValidatingAdmissionPolicy '")?..]));
        if refusal.is_some() && denial.is_none() {
            continue;
        }
        let expected: BTreeSet<&String> =
            answer.warnings.iter().filter(|text| text.starts_with("Validation failed")).collect();
        let found: BTreeSet<&String> = said.warnings.iter().map(|(_, message)| message).collect();
        // The server tells only the first of its denials.
        let denies_alike =
            denial.map_or(said.errors.is_empty(), |denial| said.errors.iter().any(|(_, own)| own == denial));
        if expected != found || !denies_alike || !said.unchecked.is_empty() {
            let (lacking, extra): (Vec<_>, Vec<_>) =
                (expected.difference(&found).collect(), found.difference(&expected).collect());
            differences.push(format!(
                "{object}\n  lacks {lacking:?}\n  adds {extra:?}\n  {denial:?}, {:?}\n  {:?}",
                said.errors, said.unchecked
            ));
        }
        seen.extend(expected.into_iter().map(String::as_str).chain(denial));
        compared += 1;
    }
    println!("{compared} requests");
    assert_none(&differences, compared);
    assert!(compared * 2 > objects.len(), "only {compared} of {} objects were valid", objects.len());
    seen
}

#[test]
fn verdicts_and_messages_are_the_servers() {
    let (lab, mut rng) = (Lab::new(), rng());
    let server = Server::of(&lab);
    let (samples, policies): (Vec<Value>, Vec<Value>) = documents(&lab, include_str!("admission.yaml"))
        .into_iter()
        .partition(|document| name(document).starts_with("sample"));
    for document in &policies {
        eventually("the document's kind is served", || server.apply(document, "fieldManager=test").body.is_ok());
    }
    let probe = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe", "namespace": format!("{}-prod", lab.ns)}});
    eventually("the last policy is in force", || {
        server.try_out(&probe).warnings.iter().any(|text| text.ends_with("in force"))
    });
    eventually("the namespaces have accounts", || {
        ["prod", "dev"].iter().all(|name| lab.exists(&format!("sa/default -n $NS-{name}")))
    });

    let mut objects: Vec<Value> =
        (0..rounds(150)).map(|index| generate(&lab, &samples, &format!("o{index}"), &mut rng)).collect();
    objects.extend(["prod", "dev"].map(|tier| {
        let metadata = json!({"name": format!("{}-new-{tier}", lab.ns), "labels": {"lab": lab.ns, "tier": tier}});
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    }));
    objects.push(probe);
    let mut seen = compare(&lab, &server, &policies, &objects, "");

    // Updates, with the params, the Namespaces and the CRDs read from the cluster.
    let mut updates = Vec::new();
    for object in objects.iter().filter(|object| ["ConfigMap", "Gadget"].contains(&object["kind"].as_str().unwrap())) {
        if server.apply(object, "fieldManager=weft").body.is_ok() && name(object) != "probe" {
            let same_kind: Vec<Value> = samples
                .iter()
                .filter(|sample| sample["apiVersion"] == object["apiVersion"] && sample["kind"] == object["kind"])
                .cloned()
                .collect();
            let mut update = generate(&lab, &same_kind, name(object), &mut rng);
            update["metadata"]["namespace"] = object["metadata"]["namespace"].clone();
            updates.push(update);
        }
    }
    updates.extend(objects.iter().filter(|object| object["kind"] == "Deployment").take(20).cloned());
    let mut rules = policies;
    rules.retain(|document| document["apiVersion"] == "admissionregistration.k8s.io/v1");
    seen += &compare(&lab, &server, &rules, &updates, "--cluster");
    lab.run("kubectl delete --wait=false -f -", &rules.iter().map(Value::to_string).collect::<String>()).ok();

    for binding in rules.iter().filter(|document| document["kind"] == "ValidatingAdmissionPolicyBinding") {
        assert!(seen.contains(&format!("binding '{}'", name(binding))), "no object fell foul of {}", name(binding));
    }
}
