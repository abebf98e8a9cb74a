//! The places that a `write` grant names.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::manifest::{GroupKind, Object, Pointer, pod_spec};

pub const ANY: &str = "*";

/// A pointer in which `*` matches any segment, and which may start at a pod spec.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct WritePattern {
    anchor: Anchor,
    rest: Pointer,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Anchor {
    Root,
    PodSpec,
    PodMetadata,
}

const ANCHORS: [(&str, Anchor); 3] =
    [("pod-spec", Anchor::PodSpec), ("pod-metadata", Anchor::PodMetadata), ("", Anchor::Root)];

impl WritePattern {
    pub fn everything() -> Self {
        Self { anchor: Anchor::Root, rest: Pointer::from_segments([""; 0]) }
    }

    /// Whether this grants an edit of `object` at these segments. A `*` among them stands for every list item.
    pub fn allows(&self, object: &Object, at: &[String]) -> bool {
        match self.anchor {
            Anchor::Root => is_prefix(self.rest.segments(), at),
            _ => pod_spec::find(object).iter().any(|spec| is_prefix(&self.under(spec.segments()), at)),
        }
    }

    /// Whether this grants all that `asked` does, on objects of `kinds`; `None` is every kind.
    pub fn covers(&self, asked: &Self, kinds: Option<&[GroupKind]>) -> bool {
        let is_everything = self.anchor == Anchor::Root && self.rest.segments().is_empty();
        if is_everything || self.anchor == asked.anchor {
            return is_prefix(self.rest.segments(), asked.rest.segments());
        }
        let covers_on = |kind: &GroupKind| match pod_spec::of_kind(kind) {
            Some(spec) => {
                let spec: Vec<String> = spec.split('/').skip(1).map(Into::into).collect();
                is_prefix(&self.under(&spec), &asked.under(&spec))
            }
            None => kind.is_built_in() && asked.anchor != Anchor::Root,
        };
        kinds.is_some_and(|kinds| kinds.iter().all(covers_on))
    }

    /// The pattern's segments from the root, given where the pod spec is.
    fn under(&self, spec: &[String]) -> Vec<String> {
        let start = match self.anchor {
            Anchor::Root => Vec::new(),
            Anchor::PodSpec => spec.to_vec(),
            Anchor::PodMetadata => {
                spec.iter().take(spec.len().saturating_sub(1)).cloned().chain(["metadata".into()]).collect()
            }
        };
        [&start, self.rest.segments()].concat()
    }
}

fn is_prefix(pattern: &[String], path: &[String]) -> bool {
    pattern.len() <= path.len() && pattern.iter().zip(path).all(|(wanted, segment)| wanted == ANY || wanted == segment)
}

impl TryFrom<String> for WritePattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (anchor, rest) = ANCHORS
            .iter()
            .find_map(|(name, anchor)| Some((*anchor, text.strip_prefix(name)?)))
            .unwrap_or((Anchor::Root, &text));
        if rest.ends_with('/') {
            return Err(format!("`{text}` ends with `/`; drop it, or write \"\" for the whole object"));
        }
        let rest = Pointer::parse(rest).map_err(|problem| format!("{problem}, `pod-spec` or `pod-metadata`"))?;
        Ok(Self { anchor, rest })
    }
}

impl From<WritePattern> for String {
    fn from(pattern: WritePattern) -> Self {
        pattern.to_string()
    }
}

impl fmt::Display for WritePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let anchor = ANCHORS.iter().find(|(_, anchor)| *anchor == self.anchor).map_or("", |(name, _)| name);
        write!(f, "{anchor}{}", self.rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_covers_only_what_lies_under_it() {
        let deployment = [GroupKind::named("Deployment.apps")];
        let with_pod = [GroupKind::named("Deployment.apps"), GroupKind::named("Pod")];
        let cases: [(&str, &str, Option<&[GroupKind]>, bool); 11] = [
            ("", "pod-spec", None, true),
            ("/spec", "/spec/replicas", None, true),
            ("/spec/replicas", "/spec", None, false),
            ("/spec/rep", "/spec/replicas", None, false),
            ("/a/*", "/a/b/c", None, true),
            ("/a/b", "/a/*", None, false),
            ("pod-spec", "pod-spec/containers", None, true),
            ("/spec/template", "pod-spec", None, false),
            ("/spec/template", "pod-metadata/labels", Some(&deployment), true),
            ("/spec/template", "pod-spec", Some(&with_pod), false),
            ("pod-spec", "/spec/template/spec/volumes", Some(&deployment), true),
        ];
        for (granted, asked, kinds, expected) in cases {
            let [grant, ask] = [granted, asked].map(|text| WritePattern::try_from(text.to_string()).unwrap());
            assert_eq!(grant.covers(&ask, kinds), expected, "{granted} over {asked}");
        }
    }
}
