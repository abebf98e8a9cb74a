//! What a release's revisions hold, and how two of them differ.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::plan::change::{self, Action, Change};
use super::plan::from_record;
use super::store::record::Revision;
use super::{Release, store};
use crate::error::{Error, ErrorKind};
use crate::manifest::fields::Fields;
use crate::manifest::{FieldChange, FieldPath, Object, ObjectId, Origin, secret};
use crate::plugin::Entry;
use crate::redact::{MASK, is_secret};
use crate::report::Reporter;

/// A chart's value whose key has one of these is taken to be secret.
const SECRET_WORDS: [&str; 7] = ["password", "passwd", "secret", "token", "apikey", "privatekey", "credential"];
/// A shorter value is in a Secret by chance as likely as not.
const MIN_SECRET_LENGTH: usize = 4;

/// A revision with its objects, as they were before the live steps.
pub struct Contents {
    pub revision: Revision,
    pub objects: Vec<Object>,
}

impl Release {
    /// By default, those of the latest revision.
    pub(crate) async fn contents(&self, number: Option<u32>) -> Result<Contents> {
        let read = async {
            let stored = self.prefetch().existing_record().await?;
            let revision = match number {
                None => from_record::latest(&self.client.release, &stored.record)?,
                Some(number) => {
                    stored.record.revisions.iter().find(|revision| revision.number == number).ok_or_else(|| {
                        Error::new(ErrorKind::NotFound, format!("release {self} has no revision {number}")).advise(
                            format!(
                                "`weft history {} -n {}` lists the revisions that are kept",
                                self.name(),
                                self.namespace()
                            ),
                        )
                    })?
                }
            };
            let (values, origin) = (store::objects_of(&self.client, revision).await?, Origin::described("the record"));
            values.iter().for_each(|object| self.reporter().learn_secrets(object));
            revision.recipe.package.iter().for_each(|package| package.learn_secrets(self.reporter()));
            let objects =
                values.into_iter().map(|value| Object::from_origin(value, origin.clone())).collect::<Result<_>>()?;
            Ok(Contents { revision: revision.clone(), objects })
        };
        self.masked(read.await)
    }
}

impl Contents {
    pub fn masked_objects(self, reporter: &Reporter) -> Vec<Object> {
        let masked = |mut object: Object| {
            if is_secret(&object.value) {
                let mut whole = FieldChange { path: FieldPath::default(), old: None, new: Some(object.value) };
                secret::mask(&mut whole);
                object.value = whole.new.unwrap_or_default();
            }
            // A name may equal a Secret's value, such as a user name, and is no secret for that.
            let metadata = ["name", "namespace"].map(|key| (key, object.value["metadata"].get(key).cloned()));
            reporter.redact_value(&mut object.value);
            for (key, value) in metadata.into_iter().filter_map(|(key, value)| Some((key, value?))) {
                object.value.map_mut("metadata")[key] = value;
            }
            object
        };
        self.objects.into_iter().map(masked).collect()
    }

    /// Those of its package, or else those that the user gave its chart. `None` if it recorded none.
    pub fn values(&self, shows_secrets: bool) -> Option<Value> {
        let recipe = &self.revision.recipe;
        if let Some(package) = &recipe.package {
            let own = package.settings.iter().filter(|(name, _)| !name.contains('/'));
            let values = own.map(|(name, setting)| {
                (name.clone(), if shows_secrets { setting.value.clone() } else { setting.shown() })
            });
            return Some(values.collect::<Map<_, _>>().into());
        }
        let mut values = recipe.charts.iter().find_map(|chart| chart.values.clone())?;
        if !shows_secrets {
            let secrets = self.objects.iter().map(Object::value).filter(|object| is_secret(object));
            mask_values(&mut values, false, &secrets.flat_map(texts_in).collect::<Vec<_>>());
        }
        Some(values)
    }

    /// What becomes of each object between this revision and the `other`.
    pub fn changes_to(&self, other: &Self, reporter: &Reporter) -> Vec<Change> {
        let (mut old, mut changes) = (by_identity(&self.objects), Vec::new());
        for (key, object) in by_identity(&other.objects) {
            let (before, after) = (old.shift_remove(&key).map(as_stored), as_stored(object));
            let fields =
                before.as_ref().map_or_else(|| change::of_new(&after), |before| change::between(before, &after));
            let action = match &before {
                None => Action::Create,
                Some(_) if fields.is_empty() => Action::Unchanged,
                Some(_) => Action::Update,
            };
            let mut change = Change::new(&object.id, object.version(), action);
            change.restarts_pods = before.is_some() && change::restarts_pods(&object.id, &after, &fields);
            change.is_hook = object.is_hook();
            change.show(fields, &Entry::new(object.clone()), before.as_ref());
            changes.push(change);
        }
        changes.extend(old.into_values().map(|object| Change::new(&object.id, object.version(), Action::Delete)));
        changes.iter_mut().for_each(|change| change.redact(reporter));
        changes
    }
}

/// A hook may have the name of an ordinary object.
fn by_identity(objects: &[Object]) -> IndexMap<(&ObjectId, Option<&str>), &Object> {
    objects
        .iter()
        .map(|object| ((&object.id, object.value.annotation(crate::manifest::fields::HOOK)), object))
        .collect()
}

fn as_stored(object: &Object) -> Value {
    let mut value = object.value.clone();
    if is_secret(&value) {
        // One that is malformed was never applied, and is masked either way.
        _ = secret::fold_string_data(&mut value);
    }
    value
}

fn texts_in(secret: &Value) -> impl Iterator<Item = String> {
    let decoded = secret["data"].entries().filter_map(|(_, value)| BASE64_STANDARD.decode(value.text()).ok());
    let written =
        ["data", "stringData"].into_iter().flat_map(|key| secret[key].entries()).map(|(_, value)| value.text().into());
    decoded.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).chain(written)
}

/// A chart does not say which of its values are secret, so this goes by their keys and by where they ended up.
fn mask_values(value: &mut Value, has_secret_key: bool, secrets: &[String]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mask_values(item, has_secret_key, secrets)),
        Value::Object(map) => {
            for (key, child) in map {
                let key = key.to_lowercase().replace(['_', '-'], "");
                mask_values(child, has_secret_key || SECRET_WORDS.iter().any(|word| key.contains(word)), secrets);
            }
        }
        Value::Null | Value::Bool(_) => {}
        Value::String(_) | Value::Number(_) => {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            let is_within =
                |secret: &String| *secret == text || text.len() >= MIN_SECRET_LENGTH && secret.contains(&text);
            if !text.is_empty() && (has_secret_key || secrets.iter().any(is_within)) {
                *value = MASK.into();
            }
        }
    }
}
