//! Decides, from a plugin's config schema, what `configFrom` makes of a file or a folder.

use std::collections::HashSet;

use serde_json::Value;

use crate::manifest::fields::Fields;

/// The key under which a file that is not text is given, in base64, to a schema that has such a property.
pub const BASE64: &str = "base64";

/// What a path turned out to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Found {
    Folder,
    YamlOrJson,
    OtherFile,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A list of documents. With `splices_lists`, a document that is a list gives its items.
    Documents {
        splices_lists: bool,
    },
    OneDocument,
    Text {
        takes_binary: bool,
    },
    /// A map from each file's name to its text.
    Files {
        takes_binary: bool,
    },
}

/// The shape of the value at a path into the config. `schema` is null for a plugin that has none.
pub fn of(schema: &Value, at: &[String], found: Found) -> Shape {
    let place = at.iter().fold(Alternatives::of(schema, vec![schema]), |parent, key| parent.child(key));
    let values = place.under("additionalProperties");
    let is_map_of_text = place.admits("object") && values.admits("string");
    let is_for_files = values.nodes.iter().any(|node| node["contentMediaType"].is_string());
    let files = Shape::Files { takes_binary: values.takes_binary() };
    match found {
        Found::Folder | Found::YamlOrJson if place.admits("array") => {
            let items = place.under("items");
            let is_typed = items.nodes.iter().any(|node| !node["type"].is_null());
            Shape::Documents { splices_lists: is_typed && !items.admits("array") }
        }
        _ if place.admits("string") => Shape::Text { takes_binary: place.takes_binary() },
        Found::Folder | Found::OtherFile if is_map_of_text => files,
        Found::YamlOrJson if is_map_of_text && is_for_files => files,
        Found::YamlOrJson if place.admits("object") => Shape::OneDocument,
        Found::Folder | Found::YamlOrJson => Shape::Documents { splices_lists: false },
        Found::OtherFile => Shape::Text { takes_binary: false },
    }
}

/// The parts of a schema that describe one place, with references and unions opened.
struct Alternatives<'a> {
    root: &'a Value,
    nodes: Vec<&'a Value>,
}

impl<'a> Alternatives<'a> {
    /// The plugin supplies the schema, and references may form a cycle. So each node is opened once.
    fn of(root: &'a Value, mut waiting: Vec<&'a Value>) -> Self {
        let (mut nodes, mut seen) = (Vec::new(), HashSet::new());
        while let Some(node) = waiting.pop() {
            if node.is_object() && seen.insert(std::ptr::from_ref(node)) {
                waiting.extend(node["$ref"].text().strip_prefix('#').and_then(|at| root.pointer(at)));
                waiting.extend(["anyOf", "oneOf", "allOf"].iter().flat_map(|union| node[union].items()));
                nodes.push(node);
            }
        }
        Self { root, nodes }
    }

    fn under(&self, keyword: &str) -> Self {
        Self::of(self.root, self.nodes.iter().map(|node| &node[keyword]).collect())
    }

    fn child(&self, key: &str) -> Self {
        let child =
            |node: &&'a Value| node["properties"].get(key).or(node.get("additionalProperties")).or(node.get("items"));
        Self::of(self.root, self.nodes.iter().filter_map(child).collect())
    }

    fn admits(&self, json_type: &str) -> bool {
        self.nodes.iter().any(|node| node["type"] == json_type || node["type"].items().contains(&json_type.into()))
    }

    fn takes_binary(&self) -> bool {
        self.nodes.iter().any(|node| node["properties"].get(BASE64).is_some())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_type_of_a_key_decides_what_it_gets() {
        let schema = json!({
            "properties": {
                "any": true,
                "anyList": {"type": "array", "items": true},
                "rules": {"type": ["array", "null"], "items": {"$ref": "#/$defs/rule"}},
                "rows": {"type": "array", "items": {"type": "array"}},
                "script": {"anyOf": [{"type": "string"}, {"type": "null"}]},
                "labels": {"type": "object", "additionalProperties": {"type": "string"}},
                "data": {"type": "object", "additionalProperties": {"$ref": "#/$defs/file"}},
                "cycle": {"$ref": "#/properties/cycle"},
            },
            "$defs": {
                "rule": {"type": "object", "properties": {"when": {"type": "string"}}},
                "file": {"type": ["string", "object"], "contentMediaType": "text/plain", "properties": {"base64": {}}},
            },
        });
        let [documents, spliced] = [false, true].map(|splices_lists| Shape::Documents { splices_lists });
        let [text, any_file] = [false, true].map(|takes_binary| Shape::Text { takes_binary });
        let [texts, any_files] = [false, true].map(|takes_binary| Shape::Files { takes_binary });
        let cases = [
            ("any", [documents, documents, text]),
            ("unknown", [documents, documents, text]),
            ("cycle", [documents, documents, text]),
            ("anyList", [documents, documents, text]),
            ("rows", [documents, documents, text]),
            ("rules", [spliced, spliced, text]),
            ("rules/0", [documents, Shape::OneDocument, text]),
            ("rules/0/when", [text; 3]),
            ("script", [text; 3]),
            ("labels", [texts, Shape::OneDocument, texts]),
            ("data", [any_files; 3]),
            ("data/app.yaml", [any_file; 3]),
        ];
        for (at, expected) in cases {
            let path: Vec<String> = at.split('/').map(Into::into).collect();
            let all = [Found::Folder, Found::YamlOrJson, Found::OtherFile];
            assert_eq!(all.map(|found| of(&schema, &path, found)), expected, "{at}");
            assert_eq!(all.map(|found| of(&Value::Null, &path, found)), [documents, documents, text]);
        }
    }
}
