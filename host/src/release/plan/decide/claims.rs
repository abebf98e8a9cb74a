//! What becomes of a StatefulSet's pods and claims when it is recreated. Kubernetes never updates a claim from its template.

use serde_json::{Value, json};

use super::{Decision, Facts, Question};
use crate::manifest::fields::Fields;
use crate::release::plan::change_set::Write;
use crate::release::plan::desired::DesiredObject;
use crate::release::plan::recreation::amount;

/// A claim that is to ask for more storage.
#[derive(Debug, Clone, PartialEq)]
pub struct Growth {
    pub claim: Value,
    pub size: Value,
}

impl Growth {
    pub fn patch(&self) -> Value {
        json!({"spec": {"resources": {"requests": {"storage": self.size}}}})
    }

    /// Whether the claim, as it is `now`, is the planned one and is still too small.
    pub fn is_due(&self, now: &Value) -> bool {
        now.uid() == self.claim.uid() && bytes(size_of(now)) < bytes(&self.size)
    }
}

/// Whether the new StatefulSet can take over the pods of the `live` one. A pod's labels, subdomain and volumes are fixed.
pub fn can_keep_pods(desired: &DesiredObject, live: &Value) -> bool {
    let (old, new) = (&live["spec"], &desired.fresh_body["spec"]);
    let names = |spec: &Value| templates(spec).iter().map(|template| template.name().to_string()).collect::<Vec<_>>();
    desired.id().kind.is("StatefulSet.apps")
        && old["selector"] == new["selector"]
        && old["serviceName"].text() == new["serviceName"].text()
        && names(old) == names(new)
}

/// Why it is not safe to leave its pods without it, even for a moment. After a kill, the next apply creates it from the
/// manifest alone.
pub fn risk_to_claims(desired: &DesiredObject, live: &Value) -> Option<String> {
    let (spec, held) = (&desired.fresh_body["spec"], live["spec"]["replicas"].count());
    let is_scaled_up = spec["replicas"].as_i64().unwrap_or(1) < held
        && desired.body["spec"]["replicas"].as_i64().is_none_or(|kept| kept == held);
    (is_scaled_up && spec["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete").then(|| {
        format!("it would have to be recreated; first give it `replicas: {held}`, or an apply that is cut short could scale it down and delete claims")
    })
}

/// Grows the claims that the server lets grow, and warns of each that will differ from its template.
pub fn decide<'a>(write: &mut Write, desired: &'a DesiredObject, asks: bool, facts: &Facts) -> Decision<'a, ()> {
    let (id, templates) = (desired.id(), templates(&desired.fresh_body["spec"]));
    if !id.kind.is("StatefulSet.apps") || templates.is_empty() {
        return Ok(());
    }
    let claims = match facts.claims.as_ref().ok_or(Question::Claims(id.namespace()))? {
        Ok(claims) => claims,
        Err(refusal) => {
            write.change.warnings.push(format!("its claims stay as they are, since they cannot be read: {refusal}"));
            return Ok(());
        }
    };
    let mut growths = Vec::new();
    for template in templates {
        let prefix = format!("{}-{}-", template.name(), id.name());
        let is_its =
            |claim: &&Value| claim.name().strip_prefix(&prefix).is_some_and(|rest| rest.parse::<u32>().is_ok());
        for claim in claims.iter().filter(is_its) {
            write.change.warnings.extend(what_stays(claim, template));
            let growth = Growth { claim: claim.clone(), size: size_of(template).clone() };
            growths.extend(growth.is_due(claim).then_some(growth));
        }
    }
    let unasked = vec![Ok(()); growths.len()];
    let answers = match &facts.dry_run_growths {
        None if asks && !growths.is_empty() => return Err(Question::DryRunGrowths(growths)),
        answers => answers.as_ref().unwrap_or(&unasked),
    };
    for (growth, answer) in growths.into_iter().zip(answers) {
        let (name, held, wanted) = (growth.claim.name(), words(size_of(&growth.claim)), words(&growth.size));
        match answer {
            // A conflict only says that the claim has changed, and the apply reads it again.
            Err(refusal) if !refusal.is_conflict() => {
                write
                    .change
                    .warnings
                    .push(format!("the claim {name} will not grow from {held} to {wanted}: {refusal}"));
            }
            _ => {
                write.change.notes.push(format!("the claim {name} grows from {held} to {wanted}"));
                write.growths.push(growth);
            }
        }
    }
    Ok(())
}

