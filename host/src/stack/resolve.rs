//! Works out what a stack file means for each target. Nothing here does I/O.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use super::file::{Overrides, ReleaseSpec, StackFile, TargetSpec};
use crate::error::Error;
use crate::input::Input;
use crate::manifest::{check_dns_label, pointer};
use crate::suggest::suggest;

const MAX_RELEASES: usize = 1000;
const MAX_TARGETS: usize = 200;

#[derive(Clone)]
pub struct Target {
    pub name: String,
    pub context: Option<String>,
    pub cluster_uid: Option<String>,
    /// Each comes after those that it needs.
    pub members: Vec<Member>,
    /// Whether the file names it.
    is_named: bool,
    /// Whether the file has other targets, and yet does not say which cluster is this one's.
    pub is_ambiguous: bool,
}

/// A release as one target has it.
#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub namespace: Option<String>,
    pub create_namespace: bool,
    pub input: Input,
    /// Directly, or through others.
    pub needs: BTreeSet<String>,
    /// Whether the command is to work on it.
    pub is_selected: bool,
}

/// A pointer into the file, and what is wrong there.
type Fault = (String, Error);

impl Target {
    pub fn selected(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.is_selected)
    }

    /// How messages name a release of it.
    pub fn label(&self, release: &str) -> String {
        if self.is_named { format!("{}/{release}", self.name) } else { release.into() }
    }
}

/// `folder` is the file's.
pub fn targets(stack: &StackFile, folder: &Path) -> Result<Vec<Target>, Fault> {
    check_names("releases", stack.releases.iter().map(|release| &release.name).collect(), MAX_RELEASES)?;
    let order = in_order(&stack.releases)?;
    let only = [TargetSpec { name: "default".into(), ..TargetSpec::default() }];
    let specs = stack.targets.as_deref().unwrap_or(&only);
    check_names("targets", specs.iter().map(|target| &target.name).collect(), MAX_TARGETS)?;
    let names = || stack.releases.iter().map(|release| release.name.as_str());
    let (no_overrides, mut targets) = (Overrides::default(), Vec::new());
    for (place, target) in specs.iter().enumerate() {
        let at = format!("/targets/{place}");
        check_dns_label("target name", &target.name, 63).map_err(|error| (format!("{at}/name"), Error::of(&error)))?;
        if let Some(unknown) = target.releases.keys().find(|name| !names().any(|known| known == *name)) {
            let problem = Error::invalid(format!("there is no release `{unknown}`{}", suggest(unknown, names())));
            return Err((format!("{at}/releases/{}", pointer::escape(unknown)), problem));
        }
        let mut members = Vec::new();
        for (index, needs) in &order {
            let release = &stack.releases[*index];
            let own = target.releases.get(&release.name).unwrap_or(&no_overrides);
            if own.enabled != Some(false) {
                let plugins = release.plugins.iter().chain(&stack.plugins).chain(&target.plugins);
                let input =
                    input(release, own, plugins, folder).map_err(|problem| (format!("/releases/{index}"), problem))?;
                let (name, namespace) = (release.name.clone(), own.namespace.clone().or(release.namespace.clone()));
                members.push(Member {
                    name,
                    namespace,
                    create_namespace: release.create_namespace,
                    input,
                    needs: needs.clone(),
                    is_selected: true,
                });
            }
        }
        let TargetSpec { name, context, cluster_uid, .. } = target;
        let is_named = stack.targets.is_some();
        targets.push(Target {
            name: name.clone(),
            context: context.clone(),
            cluster_uid: cluster_uid.clone(),
            members,
            is_named,
            is_ambiguous: specs.len() > 1 && context.is_none() && cluster_uid.is_none(),
        });
    }
    Ok(targets)
}

fn check_names(list: &str, names: Vec<&String>, limit: usize) -> Result<(), Fault> {
    if names.is_empty() || names.len() > limit {
        return Err((format!("/{list}"), Error::invalid(format!("`{list}` must have from 1 to {limit} entries"))));
    }
    match (0..names.len()).find(|index| names[..*index].contains(&names[*index])) {
        Some(index) => {
            Err((format!("/{list}/{index}/name"), Error::invalid(format!("two {list} are called `{}`", names[index]))))
        }
        None => Ok(()),
    }
}

