//! One place in a schema, whether Kubernetes' own or a CRD's.

use serde_json::Value;

use super::{Minor, builtin};
use crate::manifest::fields::Fields;
use crate::manifest::split_api_version;

pub const OBJECT_META: &str = "meta.v1.ObjectMeta";
/// The published schema has no fields for these, although each holds a schema.
const NESTED_SCHEMAS: [&str; 2] = ["apiextensions.v1.JSONSchemaPropsOrArray", "apiextensions.v1.JSONSchemaPropsOrBool"];

#[derive(Clone, Copy)]
pub struct Shape<'a> {
    /// What the parent says of the field. In the table, that is a reference to a type with its merge key.
    field: &'a Value,
    node: &'a Value,
    type_name: Option<&'static str>,
    is_built_in: bool,
    is_root: bool,
}

/// How a strategic merge combines two lists.
#[derive(Debug, PartialEq)]
pub enum ListMerge<'a> {
    Replace,
    /// Scalars, each of which appears once.
    Union,
    /// Maps that are the same item if they agree on these keys.
    ByKeys(Vec<&'a str>),
}

impl<'a> Shape<'a> {
    pub fn of_built_in(api_version: &str, kind: &str) -> Option<Shape<'static>> {
        builtin::kind(api_version, kind).map(|entry| Shape { is_root: true, ..Shape::new(entry, true) })
    }

    /// A type of the table, such as `core.v1.PodSpec`.
    pub fn of_type(name: &str) -> Option<Shape<'static>> {
        let (name, node) = builtin::named(name)?;
        Some(Shape { field: node, node, type_name: Some(name), is_built_in: true, is_root: false })
    }

    /// `None` if the CRD has no such version.
    pub fn of_custom(crd: &'a Value, api_version: &str) -> Option<Self> {
        let version = split_api_version(api_version).1;
        let served = crd["spec"]["versions"].items().iter().find(|known| known["name"] == version)?;
        Some(Self { is_root: true, ..Self::of_schema(served["schema"].get("openAPIV3Schema")?) })
    }

    /// All that is known of a kind with no schema is its metadata.
    pub fn of_unknown_kind() -> Self {
        Self { is_root: true, ..Self::of_schema(&Value::Null) }
    }

    /// A part of a CRD's schema.
    pub fn of_schema(schema: &'a Value) -> Self {
        Self::new(schema, false)
    }

    fn new(field: &'a Value, is_built_in: bool) -> Self {
        let named = if is_built_in { field["$ref"].as_str().and_then(builtin::named) } else { None };
        let (type_name, node) = named.map_or((None, field), |(name, node)| (Some(name), node));
        Self { field, node, type_name, is_built_in, is_root: false }
    }

    pub fn is_built_in(self) -> bool {
        self.is_built_in
    }

    pub fn type_name(self) -> Option<&'static str> {
        self.type_name
    }

    /// The keywords of the schema here.
    pub fn keywords(self) -> &'a Value {
        self.node
    }

    /// The first version of Kubernetes that may have the field, if the oldest known one lacks it.
    pub fn since(self) -> Option<Minor> {
        self.field["since"].as_u64().filter(|_| self.is_built_in).map(Minor)
    }

    /// The first version of Kubernetes that is known to have dropped the field.
    pub fn removed(self) -> Option<Minor> {
        self.field["removed"].as_u64().filter(|_| self.is_built_in).map(Minor)
    }

    /// Whether it is a whole object of a custom kind, which has `apiVersion`, `kind` and `metadata` without saying so.
    pub fn is_custom_object(self) -> bool {
        !self.is_built_in && (self.is_root || self.node["x-kubernetes-embedded-resource"] == true)
    }

    /// Whether it holds a part of a CRD's schema that the published one does not describe.
    pub fn is_nested_schema(self) -> bool {
        self.type_name.is_some_and(|name| NESTED_SCHEMAS.contains(&name))
    }

    /// Whether the server keeps keys here that the schema does not name.
    pub fn is_open(self) -> bool {
        match self.is_built_in {
            true => self.node.get("properties").is_none() && self.node["type"].as_str().is_none_or(|is| is == "object"),
            false => {
                self.node["x-kubernetes-preserve-unknown-fields"] == true || self.node["additionalProperties"] == true
            }
        }
    }

    /// The shape of the value under a key of a map, if the schema has one.
    pub fn field(self, key: &str) -> Option<Self> {
        if key == "metadata" && self.is_custom_object() {
            return Shape::of_type(OBJECT_META);
        }
        let any_key = || self.node.get("additionalProperties").filter(|schema| schema.is_object());
        self.node["properties"].get(key).or_else(any_key).map(|field| Self::new(field, self.is_built_in))
    }

    pub fn field_names(self) -> impl Iterator<Item = &'a str> {
        self.node["properties"].entries().map(|(name, _)| name.as_str())
    }

    pub fn item(self) -> Option<Self> {
        self.node.get("items").map(|item| Self::new(item, self.is_built_in))
    }

    /// The shape at the segments of a pointer.
    pub fn at(self, segments: &[String]) -> Option<Self> {
        segments.iter().try_fold(self, |parent, segment| parent.item().or_else(|| parent.field(segment)))
    }

    /// Whether the server would keep a field at the segments of a pointer. `None` where it keeps any.
    pub fn has_field(self, segments: &[String], version: Minor) -> Option<bool> {
        let Some((segment, rest)) = segments.split_first() else { return Some(true) };
        match self.item().or_else(|| self.field(segment)) {
            Some(child) if child.exists_in(version) => child.has_field(rest, version),
            None if self.is_custom_object() && ["apiVersion", "kind"].contains(&segment.as_str()) => {
                Some(rest.is_empty())
            }
            None if self.is_open() => None,
            _ => Some(false),
        }
    }

    fn exists_in(self, version: Minor) -> bool {
        self.since().is_none_or(|since| since <= version) && self.removed().is_none_or(|removed| version < removed)
    }

    pub fn default(self) -> Option<&'a Value> {
        self.field.get("default")
    }

    /// The keys by which server-side apply tells the items of this list apart.
    pub fn list_keys(self) -> Vec<&'a str> {
        self.field["x-kubernetes-list-map-keys"].items().iter().map(Fields::text).collect()
    }

    pub fn is_set(self) -> bool {
        self.field["x-kubernetes-list-type"] == "set"
    }

    /// A built-in list goes by its patch strategy, which may have fewer keys than server-side apply uses.
    pub fn list_merge(self) -> ListMerge<'a> {
        if self.is_built_in {
            return match self.field["x-kubernetes-patch-merge-key"].as_str() {
                _ if !self.field["x-kubernetes-patch-strategy"].text().contains("merge") => ListMerge::Replace,
                Some(key) => ListMerge::ByKeys(vec![key]),
                None => ListMerge::Union,
            };
        }
        match self.list_keys() {
            _ if self.is_set() => ListMerge::Union,
            keys if keys.is_empty() => ListMerge::Replace,
            keys => ListMerge::ByKeys(keys),
        }
    }

    /// Whether a strategic merge replaces this map whole, as it does a disruption budget's selector.
    pub fn is_replaced_whole(self) -> bool {
        self.is_built_in && self.field["x-kubernetes-patch-strategy"] == "replace"
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::manifest::Pointer;

    fn has(shape: Shape<'_>, at: &str, minor: u64) -> Option<bool> {
        shape.has_field(Pointer::parse(at).unwrap().segments(), Minor(minor))
    }

    #[test]
    fn a_field_of_a_built_in_kind_exists_from_its_version_on() {
        let pod = Shape::of_built_in("v1", "Pod").unwrap();
        assert_eq!(has(pod, "/spec/containers/0/env/-/name", 34), Some(true));
        assert_eq!(has(pod, "/metadata/labels/any", 34), Some(true));
        assert_eq!(has(pod, "/spec/container", 34), Some(false));
        assert_eq!(has(pod, "/spec/hostname/more", 34), Some(false));
        assert_eq!([33, 34].map(|minor| has(pod, "/spec/hostnameOverride", minor)), [Some(false), Some(true)]);
    }

    #[test]
    fn a_crd_may_leave_a_part_open() {
        let spec = json!({"properties": {"size": {}, "extra": {"x-kubernetes-preserve-unknown-fields": true}}});
        let schema = json!({"openAPIV3Schema": {"properties": {"spec": spec}}});
        let crd = json!({"spec": {"versions": [{"name": "v1", "schema": schema}]}});
        let shape = Shape::of_custom(&crd, "a.test/v1").unwrap();
        let answers =
            ["/spec/size", "/metadata/name", "/kind", "/spec/extra/any", "/spec/other"].map(|at| has(shape, at, 34));
        assert_eq!(answers, [Some(true), Some(true), Some(true), None, Some(false)]);
        assert!(Shape::of_custom(&crd, "a.test/v2").is_none());
    }
}
