//! What a rule's `at` says.

use std::fmt;

use weft_sdk::escape;

use crate::mistake::Mistake;
use crate::path::{index, unescape};

pub const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];
const ALL_CONTAINERS: &str = "pod-containers";
const IDENTITY: [&str; 4] = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Object,
    PodSpec,
    PodMetadata,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Segment {
    Any,
    Key(String),
}

/// A pattern as `allow.write` takes it, which is also how it displays.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern {
    pub start: Start,
    pub segments: Vec<Segment>,
}

impl Pattern {
    /// `pod-containers` gives one pattern for each list of containers.
    pub fn parse(text: &str) -> Result<Vec<Self>, Mistake> {
        let mut parts = text.split('/');
        let first = parts.next().unwrap_or_default();
        let start = match first {
            "" => Start::Object,
            "pod-spec" | ALL_CONTAINERS => Start::PodSpec,
            "pod-metadata" => Start::PodMetadata,
            _ => {
                let problem = "a pattern starts with `/`, `pod-spec`, `pod-metadata` or `pod-containers/*`, \
                               and has `/` between its keys";
                return Err(Mistake::new(0, problem));
            }
        };
        let (mut segments, mut offset) = (Vec::new(), first.len() + 1);
        for part in parts {
            if is_label_or_annotation(start, &segments) {
                return Err(Mistake::new(offset - 1, "write a `/` within the key of a label or an annotation as `~1`"));
            }
            segments.push(Segment::parse(part).map_err(|problem| Mistake::new(offset, problem))?);
            offset += part.len() + 1;
        }
        if first != ALL_CONTAINERS {
            return Ok(vec![Self { start, segments }]);
        }
        if segments.first() != Some(&Segment::Any) {
            let problem = "`/*` must follow `pod-containers`; for one list, write `pod-spec/containers`";
            return Err(Mistake::new(first.len(), problem));
        }
        let within = |list: &str| [Segment::Key(list.into())].into_iter().chain(segments.iter().cloned()).collect();
        Ok(CONTAINER_LISTS.map(|list| Self { start, segments: within(list) }).into())
    }

    pub fn is_object(&self) -> bool {
        self.start == Start::Object && self.segments.is_empty()
    }

    pub fn is_identity(&self) -> bool {
        IDENTITY.contains(&self.to_string().as_str())
    }

    /// What `remove` writes. Removing a list item moves the others, and may remove the list.
    pub fn for_removal(&self) -> Self {
        let may_be_item = self.segments.last().is_some_and(|last| last.as_key().is_none_or(|key| index(key).is_some()));
        Self { start: self.start, segments: self.segments[..self.segments.len() - usize::from(may_be_item)].into() }
    }
}

fn is_label_or_annotation(start: Start, segments: &[Segment]) -> bool {
    let keys: Vec<Option<&str>> = segments.iter().map(Segment::as_key).collect();
    matches!(
        (start, &keys[..]),
        (Start::PodMetadata, [Some("labels" | "annotations"), _])
            | (_, [.., Some("metadata"), Some("labels" | "annotations"), _])
    )
}

impl Segment {
    pub fn as_key(&self) -> Option<&str> {
        match self {
            Self::Any => None,
            Self::Key(key) => Some(key),
        }
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        match text {
            "*" => Ok(Self::Any),
            "" => Err("a key is missing here; for the whole object, leave `at` out"),
            "-" => Err("`-` is no list item; use `append` on the list"),
            _ if text.contains("${") => Err("a pattern takes no expression; use `when`, or a `${..}` key in `merge`"),
            _ if text.contains(['*', '[']) => {
                Err("`*` stands for one whole key or index, as in `containers/*`; choose among them with `when`")
            }
            _ if text.split('~').skip(1).any(|rest| !rest.starts_with(['0', '1'])) => {
                Err("write `~` as `~0`, and `/` within a key as `~1`")
            }
            _ => Ok(Self::Key(unescape(text))),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.start {
            Start::Object => "",
            Start::PodSpec => "pod-spec",
            Start::PodMetadata => "pod-metadata",
        })?;
        self.segments.iter().try_for_each(|segment| match segment {
            Segment::Any => f.write_str("/*"),
            Segment::Key(key) => write!(f, "/{}", escape(key)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(text: &str) -> Pattern {
        Pattern::parse(text).unwrap().remove(0)
    }

    #[test]
    fn a_pattern_displays_as_the_grant_that_covers_it() {
        for text in ["", "/spec", "pod-spec", "pod-metadata/labels/a~1b~0", "/spec/ports/*/name"] {
            assert_eq!(one(text).to_string(), text);
        }
        let all: Vec<String> = Pattern::parse("pod-containers/*/env").unwrap().iter().map(Pattern::to_string).collect();
        assert_eq!(all, CONTAINER_LISTS.map(|list| format!("pod-spec/{list}/*/env")));
        for (text, grant) in [("/a/*", "/a"), ("/a/2", "/a"), ("/a/*/b", "/a/*/b"), ("pod-spec", "pod-spec")] {
            assert_eq!(one(text).for_removal().to_string(), grant);
        }
    }

    #[test]
    fn a_mistake_has_its_place() {
        for (text, offset) in [
            ("spec/replicas", 0),
            ("spec.replicas", 0),
            ("pod-specs/a", 0),
            ("/", 1),
            ("/spec/", 6),
            ("/a//b", 3),
            ("/a/-", 3),
            ("/a/b*", 3),
            ("/a/b[0]", 3),
            ("/a/~2", 3),
            ("/a/${key}", 3),
            ("/metadata/labels/a/b", 18),
            ("pod-metadata/annotations/a/*", 26),
            ("pod-containers", 14),
            ("pod-containers/0", 14),
        ] {
            assert_eq!(Pattern::parse(text).map_err(|mistake| mistake.offset), Err(offset), "{text}");
        }
    }
}
