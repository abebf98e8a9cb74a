//! Mirrors, found by the start of a name. No lookup goes through all of them.

use std::collections::BTreeMap;
use std::ops::Bound;

/// Each place, which is a registry or a path within one, with its mirror. Neither ends in a slash.
pub struct Mirrors<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Mirrors<'a> {
    pub fn new(config: &'a BTreeMap<String, String>) -> Self {
        let mut mirrors = BTreeMap::new();
        for (from, to) in config {
            mirrors.entry(from.trim_end_matches('/')).or_insert(to.trim_end_matches('/'));
        }
        Self(mirrors)
    }

    /// A full name as it is in the mirror of the longest place that it is under. `None` if it stays as it is.
    pub fn rewrite(&self, name: &str) -> Option<String> {
        let mut place = name;
        while !self.0.contains_key(place) {
            (place, _) = place.rsplit_once('/')?;
        }
        let (to, rest) = (self.0.get(place)?, name.strip_prefix(place)?);
        // A mirror may lie within the registry that it mirrors.
        let is_mirrored = to.len() >= place.len()
            && name.strip_prefix(to).is_some_and(|left| left.is_empty() || left.starts_with('/'));
        (!is_mirrored).then(|| format!("{to}{rest}"))
    }

    /// The places that a text names, each once. Part of a longer name, or of the place's own mirror, does not count.
    pub fn mentioned_in(&self, text: &str) -> Vec<&'a str> {
        let mut places = Vec::new();
        if self.0.is_empty() {
            return places;
        }
        for (start, _) in text.char_indices() {
            if text[..start].ends_with(|c| is_inner(c) || c == '.') {
                continue;
            }
            let rest = &text[start..];
            let word_ends = rest.char_indices().filter(|(_, c)| !is_inner(*c)).map(|(end, _)| end);
            for end in word_ends.chain([rest.len()]) {
                let (words, after) = rest.split_at(end);
                let next = self.0.range::<str, _>((Bound::Included(words), Bound::Unbounded)).next();
                let Some((from, to)) = next.filter(|(from, _)| from.starts_with(words)) else { break };
                if *from == words
                    && !after.trim_start_matches('.').starts_with(is_inner)
                    && !text[..start + end].ends_with(to)
                    && !places.contains(from)
                {
                    places.push(*from);
                }
            }
        }
        places
    }
}

fn is_inner(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-'
}
