//! A partial apply: the last revision, with only some objects taken from the input.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::target::Target;
use crate::error::Error;
use crate::manifest::ObjectId;
use crate::plugin::Set;

/// The objects that the names stand for. Each is `KIND[.GROUP]/[NAMESPACE/]NAME`, and has to match exactly one.
pub fn select(names: &[String], set: &Set) -> Result<BTreeSet<ObjectId>> {
    let mut selected = BTreeSet::new();
    for name in names {
        let found: BTreeSet<&ObjectId> =
            set.objects().map(|object| &object.id).filter(|id| is_named(id, name)).collect();
        let full_names: Vec<String> = found.iter().map(|id| full_name(id)).collect();
        match found.first() {
            None => bail!(
                Error::invalid(format!("`--only`: the input has no object `{name}`"))
                    .advise("check its spelling; the form is KIND[.GROUP]/[NAMESPACE/]NAME, such as Deployment/web")
            ),
            Some(id) if found.len() == 1 => selected.insert((*id).clone()),
            Some(_) => bail!(
                Error::invalid(format!("`--only`: `{name}` matches several objects"))
                    .advise(format!("write one of {}", full_names.join(", ")))
            ),
        };
    }
    Ok(selected)
}

/// As with kubectl, the kind may be in any case.
fn is_named(id: &ObjectId, name: &str) -> bool {
    let Some((kind, rest)) = name.split_once('/') else { return false };
    let (kind, group) = kind.split_once('.').map_or((kind, None), |(kind, group)| (kind, Some(group)));
    let (namespace, name) = rest.split_once('/').map_or((None, rest), |(namespace, name)| (Some(namespace), name));
    kind.eq_ignore_ascii_case(id.kind.kind())
        && group.is_none_or(|group| group == group_name(id))
        && namespace.is_none_or(|namespace| Some(namespace) == id.namespace())
        && name == id.name()
}

fn group_name(id: &ObjectId) -> &str {
    if id.kind.group().is_empty() { "core" } else { id.kind.group() }
}

fn full_name(id: &ObjectId) -> String {
    let namespace = id.namespace().map(|namespace| format!("{namespace}/")).unwrap_or_default();
    format!("{}.{}/{namespace}{}", id.kind.kind(), group_name(id), id.name())
}

/// Turns the target of a whole input into that of a partial apply. `last` is that of the last revision that succeeded.
///
/// The version and the package stay the last revision's, since most objects still come from those.
pub fn narrow(mut target: Target, selected: BTreeSet<ObjectId>, last: Option<Target>) -> Target {
    let set = &mut target.rendered.set;
    set.entries.retain(|entry| entry.discarded_by.is_none() && selected.contains(&entry.object.id));
    if let Some(last) = last {
        let new_package = std::mem::replace(&mut target.recipe.package, last.recipe.package);
        target.recipe.version = last.recipe.version;
        target.recipe.is_partial = last.recipe.is_partial;
        target.recipe.adds_namespace = last.recipe.adds_namespace;
        target.recipe.uses_plugin_directory |= last.recipe.uses_plugin_directory;
        if let (Some(package), Some(new)) = (&mut target.recipe.package, &new_package) {
            package.remember_secrets_of(new);
        }
        for index in 0..set.entries.len() {
            let package = target.recipe.package.as_ref();
            set.entry_mut(index)
                .object
                .component
                .take_if(|name| package.is_none_or(|package| package.component(name).is_none()));
        }
        let kept = last.rendered.set.entries.into_iter().filter(|entry| !selected.contains(&entry.object.id));
        for entry in kept {
            set.scopes.insert(entry.object.id.kind.clone(), entry.object.id.namespace.is_some());
            set.entries.push(entry);
        }
    }
    if let Some(package) = &mut target.recipe.package {
        package.note_placement(set.objects());
    }
    target.options.selected = Some(selected);
    target
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::release::plan::decide::fixture::{entry, object};

    #[test]
    fn a_name_has_to_match_exactly_one_object() {
        let mut elsewhere = object("ConfigMap", "a");
        elsewhere["metadata"]["namespace"] = "test".into();
        let objects = [
            object("ConfigMap", "a"),
            elsewhere,
            object("Service", "a"),
            object("Service.knative.dev", "a"),
            object("Namespace", "a"),
        ];
        let set = Set { entries: objects.iter().map(entry).collect(), ..Set::default() };
        let cases = [
            ("configmap/test/a", Ok("ConfigMap.core/test/a")),
            ("Service.core/a", Ok("Service.core/prod/a")),
            ("Service.knative.dev/prod/a", Ok("Service.knative.dev/prod/a")),
            ("Namespace/a", Ok("Namespace.core/a")),
            ("ConfigMap/a", Err("write one of ConfigMap.core/prod/a, ConfigMap.core/test/a")),
            ("Service/a", Err("matches several")),
            ("Service.knative/a", Err("has no object")),
            ("Namespace/prod/a", Err("has no object")),
            ("a", Err("has no object")),
        ];
        for (name, expected) in cases {
            match (select(&[name.into()], &set), expected) {
                (Ok(found), Ok(full)) => assert_eq!(found.iter().map(full_name).collect::<Vec<_>>(), [full]),
                (Err(error), Err(words)) => assert!(error.to_string().contains(words), "{error}"),
                (found, _) => panic!("{name}: {found:?}"),
            }
        }
    }
}
