//! Finds what is left of a release without its head: the parts of its record, and the objects that bear its label.

pub mod blobs;
pub mod labelled;

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use self::blobs::Blobs;
use self::labelled::LiveObjects;
use super::client::Client;
use super::id::ReleaseId;
use super::store::{self, parts};
use crate::manifest::ObjectId;
use crate::plugin::Set;
use crate::report::Reporter;

const SHOWN_OBJECTS: usize = 30;

/// A record whose head is gone.
#[derive(Clone)]
pub struct LostRecord {
    /// The names of its parts.
    pub parts: BTreeSet<String>,
    /// What bears the release's label, and was written by Weft.
    objects: Vec<ObjectId>,
}

impl LostRecord {
    /// The objects that `has_left_the_input` come first.
    pub fn describe(&self, release: &ReleaseId, has_left_the_input: impl Fn(&ObjectId) -> bool) -> String {
        let (left, rest): (Vec<_>, Vec<_>) = self.objects.iter().partition(|id| has_left_the_input(id));
        let lines = left.iter().map(|id| format!("\n  {id}, which is not in the input"));
        let lines = lines.chain(rest.iter().map(|id| format!("\n  {id}"))).take(SHOWN_OBJECTS);
        let unshown = self.objects.len().saturating_sub(SHOWN_OBJECTS);
        let more = if unshown > 0 { format!("\n  and {unshown} more") } else { String::new() };
        format!(
            "the record of release {release} was lost: the Secret {} is gone, and these objects bear the release's label:{}{more}",
            release.record_name(),
            lines.collect::<String>()
        )
    }
}

/// For a release that had no head a moment ago. `None` if any parts are only those of a first install that was killed.
pub async fn lost_record(client: &Client) -> Result<Option<LostRecord>> {
    if !parts::any_exists(client).await? {
        return Ok(None);
    }
    let blobs = Blobs::read(client).await?;
    let live = LiveObjects::find(client, blobs.object_versions()).await?;
    // Another writer's first install looks the same, if it has begun since the head was read.
    if !shows_a_lost_head(&client.release, &blobs, &live) || store::load_even_if_damaged(client).await?.exists() {
        return Ok(None);
    }
    Ok(Some(LostRecord {
        parts: blobs.names,
        objects: live.managed(&client.release).map(|(id, _)| id.clone()).collect(),
    }))
}

/// Like [`lost_record`], for an apply of this `input`.
pub async fn warn_of_lost_record(client: &Client, input: &Set, reporter: &Reporter) -> Result<Option<LostRecord>> {
    let Some(lost) = lost_record(client).await? else { return Ok(None) };
    let wanted: HashSet<&ObjectId> = input.objects().map(|object| &object.id).collect();
    reporter.warn(format!(
        "{}\n help: run {} first, to get the revisions back; an apply starts a new record, and keeps the old parts",
        lost.describe(&client.release, |id| !wanted.contains(id)),
        client.release.repair_command()
    ));
    Ok(Some(lost))
}

/// Only the release's Namespace is written before the head. So any other stored object that exists shows that there
/// was a head. One that is in no part may be left from an earlier release of this name.
fn shows_a_lost_head(release: &ReleaseId, blobs: &Blobs, live: &LiveObjects) -> bool {
    let stored = blobs.object_versions();
    live.managed(release)
        .any(|(id, _)| !release.is_own_namespace(id) && (blobs.has_unreadable || stored.contains_key(id)))
}

#[cfg(test)]
pub mod fixture;

#[cfg(test)]
mod tests {
    use super::fixture::Remains;
    use super::*;

    #[test]
    fn a_lost_head_is_told_from_an_install_that_was_killed_before_it() {
        // What exists; whether a part is unreadable; whether a head was lost.
        let cases =
            [("", false, false), ("a", false, true), ("old", false, false), ("old", true, true), ("", true, false)];
        for case @ (existing, has_unreadable, expected) in cases {
            let mut remains = Remains::new(&["a b"], existing);
            remains.blobs.has_unreadable = has_unreadable;
            assert_eq!(shows_a_lost_head(&remains.release, &remains.blobs, &remains.live), expected, "{case:?}");
        }
    }
}