/// The index of each release, with all that it needs. They keep the file's order as far as `needs` allows.
fn in_order(releases: &[ReleaseSpec]) -> Result<Vec<(usize, BTreeSet<String>)>, Fault> {
    fn visit(
        index: usize,
        releases: &[ReleaseSpec],
        path: &mut Vec<usize>,
        order: &mut Vec<(usize, BTreeSet<String>)>,
    ) -> Result<BTreeSet<String>, Fault> {
        if let Some((_, needs)) = order.iter().find(|(done, _)| *done == index) {
            return Ok(needs.clone());
        }
        if let Some(start) = path.iter().position(|earlier| *earlier == index) {
            let names: Vec<&str> =
                path[start..].iter().chain([&index]).map(|index| releases[*index].name.as_str()).collect();
            let problem = Error::invalid(format!("releases need each other in a cycle: {}", names.join(" -> ")));
            return Err((format!("/releases/{index}/needs"), problem));
        }
        path.push(index);
        let mut all = BTreeSet::new();
        for (place, name) in releases[index].needs.iter().enumerate() {
            let Some(needed) = releases.iter().position(|release| release.name == *name) else {
                let hint = suggest(name, releases.iter().map(|release| release.name.as_str()));
                return Err((
                    format!("/releases/{index}/needs/{place}"),
                    Error::invalid(format!("there is no release `{name}`{hint}")),
                ));
            };
            all.extend(visit(needed, releases, path, order)?.into_iter().chain([name.clone()]));
        }
        path.pop();
        order.push((index, all.clone()));
        Ok(all)
    }
    let mut order = Vec::new();
    (0..releases.len()).try_for_each(|index| visit(index, releases, &mut Vec::new(), &mut order).map(drop))?;
    Ok(order)
}

fn input<'a>(
    release: &ReleaseSpec,
    own: &Overrides,
    plugins: impl Iterator<Item = &'a String>,
    folder: &Path,
) -> Result<Input, Error> {
    let from = own.from.as_ref().unwrap_or(&release.from).as_slice();
    if from.is_empty()
        || from.iter().chain(&release.values).chain(&own.values).any(|path| ["", "-"].contains(&path.as_str()))
    {
        return Err(Error::invalid(format!(
            "release `{}` needs a path in `from`, and cannot read standard input",
            release.name
        )));
    }
    let local = |path: &String| -> PathBuf {
        let whole: PathBuf = folder.join(path).components().filter(|part| *part != Component::CurDir).collect();
        if path.contains("://") {
            path.into()
        } else if whole.as_os_str().is_empty() {
            ".".into()
        } else {
            whole
        }
    };
    Ok(Input {
        paths: from.iter().map(|path| if release.repo.is_some() { path.into() } else { local(path) }).collect(),
        plugins: plugins.map(local).collect(),
        values: release.values.iter().chain(&own.values).map(local).collect(),
        typed_sets: release.set.iter().chain(&own.set).map(|(key, value)| (key.clone(), value.clone())).collect(),
        profile: own.profile.clone().or(release.profile.clone()),
        skip: own.skip.clone().unwrap_or(release.skip.clone()),
        allow_package_grants: release.allow_package_grants,
        chart_repository: release.repo.clone(),
        chart_version: own.version.clone().or(release.version.clone()),
        ..Input::default()
    })
}

