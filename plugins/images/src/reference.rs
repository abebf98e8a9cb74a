//! Image references, split as they are written: nothing is added that the text does not have.

use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference {
    pub name: String,
    pub tag: Option<String>,
    pub digest: Option<String>,
}

impl Reference {
    /// `None` for text that is not wholly a reference.
    pub fn parse(text: &str) -> Option<Self> {
        let (rest, digest) = text.split_once('@').map_or((text, None), |(rest, digest)| (rest, Some(digest)));
        let split = rest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (name, tag) = split.map_or((rest, None), |(name, tag)| (name, Some(tag)));
        let (registry, path) = split_registry(name);
        let is_valid = registry.is_none_or(|registry| is_made_of(registry, ".-:"))
            && path.split('/').all(|part| is_made_of(part, "._-"))
            && tag.is_none_or(|tag| is_made_of(tag, "._-"))
            && digest.is_none_or(|digest| digest.contains(':') && is_made_of(digest, ":+._-"));
        is_valid.then(|| Self { name: name.into(), tag: tag.map(Into::into), digest: digest.map(Into::into) })
    }

    pub fn is_pinned(&self) -> bool {
        self.tag.is_some() || self.digest.is_some()
    }

    pub fn names_its_registry(&self) -> bool {
        split_registry(&self.name).0.is_some()
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

/// A name with what a container runtime would add: `nginx` is `docker.io/library/nginx`.
pub fn in_full(name: &str) -> String {
    match split_registry(name) {
        (None | Some("docker.io" | "index.docker.io"), path) if path.contains('/') => format!("docker.io/{path}"),
        (None | Some("docker.io" | "index.docker.io"), path) => format!("docker.io/library/{path}"),
        _ => name.into(),
    }
}

pub fn is_registry(text: &str) -> bool {
    text.contains(['.', ':']) || text == "localhost"
}

fn split_registry(name: &str) -> (Option<&str>, &str) {
    name.split_once('/')
        .filter(|(first, _)| is_registry(first))
        .map_or((None, name), |(first, path)| (Some(first), path))
}

fn is_made_of(text: &str, marks: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_is_written_as_it_was_read_and_other_text_is_none() {
        for text in ["a", "a:1", "r.test:5000/a/b", "localhost:5000/a:1@sha256:00", "a@sha256:00"] {
            assert_eq!(Reference::parse(text).map(|reference| reference.to_string()).as_deref(), Some(text));
        }
        for text in ["", ":", "a:", "a@", "https://r.test/a:1", "r.test/a b:1", "/a:1", "$(IMAGE)", "--x=r.test/a:1"] {
            assert_eq!(Reference::parse(text), None, "{text}");
        }
    }
}
