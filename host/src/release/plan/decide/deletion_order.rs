//! Deletions go in the reverse of the order of the writes. It is read from the live objects, which no input has any more.

use std::collections::HashMap;

use crate::manifest::ObjectId;
use crate::release::plan::change_set::Removal;
use crate::release::plan::order::Stage;
use crate::release::plan::ordering;

/// A higher rank is deleted first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// That of its component.
    depth: u32,
    wave: i64,
    /// How long its chain of `depends-on` is.
    level: usize,
    stage: Stage,
}

/// The rank of each of these. An object goes before all that it depends on, unless they depend on it too.
pub fn ranks(removals: &[&Removal]) -> Vec<Rank> {
    let own = |removal: &&Removal| Rank {
        depth: removal.depth,
        wave: ordering::wave(&removal.live).unwrap_or(0),
        level: 0,
        stage: Stage::of(&removal.change.id, &removal.live),
    };
    let mut ranks: Vec<Rank> = removals.iter().map(own).collect();
    let positions: HashMap<&ObjectId, usize> = removals.iter().map(|removal| &removal.change.id).zip(0..).collect();
    let (mut dependents, mut unranked) = (vec![Vec::new(); removals.len()], vec![0; removals.len()]);
    for (index, removal) in removals.iter().enumerate() {
        for needed in ordering::dependencies(&removal.live).filter_map(|id| positions.get(&id.ok()?)) {
            dependents[*needed].push(index);
            unranked[index] += 1;
        }
    }
    let mut ranked: Vec<usize> = (0..removals.len()).filter(|index| unranked[*index] == 0).collect();
    while let Some(needed) = ranked.pop() {
        for &index in &dependents[needed] {
            ranks[index] =
                ranks[index].max(Rank { level: ranks[needed].level + 1, stage: ranks[index].stage, ..ranks[needed] });
            unranked[index] -= 1;
            ranked.extend((unranked[index] == 0).then_some(index));
        }
    }
    ranks
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::release::plan::decide::fixture::{Scene, decided};
    use crate::release::plan::decide::removal;
    use crate::release::plan::ordering::{DEPENDS_ON, WAVE};

    #[test]
    fn what_was_written_last_is_deleted_first() {
        // In the order of their deletion: a kind, a name, a wave and what it depends on.
        let objects = [
            ("ConfigMap", "late", "1", ""),
            ("ConfigMap", "top", "0", "/namespaces/prod/Service/middle"),
            ("Service", "middle", "0", "/namespaces/prod/Service/plain, /namespaces/prod/Service/stays"),
            ("Service", "plain", "0", ""),
            ("ConfigMap", "cyclic", "0", "/namespaces/prod/ConfigMap/cyclic"),
            ("Service", "early", "-1", ""),
        ];
        let removals = objects.map(|(kind, name, wave, needs)| {
            let mut scene = Scene::of(kind, name);
            scene.live()["metadata"]["annotations"] = json!({WAVE: wave, DEPENDS_ON: needs});
            let live = Arc::new(scene.live().clone());
            decided(removal::decide(scene.context(), &scene.id, &scene.resource(), &live, &scene.facts)).unwrap()
        });
        let ranks = ranks(&removals.each_ref());
        assert!(ranks.is_sorted_by(|one, next| one > next), "{ranks:?}");
    }
}
