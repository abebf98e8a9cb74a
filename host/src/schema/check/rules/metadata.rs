//! Names, labels, annotations and label selectors.

use serde_json::Value;

use crate::manifest::GroupKind;
use crate::manifest::fields::Fields;
use crate::schema::check::field::Field;
use crate::schema::check::text::Text;

const MAX_ANNOTATION_BYTES: usize = 256 << 10;
/// The server adds 11 characters to a CronJob's name for each Job, whose name is the value of a label.
const MAX_CRON_JOB_NAME: usize = 52;
/// Any name that fits in a URL will do for these.
const FREELY_NAMED: [&str; 10] = [
    "APIService",
    "CSIDriver",
    "CertificateSigningRequest",
    "ClusterRole",
    "ClusterRoleBinding",
    "Event",
    "IPAddress",
    "PodDisruptionBudget",
    "Role",
    "RoleBinding",
];

pub fn of_type(name: &str, field: &Field<'_>) {
    match name {
        "LabelSelector" => labels(&field.get("matchLabels")),
        "LabelSelectorRequirement" => {
            field.get("operator").one_of(&["In", "NotIn", "Exists", "DoesNotExist"]);
            field.get("values").each_is(Text::LabelValue);
            requirement(field);
        }
        _ => {}
    }
}

pub fn of_object(root: &Field<'_>, kind: &GroupKind, has_a_crd: bool) {
    let (metadata, name) = (root.get("metadata"), root.at("/metadata/name"));
    labels_and_annotations(&metadata);
    metadata.get("namespace").is(Text::DnsLabel);
    metadata.get("finalizers").each_is(Text::QualifiedName);
    let is_built_in = kind.is_built_in() && !has_a_crd;
    match kind.kind() {
        _ if has_a_crd => _ = name.is(Text::DnsSubdomain),
        known if !is_built_in || FREELY_NAMED.contains(&known) => {}
        "Namespace" | "StatefulSet" => _ = name.is(Text::DnsLabel),
        "Service" => _ = name.is(Text::ServiceName),
        "CronJob" if name.text().len() > MAX_CRON_JOB_NAME => {
            name.error(format!("the name of a CronJob may have at most {MAX_CRON_JOB_NAME} characters"));
        }
        "Job" if root.value["spec"]["manualSelector"] != true => _ = name.is(Text::DnsSubdomain).is(Text::LabelValue),
        _ => _ = name.is(Text::DnsSubdomain),
    }
}

pub fn labels_and_annotations(metadata: &Field<'_>) {
    labels(&metadata.get("labels"));
    let annotations = metadata.get("annotations");
    let mut size = 0;
    for (key, annotation) in annotations.entries() {
        annotation.names(&key.to_lowercase(), Text::QualifiedName);
        size += key.len() + annotation.text().len();
    }
    if size > MAX_ANNOTATION_BYTES {
        annotations.error(format!("the annotations have {size} bytes, and may have at most 256 KiB"));
    }
}

pub fn labels(map: &Field<'_>) {
    for (key, label) in map.entries() {
        label.is(Text::LabelValue).names(key, Text::QualifiedName);
    }
}

/// One expression of a label selector or a node selector.
pub fn requirement(field: &Field<'_>) {
    field.get("key").is(Text::QualifiedName);
    let values = field.get("values");
    match field.value["operator"].text() {
        "In" | "NotIn" => _ = values.required(),
        operator @ ("Exists" | "DoesNotExist") => values.forbidden(&format!("with the operator `{operator}`")),
        "Gt" | "Lt" if values.value.items().len() != 1 => values.error("this operator takes exactly one value"),
        _ => {}
    }
}

/// The key of the first demand of a label selector that the labels do not meet.
pub fn unmet_key<'a>(selector: &'a Value, labels: &Value) -> Option<&'a str> {
    let is_met = |expression: &&Value| {
        let label = labels.get(expression["key"].text());
        let is_listed = label.is_some_and(|label| expression["values"].items().contains(label));
        match expression["operator"].text() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => label.is_some(),
            "DoesNotExist" => label.is_none(),
            _ => true,
        }
    };
    let differs = |(key, value): &(&String, &Value)| {
        !value.is_null() && labels.get(key).is_none_or(|label| label.text() != value.text())
    };
    let unequal = selector["matchLabels"].entries().find(differs).map(|(key, _)| key.as_str());
    unequal.or_else(|| {
        Some(selector["matchExpressions"].items().iter().find(|expression| !is_met(expression))?["key"].text())
    })
}
