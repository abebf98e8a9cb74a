//! Judges a plan's deletions together: how many there are, and what Kubernetes would delete with them.

use std::collections::HashMap;

use super::PlanContext;
use super::deletion_guard::owner_references;
use crate::error::{Error, ErrorKind, Remedy};
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;
use crate::release::plan::change::Action;
use crate::release::plan::change_set::{Removal, Write};

/// Deleting most of a release that is smaller than this is an everyday edit.
const FEWEST_FOR_A_WARNING: usize = 3;

/// What the number of deletions calls for.
#[derive(Debug, Default, PartialEq)]
pub struct Volume {
    pub warning: Option<String>,
    pub refusal: Option<Error>,
}

pub fn volume(plan: PlanContext<'_>, deletions: usize) -> Volume {
    if plan.intent.ends_the_release() {
        return Volume::default();
    }
    let members = plan.record.members.len();
    let share = format!("this plan deletes {deletions} of the release's {members} objects");
    let exceeded = plan.options.max_deletions.filter(|limit| !limit.allows(deletions, members));
    let is_most = deletions >= FEWEST_FOR_A_WARNING && deletions * 2 > members;
    Volume {
        warning: is_most.then(|| format!("{share}; check that the input is whole")),
        refusal: exceeded.map(|limit| {
            Error::new(ErrorKind::Blocked, format!("{share}, and the limit is {limit}"))
                .with_remedy(Remedy::RaiseDeletionLimit)
        }),
    }
}

/// Blocks each object of the target that the garbage collector would delete, because the plan deletes all its owners.
pub fn block_collected_objects(writes: &mut [Write], removals: &[Removal]) {
    let deleted =
        removals.iter().filter(|removal| removal.deletes()).map(|removal| (&*removal.live, &removal.change.id));
    let recreated = writes
        .iter()
        .filter(|write| write.recreates() && !write.keeps_pods)
        .filter_map(|write| Some((write.desired.live.as_deref()?, write.id())));
    let going: HashMap<String, ObjectId> =
        deleted.chain(recreated).map(|(live, id)| (live.uid().into(), id.clone())).collect();
    for write in writes.iter_mut().filter(|write| !write.recreates() && write.change.action != Action::Blocked) {
        let changes_owners =
            write.differences.iter().any(|change| change.path.is_within(&["metadata", "ownerReferences"]));
        let references = write.desired.live.as_deref().map(owner_references).unwrap_or_default();
        let owners: Option<Vec<&ObjectId>> = references.iter().map(|owner| going.get(owner["uid"].text())).collect();
        if !changes_owners && let Some([owner, ..]) = owners.as_deref() {
            let problem = format!("Kubernetes would delete it with its owner {owner}, which this plan deletes");
            write.change.block(
                Error::new(ErrorKind::Blocked, problem).advise("remove its `ownerReferences` first, or keep the owner"),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::release::plan::decide::fixture::Scene;
    use crate::release::plan::options::Intent;

    #[test]
    fn most_of_a_release_gets_a_warning_and_more_than_the_limit_a_refusal() {
        // Deletions, members and the limit; whether it is warned of, and whether it is refused.
        let cases = [
            (34, 35, None, true, false),
            (3, 5, None, true, false),
            (3, 6, None, false, false),
            (2, 3, None, false, false),
            (0, 9, Some("0"), false, false),
            (1, 9, Some("0"), false, true),
            (2, 20, Some("10%"), false, false),
            (2, 19, Some("10%"), false, true),
            (9, 9, Some("100%"), true, false),
        ];
        for case @ (deletions, members, limit, warns, refuses) in cases {
            let mut scene = Scene::of("ConfigMap", "a");
            scene.record.members =
                (0..members).map(|n| (ObjectId::new("Secret", None, &format!("{n}")), Default::default())).collect();
            scene.options.max_deletions = limit.map(|limit| limit.parse().unwrap());
            let found = volume(scene.context(), deletions);
            assert_eq!((found.warning.is_some(), found.refusal.is_some()), (warns, refuses), "{case:?}");
            scene.intent = Intent::Delete;
            assert_eq!(volume(scene.context(), deletions), Volume::default());
        }
    }

    #[test]
    fn an_object_is_collected_only_once_all_its_owners_are_gone() {
        for (owners, action) in [
            (json!([]), Action::Unchanged),
            (json!([{"uid": "job"}]), Action::Blocked),
            (json!([{"uid": "job"}, {"uid": "other"}]), Action::Unchanged),
        ] {
            let (mut owner, mut owned) = (Scene::of("Job.batch", "owner"), Scene::of("ConfigMap", "a"));
            owner.make_hook("pre-install");
            owner.live()["metadata"]["uid"] = "job".into();
            owner.member().uid = "job".into();
            owned.live()["metadata"]["ownerReferences"] = owners;
            let mut writes = [owner.write().unwrap(), owned.write().unwrap()];
            block_collected_objects(&mut writes, &[]);
            assert_eq!(writes[1].change.action, action);
        }
    }
}
