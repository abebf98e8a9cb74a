//! Where a problem was before a step edited its object.

use serde_json::Value;

use crate::manifest::{FieldPath, Pointer, Segment};

/// Where a field of the `output` is in the `input`, whose list items a step may have moved. For an item that the input
/// lacks, it is the list.
pub fn in_input(at: &str, output: &Value, input: &Value) -> String {
    let (mut node, mut segments) = (input, Vec::new());
    for segment in FieldPath::resolve(&Pointer::parse(at).unwrap_or_default(), output).0 {
        let child = segment.get(node);
        segments.push(match segment {
            Segment::Key(key) => key,
            Segment::Item { .. } => {
                let mut items = node.as_array().into_iter().flatten();
                let Some(index) = items.position(|item| child.is_some_and(|child| std::ptr::eq(child, item))) else {
                    break;
                };
                index.to_string()
            }
        });
        node = child.unwrap_or(&Value::Null);
    }
    Pointer::from_segments(segments).to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_is_found_in_the_input_after_its_list_has_shifted() {
        let (input, output) = (json!({"list": [{"name": "a"}]}), json!({"list": [{"name": "new"}, {"name": "a"}]}));
        let found = ["/list/1/image", "/list/0/image", "/other/x", ""].map(|at| in_input(at, &output, &input));
        assert_eq!(found, ["/list/0/image", "/list", "/other/x", ""]);
    }
}
