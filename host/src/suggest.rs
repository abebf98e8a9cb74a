//! Names in messages: "did you mean" for one that is not known, and the start of a long list.

/// Past this, a list of all the known names helps nobody.
const MAX_LISTED: usize = 30;

/// The known name that `unknown` is a slip for.
pub fn nearest<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let unknown = unknown.to_lowercase();
    let alike = known.into_iter().filter(|name| name.len().abs_diff(unknown.len()) <= 8);
    let distances = alike.map(|name| (strsim::damerau_levenshtein(&unknown, &name.to_lowercase()), name));
    distances.filter(|(distance, _)| *distance <= 2).min_by_key(|(distance, _)| *distance).map(|(_, name)| name)
}

/// The tail of a message about an unknown name: the nearest known one, or all of them.
pub fn suggest<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(unknown, known.iter().copied()) {
        Some(meant) => format!("; did you mean `{meant}`?"),
        None if (1..=MAX_LISTED).contains(&known.len()) => format!("; expected one of `{}`", known.join("`, `")),
        None => String::new(),
    }
}

/// The first few of `names`, as in `a, b and 3 more`.
pub fn abridged(names: impl IntoIterator<Item = impl ToString>, shown: usize) -> String {
    let mut names = names.into_iter();
    let first = names.by_ref().take(shown).map(|name| name.to_string()).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => first,
        rest => format!("{first} and {rest} more"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_list_counts_what_it_leaves_out() {
        assert_eq!([1, 2, 3].map(|last| super::abridged(1..=last, 2)), ["1", "1, 2", "1, 2 and 1 more"]);
    }
}