/// No names select all.
pub fn select(mut all: Vec<Target>, targets: &[String], releases: &[String]) -> Result<Vec<Target>, Error> {
    let check = |noun: &str, wanted: &[String], known: Vec<&str>| match wanted
        .iter()
        .find(|name| !known.contains(&name.as_str()))
    {
        Some(name) => Err(Error::invalid(format!("the stack has no {noun} `{name}`{}", suggest(name, known)))),
        None => Ok(()),
    };
    check("target", targets, all.iter().map(|target| target.name.as_str()).collect())?;
    all.retain(|target| targets.is_empty() || targets.contains(&target.name));
    check(
        "release",
        releases,
        all.iter().flat_map(|target| &target.members).map(|member| member.name.as_str()).collect(),
    )?;
    for member in all.iter_mut().flat_map(|target| &mut target.members) {
        member.is_selected = releases.is_empty() || releases.contains(&member.name);
    }
    all.retain(|target| target.selected().next().is_some());
    if all.is_empty() { Err(Error::invalid("no release is enabled in these targets")) } else { Ok(all) }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn resolved(mut stack: Value) -> Result<Vec<Target>, String> {
        (stack["apiVersion"], stack["kind"]) = ("weft.dev/v1".into(), "Stack".into());
        targets(&serde_json::from_value(stack).unwrap(), Path::new("top"))
            .map_err(|(at, error)| format!("{at}: {error}"))
    }

    #[test]
    fn each_release_comes_after_all_that_it_needs() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let release = |index: usize, random: &mut fastrand::Rng| {
                let needs: Vec<String> =
                    (0..index).filter(|_| random.u8(..3) == 0).map(|other| other.to_string()).collect();
                json!({"name": index.to_string(), "from": "x", "needs": needs})
            };
            let mut releases: Vec<Value> = (0..8).map(|index| release(index, &mut random)).collect();
            random.shuffle(&mut releases);
            let members = resolved(json!({"releases": releases})).unwrap().remove(0).members;
            assert_eq!(members.len(), 8);
            for (place, member) in members.iter().enumerate() {
                let direct = releases.iter().find(|release| release["name"] == member.name).unwrap()["needs"]
                    .as_array()
                    .unwrap();
                let earlier = members[..place].iter().filter(|earlier| direct.contains(&json!(earlier.name)));
                let expected: BTreeSet<String> =
                    earlier.clone().flat_map(|earlier| earlier.needs.iter().chain([&earlier.name])).cloned().collect();
                assert_eq!((earlier.count(), &expected), (direct.len(), &member.needs), "seed {seed}");
            }
        }
    }

    #[test]
    fn a_target_adds_to_a_releases_values_and_its_plugins_come_last() {
        let own = json!({"values": ["b.yaml"], "set": {"x": 2}, "version": "2"});
        let release = json!({"name": "r", "from": "oci://h/c", "version": "1", "values": ["./a.yaml"], "set": {"x": 1, "y": 1}, "plugins": ["team"]});
        let stack = json!({"plugins": ["all"], "targets": [{"name": "t", "plugins": ["own"], "releases": {"r": own}}], "releases": [release]});
        let input = resolved(stack).unwrap().remove(0).members.remove(0).input;
        let paths = json!([input.paths, input.values, input.plugins]);
        assert_eq!(paths, json!([["oci://h/c"], ["top/a.yaml", "top/b.yaml"], ["top/team", "top/all", "top/own"]]));
        assert_eq!(json!([input.typed_sets, input.chart_version]), json!([[["x", 1], ["y", 1], ["x", 2]], "2"]));
    }

    #[test]
    fn a_fault_has_its_place() {
        let release = |name: &str, needs: &[&str]| json!({"name": name, "from": "x", "needs": needs});
        for (stack, fault) in [
            (
                json!({"releases": [release("a", &["b"]), release("b", &["a"])]}),
                "/releases/0/needs: releases need each other in a cycle: a -> b -> a",
            ),
            (
                json!({"releases": [release("shop", &[]), release("b", &["shpo"])]}),
                "/releases/1/needs/0: there is no release `shpo`",
            ),
            (
                json!({"releases": [release("a", &[]), release("a", &[])]}),
                "/releases/1/name: two releases are called `a`",
            ),
            (json!({"releases": [release("a", &[])], "targets": []}), "/targets: `targets` must have"),
            (
                json!({"releases": [release("a", &[])], "targets": [{"name": "t", "releases": {"b": {}}}]}),
                "/targets/0/releases/b: there is no",
            ),
            (json!({"releases": [{"name": "a", "from": "-"}]}), "/releases/0: release `a` needs a path"),
        ] {
            let error = resolved(stack).err().unwrap();
            assert!(error.starts_with(fault), "{error}");
        }
    }

    #[test]
    fn a_stack_may_have_a_thousand_releases_and_two_hundred_targets() {
        let stack = |releases: usize, targets: usize| {
            let releases = (0..releases).map(|number| json!({"name": format!("r{number}"), "from": "./a"}));
            let targets =
                (0..targets).map(|number| json!({"name": format!("t{number}"), "context": format!("c{number}")}));
            resolved(json!({"releases": Vec::from_iter(releases), "targets": Vec::from_iter(targets)})).err()
        };
        assert_eq!([stack(1000, 1), stack(1, 200)], [None, None]);
        assert!(stack(1001, 1).unwrap().contains("`releases` must have from 1 to 1000 entries"));
        assert!(stack(1, 201).unwrap().contains("`targets` must have from 1 to 200 entries"));
    }

    #[test]
    fn fuzzed_a_stack_is_refused_or_has_each_release_after_those_that_it_needs() {
        let sample = "{apiVersion: weft.dev/v1, kind: Stack, targets: [{name: t, releases: {b: {set: {a.b: 1}}}}],
            releases: [{name: a, from: ./a, needs: [b]}, {name: b, from: ./b, needs: [c]}, {name: c, from: ./c, set: {k: v}}]}";
        crate::fuzz::mutate::texts(1000, &[sample], |text| {
            let file =
                crate::manifest::ConfigFile::parse("stack.yaml", text.as_bytes(), &crate::report::Reporter::default());
            let Ok(stack) = file.and_then(|file| file.deserialize::<StackFile>()) else { return false.into() };
            let Ok(all) = targets(&stack, Path::new("/nowhere")) else { return false.into() };
            for Target { members, .. } in all {
                for (place, member) in members.iter().enumerate() {
                    assert!(members[place..].iter().all(|later| !member.needs.contains(&later.name)), "{text}");
                }
            }
            true.into()
        });
    }
}
