//! A growing set of byte strings, asked which of them a text starts with.
//!
//! It is a sorted set and not an automaton. Values arrive between searches, and an automaton would be built again for
//! each. It would also take many times their size, and one value can be a megabyte.

use std::collections::{BTreeSet, HashSet};
use std::ops::Bound;

/// It holds nothing shorter than `MIN` bytes.
#[derive(Default)]
pub struct Prefixes<const MIN: usize> {
    sorted: BTreeSet<Box<[u8]>>,
    /// How the members start, which rules out most texts at once.
    starts: HashSet<[u8; MIN]>,
}

impl<const MIN: usize> Prefixes<MIN> {
    pub fn is_empty(&self) -> bool {
        self.sorted.is_empty()
    }

    pub fn insert(&mut self, member: &[u8]) {
        if let Some(start) = member.first_chunk() {
            self.starts.insert(*start);
            self.sorted.insert(member.into());
        }
    }

    /// The length of each member that the text starts with, longest first.
    pub fn lengths_in(&self, text: &[u8]) -> impl Iterator<Item = usize> {
        let may_match = text.first_chunk().is_some_and(|start| self.starts.contains(start));
        let longest = if may_match { self.longest_in(text) } else { None };
        let mut unread = longest.unwrap_or(0);
        let shorter = std::iter::from_fn(move || {
            unread = self.longest_in(text.get(..unread.checked_sub(1)?)?)?;
            Some(unread)
        });
        longest.into_iter().chain(shorter)
    }

    fn longest_in(&self, mut text: &[u8]) -> Option<usize> {
        while text.len() >= MIN {
            let before = self.sorted.range::<[u8], _>((Bound::Unbounded, Bound::Included(text))).next_back()?;
            if text.starts_with(before) {
                return Some(before.len());
            }
            // Whatever sorts between a prefix of the text and the text has that prefix too.
            let shared = before.iter().zip(text).take_while(|(one, other)| one == other).count();
            text = text.get(..shared)?;
        }
        None
    }
}
