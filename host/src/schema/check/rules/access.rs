//! RBAC, admission webhooks and extension APIs.

use super::port_number;
use crate::manifest::fields::Fields;
use crate::schema::check::field::{Field, quoted, unique};
use crate::schema::check::text::Text;

const RBAC: &str = "rbac.authorization.k8s.io";

pub fn of_type(name: &str, field: &Field<'_>) {
    match name {
        "PolicyRule" if field.has("nonResourceURLs") => {
            for key in ["apiGroups", "resources", "resourceNames"] {
                field.get(key).forbidden("together with `nonResourceURLs`");
            }
        }
        "PolicyRule" => {
            field.get("apiGroups").required();
            field.get("resources").required();
        }
        "Role" => {
            for rule in field.get("rules").items() {
                rule.get("nonResourceURLs").forbidden("in a Role; use a ClusterRole");
            }
        }
        "AggregationRule" => _ = field.get("clusterRoleSelectors").required(),
        "RoleRef" => {
            field.get("apiGroup").one_of(&[RBAC]);
            field.get("kind").one_of(&["Role", "ClusterRole"]);
            if field.value["name"].text().contains(['/', '%']) {
                field.get("name").error("the name of a role cannot have `/` or `%`");
            }
        }
        "ClusterRoleBinding" => {
            field.at("/roleRef/kind").one_of(&["ClusterRole"]);
            for subject in field.get("subjects").items().filter(|subject| subject.value["kind"] == "ServiceAccount") {
                subject.get("namespace").required();
            }
        }
        "Subject" if field.value["kind"] == "ServiceAccount" => {
            field.get("name").is(Text::DnsSubdomain);
            field.get("apiGroup").forbidden("for a ServiceAccount");
        }
        "Subject" => {
            field.get("kind").one_of(&["ServiceAccount", "User", "Group"]);
            field.get("apiGroup").one_of(&[RBAC]);
        }
        "MutatingWebhook" | "ValidatingWebhook" => webhook(field),
        "WebhookClientConfig" => client(field),
        "RuleWithOperations" | "NamedRuleWithOperations" => admission_rule(field),
        "APIService" if field.has("spec") => api_service(field),
        _ => {}
    }
}

fn webhook(field: &Field<'_>) {
    let name = field.get("name");
    if name.is(Text::DnsSubdomain).text().split('.').count() < 3 {
        name.error(format!(
            "{} is not a name of at least three parts, such as `pods.example.com`",
            quoted(name.text())
        ));
    }
    field.get("sideEffects").one_of(&["None", "NoneOnDryRun"]);
    field.get("reinvocationPolicy").one_of(&["Never", "IfNeeded"]);
    field.get("timeoutSeconds").within(1..=30);
    review_versions(&field.get("admissionReviewVersions"));
}

/// The versions of a review that a webhook understands.
pub fn review_versions(versions: &Field<'_>) {
    unique(versions.each_is(Text::ServiceName).items());
    if !versions.items().any(|version| ["v1", "v1beta1"].contains(&version.text())) {
        versions.error("this must have `v1` or `v1beta1`");
    }
}

/// Where a webhook is.
pub fn client(field: &Field<'_>) {
    field.exactly_one(&["service", "url"]);
    port_number(&field.at("/service/port"));
    field.at("/service/path").is(Text::AbsolutePath);
    if field.has("url") && !field.value["url"].text().to_lowercase().starts_with("https://") {
        field.get("url").error("this must start with `https://`");
    }
}

fn admission_rule(field: &Field<'_>) {
    for list in ["operations", "apiGroups", "apiVersions"].map(|key| field.get(key)) {
        if list.required().value.items().len() > 1 && list.items().any(|item| item.value == "*") {
            list.error("`*` cannot be listed beside anything else");
        }
    }
    for item in field.get("resources").required().items().chain(field.get("apiVersions").items()) {
        item.required();
    }
    field.get("scope").one_of(&["Cluster", "Namespaced", "*"]);
}

fn api_service(object: &Field<'_>) {
    let spec = object.get("spec");
    let name = format!(
        "{}.{}",
        spec.get("version").required().is(Text::ServiceName).text(),
        spec.get("group").is(Text::DnsSubdomain).text()
    );
    if object.value.name() != name {
        object.at("/metadata/name").error(format!("this must be the version and the group: {}", quoted(name)));
    }
    spec.get("groupPriorityMinimum").within(1..=20000);
    spec.get("versionPriority").within(1..=1000);
    if spec.has("service") {
        spec.at("/service/name").required();
        spec.at("/service/namespace").required();
        port_number(&spec.at("/service/port"));
    }
    if spec.value["insecureSkipTLSVerify"] == true {
        spec.get("service").required();
        spec.get("caBundle").forbidden("together with `insecureSkipTLSVerify`");
    }
}
