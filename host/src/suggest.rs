//! "Did you mean", for a name that is not known.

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
