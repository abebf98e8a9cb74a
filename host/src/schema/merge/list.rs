//! Merges two lists, by the keys of their items.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{Directive, Merger, PATCH};
use crate::manifest::fields::Fields;
use crate::schema::Shape;
use crate::schema::shape::ListMerge;

struct Item {
    value: Value,
    /// Its index in the old list.
    was_at: Option<usize>,
    /// Its place in the order that the patch asks for.
    rank: Option<usize>,
    is_deleted: bool,
}

/// What makes two items of one list the same.
struct Identity<'a> {
    /// With none, the whole item.
    keys: Vec<&'a str>,
    item: Option<Shape<'a>>,
}

impl Identity<'_> {
    fn field<'v>(&'v self, item: &'v Value, key: &str) -> Option<&'v Value> {
        item.get(key).filter(|value| !value.is_null()).or_else(|| self.item?.field(key)?.default())
    }

    fn of(&self, item: &Value) -> Option<String> {
        match self.keys.as_slice() {
            [] => Some(item.to_string()),
            keys => keys.iter().map(|key| self.field(item, key).map(|value| format!("{value},"))).collect(),
        }
    }
}

impl Merger {
    /// `order` is the list of a `$setElementOrder`.
    pub(super) fn list(
        &mut self,
        old: &[Value],
        patch: &[Value],
        order: Option<&[Value]>,
        shape: Option<Shape<'_>>,
    ) -> Result<Vec<Value>, String> {
        let is_marker = |item: &&Value| item.entries().count() == 1 && item.get(PATCH).is_some();
        let (markers, patch): (Vec<&Value>, Vec<&Value>) = patch.iter().partition(is_marker);
        let directive = markers.last().map(|marker| self.directive(marker)).transpose()?;
        let (item, merge) = (shape.and_then(Shape::item), shape.map_or(ListMerge::Replace, Shape::list_merge));
        match (directive, merge) {
            (Some(Directive::Delete), _) => Ok(Vec::new()),
            (Some(Directive::Replace), _) => self.replacement(&patch, item),
            (Some(Directive::Merge), ListMerge::Replace) => {
                Err(self.error("this list has no key to merge its items by"))
            }
            (None, ListMerge::Replace) if order.is_some() && patch.is_empty() => Ok(old.to_vec()),
            (None, ListMerge::Replace) => {
                let new = self.replacement(&patch, item)?;
                let is_lost = |item: &Value| item.is_object() && !new.contains(item);
                if !shape.is_some_and(Shape::is_built_in) && !new.is_empty() && old.iter().any(is_lost) {
                    self.replaced_lists.push(self.here());
                }
                Ok(new)
            }
            (_, ListMerge::Union) => self.combine(old, &patch, order, &Identity { keys: Vec::new(), item }, &[]),
            (_, ListMerge::ByKeys(keys)) => self.combine(
                old,
                &patch,
                order,
                &Identity { keys, item },
                &shape.map(Shape::list_keys).unwrap_or_default(),
            ),
        }
    }

    fn replacement(&mut self, patch: &[&Value], shape: Option<Shape<'_>>) -> Result<Vec<Value>, String> {
        let mut new = Vec::new();
        for (index, item) in patch.iter().enumerate() {
            if self.directive(item)? == Directive::Delete {
                return Err(self.error("this list is replaced whole, so `$patch: delete` cannot pick an item of it"));
            }
            new.push(self.within(index, |merger| merger.value(None, item, shape))?.unwrap_or_default());
        }
        Ok(new)
    }

    /// `all_keys` choose among items that share a merge key, as a port does for TCP and for UDP.
    fn combine(
        &mut self,
        old: &[Value],
        patch: &[&Value],
        order: Option<&[Value]>,
        identity: &Identity<'_>,
        all_keys: &[&str],
    ) -> Result<Vec<Value>, String> {
        let unpatched = |(index, value): (usize, &Value)| Item {
            value: value.clone(),
            was_at: Some(index),
            rank: None,
            is_deleted: false,
        };
        let mut items: Vec<Item> = old.iter().enumerate().map(unpatched).collect();
        let mut places: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, item) in old.iter().enumerate() {
            places.entry(identity.of(item).unwrap_or_default()).or_default().push(index);
        }
        for (rank, wanted) in patch.iter().enumerate() {
            let unnamed = || self.error(format!("each item of the patch needs `{}`", identity.keys.join("` and `")));
            let namesakes = places.entry(identity.of(wanted).ok_or_else(unnamed)?).or_default();
            let agrees = |index: &usize| {
                all_keys.iter().all(|key| {
                    wanted.get(key).is_none_or(|given| identity.field(&items[*index].value, key) == Some(given))
                })
            };
            let mut found: Vec<usize> = namesakes.iter().copied().filter(agrees).collect();
            if found.is_empty() {
                // An item that the patch has dealt with already is another one, such as the TCP twin of a UDP port.
                found.extend(namesakes.iter().filter(|index| items[**index].rank.is_none()));
            }
            if self.directive(wanted)? == Directive::Delete {
                found.iter().for_each(|index| items[*index].is_deleted = true);
                namesakes.retain(|index| !found.contains(index));
                continue;
            }
            let index = found.first().copied().unwrap_or_else(|| {
                namesakes.push(items.len());
                items.push(Item { value: Value::Null, was_at: None, rank: None, is_deleted: false });
                items.len() - 1
            });
            let item = &mut items[index];
            let merged = self.within(index, |merger| merger.value(Some(&item.value), wanted, identity.item))?;
            (item.value, item.rank) = (merged.unwrap_or_default(), item.rank.or(Some(rank)));
        }
        if let Some(order) = order {
            let mut ranked = HashSet::new();
            items.iter_mut().for_each(|item| item.rank = item.rank.map(|rank| order.len() + rank));
            for (rank, named) in order.iter().enumerate() {
                let found = identity.of(named).and_then(|name| places.get(&name)).into_iter().flatten();
                found.filter(|index| ranked.insert(**index)).for_each(|index| items[*index].rank = Some(rank));
            }
        }
        Ok(in_order(items))
    }
}

/// The patch's items keep its order, and the others keep theirs. One of the others goes before an item of the patch
/// only if it stood before it, so new items come as early as they can.
fn in_order(items: Vec<Item>) -> Vec<Value> {
    let (mut patched, others): (Vec<Item>, Vec<Item>) =
        items.into_iter().filter(|item| !item.is_deleted).partition(|item| item.rank.is_some());
    patched.sort_by_key(|item| item.rank);
    let (mut others, mut ordered) = (others.into_iter().peekable(), Vec::new());
    for item in patched {
        while let Some(earlier) = others.next_if(|other| other.was_at < item.was_at) {
            ordered.push(earlier.value);
        }
        ordered.push(item.value);
    }
    ordered.into_iter().chain(others.map(|other| other.value)).collect()
}
