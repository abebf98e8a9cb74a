use serde_json::json;

use super::*;
use crate::release::marks;
use crate::release::salvage::fixture::Remains;
use crate::release::store::record::Provenance;

fn mended(remains: &Remains, earlier: Option<&Record>) -> (Record, Option<Snapshot>) {
    let Remains { release, blobs, live } = remains;
    mend(&Evidence { release, blobs, live, standard_steps: Vec::new(), now: String::new() }, earlier).unwrap()
}

/// The revisions, and then the members. A `!` marks one that is retained.
fn summary(record: &Record) -> String {
    let revisions = record.revisions.iter().map(|revision| format!("{} {}", revision.number, revision.outcome));
    let members = record.members.iter().map(|(id, member)| id.name.clone() + if member.retained { "!" } else { "" });
    format!("{}: {}", revisions.collect::<Vec<_>>().join(", "), members.collect::<Vec<_>>().join(" "))
}

#[test]
fn the_latest_revision_is_the_one_that_the_cluster_is_closest_to() {
    // The stored revisions, what exists, and the record.
    let cases: [(&[&str], &str, &str); 8] = [
        (&["a=1", "a=2"], "a=2", "1 interrupted, 2 upgraded: a"),
        (&["a=1", "a=2"], "a=1", "1 interrupted, 2 interrupted, 3 rolled back: a"),
        (&["a=1", "a=2"], "a=drifted", "1 interrupted, 2 upgraded: a"),
        (&["a b", "a"], "a b", "1 interrupted, 2 interrupted, 3 rolled back: a b"),
        (&["a b"], "a", "1 interrupted: a"),
        (&["a"], "a stray", "1 installed: a stray!"),
        (&[], "a", "1 installed: a!"),
        (&[], "", "1 interrupted: "),
    ];
    for (stored, existing, expected) in cases {
        assert_eq!(summary(&mended(&Remains::new(stored, existing), None).0), expected, "{stored:?}, {existing}");
    }
}

#[test]
fn the_label_alone_makes_no_member() {
    let mut remains = Remains::new(&["a copied taken"], "a copied taken");
    remains.live_mut("copied")["metadata"]["managedFields"][0]["manager"] = "kubectl-create".into();
    remains.live_mut("taken")["metadata"]["labels"] = json!({marks::PART_OF: "another"});
    assert_eq!(summary(&mended(&remains, None).0), "1 installed: a");
}

#[test]
fn a_provenance_gives_the_number_and_earlier_outcomes_and_a_snapshot_proves_no_member() {
    let mut remains = Remains::new(&["a=1", "a=2 b"], "a=2 b");
    let mut revision = mended(&remains, None).0.revisions.remove(1);
    revision.number = 7;
    let provenance = Provenance { revision, succeeded: ["a=1".into()].into(), controller: None, is_snapshot: false };
    remains.blobs.revisions[1].provenance = Some(provenance.clone());
    assert_eq!(summary(&mended(&remains, None).0), "1 installed, 7 upgraded: a b");
    remains.blobs.revisions[1].provenance = Some(Provenance { is_snapshot: true, ..provenance });
    assert_eq!(summary(&mended(&remains, None).0), "1 installed, 7 upgraded: a b!");
}

#[test]
fn a_readable_record_keeps_its_members_and_loses_only_the_revisions_without_objects() {
    let earlier = mended(&Remains::new(&["a=1", "a=2"], "a=2"), None).0;
    let (record, snapshot) = mended(&Remains::new(&["a=2"], "a=2 stray"), Some(&earlier));
    assert_eq!((summary(&record).as_str(), snapshot.is_some()), ("2 upgraded: a", false));
    let (record, snapshot) = mended(&Remains::new(&["a=1"], "a=2 stray"), Some(&earlier));
    assert_eq!((summary(&record).as_str(), snapshot.is_some()), ("1 interrupted, 3 upgraded: a", true));
}

#[test]
fn install_hooks_run_again_only_if_nothing_was_installed() {
    let adopts = |existing| mended(&Remains::new(&["a b"], existing), None).0.revisions[0].adopts;
    assert_eq!([adopts(""), adopts("a")], [false, true]);
}
