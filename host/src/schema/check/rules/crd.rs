//! CustomResourceDefinitions themselves, and the structure that their schemas must have.

use serde_json::Value;

use super::access::{client, review_versions};
use crate::manifest::fields::Fields;
use crate::report::Severity;
use crate::schema::Shape;
use crate::schema::check::constraints::with_defaults;
use crate::schema::check::field::{Field, Problems, quoted, unique};
use crate::schema::check::structure::Walk;
use crate::schema::check::text::Text;

const APPROVAL: &str = "api-approved.kubernetes.io";
const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
const MAP_TYPE: &str = "x-kubernetes-map-type";
const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

pub fn of_type(name: &str, field: &Field<'_>) {
    match name {
        "CustomResourceDefinition" if field.has("spec") => definition(field),
        "CustomResourceDefinitionNames" => {
            for key in ["plural", "singular"] {
                field.get(key).is(Text::ServiceName);
            }
            for kind in ["kind", "listKind"].map(|key| field.get(key)).iter().filter(|kind| kind.is_set()) {
                kind.names(&kind.text().to_lowercase(), Text::ServiceName);
            }
            field.get("shortNames").each_is(Text::ServiceName);
            field.get("categories").each_is(Text::ServiceName);
        }
        "CustomResourceDefinitionVersion" => {
            field.get("name").is(Text::ServiceName);
            let schema = field.at("/schema/openAPIV3Schema");
            if schema.required().is_set() {
                schema.get("type").one_of(&["object"]);
                structural(&schema);
            }
            if field.value["deprecated"] != true {
                field.get("deprecationWarning").forbidden("unless the version is deprecated");
            }
        }
        "CustomResourceColumnDefinition" => {
            field.get("type").one_of(&["integer", "number", "string", "boolean", "date"]);
            field.get("format").one_of(&["int32", "int64", "float", "double", "byte", "date", "date-time", "password"]);
            json_path(&field.get("jsonPath"), ".");
        }
        "CustomResourceSubresourceScale" => {
            json_path(&field.get("specReplicasPath"), ".spec.");
            json_path(&field.get("statusReplicasPath"), ".status.");
            json_path(&field.get("labelSelectorPath"), ".s");
        }
        "SelectableField" => json_path(&field.get("jsonPath"), "."),
        "CustomResourceConversion" => match field.get("strategy").one_of(&["None", "Webhook"]).text() {
            "Webhook" => _ = field.at("/webhook/clientConfig").required(),
            _ => field.at("/webhook/clientConfig").forbidden("unless the strategy is `Webhook`"),
        },
        "WebhookConversion" => review_versions(&field.get("conversionReviewVersions")),
        "WebhookClientConfig" => client(field),
        _ => {}
    }
}

fn json_path(field: &Field<'_>, start: &str) {
    if field.is_set() && !field.text().starts_with(start) {
        field.error(format!("this path must start with `{start}`"));
    }
}

fn definition(crd: &Field<'_>) {
    let (spec, group) = (crd.get("spec"), crd.at("/spec/group"));
    if !group.is(Text::DnsSubdomain).text().contains('.') {
        group.error("the group of a CRD needs a dot");
    }
    let name = format!("{}.{}", spec.value["names"]["plural"].text(), group.text());
    if crd.value.name() != name {
        crd.at("/metadata/name").error(format!("this must be the plural and the group: {}", quoted(name)));
    }
    if ["k8s.io", "kubernetes.io"].iter().any(|domain| format!(".{}", group.text()).ends_with(&format!(".{domain}"))) {
        crd.at("/metadata/annotations").get(APPROVAL).required();
    }
    spec.get("scope").one_of(&["Namespaced", "Cluster"]);
    if spec.value["preserveUnknownFields"] == true {
        spec.get("preserveUnknownFields").error(format!("this cannot be true; put `{PRESERVE}` in the schema"));
    }
    let versions = spec.get("versions");
    unique(versions.items().map(|version| version.get("name")));
    if versions.items().filter(|version| version.value["storage"] == true).count() != 1 {
        versions.error("exactly one version must have `storage: true`");
    }
}

/// Each field and item needs a type. The schemas within `oneOf` and the like do not.
fn structural(schema: &Field<'_>) {
    if schema.value[INT_OR_STRING] != true && schema.value[PRESERVE] != true {
        schema.get("type").required();
    }
    if schema.value["type"] == "array" {
        schema.get("items").required();
    }
    let properties = schema.get("properties").entries().map(|(_, property)| property);
    for inner in properties.chain(["items", "additionalProperties"].map(|key| schema.get(key))) {
        if inner.value.is_object() {
            structural(&inner);
        }
    }
}

/// The rules for one node of a schema.
pub fn schema_node(node: &Field<'_>, walk: Walk<'_>) {
    let keywords = node.value;
    if node.has("type") {
        node.get("type").one_of(&["object", "array", "string", "integer", "number", "boolean"]);
    }
    if keywords["properties"].entries().next().is_some() && keywords["additionalProperties"] != true {
        node.get("additionalProperties").forbidden("together with `properties`");
    }
    if !keywords["items"].is_null() && !keywords["items"].is_object() {
        node.get("items").error("this must be one schema");
    }
    if !matches!(keywords["additionalProperties"], Value::Null | Value::Bool(_) | Value::Object(_)) {
        node.get("additionalProperties").error("this must be a schema or a boolean");
    }
    if keywords["uniqueItems"] == true {
        node.get("uniqueItems").error(format!("this cannot be true; use `{LIST_TYPE}: set`"));
    }
    if keywords[PRESERVE] == false {
        node.get(PRESERVE).error("this can only be true");
    }
    if node.has(MAP_TYPE) {
        node.get(MAP_TYPE).one_of(&["atomic", "granular"]);
        node.get("type").required().one_of(&["object"]);
    }
    if node.has(LIST_TYPE) || node.has(LIST_KEYS) {
        list_type(node);
    }
    if node.has("default") {
        default(node, walk);
    }
}

fn list_type(node: &Field<'_>) {
    node.get("type").required().one_of(&["array"]);
    let (keys, items) = (node.get(LIST_KEYS), &node.value["items"]);
    if node.get(LIST_TYPE).one_of(&["atomic", "set", "map"]).value != "map" {
        return keys.forbidden(&format!("unless `{LIST_TYPE}` is `map`"));
    }
    unique(keys.required().items());
    for key in keys.items() {
        match items["properties"].get(key.text()) {
            None => key.error(format!("the items have no field {}", quoted(key.text()))),
            Some(field) if field.get("default").is_none() && !items["required"].items().contains(key.value) => {
                key.error(format!("the key {} must be required, or have a default", quoted(key.text())));
            }
            Some(_) => {}
        }
    }
}

fn default(node: &Field<'_>, walk: Walk<'_>) {
    let (shape, problems) = (Shape::of_schema(node.value), Problems::default());
    let value = with_defaults(&node.value["default"], shape);
    Walk::new(walk.patterns()).check(&Field::root(&value, node.version, &problems), shape);
    if let Some(problem) = problems.finish().into_iter().find(|problem| problem.severity == Severity::Error) {
        node.get("default").error(format!("this default does not fit its schema: {}", problem.message));
    }
}
