//! Whose an object is, whose each of its fields is, and who may write the release.

pub mod controller;
pub mod managed_fields;
pub mod merge;
pub mod others;
pub mod place;

use serde_json::Value;

use super::id::ReleaseId;
use super::marks;
use super::store::record::Record;
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;

pub fn bears_label(release: &ReleaseId, live: &Value) -> bool {
    live.label(marks::PART_OF) == Some(&release.apply_set)
}

/// Whether a live object is the release's. Its label alone never makes it so, since labels get copied.
pub fn owns(release: &ReleaseId, record: &Record, id: &ObjectId, live: &Value) -> bool {
    let has_label = bears_label(release, live);
    match record.members.get(id) {
        Some(member) if member.uid == live.uid() => has_label || live.label(marks::PART_OF).is_none(),
        Some(member) if member.pending => has_label,
        // The release's own Namespace is created before there is a record to list it.
        _ => release.is_own_namespace(id) && has_label && live.annotation(marks::CREATED_BY) == Some(&release.name),
    }
}

/// Who an object that the release does not own belongs to, for a message.
pub fn other_owner(release: &ReleaseId, live: &Value) -> String {
    if bears_label(release, live) {
        "no release, although it bears this one's label".into()
    } else {
        marks::owner(live)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::release::store::record::Member;

    #[test]
    fn an_object_is_owned_by_its_uid_and_never_by_its_label_alone() {
        let release = ReleaseId::new("shop", "prod").unwrap();
        let (ours, theirs) = (Some(release.apply_set.as_str()), Some("applyset-other-v1"));
        let (map, namespace) = (ObjectId::new("ConfigMap", Some("prod"), "a"), release.own_namespace());
        // The recorded UID and whether it is pending; the live label; `created-by`; whether it is owned.
        let cases = [
            (&map, Some(("live", false)), ours, None, true),
            (&map, Some(("live", false)), None, None, true),
            (&map, Some(("live", false)), theirs, None, false),
            (&map, Some(("earlier", false)), ours, None, false),
            (&map, Some(("earlier", true)), ours, None, true),
            (&map, Some(("", true)), None, None, false),
            (&map, None, ours, Some("shop"), false),
            (&namespace, None, ours, Some("shop"), true),
            (&namespace, None, ours, None, false),
            (&namespace, None, theirs, Some("shop"), false),
        ];
        for case @ (id, member, label, created_by, expected) in cases {
            let member =
                member.map(|(uid, pending)| (id.clone(), Member { uid: uid.into(), pending, ..Member::default() }));
            let record = Record { members: member.into_iter().collect(), ..Record::default() };
            let live = json!({"metadata": {"uid": "live", "labels": {marks::PART_OF: label}, "annotations": {marks::CREATED_BY: created_by}}});
            assert_eq!(owns(&release, &record, id, &live), expected, "{case:?}");
        }
    }
}
