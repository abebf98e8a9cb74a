//! Valid objects that nobody wrote: samples with fields added from their schemas, and others removed.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::soundness::{checker, errors};
use crate::manifest::fields::Fields;
use crate::manifest::pointer::escape;
use crate::manifest::{Object, Origin, Pointer};
use crate::schema::{Shape, builtin};

const EDITS_PER_OBJECT: usize = 10;
const MAX_DEPTH: usize = 8;
/// One of these fits most fields. An edit that leaves the object invalid is undone.
const WORDS: [&str; 6] = ["web", "web", "web", "http", "/data", "example.com/a"];

#[derive(Clone, Copy)]
pub struct Variations {
    pub seed: u64,
    pub count: usize,
}

impl Variations {
    /// Takes the `samples` in turn, leaving out those that have no schema. `others` may hold their CRDs.
    pub fn of(self, samples: &[Object], others: &[Object]) -> Vec<Object> {
        let (checker, mut random) = (checker(others), Rng::with_seed(self.seed));
        let bases: Vec<_> = samples.iter().filter_map(|sample| Some((sample, checker.shape_of(sample)?))).collect();
        let bases: Vec<_> = bases.into_iter().filter(|(sample, _)| errors(&checker, sample).is_empty()).collect();
        let mut varied = Vec::new();
        for (number, (base, shape)) in bases.iter().cycle().take(self.count).enumerate() {
            let mut object = Object::clone(base);
            object.id.name = format!("variation-{number}");
            object.value["metadata"]["name"] = object.id.name.as_str().into();
            object.origin = Origin::described(&format!("variation {number} of seed {}", self.seed));
            for _ in 0..EDITS_PER_OBJECT {
                let before = object.value.clone();
                if edit(&mut object.value, *shape, &mut random).is_none() || !errors(&checker, &object).is_empty() {
                    object.value = before;
                }
            }
            varied.push(object);
        }
        varied
    }
}

/// Every map of the object that has a schema, apart from its own metadata.
fn maps<'a>(value: &Value, shape: Shape<'a>, at: String, found: &mut Vec<(String, Shape<'a>)>) {
    for (key, child) in value.entries().filter(|(key, _)| !at.is_empty() || *key != "metadata") {
        shape.field(key).inspect(|inner| maps(child, *inner, format!("{at}/{}", escape(key)), found));
    }
    for (index, item) in value.items().iter().enumerate() {
        shape.item().inspect(|inner| maps(item, *inner, format!("{at}/{index}"), found));
    }
    if value.is_object() {
        found.push((at, shape));
    }
}

/// The fields that a manifest may have. Those of a root that are left out are the object's identity, or the server's.
fn writable(shape: Shape<'_>) -> Vec<&str> {
    let is_object = shape.field("metadata").is_some();
    let is_writable = |key: &&str| !is_object || !["apiVersion", "kind", "metadata", "status"].contains(key);
    let exists = |key: &&str| shape.has_field(&[key.to_string()], builtin::newest()) == Some(true);
    shape.field_names().filter(is_writable).filter(exists).filter(|key| *key != "managedFields").collect()
}

/// Removes a field, or gives one a new value.
fn edit(object: &mut Value, shape: Shape<'_>, random: &mut Rng) -> Option<()> {
    let mut found = Vec::new();
    maps(object, shape, String::new(), &mut found);
    let (parent, shape) = random.choice(found)?;
    let (key, parent) = (random.choice(writable(shape))?, Pointer::parse(&parent).ok()?);
    let at = Pointer::from_segments(parent.segments().iter().map(String::as_str).chain([key]));
    if at.get(object).is_some() && random.bool() {
        return at.remove(object).map(drop);
    }
    at.set(object, invent(shape.field(key)?, 0, random)?).ok().map(drop)
}

fn invent(shape: Shape<'_>, depth: usize, random: &mut Rng) -> Option<Value> {
    let keywords = shape.keywords();
    if let Some(allowed) = random.choice(keywords["enum"].items()) {
        return Some(allowed.clone());
    }
    if shape.type_name() == Some("api.resource.Quantity") {
        return random.choice([json!("1"), json!("250m"), json!("1Gi"), json!(2), json!(0.5)]);
    }
    if keywords["format"] == "int-or-string" || keywords["x-kubernetes-int-or-string"] == true {
        return random.choice([json!(1), json!(8080), json!("http"), json!("50%")]);
    }
    match keywords["type"].text() {
        _ if depth > MAX_DEPTH => None,
        "string" if keywords["format"] == "byte" => Some("dmFyaWVkLXZhbHVl".into()),
        "string" => random.choice(WORDS).map(Into::into),
        "integer" | "number" => random.choice([0, 1, 1, 60]).map(Into::into),
        "boolean" => Some(random.bool().into()),
        "array" if random.u8(..8) == 0 => Some(json!([])),
        "array" => Some(json!([invent(shape.item()?, depth + 1, random)?])),
        "object" if shape.field_names().next().is_none() => {
            Some(json!({"key": invent(shape.field("key")?, depth + 1, random)?}))
        }
        "object" => {
            let required = keywords["required"].items().iter().map(Fields::text);
            let optional = [random.choice(writable(shape)), random.choice(writable(shape)).filter(|_| depth > 0)];
            let field = |key: &str| Some((key.to_string(), invent(shape.field(key)?, depth + 1, random)?));
            required.chain(optional.into_iter().flatten()).map(field).collect::<Option<Map<_, _>>>().map(Into::into)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::authoring::samples;

    #[test]
    fn variations_are_valid_and_varied_and_the_same_for_one_seed() {
        let samples = samples::objects(&[]).unwrap();
        let values = |seed| {
            Variations { seed, count: 30 }.of(&samples, &[]).into_iter().map(|object| object.value).collect::<Vec<_>>()
        };
        assert!(values(1) == values(1) && values(1) != values(2));
        let varied = Variations { seed: 1, count: 30 }.of(&samples, &[]);
        assert!(varied.iter().all(|object| errors(&checker(&[]), object).is_empty()));
        let is_new = |object: &&Object| samples.iter().all(|sample| sample.value["spec"] != object.value["spec"]);
        assert!(varied.iter().filter(is_new).count() >= 15);
    }
}