/// A warning if a claim differs from its template in what cannot change.
fn what_stays(claim: &Value, template: &Value) -> Option<String> {
    let differs = |(key, wanted): &(&String, &Value)| *key != "resources" && claim["spec"][key] != **wanted;
    let mut fields: Vec<&str> = template["spec"].entries().filter(differs).map(|(key, _)| key.as_str()).collect();
    if bytes(size_of(claim)) > bytes(size_of(template)) {
        fields.push("larger size");
    }
    (!fields.is_empty()).then(|| format!("the claim {} keeps its {}", claim.name(), fields.join(" and ")))
}

fn templates(spec: &Value) -> &[Value] {
    spec["volumeClaimTemplates"].items()
}

fn size_of(claim: &Value) -> &Value {
    &claim["spec"]["resources"]["requests"]["storage"]
}

fn words(size: &Value) -> String {
    size.as_str().map_or_else(|| size.to_string(), Into::into)
}

fn bytes(size: &Value) -> Option<f64> {
    let text = words(size);
    text.parse::<f64>().ok().or_else(|| Some(amount(&text)? / 1e3))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::release::plan::decide::fixture::{Case, Scene, check, refusal};

    fn claim(name: &str, size: &str) -> Value {
        json!({"metadata": {"name": name}, "spec": {"resources": {"requests": {"storage": size}}}})
    }

    fn growing() -> Scene {
        let mut scene = Scene::of("StatefulSet.apps", "db");
        scene.edit_immutable_field();
        scene.options.recreate = true;
        scene.live()["spec"]["volumeClaimTemplates"] = json!([claim("data", "1Gi")]);
        scene.manifest["spec"]["volumeClaimTemplates"] = json!([claim("data", "1.5Gi")]);
        scene.facts.claims = Some(Ok(vec![claim("data-db-0", "1Gi"), claim("data-db-copy-0", "1Gi")]));
        scene.facts.dry_run_growths = Some(vec![Ok(())]);
        scene
    }

    #[test]
    fn pods_stay_where_they_can_and_each_claim_grows_or_is_named() {
        let (stay, grows) = (
            "its pods keep running, and the new StatefulSet takes them over",
            "the claim data-db-0 grows from 1Gi to 1.5Gi",
        );
        #[rustfmt::skip]
        let cases: &[Case] = &[
            ("allowed", |_| {}, &format!("{stay}; {grows}")),
            ("claims that it owns", Scene::own_a_claim, &format!("{stay}; {grows}")),
            ("another selector", |s| s.manifest["spec"]["selector"] = json!({}), grows),
            ("another Service", |s| s.manifest["spec"]["serviceName"] = "other".into(), grows),
            ("another template", |s| s.manifest["spec"]["volumeClaimTemplates"][0]["metadata"]["name"] = "logs".into(), ""),
            ("scaled up by others", |s| {
                s.live()["spec"]["replicas"] = 3.into();
                s.manifest["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] = "Delete".into();
            }, ""),
            ("not yet tried", |s| s.facts.dry_run_growths = None, "asks for a dry run of each claim's growth"),
            ("refused", |s| s.facts.dry_run_growths = Some(vec![Err(refusal(403, "no"))]),
                &format!("{stay}; the claim data-db-0 will not grow from 1Gi to 1.5Gi: no")),
            ("grown by hand", |s| s.facts.claims = Some(Ok(vec![claim("data-db-0", "1536Mi")])), stay),
            ("larger", |s| s.facts.claims = Some(Ok(vec![claim("data-db-0", "2e9")])),
                &format!("{stay}; the claim data-db-0 keeps its larger size")),
            ("another class", |s| s.manifest["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"] = "fast".into(),
                &format!("{stay}; {grows}; the claim data-db-0 keeps its storageClassName")),
            ("unreadable", |s| s.facts.claims = Some(Err(refusal(403, "no"))),
                &format!("{stay}; its claims stay as they are, since they cannot be read: no")),
        ];
        let said = |scene: &mut Scene| {
            scene.write().map(|write| [write.change.notes, write.change.warnings].concat().join("; "))
        };
        check(growing, said, cases);
    }
}
